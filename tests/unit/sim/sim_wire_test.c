/* How the simulator carries packets, and what faults and traps do. */
#include "cs/alloc.h"
#include "cs/random.h"
#include "tests/support/sim_lab.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static uint64_t guid_of(const struct lab *lab, fabric_port_id port)
{
    return fabric_port(sim_fabric(lab->sim), port)->guid;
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
    struct lab *lab = *state;
    uint8_t mad[IB_MAD_SIZE];

    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        lab_build(lab, mad, UMAD_METHOD_GET, lab->s2, UMAD_SM_ATTR_NODE_INFO, 0);
        ib_put(mad, cases[i].field, cases[i].value);
        assert_int_equal(lab_post(lab, mad), -EINVAL);
        lab_expect_rule(lab, SIM_RULE_DIRECTED_HEADER);
    }
    lab_build(lab, mad, UMAD_METHOD_GET, lab->s2, UMAD_SM_ATTR_NODE_INFO, 0);
    sim_send(lab->client, lab->directed, &(struct sim_address){.lid = 5}, mad, sizeof(mad), 1, 0);
    lab_expect_rule(lab, SIM_RULE_DIRECTED_HEADER);
}

static void only_switches_forward_and_for_63_hops(void **state)
{
    struct lab *lab = *state;
    uint8_t mad[IB_MAD_SIZE];

    lab_build(lab, mad, UMAD_METHOD_GET, lab->h2a, UMAD_SM_ATTR_NODE_INFO, 0);
    ib_put(mad, IB_SMP_HOP_COUNT, 3);
    mad[IB_SMP_INITIAL_PATH + 3] = 2;
    assert_int_equal(lab_exchange(lab, mad), LAB_NO_ANSWER);
    lab_expect_drop(lab, SIM_DROP_BAD_PATH);
    lab_expect_rule(lab, SIM_RULE_HOST_TRANSIT);

    ib_put(mad, IB_SMP_HOP_COUNT, 63);
    memset(mad + IB_SMP_INITIAL_PATH + 2, 8, 62);
    assert_int_equal(lab_exchange(lab, mad), 0);
    assert_int_equal(ib_get(lab->data, IB_NODE_PORT_GUID), guid_of(lab, lab->s1));
    assert_int_equal(ib_get(lab->data, IB_NODE_LOCAL_PORT), 8);
}

static void a_route_may_go_by_lid_then_directed_then_by_lid(void **state)
{
    struct lab *lab = *state;
    uint8_t mad[IB_MAD_SIZE];

    lab_build(lab, mad, UMAD_METHOD_GET, lab->h1, UMAD_SM_ATTR_NODE_INFO, 0);
    ib_put(mad, IB_SMP_HOP_COUNT, 1);
    mad[IB_SMP_INITIAL_PATH + 1] = 8;
    ib_put(mad, IB_SMP_DR_SLID, lab_lid(lab, lab->h1));
    for (unsigned to_host = 0; to_host < 2; to_host++) {
        ib_put(mad, IB_SMP_DR_DLID, to_host ? lab_lid(lab, lab->h3) : IB_PERMISSIVE_LID);
        sim_send(lab->client, lab->directed, &(struct sim_address){.lid = lab_lid(lab, lab->s1)},
                 mad, sizeof(mad), 100, 0);

        struct sim_message *response = lab_await(lab, lab->client);
        assert_int_equal(response->status, 0);
        assert_int_equal(ib_get(response->mad + IB_SMP_DATA, IB_NODE_PORT_GUID),
                         guid_of(lab, to_host ? lab->h3 : lab->s2));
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
    struct lab *lab = *state;
    uint16_t lid = lab_lid(lab, lab->h3);

    assert_int_equal(lab_get_by_lid(lab, lid, UMAD_SM_ATTR_NODE_DESC), 0);
    assert_string_equal((char *)lab->data, "H3");
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        sim_lft(lab->sim, lab_node(lab, lab->s2))[lid] = cases[i].exit;
        assert_int_equal(lab_get_by_lid(lab, lid, UMAD_SM_ATTR_NODE_DESC), LAB_NO_ANSWER);
        lab_expect_drop(lab, cases[i].reason);
    }
    ib_put(sim_switch_info(lab->sim, lab_node(lab, lab->s1)), IB_SWITCH_LFT_TOP, lid - 1);
    assert_int_equal(lab_get_by_lid(lab, lid, UMAD_SM_ATTR_NODE_DESC), LAB_NO_ANSWER);
    lab_expect_drop(lab, SIM_DROP_ABOVE_TOP);
}

