/* daemon/protocol/socket.h - the control socket in the run directory, for both of its ends.
 * A client sends one line, a JSON array of the command and its arguments. The daemon sends back
 * one JSON object, which has the key "error" if the command failed, and closes. */
#ifndef FM_DAEMON_PROTOCOL_SOCKET_H
#define FM_DAEMON_PROTOCOL_SOCKET_H

#include "cs/error.h"

#define DAEMON_DEFAULT_RUN_DIR "/run/fm"

struct daemon_socket {
    int directory; /* locked, so that two daemons cannot share it */
    int listener;
};

/* Makes the directory if need be. Only root, our user and our group can connect. */
bool daemon_socket_listen(const char *run_dir, struct daemon_socket *opened,
                          struct cs_error *error);
void daemon_socket_close(struct daemon_socket *opened);

/* A connected descriptor, or -1. */
int daemon_socket_connect(const char *run_dir, struct cs_error *error);

#endif
