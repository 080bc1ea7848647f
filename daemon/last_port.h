/* daemon/last_port.h - the file that tells which port's subnet a state directory belongs to.
 * It is apart from the store, so that it is never mirrored and a person can delete it. */
#ifndef FM_DAEMON_LAST_PORT_H
#define FM_DAEMON_LAST_PORT_H

#include "ib/choose.h"

#define DAEMON_LAST_PORT_FILE "port"

/* With no such file, 'guid' is 0. False if the file is there but names no port. */
bool daemon_last_port_read(const char *path, struct ib_last_port *last, struct cs_error *error);
/* Writes only if the file says something else. False, with errno, if that fails. */
bool daemon_last_port_write(const char *path, const struct ib_choice *choice);

#endif
