#include "sm/workload/roll.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

static bool has_ended(const struct sm_enrolled *enrolled)
{
    return enrolled->stored.state == SM_WORKLOAD_ENDED;
}

/* A later task makes an earlier one needless. */
static void give_task(struct sm_enrolled *enrolled, enum route_workload_task task)
{
    if (enrolled->has_task && enrolled->task >= task)
        return;
    enrolled->has_task = true;
    enrolled->task = task;
    enrolled->failures = 0;
    enrolled->not_before = 0;
}

static struct sm_enrolled *enrol(struct sm_roll *roll, struct sm_workload workload,
                                 struct route_workload routes)
{
    struct sm_enrolled *enrolled = CS_APPEND(roll->all, roll->count, roll->room);

    *enrolled = (struct sm_enrolled){workload, routes, .changed_at = ++roll->clock};
    roll->last_number = workload.number;
    if (workload.state != SM_WORKLOAD_PLACED)
        give_task(enrolled, has_ended(enrolled) ? ROUTE_WITHDRAW : ROUTE_PLACE);
    return enrolled;
}

void sm_roll_load(struct sm_roll *roll, struct store *store)
{
    size_t count;
    struct sm_workload *stored = sm_workloads_read(store, true, &count);

    for (size_t i = 0; i < count; i++) {
        struct route_workload routes = sm_workload_recall_routes(store, &stored[i]);

        /* The switches may have taken detours that the store has not. */
        routes.has_left_traces |= stored[i].state == SM_WORKLOAD_NEW;
        enrol(roll, stored[i], routes);
    }
    free(stored);
}

static void free_enrolled(struct sm_enrolled *enrolled)
{
    sm_workload_free(&enrolled->stored);
    route_workload_free(&enrolled->routes);
}

void sm_roll_free(struct sm_roll *roll)
{
    SM_EACH_ENROLLED(enrolled, roll)
        free_enrolled(enrolled);
    free(roll->all);
    route_workload_loads_free(&roll->loads);
    *roll = (struct sm_roll){.clock = roll->clock};
}

struct sm_enrolled *sm_roll_find(const struct sm_roll *roll, const char *id)
{
    SM_EACH_ENROLLED(enrolled, roll) {
        if (!has_ended(enrolled) && strcmp(enrolled->stored.id, id) == 0)
            return enrolled;
    }
    return NULL;
}

/* A host that is away keeps its LID and its routes, unless another has taken them. */
static fabric_lid find_lid(const struct fabric *fabric, uint64_t guid, fabric_lid last)
{
    fabric_port_id port = guid ? fabric_find_port(fabric, guid) : FABRIC_NONE;

    if (port != FABRIC_NONE)
        return sm_lids_of(fabric, port).first;
    return fabric_find_lid(fabric, last) == FABRIC_NONE ? last : 0;
}

static void count_in(struct sm_roll *roll, const struct sm_plan *plan, struct sm_enrolled *enrolled)
{
    const struct sm_workload *stored = &enrolled->stored;
    struct route_member *member = enrolled->routes.members;

    for (size_t rail = 0; rail < stored->rails; rail++) {
        for (size_t server = 0; server < stored->servers; server++, member++) {
            fabric_lid lid =
                find_lid(plan->fabric, stored->guids[server * stored->rails + rail], member->lid);

            if (member->lid && lid && lid != member->lid)
                give_task(enrolled, ROUTE_PLACE);
            if ((member->lid && lid != member->lid) || plan->routing.news.is_laid_anew)
                route_member_reset(member);
            member->lid = lid;
        }
    }
    route_count_rings(&roll->loads, plan->routing.cache, &enrolled->routes, 1);
}

struct sm_enrolled *sm_roll_add(struct sm_roll *roll, struct sm_plan *plan,
                                struct sm_workload *workload)
{
    workload->number = roll->last_number + 1;

    struct sm_enrolled *enrolled =
        enrol(roll, *workload, route_workload_create(workload->servers, workload->rails));
    workload->hosts = NULL;
    workload->guids = NULL;
    sm_roll_note_routes(roll, enrolled, plan->env->store);
    roll->is_counted &= route_workload_loads_fit(&roll->loads, plan->routing.cache);
    if (roll->is_counted)
        count_in(roll, plan, enrolled);
    return enrolled;
}

void sm_roll_end(struct sm_roll *roll, struct sm_enrolled *enrolled, struct store *store)
{
    enrolled->stored.state = SM_WORKLOAD_ENDED;
    sm_roll_note_routes(roll, enrolled, store);
    give_task(enrolled, ROUTE_WITHDRAW);
}

static bool has_any_of(const struct sm_workload *workload, const struct cs_map *guids)
{
    for (size_t i = 0; i < sm_workload_size(workload); i++) {
        if (workload->guids[i] && cs_map_get(guids, workload->guids[i]) != CS_MAP_NONE)
            return true;
    }
    return false;
}

void sm_roll_end_rivals(struct sm_roll *roll, struct store *store,
                        const struct sm_workload *workload, FILE *ids)
{
    struct cs_map guids = {0};

    for (size_t i = 0; i < sm_workload_size(workload); i++)
        cs_map_put(&guids, workload->guids[i], 0);
    SM_EACH_ENROLLED(other, roll) {
        if (has_ended(other) ||
            (strcmp(other->stored.id, workload->id) != 0 && !has_any_of(&other->stored, &guids)))
            continue;
        fprintf(ids, "%s%s", ftell(ids) ? " " : "", other->stored.id);
        sm_roll_end(roll, other, store);
    }
    cs_map_clear(&guids);
}

