/* Decides which links are made Active, and which of those between switches routes may use.
 *
 * A link that is not Active drops traffic, so it is used only to join switches that live links do
 * not. Of avoided links the fewest are used, which leaves a drained switch at a dead end. */
#include "sm/plan/plan.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/concerns.h"

#include <stdio.h>
#include <stdlib.h>

/* ---- Holds and the cabling plan ---- */

enum {
    MOST_LISTED_CABLES = 1024,
    MOST_NAMED_CABLES = 4, /* among the findings */
};

void sm_forget_concerns(struct fabric *fabric)
{
    fabric->concern_count = 0;
    for (; fabric->marked_count; fabric->marked_count--) {
        struct fabric_port *port =
            fabric_edit_port(fabric, fabric->marked[fabric->marked_count - 1]);

        port->concerns = 0;
        port->wanted.avoided = port->wanted.barred = port->wanted.to_bounce = false;
    }
}

struct cabling {
    struct sm_plan *plan;
    unsigned counts[FABRIC_CONCERN_KINDS];
    unsigned total;
};

static void note_cable(void *context, const struct fabric_concern *concern)
{
    struct cabling *cabling = context;
    struct fabric *fabric = cabling->plan->fabric;
    fabric_port_id near = fabric_find_place(fabric, &concern->near);
    fabric_port_id far = fabric_find_place(fabric, &concern->far);

    if (concern->kind == FABRIC_CABLE_MISSING &&
        ((near != FABRIC_NONE && fabric_has_concern(fabric_port(fabric, near), FABRIC_DISABLED)) ||
         (far != FABRIC_NONE && fabric_has_concern(fabric_port(fabric, far), FABRIC_DISABLED))))
        return;
    cabling->counts[concern->kind]++;
    if (cabling->total++ >= MOST_LISTED_CABLES) {
        fabric_mark_concern(fabric, concern);
        return;
    }
    fabric_add_concern(fabric, concern);
    if (cabling->total <= MOST_NAMED_CABLES)
        fabric_findings_add(cabling->plan->findings, FABRIC_NOTICE,
                            fabric_concern_code(concern->kind), "%s",
                            fabric_concern_text(fabric, concern).text);
}

static void compare_with_plan(struct sm_plan *plan)
{
    struct cabling cabling = {.plan = plan};
    char text[FABRIC_FINDING_SIZE];

    fabric_compare_again(&plan->cabling, plan->fabric, plan->env->config.cabling_plan,
                         plan->is_narrow ? plan->changes : NULL, note_cable, &cabling);
    if (cabling.total <= MOST_NAMED_CABLES)
        return;
    snprintf(
        text, sizeof(text),
        "cables that differ from the plan: %u missing, %u extra, %u swapped; see fmctl cabling",
        cabling.counts[FABRIC_CABLE_MISSING], cabling.counts[FABRIC_CABLE_EXTRA],
        cabling.counts[FABRIC_CABLE_SWAPPED]);
    fabric_findings_add(plan->findings, FABRIC_NOTICE, FINDING_CABLING_DIFFERS, "%s", text);
}

bool sm_breaks_cabling_plan(const struct sm_plan *plan, fabric_port_id id,
                            const struct fabric_port *compared)
{
    return plan->env->config.enforce_cabling && compared && !fabric_is_own_link(plan->fabric, id) &&
           (fabric_has_concern(compared, FABRIC_CABLE_EXTRA) ||
            fabric_has_concern(compared, FABRIC_CABLE_SWAPPED));
}

