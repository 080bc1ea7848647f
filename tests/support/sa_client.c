#include "tests/support/sa_client.h"

#include "opa/wire.h"

enum {
    TIMEOUT_MS = 50,
};

static struct sa_client open_client(struct rig *rig, const char *node, bool wide)
{
    const struct sim_registration registration = {
        UMAD_CLASS_SUBN_ADM, wide ? OPA_CLASS_VERSION : UMAD_SA_CLASS_VERSION, .rmpp = true,
        .methods = {1ULL << UMAD_METHOD_REPORT}};
    struct sa_client client = {
        .rig = rig, .wide = wide, .port = fabric_end_port_of(rig->fabric, rig_port(rig, node, 1))};

    if (rig->family == &opa_omni_path)
        client.pkey_index = OPA_LIMITED_INDEX;
    client.qp = sim_open_qp(rig->sim, client.port, SA_CLIENT_QP + wide);
    client.agent = sim_register(client.qp, &registration);
    assert_true(client.agent >= 0);
    return client;
}

struct sa_client sa_client_on(struct rig *rig, const char *node)
{
    return open_client(rig, node, false);
}

struct sa_client sa_client_in_opa_format_on(struct rig *rig, const char *node)
{
    return open_client(rig, node, true);
}

void sa_client_send(struct sa_client *client, uint8_t method, uint16_t attribute,
                    uint64_t components)
{
    uint8_t mad[IB_MAD_SIZE] = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                                method};
    struct sim_address sa = {
        .lid = ib_get(sim_port_info(client->rig->sim, client->port), IB_PORT_SM_LID),
        .qpn = SA_QP,
        .pkey_index = client->pkey_index};

    if (client->names_rmpp) {
        ib_put(mad, IB_RMPP_VERSION, UMAD_RMPP_VERSION);
        ib_put(mad, IB_RMPP_TYPE, SA_RMPP_TYPE_DATA);
    }
    if (client->wide) {
        ib_put(mad, IB_MAD_BASE_VERSION, OPA_BASE_VERSION);
        ib_put(mad, IB_MAD_CLASS_VERSION, OPA_CLASS_VERSION);
    }
    ib_put(mad, IB_MAD_TID_LOW, ++client->tid);
    ib_put(mad, IB_MAD_ATTRIBUTE, attribute);
    ib_put(mad, IB_MAD_MODIFIER, client->modifier);
    ib_put(mad, IB_SA_KEY, client->key);
    ib_put(mad, IB_SA_ATTRIBUTE_OFFSET, client->attribute_offset);
    ib_put(mad, IB_SA_COMPONENT_MASK, components);
    memcpy(mad + IB_SA_DATA, client->wanted, sizeof(client->wanted));
    assert_int_equal(sim_send(client->qp, client->agent, &sa, mad, sizeof(mad), TIMEOUT_MS, 0), 0);
}

uint16_t call(struct sa_client *client, uint8_t method, uint16_t attribute, uint64_t components)
{
    struct sim_message *reply;

    sa_client_send(client, method, attribute, components);
    while (!(reply = sim_receive(client->qp)))
        rig_run(client->rig, CS_MS / 10);
    assert_int_equal(ib_get(reply->mad, IB_MAD_TID_LOW), client->tid);

    uint16_t status = reply->status ? CALL_NO_REPLY : ib_get(reply->mad, IB_MAD_STATUS);
    client->count = 0;
    client->length = reply->length;
    memcpy(client->reply, reply->mad, CS_MIN(reply->length, sizeof(client->reply)));
    if (!status) {
        size_t length = reply->length - IB_SA_DATA;

        client->size = ib_get(reply->mad, IB_SA_ATTRIBUTE_OFFSET) * SA_RECORD_ALIGNMENT;
        client->count = ib_get(reply->mad, IB_RMPP_FLAGS) ? length / client->size : 1;
        memcpy(client->records, reply->mad + IB_SA_DATA, CS_MIN(length, sizeof(client->records)));
    }
    free(reply);
    return status;
}

size_t count_records_or_fail(struct sa_client *client, uint16_t attribute, uint64_t components)
{
    assert_int_equal(call(client, GET_TABLE, attribute, components), 0);
    return client->count;
}

bool take_report(struct sa_client *client, cs_time patience, uint8_t notice[SA_TRAP_SIZE])
{
    cs_time end = sim_now(client->rig->sim) + patience;
    struct sim_message *report;

    while (!(report = sim_receive(client->qp))) {
        if (sim_now(client->rig->sim) >= end)
            return false;
        rig_run(client->rig, CS_MS / 10);
    }
    assert_int_equal(ib_get(report->mad, IB_MAD_BASE_VERSION),
                     client->wide ? OPA_BASE_VERSION : UMAD_BASE_VERSION);
    assert_int_equal(ib_get(report->mad, IB_MAD_METHOD), UMAD_METHOD_REPORT);
    assert_int_equal(ib_get(report->mad, IB_MAD_ATTRIBUTE), UMAD_ATTR_NOTICE);
    assert_int_equal(report->address.pkey_index, client->pkey_index);
    memcpy(notice, report->mad + IB_SA_DATA, SA_TRAP_SIZE);
    ib_put(report->mad, IB_MAD_METHOD, UMAD_METHOD_REPORT_RESP);
    assert_int_equal(
        sim_send(client->qp, client->agent, &report->address, report->mad, IB_MAD_SIZE, 0, 0), 0);
    free(report);
    return true;
}

uint64_t guid_of(const struct rig *rig, const char *node)
{
    return fabric_port(rig->fabric, fabric_end_port_of(rig->fabric, rig_port(rig, node, 1)))->guid;
}

uint16_t lid_of(struct rig *rig, const char *node)
{
    return ib_get(sim_port_info(rig->sim, fabric_end_port_of(rig->fabric, rig_port(rig, node, 1))),
                  IB_PORT_LID);
}

uint64_t sa_counted(const struct rig *rig, const char *outcome)
{
    return *cs_counters_get(rig->managers[0]->env.counters, "sa.%s", outcome);
}
