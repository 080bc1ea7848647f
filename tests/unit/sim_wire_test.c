/* How the simulator carries packets, and what faults and traps do. */
#include "cs/alloc.h"
#include "cs/random.h"
#include "tests/support/sim_rig.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static uint64_t guid_of(const struct rig *rig, fabric_port_id port)
{
    return sim_fabric(rig->sim)->ports[port].guid;
}

static void the_kernel_checks_a_directed_header(void **state)
{
    static const struct {
        ib_field field;
        unsigned value;
    } cases[] = {{IB_SMP_HOP_COUNT, 64},
                 {IB_SMP_HOP_POINTER, 1},
                 {IB_SMP_RETURNING, 1},
                 {IB_BYTES(IB_SMP_INITIAL_PATH + 1, 1), 2}};
    struct rig *rig = *state;
    uint8_t mad[IB_MAD_SIZE];

    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        rig_build(rig, mad, UMAD_METHOD_GET, rig->s2, UMAD_SM_ATTR_NODE_INFO, 0);
        ib_put(mad, cases[i].field, cases[i].value);
        assert_int_equal(rig_post(rig, mad), -EINVAL);
        rig_expect_rule(rig, SIM_RULE_DIRECTED_HEADER);
    }
    rig_build(rig, mad, UMAD_METHOD_GET, rig->s2, UMAD_SM_ATTR_NODE_INFO, 0);
    sim_send(rig->client, rig->directed, &(struct sim_address){.lid = 5}, mad, sizeof(mad), 1, 0);
    rig_expect_rule(rig, SIM_RULE_DIRECTED_HEADER);
}

static void only_switches_forward_and_for_63_hops(void **state)
{
    struct rig *rig = *state;
    uint8_t mad[IB_MAD_SIZE];

    rig_build(rig, mad, UMAD_METHOD_GET, rig->h2a, UMAD_SM_ATTR_NODE_INFO, 0);
    ib_put(mad, IB_SMP_HOP_COUNT, 3);
    mad[IB_SMP_INITIAL_PATH + 3] = 2;
    assert_int_equal(rig_exchange(rig, mad), RIG_NO_ANSWER);
    rig_expect_drop(rig, SIM_DROP_BAD_PATH);
    rig_expect_rule(rig, SIM_RULE_HOST_TRANSIT);

    ib_put(mad, IB_SMP_HOP_COUNT, 63);
    memset(mad + IB_SMP_INITIAL_PATH + 2, 8, 62);
    assert_int_equal(rig_exchange(rig, mad), 0);
    assert_int_equal(ib_get(rig->data, IB_NODE_PORT_GUID), guid_of(rig, rig->s1));
    assert_int_equal(ib_get(rig->data, IB_NODE_LOCAL_PORT), 8);
}

static void a_route_may_go_by_lid_then_directed_then_by_lid(void **state)
{
    struct rig *rig = *state;
    uint8_t mad[IB_MAD_SIZE];

    rig_build(rig, mad, UMAD_METHOD_GET, rig->h1, UMAD_SM_ATTR_NODE_INFO, 0);
    ib_put(mad, IB_SMP_HOP_COUNT, 1);
    mad[IB_SMP_INITIAL_PATH + 1] = 8;
    ib_put(mad, IB_SMP_DR_SLID, rig_lid(rig, rig->h1));
    for (unsigned to_host = 0; to_host < 2; to_host++) {
        ib_put(mad, IB_SMP_DR_DLID, to_host ? rig_lid(rig, rig->h3) : IB_PERMISSIVE_LID);
        sim_send(rig->client, rig->directed, &(struct sim_address){.lid = rig_lid(rig, rig->s1)},
                 mad, sizeof(mad), 100, 0);

        struct sim_message *response = rig_await(rig, rig->client);
        assert_int_equal(response->status, 0);
        assert_int_equal(ib_get(response->mad + IB_SMP_DATA, IB_NODE_PORT_GUID),
                         guid_of(rig, to_host ? rig->h3 : rig->s2));
        free(response);
    }
}