void sm_roll_drop(struct sm_roll *roll, struct sm_enrolled *enrolled, struct store *store)
{
    sm_workload_erase(store, &enrolled->stored);
    free_enrolled(enrolled);
    roll->count--;
    memmove(enrolled, enrolled + 1,
            (size_t)(roll->all + roll->count - enrolled) * sizeof(*enrolled));
}

/* With 'may_move', links have come back, so working routes move as they do in a drift. */
static void review(struct sm_roll *roll, const struct sm_plan *plan, struct sm_enrolled *enrolled,
                   bool may_move)
{
    struct sm_route_news news = plan->routing.news;
    struct route_ring_figures rings =
        route_judge_rings(&roll->loads, plan->routing.cache, &enrolled->routes, false);
    bool is_hit = rings.is_disturbed && news.is_rerouted;

    enrolled->is_worn |= is_hit;
    /* Those routes may not have been written in the end. */
    enrolled->routes.has_left_traces |= news.is_laid_anew;
    if (news.is_laid_anew || (may_move && (enrolled->is_worn || rings.is_crowded))) {
        enrolled->is_worn = false;
        give_task(enrolled, ROUTE_PLACE);
    } else if (is_hit && rings.is_crowded) {
        give_task(enrolled, ROUTE_MEND_RINGS);
    }
    if (rings.is_disturbed && !enrolled->has_task)
        route_judge_rings(&roll->loads, plan->routing.cache, &enrolled->routes, true);
}

void sm_roll_follow(struct sm_roll *roll, struct sm_plan *plan)
{
    const struct route_cache *cache = plan->routing.cache;
    struct sm_route_news *news = &plan->routing.news;

    if (!roll->count) {
        sm_roll_free(roll);
        *news = (struct sm_route_news){0};
        return;
    }

    uint32_t cables = route_count_cables(cache);
    roll->has_more_cables |=
        roll->cables && cables > roll->cables && plan->env->config.rebalance_rate;
    roll->cables = cables;

    bool may_move = roll->has_more_cables && !plan->routing.drifting;
    roll->is_counted &= !news->has_other_loads && !news->is_laid_anew &&
                        route_workload_loads_fit(&roll->loads, cache);
    if (roll->is_counted && !may_move)
        return;
    if (!route_workload_loads_clear(&roll->loads, cache))
        return;
    SM_EACH_ENROLLED(enrolled, roll)
        count_in(roll, plan, enrolled);
    SM_EACH_ENROLLED(enrolled, roll)
        review(roll, plan, enrolled, may_move);
    roll->has_more_cables &= !may_move;
    roll->is_counted = true;
    *news = (struct sm_route_news){0};
}

void sm_roll_note_routes(struct sm_roll *roll, struct sm_enrolled *enrolled, struct store *store)
{
    enrolled->changed_at = ++roll->clock;
    sm_workload_store(store, &enrolled->stored, &enrolled->routes);
}

/* ---- A copy ---- */

struct sm_roll_copy sm_roll_copy(const struct sm_roll *roll)
{
    struct sm_roll_copy copy = {cs_alloc(roll->count, sizeof(struct route_workload)),
                                cs_alloc(roll->count, sizeof(uint64_t)), roll->count, roll->clock};

    for (size_t i = 0; i < roll->count; i++) {
        copy.all[i] = route_workload_copy(&roll->all[i].routes);
        copy.numbers[i] = roll->all[i].stored.number;
    }
    return copy;
}

void sm_roll_adopt(struct sm_roll *roll, const struct sm_roll_copy *copy, struct store *store)
{
    size_t i = 0;

    SM_EACH_ENROLLED(enrolled, roll) {
        while (i < copy->count && copy->numbers[i] < enrolled->stored.number)
            i++;
        if (i < copy->count && enrolled->changed_at <= copy->clock &&
            route_workload_take_detours(&enrolled->routes, &copy->all[i]))
            sm_roll_note_routes(roll, enrolled, store);
    }
}

void sm_roll_copy_free(struct sm_roll_copy *copy)
{
    for (size_t i = 0; i < copy->count; i++)
        route_workload_free(&copy->all[i]);
    free(copy->all);
    free(copy->numbers);
    *copy = (struct sm_roll_copy){0};
}

/* Withdrawals make room, and someone may be waiting for a placement. */
struct sm_enrolled *sm_roll_next(const struct sm_roll *roll, cs_time now)
{
    struct sm_enrolled *next = NULL;

    SM_EACH_ENROLLED(enrolled, roll) {
        if (enrolled->has_task && enrolled->not_before <= now &&
            (!next || enrolled->task > next->task))
            next = enrolled;
    }
    return next;
}

cs_time sm_roll_due(const struct sm_roll *roll)
{
    cs_time due = CS_NEVER;

    SM_EACH_ENROLLED(enrolled, roll) {
        if (enrolled->has_task)
            due = cs_earlier(due, enrolled->not_before);
    }
    return due;
}
