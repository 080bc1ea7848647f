/* PathRecord and MultiPathRecord: which pairs of ports a query means, and which of their LIDs. */
#include "cs/alloc.h"
#include "fabric/walk.h"
#include "sa/records/query.h"

#include <string.h>

enum {
    PATH_COST = 8, /* as much work as looking at this many records */
    LESS_PREFERRED = 2,
    PAIRS_AHEAD = 16,
};

struct end {
    struct sa_path_end first;
    unsigned lid_count;
};

/* Each pair of a source and a destination is one step. */
struct sa_path_search {
    struct sa_path_request wanted;
    uint64_t most_for_pair;
    uint64_t most_in_all;
    size_t source_count;
    size_t count;
    struct end ends[]; /* the sources, then the destinations */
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

static bool is_named(const struct sa_query *query, const struct end_fields *fields)
{
    return query->components & (fields->by_gid | fields->by_lid);
}

static fabric_port_id find_router(const struct sa_query *query)
{
    const struct fabric *fabric = query->view->fabric;
    fabric_port_id best = FABRIC_NONE;

    FABRIC_EACH_CHANGED_NODE(id, &query->view->routers) {
        FABRIC_EACH_PORT_OF(port, fabric_node(fabric, id)) {
            if (fabric_port(fabric, port)->info.state == FABRIC_ACTIVE &&
                sa_can_see(query->view, query->requester, port) &&
                (best == FABRIC_NONE ||
                 fabric_port(fabric, port)->guid < fabric_port(fabric, best)->guid))
                best = port;
        }
    }
    return best;
}

static struct end end_at(const struct sa_view *view, fabric_port_id port)
{
    return (struct end){sa_path_end_at(view, port),
                        1U << fabric_port(view->fabric, port)->info.settings.lmc};
}

/* A port that the requester may not see gets the answer of one that does not exist. */
static bool find_by_gid(const struct sa_query *query, uint64_t prefix, uint64_t guid,
                        bool may_be_remote, struct end *end)
{
    fabric_port_id port = FABRIC_NONE;

    if (sa_is_own_prefix(query->view, prefix))
        port = sa_find_guid(&query->registry->endports, query->view, guid);
    else if (may_be_remote && prefix >> 56 != SA_MULTICAST_BYTE)
        port = find_router(query);
    if (port == FABRIC_NONE || !sa_can_see(query->view, query->requester, port))
        return false;
    *end = end_at(query->view, port);
    end->first.prefix = prefix;
    end->first.guid = guid;
    return true;
}

static uint16_t find_end(const struct sa_query *query, const struct end_fields *fields,
                         struct end *end)
{
    bool by_gid = sa_asks_by(query, fields->by_gid);

    if (by_gid && !find_by_gid(query, ib_get(query->record, fields->prefix),
                               ib_get(query->record, fields->guid), fields->may_be_remote, end))
        return SA_STATUS(INVALID_GID);
    if (!sa_asks_by(query, fields->by_lid))
        return UMAD_STATUS_SUCCESS;

    fabric_lid lid = ib_get(query->record, fields->lid);
    fabric_port_id owner = fabric_find_lid(query->view->fabric, lid);
    if (owner == FABRIC_NONE || (by_gid && owner != end->first.port) ||
        !sa_can_see(query->view, query->requester, owner))
        return SA_STATUS(NO_RECORDS);
    if (!by_gid)
        *end = end_at(query->view, owner);
    end->first.lid = lid;
    end->lid_count = 1;
    return UMAD_STATUS_SUCCESS;
}

uint16_t sa_find_path_ends(const struct sa_query *query, struct sa_path_end *from,
                           struct sa_path_end *to)
{
    struct end source = {0};
    struct end destination = {0};

    if (!is_named(query, &source_fields) || !is_named(query, &destination_fields))
        return SA_STATUS(INSUF_COMPS);

