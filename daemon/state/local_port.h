/* daemon/state/local_port.h - opens the local port, passes on its events, and opens it again if it
 * vanishes. Runs on the main thread's event loop. */
#ifndef FM_DAEMON_STATE_LOCAL_PORT_H
#define FM_DAEMON_STATE_LOCAL_PORT_H

#include "mai/link.h"
#include "sm/sm.h"

#include <event2/event.h>

struct daemon_port;

/* 'config' is the main thread's, which a reload replaces in place. 'state_dir' is NULL for an
 * observer. */
struct daemon_port *daemon_port_create(struct event_base *loop, const struct sm_env *env,
                                       const struct config *config, struct sm *sm,
                                       const char *state_dir);
/* See mai_link_drain(). */
void daemon_port_drain(struct daemon_port *local);
/* Closes the port. Nothing may be sending any more. */
void daemon_port_destroy(struct daemon_port *local);

/* Call it about once a second. False if the port has never opened and never will. */
bool daemon_port_tend(struct daemon_port *local);

/* NULL while no port is open. */
const struct ib_choice *daemon_port_choice(const struct daemon_port *local);
/* Why none is. */
const char *daemon_port_error(const struct daemon_port *local);
/* Of the port that is or was open. */
const struct ib_family *daemon_port_family(const struct daemon_port *local);

#endif
