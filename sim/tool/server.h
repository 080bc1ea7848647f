/* sim/tool/server.h - `fmsim serve`: one thread that runs the model by the real clock. */
#ifndef FM_SIM_TOOL_SERVER_H
#define FM_SIM_TOOL_SERVER_H

#include "sim/protocol.h"
#include "sim/sim.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <stdio.h>
#include <sys/queue.h>

enum connection_role {
    CONNECTION_NEW,
    CONNECTION_UMAD,
    CONNECTION_MADS,
    CONNECTION_ISSM,
    CONNECTION_AWAITS_ISSM,
    CONNECTION_EVENTS,
    CONNECTION_AWAITS_VERDICT,
    CONNECTION_ANSWERED,
};

struct connection {
    TAILQ_ENTRY(connection) all, unsent;
    struct server *server;
    int socket;
    struct event *readable, *writable;
    struct evbuffer *output;
    bool has_unsent;
    uint8_t *input;
    size_t input_size, input_capacity;

    enum connection_role role;
    fabric_node_id node; /* FABRIC_NONE unless it stands for one of a host's devices */
    struct sim_client *client;
    fabric_port_id port;
    bool ethernet;
    uint32_t ticket;
    struct connection *partner; /* the other half of a umad file */
    unsigned judge_flags;
    uint64_t pairs; /* that its check wants surveyed */
};

TAILQ_HEAD(connections, connection);

struct server {
    struct sim *sim;
    char *directory;
    struct event_base *events;
    cs_time epoch; /* the real time at which the model's was 0 */
    int alarm;
    cs_time alarm_time;
    struct connections connections, unsent;
    uint32_t tickets;
    struct host **hosts; /* by node; NULL until a program is to run there */
    struct host *changed_hosts;
    bool surveying;
};

static inline struct connection *first_connection(const struct server *server)
{
    return TAILQ_FIRST(&server->connections);
}

static inline struct connection *next_connection(const struct connection *connection)
{
    return TAILQ_NEXT(connection, all);
}

/* Prints "ready" once it listens, and returns on SIGINT, SIGTERM or SIGHUP. */
bool server_run(struct sim *sim, const char *directory, struct cs_error *error);
/* Brings the model up to the present. */
void server_catch_up(struct server *server);
/* The same, and on through what is due too soon to set an alarm for. */
void server_run_ahead(struct server *server);

void connection_accept(struct server *server, int socket);
/* Closes its partner too. */
void connection_close(struct connection *connection);
/* Output goes out together, once the model has done all that is due. */
void connection_put(struct connection *connection, const void *bytes, size_t size);
void connection_reply(struct connection *connection, int value, const char *text);
void connection_wake(struct connection *connection);
void connections_flush(struct server *server);

/* Serves a request for /dev/infiniband. False if it makes no sense on this connection. */
bool device_serve(struct connection *connection, enum sim_request_kind kind, const uint8_t *payload,
                  size_t length);
/* Moves received MADs to the output, as far as the program keeps up. */
void device_fetch_mads(struct connection *connection);
void device_close(struct connection *connection);
void device_send_event(struct server *server, fabric_node_id node, struct sim_event event);

/* Runs an `fmsim ctl` command, or what `exec` and `check` ask for. */
void command_serve(struct connection *connection, const char *words, size_t length);
/* Answers the checks that were waiting, if the survey has ended. */
void command_finish_checks(struct server *server);
void command_print_help(FILE *out);

#endif