static void lid_routed_packets_follow_the_tables(void **state)
{
    static const struct {
        uint8_t exit;
        enum sim_drop reason;
    } cases[] = {{FABRIC_NO_EXIT, SIM_DROP_NO_ROUTE},
                 {3, SIM_DROP_LINK_DOWN},
                 {2, SIM_DROP_WRONG_PORT},
                 {0, SIM_DROP_WRONG_PORT},
                 {7, SIM_DROP_LOOP},
                 {8, SIM_DROP_LOOP}};
    struct rig *rig = *state;
    uint16_t lid = rig_lid(rig, rig->h3);

    assert_int_equal(rig_get_by_lid(rig, lid, UMAD_SM_ATTR_NODE_DESC), 0);
    assert_string_equal((char *)rig->data, "H3");
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        sim_lft(rig->sim, rig_node(rig, rig->s2))[lid] = cases[i].exit;
        assert_int_equal(rig_get_by_lid(rig, lid, UMAD_SM_ATTR_NODE_DESC), RIG_NO_ANSWER);
        rig_expect_drop(rig, cases[i].reason);
    }
    ib_put(sim_switch_info(rig->sim, rig_node(rig, rig->s1)), IB_SWITCH_LFT_TOP, lid - 1);
    assert_int_equal(rig_get_by_lid(rig, lid, UMAD_SM_ATTR_NODE_DESC), RIG_NO_ANSWER);
    rig_expect_drop(rig, SIM_DROP_ABOVE_TOP);
}

/* H3's symbol errors, read over the data lanes; or -1. */
static int read_symbol_errors(struct rig *rig, uint8_t sl)
{
    int agent = sim_register(rig->client, &(struct sim_registration){0});
    struct sim_address to = {.lid = rig_lid(rig, rig->h3), .qpn = 1, .sl = sl};
    uint8_t mad[IB_MAD_SIZE];
    struct sim_message *message = NULL;

    rig_header(rig, mad, UMAD_CLASS_PERF_MGMT, UMAD_METHOD_GET, 0x12);
    mad[65] = 1;
    sim_send(rig->client, agent, &to, mad, sizeof(mad), 10, 0);
    do {
        free(message);
        message = rig_await(rig, rig->client);
    } while (message->agent != agent);

    int errors = message->status ? -1 : (int)ib_get(message->mad, IB_BYTES(68, 2));
    free(message);
    return errors;
}

static void data_needs_active_ports_a_lane_and_a_pkey(void **state)
{
    struct rig *rig = *state;
    size_t count;

    assert_true(sim_add_errors(rig->sim, rig->h3, "SymbolErrorCounter", 70000));
    assert_false(sim_add_errors(rig->sim, rig->h3, "Gremlins", 1));
    assert_int_equal(read_symbol_errors(rig, 5), 0xffff);

    rig_plant(rig, rig->s1 + 7, IB_PORT_OPERATIONAL_VLS, 3);
    assert_int_equal(read_symbol_errors(rig, 5), -1);
    rig_expect_drop(rig, SIM_DROP_BAD_VL);

    sim_pkeys(rig->sim, rig->h1, &count)[0] = 0x7fff;
    sim_pkeys(rig->sim, rig->h3, &count)[0] = 0x7fff;
    assert_int_equal(read_symbol_errors(rig, 0), -1);
    rig_expect_drop(rig, SIM_DROP_PKEY_MISMATCH);
    assert_int_equal(rig_field(rig, rig->h3, IB_PORT_P_KEY_VIOLATIONS), 1);

    sim_pkeys(rig->sim, rig->s1 + 1, &count)[0] = 0;
    rig_plant(rig, rig->s1 + 1, IB_PORT_ENFORCE_IN, 1);
    assert_int_equal(read_symbol_errors(rig, 0), -1);
    rig_expect_drop(rig, SIM_DROP_PKEY_FILTERED);

    rig_plant(rig, rig->h1, IB_PORT_STATE, FABRIC_ARMED);
    assert_int_equal(read_symbol_errors(rig, 0), -1);
    rig_expect_drop(rig, SIM_DROP_NOT_ACTIVE);
    assert_int_equal(rig_get_by_lid(rig, rig_lid(rig, rig->h3), UMAD_SM_ATTR_NODE_INFO), 0);
}

static void a_full_vl15_buffer_drops(void **state)
{
    struct rig *rig = *state;
    uint8_t mad[IB_MAD_SIZE];

    sim_options(rig->sim)->vl15_depth = 2;
    for (unsigned i = 0; i < 5; i++) {
        rig_build(rig, mad, UMAD_METHOD_GET, rig->s2, UMAD_SM_ATTR_NODE_INFO, 0);
        rig_post(rig, mad);
    }
    rig_wait(rig, CS_MS);
    assert_int_equal(sim_counts(rig->sim)->drops[SIM_DROP_VL15_FULL], 3);
}

