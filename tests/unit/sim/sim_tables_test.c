/* The simulated nodes' tables, their limits, and the watch on routes in use. */
#include "cs/alloc.h"
#include "tests/support/sim_lab.h"

#include <string.h>

static void sets_beyond_a_capacity_are_refused(void **state)
{
    static const struct {
        uint16_t attribute;
        uint32_t last_good, first_bad;
    } cases[] = {
        {UMAD_SM_ATTR_LINEAR_FT, 1, 2},
        {UMAD_SM_ATTR_MCAST_FT, 1, 2},
        {UMAD_SM_ATTR_MCAST_FT, 0, 1 << 28},
        {UMAD_SM_ATTR_PKEY_TABLE, 8 << 16, 8 << 16 | 1},
        {UMAD_SM_ATTR_PKEY_TABLE, 8 << 16, 9 << 16},
        {UMAD_SM_ATTR_SLVL_TABLE, 8 << 8 | 8, 9 << 8 | 8},
        {UMAD_SM_ATTR_VL_ARB_TABLE, 3 << 16 | 1, 4 << 16 | 1},
        {UMAD_SM_ATTR_VL_ARB_TABLE, 1 << 16 | 1, 1},
        {UMAD_SM_ATTR_GUID_INFO, 0, 1},
    };
    struct lab *lab = *state;
    uint8_t *info = sim_switch_info(lab->sim, lab_node(lab, lab->s1));

    ib_put(info, IB_SWITCH_LFT_CAP, 128);
    ib_put(info, IB_SWITCH_MFT_CAP, 64);
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        memset(lab->data, 0, sizeof(lab->data));
        assert_int_equal(lab_set(lab, lab->s1, cases[i].attribute, cases[i].last_good), 0);
        assert_int_equal(lab_get(lab, lab->s1, cases[i].attribute, cases[i].first_bad),
                         LAB_REFUSED);
        lab_expect_no_rule(lab);
        assert_int_equal(lab_set(lab, lab->s1, cases[i].attribute, cases[i].first_bad),
                         LAB_REFUSED);
        lab_expect_rule(lab, SIM_RULE_BEYOND_CAPACITY);
    }
}

static int set_switch(struct lab *lab, fabric_port_id port0, ib_field field, uint64_t value)
{
    assert_int_equal(lab_get(lab, port0, UMAD_SM_ATTR_SWITCH_INFO, 0), 0);
    ib_put(lab->data, IB_SWITCH_PORT_STATE_CHANGE, 0);
    ib_put(lab->data, field, value);
    return lab_set(lab, port0, UMAD_SM_ATTR_SWITCH_INFO, 0);
}

static void tops_stay_below_the_capacities(void **state)
{
    struct lab *lab = *state;
    uint8_t *info = sim_switch_info(lab->sim, lab_node(lab, lab->s1));

    ib_put(info, IB_SWITCH_LFT_CAP, 128);
    ib_put(info, IB_SWITCH_MFT_CAP, 64);
    lab_plant(lab, lab->s1, IB_PORT_CAPABILITIES, IB_CAP_MFT_TOP);
    assert_int_equal(set_switch(lab, lab->s1, IB_SWITCH_LFT_TOP, 127), 0);
    assert_int_equal(set_switch(lab, lab->s1, IB_SWITCH_MFT_TOP, 0xc03f), 0);
    assert_int_equal(ib_get(info, IB_SWITCH_MFT_TOP), 0xc03f);
    assert_int_equal(set_switch(lab, lab->s1, IB_SWITCH_LFT_TOP, 128), LAB_REFUSED);
    lab_expect_rule(lab, SIM_RULE_BEYOND_CAPACITY);
    assert_int_equal(set_switch(lab, lab->s1, IB_SWITCH_MFT_TOP, 0xc040), LAB_REFUSED);
    lab_expect_rule(lab, SIM_RULE_BEYOND_CAPACITY);
    assert_int_equal(set_switch(lab, lab->s1, IB_SWITCH_LIFETIME, 0), 0);
    lab_expect_rule(lab, SIM_RULE_ZERO_LIFETIME);
}