/* Nothing else shows that a host which works now will not come back from its next reboot. */
static void warn_of_doomed_links(struct sm_plan *plan)
{
    const struct fabric *fabric = plan->fabric;
    fabric_port_id example = FABRIC_NONE;
    unsigned count = 0;

    for (size_t i = 0; i < fabric->marked_count; i++) {
        fabric_port_id port = fabric->marked[i], peer = fabric_peer(fabric, port);

        if (peer != FABRIC_NONE && peer < port &&
            sm_breaks_cabling_plan(plan, port, fabric_port(fabric, port)) &&
            fabric_link_state(fabric, port) == FABRIC_ACTIVE && count++ == 0)
            example = port;
    }
    if (count)
        fabric_findings_add(
            plan->findings, FABRIC_NOTICE, FINDING_PLAN_BARS_LINKS,
            "the enforced plan will not let %u Active link%s come up again, such as "
            "that of %s",
            count, cs_plural(count), fabric_port_name(fabric, example).text);
}

/* A wrong plan must not take a working fabric down, so a live link is only avoided. */
static void apply_concerns(struct sm_plan *plan, fabric_port_id id)
{
    struct fabric_port *port = fabric_edit_port(plan->fabric, id);
    bool is_disabled =
        fabric_has_concern(port, FABRIC_DISABLED) && !fabric_is_own_link(plan->fabric, id);
    bool is_shut_out = is_disabled || sm_breaks_cabling_plan(plan, id, port);

    port->wanted.avoided |= is_shut_out || fabric_has_concern(port, FABRIC_DRAINED) ||
                            fabric_has_concern(port, FABRIC_FLAPPING) ||
                            fabric_has_concern(port, FABRIC_TRAP_STORM);
    port->wanted.barred =
        port->wanted.turned_away || (is_shut_out && port->peer != FABRIC_NONE &&
                                     fabric_link_state(plan->fabric, id) < FABRIC_ACTIVE);
}

static void summarise_holds(struct sm_plan *plan)
{
    const struct fabric *fabric = plan->fabric;
    unsigned counts[FABRIC_CONCERN_KINDS] = {0};
    char text[FABRIC_FINDING_SIZE] = "held:";
    int length = sizeof("held:") - 1;
    bool any = false;

    for (size_t i = 0; i < fabric->concern_count; i++)
        counts[fabric->concerns[i].kind]++;
    for (enum fabric_concern_kind kind = 0; kind <= FABRIC_QUARANTINED; kind++) {
        any |= counts[kind] > 0;
        if (counts[kind])
            length += snprintf(text + length, sizeof(text) - (size_t)length, " %u %s,",
                               counts[kind], fabric_concern_name(kind));
    }
    snprintf(text + length - 1, sizeof(text) - (size_t)length, "; see fmctl holds");
    if (any)
        fabric_findings_add(plan->findings, FABRIC_NOTICE, FINDING_HOLDS, "%s", text);
}

void sm_plan_links(struct sm_plan *plan)
{
    summarise_holds(plan);
    if (plan->env->config.cabling_plan)
        compare_with_plan(plan);
    if (plan->env->config.enforce_cabling)
        warn_of_doomed_links(plan);
    for (size_t i = 0; i < plan->fabric->marked_count; i++) {
        fabric_port_id port = plan->fabric->marked[i];

        if (fabric_port(plan->fabric, port)->concerns && fabric_port(plan->fabric, port)->number)
            apply_concerns(plan, port);
    }
    for (size_t i = 0; plan->previous && i < plan->previous->marked_count; i++) {
        fabric_port_id id = plan->previous->marked[i];
        const struct fabric_port *port = fabric_port(plan->fabric, id);

        if (port->wanted.unrouted && !port->wanted.avoided)
            fabric_changes_add_link(plan->changes, plan->fabric, id);
    }
}

/* ---- The links that routes may use ---- */

/* In the order in which they are called on. */
enum merit {
    SOUND,
    FLAPPING,
    DRAINED,
    NEW,
    NEW_AND_AVOIDED,
    HOPELESS,
    MERITS,
};

/* Among avoided links of one merit. */
enum {
    NOT_AT_LEAF = 1, /* hung from above, a drained switch would give a tree another level */
    NOT_IN_USE = 2,  /* routes should not move for nothing */
    PREFERENCES = 4,
};

