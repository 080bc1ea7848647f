/* Omni-Path's tables, and the verdict on the packets that go by them. */
#include "tests/support/sim_opa_lab.h"

#include <string.h>

#define ALL_PORTS opa_modifier(OPA_MOD_ALL_PORTS, 1)

static void expect_summary(const struct opa_lab *opa, const char *part)
{
    struct sim_verdict verdict;

    sim_judge(opa->sim, 0, &verdict);
    if (!strstr(verdict.summary, part))
        fail_msg("expected \"%s\" in: %s", part, verdict.summary);
}

static void fill_identity(uint8_t *map)
{
    for (unsigned i = 0; i < OPA_MAP_SIZE; i++)
        map[i] = (uint8_t)i;
}

static uint32_t between(unsigned ingress, unsigned egress)
{
    return opa_modifier(OPA_MOD_INGRESS, ingress) | opa_modifier(OPA_MOD_EGRESS, egress);
}

static void one_set_writes_many_blocks(void **state)
{
    struct opa_lab *opa = *state;
    fabric_port_id to = opa->lab->s1;
    const uint8_t *lft = sim_lft(opa->sim, lab_node(opa->lab, to));

    for (unsigned i = 0; i < 29 * FABRIC_LFT_BLOCK; i++)
        opa->data[i] = (uint8_t)(i % 49);
    assert_int_equal(opa_set(opa, to, UMAD_SM_ATTR_LINEAR_FT, 29 * OPA_ONE + 3), 0);
    assert_memory_equal(lft + 3 * FABRIC_LFT_BLOCK, opa->data, 29 * FABRIC_LFT_BLOCK);
    assert_int_equal(lft[32 * FABRIC_LFT_BLOCK], FABRIC_NO_EXIT);
    assert_int_equal(
        opa_set(opa, to, UMAD_SM_ATTR_LINEAR_FT, OPA_ONE | opa_modifier(OPA_MOD_LFT_ALL, 1) | 40),
        0);
    assert_int_equal(lft[FABRIC_MAX_UNICAST_LID], 63 % 49);
    lab_expect_no_rule(opa->lab);
    opa->data[FABRIC_LFT_BLOCK] = 49;
    assert_int_equal(opa_set(opa, to, UMAD_SM_ATTR_LINEAR_FT, 2 * OPA_ONE), 0);
    lab_expect_rule(opa->lab, SIM_RULE_NO_SUCH_EXIT);
}

static int set_switch(struct opa_lab *opa, ib_field field, uint64_t value)
{
    assert_int_equal(opa_get(opa, opa->lab->s1, UMAD_SM_ATTR_SWITCH_INFO, 0), 0);
    ib_put(opa->data, field, value);
    return opa_set(opa, opa->lab->s1, UMAD_SM_ATTR_SWITCH_INFO, 0);
}

static void switch_info_is_checked(void **state)
{
    struct opa_lab *opa = *state;

    opa_expect_refusal(opa, set_switch(opa, OPA_SWITCH_LFT_TOP, 0xc000), SIM_RULE_BEYOND_CAPACITY);
    opa_expect_refusal(opa, set_switch(opa, OPA_SWITCH_MFT_TOP, 0xc000), SIM_RULE_BEYOND_CAPACITY);
    opa_expect_refusal(opa, set_switch(opa, OPA_SWITCH_MFT_TOP, OPA_FIRST_MLID + 8192),
                       SIM_RULE_BEYOND_CAPACITY);
    opa_expect_refusal(opa, set_switch(opa, OPA_SWITCH_ADAPTIVE_ROUTING, 1),
                       SIM_RULE_UNSUPPORTED_SET);
    assert_int_equal(set_switch(opa, OPA_SWITCH_PORT_STATE_CHANGE, 0), 0);
    assert_true(ib_get(opa->data, OPA_SWITCH_PORT_STATE_CHANGE));
    assert_int_equal(set_switch(opa, OPA_SWITCH_LIFETIME, 0), 0);
    assert_false(ib_get(opa->data, OPA_SWITCH_PORT_STATE_CHANGE));
    lab_expect_rule(opa->lab, SIM_RULE_ZERO_LIFETIME);
}

