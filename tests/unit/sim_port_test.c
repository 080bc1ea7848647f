/* PortInfo and M_Key, as the simulated firmware enforces them. */
#include "cs/alloc.h"
#include "tests/support/sim_rig.h"

#include <stdlib.h>
#include <string.h>

static void a_refused_set_changes_nothing(void **state)
{
    static const struct {
        ib_field field;
        unsigned value;
        enum sim_rule rule;
    } cases[] = {
        {IB_PORT_STATE, FABRIC_INIT, SIM_RULE_PORT_STATE},
        {IB_PORT_STATE, FABRIC_ACTIVE, SIM_RULE_PORT_STATE},
        {IB_PORT_PHYS_STATE, 5, SIM_RULE_PHYSICAL_STATE},
        {IB_PORT_DOWN_DEFAULT, 3, SIM_RULE_PHYSICAL_STATE},
        {IB_PORT_NEIGHBOR_MTU, 5, SIM_RULE_MTU},
        {IB_PORT_NEIGHBOR_MTU, 0, SIM_RULE_MTU},
        {IB_PORT_OPERATIONAL_VLS, 5, SIM_RULE_VLS},
        {IB_PORT_WIDTH_ENABLED, 8, SIM_RULE_WIDTH_OR_SPEED},
        {IB_PORT_SPEED_ENABLED, 7, SIM_RULE_WIDTH_OR_SPEED},
        {IB_PORT_LID, 0, SIM_RULE_INVALID_LID},
        {IB_PORT_LID, 0xc000, SIM_RULE_INVALID_LID},
        {IB_PORT_SM_LID, 0, SIM_RULE_INVALID_LID},
    };
    struct rig *rig = *state;
    uint8_t before[IB_SMP_DATA_SIZE];

    memcpy(before, sim_port_info(rig->sim, rig->h3), sizeof(before));
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        assert_int_equal(rig_set_port(rig, rig->h3, cases[i].field, cases[i].value), RIG_REFUSED);
        assert_memory_equal(sim_port_info(rig->sim, rig->h3), before, sizeof(before));
        rig_expect_rule(rig, cases[i].rule);
    }
}

static void every_writable_field_is_stored(void **state)
{
    static const struct {
        ib_field field;
        unsigned value;
    } cases[] = {
        {IB_PORT_PREFIX, 0xfec0},
        {IB_PORT_LID, 64},
        {IB_PORT_LMC, 2},
        {IB_PORT_SM_LID, 9},
        {IB_PORT_SM_SL, 3},
        {IB_PORT_M_KEY_LEASE, 60},
        {IB_PORT_NEIGHBOR_MTU, 3},
        {IB_PORT_OPERATIONAL_VLS, 2},
        {IB_PORT_VL_HIGH_LIMIT, 4},
        {IB_PORT_SUBNET_TIMEOUT, 18},
        {IB_PORT_OVERRUN_THRESHOLD, 8},
        {IB_PORT_PHY_ERROR_THRESHOLD, 8},
        {IB_PORT_WIDTH_ENABLED, 1},
        {IB_PORT_SPEED_ENABLED, 1},
    };
    struct rig *rig = *state;

    for (size_t i = 0; i < CS_COUNT(cases); i++)
        assert_int_equal(rig_set_port(rig, rig->h3, cases[i].field, cases[i].value), 0);
    rig_edit_port(rig, rig->h3);
    for (size_t i = 0; i < CS_COUNT(cases); i++)
        assert_int_equal(ib_get(rig->data, cases[i].field), cases[i].value);
    rig_expect_no_rule(rig);
}

static void both_ends_are_armed_before_either_is_active(void **state)
{
    struct rig *rig = *state;

    assert_int_equal(rig_set_port(rig, rig->h2a, IB_PORT_STATE, FABRIC_ARMED), 0);
    assert_int_equal(rig_set_port(rig, rig->h2a, IB_PORT_STATE, FABRIC_ACTIVE), RIG_REFUSED);
    rig_expect_rule(rig, SIM_RULE_PEER_NOT_ARMED);
    assert_int_equal(rig_set_port(rig, rig->s1 + 2, IB_PORT_STATE, FABRIC_ARMED), 0);
    assert_int_equal(rig_set_port(rig, rig->h2a, IB_PORT_STATE, FABRIC_ACTIVE), 0);
    rig_expect_no_rule(rig);
    assert_int_equal(rig_set_port(rig, rig->h2a, IB_PORT_STATE, FABRIC_ARMED), RIG_REFUSED);
    rig_expect_rule(rig, SIM_RULE_PORT_STATE);
}

