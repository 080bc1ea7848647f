/* PortInfo and M_Key, as the simulated firmware enforces them. */
#include "cs/alloc.h"
#include "tests/support/sim_lab.h"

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
    struct lab *lab = *state;
    uint8_t before[IB_SMP_DATA_SIZE];

    memcpy(before, sim_port_info(lab->sim, lab->h3), sizeof(before));
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        assert_int_equal(lab_set_port(lab, lab->h3, cases[i].field, cases[i].value), LAB_REFUSED);
        assert_memory_equal(sim_port_info(lab->sim, lab->h3), before, sizeof(before));
        lab_expect_rule(lab, cases[i].rule);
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
    struct lab *lab = *state;

    for (size_t i = 0; i < CS_COUNT(cases); i++)
        assert_int_equal(lab_set_port(lab, lab->h3, cases[i].field, cases[i].value), 0);
    lab_edit_port(lab, lab->h3);
    for (size_t i = 0; i < CS_COUNT(cases); i++)
        assert_int_equal(ib_get(lab->data, cases[i].field), cases[i].value);
    lab_expect_no_rule(lab);
}

static void both_ends_are_armed_before_either_is_active(void **state)
{
    struct lab *lab = *state;

    assert_int_equal(lab_set_port(lab, lab->h2a, IB_PORT_STATE, FABRIC_ARMED), 0);
    assert_int_equal(lab_set_port(lab, lab->h2a, IB_PORT_STATE, FABRIC_ACTIVE), LAB_REFUSED);
    lab_expect_rule(lab, SIM_RULE_PEER_NOT_ARMED);
    assert_int_equal(lab_set_port(lab, lab->s1 + 2, IB_PORT_STATE, FABRIC_ARMED), 0);
    assert_int_equal(lab_set_port(lab, lab->h2a, IB_PORT_STATE, FABRIC_ACTIVE), 0);
    lab_expect_no_rule(lab);
    assert_int_equal(lab_set_port(lab, lab->h2a, IB_PORT_STATE, FABRIC_ARMED), LAB_REFUSED);
    lab_expect_rule(lab, SIM_RULE_PORT_STATE);
}

static void a_peer_that_fell_back_is_blamed_only_once_seen(void **state)
{
    struct lab *lab = *state;

    assert_int_equal(lab_set_port(lab, lab->s1 + 2, IB_PORT_STATE, FABRIC_ARMED), 0);
    sim_flap(lab->sim, lab->h2a, 1, 0);
    lab_wait(lab, CS_SECOND);
    assert_int_equal(lab_set_port(lab, lab->h2a, IB_PORT_STATE, FABRIC_ARMED), 0);
    assert_int_equal(lab_set_port(lab, lab->h2a, IB_PORT_STATE, FABRIC_ACTIVE), LAB_REFUSED);
    lab_expect_no_rule(lab);

    lab_edit_port(lab, lab->s1 + 2);
    assert_int_equal(lab_set_port(lab, lab->h2a, IB_PORT_STATE, FABRIC_ACTIVE), LAB_REFUSED);
    lab_expect_rule(lab, SIM_RULE_PEER_NOT_ARMED);
}

static void a_repeated_set_is_blamed_only_if_the_first_was_answered(void **state)
{
    struct lab *lab = *state;

    lab_edit_port(lab, lab->h3);
    ib_put(lab->data, IB_PORT_STATE, FABRIC_ARMED);
    sim_options(lab->sim)->response_loss = 100;
    assert_int_equal(lab_write_port(lab, lab->h3), LAB_NO_ANSWER);
    assert_int_equal(lab_field(lab, lab->h3, IB_PORT_STATE), FABRIC_ARMED);
    sim_options(lab->sim)->response_loss = 0;
    assert_int_equal(lab_write_port(lab, lab->h3), LAB_REFUSED);
    lab_expect_no_rule(lab);

    assert_int_equal(lab_set_port(lab, lab->h3, IB_PORT_STATE, FABRIC_ARMED), LAB_REFUSED);
    lab_expect_rule(lab, SIM_RULE_PORT_STATE);
}

