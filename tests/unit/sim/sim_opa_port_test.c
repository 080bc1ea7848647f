/* Omni-Path's ports: the bring-up rules, PortInfo, and what a link's restart undoes. */
#include "cs/alloc.h"
#include "tests/support/sim_opa_lab.h"

#include <string.h>

#define START_CONFIG opa_modifier(OPA_MOD_START_CONFIG, 1)
#define NO_RULE SIM_RULE_COUNT

static uint64_t state_of(const struct opa_lab *opa, fabric_port_id port)
{
    return lab_field(opa->lab, port, IB_PORT_STATE);
}

static void ports_know_their_neighbours(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;
    const struct fabric *fabric = sim_fabric(opa->sim);
    uint64_t guid = fabric_node_of(fabric, lab->h2b)->info.guid;

    assert_int_equal(opa_port_field(opa, lab->s2 + 2, OPA_PORT_NEIGHBOR_GUID), guid);
    assert_int_equal(ib_get(opa->data, OPA_PORT_NEIGHBOR_PORT), 2);
    assert_int_equal(ib_get(opa->data, OPA_PORT_NEIGHBOR_IS_SWITCH), 0);
    assert_int_equal(ib_get(opa->data, OPA_PORT_ENFORCE_IN), 1);
    assert_int_equal(opa_port_field(opa, lab->h2b, OPA_PORT_NEIGHBOR_IS_SWITCH), 1);
    assert_int_equal(ib_get(opa->data, OPA_PORT_MGMT_ALLOWED), 1);
    assert_int_equal(opa_get(opa, lab->h2b, UMAD_SM_ATTR_NODE_INFO, 0), 0);
    assert_int_equal(ib_get(opa->data, OPA_NODE_PORT_GUID),
                     (guid & ~UINT64_C(0xc0000000)) | 0x40000000);
    assert_int_equal(opa_state_field(opa, lab->s1 + 48, OPA_STATE_PHYSICAL), OPA_PHYS_OFFLINE);
}

static void give_credits(struct opa_lab *opa, fabric_port_id port, unsigned vls)
{
    memset(opa->data, 0, sizeof(opa->data));
    for (unsigned vl = 0; vls >> vl; vl++)
        ib_put(opa->data, OPA_BUFFER_DEDICATED(vl), vls >> vl & 1 ? 200 : 0);
    assert_int_equal(opa_set_of(opa, port, OPA_ATTR_BUFFER_CONTROL, 0), 0);
}

static void arming_needs_the_start_of_configuration(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;

    opa_expect_refusal(opa, opa_set_states(opa, lab->h3, FABRIC_ARMED, 0), SIM_RULE_NOT_STARTED);
    assert_int_equal(ib_get(opa->data, OPA_STATE_LOGICAL), FABRIC_INIT);

    memset(opa->data, 0, OPA_PORT_STATE_INFO_SIZE);
    assert_int_equal(opa_set_of(opa, lab->h3, OPA_ATTR_PORT_STATE_INFO, START_CONFIG), 0);
    assert_false(ib_get(opa->data, OPA_STATE_CONFIG_STARTED));
    assert_int_equal(opa_get_of(opa, lab->h3, UMAD_SM_ATTR_PORT_INFO, START_CONFIG), 0);
    assert_true(ib_get(opa->data + OPA_PORT_STATES, OPA_STATE_CONFIG_STARTED));
    give_credits(opa, lab->h3, 0xff);
    assert_int_equal(opa_set_states(opa, lab->h3, FABRIC_ARMED, 0), 0);

    give_credits(opa, lab->h2a, 0xff);
    memset(opa->data, 0, OPA_PORT_STATE_INFO_SIZE);
    ib_put(opa->data, OPA_STATE_LOGICAL, FABRIC_ARMED);
    assert_int_equal(opa_set_of(opa, lab->h2a, OPA_ATTR_PORT_STATE_INFO, START_CONFIG), 0);
    assert_int_equal(state_of(opa, lab->h2a), FABRIC_ARMED);
    lab_expect_no_rule(lab);
}