static void multicast_goes_by_the_masks_up_to_the_top(void **state)
{
    struct opa_lab *opa = *state;
    fabric_node_id node = lab_node(opa->lab, opa->lab->s1);
    uint64_t ports = UINT64_C(1) << 48 | 1 << 17 | 1;
    uint16_t mlid = 0xc000 + 5 * OPA_MFT_BLOCK + 2;

    ib_put(opa->data + OPA_TABLE_BLOCK_SIZE, IB_BYTES(2 * 8, 8), ports);
    assert_int_equal(opa_set(opa, opa->lab->s1, UMAD_SM_ATTR_MCAST_FT, 2 * OPA_ONE + 4), 0);
    assert_int_equal(opa_get(opa, opa->lab->s1, UMAD_SM_ATTR_MCAST_FT, OPA_ONE + 5), 0);
    assert_int_equal(ib_get(opa->data, IB_BYTES(2 * 8, 8)), ports);
    assert_false(sim_mft_forwards(opa->sim, node, mlid, 48));
    assert_int_equal(set_switch(opa, OPA_SWITCH_MFT_TOP, OPA_FIRST_MLID + mlid - 0xc000), 0);
    for (unsigned number = 0; number <= 48; number++)
        assert_int_equal(sim_mft_forwards(opa->sim, node, mlid, number), ports >> number & 1);
}

static void a_pkey_table_must_keep_its_management_key(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;

    ib_put(opa->data, IB_BYTES(4, 2), OPA_PKEY_FULL);
    assert_int_equal(opa_set(opa, lab->s2, UMAD_SM_ATTR_PKEY_TABLE, OPA_ONE), 0);
    opa_expect_refusal(opa, opa_set(opa, lab->h3, UMAD_SM_ATTR_PKEY_TABLE, OPA_ONE),
                       SIM_RULE_MANAGEMENT_PKEY);
    opa_expect_refusal(opa, opa_set(opa, lab->s2, UMAD_SM_ATTR_PKEY_TABLE, OPA_ONE),
                       SIM_RULE_MANAGEMENT_PKEY);
    ib_put(opa->data, IB_BYTES(2, 2), OPA_PKEY_LIMITED);
    assert_int_equal(opa_set(opa, lab->h3, UMAD_SM_ATTR_PKEY_TABLE, OPA_ONE), 0);
    assert_int_equal(ib_get(opa->data, IB_BYTES(0, 6)), (uint64_t)OPA_PKEY_LIMITED << 16);
    ib_put(opa->data, IB_BYTES(16 * 2, 2), 0x8005);
    opa_expect_refusal(opa, opa_set(opa, lab->h3, UMAD_SM_ATTR_PKEY_TABLE, OPA_ONE),
                       SIM_RULE_BEYOND_CAPACITY);
}

static void lanes_are_mapped_before_arming(void **state)
{
    struct opa_lab *opa = *state;
    fabric_port_id s1 = opa->lab->s1;

    opa_expect_refusal(opa, opa_set_of(opa, s1 + 7, OPA_ATTR_SC_TO_VLT, 0), SIM_RULE_SC_MAP);
    fill_identity(opa->data);
    opa->data[3] = 1;
    assert_int_equal(opa_set_of(opa, s1 + 7, OPA_ATTR_SC_TO_VLT, ALL_PORTS), 0);
    assert_int_equal(opa_get(opa, s1, OPA_ATTR_SC_TO_VLT, 49 * OPA_ONE), 0);
    for (unsigned number = 0; number <= 48; number++)
        assert_int_equal(opa->data[number * OPA_MAP_SIZE + 3], number < 7 ? 3 : 1);
    assert_int_equal(opa_arm(opa, s1 + 7), 0);
    for (int attribute = OPA_ATTR_SC_TO_VLT; attribute <= OPA_ATTR_SC_TO_VLNT; attribute++) {
        fill_identity(opa->data);
        opa_expect_refusal(opa, opa_set_of(opa, s1 + 7, attribute, 0), SIM_RULE_LIVE_VL_CHANGE);
    }
}

static void buffers_and_arbitration_have_their_limits(void **state)
{
    struct opa_lab *opa = *state;
    fabric_port_id s1 = opa->lab->s1;
    uint8_t *second = opa->data + opa_padded(OPA_BUFFER_CONTROL_SIZE);

    ib_put(second, OPA_BUFFER_SHARED_LIMIT, 2300);
    ib_put(second, OPA_BUFFER_DEDICATED(OPA_MANAGEMENT_VL), 4);
    assert_int_equal(opa_set(opa, s1, OPA_ATTR_BUFFER_CONTROL, 2 * OPA_ONE + 7), 0);
    assert_int_equal(opa_get_of(opa, s1 + 8, OPA_ATTR_BUFFER_CONTROL, 0), 0);
    ib_put(opa->data, OPA_BUFFER_DEDICATED(0), 1);
    opa_expect_refusal(opa, opa_set_of(opa, s1 + 8, OPA_ATTR_BUFFER_CONTROL, 0), SIM_RULE_BUFFERS);

    memset(opa->data, 1, OPA_VL_ARBITRATION_SIZE);
    assert_int_equal(opa_set_of(opa, s1 + 8, UMAD_SM_ATTR_VL_ARB_TABLE, 0), 0);
    assert_int_equal(strlen((char *)opa->data), 16 * 2);
    assert_int_equal(opa_get_of(opa, s1 + 8, UMAD_SM_ATTR_VL_ARB_TABLE,
                                opa_modifier(OPA_MOD_SECTION, OPA_ARBITRATION_HIGH)),
                     0);
    assert_int_equal(opa->data[1], 0);
}

