/* Following every route takes most of a repair's time. If links are gone and nothing else has
 * changed, only the routes that crossed them need following: the rest is cached from the last plan.
 * A cache is compared with the fabric and its LFTs before use, so a stale one does no harm. */
#include "route/repair/repair.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

struct route_notes {
    struct route_graph graph;
    struct route_targets targets;
    struct route_rows rows;
    struct route_turn_set turns;
    int64_t *loads;
};

struct route_notes *route_notes_take(struct route_router *router)
{
    struct route_notes *notes = cs_alloc(1, sizeof(*notes));

    *notes = (struct route_notes){router->graph, router->targets, router->rows,
                                  router->turns.admitted, router->survey.loads};
    notes->turns.graph = &notes->graph;
    router->graph = (struct route_graph){0};
    router->targets = (struct route_targets){0};
    router->rows = (struct route_rows){0};
    router->turns.admitted.bits = NULL;
    router->survey.loads = NULL;
    return notes;
}

void route_notes_free(struct route_notes *notes)
{
    if (!notes)
        return;
    route_graph_free(&notes->graph);
    route_targets_free(&notes->targets);
    route_rows_free(&notes->rows);
    route_turn_set_free(&notes->turns);
    free(notes->loads);
    free(notes);
}

static bool same_targets(const struct route_targets *a, const struct route_targets *b)
{
    if (a->top != b->top || a->count != b->count)
        return false;
    for (uint32_t i = 0; i < a->count; i++) {
        const struct route_target *x = &a->all[i], *y = &b->all[i];

        if (x->lid != y->lid || x->home != y->home || x->exit != y->exit || x->weight != y->weight)
            return false;
    }
    return true;
}

/* The link by the same port of the same switch in another graph, or ROUTE_NONE. */
static uint32_t counterpart(const struct route_graph *graph, uint32_t link,
                            const struct route_graph *other)
{
    return route_link_at(other, route_link_from(graph, link), graph->links[link].port);
}

static bool has_only_lost_links(const struct route_graph *then, const struct route_graph *now)
{
    if (then->switch_count != now->switch_count || then->lanes != now->lanes ||
        now->island_count != 1)
        return false;
    ROUTE_EACH_SWITCH(at, now) {
        if (then->switches[at].hosts != now->switches[at].hosts)
            return false;
    }
    for (uint32_t link = 0; link < now->link_count; link++) {
        uint32_t old = counterpart(now, link, then);

        if (old == ROUTE_NONE ||
            then->links[old].back != counterpart(now, now->links[link].back, then))
            return false;
    }
    return true;
}

static bool same_rows(const struct route_rows *a, const struct route_rows *b, fabric_lid top)
{
    for (uint32_t at = 0; at < a->count; at++) {
        if (a->exits[at] != b->exits[at] && memcmp(a->exits[at], b->exits[at], top + 1) != 0)
            return false;
    }
    return true;
}

/* For each LID, whether some switch sent it over a link that is gone. */
static bool *find_affected(const struct route_notes *notes, const struct route_graph *now)
{
    bool *affected = cs_alloc(notes->targets.top + 1, sizeof(*affected));

    for (uint32_t link = 0; link < notes->graph.link_count; link++) {
        if (counterpart(&notes->graph, link, now) != ROUTE_NONE)
            continue;

        const uint8_t *exits = notes->rows.exits[route_link_from(&notes->graph, link)];
        for (fabric_lid lid = 1; lid <= notes->targets.top; lid++)
            affected[lid] |= exits[lid] == notes->graph.links[link].port;
    }
    return affected;
}

/* The turns off link 'in' of the new graph, which was 'old'. */
static void carry_turns(const struct route_notes *notes, uint32_t old, uint32_t in,
                        struct route_turn_set *turns)
{
    const struct route_graph *now = turns->graph;
    uint32_t at = now->links[in].to;
    size_t words = (size_t)now->lanes * turns->words;

    if (route_degree(now, at) == route_degree(&notes->graph, at) &&
        turns->words == notes->turns.words) {
        memcpy(&turns->bits[in * words], &notes->turns.bits[old * words],
               words * sizeof(*turns->bits));
        return;
    }
    ROUTE_EACH_LINK_OF(out, now, at) {
        for (unsigned lane = 0; lane < now->lanes; lane++) {
            struct route_turn turn = {old, counterpart(now, out, &notes->graph), lane};

            if (route_turn_set_has(&notes->turns, turn))
                route_turn_set_add(turns, (struct route_turn){in, out, lane});
        }
    }
}

bool route_notes_resurvey(const struct route_notes *notes, struct route_router *router)
{
    const struct route_graph *now = &router->graph;

    if (!notes || !same_targets(&notes->targets, &router->targets) ||
        !has_only_lost_links(&notes->graph, now) ||
        !same_rows(&notes->rows, &router->rows, router->job->top))
        return false;

    bool *affected = find_affected(notes, now);
    struct route_survey before =
        route_survey(router->job, &notes->graph, &notes->targets, &notes->rows, affected);

    route_survey_free(&router->survey);
    router->survey = route_survey(router->job, now, &router->targets, &router->rows, affected);
    for (uint32_t link = 0; link < now->link_count; link++) {
        uint32_t old = counterpart(now, link, &notes->graph);

        router->survey.loads[link] += notes->loads[old] - before.loads[old];
        carry_turns(notes, old, link, &router->survey.turns);
    }
    route_survey_free(&before);
    free(affected);
    return true;
}
