/* sim/tool/actions.h - what each `fmsim ctl` command does to the served fabric. */
#ifndef FM_SIM_TOOL_ACTIONS_H
#define FM_SIM_TOOL_ACTIONS_H

#include "sim/tool/server.h"

enum {
    ACTION_MOST_ARGUMENTS = 4
};

/* The arguments, already looked up by what the action's form calls them. */
struct action_call {
    struct server *server;
    struct sim *sim;
    fabric_node_id node;     /* NODE */
    fabric_port_id ports[2]; /* NODE:PORT */
    cs_time time;            /* TIME */
    uint32_t numbers[2];     /* COUNT, NUMBER or ATTRIBUTE */
    const char *word;        /* anything else; NULL if it is optional and left out */
    FILE *out;
    struct cs_error *error;
};

struct action {
    const char *name;
    const char *form;
    const char *help;
    bool (*run)(const struct action_call *call);
};

/* NULL past the last. */
const struct action *action_at(size_t index);

#endif
