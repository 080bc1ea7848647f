/* The verdict: each problem is planted in a sound fabric, and must be found. */
#include "cs/alloc.h"
#include "sim/judge/ledger.h"
#include "tests/support/sim_rig.h"

#include <stdlib.h>
#include <string.h>

enum {
    MLID = 0xc001,
    MTU_2048 = 4,
    RATE_20 = 6,
};

/* An SA on the rig's port that answers everything, with one field of its own choosing. */
struct fake_sa {
    struct rig *rig;
    ib_field field;
    uint64_t value;
    uint16_t status;
    unsigned joins;
};

static struct fake_sa start_sa(struct rig *rig)
{
    rig_sa_agent(rig->client, true, true);
    sim_hold_issm(rig->client, true);
    return (struct fake_sa){.rig = rig, .field = IB_PATH_SL};
}

static void fill_path(const struct fake_sa *sa, uint8_t *record)
{
    const struct fabric *fabric = sim_fabric(sa->rig->sim);

    ib_put(record, IB_PATH_SLID,
           rig_lid(sa->rig, fabric_find_port(fabric, ib_get(record, IB_PATH_SGID_GUID))));
    ib_put(record, IB_PATH_DLID,
           rig_lid(sa->rig, fabric_find_port(fabric, ib_get(record, IB_PATH_DGID_GUID))));
    ib_put(record, IB_PATH_MTU, MTU_2048);
    ib_put(record, IB_PATH_RATE, RATE_20);
    ib_put(record, sa->field, sa->value);
}

static void answer(struct fake_sa *sa, struct sim_message *request)
{
    uint64_t attribute = ib_get(request->mad, IB_MAD_ATTRIBUTE);

    if (ib_get(request->mad, IB_MAD_CLASS) != UMAD_CLASS_SUBN_ADM)
        return;
    if (attribute == UMAD_SA_ATTR_PATH_REC)
        fill_path(sa, request->mad + IB_SA_DATA);
    if (attribute == UMAD_SA_ATTR_MCMEMBER_REC) {
        ib_put(request->mad + IB_SA_DATA, SIM_MEMBER_MLID, MLID);
        sa->joins++;
    }
    ib_put(request->mad, IB_MAD_METHOD, UMAD_METHOD_GET_RESP);
    ib_put(request->mad, IB_MAD_STATUS, sa->status);
    sim_send(sa->rig->client, request->agent, &request->address, request->mad, IB_MAD_SIZE, 0, 0);
}

static void serve(struct fake_sa *sa)
{
    struct sim *sim = sa->rig->sim;
    cs_time end = sim_now(sim) + 5 * CS_SECOND;

    while (sim_next_due(sim) <= end) {
        sim_run(sim, sim_next_due(sim));
        for (struct sim_message *request; (request = sim_receive(sa->rig->client)); free(request))
            answer(sa, request);
    }
    assert_true(sim_survey_done(sim));
}

static struct sim_verdict expect_problem(const struct rig *rig, enum sim_problem problem)
{
    struct sim_verdict verdict;

    sim_judge(rig->sim, 0, &verdict);
    if (problem == SIM_PROBLEM_COUNT ? !verdict.sound : !verdict.problems[problem].count)
        fail_msg("the verdict is: %s", verdict.summary);
    assert_int_equal(verdict.sound, problem == SIM_PROBLEM_COUNT);
    return verdict;
}

static struct sim_verdict expect_sound(const struct rig *rig)
{
    return expect_problem(rig, SIM_PROBLEM_COUNT);
}

