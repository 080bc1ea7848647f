#include "sa/records/query.h"

#include "cs/alloc.h"
#include "fabric/walk.h"

#include <stdlib.h>
#include <string.h>

/* In a GID, this with a LID in its low bits may stand for the GUID. */
#define OPA_LID_GUID (UINT64_C(0x00066a) << 40)

enum {
    MIB_SHIFT = 20,
    LIDS_AHEAD = 8,
};

static bool is_table(uint8_t method)
{
    return method == UMAD_SA_METHOD_GET_TABLE || method == UMAD_SA_METHOD_GET_MULTI ||
           method == UMAD_SA_METHOD_GET_TRACE_TABLE;
}

bool sa_request_writes(const struct sa_request *request)
{
    uint64_t method = ib_get(request->mad, IB_MAD_METHOD);

    return method == UMAD_METHOD_SET || method == UMAD_SA_METHOD_DELETE;
}

static sa_action *action_of(const struct sa_handler *handler, uint8_t method)
{
    sa_action *open = !handler->open && handler->list_port ? sa_open_by_lid : handler->open;

    if (handler->only_method)
        return method == handler->only_method ? open : NULL;
    switch (method) {
    case UMAD_METHOD_GET:
        return open;
    case UMAD_SA_METHOD_GET_TABLE:
        return handler->no_table ? NULL : open;
    case UMAD_METHOD_SET:
        return handler->set;
    case UMAD_SA_METHOD_DELETE:
        return handler->remove;
    default:
        return NULL;
    }
}

static uint16_t start(struct sa_query *query)
{
    const uint8_t *mad = query->request->mad;
    sa_action *action = NULL;

    if (!query->format)
        return sa_refuse(query, SA_UNSUPPORTED, UMAD_STATUS_BAD_VERSION);
    for (const struct sa_handler *const *handler = query->format->handlers;
         *handler && !query->handler; handler++) {
        if ((*handler)->attribute == ib_get(mad, IB_MAD_ATTRIBUTE)) {
            query->handler = *handler;
            action = action_of(*handler, query->method);
        }
    }
    if (!action)
        return sa_refuse(query, SA_UNSUPPORTED, UMAD_STATUS_ATTR_NOT_SUPPORTED);

    const struct sa_layout *layout = query->handler->layout;
    size_t limit = (query->view->config->max_reply_mib << MIB_SHIFT) - IB_SA_DATA;
    uint64_t needed = sa_request_writes(query->request) ? UINT64_MAX : query->components;
    /* Only RMPP can bring a request that is shorter than a whole MAD. */
    bool is_cut = !query->format->may_be_short && query->request->length < IB_MAD_SIZE &&
                  query->request->length < IB_SA_DATA + sa_layout_extent(layout, needed);

    if (is_cut || (query->handler->managers_only && !query->manages))
        return SA_STATUS(REQ_INVALID);
    query->most = is_table(query->method) ? limit / layout->size : 1;
    sa_filter_without(query, 0);
    return action(query);
}

/* A GRH names the sender a second time. A router passes on other subnets' GIDs, and on Omni-Path a
 * GID may hold a LID in place of a GUID. */
static bool has_forged_gid(const struct sa_query *query)
{
    const struct sa_view *view = query->view;
    const struct ib_address *from = &query->request->from;
    uint64_t guid = ib_get(from->gid, SA_GID_GUID);

    if (!from->has_grh || !view->config->check_sources)
        return false;
    if (!sa_is_own_prefix(view, ib_get(from->gid, SA_GID_PREFIX)))
        return fabric_node_of(view->fabric, query->requester)->info.type != FABRIC_ROUTER;
    return guid != (OPA_LID_GUID | from->lid) &&
           sa_find_guid(&query->registry->endports, view, guid) != query->requester;
}

/* Everybody knows the public SA_Key, so it must not give a tenant more rights. */
static bool is_insider(const struct sa_query *query)
{
    const struct sa_view *view = query->view;
    uint16_t usual =
        sa_pkey_of(view, policy_find_partition(view->config->policy, FABRIC_PKEY_DEFAULT));

    return query->requester == view->fabric->local_port || sa_may_manage(view, query->requester) ||
           sa_key_held(view, query->requester, usual) & FABRIC_PKEY_FULL;
}