static void nodes_can_be_mute_busy_or_refuse_a_set(void **state)
{
    struct rig *rig = *state;

    sim_mute(rig->sim, rig_node(rig, rig->s1), true);
    assert_int_equal(rig_get(rig, rig->s1, UMAD_SM_ATTR_NODE_INFO, 0), RIG_NO_ANSWER);
    rig_expect_drop(rig, SIM_DROP_MUTE);

    sim_refuse_set(rig->sim, rig_node(rig, rig->s2), UMAD_SM_ATTR_LINEAR_FT, 4, 1);
    assert_int_equal(rig_set(rig, rig->s2, UMAD_SM_ATTR_LINEAR_FT, 3), 0);
    assert_int_equal(rig_set(rig, rig->s2, UMAD_SM_ATTR_LINEAR_FT, 4), RIG_REFUSED);
    assert_int_equal(rig_set(rig, rig->s2, UMAD_SM_ATTR_LINEAR_FT, 4), 0);
    sim_options(rig->sim)->busy = 100;
    assert_int_equal(rig_set(rig, rig->s2, UMAD_SM_ATTR_LINEAR_FT, 5), UMAD_STATUS_BUSY);
    assert_int_equal(sim_lft(rig->sim, rig_node(rig, rig->s2))[5 * 64], FABRIC_NO_EXIT);
    rig_expect_no_rule(rig);
}

static void a_rebooted_switch_comes_back_empty(void **state)
{
    struct rig *rig = *state;
    fabric_node_id node = rig_node(rig, rig->s2);

    sim_reboot(rig->sim, node);
    rig_wait(rig, 50 * CS_MS);
    assert_int_equal(rig_field(rig, rig->h3, IB_PORT_STATE), FABRIC_DOWN);
    rig_wait(rig, CS_SECOND);
    assert_int_equal(rig_field(rig, rig->h3, IB_PORT_STATE), FABRIC_INIT);
    assert_int_equal(rig_lid(rig, rig->s2), 0);
    assert_int_equal(sim_lft(rig->sim, node)[rig_lid(rig, rig->h3)], FABRIC_NO_EXIT);
}

static void cables_can_be_pulled_put_back_and_moved(void **state)
{
    struct rig *rig = *state;

    assert_false(sim_relink(rig->sim, rig->h3));
    assert_true(sim_unlink(rig->sim, rig->s2 + 1));
    assert_false(sim_unlink(rig->sim, rig->h3));
    assert_true(sim_relink(rig->sim, rig->h3));
    assert_false(sim_connect(rig->sim, rig->h3, rig->s1 + 3));
    assert_true(sim_unlink(rig->sim, rig->h3));
    assert_true(sim_connect(rig->sim, rig->h3, rig->s1 + 3));
    assert_false(sim_relink(rig->sim, rig->s2 + 1));
    rig_wait(rig, CS_SECOND);
    assert_int_equal(rig_field(rig, rig->s1 + 3, IB_PORT_STATE), FABRIC_INIT);
    assert_int_equal(rig_field(rig, rig->s1 + 3, IB_PORT_SPEED_ACTIVE), 2);
    assert_int_equal(rig_field(rig, rig->s1 + 3, IB_PORT_SPEED_EXT_ACTIVE), 0);
}

/* Whether the trap comes again after a repress with this transaction id and key. */
static bool repeats_after_repress(struct rig *rig, struct sim_message *trap, uint64_t tid,
                                  uint64_t m_key)
{
    ib_put(trap->mad, IB_MAD_METHOD, UMAD_METHOD_TRAP_REPRESS);
    ib_put(trap->mad, IB_MAD_TID, tid);
    ib_put(trap->mad, IB_SMP_M_KEY, m_key);
    sim_send(rig->client, rig->lid_routed, &trap->address, trap->mad, IB_MAD_SIZE, 0, 0);

    struct sim_message *again = rig_await(rig, rig->client);
    bool repeats = again != NULL;
    free(again);
    return repeats;
}

static void a_trap_repeats_until_it_is_properly_repressed(void **state)
{
    struct rig *rig = *state;

    rig_plant(rig, rig->s2, IB_PORT_M_KEY, 42);
    sim_unlink(rig->sim, rig->h3);

    struct sim_message *trap = rig_await(rig, rig->client);
    uint64_t tid = ib_get(trap->mad, IB_MAD_TID);
    assert_int_equal(ib_get(trap->mad + IB_SMP_DATA, IB_NOTICE_TRAP), 128);
    assert_int_equal(ib_get(trap->mad + IB_SMP_DATA, IB_NOTICE_ISSUER_LID), rig_lid(rig, rig->s2));
    assert_true(repeats_after_repress(rig, trap, (uint32_t)tid, 42));
    rig_expect_rule(rig, SIM_RULE_WRONG_REPRESS);
    assert_true(repeats_after_repress(rig, trap, tid, 0));
    assert_false(repeats_after_repress(rig, trap, tid, 42));
    free(trap);
}

