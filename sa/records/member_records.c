/* MCMemberRecord: listing, creating, joining and leaving multicast groups. */
#include "cs/alloc.h"
#include "fabric/walk.h"
#include "opa/family.h"
#include "policy/policy.h"
#include "sa/records/query.h"

#include <string.h>

#define NEEDED_TO_CHANGE (SA_MEMBER_BY(PORT_GID) | SA_MEMBER_BY(JOIN_STATE))
#define NEEDED_TO_CREATE                                                                 \
    (SA_MEMBER_BY(QKEY) | SA_MEMBER_BY(TCLASS) | SA_MEMBER_BY(PKEY) | SA_MEMBER_BY(SL) | \
     SA_MEMBER_BY(FLOW_LABEL))
#define OF_THE_MEMBER (NEEDED_TO_CHANGE | SA_MEMBER_BY(PROXY_JOIN))

enum {
    MEMBERS_AHEAD = 8
};

static void describe_member(const struct sa_group *group, const struct sa_member *member,
                            uint64_t prefix, uint8_t *record)
{
    memcpy(record, group->record, SA_MEMBER_SIZE);
    ib_put(record, SA_MEMBER_PREFIX, prefix);
    ib_put(record, SA_MEMBER_GUID, member->guid);
    ib_put(record, SA_MEMBER_JOIN_STATE, member->join_state);
    ib_put(record, SA_MEMBER_PROXY, member->proxy);
}

static bool is_in_partition(const struct sa_query *query, fabric_port_id port,
                            const uint8_t *record)
{
    return sa_key_held(query->view, port, ib_get(record, SA_MEMBER_PKEY));
}

/* opareport lists the groups, and then asks for each one's members by its MGID. */
static bool sees_members(const struct sa_query *query)
{
    return query->trusted || (query->manages && sa_asks_by(query, SA_MEMBER_BY(MGID)));
}

static void list_member(struct sa_query *query, const struct sa_group *group,
                        const struct sa_member *member)
{
    fabric_port_id port = member ? sa_port_of_endport(member->endport, query->view) : FABRIC_NONE;
    uint8_t record[SA_MEMBER_SIZE];

    if (port == FABRIC_NONE || !sa_can_see(query->view, query->requester, port))
        return;
    describe_member(group, member, query->view->config->prefix, record);
    query->cost++;
    if (!sa_filter_accepts(&query->filter, record))
        return;
    if (sees_members(query))
        sa_add_record(query, record);
    else
        sa_add_redacted(query, record);
}

/* Their entries and ports lie scattered in memory, so those of later ones are fetched meanwhile. */
static void list_members(struct sa_query *query, const struct sa_group *group)
{
    const struct fabric *fabric = query->view->fabric;

    for (size_t i = 0; i < group->member_count; i++) {
        size_t sooner = i + MEMBERS_AHEAD, later = sooner + MEMBERS_AHEAD;

        if (later < group->member_count) {
            fabric_port_id port = group->members[sooner].endport->last_port;

            __builtin_prefetch(group->members[later].endport);
            if (port < fabric->port_count)
                fabric_prefetch_port(fabric, port);
        }
        list_member(query, group, &group->members[i]);
    }
}

/* A requester that may not see members gets one record for each group. */
static void list_group(struct sa_query *query, uint64_t slot)
{
    const struct sa_group *group = sa_slots_at(&query->registry->groups.slots, slot);

    if (!group || (query->requester != query->view->fabric->local_port &&
                   !sa_may_manage(query->view, query->requester) &&
                   !is_in_partition(query, query->requester, group->record)))
        return;
    if (sa_asks_by(query, SA_MEMBER_BY(PORT_GID))) {
        list_member(query, group, sa_find_member(group, ib_get(query->record, SA_MEMBER_GUID)));
    } else if (sees_members(query) && (group->member_count || query->trusted)) {
        list_members(query, group);
    } else if (sa_asks_by(query, SA_MEMBER_BY(MGID)) ||
               sa_may_manage(query->view, query->requester) ||
               sa_can_see_group(query->view, query->requester, group)) {
        sa_add_if_match(query, group->record);
    }
}

static void list_groups_of(struct sa_query *query, uint64_t guid)
{
    const struct sa_endport *endport = sa_find_endport(&query->registry->endports, guid);

    for (size_t i = 0; endport && i < endport->joined_count; i++) {
        if (endport->joined[i].guid == guid)
            list_group(query, endport->joined[i].group->slot);
    }
}

