/* The start of a narrow sweep: finds the links that have changed, and asks only the switches that
 * are concerned, and those on the way to them.
 *
 * Trap 128 names no port. So a switch's ports are read, the likeliest first, until its trap is
 * explained; the next light sweep reads the rest. The far end of a link that has changed is always
 * asked too. The links that are lost leave the model, and so do those of the switches that nothing
 * leads to any more. walk.c then follows the links in Init. */
#include "sm/discover/walk.h"

#include "cs/alloc.h"
#include "fabric/walk.h"

#include <stdlib.h>
#include <string.h>

/* The wide walk has more patience. */
enum {
    SENDS = 2
};

/* What a visit does next. */
enum errand {
    ASK,
    READ_LINKS_TO_SUSPECTS,
    READ_IDLE_PORTS,
    READ_HOSTS_PORTS,
    READ_THE_REST,
    NOTHING,
};

struct sm_visit {
    fabric_node_id node;
    enum errand next;
    unsigned traps;
    unsigned expected, found; /* ports whose state has changed */
    unsigned lost_far_ends;   /* its live links that their other ends have shown to be lost */
    bool has_lost_trunk;
    bool has_wanted_ports;
};

struct sm_loss {
    fabric_node_id ends[2];
};

static struct sm_survey *survey_of(const struct sm_sweep *sweep)
{
    return &((struct sm_walk *)sweep->state)->survey;
}

static struct sm_paths *paths_of(const struct sm_sweep *sweep)
{
    return &sweep->parts.model->paths;
}

static fabric_lid lid_of_switch(const struct sm_sweep *sweep, fabric_node_id node)
{
    return fabric_lid_of(sweep->fabric, fabric_node(sweep->fabric, node)->first_port);
}

/* Valid until the next call. */
static struct sm_visit *visit_of(const struct sm_sweep *sweep, fabric_node_id node)
{
    struct sm_survey *survey = survey_of(sweep);
    uint32_t index = cs_map_get(&survey->by_node, node);

    if (index != CS_MAP_NONE)
        return &survey->visits[index];
    cs_map_put(&survey->by_node, node, (uint32_t)survey->count);

    struct sm_visit *visit = CS_APPEND(survey->visits, survey->count, survey->room);
    visit->node = node;
    return visit;
}

static struct sm_visit *visit_at(const struct sm_sweep *sweep, fabric_port_id port)
{
    return visit_of(sweep, fabric_port(sweep->fabric, port)->node);
}

bool sm_survey_port(struct sm_sweep *sweep, fabric_port_id port)
{
    struct sm_probe *probe = sm_probe_at(sweep, port);

    if (probe->is_wanted || !fabric_is_answering_switch(fabric_node_of(sweep->fabric, port)))
        return false;
    probe->is_wanted = visit_at(sweep, port)->has_wanted_ports = true;
    return true;
}

/* ---- Directed routes around what is lost ---- */

struct search {
    struct sm_sweep *sweep;
    uint8_t *depths; /* for each node: 0, or 1 more than the hops to it */
    bool *is_found;  /* the same for each port, which saves a look at it */
    struct exits {
        fabric_port_id *items;
        size_t next, count, room;
    } exits[3]; /* by rank; of the lowest, a switch's port 0 stands for all */
};

static unsigned rank_of(const struct sm_sweep *sweep, fabric_port_id exit)
{
    if (fabric_node_of(sweep->fabric, exit)->silent ||
        fabric_port(sweep->fabric, exit)->info.state != FABRIC_ACTIVE)
        return 2;
    return sweep->previous->marked_count && fabric_port(sweep->previous, exit)->wanted.avoided;
}

static void enqueue(struct exits *exits, fabric_port_id port)
{
    *CS_APPEND(exits->items, exits->count, exits->room) = port;
}

/* A switch keeps the way that it had if that is as good, so that little is edited or asked anew. */
static void go_through(struct search *search, fabric_port_id exit)
{
    struct fabric *fabric = search->sweep->fabric;
    fabric_node_id far = fabric_neighbour(fabric, exit);
    fabric_port_id via = fabric_node(fabric, far)->via;

    if (search->depths[far])
        return;
    if (via == FABRIC_NONE || !search->depths[fabric_port(fabric, via)->node] ||
        fabric_peer(fabric, via) == FABRIC_NONE || rank_of(search->sweep, via))
        via = fabric_edit_node(fabric, far)->via = exit;
    search->depths[far] = search->depths[fabric_port(fabric, via)->node] + 1;
    memset(search->is_found + fabric_node(fabric, far)->first_port, true,
           fabric_node(fabric, far)->info.port_count + 1U);
    if (search->depths[far] > FABRIC_MAX_HOPS)
        survey_of(search->sweep)->is_surprised = true;
    else
        enqueue(&search->exits[0], fabric_node(fabric, far)->first_port);
}

