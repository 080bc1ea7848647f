/* Omni-Path's SMPs: lengths, P_Keys, routes, modifiers, Aggregates and traps. */
#include "cs/alloc.h"
#include "cs/random.h"
#include "tests/support/sim_opa_lab.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define NO_RULE SIM_RULE_COUNT

enum {
    PORT_INFO_STRIDE = 248,
    UNKNOWN_ATTRIBUTE = 0x77,
};

static void lengths_follow_the_attribute(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;
    struct sim_address to = {.lid = IB_PERMISSIVE_LID, .pkey_index = OPA_FULL_INDEX};
    uint8_t mad[OPA_MAD_SIZE + 1] = {0};

    assert_int_equal(opa_get(opa, lab->s2, UMAD_SM_ATTR_NODE_INFO, 0), 0);
    assert_int_equal(opa->received, 48);
    assert_int_equal(ib_get(opa->data, OPA_NODE_PORT_COUNT), 48);
    assert_int_equal(opa_get(opa, lab->s2, UMAD_SM_ATTR_PORT_INFO, 7 * OPA_ONE + 2), 0);
    assert_int_equal(opa->received, 7 * PORT_INFO_STRIDE);
    assert_int_equal(ib_get(opa->data + 6 * PORT_INFO_STRIDE, OPA_PORT_NEIGHBOR_PORT), 8);
    assert_int_equal(opa_get(opa, lab->s2, UNKNOWN_ATTRIBUTE, 0), UMAD_STATUS_ATTR_NOT_SUPPORTED);
    assert_int_equal(opa->received, 0);
    lab_expect_no_rule(lab);

    opa_build(opa, mad, UMAD_METHOD_GET, lab->s1, UMAD_SM_ATTR_NODE_INFO, 0);
    assert_int_equal(sim_send(lab->client, opa->directed, &to, mad, sizeof(mad), 1, 0), -EINVAL);
    lab_expect_rule(lab, SIM_RULE_RMPP_FRAMING);
    ib_put(mad, IB_MAD_CLASS_VERSION, 1);
    assert_int_equal(opa_exchange(opa, mad, OPA_DIRECTED_DATA, to.lid), UMAD_STATUS_BAD_VERSION);
    lab_expect_rule(lab, SIM_RULE_SMP_HEADER);

    opa->sent = OPA_TABLE_BLOCK_SIZE;
    assert_int_equal(opa_set(opa, lab->s1, UMAD_SM_ATTR_LINEAR_FT, 2 * OPA_ONE), 0);
    lab_expect_rule(lab, SIM_RULE_SHORT_SET);
}

static void infiniband_format_gets_only_node_info(void **state)
{
    struct opa_lab *opa = *state;
    struct lab *lab = opa->lab;
    struct sim_address to = {.lid = IB_PERMISSIVE_LID, .pkey_index = OPA_LIMITED_INDEX};
    uint8_t mad[IB_MAD_SIZE];

    lab_build(lab, mad, UMAD_METHOD_GET, lab->h1, UMAD_SM_ATTR_NODE_INFO, 0);
    assert_int_equal(sim_send(lab->client, lab->directed, &to, mad, sizeof(mad), 1, 0), 0);

    struct sim_message *answer = lab_await_response(lab);
    assert_int_equal(answer->length, IB_MAD_SIZE);
    assert_int_equal(ib_get(answer->mad + IB_SMP_DATA, IB_NODE_BASE_VERSION), OPA_BASE_VERSION);
    assert_int_equal(ib_get(answer->mad + IB_SMP_DATA, IB_NODE_PORT_GUID),
                     fabric_port(sim_fabric(opa->sim), lab->h1)->guid);
    free(answer);
    lab_build(lab, mad, UMAD_METHOD_GET, lab->h1, UMAD_SM_ATTR_PORT_INFO, 0);
    assert_int_equal(opa_exchange(opa, mad, sizeof(mad), to.lid), UMAD_STATUS_ATTR_NOT_SUPPORTED);
}

static void smps_need_a_management_key(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;

    opa->pkey_index = OPA_APPLICATION_INDEX;
    assert_int_equal(opa_get(opa, lab->h1, UMAD_SM_ATTR_NODE_INFO, 0), LAB_NO_ANSWER);
    lab_expect_rule(lab, SIM_RULE_SMP_PKEY);
    opa->pkey_index = OPA_LIMITED_INDEX;
    assert_int_equal(opa_get(opa, lab->h1, UMAD_SM_ATTR_NODE_INFO, 0), 0);
    assert_int_equal(opa_get(opa, lab->s1, UMAD_SM_ATTR_NODE_INFO, 0), LAB_NO_ANSWER);
    lab_expect_drop(lab, SIM_DROP_PKEY_MISMATCH);
    lab_expect_rule(lab, SIM_RULE_SMP_PKEY);
}

