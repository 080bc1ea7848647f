/* The verdict: each problem is planted in a sound fabric, and must be found. */
#include "cs/alloc.h"
#include "sim/judge/ledger.h"
#include "tests/support/sim_lab.h"

#include <stdlib.h>
#include <string.h>

enum {
    MLID = 0xc001,
    MTU_2048 = 4,
    RATE_20 = 6,
};

/* An SA on the lab's port that answers everything, with one field of its own choosing. */
struct fake_sa {
    struct lab *lab;
    ib_field field;
    uint64_t value;
    uint16_t status;
    unsigned joins;
    uint8_t group_sl, group_mtu;
    uint16_t group_pkey; /* 0: as asked */
};

static struct fake_sa start_sa(struct lab *lab)
{
    lab_sa_agent(lab->client, true, true);
    sim_hold_issm(lab->client, true);
    return (struct fake_sa){.lab = lab, .field = IB_PATH_SL};
}

static void fill_path(const struct fake_sa *sa, uint8_t *record)
{
    const struct fabric *fabric = sim_fabric(sa->lab->sim);

    ib_put(record, IB_PATH_SLID,
           lab_lid(sa->lab, fabric_find_port(fabric, ib_get(record, IB_PATH_SGID_GUID))));
    ib_put(record, IB_PATH_DLID,
           lab_lid(sa->lab, fabric_find_port(fabric, ib_get(record, IB_PATH_DGID_GUID))));
    ib_put(record, IB_PATH_MTU, MTU_2048);
    ib_put(record, IB_PATH_RATE, RATE_20);
    ib_put(record, sa->field, sa->value);
}

static void fill_member(struct fake_sa *sa, uint8_t *record)
{
    ib_put(record, SIM_MEMBER_MLID, MLID);
    ib_put(record, SIM_MEMBER_SL, sa->group_sl);
    ib_put(record, SIM_MEMBER_MTU, sa->group_mtu);
    if (sa->group_pkey)
        ib_put(record, SIM_MEMBER_PKEY, sa->group_pkey);
    sa->joins++;
}

static void answer(struct fake_sa *sa, struct sim_message *request)
{
    uint64_t attribute = ib_get(request->mad, IB_MAD_ATTRIBUTE);

    if (ib_get(request->mad, IB_MAD_CLASS) != UMAD_CLASS_SUBN_ADM)
        return;
    if (attribute == UMAD_SA_ATTR_PATH_REC)
        fill_path(sa, request->mad + IB_SA_DATA);
    if (attribute == UMAD_SA_ATTR_MCMEMBER_REC)
        fill_member(sa, request->mad + IB_SA_DATA);
    ib_put(request->mad, IB_MAD_METHOD, UMAD_METHOD_GET_RESP);
    ib_put(request->mad, IB_MAD_STATUS, sa->status);
    sim_send(sa->lab->client, request->agent, &request->address, request->mad, IB_MAD_SIZE, 0, 0);
}

static void serve(struct fake_sa *sa)
{
    struct sim *sim = sa->lab->sim;
    cs_time end = sim_now(sim) + 5 * CS_SECOND;

    while (sim_next_due(sim) <= end) {
        sim_run(sim, sim_next_due(sim));
        for (struct sim_message *request; (request = sim_receive(sa->lab->client)); free(request))
            answer(sa, request);
    }
    assert_true(sim_survey_done(sim));
}

static struct sim_verdict expect_problem(const struct lab *lab, enum sim_problem problem)
{
    struct sim_verdict verdict;

    sim_judge(lab->sim, 0, &verdict);
    if (problem == SIM_PROBLEM_COUNT ? !verdict.sound : !verdict.problems[problem].count)
        fail_msg("the verdict is: %s", verdict.summary);
    assert_int_equal(verdict.sound, problem == SIM_PROBLEM_COUNT);
    return verdict;
}

static struct sim_verdict expect_sound(const struct lab *lab)
{
    return expect_problem(lab, SIM_PROBLEM_COUNT);
}