static void look_around(struct search *search, fabric_port_id port0)
{
    const struct fabric *fabric = search->sweep->fabric;

    FABRIC_EACH_PORT_OF(exit, fabric_node_of(fabric, port0)) {
        if (!fabric_port(fabric, exit)->faces_switch || search->is_found[fabric_peer(fabric, exit)])
            continue;

        unsigned rank = rank_of(search->sweep, exit);
        if (rank)
            enqueue(&search->exits[rank], exit);
        else
            go_through(search, exit);
    }
}

static void search_from_own_switch(struct search *search)
{
    const struct fabric *fabric = search->sweep->fabric;
    fabric_port_id local = fabric->local_port;

    search->depths[fabric_port(fabric, local)->node] = 1;
    if (fabric_on_switch(fabric, local))
        enqueue(&search->exits[0], local);
    else
        go_through(search, local);
    for (size_t rank = 0; rank < CS_COUNT(search->exits);) {
        struct exits *exits = &search->exits[rank];

        if (exits->next == exits->count) {
            rank++;
            continue;
        }
        (rank ? go_through : look_around)(search, exits->items[exits->next++]);
        rank = 0;
    }
}

/* Takes away the links of a switch that nothing leads to. */
static void cut_off(struct sm_sweep *sweep, fabric_node_id node)
{
    fabric_edit_node(sweep->fabric, node)->via = FABRIC_NONE;
    FABRIC_EACH_PORT_OF(port, fabric_node(sweep->fabric, node))
        sm_drop_link(sweep, port);
}

static void find_routes(struct sm_sweep *sweep)
{
    struct search search = {sweep, .depths = cs_alloc(sweep->fabric->node_count, 1),
                            .is_found = cs_alloc(sweep->fabric->port_count, sizeof(bool))};

    search_from_own_switch(&search);
    /* Each link that is dropped puts its far end among the changes. */
    for (bool any = !survey_of(sweep)->is_surprised; any;) {
        any = false;
        FABRIC_EACH_CHANGED_NODE(id, sweep->changes) {
            const struct fabric_node *node = fabric_node(sweep->fabric, id);

            if (search.depths[id] || !fabric_is_switch(node) || node->via == FABRIC_NONE)
                continue;
            cut_off(sweep, id);
            any = true;
        }
    }
    for (size_t rank = 0; rank < CS_COUNT(search.exits); rank++)
        free(search.exits[rank].items);
    free(search.depths);
    free(search.is_found);
}

/* The hops up to and through an exit, if all are sound links that are still there; else 0. */
static unsigned sound_hops(const struct sm_sweep *sweep, fabric_port_id last_exit)
{
    const struct fabric *fabric = sweep->fabric;
    unsigned hops = 0;

    for (fabric_port_id exit = last_exit; exit != FABRIC_NONE;
         exit = fabric_upstream_of(fabric, exit)) {
        if (fabric_peer(fabric, exit) == FABRIC_NONE || rank_of(sweep, exit) ||
            ++hops == FABRIC_MAX_HOPS)
            return 0;
    }
    return hops;
}

/* Takes the shortest way through a neighbour. False if there is none, or if it is longer than the
 * old one and other switches depend on it. */
static bool find_way_nearby(struct sm_sweep *sweep, fabric_node_id id)
{
    struct fabric *fabric = sweep->fabric;
    const struct fabric_node *node = fabric_node(fabric, id);
    fabric_port_id best = FABRIC_NONE;
    unsigned least = FABRIC_MAX_HOPS;
    bool leads_on = false;
    struct fabric_route old;

    FABRIC_EACH_PORT_OF(port, node) {
        if (!fabric_is_trunk(fabric, port))
            continue;

        unsigned hops = sound_hops(sweep, fabric_peer(fabric, port));
        leads_on |= fabric_node_of(fabric, fabric_peer(fabric, port))->via == port;
        if (hops && hops < least) {
            least = hops;
            best = fabric_peer(fabric, port);
        }
    }
    if (best == FABRIC_NONE || !fabric_route_to(fabric, node->first_port, &old) ||
        (leads_on && least > old.hops))
        return false;
    fabric_edit_node(fabric, id)->via = best;
    return true;
}

static void mend_routes(struct sm_sweep *sweep)
{
    struct fabric_changes *stranded = &survey_of(sweep)->stranded;

    FABRIC_EACH_CHANGED_NODE(id, stranded) {
        if (!find_way_nearby(sweep, id)) {
            find_routes(sweep);
            break;
        }
    }
    fabric_changes_free(stranded);
}