bool sa_query_open(struct sa_query *query, struct sa_registry *registry, struct sa_request *request,
                   cs_time now)
{
    uint64_t key = ib_get(request->mad, IB_SA_KEY);

    *query = (struct sa_query){
        .registry = registry,
        .view = sa_view_share(registry->view),
        .request = request,
        .format = sa_format_of(registry->view->family, request->mad),
        .requester = fabric_find_lid(registry->view->fabric, request->from.lid),
        .trusted = key && key == registry->view->config->secrets.sa_key,
        .method = ib_get(request->mad, IB_MAD_METHOD),
        .components = ib_get(request->mad, IB_SA_COMPONENT_MASK),
        .record = request->mad + IB_SA_DATA,
        .now = now,
    };
    if (query->requester == FABRIC_NONE ||
        (sa_request_writes(request) && !sa_endport_at(query, query->requester))) {
        query->outcome = SA_UNKNOWN_REQUESTER;
        return false;
    }
    if (has_forged_gid(query)) {
        query->outcome = SA_FORGED;
        return false;
    }
    if (key && !query->trusted) {
        query->outcome = SA_WRONG_KEY;
        return false;
    }
    query->trusted = query->trusted && (key != CONFIG_PUBLIC_KEY || is_insider(query));
    query->manages = sa_has_management(query->view) ? sa_may_manage(query->view, query->requester)
                                                    : query->trusted;
    query->reply = cs_grow(NULL, &query->capacity, IB_MAD_SIZE, 1);

    uint16_t status = start(query);
    if (status)
        query->status = status;
    return true;
}

static void take_step(struct sa_query *query, uint64_t index)
{
    if (!query->handler->list_port) {
        query->handler->step(query, index);
        return;
    }

    fabric_port_id port = sa_port_of_step(query, index);
    if (query->next < query->end)
        sa_prefetch_after(query, (fabric_lid)index);
    if (port != FABRIC_NONE)
        query->handler->list_port(query, port);
}

bool sa_query_advance(struct sa_query *query, uint64_t budget)
{
    uint64_t limit = query->cost + budget;

    for (; !query->status && query->next < query->end; query->cost++) {
        if (query->cost >= limit)
            return false;
        take_step(query, query->next++);
    }
    return true;
}

static enum sa_outcome outcome_of(uint16_t status)
{
    switch (status) {
    case UMAD_STATUS_SUCCESS:
        return SA_ANSWERED;
    case SA_STATUS(NO_RECORDS):
    case SA_STATUS(INVALID_GID):
        return SA_NO_MATCH;
    case SA_STATUS(NO_RESOURCES):
        return SA_OVER_LIMIT;
    default:
        return SA_REFUSED;
    }
}

static uint8_t reply_method(uint8_t method)
{
    if (method == UMAD_METHOD_SET)
        return UMAD_METHOD_GET_RESP;
    if (method == UMAD_SA_METHOD_GET_TRACE_TABLE)
        return UMAD_SA_METHOD_GET_TABLE_RESP;
    return method | UMAD_METHOD_RESP_MASK;
}

size_t sa_query_frame(struct sa_query *query)
{
    uint8_t *reply = query->reply;
    size_t size = query->handler ? query->handler->layout->size : 0;
    uint16_t status = query->status || query->count ? query->status : SA_STATUS(NO_RECORDS);

    if (query->outcome == SA_BY_STATUS)
        query->outcome = outcome_of(status);
    if (query->method == UMAD_SA_METHOD_GET_TABLE && status == SA_STATUS(INVALID_GID))
        status = SA_STATUS(NO_RECORDS);
    if (is_table(query->method) && status == SA_STATUS(NO_RECORDS))
        status = UMAD_STATUS_SUCCESS;
    /* A refusal repeats the request's record: mlx4 knows a refused join only by its MGID. */
    if (status)
        memcpy(reply + IB_SA_DATA, query->record, IB_MAD_SIZE - IB_SA_DATA);
    /* srp_daemon counts a table's records without looking at the status. */
    if (status && is_table(query->method))
        size = 0;
    memcpy(reply, query->request->mad, IB_MAD_HEADER_SIZE);
    ib_put(reply, IB_MAD_METHOD, reply_method(query->method));
    ib_put(reply, IB_MAD_STATUS, status);
    ib_put(reply, IB_SA_ATTRIBUTE_OFFSET, size / SA_RECORD_ALIGNMENT);
    ib_put(reply, IB_SA_COMPONENT_MASK, ib_get(query->request->mad, IB_SA_COMPONENT_MASK));
    if (status)
        return IB_MAD_SIZE;
    if (!is_table(query->method))
        return CS_MAX(IB_MAD_SIZE, IB_SA_DATA + size);

    /* Requesters count records by the length, so it must be exact. */
    if (query->handler == &sa_multipath_handler)
        ib_put(reply, IB_MAD_ATTRIBUTE, UMAD_SA_ATTR_PATH_REC);
    ib_put(reply, IB_RMPP_VERSION, UMAD_RMPP_VERSION);
    ib_put(reply, IB_RMPP_TYPE, SA_RMPP_TYPE_DATA);
    ib_put(reply, IB_RMPP_FLAGS, UMAD_RMPP_FLAG_ACTIVE);
    return IB_SA_DATA + query->count * size;
}