static void each_wrong_port_setting_is_found(void **state)
{
    struct lab *lab = *state;
    const struct {
        fabric_port_id port;
        ib_field field;
        unsigned value;
        enum sim_problem problem;
    } cases[] = {
        {lab->s1 + 8, IB_PORT_STATE, FABRIC_ARMED, SIM_PROBLEM_INACTIVE_PORT},
        {lab->s2, IB_PORT_STATE, FABRIC_INIT, SIM_PROBLEM_INACTIVE_PORT},
        {lab->h3, IB_PORT_NEIGHBOR_MTU, 3, SIM_PROBLEM_LINK_MISMATCH},
        {lab->h3, IB_PORT_OPERATIONAL_VLS, 1, SIM_PROBLEM_LINK_MISMATCH},
        {lab->h3, IB_PORT_LID, 0, SIM_PROBLEM_BAD_LID},
        {lab->h3, IB_PORT_LID, lab_lid(lab, lab->s1), SIM_PROBLEM_BAD_LID},
        {lab->h3, IB_PORT_LMC, 2, SIM_PROBLEM_BAD_LID},
        {lab->h3, IB_PORT_PREFIX, 1, SIM_PROBLEM_BAD_LID},
        {lab->h3, IB_PORT_LMC, 1, SIM_PROBLEM_UNREACHABLE},
        {lab->s2, IB_PORT_SM_LID, 99, SIM_PROBLEM_BAD_SM_LID},
        {lab->h1, IB_PORT_SM_LID, 99, SIM_PROBLEM_BAD_SM_LID},
    };

    assert_int_equal(expect_sound(lab).hosts, 4);
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        uint64_t right = lab_field(lab, cases[i].port, cases[i].field);

        lab_plant(lab, cases[i].port, cases[i].field, cases[i].value);
        expect_problem(lab, cases[i].problem);
        lab_plant(lab, cases[i].port, cases[i].field, right);
    }
    expect_sound(lab);
}

static void missing_and_filtered_pkeys_are_found(void **state)
{
    struct lab *lab = *state;
    size_t count;
    uint16_t *pkeys = sim_pkeys(lab->sim, lab->h3, &count);

    pkeys[1] = 0x8005;
    expect_sound(lab);
    lab_plant(lab, lab->s2 + 1, IB_PORT_ENFORCE_OUT, 1);
    expect_problem(lab, SIM_PROBLEM_PKEYS);
    pkeys[0] = pkeys[1] = 0;
    expect_problem(lab, SIM_PROBLEM_PKEYS);
}

static void missing_routes_are_found(void **state)
{
    struct lab *lab = *state;
    uint8_t *lft = sim_lft(lab->sim, lab_node(lab, lab->s2));
    struct sim_verdict verdict;

    lft[lab_lid(lab, lab->s1)] = FABRIC_NO_EXIT;
    expect_sound(lab);
    sim_judge(lab->sim, SIM_JUDGE_SWITCH_LIDS, &verdict);
    assert_int_equal(verdict.problems[SIM_PROBLEM_UNREACHABLE].count, 2);

    lft[lab_lid(lab, lab->h2a)] = FABRIC_NO_EXIT;
    verdict = expect_problem(lab, SIM_PROBLEM_UNREACHABLE);
    assert_int_equal(verdict.problems[SIM_PROBLEM_UNREACHABLE].count, 2);
    lft[lab_lid(lab, lab->s2)] = FABRIC_NO_EXIT;
    expect_problem(lab, SIM_PROBLEM_CUT_OFF_FROM_SM);
}

static void one_input_port_that_drops_sl_0_is_found(void **state)
{
    struct lab *lab = *state;

    memset(lab->data, 0xff, sizeof(lab->data));
    assert_int_equal(lab_set(lab, lab->s2, UMAD_SM_ATTR_SLVL_TABLE, 1 << 8 | 2), 0);
    expect_problem(lab, SIM_PROBLEM_UNREACHABLE);
}

static void what_no_manager_could_set_up_is_left_out(void **state)
{
    struct lab *lab = *state;

    lab_plant(lab, lab->h3, IB_PORT_STATE, FABRIC_INIT);
    sim_mute(lab->sim, lab_node(lab, lab->h3), true);
    assert_int_equal(expect_sound(lab).left_out, 1);
    sim_hold_issm(lab->client, true);
    sim_unlink(lab->sim, lab->s1 + 7);
    sim_unlink(lab->sim, lab->s1 + 8);
    assert_int_equal(expect_sound(lab).left_out, 3);
    assert_non_null(strstr(expect_sound(lab).summary, "3 of 6"));

    sim_hold_issm(sim_open(lab->sim, lab->h2b), true);
    expect_problem(lab, SIM_PROBLEM_BAD_SM_LID);
}

