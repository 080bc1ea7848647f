/* daemon/keeper.h - opens the local port, passes on its events, and opens it again if it vanishes.
 * Runs on the main thread's event loop. */
#ifndef FM_DAEMON_KEEPER_H
#define FM_DAEMON_KEEPER_H

#include "mai/link.h"
#include "sm/sm.h"

#include <event2/event.h>

struct daemon_keeper;

/* 'config' is the main thread's, which a reload replaces in place. 'state_dir' is NULL for an
 * observer. */
struct daemon_keeper *daemon_keeper_create(struct event_base *loop, const struct sm_env *env,
                                           const struct config *config, struct sm *sm,
                                           const char *state_dir);
/* See mai_link_drain(). */
void daemon_keeper_drain(struct daemon_keeper *keeper);
/* Closes the port. Nothing may be sending any more. */
void daemon_keeper_destroy(struct daemon_keeper *keeper);

/* Call it about once a second. False if the port has never opened and never will. */
bool daemon_keeper_tend(struct daemon_keeper *keeper);

/* NULL while no port is open. */
const struct ib_choice *daemon_keeper_port(const struct daemon_keeper *keeper);
/* Why none is. */
const char *daemon_keeper_trouble(const struct daemon_keeper *keeper);
/* Of the port that is or was open. */
const struct ib_family *daemon_keeper_family(const struct daemon_keeper *keeper);

#endif