static void port_state_change_is_cleared_by_writing_1(void **state)
{
    struct lab *lab = *state;

    set_switch(lab, lab->s2, IB_SWITCH_PORT_STATE_CHANGE, 0);
    assert_int_equal(ib_get(lab->data, IB_SWITCH_PORT_STATE_CHANGE), 1);
    set_switch(lab, lab->s2, IB_SWITCH_PORT_STATE_CHANGE, 1);
    assert_int_equal(ib_get(lab->data, IB_SWITCH_PORT_STATE_CHANGE), 0);
    lab_set_port(lab, lab->s2 + 1, IB_PORT_STATE, FABRIC_ARMED);
    lab_get(lab, lab->s2, UMAD_SM_ATTR_SWITCH_INFO, 0);
    assert_int_equal(ib_get(lab->data, IB_SWITCH_PORT_STATE_CHANGE), 0);
    sim_unlink(lab->sim, lab->h3);
    lab_get(lab, lab->s2, UMAD_SM_ATTR_SWITCH_INFO, 0);
    assert_int_equal(ib_get(lab->data, IB_SWITCH_PORT_STATE_CHANGE), 1);
}

static void tables_read_back_as_written(void **state)
{
    static const struct {
        uint16_t attribute;
        uint32_t modifier;
        size_t size;
    } cases[] = {
        {UMAD_SM_ATTR_LINEAR_FT, 700, 64},
        {UMAD_SM_ATTR_MCAST_FT, 5, 64},
        {UMAD_SM_ATTR_PKEY_TABLE, 3 << 16, 64},
        {UMAD_SM_ATTR_SLVL_TABLE, 2 << 8 | 3, 8},
        {UMAD_SM_ATTR_VL_ARB_TABLE, 3 << 16 | 4, 16},
    };
    struct lab *lab = *state;
    uint8_t pattern[IB_SMP_DATA_SIZE];

    for (size_t i = 0; i < sizeof(pattern); i++)
        pattern[i] = (uint8_t)(i * 5 % 8);
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        memcpy(lab->data, pattern, sizeof(pattern));
        assert_int_equal(lab_set(lab, lab->s2, cases[i].attribute, cases[i].modifier), 0);
        assert_int_equal(lab_get(lab, lab->s2, cases[i].attribute, cases[i].modifier), 0);
        assert_memory_equal(lab->data, pattern, cases[i].size);
        assert_int_equal(lab_get(lab, lab->s2, cases[i].attribute, cases[i].modifier - 1),
                         cases[i].attribute == UMAD_SM_ATTR_PKEY_TABLE ? LAB_REFUSED : 0);
        assert_memory_not_equal(lab->data, pattern, cases[i].size);
    }
}

static void keys_past_a_short_table_are_refused(void **state)
{
    struct lab *lab = *state;

    ib_put(lab->data, IB_BYTES(2 * 8, 2), 0x8001);
    assert_int_equal(lab_set(lab, lab->s1, UMAD_SM_ATTR_PKEY_TABLE, 0), LAB_REFUSED);
    lab_expect_rule(lab, SIM_RULE_BEYOND_CAPACITY);
}

static void a_ports_own_guid_cannot_be_overwritten(void **state)
{
    struct lab *lab = *state;

    ib_put(lab->data, IB_BYTES(0, 8), 5);
    ib_put(lab->data, IB_BYTES(8, 8), 6);
    assert_int_equal(lab_set(lab, lab->h3, UMAD_SM_ATTR_GUID_INFO, 0), 0);
    assert_int_equal(ib_get(lab->data, IB_BYTES(0, 8)),
                     fabric_port(sim_fabric(lab->sim), lab->h3)->guid);
    assert_int_equal(ib_get(lab->data, IB_BYTES(8, 8)), 6);
}

static void sets_need_the_capability(void **state)
{
    struct lab *lab = *state;
    uint8_t *info = sim_switch_info(lab->sim, lab_node(lab, lab->s1));
    uint32_t all_ports = 3 << 16;

    assert_int_equal(lab_set(lab, lab->h3, UMAD_SM_ATTR_LINEAR_FT, 0), 0x0c);
    lab_expect_rule(lab, SIM_RULE_UNSUPPORTED_SET);
    assert_int_equal(lab_set(lab, lab->h3, UMAD_SM_ATTR_NODE_INFO, 0), 0x0c);
    lab_expect_rule(lab, SIM_RULE_UNSUPPORTED_SET);
    lab_plant(lab, lab->h3, IB_PORT_CAPABILITIES, 0);
    assert_int_equal(lab_set(lab, lab->h3, UMAD_SM_ATTR_SLVL_TABLE, 0), 0x0c);
    lab_expect_rule(lab, SIM_RULE_UNSUPPORTED_SET);
    ib_put(info, IB_SWITCH_ENFORCEMENT_CAP, 0);
    lab_set_port(lab, lab->s1 + 1, IB_PORT_ENFORCE_IN, 1);
    lab_expect_rule(lab, SIM_RULE_UNSUPPORTED_SET);

    ib_put(info, IB_SWITCH_OPTIMIZED_SL2VL, 0);
    assert_int_equal(lab_set(lab, lab->s1, UMAD_SM_ATTR_SLVL_TABLE, all_ports), 0x0c);
    lab_expect_rule(lab, SIM_RULE_UNSUPPORTED_SET);
    ib_put(info, IB_SWITCH_OPTIMIZED_SL2VL, 1);
    memset(lab->data, 0x22, sizeof(lab->data));
    assert_int_equal(lab_set(lab, lab->s1, UMAD_SM_ATTR_SLVL_TABLE, all_ports), 0);
    assert_int_equal(lab_get(lab, lab->s1, UMAD_SM_ATTR_SLVL_TABLE, 5 << 8 | 6), 0);
    assert_int_equal(lab->data[0], 0x22);
}

