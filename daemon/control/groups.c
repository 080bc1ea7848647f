/* `fmctl groups`: multicast groups, and the named groups of ports. */
#include "cs/alloc.h"
#include "cs/text.h"
#include "daemon/control/answers.h"
#include "ib/codes.h"
#include "policy/policy.h"

#include <stdlib.h>
#include <string.h>

static json_t *describe_multicast(const struct sa_view *view, const struct sa_listed_group *group)
{
    const uint8_t *record = group->record;
    uint16_t pkey = ib_get(record, SA_MEMBER_PKEY) & FABRIC_PKEY_BASE;
    json_int_t receivers = 0;

    for (size_t i = 0; i < group->member_count; i++)
        receivers += (group->members[i].join_state & SA_JOIN_RECEIVES) != 0;
    return json_pack("{so so ss? so so si so so sI sI}", "mgid", daemon_json_gid(record), "mlid",
                     json_sprintf("0x%04" PRIx64, ib_get(record, SA_MEMBER_MLID)), "partition",
                     sa_partition_name(view, pkey), "pkey", daemon_json_pkey(pkey), "qkey",
                     json_sprintf("0x%" PRIx64, ib_get(record, SA_MEMBER_QKEY)), "sl",
                     (int)ib_get(record, SA_MEMBER_SL), "mtu",
                     daemon_json_mtu(ib_get(record, SA_MEMBER_MTU)), "gbps",
                     daemon_json_gbps(ib_rate_mbps(ib_get(record, SA_MEMBER_RATE))), "members",
                     (json_int_t)group->member_count, "receivers", receivers);
}

static json_t *describe_join_state(uint8_t state)
{
    static const char *const names[] = {"full", "non-member", "send-only", "send-only-full"};
    json_t *list = json_array();

    for (size_t bit = 0; bit < CS_COUNT(names); bit++) {
        if (state >> bit & 1)
            json_array_append_new(list, json_string(names[bit]));
    }
    return list;
}

static void list_members(const struct fabric *fabric, const struct sa_listed_group *group,
                         json_t *members)
{
    for (size_t i = 0; i < group->member_count; i++) {
        const struct sa_listed_member *member = &group->members[i];
        json_t *row = daemon_describe_member(fabric, member->port_guid);

        json_object_set_new(row, "port_guid", daemon_json_guid(member->guid));
        json_object_set_new(row, "join_states", describe_join_state(member->join_state));
        json_array_append_new(members, row);
    }
}

static bool is_named(const struct sa_listed_group *group, const char *name)
{
    uint8_t mgid[SA_GID_SIZE];
    uint64_t mlid;

    if (daemon_parse_gid(name, mgid))
        return memcmp(mgid, group->record, sizeof(mgid)) == 0;
    return cs_parse_number(name, &mlid) && mlid == ib_get(group->record, SA_MEMBER_MLID);
}

static int by_mlid(const void *left, const void *right)
{
    const uint8_t *a = ((const struct sa_listed_group *)left)->record;
    const uint8_t *b = ((const struct sa_listed_group *)right)->record;
    int order = (int)ib_get(a, SA_MEMBER_MLID) - (int)ib_get(b, SA_MEMBER_MLID);

    return order ? order : memcmp(a, b, SA_GID_SIZE);
}

/* Null unless this SM is master. */
static json_t *list_multicast(const struct daemon_request *request, json_t *members)
{
    struct sa_listing listing = sa_list(request->state->sa, SA_LIST_GROUPS);
    const char *name = request->arguments[0];
    json_t *rows = json_array();

    qsort(listing.groups, listing.group_count, sizeof(*listing.groups), by_mlid);
    for (size_t i = 0; i < listing.group_count; i++) {
        if (name && !is_named(&listing.groups[i], name))
            continue;
        json_array_append_new(rows,
                              describe_multicast(daemon_sa_view(request), &listing.groups[i]));
        if (name)
            list_members(request->report->fabric, &listing.groups[i], members);
    }
    sa_listing_free(&listing);
    if (listing.serving)
        return rows;
    json_decref(rows);
    return json_null();
}

static json_t *list_port_groups(const struct daemon_request *request, json_t *members)
{
    const struct config *config = request->state->config;
    const struct fabric *fabric = request->report->fabric;
    const char *name = request->arguments[0];
    size_t count = policy_group_count(config->policy);
    uint32_t *inside = cs_alloc(count, sizeof(*inside));
    json_int_t *sizes = cs_alloc(count, sizeof(*sizes));
    json_t *rows = json_array();
    size_t named = 0;

    while (named < count &&
           !(name && strcasecmp(name, policy_group_at(config->policy, named)->name) == 0))
        named++;
    for (fabric_port_id port = 0; (!name || named < count) && port < fabric->port_count; port++) {
        size_t found = fabric_is_end_port(fabric, port)
                           ? policy_port_groups(config->policy, fabric, port, inside)
                           : 0;

        for (size_t i = 0; i < found; i++) {
            sizes[inside[i]]++;
            if (inside[i] == named)
                json_array_append_new(
                    members, daemon_describe_member(fabric, fabric_port(fabric, port)->guid));
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (!name || i == named)
            json_array_append_new(rows, json_pack("{ss sI}", "name",
                                                  policy_group_at(config->policy, i)->name, "ports",
                                                  sizes[i]));
    }
    free(inside);
    free(sizes);
    return rows;
}

json_t *daemon_answer_groups(const struct daemon_request *request)
{
    json_t *members = json_array();
    json_t *multicast = list_multicast(request, members);
    json_t *named = list_port_groups(request, members);
    bool found = json_array_size(multicast) || json_array_size(named);
    json_t *answer = json_pack("{so so}", "multicast_groups", multicast, "port_groups", named);

    if (request->arguments[0])
        json_object_set(answer, "members", members);
    json_decref(members);
    if (found)
        return answer;
    json_decref(answer);
    return daemon_refuse(request, "no group has the name, MGID or MLID \"%s\"",
                         request->arguments[0]);
}
