/* The answer about how a fabric would differ under other settings. */
#include "daemon/control/plan.h"

#include "cs/alloc.h"
#include "fabric/access.h"
#include "fabric/names.h"
#include "policy/policy.h"

#include <stdlib.h>

struct comparison {
    const struct fabric *before, *after;
    const struct config *present, *next;
    uint16_t application_pkey;
};

static json_t *describe_port(const struct fabric *fabric, fabric_port_id port)
{
    return json_pack("{ss so}", "name", fabric_node_name(fabric, fabric->ports[port].node).text,
                     "port_guid", daemon_json_guid(fabric->ports[port].guid));
}

static json_t *describe_ports(const struct comparison *both, json_int_t m_keys)
{
    json_t *moves = json_array();
    json_int_t prefixes = 0;
    json_int_t timers = 0;
    json_int_t sizes = 0;

    FABRIC_EACH_PORT(port, both->before) {
        const struct fabric_port_settings *old = &both->before->ports[port].info.settings;
        const struct fabric_port_settings *new = &both->after->ports[port].info.settings;

        prefixes += old->prefix != new->prefix;
        timers += old->subnet_timeout != new->subnet_timeout || old->hoq_life != new->hoq_life ||
                  old->vl_stall_count != new->vl_stall_count;
        sizes += old->mtu != new->mtu || old->vls != new->vls;
        if (old->lid && old->lid != new->lid) {
            json_t *move = describe_port(both->before, port);

            json_object_update_new(move, json_pack("{si si}", "from", old->lid, "to", new->lid));
            json_array_append_new(moves, move);
        }
    }

    json_int_t lifetimes = 0;
    FABRIC_EACH_NODE(id, both->before) {
        lifetimes += both->before->nodes[id].switch_info.lifetime !=
                     both->after->nodes[id].switch_info.lifetime;
    }
    return json_pack("{so sI sI sI sI sI}", "lids_moved", moves, "prefix", prefixes, "timers",
                     timers, "mtu_or_vls", sizes, "switch_lifetime", lifetimes, "m_key", m_keys);
}

static json_t *start_partition(const struct comparison *both, uint16_t pkey)
{
    const struct config_partition *named = config_find_partition(both->next, pkey);

    if (!named)
        named = config_find_partition(both->present, pkey);
    if (!named && pkey == both->application_pkey)
        named = config_find_partition(both->next, FABRIC_PKEY_DEFAULT);
    return json_pack("{ss? so s[]}", "name", named ? named->name : NULL, "pkey",
                     daemon_json_pkey(pkey), "ports");
}

/* Adds the changes in those partitions that the port has in 'side'. */
static void note_memberships(const struct comparison *both, const struct fabric *side,
                             fabric_port_id port, json_t **by_pkey)
{
    static const char *const names[] = {[FABRIC_NO_MEMBER] = "none",
                                        [FABRIC_LIMITED_MEMBER] = "limited",
                                        [FABRIC_FULL_MEMBER] = "full"};

    for (size_t i = 0; i < side->ports[port].pkey_count; i++) {
        uint16_t key = fabric_pkeys(side, port)[i];
        uint16_t pkey = key & FABRIC_PKEY_BASE;

        if (!pkey)
            continue;

        enum fabric_membership old = fabric_membership(both->before, port, pkey);
        enum fabric_membership new = fabric_membership(both->after, port, pkey);
        bool is_noted_elsewhere = side == both->after ? old != FABRIC_NO_MEMBER
                                                      : old == FABRIC_FULL_MEMBER && key == pkey;
        if (old == new || is_noted_elsewhere)
            continue;
        if (!by_pkey[pkey])
            by_pkey[pkey] = start_partition(both, pkey);

        json_t *row = describe_port(side, port);
        json_object_update_new(row, json_pack("{ss ss}", "from", names[old], "to", names[new]));
        json_array_append_new(json_object_get(by_pkey[pkey], "ports"), row);
    }
}

static json_t *describe_partitions(const struct comparison *both)
{
    json_t **by_pkey = cs_alloc(FABRIC_PKEY_BASE + 1, sizeof(json_t *));
    json_t *partitions = json_array();

    FABRIC_EACH_PORT(port, both->before) {
        if (!fabric_is_end_port(both->before, port) || !both->before->ports[port].pkeys_known)
            continue;
        note_memberships(both, both->before, port, by_pkey);
        note_memberships(both, both->after, port, by_pkey);
    }
    for (size_t pkey = 1; pkey <= FABRIC_PKEY_BASE; pkey++) {
        if (by_pkey[pkey])
            json_array_append_new(partitions, by_pkey[pkey]);
    }
    free(by_pkey);
    return partitions;
}

static json_t *describe_access(const struct comparison *both, uint16_t ignored)
{
    struct fabric_access access = fabric_compare_access(both->before, both->after, ignored);
    json_t *losers = json_array();

    FABRIC_EACH_PORT(port, both->before) {
        struct fabric_loss loss = access.losses[port];

        if (!loss.peers)
            continue;

        json_t *row = describe_port(both->before, port);
        json_object_set_new(row, "peers", json_integer(loss.peers));
        json_object_set_new(row, "example", describe_port(both->before, loss.example));
        json_array_append_new(losers, row);
    }
    free(access.losses);
    return json_pack("{sI sI so}", "pairs_lost", (json_int_t)access.pairs_lost, "pairs_gained",
                     (json_int_t)access.pairs_gained, "losers", losers);
}

static json_t *describe_routes(const struct sm_forecast *forecast)
{
    if (!forecast->is_routed)
        return json_null();
    return json_pack("{ss si sI sI}", "routing", forecast->routing, "adaptive_switches",
                     (int)forecast->adaptive_switches, "routes_moved",
                     (json_int_t)forecast->routes_moved, "lft_blocks",
                     (json_int_t)forecast->blocks_written);
}

json_t *daemon_describe_forecast(const struct fabric *snapshot, const struct sm_forecast *forecast,
                                 const struct config *present, const struct config *next)
{
    struct comparison both = {snapshot, forecast->fabric, present, next,
                              forecast->application_pkey};

    return json_pack(
        "{so so so so so si}", "ports", describe_ports(&both, forecast->m_keys_changed),
        "partitions", describe_partitions(&both), "access",
        describe_access(&both, forecast->management_pkey), "routes", describe_routes(forecast),
        "problems", daemon_describe_problems(&forecast->problems), "problems_not_listed",
        forecast->problems.unlisted);
}