/* ---- Replies ---- */

static void no_reply(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    (void)call, (void)status;
    survey_of(sweep)->is_surprised = true;
}

/* A switch that has lost two links has most likely lost all, and the traps of its neighbours may be
 * late. */
static void note_loss(struct sm_sweep *sweep, fabric_port_id port, fabric_port_id peer)
{
    const struct fabric *fabric = sweep->fabric;
    struct sm_survey *survey = survey_of(sweep);

    *CS_APPEND(survey->losses, survey->loss_count, survey->loss_room) =
        (struct sm_loss){{fabric_port(fabric, port)->node, fabric_port(fabric, peer)->node}};
    if (++visit_at(sweep, peer)->lost_far_ends != 2)
        return;
    FABRIC_EACH_PORT_OF(other, fabric_node_of(fabric, peer)) {
        if (fabric_is_trunk(fabric, other))
            sm_survey_port(sweep, fabric_peer(fabric, other));
    }
}

static void note_stranded(struct sm_sweep *sweep, fabric_port_id exit, fabric_port_id entry)
{
    if (fabric_node_of(sweep->fabric, entry)->via == exit)
        fabric_changes_add(&survey_of(sweep)->stranded, fabric_port(sweep->fabric, entry)->node);
}

static void lose_link(struct sm_sweep *sweep, fabric_port_id port)
{
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id peer = fabric_peer(fabric, port);

    if (fabric_on_switch(fabric, peer)) {
        sm_survey_port(sweep, peer);
        if (sm_was_live(sweep, port))
            note_loss(sweep, port, peer);
        note_stranded(sweep, port, peer);
        note_stranded(sweep, peer, port);
    }
    survey_of(sweep)->is_surprised |= peer == fabric->local_port;
    sm_drop_link(sweep, port);
}

static void count_change(struct sm_sweep *sweep, fabric_port_id port)
{
    struct sm_visit *visit = visit_at(sweep, port);

    visit->found++;
    if (sm_was_live(sweep, port) && fabric_port(sweep->previous, port)->faces_switch) {
        visit->has_lost_trunk = true;
    } else if (visit->found > 1) {
        /* Its traps stand for several changes. */
        visit->expected = FABRIC_MAX_PORTS;
    }
}

static bool on_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric_port *port = fabric_edit_port(sweep->fabric, call.port);
    struct fabric_port_info was = port->info;

    /* A new state is no surprise here. */
    port->read = false;
    if (!sm_take_port(sweep, call, data)) {
        port->read = true;
        return false;
    }
    sm_paths_note_port(paths_of(sweep), call.port);
    fabric_changes_add(sweep->changes, port->node);
    if (port->info.state == FABRIC_ACTIVE && was.state == FABRIC_ACTIVE) {
        if (!fabric_same_settings(&was.settings, &port->info.settings) ||
            was.width != port->info.width)
            fabric_changes_add_link(sweep->changes, sweep->fabric, call.port);
        if (port->peer_unknown || (port->peer != FABRIC_NONE && sm_was_live(sweep, call.port)))
            return true;
    }
    if (port->info.state != was.state)
        count_change(sweep, call.port);
    if (port->peer != FABRIC_NONE)
        lose_link(sweep, call.port);
    port->peer_unknown = port->wanted.turned_away = port->wanted.to_retrain = false;
    sm_probe_at(sweep, call.port)->waits = port->info.state > FABRIC_DOWN;
    return true;
}

static bool on_switch(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct sm_suspects *suspects = sweep->parts.suspects;
    struct sm_visit *visit = visit_at(sweep, call.port);
    fabric_lid lid = fabric_lid_of(sweep->fabric, call.port);

    sm_take_switch(sweep, call, data);

    const struct fabric_switch_info *info = &fabric_node(sweep->fabric, visit->node)->switch_info;
    bool is_late = sm_suspects_owe_trap(suspects, lid) && !info->port_state_changed;

    survey_of(sweep)->is_surprised |=
        info->lft_top != fabric_node(sweep->previous, visit->node)->switch_info.lft_top ||
        info->reroutes_itself;
    sm_paths_note_switch(paths_of(sweep), call.port, info->port_state_changed);
    visit->traps = sm_suspects_call_links(suspects, lid, info->port_state_changed);
    visit->traps -= visit->traps && is_late;
    visit->expected = CS_MAX(visit->traps, info->port_state_changed);
    visit->next = READ_LINKS_TO_SUSPECTS;
    if (info->port_state_changed)
        fabric_changes_add(sweep->changes, visit->node);
    return true;
}