static enum merit merit_of(const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(fabric, id);

    if (fabric_is_opaque(fabric_node(fabric, port->node)) ||
        fabric_is_opaque(fabric_node_of(fabric, port->peer)))
        return HOPELESS;
    if (fabric_link_state(fabric, id) != FABRIC_ACTIVE) {
        if (port->wanted.barred || fabric_node(fabric, port->node)->wanted.held ||
            fabric_node(fabric, fabric_neighbour(fabric, id))->wanted.held)
            return HOPELESS;
        return port->wanted.avoided ? NEW_AND_AVOIDED : NEW;
    }
    if (!port->wanted.avoided)
        return SOUND;
    if (fabric_has_concern(port, FABRIC_DRAINED) || fabric_has_concern(port, FABRIC_DISABLED) ||
        port->wanted.to_bounce || fabric_port(fabric, port->peer)->wanted.to_bounce)
        return DRAINED;
    return FLAPPING;
}

/* The tables say so even to a master that has just taken over. */
static bool leads_to_neighbour(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id far = fabric_end_port_of(fabric, fabric_peer(fabric, port));
    const struct fabric_lft *lft = fabric_node_of(fabric, port)->lft;

    return fabric_lft_exit(lft, fabric_lid_of(fabric, far)) == fabric_port(fabric, port)->number;
}

static unsigned rank_of(const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = fabric_peer(fabric, port);
    unsigned rank = merit_of(fabric, port) * PREFERENCES;

    if (!fabric_port(fabric, port)->wanted.avoided)
        return rank;
    if (!fabric_has_hosts(fabric, fabric_node_of(fabric, port)) &&
        !fabric_has_hosts(fabric, fabric_node_of(fabric, peer)))
        rank += NOT_AT_LEAF;
    if (!leads_to_neighbour(fabric, port) && !leads_to_neighbour(fabric, peer))
        rank += NOT_IN_USE;
    return rank;
}

static fabric_node_id group_of(fabric_node_id *leaders, fabric_node_id node)
{
    while (leaders[node] != node)
        node = leaders[node] = leaders[leaders[node]];
    return node;
}

struct chooser {
    struct fabric *fabric;
    struct fabric_changes *changes;
    fabric_node_id *leaders;
    fabric_port_id *first; /* for each rank, a list of links by one of their ends */
    fabric_port_id *next;
    bool changed;
};

static void join(struct chooser *chooser, fabric_port_id port)
{
    fabric_node_id far = group_of(chooser->leaders, fabric_neighbour(chooser->fabric, port));

    chooser->leaders[group_of(chooser->leaders, fabric_port(chooser->fabric, port)->node)] = far;
}

static void set_use(struct chooser *chooser, fabric_port_id port, bool unrouted)
{
    if (unrouted == fabric_port(chooser->fabric, port)->wanted.unrouted)
        return;
    chooser->changed = true;
    fabric_set_unrouted(chooser->fabric, port, unrouted);
    fabric_changes_add_link(chooser->changes, chooser->fabric, port);
}

static void decide(struct chooser *chooser, unsigned rank, enum sm_new_links new_links)
{
    enum merit merit = rank / PREFERENCES;
    bool fewest = merit != NEW || new_links == SM_FEWEST;
    struct fabric *fabric = chooser->fabric;
    fabric_port_id port;

    for (port = chooser->first[rank]; port != FABRIC_NONE; port = chooser->next[port]) {
        bool needless = group_of(chooser->leaders, fabric_port(fabric, port)->node) ==
                        group_of(chooser->leaders, fabric_neighbour(fabric, port));
        bool unrouted = merit == HOPELESS || (merit != SOUND && needless);

        set_use(chooser, port, unrouted);
        if (fewest && !unrouted)
            join(chooser, port);
    }
    for (port = chooser->first[rank]; !fewest && port != FABRIC_NONE; port = chooser->next[port])
        join(chooser, port);
}

