/* The simulated kernel: agents, transaction ids, timeouts, RMPP and reply addresses. */
#include "cs/alloc.h"
#include "tests/support/sim_lab.h"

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

static struct talk ask_from(struct lab *lab, struct sim_client *asker, struct sim_address to,
                            uint8_t method, bool rmpp)
{
    struct talk talk = {.asker = asker, .server_agent = lab_sa_agent(lab->client, true, true)};

    to.lid = lab_lid(lab, lab->h1);
    to.qpn = 1;
    lab_header(lab, talk.reply, UMAD_CLASS_SUBN_ADM, method, UMAD_SA_ATTR_NODE_REC);
    assert_int_equal(
        sim_send(asker, lab_sa_agent(asker, false, rmpp), &to, talk.reply, IB_MAD_SIZE, 500, 0), 0);

    struct sim_message *request = lab_await(lab, lab->client);
    assert_int_equal(request->agent, talk.server_agent);
    talk.back = request->address;
    memcpy(talk.reply, request->mad, IB_MAD_SIZE);
    ib_put(talk.reply, IB_MAD_METHOD, method | UMAD_METHOD_RESP_MASK);
    ib_put(talk.reply, IB_SA_ATTRIBUTE_OFFSET, RECORD / 8);
    ib_put(talk.reply, IB_RMPP_FLAGS, method == UMAD_SA_METHOD_GET_TABLE);
    free(request);
    return talk;
}

static struct talk ask(struct lab *lab, uint8_t method, bool rmpp)
{
    return ask_from(lab, sim_open(lab->sim, lab->h3), (struct sim_address){0}, method, rmpp);
}

static int reply(const struct lab *lab, const struct talk *talk, size_t length)
{
    return sim_send(lab->client, talk->server_agent, &talk->back, talk->reply, length, 0, 1);
}

static void expect_message(const struct lab *lab, struct sim_client *client, int status,
                           size_t length)
{
    struct sim_message *message = lab_await(lab, client);

    assert_non_null(message);
    assert_int_equal(message->status, status);
    assert_int_equal(message->length, length);
    free(message);
}

static void a_method_has_one_owner_on_a_port(void **state)
{
    struct lab *lab = *state;
    struct sim_client *second = sim_open(lab->sim, lab->h1);
    int first_agent = lab_sa_agent(lab->client, true, true);

    assert_int_equal(lab_sa_agent(second, true, true), -EINVAL);
    assert_int_equal(lab_sa_agent(sim_open(lab->sim, lab->h3), true, true), 0);
    assert_int_equal(sim_unregister(lab->client, first_agent), 0);
    assert_int_equal(sim_unregister(lab->client, first_agent), -EINVAL);
    assert_int_equal(lab_sa_agent(second, true, true), 0);
    assert_int_equal(
        sim_register(second, &(struct sim_registration){UMAD_CLASS_SUBN_LID_ROUTED, .rmpp = true}),
        -EINVAL);
    for (int agent = 1; agent < UMAD_CA_MAX_AGENTS; agent++)
        assert_int_equal(lab_sa_agent(second, false, false), agent);
    assert_int_equal(lab_sa_agent(second, false, false), -ENOMEM);
}

static void issm_is_exclusive_and_raises_trap_144(void **state)
{
    struct lab *lab = *state;
    struct sim_client *holder = sim_open(lab->sim, lab->h3);

    assert_int_equal(sim_hold_issm(holder, true), 0);
    assert_int_equal(sim_hold_issm(sim_open(lab->sim, lab->h3), true), -EAGAIN);
    assert_true(lab_field(lab, lab->h3, IB_PORT_CAPABILITIES) & IB_CAP_IS_SM);

    struct sim_message *trap = lab_await(lab, lab->client);
    assert_int_equal(ib_get(trap->mad + IB_SMP_DATA, IB_NOTICE_TRAP), 144);
    assert_int_equal(trap->address.lid, lab_lid(lab, lab->h3));
    free(trap);
    sim_close(holder);
    assert_false(lab_field(lab, lab->h3, IB_PORT_CAPABILITIES) & IB_CAP_IS_SM);
}

