/* PathRecord: the one path between two given ports. */
#include "sa/query.h"

#include "cs/alloc.h"
#include "fabric/walk.h"
#include "ib/codes.h"
#include "sa/membership.h"

enum {
    MULTICAST_PREFIX_BYTE = 0xff,
    HOP_LIMIT_BEYOND_SUBNET = 0xff,
    ONLY_SL = 0,
};

struct end_fields {
    uint64_t by_gid;
    uint64_t by_lid;
    ib_field prefix;
    ib_field guid;
    ib_field lid;
    bool may_be_remote;
};

static const struct end_fields source_fields = {
    IB_PATH_BY_SGID, IB_PATH_BY_SLID, IB_PATH_SGID_PREFIX, IB_PATH_SGID_GUID, IB_PATH_SLID, false,
};
static const struct end_fields destination_fields = {
    IB_PATH_BY_DGID, IB_PATH_BY_DLID, IB_PATH_DGID_PREFIX, IB_PATH_DGID_GUID, IB_PATH_DLID, true,
};

struct end {
    fabric_port_id port;
    fabric_lid lid;
    uint64_t prefix;
    uint64_t guid;
    bool remote; /* on another subnet; 'port' is a router's */
};

static fabric_port_id find_router(const struct fabric *fabric)
{
    fabric_port_id best = FABRIC_NONE;

    FABRIC_EACH_NODE(id, fabric) {
        if (fabric->nodes[id].info.type != FABRIC_ROUTER)
            continue;
        FABRIC_EACH_PORT_OF(port, &fabric->nodes[id]) {
            if (fabric->ports[port].info.state == FABRIC_ACTIVE &&
                (best == FABRIC_NONE || fabric->ports[port].guid < fabric->ports[best].guid))
                best = port;
        }
    }
    return best;
}

static bool find_by_gid(const struct sa_query *query, const struct end_fields *fields,
                        struct end *end)
{
    end->prefix = ib_get(query->record, fields->prefix);
    end->guid = ib_get(query->record, fields->guid);
    end->remote = end->prefix != query->config->prefix && end->prefix != FABRIC_DEFAULT_PREFIX;
    if (!end->remote)
        end->port = fabric_find_port(query->fabric, end->guid);
    else if (fields->may_be_remote && end->prefix >> 56 != MULTICAST_PREFIX_BYTE)
        end->port = find_router(query->fabric);
    return end->port != FABRIC_NONE;
}

static uint16_t find_end(const struct sa_query *query, const struct end_fields *fields,
                         struct end *end)
{
    const struct fabric *fabric = query->fabric;
    bool by_gid = sa_asks_by(query, fields->by_gid);
    bool by_lid = sa_asks_by(query, fields->by_lid);

    *end = (struct end){.port = FABRIC_NONE, .prefix = query->config->prefix};
    if (!by_gid && !by_lid)
        return SA_STATUS(INSUF_COMPS);
    if (by_gid && !find_by_gid(query, fields, end))
        return SA_STATUS(INVALID_GID);
    end->lid =
        by_lid ? ib_get(query->record, fields->lid) : fabric->ports[end->port].info.settings.lid;

    fabric_port_id owner = fabric_find_lid(fabric, end->lid);
    if (owner == FABRIC_NONE || (by_gid && owner != end->port))
        return SA_STATUS(NO_RECORDS);
    end->port = owner;
    if (!by_gid)
        end->guid = fabric->ports[owner].guid;
    return UMAD_STATUS_SUCCESS;
}

static void put_end(uint8_t *record, const struct end_fields *fields, const struct end *end)
{
    ib_put(record, fields->prefix, end->prefix);
    ib_put(record, fields->guid, end->guid);
    ib_put(record, fields->lid, end->lid);
}

/* 0 if the three do not share what the query needs. */
static uint16_t choose_pkey(const struct sa_query *query, fabric_port_id from, fabric_port_id to)
{
    const struct fabric *fabric = query->fabric;
    uint16_t asked = ib_get(query->record, IB_PATH_PKEY);

    if (!sa_common_pkey(fabric, query->asker, from) || !sa_common_pkey(fabric, query->asker, to))
        return 0;
    if (!sa_asks_by(query, IB_PATH_BY_PKEY))
        return sa_common_pkey(fabric, from, to);
    return sa_can_talk_in(fabric, from, to, asked) ? asked : 0;
}

/* Applies a selector to the best 'value' that the path has. A path can always offer less. */
static bool select_value(uint64_t selector, uint32_t asked, uint32_t least, uint32_t *value)
{
    switch (selector) {
    case UMAD_SA_SELECTOR_GREATER_THAN:
        return *value > asked;
    case UMAD_SA_SELECTOR_LESS_THAN:
        *value = CS_MIN(*value, asked - 1);
        return asked > least;
    case UMAD_SA_SELECTOR_EXACTLY:
        *value = CS_MIN(*value, asked);
        return *value == asked && asked >= least;
    default:
        return true;
    }
}