static uint16_t open_groups(struct sa_query *query)
{
    const struct sa_groups *groups = &query->registry->groups;
    const struct sa_group *named = sa_find_group(groups, query->record);
    bool shows_members = sees_members(query) || sa_asks_by(query, SA_MEMBER_BY(PORT_GID));

    sa_filter_without(query, shows_members ? SA_MEMBER_BY(PORT_GID) : OF_THE_MEMBER);
    if (sa_asks_by(query, SA_MEMBER_BY(MGID)))
        list_group(query, named ? named->slot : SA_NO_SLOT);
    else if (sa_asks_by(query, SA_MEMBER_BY(PORT_GID)))
        list_groups_of(query, ib_get(query->record, SA_MEMBER_GUID));
    else
        query->end = groups->slots.end;
    return UMAD_STATUS_SUCCESS;
}

static struct sa_endport *troubled(const struct sa_query *query, fabric_port_id port)
{
    return sa_endports_note_trouble(&query->registry->endports, sa_endport_at(query, port));
}

/* The largest MTU and rate that a port can receive. */
struct limits {
    uint16_t mtu;
    uint32_t mbps;
};

static struct limits limits_of(const struct sa_view *view, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(view->fabric, id);
    uint16_t mtu = port->peer == FABRIC_NONE ? port->info.mtu_capacity : port->info.settings.mtu;
    uint32_t mbps = port->peer == FABRIC_NONE ? 0 : fabric_link_rate(&port->info);

    /* A rate that is not known is no reason to refuse. */
    return (struct limits){opa_mtu_bytes(opa_mtu_code(mtu)), mbps ? mbps : UINT32_MAX};
}

static bool can_carry(struct limits limits, const uint8_t *record)
{
    return opa_mtu_bytes(ib_get(record, SA_MEMBER_MTU)) <= limits.mtu &&
           ib_rate_mbps(ib_get(record, SA_MEMBER_RATE)) <= limits.mbps;
}

static bool choose_mtu_and_rate(const struct sa_query *query, fabric_port_id port, uint8_t *record)
{
    const uint64_t by_rate = SA_MEMBER_BY(RATE_SEL) | SA_MEMBER_BY(RATE);
    const uint8_t *asked = query->record;
    struct limits limits = limits_of(query->view, port);
    uint32_t mtu = opa_mtu_code(CS_MIN(limits.mtu, query->view->trunk_mtu));
    uint32_t mbps = limits.mbps;
    uint16_t known_rates = fabric_port(query->view->fabric, port)->info.capabilities2;

    if (sa_asks_by(query, SA_MEMBER_BY(MTU_SEL) | SA_MEMBER_BY(MTU)) &&
        !sa_select(ib_get(asked, SA_MEMBER_MTU_SELECTOR), ib_get(asked, SA_MEMBER_MTU), IB_MTU_256,
                   &mtu))
        return false;
    if (sa_asks_by(query, by_rate) && !sa_select(ib_get(asked, SA_MEMBER_RATE_SELECTOR),
                                                 ib_rate_mbps(ib_get(asked, SA_MEMBER_RATE)),
                                                 ib_rate_mbps(ib_rate_code(0, 0)), &mbps))
        return false;
    if (sa_asks_by(query, by_rate) &&
        ib_get(asked, SA_MEMBER_RATE_SELECTOR) == UMAD_SA_SELECTOR_EXACTLY)
        known_rates = UINT16_MAX;
    ib_put(record, SA_MEMBER_MTU, mtu);
    ib_put(record, SA_MEMBER_RATE, ib_rate_code(mbps == UINT32_MAX ? 0 : mbps, known_rates));
    return true;
}

static bool choose_lifetime(const struct sa_query *query, uint8_t *record)
{
    uint64_t selector = ib_get(query->record, SA_MEMBER_LIFETIME_SELECTOR);
    uint32_t asked = ib_get(query->record, SA_MEMBER_LIFETIME);
    uint32_t lifetime = (uint32_t)query->view->config->subnet_timeout;

    if (!sa_asks_by(query, SA_MEMBER_BY(LIFE_TIME_SEL) | SA_MEMBER_BY(LIFE_TIME)))
        selector = UMAD_SA_SELECTOR_SMALLEST_AVAIL;
    if (selector == UMAD_SA_SELECTOR_EXACTLY)
        lifetime = asked;
    else if (selector == UMAD_SA_SELECTOR_GREATER_THAN)
        lifetime = CS_MAX(lifetime, asked + 1);
    else if (!sa_select(selector, asked, 0, &lifetime))
        return false;
    ib_put(record, SA_MEMBER_LIFETIME, lifetime);
    return lifetime <= ib_field_mask(SA_MEMBER_LIFETIME);
}

static bool wants_new_mgid(const struct sa_query *query)
{
    return !ib_get(query->record, SA_GID_PREFIX) && !ib_get(query->record, SA_GID_GUID);
}

