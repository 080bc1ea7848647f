/* daemon/monitor.h - what the daemon gathers over time: port counters, lost links and sweeps.
 * For the main thread, except where it says otherwise. */
#ifndef FM_DAEMON_MONITOR_H
#define FM_DAEMON_MONITOR_H

#include "daemon/answers.h"
#include "fabric/walk.h"
#include "health/judge.h"
#include "health/poller.h"

/* Counters are in bytes, and links' rates in Mb/s. */
enum {
    DAEMON_BYTES_PER_MEGABIT = 1000 * 1000 / 8
};

/* For a fault that has none of its own. */
#define DAEMON_USUAL_ADVICE "fm goes on trying. `fmctl events` shows how it began."

struct daemon_monitor *daemon_monitor_create(const struct sm_env *env, struct sm *sm);
/* Neither the sweep nor the poller may be running. */
void daemon_monitor_destroy(struct daemon_monitor *monitor);
void daemon_monitor_reconfigure(struct daemon_monitor *monitor, const struct config *config);
struct health_poller *daemon_monitor_poller(struct daemon_monitor *monitor);

/* For the sweep's thread, after each sweep. */
void daemon_monitor_note_sweep(struct daemon_monitor *monitor);
/* Catches up with the latest snapshot. */
void daemon_monitor_tend(struct daemon_monitor *monitor);

/* These two need the report to have a fabric, and last until the question is answered. The view is
 * made once for each snapshot. */
const struct sa_view *daemon_sa_view(const struct daemon_question *question);
struct health_scene daemon_scene(const struct daemon_question *question,
                                 struct health_findings *findings);

/* Looks a name up in the report's fabric. The error tells a node that has left from a mistake. */
bool daemon_find_node(const struct daemon_question *question, const char *name,
                      struct fabric_match *match);

/* False if the port has not been read. It costs one hash lookup. */
bool daemon_port_counts(const struct daemon_view *view, const struct fabric *fabric,
                        fabric_port_id port, struct health_counts *counts);

/* docs/reference/json.md lists the keys. Only 'explain' needs the report to have a fabric. */
json_t *daemon_answer_health(const struct daemon_question *question);
json_t *daemon_answer_health_clear(const struct daemon_question *question);
json_t *daemon_answer_explain(const struct daemon_question *question);
json_t *daemon_answer_sweeps(const struct daemon_question *question);
json_t *daemon_answer_events(const struct daemon_question *question);
/* The same answer, with the newest 'most' events whose id is above 'after'. */
json_t *daemon_list_events(const struct daemon_view *view, uint64_t after, size_t most);

/* 'fabric' gives the names, and may be NULL. */
json_t *daemon_describe_findings(const struct sm_report *report,
                                 const struct health_findings *findings);
/* The link at a port that has a cable. */
json_t *daemon_describe_link(const struct fabric *fabric, fabric_port_id id);
/* The partition and the class of a path, and what chose the class. 'terms' may be NULL. */
json_t *daemon_describe_class(const struct sa_view *view, uint16_t pkey,
                              const struct config_path_terms *terms, unsigned *sl);
/* The VL on each link of a route; null where it is not known. */
json_t *daemon_list_vls(const struct sa_view *view, const struct fabric_trace *trace, unsigned sl);

#endif
