#include "sa/sa.h"

#include "cs/alloc.h"
#include "sa/query.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_WAITING = 4096,
    QUERIES_PER_TURN = 256,
    RMPP_TYPE_DATA = 1,
    RECORD_ALIGNMENT = 8,
};

static const struct handler {
    uint16_t attribute;
    size_t size;
    bool has_table;
    uint16_t (*answer)(const struct sa_query *query, uint8_t *record);
} handlers[] = {
    {UMAD_ATTR_CLASS_PORT_INFO, IB_CLASS_PORT_INFO_SIZE, false, sa_class_port_info},
    {UMAD_SA_ATTR_PATH_REC, IB_PATH_RECORD_SIZE, true, sa_path_record},
};

struct sa {
    struct config config;
    struct mai *mai;
    struct fabric_shelf *snapshots;
    struct cs_bell *bell;
    struct sa_exchange *exchange;
    struct cs_queue *queries;
    cs_counter *answered, *no_match, *unsupported, *not_ready, *malformed, *unknown_asker;
};

struct sa *sa_create(const struct config *config, struct mai *mai, struct fabric_shelf *snapshots,
                     struct cs_counters *counters)
{
    struct sa *sa = cs_alloc(1, sizeof(*sa));

    sa->config = *config;
    sa->mai = mai;
    sa->snapshots = snapshots;
    sa->bell = cs_bell_create();
    sa->exchange = sa_exchange_create();
    sa->queries = cs_queue_create(MOST_WAITING, sa->bell);
    sa->answered = cs_counters_get(counters, "sa.answered");
    sa->no_match = cs_counters_get(counters, "sa.no_match");
    sa->unsupported = cs_counters_get(counters, "sa.unsupported");
    sa->not_ready = cs_counters_get(counters, "sa.dropped_not_ready");
    sa->malformed = cs_counters_get(counters, "sa.dropped_malformed");
    sa->unknown_asker = cs_counters_get(counters, "sa.dropped_unknown_asker");

    struct mai_filter requests = {
        .name = "SA.request",
        .value = {.mgmt_class = UMAD_CLASS_SUBN_ADM},
        .mask = {.mgmt_class = UINT8_MAX, .method = UMAD_METHOD_RESP_MASK},
        .queue = sa->queries,
    };
    mai_create_filter(mai, &requests);
    return sa;
}

void sa_destroy(struct sa *sa)
{
    mai_delete_filters_of(sa->mai, sa->queries);
    cs_queue_destroy(sa->queries, ib_mad_release);
    sa_exchange_destroy(sa->exchange);
    cs_bell_destroy(sa->bell);
    free(sa);
}

/* Sets 'status' if there is none. */
static const struct handler *find_handler(const uint8_t *request, uint16_t *status)
{
    uint64_t method = ib_get(request, IB_MAD_METHOD);

    *status = UMAD_STATUS_BAD_VERSION;
    if (ib_get(request, IB_MAD_BASE_VERSION) != UMAD_BASE_VERSION ||
        ib_get(request, IB_MAD_CLASS_VERSION) != UMAD_SA_CLASS_VERSION)
        return NULL;
    *status = UMAD_STATUS_ATTR_NOT_SUPPORTED;
    for (size_t i = 0; i < CS_COUNT(handlers); i++) {
        bool has_method = method == UMAD_METHOD_GET ||
                          (method == UMAD_SA_METHOD_GET_TABLE && handlers[i].has_table);

        if (handlers[i].attribute == ib_get(request, IB_MAD_ATTRIBUTE) && has_method)
            return &handlers[i];
    }
    return NULL;
}

/* Completes 'reply', whose record of 'size' bytes is in place, and returns its length. */
static size_t frame_reply(const uint8_t *request, uint16_t status, size_t size, uint8_t *reply)
{
    uint64_t method = ib_get(request, IB_MAD_METHOD);
    bool is_table = method == UMAD_SA_METHOD_GET_TABLE;
    bool is_empty_table = is_table && status == SA_STATUS(NO_RECORDS);

    if (status != UMAD_STATUS_SUCCESS)
        memset(reply + IB_SA_DATA, 0, size);
    memcpy(reply, request, IB_MAD_HEADER_SIZE);
    ib_put(reply, IB_MAD_METHOD,
           method == UMAD_METHOD_SET ? UMAD_METHOD_GET_RESP : method | UMAD_METHOD_RESP_MASK);
    ib_put(reply, IB_MAD_STATUS, is_empty_table ? UMAD_STATUS_SUCCESS : status);
    ib_put(reply, IB_SA_ATTRIBUTE_OFFSET, size / RECORD_ALIGNMENT);
    ib_put(reply, IB_SA_COMPONENT_MASK, ib_get(request, IB_SA_COMPONENT_MASK));
    if (!is_table || (status != UMAD_STATUS_SUCCESS && !is_empty_table))
        return IB_MAD_SIZE;

    /* Clients count records by the length, so it must be exact. */
    ib_put(reply, IB_RMPP_VERSION, UMAD_RMPP_VERSION);
    ib_put(reply, IB_RMPP_TYPE, RMPP_TYPE_DATA);
    ib_put(reply, IB_RMPP_FLAGS, UMAD_RMPP_FLAG_ACTIVE);
    return IB_SA_DATA + (is_empty_table ? 0 : size);
}

/* Returns the counter for what became of the query. */
static cs_counter *serve(struct sa *sa, const struct fabric *fabric, const struct ib_mad *mad)
{
    uint8_t reply[IB_MAD_SIZE] = {0};
    uint16_t status;

    if (!fabric)
        return sa->not_ready;
    if (mad->length < IB_SA_DATA)
        return sa->malformed;

    struct sa_query query = {
        .config = &sa->config,
        .fabric = fabric,
        .asker = fabric_find_lid(fabric, mad->from.lid),
        .components = ib_get(mad->data, IB_SA_COMPONENT_MASK),
        .record = mad->data + IB_SA_DATA,
    };
    if (query.asker == FABRIC_NONE)
        return sa->unknown_asker;

    const struct handler *handler = find_handler(mad->data, &status);
    if (handler)
        status = handler->answer(&query, reply + IB_SA_DATA);

    size_t length = frame_reply(mad->data, status, handler ? handler->size : 0, reply);
    mai_send(sa->mai, &mad->from, reply, length, 0);
    if (!handler)
        return sa->unsupported;
    return status == UMAD_STATUS_SUCCESS ? sa->answered : sa->no_match;
}

static cs_time run(void *self, cs_time now)
{
    struct sa *sa = self;
    struct fabric *fabric = fabric_shelf_get(sa->snapshots);
    unsigned served = 0;
    struct ib_mad *mad;

    while (served < QUERIES_PER_TURN && (mad = cs_queue_pop(sa->queries))) {
        cs_count(serve(sa, fabric, mad));
        ib_mad_release(mad);
        served++;
    }
    fabric_release(fabric);
    return served == QUERIES_PER_TURN ? now : CS_NEVER;
}

struct cs_machine sa_machine(struct sa *sa)
{
    return (struct cs_machine){.name = "sa", .bell = sa->bell, .run = run, .self = sa};
}

struct sa_exchange *sa_exchange_of(struct sa *sa)
{
    return sa->exchange;
}