static void an_armed_port_may_turn_active_by_itself(void **state)
{
    struct lab *lab = *state;
    unsigned promoted = 0;

    sim_options(lab->sim)->armed_turns_active = true;
    for (unsigned round = 0; round < 40; round++) {
        lab_plant(lab, lab->h2a, IB_PORT_STATE, FABRIC_ARMED);
        lab_plant(lab, lab->s1 + 2, IB_PORT_STATE, FABRIC_ARMED);
        assert_int_equal(lab_set_port(lab, lab->h2a, IB_PORT_STATE, FABRIC_ACTIVE), 0);
        promoted += lab_field(lab, lab->s1 + 2, IB_PORT_STATE) == FABRIC_ACTIVE;
    }
    assert_in_range(promoted, 1, 39);
}

static void a_base_port_0_has_no_state_or_lmc(void **state)
{
    struct lab *lab = *state;

    assert_int_equal(lab_set_port(lab, lab->s1, IB_PORT_STATE, FABRIC_ARMED), LAB_REFUSED);
    lab_expect_rule(lab, SIM_RULE_PORT_STATE);
    assert_int_equal(lab_set_port(lab, lab->s1, IB_PORT_LMC, 1), LAB_REFUSED);
    lab_expect_rule(lab, SIM_RULE_INVALID_LID);
    assert_int_equal(lab_set_port(lab, lab->s2, IB_PORT_STATE, FABRIC_ARMED), 0);
    assert_int_equal(lab_set_port(lab, lab->s2, IB_PORT_STATE, FABRIC_ACTIVE), 0);
}

static void an_adapters_other_port_can_be_read_but_not_set(void **state)
{
    struct lab *lab = *state;

    assert_int_equal(lab_get(lab, lab->h2a, UMAD_SM_ATTR_PORT_INFO, 2), 0);
    lab_edit_port(lab, lab->h2b);
    assert_int_equal(lab_set(lab, lab->h2a, UMAD_SM_ATTR_PORT_INFO, 2), LAB_REFUSED);
    lab_expect_rule(lab, SIM_RULE_OTHER_PORT);
}

static void harm_that_firmware_accepts_is_still_counted(void **state)
{
    struct lab *lab = *state;

    lab_plant(lab, lab->h3, IB_PORT_LMC, 2);
    assert_int_equal(lab_set_port(lab, lab->h3, IB_PORT_LID, 66), 0);
    lab_expect_rule(lab, SIM_RULE_UNALIGNED_LID);
    assert_int_equal(lab_set_port(lab, lab->s1 + 1, IB_PORT_HOQ_LIFE, 0), 0);
    lab_expect_rule(lab, SIM_RULE_ZERO_LIFETIME);
    assert_int_equal(lab_set_port(lab, lab->s1, IB_PORT_CLIENT_REREGISTER, 1), 0);
    lab_expect_rule(lab, SIM_RULE_UNSUPPORTED_SET);

    /* The switch is still at its own MTU of 4096. */
    lab_plant(lab, lab->h3, IB_PORT_STATE, FABRIC_ARMED);
    lab_plant(lab, lab->s2 + 1, IB_PORT_STATE, FABRIC_ARMED);
    assert_int_equal(lab_set_port(lab, lab->s2 + 1, IB_PORT_STATE, FABRIC_ACTIVE), 0);
    lab_expect_rule(lab, SIM_RULE_LINK_MISMATCH);
}

static void a_live_hosts_lanes_change_only_with_a_reset(void **state)
{
    struct lab *lab = *state;

    assert_int_equal(lab_set_port(lab, lab->h3, IB_PORT_OPERATIONAL_VLS, 2), 0);
    lab_expect_rule(lab, SIM_RULE_LIVE_VL_CHANGE);

    lab_edit_port(lab, lab->h3);
    ib_put(lab->data, IB_PORT_OPERATIONAL_VLS, 1);
    ib_put(lab->data, IB_PORT_STATE, FABRIC_DOWN);
    assert_int_equal(lab_write_port(lab, lab->h3), 0);
    lab_expect_no_rule(lab);
    assert_int_equal(lab_field(lab, lab->s2 + 1, IB_PORT_STATE), FABRIC_DOWN);
    lab_wait(lab, CS_MS);
    assert_int_equal(lab_field(lab, lab->h3, IB_PORT_STATE), FABRIC_INIT);
    assert_int_equal(lab_field(lab, lab->s2 + 1, IB_PORT_STATE), FABRIC_INIT);
    assert_int_equal(sim_counts(lab->sim)->link_resets, 1);
}

