#include "daemon/control.h"

#include "cs/alloc.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_CLIENTS = 64, /* the next ones wait in the socket's backlog */
    PATIENCE_SECONDS = 10,
    REAL_DIGITS = 9,
};

/* What the SM must do before a command can be answered. */
enum chore {
    NO_CHORE,
    SWEEP,
    REBALANCE,
    DRY_RUN,
};

static const struct command {
    const char *name;
    unsigned least_arguments;
    unsigned most_arguments;
    bool needs_fabric;
    enum chore chore;
    json_t *(*answer)(const struct daemon_question *question);
} commands[] = {
    {"status", 0, 0, .answer = daemon_answer_status},
    {"counters", 0, 0, .answer = daemon_answer_counters},
    {"sweep", 0, 0, .chore = SWEEP, .answer = daemon_answer_sweep},
    {"nodes", 0, 1, .needs_fabric = true, .answer = daemon_answer_nodes},
    {"links", 0, 1, .needs_fabric = true, .answer = daemon_answer_links},
    {"lft", 1, 1, .needs_fabric = true, .answer = daemon_answer_lft},
    {"path", 2, 2, .needs_fabric = true, .answer = daemon_answer_path},
    {"rebalance", 0, 0, .chore = REBALANCE, .answer = daemon_answer_rebalance},
    {"rebalance-dry-run", 0, 0, .chore = DRY_RUN, .answer = daemon_answer_dry_run},
    {"resolve", 1, DAEMON_LONGEST_REQUEST, .needs_fabric = true, .answer = daemon_answer_resolve},
    {"services", 0, 0, .answer = daemon_answer_services},
    {"groups", 0, 1, .needs_fabric = true, .answer = daemon_answer_groups},
    {"partitions", 0, 1, .needs_fabric = true, .answer = daemon_answer_partitions},
    {"qos", 0, 2, .needs_fabric = true, .answer = daemon_answer_qos},
};

struct client {
    struct daemon_control *control;
    struct bufferevent *stream; /* NULL while the slot is free */
    json_t *request;
    const struct command *command;
    uint64_t awaited_sweep; /* 0 if none */
};

struct daemon_control {
    const struct daemon_view *view;
    struct evconnlistener *listener;
    struct client clients[MOST_CLIENTS];
};

static void drop(struct client *client)
{
    struct daemon_control *control = client->control;

    bufferevent_free(client->stream);
    json_decref(client->request);
    *client = (struct client){0};
    evconnlistener_enable(control->listener);
}

static void on_trouble(struct bufferevent *stream, short what, void *client)
{
    (void)stream, (void)what;
    drop(client);
}

static void on_sent(struct bufferevent *stream, void *client)
{
    (void)stream;
    drop(client);
}

static int append(const char *bytes, size_t count, void *buffer)
{
    return evbuffer_add(buffer, bytes, count);
}

/* Takes over 'answer'. If that is NULL, 'error' goes instead. */
static void reply(struct client *client, json_t *answer, const struct cs_error *error)
{
    struct evbuffer *output = bufferevent_get_output(client->stream);

    if (!answer)
        answer = json_pack("{ss}", "error", error->message);
    json_dump_callback(answer, append, output, JSON_COMPACT | JSON_REAL_PRECISION(REAL_DIGITS));
    json_decref(answer);
    evbuffer_add(output, "\n", 1);
    client->awaited_sweep = 0;
    bufferevent_setcb(client->stream, NULL, on_sent, on_trouble, client);
}

static void answer_from(struct client *client, const struct sm_report *report)
{
    const struct daemon_view *view = client->control->view;
    const struct command *command = client->command;
    struct cs_error error = {"the answer could not be put into JSON"};
    struct daemon_question question = {
        .view = view, .report = report, .request = client->request, .error = &error};
    json_t *answer = NULL;

    for (size_t i = 0; i < DAEMON_MOST_ARGUMENTS; i++)
        question.arguments[i] = json_string_value(json_array_get(client->request, i + 1));
    if ((command->needs_fabric || command->chore) && !daemon_keeper_port(view->keeper))
        cs_fail(&error, "%s", daemon_keeper_trouble(view->keeper));
    else if (command->needs_fabric && !report->fabric)
        cs_fail(&error, "the fabric is not known %s",
                report->port_is_down ? "while the local port is down"
                                     : "until the first sweep is over");
    else
        answer = command->answer(&question);
    reply(client, answer, &error);
}

static enum sm_rebalance_kind kind_of(enum chore chore)
{
    return chore == DRY_RUN ? SM_DRY_RUN : SM_REBALANCE;
}