/* Another master shows here first. */
static bool on_own_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    const struct fabric_port_info *known = &fabric_port(sweep->fabric, call.port)->info;
    struct fabric_port_info info;

    if (!sweep->env->family->read_port(data, NULL, &info))
        return false;
    if (info.state != known->state || !fabric_same_settings(&info.settings, &known->settings))
        survey_of(sweep)->is_surprised = true;
    else if (!fabric_on_switch(sweep->fabric, call.port))
        sm_paths_note_port(paths_of(sweep), call.port);
    return true;
}

#define BRIEFLY .most_sends = SENDS, .failed = no_reply

static const struct sm_op get_own_port = {SM_GET(PORT_INFO), .answered = on_own_port, BRIEFLY};
static const struct sm_op get_switch = {SM_GET(SWITCH_INFO), .answered = on_switch, BRIEFLY};
/* With the usual retries, since only such requests share an SMP. */
static const struct sm_op get_port = {SM_GET(PORT_INFO), .answered = on_port, .failed = no_reply};

/* ---- Which ports are read ---- */

static bool leads_to_suspect(const struct sm_sweep *sweep, fabric_port_id port)
{
    if (!fabric_port(sweep->fabric, port)->faces_switch)
        return false;

    const struct sm_survey *survey = survey_of(sweep);
    fabric_node_id far = fabric_neighbour(sweep->fabric, port);
    uint32_t index = cs_map_get(&survey->by_node, far);
    return index != CS_MAP_NONE &&
           (survey->visits[index].expected ||
            sm_suspects_tell_of_links(sweep->parts.suspects, lid_of_switch(sweep, far)));
}

/* If such a link is lost, so is the trap of its far end. */
static bool brings_traps(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct fabric *fabric = sweep->fabric;
    fabric_port_id peer = fabric_switch_port_of(fabric, port);

    return peer != FABRIC_NONE && fabric_lft_exit(fabric_node_of(fabric, peer)->lft,
                                                  fabric_lid_of(fabric, fabric->local_port)) ==
                                      fabric_port(fabric, peer)->number;
}

static bool is_on_errand(const struct sm_sweep *sweep, fabric_port_id id, enum errand errand)
{
    const struct fabric_port *port = fabric_port(sweep->fabric, id);

    if (errand == READ_LINKS_TO_SUSPECTS)
        return leads_to_suspect(sweep, id);
    if (errand == READ_IDLE_PORTS)
        return port->info.state != FABRIC_ACTIVE;
    return errand == READ_THE_REST || !port->faces_switch;
}

static void want_next_ports(struct sm_sweep *sweep, struct sm_visit *visit)
{
    enum errand errand = visit->next++;

    FABRIC_EACH_PORT_OF(port, fabric_node(sweep->fabric, visit->node)) {
        if (is_on_errand(sweep, port, errand))
            sm_survey_port(sweep, port);
    }
}

static void want_links_that_bring_traps(struct sm_sweep *sweep, struct sm_visit *visit)
{
    visit->has_lost_trunk = false;
    FABRIC_EACH_PORT_OF(port, fabric_node(sweep->fabric, visit->node)) {
        if (brings_traps(sweep, port))
            sm_survey_port(sweep, port);
    }
}

static void read_wanted_ports(struct sm_sweep *sweep, struct sm_visit *visit)
{
    visit->has_wanted_ports = false;
    FABRIC_EACH_PORT_OF(port, fabric_node(sweep->fabric, visit->node)) {
        struct sm_probe *probe = sm_probe_at(sweep, port);

        if (probe->is_wanted && !probe->is_surveyed)
            sm_ask(sweep, &get_port, port, 0);
        probe->is_surveyed = probe->is_wanted;
    }
}

/* ---- Rounds. Between two no request is outstanding, so directed routes may change. ---- */

/* False for one that was cut off, even if it has been found again, and read, behind a new link. */
static bool has_stayed(const struct sm_sweep *sweep, fabric_node_id node)
{
    return fabric_node(sweep->fabric, node)->read_in != sweep->fabric->epoch &&
           sm_is_reached(sweep, node);
}

static bool can_be_asked(const struct sm_sweep *sweep, const struct sm_visit *visit)
{
    return !fabric_node(sweep->fabric, visit->node)->silent && has_stayed(sweep, visit->node);
}

static void make_sure_of(struct sm_sweep *sweep, fabric_port_id hop)
{
    if (!fabric_is_answering_switch(fabric_node_of(sweep->fabric, hop)))
        survey_of(sweep)->is_surprised = true;
    else if (visit_at(sweep, hop)->next != ASK)
        sm_survey_port(sweep, hop);
}

