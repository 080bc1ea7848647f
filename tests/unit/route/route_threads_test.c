/* The router and the checker on several threads. */
#include "tests/support/build.h"
#include "tests/support/route_fixture.h"
#include "tests/support/testing.h"

static void the_number_of_threads_changes_nothing(void **state)
{
    static const char *const shapes[] = {"ft3:8", "dragonfly:4,2,2"};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(shapes); i++) {
        struct route_fixture fixtures[2];

        for (unsigned many = 0; many < 2; many++) {
            struct cs_random random = {i};

            fixtures[many] = route_fixture_create(generate(shapes[i], 1, 3), 1);
            fixtures[many].job.workers = many ? 5 : 1;
            fixtures[many].job.saves_memory = true;
            fixtures[many].job.lanes = 1 + (unsigned)i;
            route_fixture_route_and_assert(&fixtures[many], ROUTE_REPAIR);
            fabric_unlink(fixtures[many].fabric, route_fixture_any_trunk(&fixtures[many], &random));
            route_fixture_route_and_assert(&fixtures[many], ROUTE_DRIFT);
        }
        FABRIC_EACH_NODE(id, fixtures[0].fabric) {
            if (fixtures[0].plan.by_node[id])
                assert_memory_equal(fixtures[0].plan.by_node[id]->exits,
                                    fixtures[1].plan.by_node[id]->exits, fixtures[0].job.top + 1);
        }
        route_fixture_destroy(&fixtures[0]);
        route_fixture_destroy(&fixtures[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_number_of_threads_changes_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
