#include "route/workload/workload.h"

#include "route/workload/draft.h"

#include <stdlib.h>

struct route_workload route_workload_create(uint32_t servers, uint32_t rails)
{
    return (struct route_workload){
        servers, rails, .members = cs_alloc((size_t)servers * rails, sizeof(struct route_member))};
}

struct route_workload route_workload_copy(const struct route_workload *workload)
{
    struct route_workload copy = route_workload_create(workload->servers, workload->rails);

    for (size_t i = 0; i < (size_t)copy.servers * copy.rails; i++) {
        struct route_member *member = &copy.members[i];

        *member = workload->members[i];
        member->detours = cs_copy(member->detours, member->detour_count, sizeof(*member->detours));
        member->detour_room = member->detour_count;
    }
    return copy;
}

void route_workload_free(struct route_workload *workload)
{
    for (size_t i = 0; i < (size_t)workload->servers * workload->rails; i++)
        free(workload->members[i].detours);
    free(workload->members);
    *workload = (struct route_workload){0};
}

void route_member_reset(struct route_member *member)
{
    free(member->detours);
    *member = (struct route_member){.lid = member->lid};
}

struct route_detour *route_member_detour(struct route_member *member, struct route_detour detour)
{
    for (size_t i = 0; i < member->detour_count; i++) {
        if (member->detours[i].switch_guid == detour.switch_guid)
            return &member->detours[i];
    }

    struct route_detour *added =
        CS_APPEND(member->detours, member->detour_count, member->detour_room);
    *added = detour;
    return added;
}

bool route_workload_take_detours(struct route_workload *workload, const struct route_workload *copy)
{
    bool any = false;

    for (size_t i = 0; i < (size_t)workload->servers * workload->rails; i++) {
        struct route_member *member = &workload->members[i];
        const struct route_member *other = &copy->members[i];

        for (size_t k = 0; member->lid == other->lid && k < other->detour_count; k++) {
            size_t count = member->detour_count;
            struct route_detour *own = route_member_detour(member, other->detours[k]);

            any |= member->detour_count != count || own->usual_exit != other->detours[k].usual_exit;
            *own = other->detours[k];
        }
    }
    return any;
}

/* ---- The loads ---- */

bool route_workload_loads_fit(const struct route_workload_loads *loads,
                              const struct route_cache *cache)
{
    return cache && cache->router && loads->rings &&
           cache->router->graph.link_count == loads->link_count;
}

bool route_workload_loads_clear(struct route_workload_loads *loads, const struct route_cache *cache)
{
    route_workload_loads_free(loads);
    if (!cache || !cache->router)
        return false;

    const struct route_graph *graph = &cache->router->graph;
    *loads = (struct route_workload_loads){
        .link_count = graph->link_count,
        .rings = cs_alloc(graph->link_count, sizeof(int32_t)),
        .rings_through = cs_alloc(graph->switch_count, sizeof(int32_t)),
    };
    return true;
}

void route_workload_loads_free(struct route_workload_loads *loads)
{
    free(loads->rings);
    free(loads->rings_through);
    *loads = (struct route_workload_loads){0};
}

uint32_t route_count_cables(const struct route_cache *cache)
{
    uint32_t ends = 0;

    for (uint32_t at = 0; cache && cache->router && at < cache->router->graph.switch_count; at++)
        ends += route_degree(&cache->router->graph, at);
    return ends / 2;
}

/* ---- A draft ---- */

struct route_draft route_draft_create(struct route_router *router,
                                      struct route_workload_loads *loads,
                                      struct route_workload *workload)
{
    struct route_draft draft = {router, loads,
                                .receivers = cs_alloc((size_t)workload->servers * workload->rails,
                                                      sizeof(struct route_receiver))};
    struct route_member *member = workload->members;

    for (uint32_t rail = 0; rail < workload->rails; rail++) {
        uint32_t first = draft.count;

        for (uint32_t server = 0; server < workload->servers; server++, member++) {
            const struct route_dest *dest = route_dest_of(&router->dests, member->lid);

            if (dest && dest->exit)
                draft.receivers[draft.count++] =
                    (struct route_receiver){dest, member, .first = first};
        }

        uint32_t count = draft.count - first;
        for (uint32_t i = first; i < draft.count; i++)
            draft.receivers[i].count = count;
    }
    return draft;
}