/* Does what is due at a switch, or on the way there. False if nothing is. */
static bool advance(struct sm_sweep *sweep, struct sm_visit *visit)
{
    fabric_port_id port0 = fabric_node(sweep->fabric, visit->node)->first_port;

    if (!can_be_asked(sweep, visit))
        return false;
    if (visit->has_lost_trunk && visit->traps)
        want_links_that_bring_traps(sweep, visit);
    if (visit->next == READ_LINKS_TO_SUSPECTS && visit->expected)
        want_next_ports(sweep, visit);
    if (visit->next != ASK && !visit->has_wanted_ports)
        return false;

    fabric_port_id hop = sm_doubtful_hop(sweep, port0);
    if (hop != FABRIC_NONE)
        make_sure_of(sweep, hop);
    else if (visit->next == ASK)
        sm_ask(sweep, &get_switch, port0, 0);
    else
        read_wanted_ports(sweep, visit);
    return true;
}

/* What one switch shows may explain the traps of many, so at first few are searched at once. */
static bool search_unexplained(struct sm_sweep *sweep)
{
    struct sm_survey *survey = survey_of(sweep);
    size_t room = 1;
    bool any = false;

    for (size_t i = 0; i < survey->count; i++)
        room += survey->visits[i].next > READ_IDLE_PORTS;
    for (size_t i = 0; room && i < survey->count; i++) {
        struct sm_visit *visit = &survey->visits[i];

        if (visit->found >= visit->expected || visit->next == NOTHING ||
            !can_be_asked(sweep, visit))
            continue;
        /* Its traps were lost, however many. */
        if (!visit->traps)
            visit->expected = FABRIC_MAX_PORTS;
        want_next_ports(sweep, visit);
        any = true;
        room--;
    }
    return any;
}

static void visit_suspect(void *sweep, fabric_lid lid)
{
    const struct fabric *fabric = ((struct sm_sweep *)sweep)->previous;
    fabric_port_id port = fabric_find_lid(fabric, lid);

    if (port != FABRIC_NONE && fabric_on_switch(fabric, port))
        visit_at(sweep, port);
}

/* Two faults that are not one switch's may each have cut off the traps of a third. */
static bool has_several_faults(const struct sm_sweep *sweep)
{
    const struct sm_survey *survey = survey_of(sweep);
    unsigned count = 0;

    for (size_t i = 0; i < survey->loss_count; i++)
        count += has_stayed(sweep, survey->losses[i].ends[0]) &&
                 has_stayed(sweep, survey->losses[i].ends[1]);
    return count > 1;
}

bool sm_survey_goes_on(struct sm_sweep *sweep)
{
    struct sm_walk *walk = sweep->state;
    struct sm_survey *survey = &walk->survey;
    bool any = false;

    /* What lies behind new links was reached by the routes as they are. */
    survey->is_surprised |= survey->stranded.words && walk->turn == SM_NEW_LINKS;
    if (!survey->is_surprised)
        mend_routes(sweep);
    if (walk->turn != SM_NEW_LINKS)
        sm_suspects_each_of_links(sweep->parts.suspects, visit_suspect, sweep);
    for (size_t i = 0; i < survey->count && !survey->is_surprised; i++)
        any |= advance(sweep, &survey->visits[i]);
    if (any || (!survey->is_surprised && search_unexplained(sweep)))
        return true;
    survey->is_surprised |= has_several_faults(sweep);
    for (size_t i = 0; i < survey->count; i++) {
        if (!sm_is_reached(sweep, survey->visits[i].node))
            sm_suspects_call_links(sweep->parts.suspects,
                                   lid_of_switch(sweep, survey->visits[i].node), false);
    }
    return false;
}

void sm_survey_begin(struct sm_sweep *sweep)
{
    sm_ask(sweep, &get_own_port, sweep->fabric->local_port, 0);
    /* PortStateChange says nothing of the steps from Init to Active. */
    FABRIC_EACH_CHANGED_PORT(id, sweep->fabric, sweep->changes) {
        const struct fabric_port *port = fabric_port(sweep->fabric, id);

        if (port->number && port->info.state != FABRIC_DOWN && !port->peer_unknown &&
            !sm_was_live(sweep, id))
            sm_survey_port(sweep, id);
    }
}

void sm_survey_free(struct sm_survey *survey)
{
    cs_map_clear(&survey->by_node);
    fabric_changes_free(&survey->stranded);
    free(survey->visits);
    free(survey->losses);
}
