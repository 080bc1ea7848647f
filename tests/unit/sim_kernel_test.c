/* The simulated kernel: agents, transaction ids, timeouts, RMPP and reply addresses. */
#include "cs/alloc.h"
#include "tests/support/sim_rig.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    RECORD = 112
};

/* A question from H3 that has reached an SA on H1. */
struct talk {
    struct sim_client *asker;
    int server_agent;
    struct sim_address back;
    uint8_t reply[IB_SA_DATA + 10 * RECORD];
};

static struct talk ask_from(struct rig *rig, struct sim_client *asker, struct sim_address to,
                            uint8_t method, bool rmpp)
{
    struct talk talk = {.asker = asker, .server_agent = rig_sa_agent(rig->client, true, true)};

    to.lid = rig_lid(rig, rig->h1);
    to.qpn = 1;
    rig_header(rig, talk.reply, UMAD_CLASS_SUBN_ADM, method, UMAD_SA_ATTR_NODE_REC);
    assert_int_equal(
        sim_send(asker, rig_sa_agent(asker, false, rmpp), &to, talk.reply, IB_MAD_SIZE, 500, 0), 0);

    struct sim_message *request = rig_await(rig, rig->client);
    assert_int_equal(request->agent, talk.server_agent);
    talk.back = request->address;
    memcpy(talk.reply, request->mad, IB_MAD_SIZE);
    ib_put(talk.reply, IB_MAD_METHOD, method | UMAD_METHOD_RESP_MASK);
    ib_put(talk.reply, IB_SA_ATTRIBUTE_OFFSET, RECORD / 8);
    ib_put(talk.reply, IB_RMPP_FLAGS, method == UMAD_SA_METHOD_GET_TABLE);
    free(request);
    return talk;
}

static struct talk ask(struct rig *rig, uint8_t method, bool rmpp)
{
    return ask_from(rig, sim_open(rig->sim, rig->h3), (struct sim_address){0}, method, rmpp);
}

static int reply(const struct rig *rig, const struct talk *talk, size_t length)
{
    return sim_send(rig->client, talk->server_agent, &talk->back, talk->reply, length, 0, 1);
}

static void expect_message(const struct rig *rig, struct sim_client *client, int status,
                           size_t length)
{
    struct sim_message *message = rig_await(rig, client);

    assert_non_null(message);
    assert_int_equal(message->status, status);
    assert_int_equal(message->length, length);
    free(message);
}

static void a_method_has_one_owner_on_a_port(void **state)
{
    struct rig *rig = *state;
    struct sim_client *second = sim_open(rig->sim, rig->h1);
    int first_agent = rig_sa_agent(rig->client, true, true);

    assert_int_equal(rig_sa_agent(second, true, true), -EINVAL);
    assert_int_equal(rig_sa_agent(sim_open(rig->sim, rig->h3), true, true), 0);
    assert_int_equal(sim_unregister(rig->client, first_agent), 0);
    assert_int_equal(sim_unregister(rig->client, first_agent), -EINVAL);
    assert_int_equal(rig_sa_agent(second, true, true), 0);
    assert_int_equal(
        sim_register(second, &(struct sim_registration){UMAD_CLASS_SUBN_LID_ROUTED, .rmpp = true}),
        -EINVAL);
    for (int agent = 1; agent < UMAD_CA_MAX_AGENTS; agent++)
        assert_int_equal(rig_sa_agent(second, false, false), agent);
    assert_int_equal(rig_sa_agent(second, false, false), -ENOMEM);
}

static void issm_is_exclusive_and_raises_trap_144(void **state)
{
    struct rig *rig = *state;
    struct sim_client *holder = sim_open(rig->sim, rig->h3);

    assert_int_equal(sim_hold_issm(holder, true), 0);
    assert_int_equal(sim_hold_issm(sim_open(rig->sim, rig->h3), true), -EAGAIN);
    assert_true(rig_field(rig, rig->h3, IB_PORT_CAPABILITIES) & IB_CAP_IS_SM);

    struct sim_message *trap = rig_await(rig, rig->client);
    assert_int_equal(ib_get(trap->mad + IB_SMP_DATA, IB_NOTICE_TRAP), 144);
    assert_int_equal(trap->address.lid, rig_lid(rig, rig->h3));
    free(trap);
    sim_close(holder);
    assert_false(rig_field(rig, rig->h3, IB_PORT_CAPABILITIES) & IB_CAP_IS_SM);
}

