/* The agent by which a real kernel takes the place of the simulated one. */
#include "tests/support/sim_lab.h"

#include <stdlib.h>

#define KERNELS_TID UINT64_C(0x1234567800000042)

static int open_wire(struct sim_client *client)
{
    return sim_register(client, &(struct sim_registration){.mgmt_class = SIM_WIRE_CLASS});
}

static void a_request_and_its_response_keep_their_transaction_id(void **state)
{
    struct lab *lab = *state;
    struct sim_client *kernel = sim_open(lab->sim, lab->h3);
    struct sim_address to = {.lid = lab_lid(lab, lab->s1)};
    uint8_t mad[IB_MAD_SIZE];

    lab_header(lab, mad, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO);
    ib_put(mad, IB_MAD_TID, KERNELS_TID);
    assert_int_equal(sim_send(kernel, open_wire(kernel), &to, mad, sizeof(mad), 0, 0), 0);

    struct sim_message *response = lab_await(lab, kernel);
    assert_non_null(response);
    assert_int_equal(ib_get(response->mad, IB_MAD_TID), KERNELS_TID);
    assert_int_equal(ib_get(response->mad, IB_MAD_METHOD), UMAD_METHOD_GET_RESP);
    assert_int_equal(response->address.qpn, 0);
    free(response);
    lab_expect_no_rule(lab);
}

static void the_wire_gets_requests_of_any_class_but_not_the_firmwares(void **state)
{
    struct lab *lab = *state;
    struct sim_client *kernel = sim_open(lab->sim, lab->h3);
    struct sim_address to = {.lid = lab_lid(lab, lab->h3), .qpn = 1};
    int asker = lab_sa_agent(lab->client, false, false);
    uint8_t mad[IB_MAD_SIZE];

    assert_int_equal(open_wire(kernel), 0);
    assert_int_equal(lab_get(lab, lab->h3, UMAD_SM_ATTR_NODE_INFO, 0), 0);
    assert_null(sim_receive(kernel));

    lab_header(lab, mad, UMAD_CLASS_SUBN_ADM, UMAD_METHOD_GET, UMAD_SA_ATTR_NODE_REC);
    assert_int_equal(sim_send(lab->client, asker, &to, mad, sizeof(mad), LAB_TIMEOUT_MS, 0), 0);

    struct sim_message *request = lab_await(lab, kernel);
    assert_non_null(request);
    assert_int_equal(request->address.qpn, 1);
    assert_int_equal(request->address.lid, lab_lid(lab, lab->h1));
    free(request);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        RUNNING_LAB_TEST(a_request_and_its_response_keep_their_transaction_id),
        RUNNING_LAB_TEST(the_wire_gets_requests_of_any_class_but_not_the_firmwares),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
