/* sm/jobs/workloads.h - the orders to add and remove workloads, and the job that gives one of them
 * its routes. Each run is about as short as a repair, and a trap goes between two. */
#ifndef FM_SM_JOBS_WORKLOADS_H
#define FM_SM_JOBS_WORKLOADS_H

#include "cs/orders.h"
#include "cs/text.h"
#include "sm/stage/runner.h"
#include "sm/workload/roll.h"

enum {
    SM_MOST_WORKLOAD_ORDERS = 512,
    SM_MOST_WORKLOADS = 65536,
};

struct sm_workload_order {
    /* To remove one, only its id. To add one, also its hosts and GUIDs, which the SM takes over if
     * the order gets a ticket. */
    struct sm_workload workload;
    bool removes;
    uint32_t left_out; /* names that fit no server, and the first of them */
    struct cs_host_name first_left_out;

    /* The outcome. */
    const char *refusal;  /* why nothing was done, or NULL */
    const char *obstacle; /* why it is stored, but its routes have to wait; or NULL */
    bool is_news;         /* it was not so already */
    char replaced[256];   /* the first ids of those that it has ended, with spaces between */
    uint32_t most_flows_before, most_flows; /* see struct route_ring_figures */
    uint64_t routes_moved, blocks_written;
    cs_time write_time;

    /* The SM's own. */
    uint64_t store_mark;
    cs_time patience_ends;
};

struct sm_workloads {
    struct cs_orders *orders;
    uint64_t seen, taken, done; /* tickets; one that is done may still wait for the disk */
    uint64_t term;              /* in which the roll was loaded, or 0 */
    struct sm_roll roll;
    struct sm_enrolled *at_hand; /* in the job under way */
    bool has_plan;
    struct cs_log_limit warning_limit;
};

struct sm_workloads sm_workloads_create(struct cs_wakeup *wakeup);
void sm_workloads_free(struct sm_workloads *workloads);

/* Between jobs. It takes and answers orders, and returns 0 if the job is to run, or else when it is
 * to be called again. 'role' need not be a master's. */
cs_time sm_workloads_prepare(const struct sm_parts *parts, struct sm_plan *plan,
                             const struct sm_role *role, cs_time now);
/* Whether somebody is waiting for an order that is yet to be taken. */
bool sm_workloads_are_awaited(const struct sm_workloads *workloads);

extern const struct sm_job sm_workload_routing;
/* After that job, however it has ended. Returns whether its routes are in force. */
bool sm_workloads_conclude(const struct sm_runner *runner);

#endif