static void sm_info_goes_to_its_agent_and_back_by_the_return_path(void **state)
{
    struct rig *rig = *state;
    struct sim_client *peer = sim_open(rig->sim, rig->s2);
    uint8_t mad[IB_MAD_SIZE];

    assert_int_equal(rig_get(rig, rig->s2, UMAD_SM_ATTR_SM_INFO, 0), 0x0c);

    int agent = sim_register(peer, &(struct sim_registration){UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1,
                                                              .methods = {1 << UMAD_METHOD_GET}});
    rig_build(rig, mad, UMAD_METHOD_GET, rig->s2, UMAD_SM_ATTR_SM_INFO, 0);
    rig_post(rig, mad);

    struct sim_message *request = rig_await(rig, peer);
    assert_int_equal(ib_get(request->mad, IB_SMP_HOP_POINTER), 3);
    assert_memory_equal(request->mad + IB_SMP_RETURN_PATH + 1, "\1\7", 2);
    assert_int_not_equal(ib_get(request->mad, IB_MAD_TID) >> 32, 0);
    assert_int_equal(ib_get(request->mad, IB_MAD_TID_LOW), rig->tid);

    ib_put(request->mad, IB_MAD_METHOD, UMAD_METHOD_GET_RESP);
    assert_int_equal(sim_send(peer, agent, &request->address, request->mad, 256, 0, 0), -EINVAL);
    rig_expect_rule(rig, SIM_RULE_DIRECTED_HEADER);
    ib_put(request->mad, IB_SMP_RETURNING, 1);
    assert_int_equal(sim_send(peer, agent, &request->address, request->mad, 256, 0, 0), 0);
    expect_message(rig, rig->client, 0, IB_MAD_SIZE);
    free(request);
}

static void an_expired_send_comes_back_as_its_header(void **state)
{
    struct rig *rig = *state;
    struct sim_address to = {.lid = IB_PERMISSIVE_LID};
    uint8_t mad[IB_MAD_SIZE];

    rig_build(rig, mad, UMAD_METHOD_GET, rig->h3, UMAD_SM_ATTR_NODE_INFO, 0);
    sim_unlink(rig->sim, rig->h3);
    assert_int_equal(sim_send(rig->client, rig->directed, &to, mad, sizeof(mad), 50, 3), 0);
    assert_int_equal(rig_post(rig, mad), -EINVAL);
    rig_expect_rule(rig, SIM_RULE_DUPLICATE_TID);
    expect_message(rig, rig->client, ETIMEDOUT, IB_MAD_HEADER_SIZE);
    assert_int_equal(sim_now(rig->sim), 200 * CS_MS);
    assert_int_equal(sim_counts(rig->sim)->gets, 4);
    assert_int_equal(rig_post(rig, mad), 0);
}

static void late_and_unawaited_responses_are_dropped(void **state)
{
    struct rig *rig = *state;
    struct sim_address to = {.lid = IB_PERMISSIVE_LID};
    uint8_t mad[IB_MAD_SIZE];

    rig_build(rig, mad, UMAD_METHOD_GET, rig->s1, UMAD_SM_ATTR_NODE_INFO, 0);
    assert_int_equal(sim_send(rig->client, rig->directed, &to, mad, sizeof(mad), 0, 0), 0);
    assert_null(rig_await(rig, rig->client));
    rig_expect_rule(rig, SIM_RULE_NO_TIMEOUT);

    sim_slow(rig->sim, rig_node(rig, rig->s1), 500 * CS_MS);
    assert_int_equal(rig_exchange(rig, mad), RIG_NO_ANSWER);
    assert_null(rig_await(rig, rig->client));
    assert_int_equal(sim_counts(rig->sim)->drops[SIM_DROP_UNMATCHED], 2);
    assert_int_equal(sim_send(rig->client, rig->directed, &to, mad, sizeof(mad), 501, 0), 0);
    expect_message(rig, rig->client, 0, IB_MAD_SIZE);
}

static void bad_writes_are_refused(void **state)
{
    struct rig *rig = *state;
    struct sim_address to = {.lid = IB_PERMISSIVE_LID};
    uint8_t mad[IB_MAD_SIZE + 1] = {0};

    rig_build(rig, mad, UMAD_METHOD_GET, rig->s1, UMAD_SM_ATTR_NODE_INFO, 0);
    assert_int_equal(sim_send(rig->client, 9, &to, mad, 256, 1, 0), -EINVAL);
    rig_expect_rule(rig, SIM_RULE_BAD_WRITE);
    assert_int_equal(sim_send(rig->client, rig->directed, &to, mad, 35, 1, 0), -EINVAL);
    rig_expect_rule(rig, SIM_RULE_BAD_WRITE);
    assert_int_equal(sim_send(rig->client, rig->directed, &to, mad, 257, 1, 0), -EINVAL);
    rig_expect_rule(rig, SIM_RULE_RMPP_FRAMING);
    ib_put(mad, IB_MAD_CLASS_VERSION, 2);
    assert_int_equal(rig_exchange(rig, mad), UMAD_STATUS_BAD_VERSION);
    rig_expect_rule(rig, SIM_RULE_SMP_HEADER);
}

static void a_table_arrives_with_its_exact_length(void **state)
{
    static const size_t lengths[] = {IB_SA_DATA, IB_SA_DATA + RECORD, IB_SA_DATA + 10 * RECORD};
    struct rig *rig = *state;

    for (size_t i = 0; i < CS_COUNT(lengths); i++) {
        struct talk talk = ask(rig, UMAD_SA_METHOD_GET_TABLE, true);

        assert_int_equal(reply(rig, &talk, lengths[i]), 0);
        expect_message(rig, talk.asker, 0, lengths[i]);
        assert_null(rig_await(rig, rig->client));
        sim_unregister(rig->client, talk.server_agent);
    }
    rig_expect_no_rule(rig);
}