static void an_hfi_shows_its_credited_vls_and_arms_only_if_those_have_an_mtu(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;

    assert_int_equal(opa_get_of(opa, lab->h3, UMAD_SM_ATTR_PORT_INFO, START_CONFIG), 0);
    assert_int_equal(ib_get(opa->data, OPA_PORT_OPERATIONAL_VLS), 0);
    give_credits(opa, lab->h3, 0x85);
    assert_int_equal(opa_port_field(opa, lab->h3, OPA_PORT_OPERATIONAL_VLS), 3);
    assert_int_equal(opa_set_states(opa, lab->h3, FABRIC_ARMED, 0), 0);
    assert_int_equal(state_of(opa, lab->h3), FABRIC_INIT);
    lab_expect_rule(lab, SIM_RULE_BUFFERS);

    assert_int_equal(opa_arm(opa, lab->h3), 0);
    assert_int_equal(state_of(opa, lab->h3), FABRIC_ARMED);
    lab_plant(opa->lab, lab->h3, IB_PORT_LID, 3);
    lab_plant(opa->lab, lab->h3, IB_PORT_SM_LID, 1);
    assert_int_equal(opa_set_port(opa, lab->h3, OPA_PORT_OPERATIONAL_VLS, 2), 0);
    lab_expect_rule(lab, SIM_RULE_LIVE_VL_CHANGE);
}

static void a_switch_takes_the_greatest_weight_for_no_limit(void **state)
{
    struct opa_lab *opa = *state;

    for (unsigned weight = 254; weight <= 255; weight++) {
        lab_expect_no_rule(opa->lab);
        memset(opa->data, 0, sizeof(opa->data));
        opa->data[1] = (uint8_t)weight;
        assert_int_equal(opa_set_of(opa, opa->lab->s1 + 1, UMAD_SM_ATTR_VL_ARB_TABLE, 0), 0);
    }
    lab_expect_rule(opa->lab, SIM_RULE_UNLIMITED_WEIGHT);
}

static void active_needs_neighbor_normal(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;

    sim_options(opa->sim)->arm_time = CS_SECOND;
    assert_int_equal(opa_arm(opa, lab->h3), 0);
    opa_expect_refusal(opa, opa_set_states(opa, lab->h3, FABRIC_ACTIVE, 0),
                       SIM_RULE_PEER_NOT_ARMED);
    assert_int_equal(opa_arm(opa, lab->s2 + 1), 0);
    opa_expect_refusal(opa, opa_set_states(opa, lab->h3, FABRIC_ACTIVE, 0), NO_RULE);
    assert_false(ib_get(opa->data, OPA_STATE_NEIGHBOR_NORMAL));
    lab_wait(lab, CS_SECOND);
    assert_int_equal(opa_set_states(opa, lab->h3, FABRIC_ACTIVE, 0), 0);
    assert_true(ib_get(opa->data, OPA_STATE_NEIGHBOR_NORMAL));
    assert_int_equal(state_of(opa, lab->s2 + 1), FABRIC_ARMED);
    lab_expect_no_rule(lab);
}

static int activate_link(struct opa_lab *opa, fabric_port_id port)
{
    assert_int_equal(opa_arm(opa, port), 0);
    assert_int_equal(opa_arm(opa, fabric_peer(sim_fabric(opa->sim), port)), 0);
    lab_wait(opa->lab, CS_MS);
    return opa_set_states(opa, port, FABRIC_ACTIVE, 0);
}

static void active_optimize_follows_the_neighbour(void **state)
{
    struct opa_lab *opa = *state;

    assert_int_equal(opa_set_port(opa, opa->lab->s2 + 1, OPA_PORT_ACTIVE_OPTIMIZE, 1), 0);
    assert_int_equal(activate_link(opa, opa->lab->h3), 0);
    assert_int_equal(state_of(opa, opa->lab->s2 + 1), FABRIC_ACTIVE);
}