void sa_query_close(struct sa_query *query)
{
    sa_view_release(query->view);
    free(query->paths);
    free(query->reply);
    query->request = NULL;
}

uint8_t *sa_add_record(struct sa_query *query, const uint8_t *record)
{
    size_t size = query->handler->layout->size;
    size_t at = IB_SA_DATA + query->count * size;

    if (query->count == query->most) {
        query->status =
            is_table(query->method) ? SA_STATUS(NO_RESOURCES) : SA_STATUS(TOO_MANY_RECORDS);
        return NULL;
    }
    query->reply = cs_grow(query->reply, &query->capacity, at + size, 1);
    query->count++;
    return memcpy(query->reply + at, record, size);
}

void sa_add_redacted(struct sa_query *query, const uint8_t *record)
{
    uint8_t *added = sa_add_record(query, record);

    if (added && !query->trusted)
        sa_layout_redact(query->handler->layout, added);
}

void sa_add_if_match(struct sa_query *query, const uint8_t *record)
{
    query->cost++;
    if (sa_filter_accepts(&query->filter, record))
        sa_add_redacted(query, record);
}

void sa_filter_without(struct sa_query *query, uint64_t components)
{
    sa_filter_init(&query->filter, query->handler->layout, query->components & ~components,
                   query->record);
}

uint16_t sa_open_by_lid(struct sa_query *query)
{
    const struct fabric *fabric = query->view->fabric;

    query->next = 1;
    query->end = fabric_top_lid(fabric) + 1;
    if (!sa_asks_by(query, SA_BY_LID))
        return UMAD_STATUS_SUCCESS;

    /* Any of a port's LIDs names it. */
    fabric_port_id port =
        fabric_find_lid(fabric, ib_get(query->record, query->format->fields->lid));
    if (port == FABRIC_NONE)
        return SA_STATUS(NO_RECORDS);
    query->next = sa_lid_of(query->view, port);
    query->end = query->next + 1;
    sa_filter_without(
        query, SA_BY_LID | (fabric_on_switch(fabric, port) ? 0 : query->handler->by_switch_port));
    return UMAD_STATUS_SUCCESS;
}

fabric_port_id sa_port_of_step(const struct sa_query *query, uint64_t lid)
{
    fabric_port_id port = fabric_find_lid(query->view->fabric, (fabric_lid)lid);

    if (port == FABRIC_NONE || sa_lid_of(query->view, port) != lid ||
        !sa_can_see(query->view, query->requester, port))
        return FABRIC_NONE;
    return port;
}

void sa_prefetch_after(const struct sa_query *query, fabric_lid lid)
{
    const struct fabric *fabric = query->view->fabric;
    fabric_port_id later = fabric_find_lid(fabric, lid + 2 * LIDS_AHEAD);
    fabric_port_id sooner = fabric_find_lid(fabric, lid + LIDS_AHEAD);

    if (later != FABRIC_NONE)
        fabric_prefetch_port(fabric, later);
    if (sooner == FABRIC_NONE)
        return;
    __builtin_prefetch(fabric_node_of(fabric, sooner));
    __builtin_prefetch(fabric_node_of(fabric, sooner)->description);
    __builtin_prefetch(fabric_node_of(fabric, sooner)->tables);
    if (fabric_port(fabric, sooner)->endpoint != FABRIC_NONE)
        __builtin_prefetch(fabric_endpoint_on(fabric, sooner));
    if (fabric_peer(fabric, sooner) != FABRIC_NONE)
        fabric_prefetch_port(fabric, fabric_peer(fabric, sooner));
}

bool sa_may_act_for(const struct sa_query *query, fabric_port_id port)
{
    const struct config *config = query->view->config;
    const struct fabric *fabric = query->view->fabric;

    /* The standard allows proxies, and asking for the public key would protect nothing. */
    if (query->trusted || !config->check_sources ||
        (config->secrets.sa_key == CONFIG_PUBLIC_KEY && is_insider(query)))
        return true;
    return port != FABRIC_NONE &&
           fabric_port(fabric, port)->node == fabric_port(fabric, query->requester)->node;
}
