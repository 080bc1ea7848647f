/* daemon/last_port.h - the file that tells which port's subnet a state directory belongs to.
 * It is apart from the store, so that it is never mirrored and a person can delete it. */
#ifndef FM_DAEMON_LAST_PORT_H
#define FM_DAEMON_LAST_PORT_H

#include "ib/choose.h"

#define DAEMON_LAST_PORT_FILE "port"

/* Its 'guid' is 0 if the file is missing or damaged. */
struct ib_last_port daemon_last_port_read(const char *path);
/* Writes only if the file says something else. False, with errno, if that fails. */
bool daemon_last_port_write(const char *path, const struct ib_choice *choice);

#endif
