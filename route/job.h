/* route/job.h - what the router and the checker are given. Neither does I/O or reads a clock. */
#ifndef FM_ROUTE_JOB_H
#define FM_ROUTE_JOB_H

#include "cs/thread.h"
#include "fabric/changes.h"

enum {
    ROUTE_TREES = 16
};

/* Spanning trees for multicast. Each is named by a LID, and consists of the links by which the
 * switches forward that LID; 0 names none. Packets may flow along any of them in any direction, all
 * at once and beside the unicast routes, with no credit loop. Several may be the same. */
struct route_trees {
    fabric_lid lids[ROUTE_TREES];
};

/* The administrator's overrides of what the router infers from cabling and names. */
struct route_hints {
    const fabric_node_id *roots; /* the switches at the top of the tree */
    size_t root_count;
    const fabric_port_id *host_order; /* hosts' ports that come before all others, in order */
    size_t host_count;
};

struct route_cache;
struct route_workload;

struct route_job {
    const struct fabric *fabric; /* links marked 'unrouted' are left out */
    /* For each port. On a switch's port with no link in the model: the LIDs that are to leave by
     * it. */
    const struct fabric_lids *lids;
    fabric_lid top;
    unsigned lanes; /* VLs that each link between switches has for routing; 0 counts as 1 */
    struct route_trees trees; /* the router keeps those that it can; the checker proves them */
    struct route_hints hints;
    struct route_cache *cache; /* the router of an earlier plan, which a repair updates; or NULL */
    /* Holds each switch whose links, hosts, LIDs or LFT have changed since, other than by taking
     * its planned LFT. NULL stands for all.
     */
    const struct fabric_changes *changed;

    /* For a search for balance; see route/workload/pins.h. */
    struct route_workload *workloads;
    size_t workload_count;

    bool stays_near;   /* of two kinds of initial routes, take those nearer to the LFTs in force */
    bool saves_memory; /* do without exact shift counts, as a large fabric must */
    bool can_wait;     /* it then leaves half of the cores to urgent work, such as the SA's */
    unsigned workers;  /* threads; 0 to suit the work and the cores. The result is the same. */
    const atomic_bool *cancelled; /* may be NULL; once set, the work fails quickly */
    atomic_bool *has_progressed;  /* may be NULL; set again and again while the work goes on */
};

/* Every long loop calls this, so it also sets 'has_progressed'. */
static inline bool route_is_cancelled(const struct route_job *job)
{
    if (job->has_progressed && !atomic_load_explicit(job->has_progressed, memory_order_relaxed))
        atomic_store_explicit(job->has_progressed, true, memory_order_relaxed);
    return job->cancelled && atomic_load_explicit(job->cancelled, memory_order_relaxed);
}

/* 'entries' are those of one LFT block, as bits. */
#define ROUTE_EACH_LID_IN(lid, block, entries)                                             \
    for (uint64_t left_##lid = (entries), lid;                                             \
         left_##lid &&                                                                     \
         ((lid) = (block)*FABRIC_LFT_BLOCK + (unsigned)__builtin_ctzll(left_##lid), true); \
         left_##lid &= left_##lid - 1)

static inline unsigned route_workers(const struct route_job *job, uint64_t steps)
{
    if (job->workers && job->workers <= CS_MOST_WORKERS)
        return job->workers;
    return job->can_wait ? (cs_workers_for(steps) + 1) / 2 : cs_workers_for(steps);
}

#endif