static uint16_t *full_key_of(const struct opa_lab *opa, fabric_port_id port)
{
    size_t count;

    return &sim_pkeys(opa->sim, port, &count)[OPA_FULL_INDEX];
}

static void the_full_key_comes_and_goes_with_mgmt_allowed(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;

    sim_options(opa->sim)->managing_hosts = 0;
    sim_flap(opa->sim, lab->h1, 1, 0);
    sim_flap(opa->sim, lab->h3, 1, 0);
    assert_int_equal(*full_key_of(opa, lab->h1), 0);
    assert_true(sim_take_events(lab->client) & SIM_PKEY_CHANGE);
    lab_wait(lab, CS_SECOND);
    assert_int_equal(*full_key_of(opa, lab->h1), OPA_PKEY_FULL);
    assert_int_equal(*full_key_of(opa, lab->h3), 0);
    assert_false(opa_port_field(opa, lab->s2 + 1, OPA_PORT_MGMT_ALLOWED));

    sim_forbid_sm(opa->sim, lab->h1);
    lab_wait(lab, CS_SECOND);
    assert_int_equal(opa_get(opa, lab->s1, UMAD_SM_ATTR_NODE_INFO, 0), LAB_NO_ANSWER);
    *full_key_of(opa, lab->h1) = OPA_PKEY_FULL;
    assert_int_equal(opa_get(opa, lab->s1, UMAD_SM_ATTR_NODE_INFO, 0), LAB_NO_ANSWER);
    lab_expect_drop(lab, SIM_DROP_PKEY_FILTERED);
    lab_expect_no_rule(lab);
}

static void lid_routes_and_mixed_routes_work_in_init(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;
    uint8_t mad[OPA_MAD_SIZE];

    lab_plant_lids_and_routes(opa->lab);
    opa_build(opa, mad, UMAD_METHOD_GET, lab->s1, UMAD_SM_ATTR_NODE_DESC, 0);
    ib_put(mad, OPA_SMP_DR_SLID, lab_lid(lab, lab->h1));
    assert_int_equal(opa_exchange(opa, mad, OPA_DIRECTED_DATA, lab_lid(lab, lab->s2)), 0);
    assert_string_equal(opa->data, "H3");

    ib_put(mad, OPA_SMP_DR_SLID, IB_PERMISSIVE_LID);
    assert_int_equal(sim_send(lab->client, opa->directed, &(struct sim_address){0}, mad,
                              OPA_DIRECTED_DATA, 1, 0),
                     -EINVAL);
    lab_expect_rule(lab, SIM_RULE_DIRECTED_HEADER);

    ib_put(mad, IB_MAD_CLASS, UMAD_CLASS_SUBN_LID_ROUTED);
    ib_put(mad, IB_MAD_ATTRIBUTE, UMAD_SM_ATTR_LINEAR_FT);
    ib_put(mad, IB_MAD_MODIFIER, 31 * OPA_ONE);
    assert_int_equal(opa_exchange(opa, mad, 40, lab_lid(lab, lab->s2)), 0);
    assert_int_equal(opa->received, 31 * OPA_TABLE_BLOCK_SIZE);
    assert_int_equal(opa->data[lab_lid(lab, lab->h3)], 1);
}