static void each_wrong_port_setting_is_found(void **state)
{
    struct rig *rig = *state;
    const struct {
        fabric_port_id port;
        ib_field field;
        unsigned value;
        enum sim_problem problem;
    } cases[] = {
        {rig->s1 + 8, IB_PORT_STATE, FABRIC_ARMED, SIM_PROBLEM_INACTIVE_PORT},
        {rig->s2, IB_PORT_STATE, FABRIC_INIT, SIM_PROBLEM_INACTIVE_PORT},
        {rig->h3, IB_PORT_NEIGHBOR_MTU, 3, SIM_PROBLEM_LINK_MISMATCH},
        {rig->h3, IB_PORT_OPERATIONAL_VLS, 1, SIM_PROBLEM_LINK_MISMATCH},
        {rig->h3, IB_PORT_LID, 0, SIM_PROBLEM_BAD_LID},
        {rig->h3, IB_PORT_LID, rig_lid(rig, rig->s1), SIM_PROBLEM_BAD_LID},
        {rig->h3, IB_PORT_LMC, 2, SIM_PROBLEM_BAD_LID},
        {rig->h3, IB_PORT_PREFIX, 1, SIM_PROBLEM_BAD_LID},
        {rig->h3, IB_PORT_LMC, 1, SIM_PROBLEM_UNREACHABLE},
        {rig->s2, IB_PORT_SM_LID, 99, SIM_PROBLEM_BAD_SM_LID},
        {rig->h1, IB_PORT_SM_LID, 99, SIM_PROBLEM_BAD_SM_LID},
    };

    assert_int_equal(expect_sound(rig).hosts, 4);
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        uint64_t right = rig_field(rig, cases[i].port, cases[i].field);

        rig_plant(rig, cases[i].port, cases[i].field, cases[i].value);
        expect_problem(rig, cases[i].problem);
        rig_plant(rig, cases[i].port, cases[i].field, right);
    }
    expect_sound(rig);
}

static void missing_and_filtered_pkeys_are_found(void **state)
{
    struct rig *rig = *state;
    size_t count;
    uint16_t *pkeys = sim_pkeys(rig->sim, rig->h3, &count);

    pkeys[1] = 0x8005;
    expect_sound(rig);
    rig_plant(rig, rig->s2 + 1, IB_PORT_ENFORCE_OUT, 1);
    expect_problem(rig, SIM_PROBLEM_PKEYS);
    pkeys[0] = pkeys[1] = 0;
    expect_problem(rig, SIM_PROBLEM_PKEYS);
}

static void missing_routes_are_found(void **state)
{
    struct rig *rig = *state;
    uint8_t *lft = sim_lft(rig->sim, rig_node(rig, rig->s2));
    struct sim_verdict verdict;

    lft[rig_lid(rig, rig->s1)] = FABRIC_NO_EXIT;
    expect_sound(rig);
    sim_judge(rig->sim, SIM_JUDGE_SWITCH_LIDS, &verdict);
    assert_int_equal(verdict.problems[SIM_PROBLEM_UNREACHABLE].count, 2);

    lft[rig_lid(rig, rig->h2a)] = FABRIC_NO_EXIT;
    verdict = expect_problem(rig, SIM_PROBLEM_UNREACHABLE);
    assert_int_equal(verdict.problems[SIM_PROBLEM_UNREACHABLE].count, 2);
    lft[rig_lid(rig, rig->s2)] = FABRIC_NO_EXIT;
    expect_problem(rig, SIM_PROBLEM_CUT_OFF_FROM_SM);
}

static void one_input_port_that_drops_sl_0_is_found(void **state)
{
    struct rig *rig = *state;

    memset(rig->data, 0xff, sizeof(rig->data));
    assert_int_equal(rig_set(rig, rig->s2, UMAD_SM_ATTR_SLVL_TABLE, 1 << 8 | 2), 0);
    expect_problem(rig, SIM_PROBLEM_UNREACHABLE);
}

static void what_no_manager_could_set_up_is_left_out(void **state)
{
    struct rig *rig = *state;

    rig_plant(rig, rig->h3, IB_PORT_STATE, FABRIC_INIT);
    sim_mute(rig->sim, rig_node(rig, rig->h3), true);
    assert_int_equal(expect_sound(rig).left_out, 1);
    sim_hold_issm(rig->client, true);
    sim_unlink(rig->sim, rig->s1 + 7);
    sim_unlink(rig->sim, rig->s1 + 8);
    assert_int_equal(expect_sound(rig).left_out, 3);

    sim_hold_issm(sim_open(rig->sim, rig->h2b), true);
    expect_problem(rig, SIM_PROBLEM_BAD_SM_LID);
}

