#include "sm/discover/traps.h"

#include "cs/alloc.h"
#include "fabric/names.h"
#include "sm/admission/admission.h"

#include <stdio.h>
#include <stdlib.h>

#define STORM_SWEEP_DELAY (2 * CS_SECOND)

/* A trap that is dropped here was not repressed, so it is sent again. */
enum {
    MOST_WAITING = 1024
};

enum {
    OPA_TRAP_LINK_WIDTH = 2048
};

static const struct trap_kind {
    uint16_t number;
    bool needs_sweep;
    const char *meaning;
} kinds[] = {
    {UMAD_SM_LINK_STATE_CHANGED_TRAP, true, "a link changed"},
    {UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP, false, "link errors"},
    {UMAD_SM_BUFFER_OVERRUN_THRESHOLD_TRAP, false, "buffer overruns"},
    {UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP, false, "a flow-control timeout"},
    {UMAD_SM_LOCAL_CHANGES_TRAP, true, "a port changed"},
    {UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP, true, "a new system GUID"},
    {UMAD_SM_BAD_MKEY_TRAP, false, "a wrong M_Key"},
    {UMAD_SM_BAD_PKEY_TRAP, false, "a wrong P_Key"},
    {UMAD_SM_BAD_QKEY_TRAP, false, "a wrong Q_Key"},
    {UMAD_SM_BAD_SWITCH_PKEY_TRAP, false, "a wrong P_Key"},
    {OPA_TRAP_LINK_WIDTH, true, "a link's width changed"},
};

struct sm_traps {
    const struct sm_env *env;
    struct cs_queue *inbox;
    const struct sm_parts *parts;
    struct cs_log_limit log_limit;
    cs_counter *by_kind[CS_COUNT(kinds)];
    cs_counter *other, *ignored, *damped;
};

struct sm_traps *sm_traps_create(const struct sm_env *env, struct cs_wakeup *wakeup,
                                 atomic_bool *arrived, const struct sm_parts *parts)
{
    struct sm_traps *traps = cs_alloc(1, sizeof(*traps));

    traps->env = env;
    traps->parts = parts;
    traps->damped = cs_counters_get(env->counters, "trap.damped");
    traps->inbox = cs_queue_create(MOST_WAITING, wakeup);
    for (size_t i = 0; i < CS_COUNT(kinds); i++)
        traps->by_kind[i] = cs_counters_get(env->counters, "trap.%u", kinds[i].number);
    traps->other = cs_counters_get(env->counters, "trap.other");
    traps->ignored = cs_counters_get(env->counters, "trap.ignored");

    struct mai_filter filter = {
        .name = "Notice.trap",
        .value.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
        .value.method = UMAD_METHOD_TRAP,
        .value.attribute = UMAD_ATTR_NOTICE,
        .mask = MAI_ANY_VERSION,
        .queue = traps->inbox,
        .flag = arrived,
    };
    mai_create_filter(env->mai, &filter);
    return traps;
}

void sm_traps_destroy(struct sm_traps *traps)
{
    mai_destroy_queue(traps->env->mai, traps->inbox);
    free(traps);
}

static void repress(const struct sm_traps *traps, const struct fabric *fabric, struct ib_mad *mad)
{
    /* The local port's own traps may show no source. */
    if (!mad->from.lid && fabric)
        mad->from.lid = (uint16_t)fabric_lid_of(fabric, fabric->local_port);

    fabric_port_id port = fabric ? fabric_find_lid(fabric, mad->from.lid) : FABRIC_NONE;
    ib_put(mad->data, IB_SMP_M_KEY,
           port == FABRIC_NONE
               ? 0
               : sm_m_key_in_force(traps->parts->m_keys, fabric_port(fabric, port)));
    ib_put(mad->data, IB_MAD_METHOD, UMAD_METHOD_TRAP_REPRESS);
    mai_send(traps->env->mai, &mad->from, mad->data, mad->length, 0);
}