/* H3's symbol errors, read over the data lanes; or -1. */
static int read_symbol_errors(struct lab *lab, uint8_t sl)
{
    int agent = sim_register(lab->client, &(struct sim_registration){0});
    struct sim_address to = {.lid = lab_lid(lab, lab->h3), .qpn = 1, .sl = sl};
    uint8_t mad[IB_MAD_SIZE];
    struct sim_message *message = NULL;

    lab_header(lab, mad, UMAD_CLASS_PERF_MGMT, UMAD_METHOD_GET, 0x12);
    mad[65] = 1;
    sim_send(lab->client, agent, &to, mad, sizeof(mad), 10, 0);
    do {
        free(message);
        message = lab_await(lab, lab->client);
    } while (message->agent != agent);

    int errors = message->status ? -1 : (int)ib_get(message->mad, IB_BYTES(68, 2));
    free(message);
    return errors;
}

static void data_needs_active_ports_a_lane_and_a_pkey(void **state)
{
    struct lab *lab = *state;
    size_t count;

    assert_true(sim_add_errors(lab->sim, lab->h3, "SymbolErrorCounter", 70000));
    assert_false(sim_add_errors(lab->sim, lab->h3, "Gremlins", 1));
    assert_int_equal(read_symbol_errors(lab, 5), 0xffff);

    lab_plant(lab, lab->s1 + 7, IB_PORT_OPERATIONAL_VLS, 3);
    assert_int_equal(read_symbol_errors(lab, 5), -1);
    lab_expect_drop(lab, SIM_DROP_BAD_VL);

    sim_pkeys(lab->sim, lab->h1, &count)[0] = 0x7fff;
    sim_pkeys(lab->sim, lab->h3, &count)[0] = 0x7fff;
    assert_int_equal(read_symbol_errors(lab, 0), -1);
    lab_expect_drop(lab, SIM_DROP_PKEY_MISMATCH);
    assert_int_equal(lab_field(lab, lab->h3, IB_PORT_P_KEY_VIOLATIONS), 1);

    sim_pkeys(lab->sim, lab->s1 + 1, &count)[0] = 0;
    lab_plant(lab, lab->s1 + 1, IB_PORT_ENFORCE_IN, 1);
    assert_int_equal(read_symbol_errors(lab, 0), -1);
    lab_expect_drop(lab, SIM_DROP_PKEY_FILTERED);

    lab_plant(lab, lab->h1, IB_PORT_STATE, FABRIC_ARMED);
    assert_int_equal(read_symbol_errors(lab, 0), -1);
    lab_expect_drop(lab, SIM_DROP_NOT_ACTIVE);
    assert_int_equal(lab_get_by_lid(lab, lab_lid(lab, lab->h3), UMAD_SM_ATTR_NODE_INFO), 0);
}

static void a_full_vl15_buffer_drops(void **state)
{
    struct lab *lab = *state;
    uint8_t mad[IB_MAD_SIZE];

    sim_options(lab->sim)->vl15_depth = 2;
    for (unsigned i = 0; i < 5; i++) {
        lab_build(lab, mad, UMAD_METHOD_GET, lab->s2, UMAD_SM_ATTR_NODE_INFO, 0);
        lab_post(lab, mad);
    }
    lab_wait(lab, CS_MS);
    assert_int_equal(sim_counts(lab->sim)->drops[SIM_DROP_VL15_FULL], 3);
}

static void nodes_can_be_mute_busy_or_refuse_a_set(void **state)
{
    struct lab *lab = *state;

    sim_mute(lab->sim, lab_node(lab, lab->s1), true);
    assert_int_equal(lab_get(lab, lab->s1, UMAD_SM_ATTR_NODE_INFO, 0), LAB_NO_ANSWER);
    lab_expect_drop(lab, SIM_DROP_MUTE);

    sim_refuse_set(lab->sim, lab_node(lab, lab->s2), UMAD_SM_ATTR_LINEAR_FT, 4, 1);
    assert_int_equal(lab_set(lab, lab->s2, UMAD_SM_ATTR_LINEAR_FT, 3), 0);
    assert_int_equal(lab_set(lab, lab->s2, UMAD_SM_ATTR_LINEAR_FT, 4), LAB_REFUSED);
    assert_int_equal(lab_set(lab, lab->s2, UMAD_SM_ATTR_LINEAR_FT, 4), 0);
    sim_options(lab->sim)->busy = 100;
    assert_int_equal(lab_set(lab, lab->s2, UMAD_SM_ATTR_LINEAR_FT, 5), UMAD_STATUS_BUSY);
    assert_int_equal(sim_lft(lab->sim, lab_node(lab, lab->s2))[5 * 64], FABRIC_NO_EXIT);
    lab_expect_no_rule(lab);
}