static void a_repeated_set_is_blamed_only_if_the_first_was_answered(void **state)
{
    struct rig *rig = *state;

    rig_edit_port(rig, rig->h3);
    ib_put(rig->data, IB_PORT_STATE, FABRIC_ARMED);
    sim_options(rig->sim)->response_loss = 100;
    assert_int_equal(rig_write_port(rig, rig->h3), RIG_NO_ANSWER);
    assert_int_equal(rig_field(rig, rig->h3, IB_PORT_STATE), FABRIC_ARMED);
    sim_options(rig->sim)->response_loss = 0;
    assert_int_equal(rig_write_port(rig, rig->h3), RIG_REFUSED);
    rig_expect_no_rule(rig);

    assert_int_equal(rig_set_port(rig, rig->h3, IB_PORT_STATE, FABRIC_ARMED), RIG_REFUSED);
    rig_expect_rule(rig, SIM_RULE_PORT_STATE);
}

static void an_armed_port_may_turn_active_by_itself(void **state)
{
    struct rig *rig = *state;
    unsigned promoted = 0;

    sim_options(rig->sim)->armed_turns_active = true;
    for (unsigned round = 0; round < 40; round++) {
        rig_plant(rig, rig->h2a, IB_PORT_STATE, FABRIC_ARMED);
        rig_plant(rig, rig->s1 + 2, IB_PORT_STATE, FABRIC_ARMED);
        assert_int_equal(rig_set_port(rig, rig->h2a, IB_PORT_STATE, FABRIC_ACTIVE), 0);
        promoted += rig_field(rig, rig->s1 + 2, IB_PORT_STATE) == FABRIC_ACTIVE;
    }
    assert_in_range(promoted, 1, 39);
}

static void a_base_port_0_has_no_state_or_lmc(void **state)
{
    struct rig *rig = *state;

    assert_int_equal(rig_set_port(rig, rig->s1, IB_PORT_STATE, FABRIC_ARMED), RIG_REFUSED);
    rig_expect_rule(rig, SIM_RULE_PORT_STATE);
    assert_int_equal(rig_set_port(rig, rig->s1, IB_PORT_LMC, 1), RIG_REFUSED);
    rig_expect_rule(rig, SIM_RULE_INVALID_LID);
    assert_int_equal(rig_set_port(rig, rig->s2, IB_PORT_STATE, FABRIC_ARMED), 0);
    assert_int_equal(rig_set_port(rig, rig->s2, IB_PORT_STATE, FABRIC_ACTIVE), 0);
}

static void an_adapters_other_port_can_be_read_but_not_set(void **state)
{
    struct rig *rig = *state;

    assert_int_equal(rig_get(rig, rig->h2a, UMAD_SM_ATTR_PORT_INFO, 2), 0);
    rig_edit_port(rig, rig->h2b);
    assert_int_equal(rig_set(rig, rig->h2a, UMAD_SM_ATTR_PORT_INFO, 2), RIG_REFUSED);
    rig_expect_rule(rig, SIM_RULE_OTHER_PORT);
}

static void harm_that_firmware_accepts_is_still_counted(void **state)
{
    struct rig *rig = *state;

    rig_plant(rig, rig->h3, IB_PORT_LMC, 2);
    assert_int_equal(rig_set_port(rig, rig->h3, IB_PORT_LID, 66), 0);
    rig_expect_rule(rig, SIM_RULE_UNALIGNED_LID);
    assert_int_equal(rig_set_port(rig, rig->s1 + 1, IB_PORT_HOQ_LIFE, 0), 0);
    rig_expect_rule(rig, SIM_RULE_ZERO_LIFETIME);
    assert_int_equal(rig_set_port(rig, rig->s1, IB_PORT_CLIENT_REREGISTER, 1), 0);
    rig_expect_rule(rig, SIM_RULE_UNSUPPORTED_SET);

    /* The switch is still at its own MTU of 4096. */
    rig_plant(rig, rig->h3, IB_PORT_STATE, FABRIC_ARMED);
    rig_plant(rig, rig->s2 + 1, IB_PORT_STATE, FABRIC_ARMED);
    assert_int_equal(rig_set_port(rig, rig->s2 + 1, IB_PORT_STATE, FABRIC_ACTIVE), 0);
    rig_expect_rule(rig, SIM_RULE_LINK_MISMATCH);
}