static void twins_are_left_out_and_two_hosts_need_no_switch(void **state)
{
    struct rig *twins = rig_create("Ca 1 \"A\"\n[1] \"S\"[1]\nSwitch 4 \"S\"\n"
                                   "caguid=0x50\nCa 1 \"B\"\n[1] \"S\"[2]\n"
                                   "caguid=0x50\nCa 1 \"C\"\n[1] \"S\"[3]\n");
    struct rig *pair = rig_create("Ca 1 \"A\"\n[1] \"B\"[1]\nRt 1 \"B\"\n");

    (void)state;
    rig_plant_running_fabric(twins);
    assert_int_equal(expect_sound(twins).left_out, 2);
    expect_problem(pair, SIM_PROBLEM_INACTIVE_PORT);
    rig_plant_running_fabric(pair);
    assert_int_equal(expect_sound(pair).hosts, 2);
    rig_destroy(twins);
    rig_destroy(pair);
}

static void shortest_routes_round_a_ring_make_a_credit_loop(void **state)
{
    struct rig *ring = rig_create("torus:5");

    (void)state;
    rig_plant_running_fabric(ring);

    struct sim_verdict verdict = expect_problem(ring, SIM_PROBLEM_CREDIT_LOOP);
    assert_non_null(strstr(verdict.summary, "VL 0 is one of 5 links"));

    /* An SL that the SA once gave stays in use, whatever it gives later. */
    struct fake_sa sa = start_sa(ring);
    sa.value = 3;
    sim_survey(ring->sim, 5);
    serve(&sa);
    sa.value = 5;
    sim_survey(ring->sim, 5);
    serve(&sa);
    verdict = expect_problem(ring, SIM_PROBLEM_CREDIT_LOOP);
    assert_non_null(strstr(verdict.summary, "VL 3"));
    assert_int_equal(verdict.paths_checked, 90);

    sim_unlink(ring->sim, rig_port(ring, "sw02", 4));
    rig_plant_running_fabric(ring);
    expect_sound(ring);
    rig_destroy(ring);
}

static void each_wrong_path_is_found(void **state)
{
    static const struct {
        ib_field field;
        unsigned value;
        enum sim_problem problem;
    } cases[] = {
        {IB_PATH_SL, 0, SIM_PROBLEM_COUNT},
        {IB_PATH_SL, 6, SIM_PROBLEM_WRONG_PATH},
        {IB_PATH_MTU, 5, SIM_PROBLEM_WRONG_PATH},
        {IB_PATH_RATE, 7, SIM_PROBLEM_WRONG_PATH},
        {IB_PATH_RATE, 0, SIM_PROBLEM_WRONG_PATH},
        {IB_PATH_PKEY, 0x8005, SIM_PROBLEM_WRONG_PATH},
        {IB_PATH_DLID, 2, SIM_PROBLEM_WRONG_PATH},
        {IB_PATH_SLID, 2, SIM_PROBLEM_WRONG_PATH},
        {IB_PATH_DGID_GUID, 1, SIM_PROBLEM_SA_FAILED},
        {IB_PATH_SL, 1, SIM_PROBLEM_COUNT},
    };
    struct rig *rig = *state;
    struct fake_sa sa = start_sa(rig);

    rig_plant(rig, rig->h3, IB_PORT_OPERATIONAL_VLS, 2);
    rig_plant(rig, rig->s2 + 1, IB_PORT_OPERATIONAL_VLS, 2);
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        sa.field = cases[i].field;
        sa.value = cases[i].value;
        sim_survey(rig->sim, 100);
        serve(&sa);
        expect_problem(rig, cases[i].problem);
    }
    sa.status = 0x0300;
    sim_survey(rig->sim, 100);
    serve(&sa);
    expect_problem(rig, SIM_PROBLEM_SA_FAILED);
    sim_survey(rig->sim, 100);
    rig_wait(rig, 5 * CS_SECOND);
    assert_non_null(strstr(expect_problem(rig, SIM_PROBLEM_SA_FAILED).summary, "does not answer"));
}

static void set_group(struct rig *rig, fabric_port_id port0, uint16_t ports)
{
    memset(rig->data, 0, sizeof(rig->data));
    ib_put(rig->data, IB_BYTES((MLID - 0xc000) * 2, 2), ports);
    assert_int_equal(rig_set(rig, port0, UMAD_SM_ATTR_MCAST_FT, 0), 0);
}

