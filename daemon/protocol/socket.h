/* daemon/protocol/socket.h - the control socket in the run directory, for both of its ends.
 * A client sends one line, a JSON array of the words of a command in commands.def and its
 * arguments. The daemon sends back one JSON object, which has the key "error" if the command
 * failed, and closes. */
#ifndef FM_DAEMON_PROTOCOL_SOCKET_H
#define FM_DAEMON_PROTOCOL_SOCKET_H

#include "cs/error.h"

#include <stddef.h>

#define DAEMON_DEFAULT_RUN_DIR "/run/fm"

enum {
    DAEMON_LONGEST_REQUEST = 4096
};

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

/* How many arguments a command takes. */
struct daemon_usage {
    size_t least;
    size_t all; /* with the optional ones, which come together or not at all */
    size_t most;
};

/* From a synopsis such as "NODE [OTHER]", "[FROM TO]" or "NAME...". */
struct daemon_usage daemon_usage_of(const char *synopsis);
/* 'more' may follow the last. */
bool daemon_usage_allows(struct daemon_usage usage, size_t count, size_t more);
/* How many words the command's name has, if it is 'first', or 'first' and 'second'; else 0.
 * 'second' may be NULL. */
size_t daemon_match_name(const char *name, const char *first, const char *second);

#endif