static void a_live_hosts_lanes_change_only_with_a_reset(void **state)
{
    struct rig *rig = *state;

    assert_int_equal(rig_set_port(rig, rig->h3, IB_PORT_OPERATIONAL_VLS, 2), 0);
    rig_expect_rule(rig, SIM_RULE_LIVE_VL_CHANGE);

    rig_edit_port(rig, rig->h3);
    ib_put(rig->data, IB_PORT_OPERATIONAL_VLS, 1);
    ib_put(rig->data, IB_PORT_STATE, FABRIC_DOWN);
    assert_int_equal(rig_write_port(rig, rig->h3), 0);
    rig_expect_no_rule(rig);
    assert_int_equal(rig_field(rig, rig->s2 + 1, IB_PORT_STATE), FABRIC_DOWN);
    rig_wait(rig, CS_MS);
    assert_int_equal(rig_field(rig, rig->h3, IB_PORT_STATE), FABRIC_INIT);
    assert_int_equal(rig_field(rig, rig->s2 + 1, IB_PORT_STATE), FABRIC_INIT);
    assert_int_equal(sim_counts(rig->sim)->link_resets, 1);
}

static void a_reset_may_lose_its_reply(void **state)
{
    struct rig *rig = *state;

    sim_options(rig->sim)->reset_loses_reply = true;
    assert_int_equal(rig_set_port(rig, rig->h3, IB_PORT_STATE, FABRIC_DOWN), RIG_NO_ANSWER);
    assert_int_equal(rig_field(rig, rig->h3, IB_PORT_STATE), FABRIC_INIT);
}

static void a_disabled_port_stays_down_until_it_polls(void **state)
{
    struct rig *rig = *state;

    assert_int_equal(rig_set_port(rig, rig->s2 + 1, IB_PORT_PHYS_STATE, 3), 0);
    rig_wait(rig, CS_SECOND);
    assert_int_equal(rig_field(rig, rig->h3, IB_PORT_STATE), FABRIC_DOWN);
    assert_int_equal(rig_set_port(rig, rig->s2 + 1, IB_PORT_PHYS_STATE, 2), 0);
    rig_wait(rig, CS_SECOND);
    assert_int_equal(rig_field(rig, rig->h3, IB_PORT_STATE), FABRIC_INIT);
}

static void extended_speeds_need_the_modifier_bit_and_a_training(void **state)
{
    struct rig *rig = *state;
    fabric_port_id port = rig->s1 + 8;

    assert_int_equal(rig_field(rig, port, IB_PORT_CAPABILITIES), 0);
    assert_true(rig_field(rig, rig->s1, IB_PORT_CAPABILITIES) & IB_CAP_EXTENDED_SPEEDS);
    assert_int_equal(rig_set_port(rig, port, IB_PORT_SPEED_EXT_ENABLED, 1), 0);
    assert_int_equal(rig_field(rig, port, IB_PORT_SPEED_EXT_ENABLED), 3);

    rig_edit_port(rig, port);
    ib_put(rig->data, IB_PORT_SPEED_EXT_ENABLED, 1);
    assert_int_equal(rig_set(rig, port, UMAD_SM_ATTR_PORT_INFO, IB_PORT_MODIFIER_EXTENDED | 8), 0);
    assert_int_equal(rig_field(rig, port, IB_PORT_SPEED_EXT_ACTIVE), 2);
    sim_flap(rig->sim, port, 1, 0);
    rig_wait(rig, CS_SECOND);
    assert_int_equal(rig_field(rig, rig->s2 + 8, IB_PORT_SPEED_EXT_ACTIVE), 1);

    rig_edit_port(rig, port);
    ib_put(rig->data, IB_PORT_SPEED_EXT_ENABLED, 8);
    assert_int_equal(rig_set(rig, port, UMAD_SM_ATTR_PORT_INFO, IB_PORT_MODIFIER_EXTENDED | 8),
                     RIG_REFUSED);
    rig_expect_rule(rig, SIM_RULE_WIDTH_OR_SPEED);
}

static void clients_hear_of_their_ports_changes(void **state)
{
    struct rig *rig = *state;
    struct sim_client *host = sim_open(rig->sim, rig->h3);

    rig_set_port(rig, rig->h3, IB_PORT_SUBNET_TIMEOUT, 12);
    assert_int_equal(sim_take_events(host), 0);
    rig_set_port(rig, rig->h3, IB_PORT_CLIENT_REREGISTER, 1);
    assert_int_equal(ib_get(rig->data, IB_PORT_CLIENT_REREGISTER), 1);
    assert_int_equal(rig_field(rig, rig->h3, IB_PORT_CLIENT_REREGISTER), 0);
    assert_int_equal(sim_take_events(host), SIM_REREGISTER);
    rig_set_port(rig, rig->h3, IB_PORT_LID, 77);
    rig_set_port(rig, rig->h3, IB_PORT_SM_LID, 78);
    assert_int_equal(sim_take_events(host), SIM_LID_CHANGE | SIM_SM_CHANGE);
    assert_int_equal(sim_counts(rig->sim)->lid_changes, 1);
    sim_unlink(rig->sim, rig->h3);
    assert_int_equal(sim_take_events(host), SIM_PORT_ERROR);
}