static void sm_info_goes_to_its_agent_and_back_by_the_return_path(void **state)
{
    struct lab *lab = *state;
    struct sim_client *peer = sim_open(lab->sim, lab->s2);
    uint8_t mad[IB_MAD_SIZE];

    assert_int_equal(lab_get(lab, lab->s2, UMAD_SM_ATTR_SM_INFO, 0), 0x0c);

    int agent = sim_register(peer, &(struct sim_registration){UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1,
                                                              .methods = {1 << UMAD_METHOD_GET}});
    lab_build(lab, mad, UMAD_METHOD_GET, lab->s2, UMAD_SM_ATTR_SM_INFO, 0);
    lab_post(lab, mad);

    struct sim_message *request = lab_await(lab, peer);
    assert_int_equal(ib_get(request->mad, IB_SMP_HOP_POINTER), 3);
    assert_memory_equal(request->mad + IB_SMP_RETURN_PATH + 1, "\1\7", 2);
    assert_int_not_equal(ib_get(request->mad, IB_MAD_TID) >> 32, 0);
    assert_int_equal(ib_get(request->mad, IB_MAD_TID_LOW), lab->tid);

    ib_put(request->mad, IB_MAD_METHOD, UMAD_METHOD_GET_RESP);
    assert_int_equal(sim_send(peer, agent, &request->address, request->mad, 256, 0, 0), -EINVAL);
    lab_expect_rule(lab, SIM_RULE_DIRECTED_HEADER);
    ib_put(request->mad, IB_SMP_RETURNING, 1);
    assert_int_equal(sim_send(peer, agent, &request->address, request->mad, 256, 0, 0), 0);
    expect_message(lab, lab->client, 0, IB_MAD_SIZE);
    free(request);
}

static void an_expired_send_comes_back_as_its_header(void **state)
{
    struct lab *lab = *state;
    struct sim_address to = {.lid = IB_PERMISSIVE_LID};
    uint8_t mad[IB_MAD_SIZE];

    lab_build(lab, mad, UMAD_METHOD_GET, lab->h3, UMAD_SM_ATTR_NODE_INFO, 0);
    sim_unlink(lab->sim, lab->h3);
    assert_int_equal(sim_send(lab->client, lab->directed, &to, mad, sizeof(mad), 50, 3), 0);
    assert_int_equal(lab_post(lab, mad), -EINVAL);
    lab_expect_rule(lab, SIM_RULE_DUPLICATE_TID);
    expect_message(lab, lab->client, ETIMEDOUT, IB_MAD_HEADER_SIZE);
    assert_int_equal(sim_now(lab->sim), 200 * CS_MS);
    assert_int_equal(sim_counts(lab->sim)->gets, 4);
    assert_int_equal(lab_post(lab, mad), 0);
}

static void late_and_unawaited_responses_are_dropped(void **state)
{
    struct lab *lab = *state;
    struct sim_address to = {.lid = IB_PERMISSIVE_LID};
    uint8_t mad[IB_MAD_SIZE];

    lab_build(lab, mad, UMAD_METHOD_GET, lab->s1, UMAD_SM_ATTR_NODE_INFO, 0);
    assert_int_equal(sim_send(lab->client, lab->directed, &to, mad, sizeof(mad), 0, 0), 0);
    assert_null(lab_await(lab, lab->client));
    lab_expect_rule(lab, SIM_RULE_NO_TIMEOUT);

    sim_slow(lab->sim, lab_node(lab, lab->s1), 500 * CS_MS);
    assert_int_equal(lab_exchange(lab, mad), LAB_NO_ANSWER);
    assert_null(lab_await(lab, lab->client));
    assert_int_equal(sim_counts(lab->sim)->drops[SIM_DROP_UNMATCHED], 2);
    assert_int_equal(sim_send(lab->client, lab->directed, &to, mad, sizeof(mad), 501, 0), 0);
    expect_message(lab, lab->client, 0, IB_MAD_SIZE);
}

