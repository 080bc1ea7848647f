#include "sm/admission/flap.h"

#include "cs/alloc.h"
#include "store/store.h"

#include <endian.h>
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

struct sm_flap {
    struct sm_holds *holds;
    struct meter *meters;
    size_t count, capacity;
    struct cs_map by_place;
    struct cs_log_limit log_limit;
    cs_time tidied_at;
    cs_time paid_until[FABRIC_MAX_UNICAST_LID + 1];
};

struct sm_flap *sm_flap_create(struct sm_holds *holds)
{
    struct sm_flap *flap = cs_alloc(1, sizeof(*flap));

    flap->holds = holds;
    return flap;
}

void sm_flap_destroy(struct sm_flap *flap)
{
    for (size_t i = 0; i < flap->count; i++)
        free(flap->meters[i].times);
    cs_map_clear(&flap->by_place);
    free(flap->meters);
    free(flap);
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

/* The key is the hash of its place, and the value its times by the calendar. */
static void save(const struct sm_flap *flap, const struct meter *meter)
{
    const struct sm_env *env = flap->holds->env;
    uint64_t key = htobe64(meter->hash);
    uint64_t times[STORE_LONGEST_VALUE / sizeof(uint64_t)];
    size_t count = CS_MIN(meter->count, CS_COUNT(times));

    for (size_t i = 0; i < count; i++)
        times[i] = env->calendar + meter->times[meter->count - count + i];
    if (count)
        store_put_numbers(env->store, STORE_DROPS, STORE_BYTES(key), times, count * sizeof(*times));
    else
        store_remove(env->store, STORE_DROPS, STORE_BYTES(key));
}

static void drop_idle_meters(struct sm_flap *flap, cs_time now)
{
    cs_time window = flap->holds->env->config.flap_window;
    size_t kept = 0;

    if (now < flap->tidied_at + window)
        return;
    flap->tidied_at = now;
    cs_map_clear(&flap->by_place);
    for (size_t i = 0; i < flap->count; i++) {
        struct meter meter = flap->meters[i];

        forget_old_strikes(&meter, window, now);
        if (!meter.count) {
            save(flap, &meter);
            free(meter.times);
            continue;
        }
        cs_map_put(&flap->by_place, meter.hash, (uint32_t)kept);
        flap->meters[kept++] = meter;
    }
    flap->count = kept;
}

static struct meter *meter_at(struct sm_flap *flap, uint64_t hash)
{
    uint32_t index = cs_map_get(&flap->by_place, hash);

    if (index == CS_MAP_NONE) {
        index = (uint32_t)flap->count++;
        flap->meters = cs_grow(flap->meters, &flap->capacity, flap->count, sizeof(*flap->meters));
        flap->meters[index] = (struct meter){.hash = hash};
        cs_map_put(&flap->by_place, hash, index);
    }
    return &flap->meters[index];
}

static struct meter *meter_of(struct sm_flap *flap, enum fabric_concern_kind kind,
                              const struct fabric_place *place)
{
    return meter_at(flap, fabric_place_hash(place, kind));
}

struct recall {
    struct sm_flap *flap;
    cs_time now;
};

static void recall_meter(void *context, struct store_bytes key, struct store_bytes value)
{
    const struct recall *recall = context;
    const struct sm_env *env = recall->flap->holds->env;
    uint64_t today = env->calendar + recall->now;
    uint64_t times[STORE_LONGEST_VALUE / sizeof(uint64_t)];
    size_t count = value.size / sizeof(*times);
    uint64_t hash;

    if (!store_read_numbers(key, &hash, sizeof(hash)) || !hash)
        return;
    store_read_numbers(value, times, count * sizeof(*times));

    struct meter *meter = meter_at(recall->flap, hash);
    meter->times = cs_grow(meter->times, &meter->capacity, count + 1, sizeof(*times));
    meter->count = meter->epoch = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t age = today - CS_MIN(today, times[i]);

        if (age < env->config.flap_window)
            meter->times[meter->count++] = recall->now - age;
    }
    save(recall->flap, meter);
}