void route_draft_free(struct route_draft *draft)
{
    ROUTE_EACH_RECEIVER(receiver, draft)
        free(receiver->hops.items);
    free(draft->receivers);
}

/* ---- A step ---- */

static void take_detours(struct route_cache *cache, struct route_mover *mover,
                         const struct route_receiver *receiver)
{
    const struct route_router *router = cache->router;

    if (!route_mover_aim_by(mover, receiver->dest, receiver->hops.items, receiver->hops.count))
        return;
    route_mover_admit(mover);
    for (const uint32_t *at = mover->changed; at < mover->changed + mover->changed_count; at++)
        route_member_detour(receiver->member,
                            (struct route_detour){route_guid_at(router, *at),
                                                  router->lfts.exits[*at][receiver->dest->lid]});
    route_move_in_cache(mover, cache);
}

bool route_aim_at_usual_routes(struct route_mover *mover, struct route_receiver *receiver)
{
    const struct route_graph *graph = &mover->router->graph;
    const struct route_member *member = receiver->member;

    receiver->hops.count = 0;
    for (size_t i = 0; i < member->detour_count; i++) {
        fabric_node_id node =
            fabric_find_node(mover->router->job->fabric, member->detours[i].switch_guid);
        struct route_hop hop = {route_switch_of(graph, node), member->detours[i].usual_exit};

        if (hop.at != ROUTE_NONE && !graph->switches[hop.at].is_frozen &&
            route_link_at(graph, hop.at, hop.exit) != ROUTE_NONE)
            ROUTE_PUT(receiver->hops, hop);
    }
    route_mover_aim_by(mover, receiver->dest, receiver->hops.items, receiver->hops.count);
    return route_mover_admit(mover) && receiver->hops.count == member->detour_count;
}

static void carry_out(struct route_cache *cache, struct route_draft *draft,
                      struct route_workload *workload, enum route_workload_task task,
                      struct route_tables *plan)
{
    struct route_mover mover = route_mover_create(cache->router, NULL);

    if (task != ROUTE_WITHDRAW)
        route_draft_rings(draft, &mover, task);
    if (task == ROUTE_PLACE)
        route_draft_shifts(draft);
    ROUTE_EACH_RECEIVER(receiver, draft) {
        if (task != ROUTE_WITHDRAW) {
            take_detours(cache, &mover, receiver);
            continue;
        }
        workload->has_left_traces |= !route_aim_at_usual_routes(&mover, receiver);
        route_move_in_cache(&mover, cache);
    }
    plan->routes_moved += mover.routes_moved;
    route_mover_free(&mover);
}

static bool plan_step(const struct route_job *job, struct route_workload_loads *loads,
                      struct route_workload *workload, enum route_workload_task task,
                      struct route_tables *plan)
{
    route_count_rings(loads, job->cache, workload, -1);
    if (!route_cache_repair(job->cache, job, plan) || !route_workload_loads_fit(loads, job->cache))
        return false;

    struct route_draft draft = route_draft_create(job->cache->router, loads, workload);
    carry_out(job->cache, &draft, workload, task, plan);
    route_draft_free(&draft);
    if (!route_cache_finish(job->cache, plan))
        return false;
    if (task != ROUTE_WITHDRAW)
        route_count_rings(loads, job->cache, workload, 1);
    return true;
}

bool route_workload_step(const struct route_job *job, struct route_workload_loads *loads,
                         struct route_workload *workload, enum route_workload_task task,
                         struct route_tables *plan)
{
    *plan = (struct route_tables){.is_incremental = true};
    if (!plan_step(job, loads, workload, task, plan)) {
        route_cache_empty(job->cache);
        route_tables_free(plan);
        return false;
    }
    plan->by_node = plan->set->by_node;
    plan->node_count = plan->set->node_count;
    return true;
}
