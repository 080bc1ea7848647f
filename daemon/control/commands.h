/* daemon/control/commands.h - the requests that the control socket takes. */
#ifndef FM_DAEMON_CONTROL_COMMANDS_H
#define FM_DAEMON_CONTROL_COMMANDS_H

#include "daemon/control/answers.h"

/* The daemon's half of a row of daemon/protocol/commands.def. */
struct daemon_command {
    const char *name;
    const char *arguments;
    daemon_answer *answer;     /* NULL if only fmctl knows the command */
    daemon_start *start;       /* may be NULL */
    daemon_is_ready *is_ready; /* NULL if it always is */
    unsigned
        more_arguments; /* that fmctl may send after the user's, for options or a file's size */
    enum sm_order_kind order; /* for daemon_start_order() */
    bool needs_port;
    bool needs_fabric;
    bool needs_tables; /* the LFTs and P_Key tables too, which a standby does not read */
    bool is_slow;      /* though it needs no fabric */
    bool takes_file;   /* its arguments, if any, are a name and the count of bytes after the line */
};

/* NULL past the last. */
const struct daemon_command *daemon_command_at(size_t index);
/* 'request' may be anything, or NULL. */
const struct daemon_command *daemon_find_command(const json_t *request, struct cs_error *error);

#endif