static void a_send_may_vanish_without_notice(void **state)
{
    struct lab *lab = *state;
    uint8_t mad[IB_MAD_SIZE];

    sim_options(lab->sim)->vanish = 100;
    lab_build(lab, mad, UMAD_METHOD_GET, lab->s1, UMAD_SM_ATTR_NODE_INFO, 0);
    assert_int_equal(lab_post(lab, mad), 0);
    assert_null(lab_await(lab, lab->client));
    lab_expect_drop(lab, SIM_DROP_VANISHED);
}

static void bad_writes_are_refused(void **state)
{
    struct lab *lab = *state;
    struct sim_address to = {.lid = IB_PERMISSIVE_LID};
    uint8_t mad[IB_MAD_SIZE + 1] = {0};

    lab_build(lab, mad, UMAD_METHOD_GET, lab->s1, UMAD_SM_ATTR_NODE_INFO, 0);
    assert_int_equal(sim_send(lab->client, 9, &to, mad, 256, 1, 0), -EINVAL);
    lab_expect_rule(lab, SIM_RULE_BAD_WRITE);
    assert_int_equal(sim_send(lab->client, lab->directed, &to, mad, 35, 1, 0), -EINVAL);
    lab_expect_rule(lab, SIM_RULE_BAD_WRITE);
    assert_int_equal(sim_send(lab->client, lab->directed, &to, mad, 257, 1, 0), -EINVAL);
    lab_expect_rule(lab, SIM_RULE_RMPP_FRAMING);
    ib_put(mad, IB_MAD_CLASS_VERSION, 2);
    assert_int_equal(lab_exchange(lab, mad), UMAD_STATUS_BAD_VERSION);
    lab_expect_rule(lab, SIM_RULE_SMP_HEADER);
}

static void a_table_arrives_with_its_exact_length(void **state)
{
    static const size_t lengths[] = {IB_SA_DATA, IB_SA_DATA + RECORD, IB_SA_DATA + 10 * RECORD};
    struct lab *lab = *state;

    for (size_t i = 0; i < CS_COUNT(lengths); i++) {
        struct talk talk = ask(lab, UMAD_SA_METHOD_GET_TABLE, true);

        assert_int_equal(reply(lab, &talk, lengths[i]), 0);
        expect_message(lab, talk.asker, 0, lengths[i]);
        assert_null(lab_await(lab, lab->client));
        sim_unregister(lab->client, talk.server_agent);
    }
    lab_expect_no_rule(lab);
}

static void a_table_needs_rmpp_and_whole_records(void **state)
{
    struct lab *lab = *state;
    struct talk talk = ask(lab, UMAD_SA_METHOD_GET_TABLE, true);

    ib_put(talk.reply, IB_RMPP_FLAGS, 0);
    reply(lab, &talk, IB_SA_DATA + RECORD);
    lab_expect_rule(lab, SIM_RULE_RMPP_FRAMING);
    ib_put(talk.reply, IB_RMPP_FLAGS, UMAD_RMPP_FLAG_ACTIVE);
    reply(lab, &talk, IB_MAD_SIZE);
    lab_expect_rule(lab, SIM_RULE_RMPP_FRAMING);
}

static void a_table_that_nobody_acknowledges_comes_back(void **state)
{
    struct lab *lab = *state;
    struct talk talk = ask(lab, UMAD_SA_METHOD_GET_TABLE, false);
    cs_time sent = sim_now(lab->sim);

    assert_int_equal(reply(lab, &talk, sizeof(talk.reply)), 0);
    assert_int_equal(reply(lab, &talk, sizeof(talk.reply)), -EINVAL);
    expect_message(lab, talk.asker, 0, IB_MAD_SIZE);
    expect_message(lab, lab->client, ETIMEDOUT, IB_MAD_HEADER_SIZE);
    assert_int_equal(sim_now(lab->sim) - sent, 4 * CS_SECOND);
    lab_expect_no_rule(lab);
}