static void a_reset_may_lose_its_reply(void **state)
{
    struct lab *lab = *state;

    sim_options(lab->sim)->reset_loses_reply = true;
    assert_int_equal(lab_set_port(lab, lab->h3, IB_PORT_STATE, FABRIC_DOWN), LAB_NO_ANSWER);
    assert_int_equal(lab_field(lab, lab->h3, IB_PORT_STATE), FABRIC_INIT);
}

static void a_disabled_port_stays_down_until_it_polls(void **state)
{
    struct lab *lab = *state;

    assert_int_equal(lab_set_port(lab, lab->s2 + 1, IB_PORT_PHYS_STATE, 3), 0);
    lab_wait(lab, CS_SECOND);
    assert_int_equal(lab_field(lab, lab->h3, IB_PORT_STATE), FABRIC_DOWN);
    assert_int_equal(lab_set_port(lab, lab->s2 + 1, IB_PORT_PHYS_STATE, 2), 0);
    lab_wait(lab, CS_SECOND);
    assert_int_equal(lab_field(lab, lab->h3, IB_PORT_STATE), FABRIC_INIT);
}

static void extended_speeds_need_the_modifier_bit_and_a_training(void **state)
{
    struct lab *lab = *state;
    fabric_port_id port = lab->s1 + 8;

    assert_int_equal(lab_field(lab, port, IB_PORT_CAPABILITIES), 0);
    assert_true(lab_field(lab, lab->s1, IB_PORT_CAPABILITIES) & IB_CAP_EXTENDED_SPEEDS);
    assert_int_equal(lab_set_port(lab, port, IB_PORT_SPEED_EXT_ENABLED, 1), 0);
    assert_int_equal(lab_field(lab, port, IB_PORT_SPEED_EXT_ENABLED), 3);

    lab_edit_port(lab, port);
    ib_put(lab->data, IB_PORT_SPEED_EXT_ENABLED, 1);
    assert_int_equal(lab_set(lab, port, UMAD_SM_ATTR_PORT_INFO, IB_PORT_MODIFIER_EXTENDED | 8), 0);
    assert_int_equal(lab_field(lab, port, IB_PORT_SPEED_EXT_ACTIVE), 2);
    sim_flap(lab->sim, port, 1, 0);
    lab_wait(lab, CS_SECOND);
    assert_int_equal(lab_field(lab, lab->s2 + 8, IB_PORT_SPEED_EXT_ACTIVE), 1);

    lab_edit_port(lab, port);
    ib_put(lab->data, IB_PORT_SPEED_EXT_ENABLED, 8);
    assert_int_equal(lab_set(lab, port, UMAD_SM_ATTR_PORT_INFO, IB_PORT_MODIFIER_EXTENDED | 8),
                     LAB_REFUSED);
    lab_expect_rule(lab, SIM_RULE_WIDTH_OR_SPEED);
}

static void clients_hear_of_their_ports_changes(void **state)
{
    struct lab *lab = *state;
    struct sim_client *host = sim_open(lab->sim, lab->h3);

    lab_set_port(lab, lab->h3, IB_PORT_SUBNET_TIMEOUT, 12);
    assert_int_equal(sim_take_events(host), 0);
    lab_set_port(lab, lab->h3, IB_PORT_CLIENT_REREGISTER, 1);
    assert_int_equal(ib_get(lab->data, IB_PORT_CLIENT_REREGISTER), 1);
    assert_int_equal(lab_field(lab, lab->h3, IB_PORT_CLIENT_REREGISTER), 0);
    assert_int_equal(sim_take_events(host), SIM_REREGISTER);
    lab_set_port(lab, lab->h3, IB_PORT_LID, 77);
    lab_set_port(lab, lab->h3, IB_PORT_SM_LID, 78);
    assert_int_equal(sim_take_events(host), SIM_LID_CHANGE | SIM_SM_CHANGE);
    assert_int_equal(sim_counts(lab->sim)->lid_changes, 1);
    sim_unlink(lab->sim, lab->h3);
    assert_int_equal(sim_take_events(host), SIM_PORT_ERROR);
}