static void a_rebooted_switch_comes_back_empty(void **state)
{
    struct lab *lab = *state;
    fabric_node_id node = lab_node(lab, lab->s2);

    sim_reboot(lab->sim, node);
    lab_wait(lab, 50 * CS_MS);
    assert_int_equal(lab_field(lab, lab->h3, IB_PORT_STATE), FABRIC_DOWN);
    lab_wait(lab, CS_SECOND);
    assert_int_equal(lab_field(lab, lab->h3, IB_PORT_STATE), FABRIC_INIT);
    assert_int_equal(lab_lid(lab, lab->s2), 0);
    assert_int_equal(sim_lft(lab->sim, node)[lab_lid(lab, lab->h3)], FABRIC_NO_EXIT);
}

static void cables_can_be_pulled_put_back_and_moved(void **state)
{
    struct lab *lab = *state;

    assert_false(sim_relink(lab->sim, lab->h3));
    assert_true(sim_unlink(lab->sim, lab->s2 + 1));
    assert_false(sim_unlink(lab->sim, lab->h3));
    assert_true(sim_relink(lab->sim, lab->h3));
    assert_false(sim_connect(lab->sim, lab->h3, lab->s1 + 3));
    assert_true(sim_unlink(lab->sim, lab->h3));
    assert_true(sim_connect(lab->sim, lab->h3, lab->s1 + 3));
    assert_false(sim_relink(lab->sim, lab->s2 + 1));
    lab_wait(lab, CS_SECOND);
    assert_int_equal(lab_field(lab, lab->s1 + 3, IB_PORT_STATE), FABRIC_INIT);
    assert_int_equal(lab_field(lab, lab->s1 + 3, IB_PORT_SPEED_ACTIVE), 2);
    assert_int_equal(lab_field(lab, lab->s1 + 3, IB_PORT_SPEED_EXT_ACTIVE), 0);
}

/* Whether the trap comes again after a repress with this transaction id and key. */
static bool repeats_after_repress(struct lab *lab, struct sim_message *trap, uint64_t tid,
                                  uint64_t m_key)
{
    ib_put(trap->mad, IB_MAD_METHOD, UMAD_METHOD_TRAP_REPRESS);
    ib_put(trap->mad, IB_MAD_TID, tid);
    ib_put(trap->mad, IB_SMP_M_KEY, m_key);
    sim_send(lab->client, lab->lid_routed, &trap->address, trap->mad, IB_MAD_SIZE, 0, 0);

    struct sim_message *again = lab_await(lab, lab->client);
    bool repeats = again != NULL;
    free(again);
    return repeats;
}

static void a_trap_repeats_until_it_is_properly_repressed(void **state)
{
    struct lab *lab = *state;

    lab_plant(lab, lab->s2, IB_PORT_M_KEY, 42);
    sim_unlink(lab->sim, lab->h3);

    struct sim_message *trap = lab_await(lab, lab->client);
    uint64_t tid = ib_get(trap->mad, IB_MAD_TID);
    assert_int_equal(ib_get(trap->mad + IB_SMP_DATA, IB_NOTICE_TRAP), 128);
    assert_int_equal(ib_get(trap->mad + IB_SMP_DATA, IB_NOTICE_ISSUER_LID), lab_lid(lab, lab->s2));
    assert_true(repeats_after_repress(lab, trap, (uint32_t)tid, 42));
    lab_expect_rule(lab, SIM_RULE_WRONG_REPRESS);
    assert_true(repeats_after_repress(lab, trap, tid, 0));
    assert_false(repeats_after_repress(lab, trap, tid, 42));
    free(trap);
}

static void traps_can_storm_and_need_a_route(void **state)
{
    struct lab *lab = *state;
    unsigned heard = 0;

    sim_options(lab->sim)->traps_repeat = false;
    sim_trap_storm(lab->sim, lab->s2 + 1, 129, 50, CS_MS);
    for (struct sim_message *trap; (trap = lab_await(lab, lab->client)); free(trap))
        heard++;
    assert_int_equal(heard, 50);

    sim_lft(lab->sim, lab_node(lab, lab->s2))[lab_lid(lab, lab->h1)] = FABRIC_NO_EXIT;
    sim_add_errors(lab->sim, lab->s2 + 1, "LocalLinkIntegrityErrors", 1);
    assert_null(lab_await(lab, lab->client));
    lab_expect_drop(lab, SIM_DROP_NO_ROUTE);
}

