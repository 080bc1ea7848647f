#include "tests/support/caller.h"

#include "opa/wire.h"

enum {
    TIMEOUT_MS = 50,
};

static struct caller open_caller(struct rig *rig, const char *node, bool wide)
{
    const struct sim_registration registration = {
        UMAD_CLASS_SUBN_ADM, wide ? OPA_CLASS_VERSION : UMAD_SA_CLASS_VERSION, .rmpp = true,
        .methods = {1ULL << UMAD_METHOD_REPORT}};
    struct caller caller = {
        .rig = rig, .wide = wide, .port = fabric_end_port_of(rig->fabric, rig_port(rig, node, 1))};

    if (rig->family == &opa_omni_path)
        caller.pkey_index = OPA_LIMITED_INDEX;
    caller.client = sim_open_qp(rig->sim, caller.port, CALLER_QP + wide);
    caller.agent = sim_register(caller.client, &registration);
    assert_true(caller.agent >= 0);
    return caller;
}

struct caller caller_on(struct rig *rig, const char *node)
{
    return open_caller(rig, node, false);
}

struct caller wide_caller_on(struct rig *rig, const char *node)
{
    return open_caller(rig, node, true);
}

void caller_send(struct caller *caller, uint8_t method, uint16_t attribute, uint64_t components)
{
    uint8_t mad[IB_MAD_SIZE] = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                                method};
    struct sim_address sa = {
        .lid = ib_get(sim_port_info(caller->rig->sim, caller->port), IB_PORT_SM_LID),
        .qpn = SA_QP,
        .pkey_index = caller->pkey_index};

    if (caller->names_rmpp) {
        ib_put(mad, IB_RMPP_VERSION, UMAD_RMPP_VERSION);
        ib_put(mad, IB_RMPP_TYPE, SA_RMPP_TYPE_DATA);
    }
    if (caller->wide) {
        ib_put(mad, IB_MAD_BASE_VERSION, OPA_BASE_VERSION);
        ib_put(mad, IB_MAD_CLASS_VERSION, OPA_CLASS_VERSION);
    }
    ib_put(mad, IB_MAD_TID_LOW, ++caller->tid);
    ib_put(mad, IB_MAD_ATTRIBUTE, attribute);
    ib_put(mad, IB_MAD_MODIFIER, caller->modifier);
    ib_put(mad, IB_SA_KEY, caller->key);
    ib_put(mad, IB_SA_ATTRIBUTE_OFFSET, caller->attribute_offset);
    ib_put(mad, IB_SA_COMPONENT_MASK, components);
    memcpy(mad + IB_SA_DATA, caller->wanted, sizeof(caller->wanted));
    assert_int_equal(sim_send(caller->client, caller->agent, &sa, mad, sizeof(mad), TIMEOUT_MS, 0),
                     0);
}

uint16_t call(struct caller *caller, uint8_t method, uint16_t attribute, uint64_t components)
{
    struct sim_message *reply;

    caller_send(caller, method, attribute, components);
    while (!(reply = sim_receive(caller->client)))
        rig_run(caller->rig, CS_MS / 10);
    assert_int_equal(ib_get(reply->mad, IB_MAD_TID_LOW), caller->tid);

    uint16_t status = reply->status ? CALL_NO_REPLY : ib_get(reply->mad, IB_MAD_STATUS);
    caller->count = 0;
    caller->length = reply->length;
    memcpy(caller->reply, reply->mad, CS_MIN(reply->length, sizeof(caller->reply)));
    if (!status) {
        size_t length = reply->length - IB_SA_DATA;

        caller->size = ib_get(reply->mad, IB_SA_ATTRIBUTE_OFFSET) * SA_RECORD_ALIGNMENT;
        caller->count = ib_get(reply->mad, IB_RMPP_FLAGS) ? length / caller->size : 1;
        memcpy(caller->records, reply->mad + IB_SA_DATA, CS_MIN(length, sizeof(caller->records)));
    }
    free(reply);
    return status;
}

size_t count_records(struct caller *caller, uint16_t attribute, uint64_t components)
{
    assert_int_equal(call(caller, GET_TABLE, attribute, components), 0);
    return caller->count;
}

bool take_report(struct caller *caller, cs_time patience, uint8_t notice[SA_TRAP_SIZE])
{
    cs_time end = sim_now(caller->rig->sim) + patience;
    struct sim_message *report;

    while (!(report = sim_receive(caller->client))) {
        if (sim_now(caller->rig->sim) >= end)
            return false;
        rig_run(caller->rig, CS_MS / 10);
    }
    assert_int_equal(ib_get(report->mad, IB_MAD_BASE_VERSION),
                     caller->wide ? OPA_BASE_VERSION : UMAD_BASE_VERSION);
    assert_int_equal(ib_get(report->mad, IB_MAD_METHOD), UMAD_METHOD_REPORT);
    assert_int_equal(ib_get(report->mad, IB_MAD_ATTRIBUTE), UMAD_ATTR_NOTICE);
    assert_int_equal(report->address.pkey_index, caller->pkey_index);
    memcpy(notice, report->mad + IB_SA_DATA, SA_TRAP_SIZE);
    ib_put(report->mad, IB_MAD_METHOD, UMAD_METHOD_REPORT_RESP);
    assert_int_equal(
        sim_send(caller->client, caller->agent, &report->address, report->mad, IB_MAD_SIZE, 0, 0),
        0);
    free(report);
    return true;
}

uint64_t guid_of(const struct rig *rig, const char *node)
{
    return rig->fabric->ports[fabric_end_port_of(rig->fabric, rig_port(rig, node, 1))].guid;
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
