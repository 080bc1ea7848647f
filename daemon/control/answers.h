/* daemon/control/answers.h - the daemon's handlers of the commands in daemon/protocol/commands.def.
 * They run on the main thread, but for the bulky ones. The manual lists the keys of their JSON. */
#ifndef FM_DAEMON_CONTROL_ANSWERS_H
#define FM_DAEMON_CONTROL_ANSWERS_H

#include "daemon/protocol/records.h"
#include "daemon/state/state.h"
#include "fabric/walk.h"
#include "sm/admission/orders.h"

#define DAEMON_NOT_MASTER "this SM is not master; ask the one that `fmctl sms` lists first"

enum {
    DAEMON_MOST_ARGUMENTS = 4
};

struct daemon_request {
    const struct daemon_state *state;
    const struct sm_report *report;
    const struct daemon_command *command;         /* NULL unless it came by the control socket */
    const json_t *words;                          /* the command and all its arguments */
    const char *arguments[DAEMON_MOST_ARGUMENTS]; /* NULL where none was given */
    struct cs_error *error;
    cs_time waited;   /* since the request came */
    uint64_t ticket;  /* what the command's 'start' returned, if it has one */
    json_t *notes;    /* an object, in which 'start' may leave something for later */
    const char *file; /* the bytes that came with the request, or NULL */
    size_t file_size;
};

/* A command may have to start something, and wait for it. 'start' returns a ticket, or 0 and an
 * error. 'is_ready' is asked at once, after each sweep and each second. 'answer' returns NULL on
 * failure. */
typedef uint64_t daemon_start(const struct daemon_request *request);
typedef bool daemon_is_ready(const struct daemon_request *request);
typedef json_t *daemon_answer(const struct daemon_request *request);

/* The daemon's half of a row of daemon/protocol/commands.def. */
struct daemon_command {
    const char *name;
    const char *arguments;
    daemon_answer *answer;     /* NULL if only fmctl knows the command */
    daemon_start *start;       /* may be NULL */
    daemon_is_ready *is_ready; /* NULL if it always is */
    unsigned
        more_arguments; /* that fmctl may send after the user's, for options or a file's size */
    enum sm_order_kind order; /* for daemon_start_order() */
    enum sm_rebalance_kind rebalance;
    bool needs_port;
    bool needs_fabric;
    bool needs_tables; /* the LFTs and P_Key tables too, which a standby does not read */
    bool is_slow;      /* though it needs no fabric */
    bool is_bulky;     /* its answer is made aside; see aside.c */
    /* Unless this is 0, its arguments, if any, are a name and the count of bytes after the line. */
    size_t largest_file;
};

/* config.c */
daemon_start daemon_start_plan, daemon_start_reload;
daemon_is_ready daemon_has_planned, daemon_has_reloaded;
daemon_answer daemon_answer_plan, daemon_answer_reload, daemon_answer_confirm;
/* Calls 'wake', from the plan's thread, when a plan is done. */
struct daemon_planner *daemon_planner_create(void (*wake)(void *listener), void *listener);
void daemon_planner_destroy(struct daemon_planner *planner);

/* fabric.c */
daemon_answer daemon_answer_nodes, daemon_answer_links, daemon_answer_lft, daemon_answer_path,
    daemon_answer_dump;
/* Looks a name up in the report's fabric. The error tells a node that has left from a mistake. */
bool daemon_find_node(const struct daemon_request *request, const char *name,
                      struct fabric_match *match);
/* The link at a port that has a cable. */
json_t *daemon_describe_link(const struct fabric *fabric, fabric_port_id id);
/* A row in the list of a group's or partition's members. */
json_t *daemon_describe_member(const struct fabric *fabric, uint64_t port_guid);

/* groups.c */
daemon_answer daemon_answer_groups;

/* health.c */
daemon_answer daemon_answer_health, daemon_answer_health_clear, daemon_answer_explain;

/* jobs.c */
daemon_start daemon_start_job_add, daemon_start_job_remove;
daemon_is_ready daemon_has_routed_job;
daemon_answer daemon_answer_job, daemon_answer_jobs;