static void each_bad_modifier_is_refused(void **state)
{
    const struct {
        uint16_t attribute;
        uint32_t modifier;
        enum sim_rule rule;
    } cases[] = {
        {UMAD_SM_ATTR_PORT_INFO, 1, SIM_RULE_MODIFIER},
        {UMAD_SM_ATTR_SWITCH_INFO, 1, SIM_RULE_MODIFIER},
        {UMAD_SM_ATTR_LINEAR_FT, 30 * OPA_ONE, SIM_RULE_MODIFIER},
        {UMAD_SM_ATTR_LINEAR_FT, 2 * OPA_ONE | opa_modifier(OPA_MOD_LFT_ALL, 1), SIM_RULE_MODIFIER},
        {OPA_ATTR_SC_TO_VLT, OPA_ONE | opa_modifier(OPA_MOD_ASYNC, 1), SIM_RULE_MODIFIER},
        {UMAD_SM_ATTR_VL_ARB_TABLE, OPA_ONE | opa_modifier(OPA_MOD_SECTION, 4), SIM_RULE_MODIFIER},
        {OPA_ATTR_PORT_STATE_INFO, 2 * OPA_ONE + 48, SIM_RULE_BEYOND_CAPACITY},
        {UMAD_SM_ATTR_LINEAR_FT, 2 * OPA_ONE + 767, SIM_RULE_BEYOND_CAPACITY},
        {UMAD_SM_ATTR_MCAST_FT, OPA_ONE + 1024, SIM_RULE_BEYOND_CAPACITY},
        {UMAD_SM_ATTR_MCAST_FT, OPA_ONE | opa_modifier(OPA_MOD_MFT_POSITION, 1),
         SIM_RULE_BEYOND_CAPACITY},
        {UMAD_SM_ATTR_PKEY_TABLE, 2 * OPA_ONE, SIM_RULE_BEYOND_CAPACITY},
        {OPA_ATTR_SC_TO_SC, OPA_ONE + 1, SIM_RULE_BEYOND_CAPACITY},
    };
    struct opa_lab *opa = *state;

    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        opa_expect_refusal(opa, opa_get(opa, opa->lab->s1, cases[i].attribute, cases[i].modifier),
                           NO_RULE);
        opa_expect_refusal(opa, opa_set(opa, opa->lab->s1, cases[i].attribute, cases[i].modifier),
                           cases[i].rule);
    }
    opa_expect_refusal(opa, opa_set(opa, opa->lab->h2a, OPA_ATTR_PORT_STATE_INFO, 2 * OPA_ONE),
                       SIM_RULE_BEYOND_CAPACITY);
    assert_int_equal(opa_set(opa, opa->lab->h3, UMAD_SM_ATTR_LINEAR_FT, OPA_ONE),
                     UMAD_STATUS_ATTR_NOT_SUPPORTED);
    lab_expect_rule(opa->lab, SIM_RULE_UNSUPPORTED_SET);
    opa_expect_refusal(
        opa,
        opa_get(opa, opa->lab->h3, OPA_ATTR_CABLE_INFO,
                opa_modifier(OPA_MOD_CABLE_ADDRESS, 127) | opa_modifier(OPA_MOD_CABLE_LAST, 1)),
        NO_RULE);
}

/* Returns where the next segment goes. */
static uint8_t *put_segment(uint8_t *segment, uint16_t attribute, uint32_t modifier, size_t size)
{
    memset(segment, 0, OPA_SEGMENT_DATA);
    ib_put(segment, OPA_SEGMENT_ATTRIBUTE, attribute);
    ib_put(segment, OPA_SEGMENT_WORDS, opa_padded(size) / OPA_ALIGNMENT);
    ib_put(segment, OPA_SEGMENT_MODIFIER, modifier);
    return segment + OPA_SEGMENT_DATA + opa_padded(size);
}

static void an_aggregate_is_served_up_to_its_first_failure(void **state)
{
    struct opa_lab *opa = *state;
    uint8_t *second = put_segment(opa->data, UMAD_SM_ATTR_NODE_DESC, 0, FABRIC_DESCRIPTION_SIZE);
    uint8_t *third = put_segment(second, UMAD_SM_ATTR_PORT_INFO, OPA_ONE + 7, OPA_PORT_INFO_SIZE);
    uint8_t *end = put_segment(third, UMAD_SM_ATTR_NODE_INFO, 0, OPA_NODE_INFO_SIZE);

    opa->sent = (size_t)(third - opa->data) + OPA_SEGMENT_DATA;
    assert_int_equal(opa_get(opa, opa->lab->s2, OPA_ATTR_AGGREGATE, 3), 0);
    assert_int_equal(opa->received, end - opa->data);
    assert_string_equal(opa->data + OPA_SEGMENT_DATA, "S2");
    assert_int_equal(ib_get(second + OPA_SEGMENT_DATA, OPA_PORT_NEIGHBOR_PORT), 7);
    assert_int_equal(ib_get(third + OPA_SEGMENT_DATA, OPA_NODE_TYPE), FABRIC_SWITCH);

    ib_put(second, OPA_SEGMENT_MODIFIER, 0);
    assert_int_equal(opa_get(opa, opa->lab->h3, OPA_ATTR_AGGREGATE, 3), LAB_REFUSED);
    assert_false(ib_get(second, OPA_SEGMENT_ERROR));
    assert_int_equal(ib_get(third + OPA_SEGMENT_DATA, OPA_NODE_TYPE), 0);
    ib_put(second, OPA_SEGMENT_ATTRIBUTE, UNKNOWN_ATTRIBUTE);
    assert_int_equal(opa_get(opa, opa->lab->h3, OPA_ATTR_AGGREGATE, 3),
                     UMAD_STATUS_ATTR_NOT_SUPPORTED);
    assert_true(ib_get(second, OPA_SEGMENT_ERROR));
    lab_expect_no_rule(opa->lab);
}

