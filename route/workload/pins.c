#include "route/workload/pins.h"

#include "route/workload/draft.h"

#include <stdlib.h>

struct route_pin {
    struct route_member *member;
    struct route_hop in_force;
    uint8_t lifted_exit; /* that the search began with */
};

static void pin_hops(struct route_pins *pins, const struct route_router *router,
                     const struct route_receiver *receiver)
{
    for (size_t i = 0; i < receiver->hops.count; i++) {
        uint32_t at = receiver->hops.items[i].at;

        *CS_APPEND(pins->all, pins->count, pins->room) = (struct route_pin){
            receiver->member, .in_force = {at, router->lfts.exits[at][receiver->dest->lid]}};
    }
}

static void lift(struct route_pins *pins, struct route_mover *mover,
                 struct route_workload *workload)
{
    struct route_draft draft = route_draft_create(mover->router, NULL, workload);

    route_draft_present_rings(&draft);
    ROUTE_EACH_RECEIVER(receiver, &draft) {
        pin_hops(pins, mover->router, receiver);
        route_aim_at_usual_routes(mover, receiver);
        pin_hops(pins, mover->router, receiver);
        route_move(mover);
    }
    route_draft_free(&draft);
}

struct route_pins route_pins_lift(struct route_router *router)
{
    const struct route_job *job = router->job;
    struct route_pins pins = {0};
    struct route_mover mover = route_mover_create(router, NULL);

    for (size_t i = 0; i < job->workload_count && !route_is_cancelled(job); i++)
        lift(&pins, &mover, &job->workloads[i]);
    route_mover_free(&mover);
    for (size_t i = 0; i < pins.count; i++)
        pins.all[i].lifted_exit =
            router->lfts.exits[pins.all[i].in_force.at][pins.all[i].member->lid];
    return pins;
}

static bool differs(const struct route_router *router, const struct route_lfts *other,
                    fabric_lid lid)
{
    ROUTE_EACH_SWITCH(at, &router->graph) {
        if (router->lfts.exits[at][lid] != other->exits[at][lid])
            return true;
    }
    return false;
}

uint32_t route_pins_put_back(const struct route_pins *pins, struct route_router *router,
                             const struct route_lfts *in_force, fabric_lid *lids, uint32_t count)
{
    bool *is_pinned = cs_alloc(router->job->top + 1, sizeof(bool));
    uint32_t kept = 0;

    for (size_t i = 0; i < pins->count; i++) {
        const struct route_pin *pin = &pins->all[i];
        uint8_t wanted = router->lfts.exits[pin->in_force.at][pin->member->lid];
        struct route_detour detour = {route_guid_at(router, pin->in_force.at), wanted};

        if (wanted != pin->lifted_exit)
            *route_member_detour(pin->member, detour) = detour;
    }
    for (size_t i = 0; i < pins->count; i++) {
        const struct route_pin *pin = &pins->all[i];

        route_lfts_set(&router->lfts, pin->in_force.at, pin->member->lid, pin->in_force.exit);
        is_pinned[pin->member->lid] = true;
    }
    for (uint32_t i = 0; i < count; i++) {
        if (!is_pinned[lids[i]] || differs(router, in_force, lids[i]))
            lids[kept++] = lids[i];
    }
    free(is_pinned);
    return kept;
}

void route_pins_free(struct route_pins *pins)
{
    free(pins->all);
}