static void each_m_key_protection_level(void **state)
{
    struct lab *lab = *state;

    assert_int_equal(lab_set_port(lab, lab->h3, IB_PORT_M_KEY, 42), 0);
    lab_edit_port(lab, lab->h3);
    assert_int_equal(ib_get(lab->data, IB_PORT_M_KEY), 42);
    assert_int_equal(lab_write_port(lab, lab->h3), LAB_NO_ANSWER);
    lab_expect_drop(lab, SIM_DROP_M_KEY);
    assert_int_equal(lab_field(lab, lab->h3, IB_PORT_M_KEY_VIOLATIONS), 1);

    lab_plant(lab, lab->h3, IB_PORT_M_KEY_PROTECT, 1);
    lab_edit_port(lab, lab->h3);
    assert_int_equal(ib_get(lab->data, IB_PORT_M_KEY), 0);
    for (unsigned level = 2; level <= 3; level++) {
        lab_plant(lab, lab->h3, IB_PORT_M_KEY_PROTECT, level);
        assert_int_equal(lab_get(lab, lab->h3, UMAD_SM_ATTR_NODE_INFO, 0), LAB_NO_ANSWER);
    }
    lab->m_key = 42;
    assert_int_equal(lab_set_port(lab, lab->h3, IB_PORT_M_KEY, 43), 0);
    assert_int_equal(lab_get(lab, lab->h3, UMAD_SM_ATTR_NODE_INFO, 0), LAB_NO_ANSWER);
}

static void a_wrong_m_key_raises_a_trap_and_starts_the_lease(void **state)
{
    struct lab *lab = *state;
    uint8_t mad[IB_MAD_SIZE];

    lab_plant(lab, lab->s2, IB_PORT_M_KEY, 42);
    lab_plant(lab, lab->s2, IB_PORT_M_KEY_PROTECT, 2);
    lab_plant(lab, lab->s2, IB_PORT_M_KEY_LEASE, 5);
    lab_build(lab, mad, UMAD_METHOD_GET, lab->s2, UMAD_SM_ATTR_PORT_INFO, 1);
    lab_post(lab, mad);

    struct sim_message *trap = lab_await(lab, lab->client);
    assert_int_equal(ib_get(trap->mad + IB_SMP_DATA, IB_NOTICE_TRAP), UMAD_SM_BAD_MKEY_TRAP);
    free(trap);
    free(lab_await(lab, lab->client));

    lab_wait(lab, 4 * CS_SECOND);
    assert_int_equal(lab_get(lab, lab->s2, UMAD_SM_ATTR_PORT_INFO, 0), LAB_NO_ANSWER);
    lab_wait(lab, CS_SECOND);
    assert_int_equal(lab_get(lab, lab->s2, UMAD_SM_ATTR_PORT_INFO, 0), 0);
    assert_int_equal(ib_get(lab->data, IB_PORT_M_KEY), 42);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LAB_TEST(a_refused_set_changes_nothing),
        LAB_TEST(every_writable_field_is_stored),
        LAB_TEST(both_ends_are_armed_before_either_is_active),
        LAB_TEST(a_peer_that_fell_back_is_blamed_only_once_seen),
        LAB_TEST(a_repeated_set_is_blamed_only_if_the_first_was_answered),
        LAB_TEST(an_armed_port_may_turn_active_by_itself),
        LAB_TEST(a_base_port_0_has_no_state_or_lmc),
        LAB_TEST(an_adapters_other_port_can_be_read_but_not_set),
        LAB_TEST(harm_that_firmware_accepts_is_still_counted),
        RUNNING_LAB_TEST(a_live_hosts_lanes_change_only_with_a_reset),
        RUNNING_LAB_TEST(a_reset_may_lose_its_reply),
        RUNNING_LAB_TEST(a_disabled_port_stays_down_until_it_polls),
        LAB_TEST(extended_speeds_need_the_modifier_bit_and_a_training),
        RUNNING_LAB_TEST(clients_hear_of_their_ports_changes),
        RUNNING_LAB_TEST(each_m_key_protection_level),
        RUNNING_LAB_TEST(a_wrong_m_key_raises_a_trap_and_starts_the_lease),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
