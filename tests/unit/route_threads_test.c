/* The router and the checker on several threads. */
#include "tests/support/build.h"
#include "tests/support/desk.h"
#include "tests/support/testing.h"

static void the_number_of_threads_changes_nothing(void **state)
{
    static const char *const shapes[] = {"ft3:8", "dragonfly:4,2,2"};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(shapes); i++) {
        struct desk desks[2];

        for (unsigned many = 0; many < 2; many++) {
            struct cs_random random = {i};

            desks[many] = desk_create(generate(shapes[i], 1, 3), 1);
            desks[many].job.workers = many ? 5 : 1;
            desks[many].job.saves_memory = true;
            desks[many].job.lanes = 1 + (unsigned)i;
            desk_route(&desks[many], ROUTE_REPAIR);
            fabric_unlink(desks[many].fabric, desk_any_trunk(&desks[many], &random));
            desk_route(&desks[many], ROUTE_DRIFT);
        }
        FABRIC_EACH_NODE(id, desks[0].fabric) {
            if (desks[0].plan.by_node[id])
                assert_memory_equal(desks[0].plan.by_node[id]->exits,
                                    desks[1].plan.by_node[id]->exits, desks[0].job.top + 1);
        }
        desk_destroy(&desks[0]);
        desk_destroy(&desks[1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_number_of_threads_changes_nothing),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
