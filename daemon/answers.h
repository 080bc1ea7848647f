/* daemon/answers.h - the JSON that fmctl's commands return; see docs/reference/json.md. */
#ifndef FM_DAEMON_ANSWERS_H
#define FM_DAEMON_ANSWERS_H

#include "daemon/keeper.h"
#include "daemon/options.h"
#include "daemon/records.h"
#include "sa/sa.h"

#include <jansson.h>

#define DAEMON_NOT_MASTER "this SM is not master; ask the one that `fmctl sms` lists first"

/* What answers are made from. */
struct daemon_view {
    const struct daemon_options *options;
    struct daemon_reloader *reloader;
    struct daemon_planner *planner;
    struct daemon_http *http;
    struct daemon_monitor *monitor;
    struct daemon_events *events;
    struct store *store;
    struct store_disk *disk; /* NULL for an observer */
    struct sm *sm;
    struct sa *sa;
    struct daemon_keeper *keeper;
    struct cs_counters *counters;
    const struct config *config; /* in force */
    const struct cs_log *log;
};

enum {
    DAEMON_MOST_ARGUMENTS = 4
};

struct daemon_question {
    const struct daemon_view *view;
    const struct sm_report *report;
    const json_t *request;                        /* the command and all its arguments */
    const char *arguments[DAEMON_MOST_ARGUMENTS]; /* NULL where none was given */
    struct cs_error *error;
    cs_time waited;   /* since the request came */
    uint64_t ticket;  /* what the command's 'start' returned, if it has one */
    json_t *notes;    /* an object, in which 'start' may leave something for later */
    const char *file; /* the bytes that came with the request, or NULL */
    size_t file_size;
};

/* A command may have to start something, and wait for it. 'start' returns a ticket, or 0 and an
 * error. 'is_ready' is asked at once, after each sweep and each second. */
typedef uint64_t daemon_start(const struct daemon_question *question);
typedef bool daemon_is_ready(const struct daemon_question *question);

/* Ready once a full sweep that began after the call has ended. */
daemon_start daemon_start_sweep;
daemon_is_ready daemon_has_swept;
daemon_start daemon_start_rebalance, daemon_start_dry_run;
daemon_is_ready daemon_has_rebalanced, daemon_has_dry_run;

/* Each returns NULL on failure. */
json_t *daemon_answer_status(const struct daemon_question *question);
json_t *daemon_answer_sweep(const struct daemon_question *question);
json_t *daemon_answer_counters(const struct daemon_question *question);
json_t *daemon_answer_rebalance(const struct daemon_question *question);
json_t *daemon_answer_dry_run(const struct daemon_question *question);
json_t *daemon_answer_services(const struct daemon_question *question);
/* These need the report to have a fabric. */
json_t *daemon_answer_nodes(const struct daemon_question *question);
json_t *daemon_answer_links(const struct daemon_question *question);
json_t *daemon_answer_lft(const struct daemon_question *question);
json_t *daemon_answer_path(const struct daemon_question *question);
json_t *daemon_answer_resolve(const struct daemon_question *question);
json_t *daemon_answer_groups(const struct daemon_question *question);
json_t *daemon_answer_partitions(const struct daemon_question *question);
json_t *daemon_answer_qos(const struct daemon_question *question);

/* All that `status` lists. */
void daemon_gather_problems(const struct daemon_question *question, struct sm_problems *problems);
json_t *daemon_describe_sweep(const struct sm_sweep_record *record);
json_t *daemon_describe_problems(const struct sm_problems *problems);
/* A row in the list of a group's or partition's members.  */
json_t *daemon_describe_member(const struct fabric *fabric, uint64_t port_guid);

/* A string, since JSON's numbers do not hold 64 bits everywhere. */
static inline json_t *daemon_json_guid(uint64_t guid)
{
    return json_sprintf(FABRIC_GUID, guid);
}

#endif