static void a_response_takes_no_timeout(void **state)
{
    struct lab *lab = *state;
    struct talk talk = ask(lab, UMAD_METHOD_GET, false);

    sim_send(lab->client, talk.server_agent, &talk.back, talk.reply, IB_MAD_SIZE, 100, 0);
    expect_message(lab, lab->client, ETIMEDOUT, IB_MAD_HEADER_SIZE);
    lab_expect_rule(lab, SIM_RULE_RESPONSE_TIMEOUT);
}

/* The asker is a limited member with a queue pair of its own, a GRH, an SL and path bits. */
static void a_reply_must_keep_the_whole_address(void **state)
{
    struct lab *lab = *state;
    struct sim_address to = {.sl = 2, .path_bits = 1, .pkey_index = 3, .has_grh = true};
    size_t count;

    lab_plant(lab, lab->h3, IB_PORT_LMC, 1);
    sim_lft(lab->sim, lab_node(lab, lab->s1))[lab_lid(lab, lab->h3) + 1] = 8;
    sim_lft(lab->sim, lab_node(lab, lab->s2))[lab_lid(lab, lab->h3) + 1] = 1;
    sim_pkeys(lab->sim, lab->h3, &count)[3] = 0x0005;
    sim_pkeys(lab->sim, lab->h1, &count)[6] = 0x8005;
    sim_hold_issm(lab->client, true);
    sim_options(lab->sim)->traps_repeat = false;
    free(lab_await(lab, lab->client));
    ib_put(to.gid, IB_BYTES(0, 8), FABRIC_DEFAULT_PREFIX);
    ib_put(to.gid, IB_BYTES(8, 8), UINT64_C(0x0200000000000002));

    struct talk talk =
        ask_from(lab, sim_open_qp(lab->sim, lab->h3, 77), to, UMAD_METHOD_GET, false);
    struct sim_address right = talk.back;
    struct sim_address wrong[] = {right, right, right, right, right};
    assert_int_equal(right.pkey_index, 6);
    wrong[0].qpn = 1;
    wrong[1].sl = 0;
    wrong[2].lid = lab_lid(lab, lab->h3);
    wrong[3].pkey_index = 0;
    wrong[4].has_grh = false;
    for (size_t i = 0; i < CS_COUNT(wrong); i++) {
        talk.back = wrong[i];
        reply(lab, &talk, IB_MAD_SIZE);
        lab_wait(lab, CS_MS);
        assert_null(sim_receive(talk.asker));
        lab_expect_rule(lab, SIM_RULE_REPLY_ADDRESS);
    }
    talk.back = right;
    reply(lab, &talk, IB_MAD_SIZE);
    expect_message(lab, talk.asker, 0, IB_MAD_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        LAB_TEST(a_method_has_one_owner_on_a_port),
        RUNNING_LAB_TEST(issm_is_exclusive_and_raises_trap_144),
        LAB_TEST(sm_info_goes_to_its_agent_and_back_by_the_return_path),
        LAB_TEST(an_expired_send_comes_back_as_its_header),
        LAB_TEST(late_and_unawaited_responses_are_dropped),
        LAB_TEST(a_send_may_vanish_without_notice),
        LAB_TEST(bad_writes_are_refused),
        RUNNING_LAB_TEST(a_table_arrives_with_its_exact_length),
        RUNNING_LAB_TEST(a_table_needs_rmpp_and_whole_records),
        RUNNING_LAB_TEST(a_table_that_nobody_acknowledges_comes_back),
        RUNNING_LAB_TEST(a_response_takes_no_timeout),
        RUNNING_LAB_TEST(a_reply_must_keep_the_whole_address),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