    uint16_t status = find_end(query, &source_fields, &source);
    if (!status)
        status = find_end(query, &destination_fields, &destination);
    *from = source.first;
    *to = destination.first;
    return status;
}

/* 'other' is the one port that all paths have at their other end, or FABRIC_NONE. */
static uint16_t add_ends(struct sa_query *query, const struct end_fields *fields,
                         fabric_port_id other)
{
    struct sa_path_search *search = query->paths;
    uint16_t pkey = ib_get(query->record, IB_PATH_PKEY);

    if (is_named(query, fields))
        return find_end(query, fields, &search->ends[search->count++]);
    for (fabric_lid lid = 1; lid <= fabric_top_lid(query->view->fabric); lid++, query->cost++) {
        fabric_port_id port = sa_port_of_step(query, lid);

        sa_prefetch_after(query, lid);
        if (port != FABRIC_NONE &&
            (other == FABRIC_NONE || sa_common_pkey(query->view, other, port)) &&
            (!sa_asks_by(query, IB_PATH_BY_PKEY) || sa_key_held(query->view, port, pkey)))
            search->ends[search->count++] = end_at(query->view, port);
    }
    return UMAD_STATUS_SUCCESS;
}

static void list_path(struct sa_query *query, const struct end *from, unsigned from_offset,
                      const struct end *to, unsigned to_offset, uint8_t preference)
{
    struct sa_path_end source = from->first;
    struct sa_path_end destination = to->first;
    uint8_t record[IB_PATH_RECORD_SIZE] = {0};

    /* A port's number of LIDs is a power of two. */
    source.lid += from_offset & (from->lid_count - 1);
    destination.lid += to_offset & (to->lid_count - 1);
    ib_put(record, SA_PATH_PREFERENCE, preference);
    if (sa_make_path(query->view, &query->paths->wanted, &source, &destination, record))
        sa_add_record(query, record);
    query->cost += PATH_COST;
}

static const struct end *source_of(const struct sa_path_search *search, uint64_t index)
{
    return &search->ends[index / (search->count - search->source_count)];
}

static const struct end *destination_of(const struct sa_path_search *search, uint64_t index)
{
    return &search->ends[search->source_count + index % (search->count - search->source_count)];
}

static void prefetch_pairs(const struct sa_query *query, uint64_t first)
{
    struct fabric_packet packets[2 * PAIRS_AHEAD];
    size_t count = 0;

    for (uint64_t index = first; index < CS_MIN(first + PAIRS_AHEAD, query->end); index++) {
        const struct sa_path_end *from = &source_of(query->paths, index)->first;
        const struct sa_path_end *to = &destination_of(query->paths, index)->first;

        packets[count++] = (struct fabric_packet){from->port, to->lid};
        packets[count++] = (struct fabric_packet){to->port, from->lid};
    }
    fabric_prefetch_traces(query->view->fabric, packets, count);
}

static void list_pair(struct sa_query *query, uint64_t index)
{
    const struct sa_path_search *search = query->paths;
    const struct end *from = source_of(search, index);
    const struct end *to = destination_of(search, index);
    uint64_t enough = CS_MIN(query->count + search->most_for_pair, search->most_in_all);
    bool source_has_more = from->lid_count > to->lid_count;

    if (query->end > 1 && index % PAIRS_AHEAD == 0)
        prefetch_pairs(query, index);
    /* The first round uses no LID twice, so its paths have the least in common. */
    for (unsigned round = 0; round < CS_MAX(from->lid_count, to->lid_count); round++) {
        for (unsigned n = 0; n < CS_MIN(from->lid_count, to->lid_count); n++) {
            if (query->count >= enough || query->status)
                return;
            list_path(query, from, n + (source_has_more ? round : 0), to,
                      n + (source_has_more ? 0 : round), round ? LESS_PREFERRED : 0);
        }
    }
}

static struct sa_path_search *begin_search(struct sa_query *query, size_t most_ends)
{
    query->paths = cs_alloc(1, sizeof(*query->paths) + most_ends * sizeof(struct end));
    query->paths->most_for_pair = UINT32_MAX;
    query->paths->most_in_all = UINT32_MAX;
    return query->paths;
}

static uint16_t count_steps(struct sa_query *query)
{
    const struct sa_path_search *search = query->paths;

    query->end = search->source_count * (search->count - search->source_count);
    return query->end > query->most ? SA_STATUS(NO_RESOURCES) : UMAD_STATUS_SUCCESS;
}

/* NumbPath 0 would ask for nothing, so it is taken as 1. */
static uint64_t paths_wanted(const struct sa_path_request *wanted)
{
    return wanted->components & IB_PATH_BY_COUNT ? CS_MAX(ib_get(wanted->record, IB_PATH_COUNT), 1)
                                                 : UINT32_MAX;
}

static bool names_group(const struct sa_query *query)
{
    if (sa_asks_by(query, IB_PATH_BY_DGID))
        return query->record[SA_PATH_DGID_AT] == SA_MULTICAST_BYTE;
    return sa_asks_by(query, IB_PATH_BY_DLID) &&
           ib_get(query->record, IB_PATH_DLID) >= SA_FIRST_MLID;
}

static uint16_t answer_for_group(struct sa_query *query, const struct sa_path_request *wanted)
{
    const struct sa_groups *groups = &query->registry->groups;
    bool by_gid = sa_asks_by(query, IB_PATH_BY_DGID);
    const struct sa_group *group =
        by_gid ? sa_find_group(groups, query->record + SA_PATH_DGID_AT)
               : sa_find_group_at(groups, ib_get(query->record, IB_PATH_DLID));
    struct end from = end_at(query->view, query->requester);
    uint16_t status = find_end(query, &source_fields, &from);
    uint8_t record[IB_PATH_RECORD_SIZE] = {0};

    if (!group ||
        !sa_key_held(query->view, query->requester, ib_get(group->record, SA_MEMBER_PKEY)))
        return by_gid ? SA_STATUS(INVALID_GID) : SA_STATUS(NO_RECORDS);
    if (!by_gid && !sa_can_see_group(query->view, query->requester, group))
        return SA_STATUS(NO_RECORDS);
    if (!status && sa_make_group_path(query->view, wanted, &from.first, group->record, record))
        sa_add_record(query, record);
    return status;
}

static uint16_t open_paths(struct sa_query *query)
{
    bool is_pair = is_named(query, &source_fields) && is_named(query, &destination_fields);
    struct sa_path_search *search =
        begin_search(query, is_pair ? 2 : 2 * (size_t)fabric_top_lid(query->view->fabric));

    search->wanted.components = query->components;
    memcpy(search->wanted.record, query->record, IB_PATH_RECORD_SIZE);
    if (names_group(query))
        return answer_for_group(query, &search->wanted);
    if (query->method == UMAD_METHOD_GET && !is_pair)
        return SA_STATUS(INSUF_COMPS);
    search->most_for_pair = query->method == UMAD_METHOD_GET ? 1 : paths_wanted(&search->wanted);

    uint16_t status = add_ends(query, &source_fields, FABRIC_NONE);
    search->source_count = search->count;
    if (!status)
        status = add_ends(query, &destination_fields,
                          search->count == 1 ? search->ends->first.port : FABRIC_NONE);
    return status ? status : count_steps(query);
}

const struct sa_handler sa_path_handler = {UMAD_SA_ATTR_PATH_REC, &sa_path_layout,
                                           .open = open_paths, .step = list_pair};

static struct sa_path_request multipath_request(const struct sa_query *query)
{
    struct sa_path_request wanted = {.components =
                                         (query->components & SA_MULTIPATH_SHARED_COMPONENTS)
                                         << SA_MULTIPATH_SHARED_SHIFT};

