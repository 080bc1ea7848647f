/* RMPP between the simulated kernel and a program that does it itself, in both MAD formats. */
#include "sim/model/rmpp.h"
#include "tests/support/sim_opa_lab.h"

#include <stdlib.h>
#include <string.h>

enum {
    RECORD = 8,
    SEGMENTS = 70, /* more than the kernel's window */
    LAST_DATA = 3 * RECORD,
    SA_HEADER = IB_SA_DATA - SIM_RMPP_HEADER_END,
};

/* A GetTable from H3 that has reached H1, of which exactly one leaves RMPP to the kernel. */
struct talk {
    struct lab *lab;
    struct sim_client *asker;
    int asker_agent, server_agent;
    struct sim_address back;
    size_t each; /* bytes of data in a segment */
    uint8_t header[IB_SA_DATA];
};

static struct talk ask(struct lab *lab, uint8_t base_version, bool server_has_rmpp)
{
    struct talk talk = {.lab = lab,
                        .asker = sim_open(lab->sim, lab->h3),
                        .server_agent = lab_sa_agent(lab->client, true, server_has_rmpp),
                        .each = (base_version == 1 ? IB_MAD_SIZE : OPA_MAD_SIZE) - IB_SA_DATA};
    struct sim_address to = {.lid = lab_lid(lab, lab->h1), .qpn = 1};
    uint8_t mad[IB_MAD_SIZE];

    talk.asker_agent = lab_sa_agent(talk.asker, false, !server_has_rmpp);
    lab_header(lab, mad, UMAD_CLASS_SUBN_ADM, UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_NODE_REC);
    ib_put(mad, IB_MAD_BASE_VERSION, base_version);
    assert_int_equal(sim_send(talk.asker, talk.asker_agent, &to, mad, IB_SA_DATA, 60000, 0), 0);

    struct sim_message *request = lab_await(lab, lab->client);
    talk.back = request->address;
    memcpy(talk.header, request->mad, IB_SA_DATA);
    free(request);
    ib_put(talk.header, IB_MAD_METHOD, UMAD_SA_METHOD_GET_TABLE_RESP);
    ib_put(talk.header, IB_SA_ATTRIBUTE_OFFSET, RECORD / 8);
    ib_put(talk.header, IB_RMPP_VERSION, UMAD_RMPP_VERSION);
    ib_put(talk.header, IB_RMPP_TYPE, SIM_RMPP_DATA);
    ib_put(talk.header, IB_RMPP_FLAGS, UMAD_RMPP_FLAG_ACTIVE);
    return talk;
}

static void hang_up(const struct talk *talk)
{
    sim_close(talk->asker);
    sim_unregister(talk->lab->client, talk->server_agent);
}

/* Always padded to full size, with its own number as data. 'last_data' is 0 if more follow. */
static void send_segment(const struct talk *talk, unsigned number, size_t last_data)
{
    uint8_t mad[OPA_MAD_SIZE];

    memset(mad, (int)number, sizeof(mad));
    memcpy(mad, talk->header, IB_SA_DATA);
    ib_put(mad, IB_RMPP_FLAGS,
           UMAD_RMPP_FLAG_ACTIVE | (number == 1 ? SIM_RMPP_FIRST : 0) |
               (last_data ? SIM_RMPP_LAST : 0));
    ib_put(mad, SIM_RMPP_SEGMENT, number);
    ib_put(mad, SIM_RMPP_PAYLOAD_LENGTH, last_data ? last_data + SA_HEADER : 0);
    assert_int_equal(sim_send(talk->lab->client, talk->server_agent, &talk->back, mad,
                              IB_SA_DATA + talk->each, 0, 0),
                     0);
}

static void expect_ack(const struct talk *talk, unsigned number, unsigned window_end)
{
    struct sim_message *ack = lab_await(talk->lab, talk->lab->client);

    assert_non_null(ack);
    assert_int_equal(ib_get(ack->mad, IB_RMPP_TYPE), SIM_RMPP_ACK);
    assert_int_equal(ib_get(ack->mad, SIM_RMPP_SEGMENT), number);
    assert_int_equal(ib_get(ack->mad, SIM_RMPP_WINDOW_END), window_end);
    free(ack);
}