static void a_fabric_that_is_all_left_out_is_not_sound(void **state)
{
    struct lab *lab = *state;
    struct lab *twins =
        lab_create("caguid=0x50\nCa 1 \"A\"\n[1] \"B\"[1]\ncaguid=0x50\nCa 1 \"B\"\n");

    FABRIC_EACH_NODE(node, sim_fabric(lab->sim))
        sim_mute(lab->sim, node, true);
    expect_problem(lab, SIM_PROBLEM_BAD_SM_LID);
    expect_problem(twins, SIM_PROBLEM_BAD_SM_LID);
    lab_destroy(twins);
}

static void twins_are_left_out_and_two_hosts_need_no_switch(void **state)
{
    struct lab *twins = lab_create("Ca 1 \"A\"\n[1] \"S\"[1]\nSwitch 4 \"S\"\n"
                                   "caguid=0x50\nCa 1 \"B\"\n[1] \"S\"[2]\n"
                                   "caguid=0x50\nCa 1 \"C\"\n[1] \"S\"[3]\n");
    struct lab *pair = lab_create("Ca 1 \"A\"\n[1] \"B\"[1]\nRt 1 \"B\"\n");

    (void)state;
    lab_plant_running_fabric(twins);
    assert_int_equal(expect_sound(twins).left_out, 2);
    expect_problem(pair, SIM_PROBLEM_INACTIVE_PORT);
    lab_plant_running_fabric(pair);
    assert_int_equal(expect_sound(pair).hosts, 2);
    lab_destroy(twins);
    lab_destroy(pair);
}

static void shortest_routes_round_a_ring_make_a_credit_loop(void **state)
{
    struct lab *ring = lab_create("torus:5");

    (void)state;
    lab_plant_running_fabric(ring);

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

    sim_unlink(ring->sim, lab_port(ring, "sw02", 4));
    lab_plant_running_fabric(ring);
    expect_sound(ring);
    lab_destroy(ring);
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
    struct lab *lab = *state;
    struct fake_sa sa = start_sa(lab);

    lab_plant(lab, lab->h3, IB_PORT_OPERATIONAL_VLS, 2);
    lab_plant(lab, lab->s2 + 1, IB_PORT_OPERATIONAL_VLS, 2);
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        sa.field = cases[i].field;
        sa.value = cases[i].value;
        sim_survey(lab->sim, 100);
        serve(&sa);
        expect_problem(lab, cases[i].problem);
    }
    sa.status = 0x0300;
    sim_survey(lab->sim, 100);
    serve(&sa);
    expect_problem(lab, SIM_PROBLEM_SA_FAILED);
    sim_survey(lab->sim, 100);
    lab_wait(lab, 5 * CS_SECOND);
    assert_non_null(strstr(expect_problem(lab, SIM_PROBLEM_SA_FAILED).summary, "does not answer"));
}

static void set_group(struct lab *lab, fabric_port_id port0, uint16_t ports)
{
    memset(lab->data, 0, sizeof(lab->data));
    ib_put(lab->data, IB_BYTES((MLID - 0xc000) * 2, 2), ports);
    assert_int_equal(lab_set(lab, port0, UMAD_SM_ATTR_MCAST_FT, 0), 0);
}

static void each_member_gets_exactly_one_copy(void **state)
{
    struct lab *lab = *state;
    struct fake_sa sa = start_sa(lab);
    uint16_t hosts = 1 << 1 | 1 << 2;

    sim_start_hosts(lab->sim);
    expect_problem(lab, SIM_PROBLEM_SA_FAILED);
    serve(&sa);
    assert_int_equal(expect_problem(lab, SIM_PROBLEM_MULTICAST).memberships, 4 * 3);
    set_group(lab, lab->s1, hosts | 1 << 7);
    set_group(lab, lab->s2, hosts | 1 << 7);
    assert_int_equal(expect_sound(lab).groups, 3);

    set_group(lab, lab->s2, hosts);
    assert_non_null(strstr(expect_problem(lab, SIM_PROBLEM_MULTICAST).summary, "no copy"));
    set_group(lab, lab->s1, hosts | 1 << 7 | 1 << 8);
    assert_non_null(strstr(expect_problem(lab, SIM_PROBLEM_MULTICAST).summary, "more than one"));
}

/* Seven hosts on one switch, in groups with SL 1, MTU 2048 and P_Key 5. */
static struct lab *create_star_with_groups(void)
{
    struct lab *lab = lab_create("hyperx:1");
    size_t count;

    lab_plant_running_fabric(lab);
    FABRIC_EACH_PORT(port, sim_fabric(lab->sim)) {
        if (!fabric_on_switch(sim_fabric(lab->sim), port))
            sim_pkeys(lab->sim, port, &count)[1] = 0x8005;
    }

