/* daemon/monitor.h - what the daemon gathers over time: port counters, lost links and sweeps. */
#ifndef FM_DAEMON_MONITOR_H
#define FM_DAEMON_MONITOR_H

#include "daemon/answers.h"
#include "health/findings.h"
#include "health/tally.h"

/* False if the port has not been read. It costs one hash lookup. */
bool daemon_port_counts(const struct daemon_view *view, const struct fabric *fabric,
                        fabric_port_id port, struct health_counts *counts);

/* docs/health.md lists the keys. None needs the report to have a fabric. */
json_t *daemon_answer_health(const struct daemon_question *question);
json_t *daemon_answer_explain(const struct daemon_question *question);
json_t *daemon_answer_sweeps(const struct daemon_question *question);
json_t *daemon_answer_events(const struct daemon_question *question);
/* The same answer, with the newest 'most' events whose id is above 'after'. */
json_t *daemon_list_events(const struct daemon_view *view, uint64_t after, size_t most);

#endif
