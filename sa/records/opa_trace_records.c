/* Omni-Path's TraceRecord: the nodes on the route of one path, in order. */
#include "fabric/walk.h"
#include "sa/records/path.h"
#include "sa/records/query.h"
#include "sa/wire/opa_wire.h"

#include <byteswap.h>

enum {
    GENERATION = 0xff /* of the ids, which never change here */
};

/* A host is known by its port's GUID, and a switch's ports by their numbers. */
static void emit_node(struct sa_query *query, fabric_port_id entry, fabric_port_id exit)
{
    const struct fabric *fabric = query->view->fabric;
    const struct fabric_node *node = fabric_node_of(fabric, entry);
    bool is_switch = fabric_is_switch(node);
    uint8_t record[SA_OPA_TRACE_SIZE] = {0};

    ib_put(record, SA_TRACE_GENERATION, GENERATION);
    ib_put(record, SA_TRACE_NODE_TYPE, node->info.type);
    ib_put(record, SA_TRACE_ENTRY, is_switch ? fabric->ports[entry].number : 0);
    ib_put(record, SA_TRACE_EXIT, is_switch ? fabric->ports[exit].number : 0);
    ib_put(record, SA_TRACE_NODE, bswap_64(node->info.guid ^ SA_TRACE_DISGUISE));
    ib_put(record, SA_TRACE_CHASSIS, node->info.system_guid ^ SA_TRACE_DISGUISE);
    ib_put(record, SA_TRACE_ENTRY_ID,
           (is_switch ? 0 : fabric->ports[entry].guid) ^ SA_TRACE_DISGUISE);
    ib_put(record, SA_TRACE_EXIT_ID, SA_TRACE_DISGUISE);
    sa_emit(query, record);
}

/* The request holds a PathRecord, in InfiniBand's format. */
static uint16_t trace_path(struct sa_query *query)
{
    const struct fabric *fabric = query->view->fabric;
    struct sa_path_end from;
    struct sa_path_end to;
    struct fabric_trace trace;
    uint16_t status = sa_find_path_ends(query, &from, &to);

    if (status)
        return status;
    if (!fabric_trace(fabric, from.port, to.lid, &trace))
        return SA_STATUS(NO_RECORDS);

    fabric_port_id entry = from.port;
    for (unsigned hop = 0; hop < trace.hops; hop++) {
        emit_node(query, entry, trace.exits[hop]);
        entry = fabric->ports[trace.exits[hop]].peer;
    }
    emit_node(query, entry, to.port);
    return UMAD_STATUS_SUCCESS;
}

const struct sa_kind sa_opa_trace_kind = {
    UMAD_SA_ATTR_TRACE_REC, &sa_opa_trace_layout, .open = trace_path,
    .only_method = UMAD_SA_METHOD_GET_TRACE_TABLE, .managers_only = true};