/* Sums up which of many Gets are answered, and when. */
static uint64_t lossy_history(void)
{
    struct lab *lab = lab_create("ft2:4");
    struct sim_options *options = sim_options(lab->sim);
    uint64_t history = 0;
    unsigned answered = 0;

    options->request_loss = options->response_loss = 10;
    options->delay = CS_MS;
    options->deviation = CS_MS / 2;
    for (unsigned i = 0; i < 1000; i++) {
        cs_time sent = sim_now(lab->sim);

        if (lab_get(lab, lab_port(lab, "spine001", 0), UMAD_SM_ATTR_NODE_INFO, 0) == 0) {
            assert_in_range(sim_now(lab->sim) - sent, CS_MS, 3 * CS_MS + options->service_time);
            answered++;
        }
        history = cs_mix(history + sim_now(lab->sim));
    }
    assert_in_range(answered, 760, 860);
    lab_destroy(lab);
    return history;
}

static void loss_and_delay_replay_from_the_seed(void **state)
{
    (void)state;
    assert_int_equal(lossy_history(), lossy_history());
}

static void random_mads_do_no_harm(void **state)
{
    struct lab *lab = *state;
    const fabric_port_id targets[] = {lab->h1, lab->h2a, lab->h3, lab->s1, lab->s2};
    struct cs_random random = {7};
    struct sim_verdict verdict;
    uint8_t mad[IB_MAD_SIZE];

    sim_options(lab->sim)->watch = true;
    for (unsigned i = 0; i < 30000; i++) {
        fabric_port_id to = targets[cs_random_below(&random, CS_COUNT(targets))];
        uint32_t modifier = (uint32_t)cs_random_next(&random) & (i % 4 ? 0x30307 : UINT32_MAX);

        lab_build(lab, mad, 1 + i % 2, to, 0x10 + cs_random_below(&random, 12), modifier);
        for (unsigned flips = cs_random_below(&random, 6); flips; flips--)
            mad[cs_random_below(&random, sizeof(mad))] = (uint8_t)cs_random_next(&random);
        if (lab_post(lab, mad) == 0)
            free(lab_await(lab, lab->client));
        if (i % 500 == 0) {
            sim_judge(lab->sim, SIM_JUDGE_SWITCH_LIDS, &verdict);
            sim_reboot(lab->sim, lab_node(lab, to));
            lab_wait(lab, CS_SECOND);
            lab_plant_running_fabric(lab);
        }
    }
    assert_in_range(sim_counts(lab->sim)->refused, 1000, 29000);
}

static void a_new_description_raises_a_trap(void **state)
{
    struct lab *lab = *state;

    sim_describe(lab->sim, lab_node(lab, lab->h3), "renamed");

    struct sim_message *trap = lab_await(lab, lab->client);
    assert_int_equal(ib_get(trap->mad + IB_SMP_DATA, IB_NOTICE_TRAP), UMAD_SM_LOCAL_CHANGES_TRAP);
    assert_true(ib_get(trap->mad + IB_SMP_DATA, IB_TRAP144_HAS_FLAGS));
    free(trap);
    assert_int_equal(lab_get(lab, lab->h3, UMAD_SM_ATTR_NODE_DESC, 0), 0);
    assert_string_equal(lab->data, "renamed");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LAB_TEST(the_kernel_checks_a_directed_header),
        LAB_TEST(only_switches_forward_and_for_63_hops),
        RUNNING_LAB_TEST(a_route_may_go_by_lid_then_directed_then_by_lid),
        RUNNING_LAB_TEST(lid_routed_packets_follow_the_tables),
        RUNNING_LAB_TEST(data_needs_active_ports_a_lane_and_a_pkey),
        LAB_TEST(a_full_vl15_buffer_drops),
        LAB_TEST(nodes_can_be_mute_busy_or_refuse_a_set),
        RUNNING_LAB_TEST(a_rebooted_switch_comes_back_empty),
        RUNNING_LAB_TEST(cables_can_be_pulled_put_back_and_moved),
        RUNNING_LAB_TEST(a_trap_repeats_until_it_is_properly_repressed),
        RUNNING_LAB_TEST(traps_can_storm_and_need_a_route),
        cmocka_unit_test(loss_and_delay_replay_from_the_seed),
        RUNNING_LAB_TEST(random_mads_do_no_harm),
        RUNNING_LAB_TEST(a_new_description_raises_a_trap),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
