#include "sa/records/path.h"

#include "cs/alloc.h"
#include "fabric/walk.h"
#include "opa/family.h"
#include "policy/policy.h"
#include "sa/wire/filter.h"

#include <string.h>

enum {
    HOP_LIMIT_BEYOND_SUBNET = 0xff
};

static bool asks_by(const struct sa_path_request *wanted, uint64_t components)
{
    return (wanted->components & components) == components;
}

struct sa_path_end sa_path_end_at(const struct sa_view *view, fabric_port_id port)
{
    return (struct sa_path_end){port, sa_lid_of(view, port), view->config->prefix,
                                fabric_port(view->fabric, port)->guid};
}

static struct policy_path_terms find_terms(const struct sa_view *view,
                                           const struct sa_path_request *wanted,
                                           fabric_port_id from, fabric_port_id to)
{
    uint64_t pkey = ib_get(wanted->record, IB_PATH_PKEY);
    uint64_t id = ib_get(wanted->record, IB_PATH_SERVICE_ID);
    uint64_t qos_class = ib_get(wanted->record, IB_PATH_QOS_CLASS);
    const struct policy_path_terms *terms = policy_path_terms(
        view->config->policy, view->fabric,
        &(struct policy_path_query){from, to, asks_by(wanted, IB_PATH_BY_PKEY) ? &pkey : NULL,
                                    asks_by(wanted, IB_PATH_BY_SERVICE_ID) ? &id : NULL,
                                    asks_by(wanted, IB_PATH_BY_QOS_CLASS) ? &qos_class : NULL});

    return terms ? *terms : POLICY_NO_TERMS;
}

struct talkers {
    const struct sa_view *view;
    fabric_port_id from;
    fabric_port_id to;
    uint16_t only_in; /* 0 for any partition */
};

static bool can_talk_in(void *context, uint16_t pkey)
{
    const struct talkers *talkers = context;

    return (!talkers->only_in || talkers->only_in == pkey) &&
           sa_can_talk_in(talkers->view, talkers->from, talkers->to, pkey);
}

/* 0 if the two do not share the P_Key that the request or the path rules demand. */
static uint16_t choose_pkey(const struct sa_view *view, const struct sa_path_request *wanted,
                            const struct policy_path_terms *terms, fabric_port_id from,
                            fabric_port_id to)
{
    uint16_t asked = asks_by(wanted, IB_PATH_BY_PKEY) ? ib_get(wanted->record, IB_PATH_PKEY) : 0;
    struct talkers talkers = {view, from, to, asked & FABRIC_PKEY_BASE};
    uint16_t allowed = policy_first_pkey(view->config->policy, terms, can_talk_in, &talkers);

    if (terms->pkeys.count && !allowed)
        return 0;
    if (asks_by(wanted, IB_PATH_BY_PKEY))
        return sa_can_talk_in(view, from, to, asked) ? asked : 0;
    return allowed ? sa_key_held(view, from, allowed) : sa_common_pkey(view, from, to);
}

/* A requester may choose the SL only where no rule has chosen one. */
static bool put_sl(const struct sa_view *view, const struct sa_path_request *wanted,
                   const struct policy_path_terms *terms, uint16_t pkey, uint8_t *record)
{
    uint64_t id = ib_get(wanted->record, IB_PATH_SERVICE_ID);
    struct policy_choice choice =
        terms->sl == POLICY_UNSET
            ? sa_class_of_path(view, pkey, asks_by(wanted, IB_PATH_BY_SERVICE_ID) ? &id : NULL)
            : policy_class_of_terms(view->config->policy, terms);
    unsigned sl = asks_by(wanted, IB_PATH_BY_SL) ? ib_get(wanted->record, IB_PATH_SL) : choice.sl;

    ib_put(record, IB_PATH_SL, sl);
    return sl == choice.sl ||
           (choice.rule == POLICY_BY_DEFAULT && policy_class_of_sl(view->config->policy, sl));
}

static bool put_mtu(const struct sa_path_request *wanted, uint16_t bytes, uint8_t *record)
{
    uint32_t code = opa_mtu_code(bytes);

    if (asks_by(wanted, IB_PATH_BY_MTU) &&
        !sa_select(ib_get(wanted->record, IB_PATH_MTU_SELECTOR),
                   ib_get(wanted->record, IB_PATH_MTU), IB_MTU_256, &code))
        return false;
    ib_put(record, IB_PATH_MTU_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);
    ib_put(record, IB_PATH_MTU, code);
    return true;
}

static bool put_rate(const struct sa_path_request *wanted, uint32_t mbps, uint16_t capabilities2,
                     uint8_t *record)
{
    unsigned code = ib_rate_code(mbps, capabilities2);

    if (asks_by(wanted, IB_PATH_BY_RATE)) {
        uint32_t slowest = ib_rate_mbps(ib_rate_code(0, 0));
        uint32_t asked = ib_rate_mbps(ib_get(wanted->record, IB_PATH_RATE));
        uint32_t rate = ib_rate_mbps(code);

        if (!sa_select(ib_get(wanted->record, IB_PATH_RATE_SELECTOR), asked, slowest, &rate))
            return false;
        code = ib_rate_code(rate, capabilities2);
    }
    ib_put(record, IB_PATH_RATE_SELECTOR, UMAD_SA_SELECTOR_EXACTLY);
    ib_put(record, IB_PATH_RATE, code);
    return true;
}

