/* cs/request/backlog.h - requests that wait to be sent: in order for each node, in turns across
 * nodes, and never more at once to one node than its limit. Not locked. */
#ifndef FM_CS_REQUEST_BACKLOG_H
#define FM_CS_REQUEST_BACKLOG_H

#include "cs/request/pool.h"

#include <stddef.h>

/* What has been learnt about one node since the backlog was last cleared. */
struct cs_target {
    cs_time last_answer;
    cs_time least_wait;
    bool has_answered;
    bool silent;
};

struct cs_backlog;

/* 'per_target' does not apply to CS_NO_TARGET. */
struct cs_backlog *cs_backlog_create(unsigned per_target);
void cs_backlog_destroy(struct cs_backlog *backlog);
/* Forgets all requests, taken or not, and all targets. */
void cs_backlog_clear(struct cs_backlog *backlog);

void cs_backlog_add(struct cs_backlog *backlog, const struct cs_request *request);
/* The next request whose node has room; false if there is none. */
bool cs_backlog_take(struct cs_backlog *backlog, struct cs_request *request);
/* Frees the room that a taken request held. */
void cs_backlog_finish(struct cs_backlog *backlog, uint32_t target);
size_t cs_backlog_waiting(const struct cs_backlog *backlog);

/* For a target that has had a request. Valid until the next add. */
struct cs_target *cs_backlog_target(struct cs_backlog *backlog, uint32_t target);

#endif