static void traps_can_storm_and_need_a_route(void **state)
{
    struct rig *rig = *state;
    unsigned heard = 0;

    sim_options(rig->sim)->traps_repeat = false;
    sim_trap_storm(rig->sim, rig->s2 + 1, 129, 50, CS_MS);
    for (struct sim_message *trap; (trap = rig_await(rig, rig->client)); free(trap))
        heard++;
    assert_int_equal(heard, 50);

    sim_lft(rig->sim, rig_node(rig, rig->s2))[rig_lid(rig, rig->h1)] = FABRIC_NO_EXIT;
    sim_add_errors(rig->sim, rig->s2 + 1, "LocalLinkIntegrityErrors", 1);
    assert_null(rig_await(rig, rig->client));
    rig_expect_drop(rig, SIM_DROP_NO_ROUTE);
}

/* Sums up which of many Gets are answered, and when. */
static uint64_t lossy_history(void)
{
    struct rig *rig = rig_create("ft2:4");
    struct sim_options *options = sim_options(rig->sim);
    uint64_t history = 0;
    unsigned answered = 0;

    options->request_loss = options->response_loss = 10;
    options->delay = CS_MS;
    options->deviation = CS_MS / 2;
    for (unsigned i = 0; i < 1000; i++) {
        cs_time sent = sim_now(rig->sim);

        if (rig_get(rig, rig_port(rig, "spine001", 0), UMAD_SM_ATTR_NODE_INFO, 0) == 0) {
            assert_in_range(sim_now(rig->sim) - sent, CS_MS, 3 * CS_MS + options->service_time);
            answered++;
        }
        history = cs_mix(history + sim_now(rig->sim));
    }
    assert_in_range(answered, 760, 860);
    rig_destroy(rig);
    return history;
}

static void loss_and_delay_replay_from_the_seed(void **state)
{
    (void)state;
    assert_int_equal(lossy_history(), lossy_history());
}

static void random_mads_do_no_harm(void **state)
{
    struct rig *rig = *state;
    const fabric_port_id targets[] = {rig->h1, rig->h2a, rig->h3, rig->s1, rig->s2};
    struct cs_random random = {7};
    struct sim_verdict verdict;
    uint8_t mad[IB_MAD_SIZE];

    sim_options(rig->sim)->watch = true;
    for (unsigned i = 0; i < 30000; i++) {
        fabric_port_id to = targets[cs_random_below(&random, CS_COUNT(targets))];
        uint32_t modifier = (uint32_t)cs_random_next(&random) & (i % 4 ? 0x30307 : UINT32_MAX);

        rig_build(rig, mad, 1 + i % 2, to, 0x10 + cs_random_below(&random, 12), modifier);
        for (unsigned flips = cs_random_below(&random, 6); flips; flips--)
            mad[cs_random_below(&random, sizeof(mad))] = (uint8_t)cs_random_next(&random);
        if (rig_post(rig, mad) == 0)
            free(rig_await(rig, rig->client));
        if (i % 500 == 0) {
            sim_judge(rig->sim, SIM_JUDGE_SWITCH_LIDS, &verdict);
            sim_reboot(rig->sim, rig_node(rig, to));
            rig_wait(rig, CS_SECOND);
            rig_plant_running_fabric(rig);
        }
    }
    assert_in_range(sim_counts(rig->sim)->refused, 1000, 29000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(the_kernel_checks_a_directed_header),
        RIG_TEST(only_switches_forward_and_for_63_hops),
        RUNNING_RIG_TEST(a_route_may_go_by_lid_then_directed_then_by_lid),
        RUNNING_RIG_TEST(lid_routed_packets_follow_the_tables),
        RUNNING_RIG_TEST(data_needs_active_ports_a_lane_and_a_pkey),
        RIG_TEST(a_full_vl15_buffer_drops),
        RIG_TEST(nodes_can_be_mute_busy_or_refuse_a_set),
        RUNNING_RIG_TEST(a_rebooted_switch_comes_back_empty),
        RUNNING_RIG_TEST(cables_can_be_pulled_put_back_and_moved),
        RUNNING_RIG_TEST(a_trap_repeats_until_it_is_properly_repressed),
        RUNNING_RIG_TEST(traps_can_storm_and_need_a_route),
        cmocka_unit_test(loss_and_delay_replay_from_the_seed),
        RUNNING_RIG_TEST(random_mads_do_no_harm),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