static void only_two_moves_are_allowed(void **state)
{
    struct opa_lab *opa = *state;
    fabric_port_id port = opa->lab->h3;

    opa_expect_refusal(opa, opa_set_states(opa, port, FABRIC_ACTIVE, 0), SIM_RULE_PORT_STATE);
    opa_expect_refusal(opa, opa_set_states(opa, port, FABRIC_ARMED, OPA_PHYS_POLLING),
                       SIM_RULE_PHYSICAL_STATE);
    assert_int_equal(activate_link(opa, port), 0);
    opa_expect_refusal(opa, opa_set_states(opa, port, FABRIC_DOWN, 0), SIM_RULE_PORT_STATE);
    opa_expect_refusal(opa, opa_set_states(opa, port, FABRIC_INIT, 0), SIM_RULE_PORT_STATE);
    opa_expect_refusal(opa, opa_set_states(opa, port, 0, OPA_PHYS_LINK_UP),
                       SIM_RULE_PHYSICAL_STATE);
    assert_int_equal(opa_set_states(opa, port, FABRIC_ARMED, 0), 0);
    assert_int_equal(opa_set_states(opa, port, FABRIC_ACTIVE, OPA_PHYS_LINK_UP), 0);
    assert_int_equal(state_of(opa, port), FABRIC_ACTIVE);
    lab_expect_no_rule(opa->lab);
}

static void a_link_must_be_ready_to_go_active(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;

    assert_int_equal(opa_set_port(opa, lab->h3, OPA_PORT_MTU(1), OPA_MTU_10240), 0);
    assert_int_equal(activate_link(opa, lab->h3), 0);
    lab_expect_rule(lab, SIM_RULE_LINK_MISMATCH);

    assert_int_equal(opa_get_of(opa, lab->h2b, OPA_ATTR_SC_TO_VLNT, 0), 0);
    opa->data[0] = 1;
    assert_int_equal(opa_set_of(opa, lab->h2b, OPA_ATTR_SC_TO_VLNT, 0), 0);
    assert_int_equal(activate_link(opa, lab->h2b), 0);
    lab_expect_rule(lab, SIM_RULE_LINK_MISMATCH);

    assert_int_equal(activate_link(opa, lab->h2a), 0);
    memset(opa->data, 0, OPA_BUFFER_CONTROL_SIZE);
    assert_int_equal(opa_set_of(opa, lab->s1 + 2, OPA_ATTR_BUFFER_CONTROL, 0), 0);
    assert_int_equal(opa_set_states(opa, lab->s1 + 2, FABRIC_ACTIVE, 0), 0);
    lab_expect_rule(lab, SIM_RULE_BUFFERS);
}

static void a_bounce_loses_the_configuration(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;
    fabric_port_id port = lab->s2 + 1;

    assert_int_equal(opa_set_states(opa, port, 0, OPA_PHYS_POLLING), 0);
    assert_int_equal(state_of(opa, lab->h3), FABRIC_DOWN);
    lab_wait(lab, CS_SECOND);
    assert_int_equal(opa_port_field(opa, port, OPA_PORT_DOWN_REASON), OPA_DOWN_BOUNCED);
    assert_int_equal(ib_get(opa->data, OPA_PORT_LID), 0);
    assert_int_equal(opa_port_field(opa, lab->h3, OPA_PORT_NEIGHBOR_DOWN_REASON), OPA_DOWN_BOUNCED);
    assert_int_not_equal(ib_get(opa->data, OPA_PORT_LID), 0);
    assert_false(opa_state_field(opa, port, OPA_STATE_CONFIG_STARTED));
    assert_int_equal(opa_get_of(opa, lab->h3, OPA_ATTR_BUFFER_CONTROL, 0), 0);
    assert_int_equal(ib_get(opa->data, OPA_BUFFER_DEDICATED(0)), 0);

    /* Its manager may not have seen the bounce. */
    opa_expect_refusal(opa, opa_set_states(opa, port, FABRIC_ARMED, 0), NO_RULE);
    assert_int_equal(opa_set_port(opa, port, OPA_PORT_DOWN_REASON, 0), 0);
    assert_int_equal(ib_get(opa->data, OPA_PORT_DOWN_REASON), 0);
}