    memcpy(wanted.record + SA_MULTIPATH_SHARED_AT, query->record, SA_MULTIPATH_SHARED_SIZE);
    if (sa_asks_by(query, SA_MULTIPATH_BY_SERVICE_ID)) {
        wanted.components |= IB_PATH_BY_SERVICE_ID;
        ib_put(wanted.record, IB_PATH_SERVICE_ID,
               ib_get(query->record, SA_MULTIPATH_ID_HIGH) << 56 |
                   ib_get(query->record, SA_MULTIPATH_ID_LOW));
    }
    return wanted;
}

static uint16_t open_multipath(struct sa_query *query)
{
    size_t sources = ib_get(query->record, SA_MULTIPATH_SOURCES);
    size_t gids = sources + ib_get(query->record, SA_MULTIPATH_DESTINATIONS);
    const uint8_t *gid = query->record + SA_MULTIPATH_GIDS_AT;

    if (!sa_asks_by(query, SA_MULTIPATH_BY_COUNTS))
        return SA_STATUS(INSUF_COMPS);
    if (!sources || gids == sources ||
        query->request->length < IB_SA_DATA + SA_MULTIPATH_GIDS_AT + gids * SA_GID_SIZE)
        return SA_STATUS(REQ_INVALID);

    struct sa_path_search *search = begin_search(query, gids);
    search->wanted = multipath_request(query);
    search->source_count = sources;
    for (; search->count < gids; search->count++, gid += SA_GID_SIZE) {
        if (!find_by_gid(query, ib_get(gid, SA_GID_PREFIX), ib_get(gid, SA_GID_GUID),
                         search->count >= sources, &search->ends[search->count]))
            return SA_STATUS(INVALID_GID);
    }

    /* Here NumbPath is for all pairs together, and is spread over them. */
    size_t pairs = sources * (gids - sources);
    search->most_in_all = paths_wanted(&search->wanted);
    search->most_for_pair = (search->most_in_all + pairs - 1) / pairs;
    return count_steps(query);
}

const struct sa_handler sa_multipath_handler = {UMAD_SA_ATTR_MULTI_PATH_REC, &sa_multipath_layout,
                                                .open = open_multipath, .step = list_pair,
                                                .only_method = UMAD_SA_METHOD_GET_MULTI};