static void describe(const struct trap_kind *kind, const struct fabric *fabric, fabric_lid issuer,
                     char text[SM_REASON_SIZE])
{
    fabric_port_id port = fabric ? fabric_find_lid(fabric, issuer) : FABRIC_NONE;

    if (port == FABRIC_NONE)
        snprintf(text, SM_REASON_SIZE, "trap %u, %s at LID %u", kind->number, kind->meaning,
                 issuer);
    else
        snprintf(text, SM_REASON_SIZE, "trap %u, %s at \"%.64s\"", kind->number, kind->meaning,
                 fabric_node_name(fabric, fabric_port(fabric, port)->node).text);
}

/* Returns the kind of a trap that was repressed and is known, or NULL. */
static const struct trap_kind *take_trap(struct sm_traps *traps, const struct fabric *fabric,
                                         struct ib_mad *mad, struct ib_notice *notice)
{
    size_t offset = traps->env->family->data_offset(mad->data, mad->length);

    if (!offset) {
        cs_count(traps->ignored);
        return NULL;
    }
    traps->env->family->read_notice(mad->data + offset, notice);
    repress(traps, fabric, mad);
    sa_exchange_post_trap(traps->env->exchange, mad->data + offset);
    if (!notice->issuer)
        notice->issuer = mad->from.lid;
    for (size_t i = 0; notice->generic && i < CS_COUNT(kinds); i++) {
        if (kinds[i].number == notice->trap) {
            cs_count(traps->by_kind[i]);
            return &kinds[i];
        }
    }
    cs_count(traps->other);
    return NULL;
}

/* Only a full sweep reads the NodeInfo of nodes that are known. */
static void accuse(struct sm_traps *traps, const struct ib_notice *notice)
{
    bool is_about_identity = notice->trap == UMAD_SM_SYS_IMG_GUID_CHANGED_TRAP;

    sm_suspects_add(traps->parts->suspects, is_about_identity ? SM_ANY_SUSPECT : notice->issuer,
                    notice->trap == UMAD_SM_LINK_STATE_CHANGED_TRAP);
}

/* A node is believed only about its own ports. */
static void note_errors(struct sm_traps *traps, const struct fabric *fabric, fabric_lid from,
                        const struct ib_notice *notice, cs_time now)
{
    fabric_port_id issuer =
        fabric && from == notice->issuer ? fabric_find_lid(fabric, from) : FABRIC_NONE;

    if (issuer == FABRIC_NONE || notice->trap < UMAD_SM_LINK_INTEGRITY_THRESHOLD_TRAP ||
        notice->trap > UMAD_SM_WATCHDOG_TIMER_EXPIRED_TRAP)
        return;

    fabric_port_id port = fabric_port_at(fabric, fabric_port(fabric, issuer)->node, notice->port);
    if (port != FABRIC_NONE && fabric_peer(fabric, port) != FABRIC_NONE)
        sm_flap_note_errors(traps->parts->admission->flap, fabric, port, now);
}

/* Returns whether the trap calls for a sweep now, and if so writes what it says. */
static bool handle(struct sm_traps *traps, const struct fabric *fabric, struct ib_mad *mad,
                   cs_time now, char text[SM_REASON_SIZE])
{
    struct sm_admission *admission = traps->parts->admission;
    struct ib_notice notice = {0};
    const struct trap_kind *kind = take_trap(traps, fabric, mad, &notice);
    bool is_storm = sm_flap_note_trap(admission->flap, fabric, mad->from.lid, now);

    if (!kind)
        return false;
    note_errors(traps, fabric, mad->from.lid, &notice, now);
    if (kind->needs_sweep)
        accuse(traps, &notice);
    if (is_storm) {
        cs_count(traps->damped);
        if (kind->needs_sweep)
            admission->storm_sweep = cs_earlier(admission->storm_sweep, now + STORM_SWEEP_DELAY);
        return false;
    }
    describe(kind, fabric, notice.issuer, text);
    if (!kind->needs_sweep)
        cs_log_limited(traps->env->log, &traps->log_limit, now, CS_LOG_WARNING, "%s", text);
    return kind->needs_sweep;
}

bool sm_traps_handle(struct sm_traps *traps, bool is_master, cs_time now,
                     char reason[SM_REASON_SIZE])
{
    const struct fabric *fabric = sm_last_model(traps->parts->model);
    bool needs_sweep = false;
    char later[SM_REASON_SIZE];
    struct ib_mad *mad;

    for (unsigned i = 0; i < MOST_WAITING && (mad = cs_queue_pop(traps->inbox)); i++) {
        if (is_master)
            needs_sweep |= handle(traps, fabric, mad, now, needs_sweep ? later : reason);
        else
            cs_count(traps->ignored);
        ib_mad_release(mad);
    }
    return needs_sweep;
}