static void a_port_disabled_over_its_own_link_does_not_answer(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;

    assert_int_equal(opa_set_states(opa, lab->h3, 0, OPA_PHYS_DISABLED), LAB_NO_ANSWER);
    assert_int_equal(opa_set_states(opa, lab->s1 + 2, 0, OPA_PHYS_DISABLED), 0);
    lab_wait(lab, CS_SECOND);
    assert_int_equal(state_of(opa, lab->h3), FABRIC_DOWN);
    assert_int_equal(state_of(opa, lab->h2a), FABRIC_DOWN);
    assert_int_equal(opa_set_states(opa, lab->s1 + 2, 0, OPA_PHYS_POLLING), 0);
    lab_wait(lab, CS_SECOND);
    assert_int_equal(state_of(opa, lab->h2a), FABRIC_INIT);
    lab_expect_no_rule(lab);
}

static void each_bad_field_is_refused_and_kept(void **state)
{
    static const struct {
        ib_field field;
        uint32_t value;
        enum sim_rule rule;
    } cases[] = {
        {OPA_PORT_LID, 0, SIM_RULE_INVALID_LID},
        {OPA_PORT_LID, 1 << 24, SIM_RULE_INVALID_LID},
        {OPA_PORT_LID, OPA_FIRST_MLID, SIM_RULE_INVALID_LID},
        {OPA_PORT_SM_LID, 0, SIM_RULE_INVALID_LID},
        {OPA_PORT_LMC, 9, SIM_RULE_INVALID_LID},
        {OPA_PORT_OPERATIONAL_VLS, 9, SIM_RULE_VLS},
        {OPA_PORT_MTU(3), 8, SIM_RULE_MTU},
        {OPA_PORT_WIDTH_ENABLED, 0x18, SIM_RULE_WIDTH_OR_SPEED},
        {OPA_PORT_DOWNGRADE_ENABLED, 0x10, SIM_RULE_WIDTH_OR_SPEED},
        {OPA_PORT_SPEED_ENABLED, 1, SIM_RULE_WIDTH_OR_SPEED},
        {OPA_PORT_CRC_ENABLED, 4, SIM_RULE_WIDTH_OR_SPEED},
    };
    struct opa_lab *opa = *state;

    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        uint64_t before = opa_port_field(opa, opa->lab->h3, cases[i].field);

        opa_expect_refusal(opa, opa_set_port(opa, opa->lab->h3, cases[i].field, cases[i].value),
                           cases[i].rule);
        assert_int_equal(ib_get(opa->data, cases[i].field), before);
    }
    assert_int_equal(opa_set_port(opa, opa->lab->s1 + 7, OPA_PORT_HOQ_LIFE(0), 0), 0);
    lab_expect_rule(opa->lab, SIM_RULE_ZERO_LIFETIME);
}

static void a_refused_set_still_takes_its_valid_fields(void **state)
{
    struct opa_lab *opa = *state;

    opa_port_field(opa, opa->lab->h3, OPA_PORT_LID);
    ib_put(opa->data, OPA_PORT_LID, 77);
    ib_put(opa->data, OPA_PORT_OPERATIONAL_VLS, 9);
    opa_expect_refusal(opa, opa_set_of(opa, opa->lab->h3, UMAD_SM_ATTR_PORT_INFO, 0), SIM_RULE_VLS);
    assert_int_equal(lab_lid(opa->lab, opa->lab->h3), 77);
}

