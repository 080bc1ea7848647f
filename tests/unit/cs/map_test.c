#include "cs/map.h"
#include "cs/random.h"
#include "tests/support/testing.h"

static void it_agrees_with_a_plain_array(void **state)
{
    enum {
        KEYS = 200
    };
    struct cs_random random = {1};
    struct cs_map map = {0};
    uint32_t expected[KEYS];

    (void)state;
    memset(expected, 0xff, sizeof(expected));
    for (uint32_t step = 0; step < 5000; step++) {
        uint64_t key = cs_random_below(&random, KEYS);

        expected[key] = cs_random_below(&random, 2) ? step : CS_MAP_NONE;
        if (expected[key] == CS_MAP_NONE)
            cs_map_remove(&map, key);
        else
            cs_map_put(&map, key, step);
        for (key = 0; key < KEYS; key++)
            assert_int_equal(cs_map_get(&map, key), expected[key]);
    }
    cs_map_clear(&map);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_agrees_with_a_plain_array),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