/* ---- Suspects ---- */

enum {
    MOST_COUNTED_TRAPS = 15
};

static fabric_lid place_of(fabric_lid lid)
{
    return lid > FABRIC_MAX_UNICAST_LID ? SM_ANY_SUSPECT : lid;
}

static struct sm_suspect *list(struct sm_suspects *suspects, fabric_lid lid)
{
    struct sm_suspect *suspect = &suspects->by_lid[place_of(lid)];

    if (!suspect->is_listed)
        suspects->listed[suspects->count++] = (uint16_t)place_of(lid);
    suspect->is_listed = true;
    return suspect;
}

void sm_suspects_add(struct sm_suspects *suspects, fabric_lid lid, bool only_links)
{
    struct sm_suspect *suspect = list(suspects, lid);

    if (!only_links)
        suspect->waits = true;
    else if (suspect->link_traps < MOST_COUNTED_TRAPS)
        suspect->link_traps++;
}

bool sm_suspects_call(struct sm_suspects *suspects, const struct fabric *fabric, bool leaves_links,
                      struct fabric_changes *nodes)
{
    bool are_known = fabric != NULL;

    for (size_t i = 0; i < suspects->count; i++) {
        struct sm_suspect *suspect = &suspects->by_lid[suspects->listed[i]];
        fabric_port_id port = fabric ? fabric_find_lid(fabric, suspects->listed[i]) : FABRIC_NONE;

        if (leaves_links && !suspect->waits && !suspect->is_called && port != FABRIC_NONE &&
            fabric_is_answering_switch(fabric_node_of(fabric, port)))
            continue;
        *suspect = (struct sm_suspect){.is_called = true,
                                       .owes_trap = suspect->owes_trap && !suspect->link_traps,
                                       .is_listed = true};
        if (port == FABRIC_NONE)
            are_known = false;
        else
            fabric_changes_add(nodes, fabric_port(fabric, port)->node);
    }
    return are_known;
}

bool sm_suspects_tell_of_links(const struct sm_suspects *suspects, fabric_lid lid)
{
    return place_of(lid) != SM_ANY_SUSPECT && suspects->by_lid[lid].link_traps;
}

void sm_suspects_each_of_links(const struct sm_suspects *suspects,
                               void (*visit)(void *context, fabric_lid lid), void *context)
{
    for (size_t i = 0; i < suspects->count; i++) {
        if (sm_suspects_tell_of_links(suspects, suspects->listed[i]))
            visit(context, suspects->listed[i]);
    }
}

unsigned sm_suspects_call_links(struct sm_suspects *suspects, fabric_lid lid, bool has_changed)
{
    if (place_of(lid) == SM_ANY_SUSPECT)
        return 0;

    struct sm_suspect *suspect = list(suspects, lid);
    unsigned traps = suspect->link_traps;

    suspect->link_traps = 0;
    suspect->is_called = true;
    suspect->owes_trap = !traps && (has_changed || suspect->owes_trap);
    return traps;
}

bool sm_suspects_owe_trap(const struct sm_suspects *suspects, fabric_lid lid)
{
    return suspects->by_lid[place_of(lid)].owes_trap;
}

static bool is_waiting(struct sm_suspect suspect)
{
    return suspect.waits || suspect.link_traps;
}

bool sm_suspects_are_waiting(const struct sm_suspects *suspects)
{
    for (size_t i = 0; i < suspects->count; i++) {
        if (is_waiting(suspects->by_lid[suspects->listed[i]]))
            return true;
    }
    return false;
}

void sm_suspects_dismiss(struct sm_suspects *suspects)
{
    size_t kept = 0;

    for (size_t i = 0; i < suspects->count; i++) {
        struct sm_suspect *suspect = &suspects->by_lid[suspects->listed[i]];

        suspect->is_called = false;
        suspect->is_listed = is_waiting(*suspect);
        if (suspect->is_listed)
            suspects->listed[kept++] = suspects->listed[i];
    }
    suspects->count = kept;
}