/* Unlike the MTU and the rate, PacketLifeTime can only be raised. */
static bool put_lifetime(const struct sa_path_request *wanted, uint64_t lifetime, uint8_t *record)
{
    uint64_t asked = ib_get(wanted->record, IB_PATH_LIFETIME);
    uint64_t selector = asks_by(wanted, IB_PATH_BY_LIFETIME)
                            ? ib_get(wanted->record, IB_PATH_LIFETIME_SELECTOR)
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
static bool put_path_limits(const struct sa_view *view, const struct sa_path_request *wanted,
                            const struct policy_path_terms *terms, const struct sa_path_end *from,
                            const struct sa_path_end *to, uint8_t *record)
{
    const struct fabric *fabric = view->fabric;
    struct fabric_trace out;
    struct fabric_trace back;
    uint16_t both_know = fabric_port(fabric, from->port)->info.capabilities2 &
                         fabric_port(fabric, to->port)->info.capabilities2;

    if (!fabric_trace_on_trust(fabric, from->port, to->lid, &out) ||
        !fabric_trace_on_trust(fabric, to->port, from->lid, &back))
        return false;

    uint32_t mbps = out.hops ? CS_MIN(out.rate, back.rate)
                             : fabric_link_rate(&fabric_port(fabric, from->port)->info);
    uint16_t mtu = CS_MIN(out.mtu, back.mtu);
    uint64_t lifetime =
        terms->lifetime == POLICY_UNSET ? view->config->subnet_timeout : terms->lifetime;
    return put_mtu(wanted, (uint16_t)CS_MIN(mtu, terms->max_mtu), record) &&
           put_rate(wanted, (uint32_t)CS_MIN(mbps, terms->max_rate), both_know, record) &&
           put_lifetime(wanted, from->port == to->port ? 0 : lifetime, record);
}

static void echo_labels(const struct sa_path_request *wanted, uint8_t *record)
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
        if (asks_by(wanted, labels[i].component))
            ib_put(record, labels[i].field, ib_get(wanted->record, labels[i].field));
    }
}

static void put_source(const struct sa_path_end *from, uint8_t *record)
{
    ib_put(record, IB_PATH_SGID_PREFIX, from->prefix);
    ib_put(record, IB_PATH_SGID_GUID, from->guid);
    ib_put(record, IB_PATH_SLID, from->lid);
}

bool sa_make_path(const struct sa_view *view, const struct sa_path_request *wanted,
                  const struct sa_path_end *from, const struct sa_path_end *to, uint8_t *record)
{
    struct policy_path_terms terms = find_terms(view, wanted, from->port, to->port);
    /* A raw packet has no P_Key, so any shared one will do. srp_daemon asks so to learn a LID. */
    uint16_t pkey = asks_by(wanted, SA_PATH_BY_RAW) && ib_get(wanted->record, SA_PATH_RAW)
                        ? sa_common_pkey(view, from->port, to->port)
                        : choose_pkey(view, wanted, &terms, from->port, to->port);

    if (!pkey || !put_sl(view, wanted, &terms, pkey, record) ||
        !put_path_limits(view, wanted, &terms, from, to, record))
        return false;
    put_source(from, record);
    ib_put(record, IB_PATH_DGID_PREFIX, to->prefix);
    ib_put(record, IB_PATH_DGID_GUID, to->guid);
    ib_put(record, IB_PATH_DLID, to->lid);
    echo_labels(wanted, record);
    if (!sa_is_own_prefix(view, to->prefix))
        ib_put(record, IB_PATH_HOP_LIMIT, HOP_LIMIT_BEYOND_SUBNET);
    ib_put(record, IB_PATH_REVERSIBLE, true);
    ib_put(record, IB_PATH_PKEY, pkey);
    return true;
}

bool sa_make_group_path(const struct sa_view *view, const struct sa_path_request *wanted,
                        const struct sa_path_end *from, const uint8_t *group, uint8_t *record)
{
    static const struct {
        uint64_t component; /* that must agree, if it is given */
        ib_field in_path;
        ib_field in_group;
    } fields[] = {
        {IB_PATH_BY_DLID, IB_PATH_DLID, SA_MEMBER_MLID},
        {IB_PATH_BY_SL, IB_PATH_SL, SA_MEMBER_SL},
        {IB_PATH_BY_FLOW_LABEL, IB_PATH_FLOW_LABEL, SA_MEMBER_FLOW_LABEL},
        {IB_PATH_BY_HOP_LIMIT, IB_PATH_HOP_LIMIT, SA_MEMBER_HOP_LIMIT},
        {IB_PATH_BY_TRAFFIC_CLASS, IB_PATH_TRAFFIC_CLASS, SA_MEMBER_TRAFFIC_CLASS},
    };
    uint16_t pkey = ib_get(group, SA_MEMBER_PKEY);
    bool agrees = !asks_by(wanted, IB_PATH_BY_PKEY) ||
                  !((pkey ^ ib_get(wanted->record, IB_PATH_PKEY)) & FABRIC_PKEY_BASE);

    echo_labels(wanted, record);
    for (size_t i = 0; i < CS_COUNT(fields); i++) {
        uint64_t value = ib_get(group, fields[i].in_group);

        agrees &= !asks_by(wanted, fields[i].component) ||
                  ib_get(wanted->record, fields[i].in_path) == value;
        ib_put(record, fields[i].in_path, value);
    }
    put_source(from, record);
    memcpy(record + SA_PATH_DGID_AT, group, SA_GID_SIZE);
    ib_put(record, IB_PATH_PKEY, pkey);
    return agrees && sa_key_held(view, from->port, pkey) &&
           put_mtu(wanted, opa_mtu_bytes(ib_get(group, SA_MEMBER_MTU)), record) &&
           put_rate(wanted, ib_rate_mbps(ib_get(group, SA_MEMBER_RATE)), UINT16_MAX, record) &&
           put_lifetime(wanted, ib_get(group, SA_MEMBER_LIFETIME), record);
}