static void assign_mgid(struct sa_query *query, uint8_t *record)
{
    ib_put(record, SA_MGID_MARK, SA_MULTICAST_BYTE);
    ib_put(record, SA_MGID_TRANSIENT, true);
    ib_put(record, SA_MGID_SCOPE,
           sa_asks_by(query, SA_MEMBER_BY(SCOPE)) ? ib_get(query->record, SA_MEMBER_SCOPE)
                                                  : UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
    ib_put(record, SA_MGID_SIGNATURE, SA_SIGNATURE_SA);
    ib_put(record, SA_MGID_SUBNET, query->view->config->prefix);
    do
        ib_put(record, SA_MGID_NUMBER, ++query->registry->assigned_mgids);
    while (sa_find_group(&query->registry->groups, record));
}

static bool may_create_mgid(const struct sa_query *query)
{
    const uint8_t *mgid = query->record;
    uint64_t signature = ib_get(mgid, SA_MGID_SIGNATURE);
    uint16_t named = ib_get(mgid, SA_MGID_PKEY);

    if (ib_get(mgid, SA_MGID_MARK) != SA_MULTICAST_BYTE)
        return false;
    /* Or a tenant could take the MGIDs that IPoIB needs in another's partition. */
    if (sa_is_ipoib(mgid))
        return !((named ^ ib_get(query->record, SA_MEMBER_PKEY)) & FABRIC_PKEY_BASE) ||
               !sa_partition_of(query->view, named);
    return !ib_get(mgid, SA_MGID_RESERVED_FLAGS) &&
           (signature != SA_SIGNATURE_SA ||
            ib_get(mgid, SA_MGID_SCOPE) != UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL);
}

static uint16_t create_group(struct sa_query *query, fabric_port_id port, struct sa_group **group)
{
    uint8_t record[SA_MEMBER_SIZE] = {0};

    if (!(ib_get(query->record, SA_MEMBER_JOIN_STATE) & SA_JOIN_FULL))
        return sa_refuse(query, SA_JOIN_NO_GROUP, SA_STATUS(REQ_INVALID));
    if (!sa_asks_by(query, NEEDED_TO_CREATE))
        return sa_refuse(query, SA_JOIN_NO_GROUP, SA_STATUS(INSUF_COMPS));
    if (!is_in_partition(query, port, query->record) ||
        (!wants_new_mgid(query) && !may_create_mgid(query)))
        return SA_STATUS(REQ_INVALID);

    memcpy(record, query->record, sa_layout_extent(&sa_member_layout, SA_MEMBER_BY(SCOPE)));
    sa_layout_redact(&sa_member_layout, record);
    if (!choose_mtu_and_rate(query, port, record) || !choose_lifetime(query, record))
        return sa_refuse(query, SA_JOIN_TOO_SLOW, SA_STATUS(REQ_INVALID));
    if (wants_new_mgid(query))
        assign_mgid(query, record);
    if (!sa_asks_by(query, SA_MEMBER_BY(HOP_LIMIT)))
        ib_put(record, SA_MEMBER_HOP_LIMIT, 0);
    if (sa_class_of_group(query->view, record).rule != POLICY_BY_DEFAULT)
        ib_put(record, SA_MEMBER_SL, sa_class_of_group(query->view, record).sl);
    /* On Omni-Path, hosts can send only on the SLs that the config uses. */
    if (query->view->family->has_scs &&
        !(policy_sls_in_use(query->view->config->policy) >> ib_get(record, SA_MEMBER_SL) & 1))
        return SA_STATUS(REQ_INVALID);
    ib_put(record, SA_MEMBER_SCOPE, ib_get(record, SA_MGID_SCOPE));
    ib_put(record, SA_MEMBER_MTU_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);
    ib_put(record, SA_MEMBER_RATE_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);
    ib_put(record, SA_MEMBER_LIFETIME_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);

    /* Past its partition's quota, a group can still share an MLID. */
    struct sa_groups *groups = &query->registry->groups;
    bool has_room = sa_may_take_mlid(groups, query->view, ib_get(record, SA_MEMBER_PKEY),
                                     sa_endport_at(query, query->requester), &query->cost);
    *group = sa_groups_add(groups, record, has_room ? query->view->mlid_count : 0);
    if (*group)
        return UMAD_STATUS_SUCCESS;
    troubled(query, query->requester)->lacked_mlid_at = query->now;
    return sa_refuse(query, SA_JOIN_NO_MLID, SA_STATUS(NO_RESOURCES));
}

static uint16_t check_fit(struct sa_query *query, fabric_port_id port, const struct sa_group *group)
{
    uint64_t ignored = OF_THE_MEMBER | SA_MEMBER_BY(MLID) | SA_MEMBER_BY(SCOPE);

    /* IPoIB asks for the broadcast group's SL, which a rule may have overridden here. */
    if (sa_class_of_group(query->view, group->record).rule != POLICY_BY_DEFAULT)
        ignored |= SA_MEMBER_BY(SL);
    sa_filter_without(query, ignored);
    if (!is_in_partition(query, port, group->record) ||
        !sa_filter_accepts(&query->filter, group->record))
        return SA_STATUS(REQ_INVALID);
    if (can_carry(limits_of(query->view, port), group->record))
        return UMAD_STATUS_SUCCESS;
    if (group->permanent)
        troubled(query, port)->too_slow = true;
    return sa_refuse(query, SA_JOIN_TOO_SLOW, SA_STATUS(REQ_INVALID));
}

/* A join or leave, with what is known of it so far. */
struct change {
    fabric_port_id port;
    struct sa_group *group;  /* NULL if there is none */
    struct sa_member member; /* with no join state if it is not one yet */
    uint8_t bits;
};

static bool parse_change(const struct sa_query *query, struct change *change)
{
    uint64_t guid = ib_get(query->record, SA_MEMBER_GUID);

    *change = (struct change){
        .port = sa_find_guid(&query->registry->endports, query->view, guid),
        .group = sa_find_group(&query->registry->groups, query->record),
        .bits = ib_get(query->record, SA_MEMBER_JOIN_STATE),
    };
    if (change->port == FABRIC_NONE || !change->bits || !sa_asks_by(query, NEEDED_TO_CHANGE) ||
        !sa_is_own_prefix(query->view, ib_get(query->record, SA_MEMBER_PREFIX)))
        return false;

    const struct sa_member *old = change->group ? sa_find_member(change->group, guid) : NULL;
    bool proxy = change->port != query->requester;
    change->member = (struct sa_member){
        .guid = guid, .endport = sa_endport_at(query, change->port), .proxy = proxy};
    if (old && old->endport == change->member.endport) {
        change->member.join_state = old->join_state;
        change->member.registrar = old->registrar;
        if (proxy && !old->proxy)
            return false;
    }
    return !proxy || sa_can_talk_in(query->view, query->requester, change->port,
                                    ib_get(change->group ? change->group->record : query->record,
                                           SA_MEMBER_PKEY));
}

static bool is_impersonation(const struct sa_query *query)
{
    uint64_t guid = ib_get(query->record, SA_MEMBER_GUID);

    return guid && sa_asks_by(query, SA_MEMBER_BY(PORT_GID)) &&
           !sa_may_act_for(query, sa_find_guid(&query->registry->endports, query->view, guid));
}

static uint16_t commit(struct sa_query *query, const struct change *change)
{
    uint8_t record[SA_MEMBER_SIZE];

    describe_member(change->group, &change->member, ib_get(query->record, SA_MEMBER_PREFIX),
                    record);
    sa_add_record(query, record);
    sa_groups_put_member(&query->registry->groups, change->group, change->member);
    return UMAD_STATUS_SUCCESS;
}

static uint16_t join(struct sa_query *query)
{
    struct change change;

    if (is_impersonation(query))
        return sa_refuse(query, SA_FOR_ANOTHER, SA_STATUS(REQ_INVALID));
    if (!parse_change(query, &change) ||
        (!sa_asks_by(query, SA_MEMBER_BY(MGID)) && !wants_new_mgid(query)))
        return SA_STATUS(REQ_INVALID);

    /* The join counts against the requester, or a proxy could use up another port's limit. */
    struct sa_endport *requester = sa_endport_at(query, query->requester);
    if (change.member.registrar != requester &&
        requester->memberships >= query->view->config->max_groups)
        return SA_STATUS(NO_RESOURCES);
    change.member.registrar = requester;

    uint16_t status = change.group ? check_fit(query, change.port, change.group)
                                   : create_group(query, change.port, &change.group);
    change.member.join_state |= change.bits;
    return status ? status : commit(query, &change);
}

static uint16_t leave(struct sa_query *query)
{
    struct change change;

    if (is_impersonation(query))
        return sa_refuse(query, SA_FOR_ANOTHER, SA_STATUS(REQ_INVALID));
    if (!parse_change(query, &change) || !sa_asks_by(query, SA_MEMBER_BY(MGID)) || !change.group ||
        (change.bits & ~change.member.join_state))
        return SA_STATUS(REQ_INVALID);
    change.member.join_state &= (uint8_t)~change.bits;
    return commit(query, &change);
}

const struct sa_handler sa_member_handler = {
    UMAD_SA_ATTR_MCMEMBER_REC, &sa_member_layout, .open = open_groups,
    .step = list_group,        .set = join,       .remove = leave};