static void an_aggregate_must_hold_its_segments(void **state)
{
    struct opa_lab *opa = *state;
    fabric_port_id to = opa->lab->s1;
    uint8_t *next = opa->data;

    opa_expect_refusal(opa, opa_get(opa, to, OPA_ATTR_AGGREGATE, 0), SIM_RULE_AGGREGATE);
    opa_expect_refusal(opa, opa_get(opa, to, OPA_ATTR_AGGREGATE, 1), SIM_RULE_AGGREGATE);
    put_segment(opa->data, OPA_ATTR_SL_TO_SC, 0, OPA_ALIGNMENT);
    opa_expect_refusal(opa, opa_set(opa, to, OPA_ATTR_AGGREGATE, 1), SIM_RULE_MODIFIER);
    for (unsigned port = 1; port <= 8; port++) {
        opa->sent = (size_t)(next - opa->data) + OPA_SEGMENT_DATA;
        next = put_segment(next, UMAD_SM_ATTR_PORT_INFO, OPA_ONE + port, OPA_PORT_INFO_SIZE);
    }
    assert_int_equal(opa_get(opa, to, OPA_ATTR_AGGREGATE, 7), 0);
    opa_expect_refusal(opa, opa_get(opa, to, OPA_ATTR_AGGREGATE, 8), SIM_RULE_AGGREGATE);
}

static void sm_info_goes_up_only_with_issm(void **state)
{
    struct opa_lab *opa = *state;
    struct sim_client *other = sim_open(opa->sim, opa->lab->h3);

    sim_register(other,
                 &(struct sim_registration){UMAD_CLASS_SUBN_DIRECTED_ROUTE, OPA_CLASS_VERSION,
                                            .methods = {1 << UMAD_METHOD_SET}});
    assert_int_equal(opa_set(opa, opa->lab->h3, UMAD_SM_ATTR_SM_INFO, 1),
                     UMAD_STATUS_ATTR_NOT_SUPPORTED);
    sim_hold_issm(other, true);
    assert_int_equal(opa_set(opa, opa->lab->h3, UMAD_SM_ATTR_SM_INFO, 1), LAB_NO_ANSWER);

    struct sim_message *request = sim_receive(other);
    assert_int_equal(request->address.pkey_index, OPA_FULL_INDEX);
    free(request);
    lab_expect_no_rule(opa->lab);
}

static struct sim_message *expect_trap(const struct opa_lab *opa, unsigned number,
                                       fabric_port_id from)
{
    struct sim_message *trap = lab_await(opa->lab, opa->lab->client);

    assert_non_null(trap);
    assert_int_equal(trap->length, OPA_LID_ROUTED_DATA + OPA_NOTICE_SIZE);
    assert_int_equal(trap->address.pkey_index, OPA_LIMITED_INDEX);
    assert_int_equal(ib_get(trap->mad + OPA_LID_ROUTED_DATA, IB_NOTICE_TRAP), number);
    assert_int_equal(ib_get(trap->mad + OPA_LID_ROUTED_DATA, OPA_NOTICE_ISSUER_LID),
                     lab_lid(opa->lab, from));
    return trap;
}

static void a_trap_repeats_until_repressed_with_the_full_key(void **state)
{
    struct opa_lab *opa = *state;
    const struct lab *lab = opa->lab;

    sim_unlink(opa->sim, lab->h3);

    struct sim_message *trap = expect_trap(opa, UMAD_SM_LINK_STATE_CHANGED_TRAP, lab->s2);
    assert_int_equal(ib_get(trap->mad + OPA_LID_ROUTED_DATA, OPA_TRAP_LID), lab_lid(lab, lab->s2));
    ib_put(trap->mad, IB_MAD_METHOD, UMAD_METHOD_TRAP_REPRESS);
    sim_send(lab->client, opa->lid_routed, &trap->address, trap->mad, trap->length, 0, 0);
    lab_expect_rule(lab, SIM_RULE_SMP_PKEY);
    free(expect_trap(opa, UMAD_SM_LINK_STATE_CHANGED_TRAP, lab->s2));
    trap->address.pkey_index = OPA_FULL_INDEX;
    sim_send(lab->client, opa->lid_routed, &trap->address, trap->mad, trap->length, 0, 0);
    assert_null(lab_await(lab, lab->client));
    free(trap);
}