    struct fake_sa sa = start_sa(lab);
    sa.group_sl = 1;
    sa.group_mtu = MTU_2048;
    sa.group_pkey = 0x8005;
    sim_start_hosts(lab->sim);
    serve(&sa);
    lab->s1 = lab_port(lab, "sw00", 0);
    set_group(lab, lab->s1, 0xfe);
    expect_sound(lab);
    return lab;
}

static void any_member_with_a_wrong_key_mtu_or_lane_is_found(void **state)
{
    (void)state;
    for (unsigned number = 1; number <= 7; number++) {
        struct lab *lab = create_star_with_groups();
        fabric_port_id host = fabric_peer(sim_fabric(lab->sim), lab->s1 + number);
        size_t count;
        uint16_t *pkeys = sim_pkeys(lab->sim, host, &count);

        pkeys[1] = 0;
        expect_problem(lab, SIM_PROBLEM_MULTICAST);
        pkeys[1] = 0x8005;

        for (unsigned mtu = MTU_2048 - 1; mtu <= MTU_2048; mtu++) {
            lab_plant(lab, host, IB_PORT_NEIGHBOR_MTU, mtu);
            lab_plant(lab, lab->s1 + number, IB_PORT_NEIGHBOR_MTU, mtu);
            expect_problem(lab, mtu < MTU_2048 ? SIM_PROBLEM_MULTICAST : SIM_PROBLEM_COUNT);
        }

        memset(lab->data, 0, sizeof(lab->data));
        lab->data[0] = 0x0f; /* SL 1 is dropped on the way to the next host */
        assert_int_equal(
            lab_set(lab, lab->s1, UMAD_SM_ATTR_SLVL_TABLE, number << 8 | (number % 7 + 1)), 0);
        expect_problem(lab, SIM_PROBLEM_MULTICAST);
        lab_destroy(lab);
    }
}

/* Three switches in a triangle, where unicast takes one link and multicast goes round. */
static void multicast_joins_the_credit_graph(void **state)
{
    struct lab *lab = lab_create("torus:3");
    struct fake_sa sa;
    const char *names[] = {"sw00", "sw01", "sw02"};

    (void)state;
    lab_plant_running_fabric(lab);
    sa = start_sa(lab);
    sim_start_hosts(lab->sim);
    serve(&sa);
    for (size_t i = 0; i < CS_COUNT(names); i++)
        set_group(lab, lab_port(lab, names[i], 0), i == 1 ? 0x1e : 0x0e);
    expect_sound(lab);

    /* Unicast now makes the two turns that the tree, which turns at sw01, does not. */
    sim_lft(lab->sim, lab_node(lab, lab_port(lab, "sw01", 0)))[lab_lid(lab, lab->h1)] = 4;
    sim_lft(lab->sim,
            lab_node(lab, lab_port(lab, "sw02", 0)))[lab_lid(lab, lab_port(lab, "node00002", 1))] =
        4;
    expect_problem(lab, SIM_PROBLEM_CREDIT_LOOP);
    for (size_t i = 0; i < CS_COUNT(names); i++)
        set_group(lab, lab_port(lab, names[i], 0), 0);
    assert_int_equal(
        expect_problem(lab, SIM_PROBLEM_MULTICAST).problems[SIM_PROBLEM_CREDIT_LOOP].count, 0);
    lab_destroy(lab);
}

static void a_refused_host_joins_again_only_when_told_to(void **state)
{
    struct lab *lab = *state;
    struct fake_sa sa = start_sa(lab);

    sa.status = UMAD_STATUS_BUSY;
    sim_start_hosts(lab->sim);
    serve(&sa);
    sa.status = 0;
    serve(&sa);
    assert_int_equal(sa.joins, 4);
    assert_non_null(strstr(expect_problem(lab, SIM_PROBLEM_SA_FAILED).summary, "status 0x0001"));

    uint8_t mad[IB_MAD_SIZE];
    lab_edit_port(lab, lab->h3);
    ib_put(lab->data, IB_PORT_CLIENT_REREGISTER, 1);
    lab_build(lab, mad, UMAD_METHOD_SET, lab->h3, UMAD_SM_ATTR_PORT_INFO, 1);
    lab_post(lab, mad);
    serve(&sa);
    assert_int_equal(sa.joins, 4 + 3);
}