/* maintenance.c */
daemon_start daemon_start_order;
daemon_is_ready daemon_has_obeyed;
daemon_answer daemon_answer_order, daemon_answer_holds, daemon_answer_cabling;

/* managers.c */
daemon_start daemon_start_sms, daemon_start_handover;
daemon_is_ready daemon_has_sms, daemon_has_handed_over;
daemon_answer daemon_answer_sms, daemon_answer_handover;
const char *daemon_state_name(enum ib_sm_state state);
void daemon_add_problems_of_managers(const struct daemon_request *request,
                                     struct fabric_findings *problems);

/* partitions.c */
daemon_answer daemon_answer_partitions, daemon_answer_qos;
/* The partition and the class of a path, and what chose the class. 'terms' may be NULL. */
json_t *daemon_describe_class(const struct sa_view *view, uint16_t pkey,
                              const struct policy_path_terms *terms, unsigned *sl);
/* The VL on each link of a route; null where it is not known. */
json_t *daemon_list_vls(const struct sa_view *view, const struct fabric_trace *trace, unsigned sl);

/* services.c */
daemon_answer daemon_answer_services, daemon_answer_resolve;

/* status.c */
daemon_answer daemon_answer_status, daemon_answer_counters, daemon_answer_events;
/* All that `status` lists. */
void daemon_gather_problems(const struct daemon_request *request, struct fabric_findings *problems);
json_t *daemon_describe_problems(const struct fabric_findings *problems);

/* sweeps.c. A sweep is ready once a full one that began after the request has ended. */
daemon_start daemon_start_sweep, daemon_start_rebalance;
daemon_is_ready daemon_has_swept, daemon_has_rebalanced;
daemon_answer daemon_answer_sweep, daemon_answer_sweeps, daemon_answer_rebalance;
json_t *daemon_describe_sweep(const struct sm_sweep_record *record);

/* For `return daemon_refuse(...)` in an answer: sets the request's error, and gives NULL. */
#define daemon_refuse(request, ...) (cs_fail((request)->error, __VA_ARGS__), (json_t *)NULL)

/* Needs the report to have a fabric, and lasts until the request is answered. */
static inline const struct sa_view *daemon_sa_view(const struct daemon_request *request)
{
    return daemon_monitor_view(request->state->monitor, request->report);
}

/* aside.c: makes one answer at a time on a thread of its own. Of the daemon's state, it has only
 * the config, the monitor, the SA and the poller. */

struct daemon_aside;
struct evbuffer;

struct daemon_errand {
    void (*write)(void *owner, const struct daemon_request *request, struct evbuffer *out);
    /* Back on the main thread. It takes over 'body', and may start the next. */
    void (*deliver)(void *owner, struct evbuffer *body);
    void *owner;
};

struct daemon_aside *daemon_aside_create(struct event_base *loop);
/* Waits for an answer that is being made, and drops it. */
void daemon_aside_destroy(struct daemon_aside *aside);
bool daemon_aside_is_busy(const struct daemon_aside *aside);
/* The request's words and file must last until the answer is delivered. */
void daemon_aside_start(struct daemon_aside *aside, const struct daemon_request *request,
                        struct daemon_errand errand);
/* Takes over 'answer'. If that is NULL, an object with 'error' goes instead. */
void daemon_write_answer(json_t *answer, const struct cs_error *error, struct evbuffer *out);

/* server.c: serves fmctl on the main thread's event loop. */

/* The rows of daemon/protocol/commands.def; NULL past the last. */
const struct daemon_command *daemon_command_at(size_t index);

struct daemon_control;

/* 'listener' stays the caller's; 'state' must outlive the result. */
struct daemon_control *daemon_control_create(struct event_base *loop, int listener,
                                             const struct daemon_state *state);
void daemon_control_destroy(struct daemon_control *control);

/* Answers the waiting clients whose command is ready, or can no longer be served. */
void daemon_control_resume(struct daemon_control *control);

/* Whether an answer is being made aside. */
bool daemon_control_is_listing(const struct daemon_control *control);
/* Whether a client with a large file or answer has left since the last call. */
bool daemon_control_take_activity(struct daemon_control *control);

#endif