static void answer_when_ready(struct client *client)
{
    const struct daemon_view *view = client->control->view;
    struct sm_report report;

    sm_read_report(view->sm, &report);

    enum chore chore = client->command->chore;
    uint64_t served =
        chore == SWEEP ? report.requests_served : report.rebalances[kind_of(chore)].served;
    if (served >= client->awaited_sweep || !daemon_keeper_port(view->keeper))
        answer_from(client, &report);
    fabric_release(report.fabric);
}

static const struct command *find_command(const json_t *request, struct cs_error *error)
{
    size_t words = json_array_size(request);
    bool all_strings = words > 0;

    for (size_t i = 0; i < words; i++)
        all_strings &= json_is_string(json_array_get(request, i));
    if (!all_strings) {
        cs_fail(error, "a request is one line of at most %d bytes, holding a JSON array of strings",
                DAEMON_LONGEST_REQUEST);
        return NULL;
    }

    const char *name = json_string_value(json_array_get(request, 0));
    for (size_t i = 0; i < CS_COUNT(commands); i++) {
        if (strcmp(name, commands[i].name) == 0 && words > commands[i].least_arguments &&
            words <= commands[i].most_arguments + 1)
            return &commands[i];
    }
    cs_fail(error, "fm " FM_VERSION " has no command \"%s\" with %zu arguments", name, words - 1);
    return NULL;
}

static void on_input(struct bufferevent *stream, void *self)
{
    struct client *client = self;
    struct evbuffer *input = bufferevent_get_input(stream);
    struct cs_error error;
    size_t length;
    char *line = evbuffer_readln(input, &length, EVBUFFER_EOL_LF);

    if (!line && evbuffer_get_length(input) < DAEMON_LONGEST_REQUEST)
        return;
    bufferevent_disable(stream, EV_READ);
    client->request = line ? json_loadb(line, length, 0, NULL) : NULL;
    free(line);
    client->command = find_command(client->request, &error);
    if (!client->command) {
        reply(client, NULL, &error);
        return;
    }
    if (client->command->chore == SWEEP)
        client->awaited_sweep = sm_request_sweep(client->control->view->sm);
    else if (client->command->chore)
        client->awaited_sweep =
            sm_request_rebalance(client->control->view->sm, kind_of(client->command->chore));
    answer_when_ready(client);
}

static struct client *free_slot(struct daemon_control *control)
{
    for (size_t i = 0; i < MOST_CLIENTS; i++) {
        if (!control->clients[i].stream)
            return &control->clients[i];
    }
    return NULL;
}

static void on_connection(struct evconnlistener *listener, evutil_socket_t connection,
                          struct sockaddr *address, int length, void *self)
{
    static const struct timeval patience = {.tv_sec = PATIENCE_SECONDS};
    struct daemon_control *control = self;
    struct client *client = free_slot(control);

    (void)address, (void)length;
    if (client)
        client->stream = bufferevent_socket_new(evconnlistener_get_base(listener), connection,
                                                BEV_OPT_CLOSE_ON_FREE);
    if (!client || !client->stream) {
        evutil_closesocket(connection);
        return;
    }
    client->control = control;
    bufferevent_setcb(client->stream, on_input, NULL, on_trouble, client);
    bufferevent_setwatermark(client->stream, EV_READ, 0, DAEMON_LONGEST_REQUEST);
    bufferevent_set_timeouts(client->stream, &patience, &patience);
    bufferevent_enable(client->stream, EV_READ);
    if (!free_slot(control))
        evconnlistener_disable(listener);
}

struct daemon_control *daemon_control_create(struct event_base *loop, int listener,
                                             const struct daemon_view *view)
{
    struct daemon_control *control = cs_alloc(1, sizeof(*control));

    control->view = view;
    control->listener =
        evconnlistener_new(loop, on_connection, control, LEV_OPT_CLOSE_ON_EXEC, 0, listener);
    if (!control->listener)
        abort();
    return control;
}

void daemon_control_destroy(struct daemon_control *control)
{
    for (size_t i = 0; i < MOST_CLIENTS; i++) {
        if (control->clients[i].stream)
            drop(&control->clients[i]);
    }
    evconnlistener_free(control->listener);
    free(control);
}

void daemon_control_resume(struct daemon_control *control)
{
    for (size_t i = 0; i < MOST_CLIENTS; i++) {
        if (control->clients[i].awaited_sweep)
            answer_when_ready(&control->clients[i]);
    }
}