static void hosts_may_join_for_ipv6_and_in_every_partition(void **state)
{
    struct lab *lab = *state;
    struct fake_sa sa = start_sa(lab);
    struct sim_verdict verdict;

    sim_options(lab->sim)->hosts_ipv6 = sim_options(lab->sim)->hosts_all_partitions = true;
    assert_int_equal(lab_get(lab, lab->h3, UMAD_SM_ATTR_PKEY_TABLE, 0), 0);
    ib_put(lab->data, IB_BYTES(2, 4), 0x00058005);
    assert_int_equal(lab_set(lab, lab->h3, UMAD_SM_ATTR_PKEY_TABLE, 0), 0);
    sim_start_hosts(lab->sim);
    serve(&sa);
    sim_judge(lab->sim, 0, &verdict);
    assert_int_equal(verdict.memberships, (4 + 1) * 5);
    assert_int_equal(sim_counts(lab->sim)->hosts_joined, 4);

    /* Memberships end with their partition. */
    ib_put(lab->data, IB_BYTES(2, 4), 0);
    assert_int_equal(lab_set(lab, lab->h3, UMAD_SM_ATTR_PKEY_TABLE, 0), 0);
    assert_int_equal(sim_counts(lab->sim)->hosts_joined, 3);
    serve(&sa);
    sim_judge(lab->sim, 0, &verdict);
    assert_int_equal(verdict.memberships, 4 * 5);
}

static void the_watch_finds_the_write_that_closes_a_multicast_loop(void **state)
{
    struct lab *lab = *state;

    sim_options(lab->sim)->watch = true;
    ib_put(lab->data, IB_BYTES(2, 2), 1 << 7 | 1 << 8);
    assert_int_equal(lab_set(lab, lab->s1, UMAD_SM_ATTR_MCAST_FT, 0), 0);
    lab_expect_no_rule(lab);
    assert_int_equal(lab_set(lab, lab->s2, UMAD_SM_ATTR_MCAST_FT, 0), 0);
    lab_expect_rule(lab, SIM_RULE_MULTICAST_LOOPED);
}

/* On a ring of five, each switch passes on the routes between its two neighbours. */
static void the_watch_finds_the_write_that_closes_a_credit_loop(void **state)
{
    struct lab *ring = lab_create("torus:5");
    fabric_port_id last = lab_port(ring, "sw02", 0);
    uint8_t whole[FABRIC_LFT_BLOCK];

    (void)state;
    lab_plant_running_fabric(ring);

    uint8_t *table = sim_lft(ring->sim, lab_node(ring, last));
    memcpy(whole, table, sizeof(whole));
    memset(table, FABRIC_NO_EXIT, sizeof(whole));
    sim_options(ring->sim)->watch = true;
    memset(ring->data, FABRIC_NO_EXIT, sizeof(whole));
    assert_int_equal(lab_set(ring, last, UMAD_SM_ATTR_LINEAR_FT, 0), 0);
    lab_expect_no_rule(ring);
    memcpy(ring->data, whole, sizeof(whole));
    assert_int_equal(lab_set(ring, last, UMAD_SM_ATTR_LINEAR_FT, 0), 0);
    lab_expect_rule(ring, SIM_RULE_CREDIT_LOOPED);
    lab_destroy(ring);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNNING_LAB_TEST(each_wrong_port_setting_is_found),
        RUNNING_LAB_TEST(missing_and_filtered_pkeys_are_found),
        RUNNING_LAB_TEST(missing_routes_are_found),
        RUNNING_LAB_TEST(one_input_port_that_drops_sl_0_is_found),
        RUNNING_LAB_TEST(what_no_manager_could_set_up_is_left_out),
        RUNNING_LAB_TEST(a_fabric_that_is_all_left_out_is_not_sound),
        cmocka_unit_test(twins_are_left_out_and_two_hosts_need_no_switch),
        cmocka_unit_test(shortest_routes_round_a_ring_make_a_credit_loop),
        RUNNING_LAB_TEST(each_wrong_path_is_found),
        RUNNING_LAB_TEST(each_member_gets_exactly_one_copy),
        cmocka_unit_test(any_member_with_a_wrong_key_mtu_or_lane_is_found),
        cmocka_unit_test(the_watch_finds_the_write_that_closes_a_credit_loop),
        cmocka_unit_test(multicast_joins_the_credit_graph),
        RUNNING_LAB_TEST(a_refused_host_joins_again_only_when_told_to),
        RUNNING_LAB_TEST(hosts_may_join_for_ipv6_and_in_every_partition),
        RUNNING_LAB_TEST(the_watch_finds_the_write_that_closes_a_multicast_loop),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