static unsigned sc_0_between(struct opa_lab *opa, fabric_port_id to, unsigned ingress,
                             unsigned egress)
{
    assert_int_equal(opa_get(opa, to, OPA_ATTR_SC_TO_SC, OPA_ONE | between(ingress, egress)), 0);
    return opa->data[0];
}

static void sc_to_sc_blocks_step_over_ports(void **state)
{
    struct opa_lab *opa = *state;
    fabric_port_id to = opa->lab->s1;

    opa->data[0] = 4;
    opa->data[OPA_MAP_SIZE] = 5;
    assert_int_equal(opa_set(opa, to, OPA_ATTR_SC_TO_SC, 2 * OPA_ONE | between(1, 2)), 0);
    assert_int_equal(opa_set(opa, to, OPA_ATTR_SC_TO_SC,
                             2 * OPA_ONE | between(10, 20) | opa_modifier(OPA_MOD_ALL_EGRESS, 1)),
                     0);
    assert_int_equal(opa_set(opa, to, OPA_ATTR_SC_TO_SC,
                             2 * OPA_ONE | between(30, 6) | opa_modifier(OPA_MOD_ALL_INGRESS, 1)),
                     0);
    assert_int_equal(sc_0_between(opa, to, 1, 3), 5);
    assert_int_equal(sc_0_between(opa, to, 11, 48), 5);
    assert_int_equal(sc_0_between(opa, to, 11, 19), 0);
    assert_int_equal(sc_0_between(opa, to, 48, 7), 5);
}

static void only_some_switches_take_a_multi_set(void **state)
{
    struct opa_lab *opa = opa_lab_create("torus:8");
    unsigned capable = 0;

    (void)state;
    FABRIC_EACH_NODE(node, sim_fabric(opa->sim)) {
        fabric_port_id to = fabric_node(sim_fabric(opa->sim), node)->first_port;

        if (!fabric_on_switch(sim_fabric(opa->sim), to))
            continue;
        assert_int_equal(opa_get(opa, to, UMAD_SM_ATTR_SWITCH_INFO, 0), 0);

        bool has = ib_get(opa->data, OPA_SWITCH_HAS_MULTI_SET);
        memset(opa->data, 0, OPA_SC_TO_SC_MULTI_SIZE);
        opa->data[OPA_PORT_MASK_SIZE - 1] = 1 << 3;
        opa->data[2 * OPA_PORT_MASK_SIZE - 1] = 1 << 4;
        opa->data[2 * OPA_PORT_MASK_SIZE] = 1;
        assert_int_equal(opa_set(opa, to, OPA_ATTR_SC_TO_SC_MULTI, OPA_ONE) == 0, has);
        assert_int_equal(sc_0_between(opa, to, 3, 4), has);
        assert_int_equal(sc_0_between(opa, to, 4, 3), 0);
        capable += has;
    }
    assert_in_range(capable, 1, 7);
    opa_lab_destroy(opa);
}

static void set_first_entry(struct opa_lab *opa, fabric_port_id to, uint16_t attribute,
                            uint32_t modifier, uint8_t value)
{
    fill_identity(opa->data);
    opa->data[0] = value;
    assert_int_equal(opa_set(opa, to, attribute, modifier), 0);
}

static void data_needs_a_lane_with_credits_on_every_hop(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;
    uint32_t turn = OPA_ONE | between(7, 1);

    expect_summary(opa, "sound");
    set_first_entry(opa, lab->s2, OPA_ATTR_SC_TO_SC, turn, 2);
    expect_summary(opa, "(bad-vl) at \"S2\"");
    set_first_entry(opa, lab->s2, OPA_ATTR_SC_TO_SC, turn, 1);
    expect_summary(opa, "sound");

    fill_identity(opa->data);
    opa->data[1] = OPA_MANAGEMENT_SC;
    assert_int_equal(opa_set(opa, lab->h3, OPA_ATTR_SL_TO_SC, 0), 0);
    expect_summary(opa, "(bad-vl) at \"H3\"");
    assert_int_equal(opa_get(opa, lab->h3, OPA_ATTR_SC_TO_SL, 0), 0);
    opa->data[1] = 0;
    assert_int_equal(opa_set(opa, lab->h3, OPA_ATTR_SC_TO_SL, 0), 0);
    expect_summary(opa, "sound");

    assert_int_equal(opa_get_of(opa, lab->s2 + 1, OPA_ATTR_BUFFER_CONTROL, 0), 0);
    ib_put(opa->data, OPA_BUFFER_DEDICATED(1), 0);
    assert_int_equal(opa_set_of(opa, lab->s2 + 1, OPA_ATTR_BUFFER_CONTROL, 0), 0);
    expect_summary(opa, "(no-credits)");
    lab_expect_no_rule(lab);
    set_first_entry(opa, lab->h3, OPA_ATTR_SL_TO_SC, 0, 1);
    lab_expect_rule(lab, SIM_RULE_LIVE_VL_CHANGE);
}