static void each_m_key_protection_level(void **state)
{
    struct rig *rig = *state;

    assert_int_equal(rig_set_port(rig, rig->h3, IB_PORT_M_KEY, 42), 0);
    rig_edit_port(rig, rig->h3);
    assert_int_equal(ib_get(rig->data, IB_PORT_M_KEY), 42);
    assert_int_equal(rig_write_port(rig, rig->h3), RIG_NO_ANSWER);
    rig_expect_drop(rig, SIM_DROP_M_KEY);
    assert_int_equal(rig_field(rig, rig->h3, IB_PORT_M_KEY_VIOLATIONS), 1);

    rig_plant(rig, rig->h3, IB_PORT_M_KEY_PROTECT, 1);
    rig_edit_port(rig, rig->h3);
    assert_int_equal(ib_get(rig->data, IB_PORT_M_KEY), 0);
    for (unsigned level = 2; level <= 3; level++) {
        rig_plant(rig, rig->h3, IB_PORT_M_KEY_PROTECT, level);
        assert_int_equal(rig_get(rig, rig->h3, UMAD_SM_ATTR_NODE_INFO, 0), RIG_NO_ANSWER);
    }
    rig->m_key = 42;
    assert_int_equal(rig_set_port(rig, rig->h3, IB_PORT_M_KEY, 43), 0);
    assert_int_equal(rig_get(rig, rig->h3, UMAD_SM_ATTR_NODE_INFO, 0), RIG_NO_ANSWER);
}

static void a_wrong_m_key_raises_a_trap_and_starts_the_lease(void **state)
{
    struct rig *rig = *state;
    uint8_t mad[IB_MAD_SIZE];

    rig_plant(rig, rig->s2, IB_PORT_M_KEY, 42);
    rig_plant(rig, rig->s2, IB_PORT_M_KEY_PROTECT, 2);
    rig_plant(rig, rig->s2, IB_PORT_M_KEY_LEASE, 5);
    rig_build(rig, mad, UMAD_METHOD_GET, rig->s2, UMAD_SM_ATTR_PORT_INFO, 1);
    rig_post(rig, mad);

    struct sim_message *trap = rig_await(rig, rig->client);
    assert_int_equal(ib_get(trap->mad + IB_SMP_DATA, IB_NOTICE_TRAP), UMAD_SM_BAD_MKEY_TRAP);
    free(trap);
    free(rig_await(rig, rig->client));

    rig_wait(rig, 4 * CS_SECOND);
    assert_int_equal(rig_get(rig, rig->s2, UMAD_SM_ATTR_PORT_INFO, 0), RIG_NO_ANSWER);
    rig_wait(rig, CS_SECOND);
    assert_int_equal(rig_get(rig, rig->s2, UMAD_SM_ATTR_PORT_INFO, 0), 0);
    assert_int_equal(ib_get(rig->data, IB_PORT_M_KEY), 42);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_refused_set_changes_nothing),
        RIG_TEST(every_writable_field_is_stored),
        RIG_TEST(both_ends_are_armed_before_either_is_active),
        RIG_TEST(a_repeated_set_is_blamed_only_if_the_first_was_answered),
        RIG_TEST(an_armed_port_may_turn_active_by_itself),
        RIG_TEST(a_base_port_0_has_no_state_or_lmc),
        RIG_TEST(an_adapters_other_port_can_be_read_but_not_set),
        RIG_TEST(harm_that_firmware_accepts_is_still_counted),
        RUNNING_RIG_TEST(a_live_hosts_lanes_change_only_with_a_reset),
        RUNNING_RIG_TEST(a_reset_may_lose_its_reply),
        RUNNING_RIG_TEST(a_disabled_port_stays_down_until_it_polls),
        RIG_TEST(extended_speeds_need_the_modifier_bit_and_a_training),
        RUNNING_RIG_TEST(clients_hear_of_their_ports_changes),
        RUNNING_RIG_TEST(each_m_key_protection_level),
        RUNNING_RIG_TEST(a_wrong_m_key_raises_a_trap_and_starts_the_lease),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