static void join_segments(struct lab *lab, uint8_t base_version)
{
    struct talk talk = ask(lab, base_version, false);

    send_segment(&talk, 1, 0);
    expect_ack(&talk, 1, 65);
    send_segment(&talk, 1, 0);
    expect_ack(&talk, 1, 65);
    for (unsigned number = 66; number > 1; number--)
        send_segment(&talk, number, 0);
    expect_ack(&talk, 65, 129);
    assert_null(sim_receive(talk.asker));
    for (unsigned number = 66; number <= SEGMENTS; number++)
        send_segment(&talk, number, number == SEGMENTS ? LAST_DATA : 0);
    expect_ack(&talk, SEGMENTS, 129);

    struct sim_message *table = sim_receive(talk.asker);
    assert_int_equal(table->length, IB_SA_DATA + (SEGMENTS - 1) * talk.each + LAST_DATA);
    for (size_t i = 0; i < table->length - IB_SA_DATA; i++)
        assert_int_equal(table->mad[IB_SA_DATA + i], i / talk.each + 1);
    free(table);
    lab_expect_no_rule(lab);
    hang_up(&talk);
}

static void the_kernel_joins_a_programs_segments(void **state)
{
    const struct opa_lab *opa = *state;

    join_segments(opa->lab, UMAD_BASE_VERSION);
    join_segments(opa->lab, OPA_BASE_VERSION);
}

/* Takes segment 'number' and, if 'window_end' is not 0, acknowledges it. */
static void take_segment(const struct talk *talk, unsigned number, unsigned window_end)
{
    struct sim_message *segment = lab_await(talk->lab, talk->asker);
    uint8_t *mad = segment->mad;

    assert_int_equal(segment->length, IB_SA_DATA + talk->each);
    assert_int_equal(ib_get(mad, SIM_RMPP_SEGMENT), number);
    assert_int_equal(mad[IB_SA_DATA], number);
    if (ib_get(mad, IB_RMPP_FLAGS) & SIM_RMPP_LAST)
        assert_int_equal(ib_get(mad, SIM_RMPP_PAYLOAD_LENGTH), LAST_DATA + SA_HEADER);
    ib_put(mad, IB_MAD_METHOD, UMAD_SA_METHOD_GET_TABLE);
    ib_put(mad, IB_RMPP_TYPE, SIM_RMPP_ACK);
    ib_put(mad, SIM_RMPP_WINDOW_END, window_end);
    if (window_end)
        assert_int_equal(
            sim_send(talk->asker, talk->asker_agent, &segment->address, mad, IB_SA_DATA, 0, 0), 0);
    free(segment);
}

static void cut_transfer(struct lab *lab, uint8_t base_version)
{
    struct talk talk = ask(lab, base_version, true);
    size_t data = 3 * talk.each + LAST_DATA;
    uint8_t table[4 * OPA_MAD_SIZE];

    memcpy(table, talk.header, IB_SA_DATA);
    for (size_t i = 0; i < data; i++)
        table[IB_SA_DATA + i] = (uint8_t)(i / talk.each + 1);
    assert_int_equal(
        sim_send(lab->client, talk.server_agent, &talk.back, table, IB_SA_DATA + data, 0, 0), 0);
    take_segment(&talk, 1, 3);
    take_segment(&talk, 2, 0);
    take_segment(&talk, 3, 9);
    take_segment(&talk, 4, 9);
    assert_null(lab_await(lab, lab->client));
    assert_null(sim_receive(talk.asker));
    lab_expect_no_rule(lab);
    hang_up(&talk);
}

static void the_kernel_cuts_a_transfer_as_a_program_acknowledges(void **state)
{
    const struct opa_lab *opa = *state;

    cut_transfer(opa->lab, UMAD_BASE_VERSION);
    cut_transfer(opa->lab, OPA_BASE_VERSION);
}

static void a_programs_framing_is_checked(void **state)
{
    struct talk talk = ask(*state, UMAD_BASE_VERSION, false);

    ib_put(talk.header, IB_RMPP_TYPE, 0);
    send_segment(&talk, 1, RECORD);
    lab_wait(talk.lab, CS_MS);
    lab_expect_rule(talk.lab, SIM_RULE_RMPP_FRAMING);
    ib_put(talk.header, IB_RMPP_TYPE, SIM_RMPP_DATA);
    ib_put(talk.header, IB_RMPP_VERSION, 0);
    send_segment(&talk, 1, RECORD);
    lab_wait(talk.lab, CS_MS);
    lab_expect_rule(talk.lab, SIM_RULE_RMPP_FRAMING);
    ib_put(talk.header, IB_RMPP_VERSION, UMAD_RMPP_VERSION);
    send_segment(&talk, 1, RECORD + 1);
    lab_wait(talk.lab, CS_MS);
    lab_expect_rule(talk.lab, SIM_RULE_RMPP_FRAMING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNNING_OPA_TEST(the_kernel_joins_a_programs_segments),
        RUNNING_OPA_TEST(the_kernel_cuts_a_transfer_as_a_program_acknowledges),
        RUNNING_LAB_TEST(a_programs_framing_is_checked),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