void sm_flap_recall(struct sm_flap *flap, cs_time now)
{
    store_each(flap->holds->env->store, STORE_DROPS, recall_meter, &(struct recall){flap, now});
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

static bool has_dropped(const struct sm_flap *flap, const struct fabric *fabric,
                        fabric_port_id port)
{
    struct fabric_place place = fabric_place_of(fabric, port);
    uint32_t index = cs_map_get(&flap->by_place, fabric_place_hash(&place, FABRIC_FLAPPING));

    return index != CS_MAP_NONE && flap->meters[index].count;
}

/* A spine that keeps restarting is best left out as a whole. */
static bool flaps_as_a_whole(const struct sm_flap *flap, const struct fabric *fabric,
                             fabric_port_id on_switch)
{
    FABRIC_EACH_PORT_OF(port, fabric_node_of(fabric, on_switch)) {
        fabric_port_id peer = fabric_peer(fabric, port);

        if (peer != FABRIC_NONE &&
            (!fabric_on_switch(fabric, peer) ||
             !(has_dropped(flap, fabric, port) || has_dropped(flap, fabric, peer))))
            return false;
    }
    return true;
}

/* Half of a leaf's links to other switches may be held. Another switch's may lead up and down, so
 * there it is a quarter. */
static bool can_spare_a_link(const struct sm_holds *holds, const struct fabric *fabric,
                             fabric_port_id on_switch)
{
    const struct fabric_node *node = fabric_node_of(fabric, on_switch);
    unsigned trunks = 0;
    unsigned held = 0;

    FABRIC_EACH_PORT_OF(port, node)
        trunks += fabric_is_trunk(fabric, port);
    for (size_t i = 0; i < holds->count; i++) {
        const struct fabric_concern *concern = &holds->items[i].concern;

        held += sm_hold_ends_by_itself(concern->kind) && concern->near.number &&
                !holds->items[i].is_of_host &&
                (concern->near.guid == node->info.guid || concern->far.guid == node->info.guid);
    }
    return held <
           CS_MAX(trunks / (fabric_has_hosts(fabric, fabric_node_of(fabric, on_switch)) ? 2 : 4),
                  1);
}

static bool has_half_held(const struct sm_holds *holds, const struct fabric *fabric)
{
    size_t ends = 0, held = 0;

    FABRIC_EACH_PORT(port, fabric)
        ends += fabric_is_trunk(fabric, port);
    for (size_t i = 0; i < holds->count; i++)
        held += sm_hold_ends_by_itself(holds->items[i].concern.kind) && !holds->items[i].is_of_host;
    return held >= ends / 2 / 2;
}

/* When many links flap, to route around them all would cost more than their flapping does. */
static bool may_hold(const struct sm_flap *flap, const struct fabric *fabric, fabric_port_id port)
{
    fabric_port_id peer = fabric_peer(fabric, port);

    if (!fabric_is_trunk(fabric, port))
        return true;

    bool near_can = can_spare_a_link(flap->holds, fabric, port);
    bool far_can = can_spare_a_link(flap->holds, fabric, peer);
    if (near_can == far_can)
        return near_can;
    return flaps_as_a_whole(flap, fabric, near_can ? peer : port) &&
           !has_half_held(flap->holds, fabric);
}

/* Prolongs the hold that there is; or makes one, if 'count' is not 0. */
static void hold_out(struct sm_flap *flap, enum fabric_concern_kind kind,
                     const struct fabric *fabric, fabric_port_id port, size_t count, cs_time now)
{
    struct fabric_concern concern = {
        .kind = kind,
        .near = fabric_place_of(fabric, port),
        .far = fabric_place_of(fabric, fabric_peer(fabric, port)),
        .count = (uint32_t)count,
    };
    struct sm_hold *hold = sm_holds_find_link(flap->holds, kind, fabric, port);

    if (hold) {
        hold->concern.count += fabric_same_place(&hold->concern.near, &concern.near);
        sm_holds_prolong(flap->holds, hold, now);
        return;
    }
    if (!count || !flap->holds->env->config.flap_limit)
        return;
    if (may_hold(flap, fabric, port))
        sm_holds_add(flap->holds, fabric, &concern, now);
    else
        cs_log_limited(flap->holds->env->log, &flap->log_limit, now, CS_LOG_WARNING,
                       "%s is not held as %s, since too many of its switch's links are",
                       fabric_concern_subject(fabric, &concern).text, fabric_concern_name(kind));
}

void sm_flap_note_drop(struct sm_flap *flap, const struct fabric *fabric, fabric_port_id port,
                       cs_time now)
{
    const struct config *config = &flap->holds->env->config;
    struct fabric_place place = fabric_place_of(fabric, port);

    drop_idle_meters(flap, now);

    struct meter *meter = meter_of(flap, FABRIC_FLAPPING, &place);
    if (meter->count && meter->epoch == fabric_port(fabric, port)->epoch)
        return;
    meter->epoch = fabric_port(fabric, port)->epoch;

    size_t drops = strike(meter, config->flap_limit, config->flap_window, now);
    save(flap, meter);
    hold_out(flap, FABRIC_FLAPPING, fabric, port, drops >= config->flap_limit ? drops : 0, now);
}

void sm_flap_note_errors(struct sm_flap *flap, const struct fabric *fabric, fabric_port_id port,
                         cs_time now)
{
    struct fabric_place place = fabric_place_of(fabric, port);

    drop_idle_meters(flap, now);

    size_t traps = strike(meter_of(flap, FABRIC_TRAP_STORM, &place), MOST_ERROR_TRAPS,
                          flap->holds->env->config.flap_window, now);
    hold_out(flap, FABRIC_TRAP_STORM, fabric, port, traps > MOST_ERROR_TRAPS ? traps : 0, now);
}

bool sm_flap_note_trap(struct sm_flap *flap, const struct fabric *fabric, fabric_lid from,
                       cs_time now)
{
    cs_time *paid_until = &flap->paid_until[from <= FABRIC_MAX_UNICAST_LID ? from : 0];
    fabric_port_id port = fabric ? fabric_find_lid(fabric, from) : FABRIC_NONE;

    *paid_until = CS_MAX(*paid_until, now) + TRAP_COST;
    *paid_until = CS_MIN(*paid_until, now + TRAP_BURST + STORM_AFTERMATH);
    if (*paid_until <= now + TRAP_BURST)
        return false;
    if (port != FABRIC_NONE)
        hold_out(flap, FABRIC_TRAP_STORM, fabric, fabric_node_of(fabric, port)->first_port,
                 TRAP_BURST / TRAP_COST, now);
    return true;
}

void sm_flap_pardon(struct sm_flap *flap, const struct fabric *fabric,
                    const struct fabric_concern *concern)
{
    const struct fabric_place *ends[] = {&concern->near, &concern->far};
    fabric_port_id port = fabric_find_place(fabric, &concern->near);

    for (size_t i = 0; i < CS_COUNT(ends); i++) {
        struct meter *meter = meter_of(flap, concern->kind, ends[i]);

        meter->count = 0;
        save(flap, meter);
    }
    if (port != FABRIC_NONE && !concern->near.number)
        flap->paid_until[fabric_lid_of(fabric, port)] = 0;
}