static bool put_mtu(const struct sa_query *query, uint16_t bytes, uint8_t *record)
{
    uint32_t code = ib_mtu_code(bytes);

    if (sa_asks_by(query, IB_PATH_BY_MTU) &&
        !select_value(ib_get(query->record, IB_PATH_MTU_SELECTOR),
                      ib_get(query->record, IB_PATH_MTU), IB_MTU_256, &code))
        return false;
    ib_put(record, IB_PATH_MTU_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);
    ib_put(record, IB_PATH_MTU, code);
    return true;
}

static bool put_rate(const struct sa_query *query, uint32_t mbps, uint16_t capabilities2,
                     uint8_t *record)
{
    uint32_t slowest = ib_rate_mbps(ib_rate_code(0, 0));
    uint32_t asked = ib_rate_mbps(ib_get(query->record, IB_PATH_RATE));
    uint64_t selector = ib_get(query->record, IB_PATH_RATE_SELECTOR);
    uint32_t rate = ib_rate_mbps(ib_rate_code(mbps, capabilities2));

    if (sa_asks_by(query, IB_PATH_BY_RATE) && !select_value(selector, asked, slowest, &rate))
        return false;
    ib_put(record, IB_PATH_RATE_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);
    ib_put(record, IB_PATH_RATE, ib_rate_code(rate, capabilities2));
    return true;
}

/* Unlike the other two, a lifetime can only be overstated. */
static bool put_lifetime(const struct sa_query *query, uint64_t lifetime, uint8_t *record)
{
    uint64_t asked = ib_get(query->record, IB_PATH_LIFETIME);
    uint64_t selector = sa_asks_by(query, IB_PATH_BY_LIFETIME)
                            ? ib_get(query->record, IB_PATH_LIFETIME_SELECTOR)
                            : UMAD_SA_SELECTOR_SMALLEST_AVAIL;

    if (selector == UMAD_SA_SELECTOR_LESS_THAN && lifetime >= asked)
        return false;
    if (selector == UMAD_SA_SELECTOR_EXACTLY && lifetime > asked)
        return false;
    if (selector == UMAD_SA_SELECTOR_EXACTLY)
        lifetime = asked;
    if (selector == UMAD_SA_SELECTOR_GREATER_THAN)
        lifetime = CS_MAX(lifetime, asked + 1);
    ib_put(record, IB_PATH_LIFETIME_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);
    ib_put(record, IB_PATH_LIFETIME, lifetime);
    return lifetime <= ib_field_mask(IB_PATH_LIFETIME);
}

/* A connection uses its path in both directions, so the lesser of the two counts. */
static bool put_qualities(const struct sa_query *query, const struct end *from,
                          const struct end *to, uint8_t *record)
{
    const struct fabric *fabric = query->fabric;
    struct fabric_trace out;
    struct fabric_trace back;
    uint16_t both_know =
        fabric->ports[from->port].info.capabilities2 & fabric->ports[to->port].info.capabilities2;

    return fabric_trace(fabric, from->port, to->lid, &out) &&
           fabric_trace(fabric, to->port, from->lid, &back) &&
           put_mtu(query, CS_MIN(out.mtu, back.mtu), record) &&
           put_rate(query, CS_MIN(out.rate, back.rate), both_know, record) &&
           put_lifetime(query, from->port == to->port ? 0 : query->config->subnet_timeout, record);
}

static void repeat_labels(const struct sa_query *query, uint8_t *record)
{
    static const struct {
        uint64_t component;
        ib_field field;
    } labels[] = {
        {IB_PATH_BY_SERVICE_ID, IB_PATH_SERVICE_ID},
        {IB_PATH_BY_FLOW_LABEL, IB_PATH_FLOW_LABEL},
        {IB_PATH_BY_TRAFFIC_CLASS, IB_PATH_TRAFFIC_CLASS},
        {IB_PATH_BY_QOS_CLASS, IB_PATH_QOS_CLASS},
    };

    for (size_t i = 0; i < CS_COUNT(labels); i++) {
        if (sa_asks_by(query, labels[i].component))
            ib_put(record, labels[i].field, ib_get(query->record, labels[i].field));
    }
}

uint16_t sa_path_record(const struct sa_query *query, uint8_t *record)
{
    struct end from;
    struct end to;
    uint16_t status = find_end(query, &source_fields, &from);

    if (status == UMAD_STATUS_SUCCESS)
        status = find_end(query, &destination_fields, &to);
    if (status != UMAD_STATUS_SUCCESS)
        return status;

    uint16_t pkey = choose_pkey(query, from.port, to.port);
    bool other_sl =
        sa_asks_by(query, IB_PATH_BY_SL) && ib_get(query->record, IB_PATH_SL) != ONLY_SL;
    if (!pkey || other_sl || !put_qualities(query, &from, &to, record))
        return SA_STATUS(NO_RECORDS);
    put_end(record, &source_fields, &from);
    put_end(record, &destination_fields, &to);
    repeat_labels(query, record);
    ib_put(record, IB_PATH_HOP_LIMIT, to.remote ? HOP_LIMIT_BEYOND_SUBNET : 0);
    ib_put(record, IB_PATH_REVERSIBLE, true);
    ib_put(record, IB_PATH_PKEY, pkey);
    ib_put(record, IB_PATH_SL, ONLY_SL);
    return UMAD_STATUS_SUCCESS;
}