static void each_member_gets_exactly_one_copy(void **state)
{
    struct rig *rig = *state;
    struct fake_sa sa = start_sa(rig);
    uint16_t hosts = 1 << 1 | 1 << 2;

    sim_start_hosts(rig->sim);
    expect_problem(rig, SIM_PROBLEM_SA_FAILED);
    serve(&sa);
    assert_int_equal(expect_problem(rig, SIM_PROBLEM_MULTICAST).memberships, 4 * 3);
    set_group(rig, rig->s1, hosts | 1 << 7);
    set_group(rig, rig->s2, hosts | 1 << 7);
    assert_int_equal(expect_sound(rig).groups, 3);

    set_group(rig, rig->s2, hosts);
    assert_non_null(strstr(expect_problem(rig, SIM_PROBLEM_MULTICAST).summary, "no copy"));
    set_group(rig, rig->s1, hosts | 1 << 7 | 1 << 8);
    assert_non_null(strstr(expect_problem(rig, SIM_PROBLEM_MULTICAST).summary, "more than one"));
}

/* Three switches in a triangle, where unicast takes one link and multicast goes round. */
static void multicast_joins_the_credit_graph(void **state)
{
    struct rig *rig = rig_create("torus:3");
    struct fake_sa sa;
    const char *names[] = {"sw00", "sw01", "sw02"};

    (void)state;
    rig_plant_running_fabric(rig);
    sa = start_sa(rig);
    sim_start_hosts(rig->sim);
    serve(&sa);
    for (size_t i = 0; i < CS_COUNT(names); i++)
        set_group(rig, rig_port(rig, names[i], 0), i == 1 ? 0x1e : 0x0e);
    expect_sound(rig);

    /* Unicast now makes the two turns that the tree, which turns at sw01, does not. */
    sim_lft(rig->sim, rig_node(rig, rig_port(rig, "sw01", 0)))[rig_lid(rig, rig->h1)] = 4;
    sim_lft(rig->sim,
            rig_node(rig, rig_port(rig, "sw02", 0)))[rig_lid(rig, rig_port(rig, "node00002", 1))] =
        4;
    expect_problem(rig, SIM_PROBLEM_CREDIT_LOOP);
    for (size_t i = 0; i < CS_COUNT(names); i++)
        set_group(rig, rig_port(rig, names[i], 0), 0);
    assert_int_equal(
        expect_problem(rig, SIM_PROBLEM_MULTICAST).problems[SIM_PROBLEM_CREDIT_LOOP].count, 0);
    rig_destroy(rig);
}

static void a_refused_host_joins_again_only_when_told_to(void **state)
{
    struct rig *rig = *state;
    struct fake_sa sa = start_sa(rig);

    sa.status = UMAD_STATUS_BUSY;
    sim_start_hosts(rig->sim);
    serve(&sa);
    sa.status = 0;
    serve(&sa);
    assert_int_equal(sa.joins, 4);
    assert_non_null(strstr(expect_problem(rig, SIM_PROBLEM_SA_FAILED).summary, "status 0x0001"));

    uint8_t mad[IB_MAD_SIZE];
    rig_edit_port(rig, rig->h3);
    ib_put(rig->data, IB_PORT_CLIENT_REREGISTER, 1);
    rig_build(rig, mad, UMAD_METHOD_SET, rig->h3, UMAD_SM_ATTR_PORT_INFO, 1);
    rig_post(rig, mad);
    serve(&sa);
    assert_int_equal(sa.joins, 4 + 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNNING_RIG_TEST(each_wrong_port_setting_is_found),
        RUNNING_RIG_TEST(missing_and_filtered_pkeys_are_found),
        RUNNING_RIG_TEST(missing_routes_are_found),
        RUNNING_RIG_TEST(one_input_port_that_drops_sl_0_is_found),
        RUNNING_RIG_TEST(what_no_manager_could_set_up_is_left_out),
        cmocka_unit_test(twins_are_left_out_and_two_hosts_need_no_switch),
        cmocka_unit_test(shortest_routes_round_a_ring_make_a_credit_loop),
        RUNNING_RIG_TEST(each_wrong_path_is_found),
        RUNNING_RIG_TEST(each_member_gets_exactly_one_copy),
        cmocka_unit_test(multicast_joins_the_credit_graph),
        RUNNING_RIG_TEST(a_refused_host_joins_again_only_when_told_to),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