static void a_table_needs_rmpp_and_whole_records(void **state)
{
    struct rig *rig = *state;
    struct talk talk = ask(rig, UMAD_SA_METHOD_GET_TABLE, true);

    ib_put(talk.reply, IB_RMPP_FLAGS, 0);
    reply(rig, &talk, IB_SA_DATA + RECORD);
    rig_expect_rule(rig, SIM_RULE_RMPP_FRAMING);
    ib_put(talk.reply, IB_RMPP_FLAGS, UMAD_RMPP_FLAG_ACTIVE);
    reply(rig, &talk, IB_MAD_SIZE);
    rig_expect_rule(rig, SIM_RULE_RMPP_FRAMING);
}

static void a_table_that_nobody_acknowledges_comes_back(void **state)
{
    struct rig *rig = *state;
    struct talk talk = ask(rig, UMAD_SA_METHOD_GET_TABLE, false);
    cs_time sent = sim_now(rig->sim);

    assert_int_equal(reply(rig, &talk, sizeof(talk.reply)), 0);
    assert_int_equal(reply(rig, &talk, sizeof(talk.reply)), -EINVAL);
    expect_message(rig, talk.asker, 0, IB_MAD_SIZE);
    expect_message(rig, rig->client, ETIMEDOUT, IB_MAD_HEADER_SIZE);
    assert_int_equal(sim_now(rig->sim) - sent, 4 * CS_SECOND);
    rig_expect_no_rule(rig);
}

static void a_response_takes_no_timeout(void **state)
{
    struct rig *rig = *state;
    struct talk talk = ask(rig, UMAD_METHOD_GET, false);

    sim_send(rig->client, talk.server_agent, &talk.back, talk.reply, IB_MAD_SIZE, 100, 0);
    expect_message(rig, rig->client, ETIMEDOUT, IB_MAD_HEADER_SIZE);
    rig_expect_rule(rig, SIM_RULE_RESPONSE_TIMEOUT);
}

/* The asker is a limited member with a queue pair of its own, a GRH, an SL and path bits. */
static void a_reply_must_keep_the_whole_address(void **state)
{
    struct rig *rig = *state;
    struct sim_address to = {.sl = 2, .path_bits = 1, .pkey_index = 3, .has_grh = true};
    size_t count;

    rig_plant(rig, rig->h3, IB_PORT_LMC, 1);
    sim_lft(rig->sim, rig_node(rig, rig->s1))[rig_lid(rig, rig->h3) + 1] = 8;
    sim_lft(rig->sim, rig_node(rig, rig->s2))[rig_lid(rig, rig->h3) + 1] = 1;
    sim_pkeys(rig->sim, rig->h3, &count)[3] = 0x0005;
    sim_pkeys(rig->sim, rig->h1, &count)[6] = 0x8005;
    sim_hold_issm(rig->client, true);
    sim_options(rig->sim)->traps_repeat = false;
    free(rig_await(rig, rig->client));
    ib_put(to.gid, IB_BYTES(0, 8), FABRIC_DEFAULT_PREFIX);
    ib_put(to.gid, IB_BYTES(8, 8), UINT64_C(0x0200000000000002));

    struct talk talk =
        ask_from(rig, sim_open_qp(rig->sim, rig->h3, 77), to, UMAD_METHOD_GET, false);
    struct sim_address right = talk.back;
    struct sim_address wrong[] = {right, right, right, right, right};
    assert_int_equal(right.pkey_index, 6);
    wrong[0].qpn = 1;
    wrong[1].sl = 0;
    wrong[2].lid = rig_lid(rig, rig->h3);
    wrong[3].pkey_index = 0;
    wrong[4].has_grh = false;
    for (size_t i = 0; i < CS_COUNT(wrong); i++) {
        talk.back = wrong[i];
        reply(rig, &talk, IB_MAD_SIZE);
        rig_wait(rig, CS_MS);
        assert_null(sim_receive(talk.asker));
        rig_expect_rule(rig, SIM_RULE_REPLY_ADDRESS);
    }
    talk.back = right;
    reply(rig, &talk, IB_MAD_SIZE);
    expect_message(rig, talk.asker, 0, IB_MAD_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RIG_TEST(a_method_has_one_owner_on_a_port),
        RUNNING_RIG_TEST(issm_is_exclusive_and_raises_trap_144),
        RIG_TEST(sm_info_goes_to_its_agent_and_back_by_the_return_path),
        RIG_TEST(an_expired_send_comes_back_as_its_header),
        RIG_TEST(late_and_unawaited_responses_are_dropped),
        RIG_TEST(bad_writes_are_refused),
        RUNNING_RIG_TEST(a_table_arrives_with_its_exact_length),
        RUNNING_RIG_TEST(a_table_needs_rmpp_and_whole_records),
        RUNNING_RIG_TEST(a_table_that_nobody_acknowledges_comes_back),
        RUNNING_RIG_TEST(a_response_takes_no_timeout),
        RUNNING_RIG_TEST(a_reply_must_keep_the_whole_address),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