static void a_switch_checks_the_source_lid(void **state)
{
    struct opa_lab *opa = *state;

    assert_int_equal(opa_set_port(opa, opa->lab->s2 + 1, OPA_PORT_LID, 99), 0);
    expect_summary(opa, "(wrong-source)");
    assert_int_equal(opa_set_port(opa, opa->lab->s2 + 1, OPA_PORT_LID, OPA_PERMISSIVE_LID), 0);
    expect_summary(opa, "sound");
}

static void a_change_of_sc_breaks_a_credit_loop(void **state)
{
    struct opa_lab *opa = opa_lab_create("torus:5");
    fabric_port_id dateline = lab_port(opa->lab, "sw02", 0);

    (void)state;
    opa_lab_bring_up(opa);
    expect_summary(opa, "credit-loop");
    set_first_entry(opa, dateline, OPA_ATTR_SC_TO_SC, OPA_ONE | between(3, 4), 1);
    expect_summary(opa, "credit-loop");
    set_first_entry(opa, dateline, OPA_ATTR_SC_TO_SC, OPA_ONE | between(4, 3), 1);
    expect_summary(opa, "sound");
    opa_lab_destroy(opa);
}

static void the_watch_sees_each_block_and_each_mask(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;
    fabric_port_id switches[] = {lab->s1, lab->s2};

    sim_options(opa->sim)->watch = true;
    assert_int_equal(opa_get(opa, lab->s2, UMAD_SM_ATTR_LINEAR_FT, 2 * OPA_ONE), 0);
    opa->data[lab_lid(lab, lab->h3)] = 8;
    assert_int_equal(opa_set(opa, lab->s2, UMAD_SM_ATTR_LINEAR_FT, 2 * OPA_ONE), 0);
    lab_expect_rule(lab, SIM_RULE_ROUTE_LOOPED);

    for (unsigned i = 0; i < 2; i++) {
        lab_expect_no_rule(lab);
        ib_put(sim_switch_info(opa->sim, lab_node(lab, switches[i])), IB_SWITCH_MFT_TOP, 0xc000);
        memset(opa->data, 0, OPA_TABLE_BLOCK_SIZE);
        ib_put(opa->data, IB_BYTES(0, 8), 1 << 7 | 1 << 8);
        assert_int_equal(opa_set(opa, switches[i], UMAD_SM_ATTR_MCAST_FT, OPA_ONE), 0);
    }
    lab_expect_rule(lab, SIM_RULE_MULTICAST_LOOPED);
}

static void a_reboot_restores_the_factory_tables(void **state)
{
    struct opa_lab *opa = *state;
    fabric_port_id s2 = opa->lab->s2;

    set_first_entry(opa, s2, OPA_ATTR_SC_TO_SC, OPA_ONE | between(7, 1), 1);
    sim_reboot(opa->sim, lab_node(opa->lab, s2));
    lab_wait(opa->lab, CS_SECOND);
    assert_int_equal(sc_0_between(opa, s2, 7, 1), 0);
    assert_int_equal(opa_port_field(opa, s2, OPA_PORT_LID), 0);
    expect_summary(opa, "inactive-port");
    opa_expect_refusal(opa, opa_set_states(opa, s2, FABRIC_ARMED, 0), SIM_RULE_COUNT);
    opa_lab_bring_up(opa);
    expect_summary(opa, "sound");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OPA_TEST(one_set_writes_many_blocks),
        OPA_TEST(switch_info_is_checked),
        OPA_TEST(multicast_goes_by_the_masks_up_to_the_top),
        OPA_TEST(a_pkey_table_must_keep_its_management_key),
        OPA_TEST(lanes_are_mapped_before_arming),
        OPA_TEST(buffers_and_arbitration_have_their_limits),
        OPA_TEST(sc_to_sc_blocks_step_over_ports),
        cmocka_unit_test(only_some_switches_take_a_multi_set),
        RUNNING_OPA_TEST(data_needs_a_lane_with_credits_on_every_hop),
        RUNNING_OPA_TEST(a_switch_checks_the_source_lid),
        cmocka_unit_test(a_change_of_sc_breaks_a_credit_loop),
        RUNNING_OPA_TEST(the_watch_sees_each_block_and_each_mask),
        RUNNING_OPA_TEST(a_reboot_restores_the_factory_tables),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
