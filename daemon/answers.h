/* daemon/answers.h - the JSON that fmctl's commands return. docs/fmctl.md lists the keys. */
#ifndef FM_DAEMON_ANSWERS_H
#define FM_DAEMON_ANSWERS_H

#include "daemon/keeper.h"
#include "daemon/options.h"

#include <jansson.h>

/* What answers are made from. */
struct daemon_view {
    const struct daemon_options *options;
    const char *config_hash;
    struct sm *sm;
    struct daemon_keeper *keeper;
    struct cs_counters *counters;
};

enum {
    DAEMON_MOST_ARGUMENTS = 2
};

struct daemon_question {
    const struct daemon_view *view;
    const struct sm_report *report;
    const char *arguments[DAEMON_MOST_ARGUMENTS]; /* NULL where none was given */
    struct cs_error *error;
};

/* Each returns NULL on failure. The last four need the report to have a fabric. */
json_t *daemon_answer_status(const struct daemon_question *question);
json_t *daemon_answer_sweep(const struct daemon_question *question);
json_t *daemon_answer_counters(const struct daemon_question *question);
json_t *daemon_answer_nodes(const struct daemon_question *question);
json_t *daemon_answer_links(const struct daemon_question *question);
json_t *daemon_answer_lft(const struct daemon_question *question);
json_t *daemon_answer_path(const struct daemon_question *question);

/* A string, since JSON's numbers do not hold 64 bits everywhere. */
static inline json_t *daemon_json_guid(uint64_t guid)
{
    return json_sprintf(FABRIC_GUID, guid);
}

#endif
