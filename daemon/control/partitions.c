/* `fmctl partitions` and `qos`. */
#include "cs/alloc.h"
#include "cs/text.h"
#include "daemon/control/answers.h"
#include "fabric/blocks.h"
#include "policy/policy.h"
#include "sa/view.h"
#include "sm/plan/qos.h"

#include <stdlib.h>
#include <string.h>

/* Counted from the ports' P_Key tables, so partitions that the settings lack show too. */
struct members {
    json_int_t full;
    json_int_t limited;
    json_int_t filtered, unfiltered; /* hosts, by the switch ports that face them */
};

static void count_members(const struct fabric *fabric, struct members *by_pkey)
{
    FABRIC_EACH_END_PORT(port, fabric) {
        fabric_port_id switch_port = fabric_switch_port_of(fabric, port);
        const struct fabric_port_settings *facing =
            switch_port == FABRIC_NONE ? NULL : &fabric_port(fabric, switch_port)->info.settings;
        bool is_filtered = facing && (facing->enforce_inbound || facing->enforce_outbound);
        const uint16_t *keys = fabric_pkeys(fabric, port);

        for (unsigned i = 0, count = fabric_pkey_count(fabric, port); i < count; i++) {
            uint16_t key = keys[i];
            struct members *members = &by_pkey[key & FABRIC_PKEY_BASE];

            if (!(key & FABRIC_PKEY_BASE))
                continue;
            members->full += (key & FABRIC_PKEY_FULL) != 0;
            members->limited += !(key & FABRIC_PKEY_FULL);
            members->filtered += is_filtered;
            members->unfiltered += facing && !is_filtered;
        }
    }
}

static json_t *describe_partition(const struct sa_view *view, uint16_t pkey, struct members members)
{
    const struct config *config = view->config;
    const struct policy_partition *partition = sa_partition_of(view, pkey);
    struct policy_choice choice = sa_class_of_path(view, pkey, NULL);

    return json_pack("{ss? so sI sI sb sb ss si}", "name", sa_partition_name(view, pkey), "pkey",
                     daemon_json_pkey(pkey), "full", members.full, "limited", members.limited,
                     "enforce", members.filtered && !members.unfiltered, "ipoib",
                     partition && partition->ipoib, "class",
                     policy_class_at(config->policy, choice.class_index)->name, "sl", choice.sl);
}

/* 0 if the name means none. */
static uint16_t pkey_named(const struct sa_view *view, const char *name)
{
    const struct config *config = view->config;
    uint64_t number;

    for (size_t i = 0; i < policy_partition_count(config->policy); i++) {
        if (strcasecmp(name, policy_partition_at(config->policy, i)->name) == 0)
            return sa_pkey_of(view, policy_partition_at(config->policy, i));
    }
    if (sa_has_management(view) &&
        strcasecmp(name, sa_partition_name(view, FABRIC_PKEY_DEFAULT)) == 0)
        return FABRIC_PKEY_DEFAULT;
    return cs_parse_number(name, &number) && number <= UINT16_MAX ? number & FABRIC_PKEY_BASE : 0;
}

static json_t *list_members(const struct sa_view *view, uint16_t pkey)
{
    const struct fabric *fabric = view->fabric;
    json_t *rows = json_array();

    FABRIC_EACH_PORT(port, fabric) {
        uint16_t held = sa_key_held(view, port, pkey);

        if (!held)
            continue;

        json_t *row = daemon_describe_member(fabric, fabric_port(fabric, port)->guid);
        json_object_set_new(row, "membership",
                            json_string(held & FABRIC_PKEY_FULL ? "full" : "limited"));
        json_array_append_new(rows, row);
    }
    return rows;
}

json_t *daemon_answer_partitions(const struct daemon_request *request)
{
    const struct sa_view *view = daemon_sa_view(request);
    const char *name = request->arguments[0];
    uint16_t named = name ? pkey_named(view, name) : 0;
    struct members *by_pkey = cs_alloc(FABRIC_PKEY_BASE + 1, sizeof(*by_pkey));
    json_t *rows = json_array();

    count_members(request->report->fabric, by_pkey);
    for (unsigned pkey = 1; pkey <= FABRIC_PKEY_BASE; pkey++) {
        bool exists = by_pkey[pkey].full || by_pkey[pkey].limited || sa_partition_of(view, pkey);

        if (exists && (!name || pkey == named))
            json_array_append_new(rows, describe_partition(view, pkey, by_pkey[pkey]));
    }
    free(by_pkey);
    if (json_array_size(rows))
        return json_pack("{so so*}", "partitions", rows, "members",
                         name ? list_members(view, named) : NULL);
    json_decref(rows);
    return daemon_refuse(request, "no partition has the name or P_Key \"%s\"", name);
}

static json_t *list_words(const struct cs_names *names)
{
    json_t *list = json_array();

    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(list, json_string(names->items[i]));
    return list;
}

/* As an end port's map has it, or -1 if that is not known. */
static int sc_of_sl(const struct sa_view *view, fabric_port_id port, unsigned sl)
{
    return view->family->sc_of_sl(view->fabric, fabric_end_port_of(view->fabric, port), sl);
}