static void zero_and_all_ones_have_their_meanings(void **state)
{
    static const struct {
        ib_field field;
        uint32_t asked, result;
    } steps[] = {
        {OPA_PORT_WIDTH_ENABLED, 8, 8},
        {OPA_PORT_WIDTH_ENABLED, 0, 8},
        {OPA_PORT_WIDTH_ENABLED, OPA_ALL_WIDTHS, 0xf},
        {OPA_PORT_DOWNGRADE_ENABLED, 0, 0},
        {OPA_PORT_DOWNGRADE_ENABLED, OPA_ALL_WIDTHS, 0xf},
        {OPA_PORT_SPEED_ENABLED, 0, 2},
        {OPA_PORT_CRC_ENABLED, 0, 3},
        {OPA_PORT_INIT_REASON, 0, 1},
        {OPA_PORT_MTU(OPA_MANAGEMENT_VL), 1, OPA_MTU_2048},
        {OPA_PORT_P_KEY_VIOLATIONS, 9, 5},
        {OPA_PORT_P_KEY_VIOLATIONS, 0, 0},
        {OPA_PORT_LID, 0, 0},
    };
    struct opa_lab *opa = *state;

    lab_plant(opa->lab, opa->lab->h3, IB_PORT_P_KEY_VIOLATIONS, 5);
    for (size_t i = 0; i < CS_COUNT(steps); i++) {
        assert_int_equal(opa_set_port(opa, opa->lab->h3, steps[i].field, steps[i].asked), 0);
        assert_int_equal(ib_get(opa->data, steps[i].field), steps[i].result);
    }
    lab_expect_no_rule(opa->lab);
}

static void a_link_trains_to_the_widest_that_both_enable(void **state)
{
    struct opa_lab *opa = *state;

    assert_int_equal(opa_set_port(opa, opa->lab->h3, OPA_PORT_WIDTH_ENABLED, 3), 0);
    sim_flap(opa->sim, opa->lab->h3, 1, 0);
    lab_wait(opa->lab, CS_SECOND);
    assert_int_equal(opa_port_field(opa, opa->lab->s2 + 1, OPA_PORT_WIDTH_ACTIVE), 2);
}

static void a_base_port_0_is_active_once_it_has_a_lid(void **state)
{
    struct opa_lab *opa = *state;

    assert_int_equal(state_of(opa, opa->lab->s1), FABRIC_INIT);
    assert_int_equal(opa_set_port(opa, opa->lab->s1, OPA_PORT_LID, 5), 0);
    assert_int_equal(opa_set_port(opa, opa->lab->s2, OPA_PORT_LID, 6), 0);
    assert_int_equal(state_of(opa, opa->lab->s1), FABRIC_ACTIVE);
    assert_int_equal(state_of(opa, opa->lab->s2), FABRIC_INIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OPA_TEST(ports_know_their_neighbours),
        OPA_TEST(arming_needs_the_start_of_configuration),
        OPA_TEST(an_hfi_shows_its_credited_vls_and_arms_only_if_those_have_an_mtu),
        OPA_TEST(a_switch_takes_the_greatest_weight_for_no_limit),
        OPA_TEST(active_needs_neighbor_normal),
        OPA_TEST(active_optimize_follows_the_neighbour),
        OPA_TEST(only_two_moves_are_allowed),
        OPA_TEST(a_link_must_be_ready_to_go_active),
        RUNNING_OPA_TEST(a_bounce_loses_the_configuration),
        OPA_TEST(a_port_disabled_over_its_own_link_does_not_answer),
        RUNNING_OPA_TEST(each_bad_field_is_refused_and_kept),
        OPA_TEST(a_refused_set_still_takes_its_valid_fields),
        OPA_TEST(zero_and_all_ones_have_their_meanings),
        OPA_TEST(a_link_trains_to_the_widest_that_both_enable),
        OPA_TEST(a_base_port_0_is_active_once_it_has_a_lid),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