static void enforcement_comes_after_the_table(void **state)
{
    struct lab *lab = *state;
    size_t count;

    sim_pkeys(lab->sim, lab->h3, &count)[1] = 0x8005;
    assert_int_equal(lab_set_port(lab, lab->s2 + 1, IB_PORT_ENFORCE_IN, 1), 0);
    lab_expect_rule(lab, SIM_RULE_EARLY_ENFORCEMENT);
    sim_pkeys(lab->sim, lab->s2 + 1, &count)[9] = 0x8005;
    assert_int_equal(lab_set_port(lab, lab->s2 + 1, IB_PORT_ENFORCE_OUT, 1), 0);
    lab_expect_no_rule(lab);
}

static void reroute(struct lab *lab, fabric_port_id port0, fabric_port_id target, uint8_t exit)
{
    assert_int_equal(lab_get(lab, port0, UMAD_SM_ATTR_LINEAR_FT, 0), 0);
    lab->data[lab_lid(lab, target)] = exit;
    assert_int_equal(lab_set(lab, port0, UMAD_SM_ATTR_LINEAR_FT, 0), 0);
}

static void an_exit_must_be_a_port(void **state)
{
    struct lab *lab = *state;

    reroute(lab, lab->s1, lab->h3, 9);
    lab_expect_rule(lab, SIM_RULE_NO_SUCH_EXIT);
}

static void the_watch_sees_a_working_route_break_or_loop(void **state)
{
    struct lab *lab = *state;

    sim_options(lab->sim)->watch = true;
    reroute(lab, lab->s1, lab->h3, 8);
    lab_expect_no_rule(lab);
    reroute(lab, lab->s2, lab->h3, 7);
    lab_expect_rule(lab, SIM_RULE_ROUTE_LOOPED);
    reroute(lab, lab->s2, lab->h3, 1);
    lab_expect_no_rule(lab);
    reroute(lab, lab->s1, lab->h3, FABRIC_NO_EXIT);
    lab_expect_rule(lab, SIM_RULE_ROUTE_BROKEN);
    set_switch(lab, lab->s2, IB_SWITCH_LFT_TOP, 2);
    lab_expect_rule(lab, SIM_RULE_ROUTE_BROKEN);
}

static void the_watch_ignores_a_switch_that_no_route_crosses(void **state)
{
    struct lab *lab = lab_create("ft2:4");
    fabric_port_id target = lab_port(lab, "node00007", 1);

    (void)state;
    lab_plant_running_fabric(lab);
    sim_options(lab->sim)->watch = true;
    reroute(lab, lab_port(lab, "spine001", 0), target, FABRIC_NO_EXIT);
    lab_expect_no_rule(lab);
    reroute(lab, lab_port(lab, "spine000", 0), target, FABRIC_NO_EXIT);
    lab_expect_rule(lab, SIM_RULE_ROUTE_BROKEN);
    lab_destroy(lab);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LAB_TEST(sets_beyond_a_capacity_are_refused),
        LAB_TEST(tops_stay_below_the_capacities),
        LAB_TEST(port_state_change_is_cleared_by_writing_1),
        LAB_TEST(tables_read_back_as_written),
        LAB_TEST(keys_past_a_short_table_are_refused),
        LAB_TEST(a_ports_own_guid_cannot_be_overwritten),
        LAB_TEST(sets_need_the_capability),
        RUNNING_LAB_TEST(enforcement_comes_after_the_table),
        RUNNING_LAB_TEST(an_exit_must_be_a_port),
        RUNNING_LAB_TEST(the_watch_sees_a_working_route_break_or_loop),
        cmocka_unit_test(the_watch_ignores_a_switch_that_no_route_crosses),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