static bool choose_among_all(struct sm_plan *plan, enum sm_new_links new_links)
{
    struct fabric *fabric = plan->fabric;
    fabric_port_id first[MERITS * PREFERENCES];
    struct chooser chooser = {
        .fabric = fabric,
        .changes = plan->changes,
        .leaders = cs_alloc(fabric->node_count, sizeof(fabric_node_id)),
        .first = first,
        .next = cs_alloc(fabric->port_count, sizeof(fabric_port_id)),
    };

    FABRIC_EACH_NODE(id, fabric)
        chooser.leaders[id] = id;
    for (unsigned rank = 0; rank < CS_COUNT(first); rank++)
        first[rank] = FABRIC_NONE;
    for (fabric_port_id port = fabric->port_count; port-- > 0;) {
        if (!fabric_is_trunk(fabric, port) || fabric_peer(fabric, port) < port)
            continue;

        unsigned rank = rank_of(fabric, port);
        chooser.next[port] = first[rank];
        first[rank] = port;
    }
    for (unsigned rank = 0; rank < CS_COUNT(first); rank++)
        decide(&chooser, rank, new_links);
    free(chooser.leaders);
    free(chooser.next);
    return chooser.changed;
}

/* How far the directed route to a switch can be followed back over sound links. */
static fabric_node_id sound_root_of(const struct fabric *fabric, fabric_node_id node)
{
    for (unsigned hop = 0; hop < FABRIC_MAX_HOPS; hop++) {
        fabric_port_id via = fabric_node(fabric, node)->via;

        if (via == FABRIC_NONE || !fabric_is_trunk(fabric, via) ||
            fabric_neighbour(fabric, via) != node || merit_of(fabric, via) != SOUND)
            break;
        node = fabric_port(fabric, via)->node;
    }
    return node;
}

/* False if it takes the whole fabric to tell whether routes need the port's link. */
static bool is_plain_case(const struct fabric *fabric, fabric_port_id port)
{
    enum merit merit = fabric_is_trunk(fabric, port) ? merit_of(fabric, port) : SOUND;

    return merit == SOUND || merit == HOPELESS ||
           sound_root_of(fabric, fabric_port(fabric, port)->node) ==
               sound_root_of(fabric, fabric_neighbour(fabric, port));
}

static void decide_plain_case(struct chooser *chooser, fabric_port_id port)
{
    if (fabric_is_trunk(chooser->fabric, port))
        set_use(chooser, port, merit_of(chooser->fabric, port) != SOUND);
}

/* A link that is neither marked nor among the changes is sound, and in use. */
bool sm_plan_link_use(struct sm_plan *plan, enum sm_new_links new_links)
{
    struct fabric *fabric = plan->fabric;
    struct chooser chooser = {.fabric = fabric, .changes = plan->changes};
    bool is_plain = plan->is_narrow;

    for (size_t i = 0; is_plain && i < fabric->marked_count; i++)
        is_plain = is_plain_case(fabric, fabric->marked[i]);
    FABRIC_EACH_CHANGED_PORT(port, fabric, plan->changes) {
        if (!is_plain || !is_plain_case(fabric, port))
            return choose_among_all(plan, new_links);
    }
    if (!is_plain)
        return choose_among_all(plan, new_links);
    for (size_t i = 0; i < fabric->marked_count; i++)
        decide_plain_case(&chooser, fabric->marked[i]);
    FABRIC_EACH_CHANGED_PORT(port, fabric, plan->changes)
        decide_plain_case(&chooser, port);
    return chooser.changed;
}

bool sm_links_were_given_back(const struct sm_plan *plan)
{
    if (!plan->previous || !plan->previous->concern_count)
        return false;
    for (size_t i = 0; i < plan->previous->marked_count; i++) {
        fabric_port_id port = plan->previous->marked[i];
        const struct fabric_port *before = fabric_port_before(plan->previous, plan->fabric, port);

        if (before && before->wanted.avoided && before->wanted.unrouted &&
            fabric_is_trunk(plan->fabric, port) && merit_of(plan->fabric, port) == SOUND)
            return true;
    }
    return false;
}