static json_t *describe_class(const struct sa_view *view, size_t index)
{
    const struct config *config = view->config;
    const struct policy_class *class = policy_class_at(config->policy, index);
    unsigned local_vls = fabric_port_vls(view->fabric, view->fabric->local_port);
    bool goes_by_sl = view->family->has_scs && config->lanes == 1;
    int label = goes_by_sl ? sc_of_sl(view, view->fabric->local_port, (unsigned)class->sl) : 0;
    uint64_t first = goes_by_sl ? (unsigned)label % CS_MAX(local_vls, 1) : index * config->lanes;
    json_t *vls = json_array();

    for (uint64_t vl = first; label >= 0 && vl < first + config->lanes; vl++)
        json_array_append_new(vls, json_integer((json_int_t)vl));
    return json_pack("{ss si so sf so so so}", "name", class->name, "sl", (int)class->sl, "vls",
                     vls, "share", policy_class_share(config->policy, index), "partitions",
                     list_words(&class->partitions), "service_ids", list_words(&class->service_ids),
                     "mgids", list_words(&class->mgids));
}

/* sm/plan/qos.h says what the maps mean. */
json_t *daemon_list_vls(const struct sa_view *view, const struct fabric_trace *trace, unsigned sl)
{
    const struct fabric *fabric = view->fabric;
    bool has_scs = view->family->has_scs;
    /* Then fm leaves the SL2VL tables alone, having seen that they keep SL 0 on VL 0. */
    bool stays_on_vl0 = sl == 0 && !sm_qos_is_used(view->config);
    json_t *vls = json_array();
    int label = has_scs && trace->hops ? sc_of_sl(view, trace->exits[0], sl) : (int)sl;

    for (unsigned hop = 0; hop < trace->hops; hop++) {
        unsigned in =
            hop ? fabric_port(fabric, fabric_peer(fabric, trace->exits[hop - 1]))->number : 0;
        const struct fabric_sl2vl *map = fabric_sl2vl(fabric, in, trace->exits[hop]);
        unsigned link_vls = CS_MAX(fabric_port_vls(fabric, trace->exits[hop]), 1U);

        if (map && label >= 0)
            label = map->vls[has_scs ? (unsigned)label % FABRIC_SLS : sl];
        if (has_scs)
            json_array_append_new(vls, label < 0 ? json_null()
                                                 : json_integer((unsigned)label % link_vls));
        else
            json_array_append_new(vls, map || stays_on_vl0 ? json_integer(label) : json_null());
    }
    return vls;
}

json_t *daemon_describe_class(const struct sa_view *view, uint16_t pkey,
                              const struct policy_path_terms *terms, unsigned *sl)
{
    const struct config *config = view->config;
    bool rule_gives_sl = terms && terms->sl != POLICY_UNSET;
    struct policy_choice choice = rule_gives_sl ? policy_class_of_terms(config->policy, terms)
                                                : sa_class_of_path(view, pkey, NULL);
    const char *cause = choice.rule == POLICY_BY_PARTITION ? "partition" : "default";

    *sl = choice.sl;
    return json_pack("{ss? so ss ss si sf}", "partition", sa_partition_name(view, pkey), "pkey",
                     daemon_json_pkey(pkey), "rule", rule_gives_sl ? "path-rule" : cause, "class",
                     policy_class_at(config->policy, choice.class_index)->name, "sl", choice.sl,
                     "share", policy_class_share(config->policy, choice.class_index));
}

static json_t *list_pair(const struct sa_view *view, struct fabric_match from,
                         struct fabric_match to)
{
    const struct config *config = view->config;
    json_t *rows = json_array();
    struct fabric_trace trace;

    fabric_trace(view->fabric, from.port, to.lid, &trace);
    for (unsigned pkey = 1; pkey <= FABRIC_PKEY_BASE; pkey++) {
        if (!sa_can_talk_in(view, from.port, to.port, pkey))
            continue;

        struct policy_path_query query = {from.port, to.port, .pkey = &(uint64_t){pkey}};
        unsigned sl;
        json_t *row = daemon_describe_class(
            view, (uint16_t)pkey, policy_path_terms(config->policy, view->fabric, &query), &sl);

        json_object_set_new(row, "hop_vls", daemon_list_vls(view, &trace, sl));
        json_array_append_new(rows, row);
    }
    return rows;
}

json_t *daemon_answer_qos(const struct daemon_request *request)
{
    const struct config *config = request->state->config;
    struct fabric_match from, to;
    json_t *pair = NULL;

    if (request->arguments[1]) {
        if (!daemon_find_node(request, request->arguments[0], &from) ||
            !daemon_find_node(request, request->arguments[1], &to))
            return NULL;
        pair = list_pair(daemon_sa_view(request), from, to);
    }

    json_t *classes = json_array();
    for (size_t i = 0; i < policy_class_count(config->policy); i++)
        json_array_append_new(classes, describe_class(daemon_sa_view(request), i));
    return json_pack("{so so*}", "classes", classes, "pair", pair);
}