static void an_hfi_traps_only_while_active(void **state)
{
    struct opa_lab *opa = *state;
    struct lab *lab = opa->lab;

    lab_plant_lids_and_routes(lab);
    lab_plant(lab, lab->h3, IB_PORT_M_KEY, 7);
    lab->m_key = 8;
    assert_int_equal(opa_set_states(opa, lab->h3, 0, 0), LAB_NO_ANSWER);
    assert_null(lab_await(lab, lab->client));
    lab_plant(lab, lab->h3, IB_PORT_STATE, FABRIC_ACTIVE);

    struct sim_message *trap = expect_trap(opa, UMAD_SM_BAD_MKEY_TRAP, lab->h3);
    assert_int_equal(ib_get(trap->mad + OPA_LID_ROUTED_DATA, OPA_TRAP256_M_KEY), 8);
    free(trap);
}

static void a_short_answer_from_the_sa_is_no_answer(void **state)
{
    struct opa_lab *opa = *state;
    struct sim_client *client = opa->lab->client;
    int agent = lab_sa_agent(client, true, true);
    struct sim_verdict verdict;

    sim_hold_issm(client, true);
    sim_survey(opa->sim, UINT64_MAX);
    while (!sim_survey_done(opa->sim)) {
        struct sim_message *request = lab_await_response(opa->lab);

        ib_put(request->mad, IB_MAD_BASE_VERSION, OPA_BASE_VERSION);
        ib_put(request->mad, IB_MAD_METHOD, UMAD_METHOD_GET_RESP);
        sim_send(client, agent, &request->address, request->mad, IB_SA_DATA, 0, 0);
        free(request);
        lab_wait(opa->lab, CS_MS);
    }
    sim_judge(opa->sim, 0, &verdict);
    assert_int_not_equal(verdict.problems[SIM_PROBLEM_SA_FAILED].count, 0);
}

/* Under a sanitizer, this finds any modifier or segment that reaches outside a table. */
static void random_requests_get_answers_of_a_valid_length(void **state)
{
    struct cs_random random = {1};
    struct opa_lab *opa = *state;
    unsigned accepted = 0;

    sim_options(opa->sim)->reset_loses_reply = true;
    for (unsigned round = 0; round < 20000; round++) {
        uint64_t bits = cs_random_next(&random);
        uint16_t attribute = (uint16_t)((bits & 1 ? 0x80 : 0x10) + cs_random_below(&random, 0x23));
        uint32_t modifier = (uint32_t)(cs_random_next(&random) & cs_random_next(&random) >> 32 &
                                       (bits & 2 ? 0x03d71f3f : UINT32_MAX));
        fabric_port_id to = bits & 4 ? opa->lab->s1 : opa->lab->h1;

        for (size_t i = 0; i < 2 * OPA_VL_ARBITRATION_SIZE; i++)
            opa->data[i] = (uint8_t)cs_random_next(&random);
        if (attribute == UMAD_SM_ATTR_PORT_INFO || attribute == UMAD_SM_ATTR_PKEY_TABLE ||
            attribute == OPA_ATTR_PORT_STATE_INFO)
            to = opa->lab->h3; /* they would cut the lab off */
        if (attribute == OPA_ATTR_AGGREGATE)
            ib_put(opa->data, OPA_SEGMENT_ATTRIBUTE, 0x81 + cs_random_below(&random, 6));
        opa->sent = cs_random_below(&random, OPA_MAD_SIZE - OPA_DIRECTED_DATA);
        accepted += (bits & 8 ? opa_set : opa_get)(opa, to, attribute, modifier) == 0;
        assert_int_equal(opa->received % OPA_ALIGNMENT, 0);
    }
    assert_in_range(accepted, 100, 19000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        OPA_TEST(lengths_follow_the_attribute),
        OPA_TEST(infiniband_format_gets_only_node_info),
        OPA_TEST(smps_need_a_management_key),
        OPA_TEST(the_full_key_comes_and_goes_with_mgmt_allowed),
        OPA_TEST(lid_routes_and_mixed_routes_work_in_init),
        OPA_TEST(each_bad_modifier_is_refused),
        OPA_TEST(an_aggregate_is_served_up_to_its_first_failure),
        OPA_TEST(an_aggregate_must_hold_its_segments),
        OPA_TEST(sm_info_goes_up_only_with_issm),
        RUNNING_OPA_TEST(a_trap_repeats_until_repressed_with_the_full_key),
        OPA_TEST(an_hfi_traps_only_while_active),
        RUNNING_OPA_TEST(a_short_answer_from_the_sa_is_no_answer),
        OPA_TEST(random_requests_get_answers_of_a_valid_length),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
