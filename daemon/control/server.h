/* daemon/control/server.h - serves fmctl on the main thread's event loop. */
#ifndef FM_DAEMON_CONTROL_SERVER_H
#define FM_DAEMON_CONTROL_SERVER_H

#include "daemon/control/answers.h"

/* The rows of daemon/protocol/commands.def; NULL past the last. */
const struct daemon_command *daemon_command_at(size_t index);

struct daemon_control;

/* 'listener' stays the caller's; 'state' must outlive the result. */
struct daemon_control *daemon_control_create(struct event_base *loop, int listener,
                                             const struct daemon_state *state);
void daemon_control_destroy(struct daemon_control *control);

/* Answers the waiting clients whose command is ready, or can no longer be served. */
void daemon_control_resume(struct daemon_control *control);

/* Whether a client with a large file or answer has left since the last call. */
bool daemon_control_take_activity(struct daemon_control *control);

#endif
