#include "sm/sickness.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

/* A node may send a burst of traps, and then one in each TRAP_COST. */
#define TRAP_COST (500 * CS_MS)
#define TRAP_BURST (100 * TRAP_COST)
#define STORM_AFTERMATH (2 * CS_SECOND)

enum {
    MOST_ERROR_TRAPS = 20, /* of one port, in the flap window */
};

/* The latest strikes of one kind against one port, oldest first. */
struct meter {
    uint64_t hash;
    cs_time *times;
    size_t count, capacity;
    uint32_t epoch; /* of the last drop */
};

struct sm_sickness {
    struct sm_holds *holds;
    struct meter *meters;
    size_t count, capacity;
    struct cs_map by_place;
    cs_time tidied_at;
    cs_time paid_until[FABRIC_MAX_UNICAST_LID + 1];
};

struct sm_sickness *sm_sickness_create(struct sm_holds *holds)
{
    struct sm_sickness *sickness = cs_alloc(1, sizeof(*sickness));

    sickness->holds = holds;
    return sickness;
}

void sm_sickness_destroy(struct sm_sickness *sickness)
{
    for (size_t i = 0; i < sickness->count; i++)
        free(sickness->meters[i].times);
    cs_map_clear(&sickness->by_place);
    free(sickness->meters);
    free(sickness);
}

static void forget_old_strikes(struct meter *meter, cs_time window, cs_time now)
{
    size_t old = 0;

    while (old < meter->count && meter->times[old] + window <= now)
        old++;
    meter->count -= old;
    if (old)
        memmove(meter->times, meter->times + old, meter->count * sizeof(*meter->times));
}

static void drop_idle_meters(struct sm_sickness *sickness, cs_time now)
{
    cs_time window = sickness->holds->env->config.flap_window;
    size_t kept = 0;

    if (now < sickness->tidied_at + window)
        return;
    sickness->tidied_at = now;
    cs_map_clear(&sickness->by_place);
    for (size_t i = 0; i < sickness->count; i++) {
        struct meter meter = sickness->meters[i];

        forget_old_strikes(&meter, window, now);
        if (!meter.count) {
            free(meter.times);
            continue;
        }
        cs_map_put(&sickness->by_place, meter.hash, (uint32_t)kept);
        sickness->meters[kept++] = meter;
    }
    sickness->count = kept;
}

static struct meter *meter_of(struct sm_sickness *sickness, enum fabric_concern_kind kind,
                              const struct fabric_place *place)
{
    uint64_t hash = fabric_place_hash(place, kind);
    uint32_t index = cs_map_get(&sickness->by_place, hash);

    if (index == CS_MAP_NONE) {
        index = (uint32_t)sickness->count++;
        sickness->meters = cs_grow(sickness->meters, &sickness->capacity, sickness->count,
                                   sizeof(*sickness->meters));
        sickness->meters[index] = (struct meter){.hash = hash};
        cs_map_put(&sickness->by_place, hash, index);
    }
    return &sickness->meters[index];
}

/* Returns how many lie in the window, counting no further than one past the limit. */
static size_t strike(struct meter *meter, size_t limit, cs_time window, cs_time now)
{
    forget_old_strikes(meter, window, now);
    if (meter->count > limit)
        meter->count--;
    meter->times = cs_grow(meter->times, &meter->capacity, meter->count + 1, sizeof(now));
    meter->times[meter->count++] = now;
    return meter->count;
}

/* Prolongs the hold that there is; or makes one, if 'count' is not 0. */
static void hold_out(struct sm_sickness *sickness, enum fabric_concern_kind kind,
                     const struct fabric *fabric, fabric_port_id port, size_t count, cs_time now)
{
    struct fabric_concern concern = {
        .kind = kind,
        .near = fabric_place_of(fabric, port),
        .far = fabric_place_of(fabric, fabric->ports[port].peer),
        .count = (uint32_t)count,
    };
    struct sm_hold *hold = sm_holds_find_link(sickness->holds, kind, fabric, port);

    if (hold) {
        hold->concern.count += fabric_same_place(&hold->concern.near, &concern.near);
        sm_holds_prolong(sickness->holds, hold, now);
    } else if (count && sickness->holds->env->config.flap_limit) {
        sm_holds_add(sickness->holds, fabric, &concern, now);
    }
}

void sm_sickness_note_drop(struct sm_sickness *sickness, const struct fabric *fabric,
                           fabric_port_id port, cs_time now)
{
    const struct config *config = &sickness->holds->env->config;
    struct fabric_place place = fabric_place_of(fabric, port);

    drop_idle_meters(sickness, now);

    struct meter *meter = meter_of(sickness, FABRIC_FLAPPING, &place);
    if (meter->count && meter->epoch == fabric->ports[port].epoch)
        return;
    meter->epoch = fabric->ports[port].epoch;

    size_t drops = strike(meter, config->flap_limit, config->flap_window, now);
    hold_out(sickness, FABRIC_FLAPPING, fabric, port, drops >= config->flap_limit ? drops : 0, now);
}

void sm_sickness_note_errors(struct sm_sickness *sickness, const struct fabric *fabric,
                             fabric_port_id port, cs_time now)
{
    struct fabric_place place = fabric_place_of(fabric, port);

    drop_idle_meters(sickness, now);

    size_t traps = strike(meter_of(sickness, FABRIC_TRAP_STORM, &place), MOST_ERROR_TRAPS,
                          sickness->holds->env->config.flap_window, now);
    hold_out(sickness, FABRIC_TRAP_STORM, fabric, port, traps > MOST_ERROR_TRAPS ? traps : 0, now);
}

bool sm_sickness_note_trap(struct sm_sickness *sickness, const struct fabric *fabric,
                           fabric_lid from, cs_time now)
{
    cs_time *paid_until = &sickness->paid_until[from <= FABRIC_MAX_UNICAST_LID ? from : 0];
    fabric_port_id port = fabric ? fabric_find_lid(fabric, from) : FABRIC_NONE;

    *paid_until = CS_MAX(*paid_until, now) + TRAP_COST;
    *paid_until = CS_MIN(*paid_until, now + TRAP_BURST + STORM_AFTERMATH);
    if (*paid_until <= now + TRAP_BURST)
        return false;
    if (port != FABRIC_NONE)
        hold_out(sickness, FABRIC_TRAP_STORM, fabric, fabric_node_of(fabric, port)->first_port,
                 TRAP_BURST / TRAP_COST, now);
    return true;
}

void sm_sickness_pardon(struct sm_sickness *sickness, const struct fabric *fabric,
                        const struct fabric_concern *concern)
{
    fabric_port_id port = fabric_find_place(fabric, &concern->near);

    meter_of(sickness, concern->kind, &concern->near)->count = 0;
    meter_of(sickness, concern->kind, &concern->far)->count = 0;
    if (port != FABRIC_NONE && !concern->near.number)
        sickness->paid_until[fabric->ports[port].info.settings.lid] = 0;
}
