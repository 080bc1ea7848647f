#include "daemon/control/answers.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "daemon/protocol/socket.h"
#include "fabric/format/dump.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_CLIENTS = 512, /* the next ones wait in the socket's backlog */
    MOST_FILES = 4,     /* being sent or judged, apart from those of commands for small ones */
    SMALL_FILE = 1 << 20,
    LARGE = 1 << 18,    /* bytes of a file or an answer */
    BREATHER_US = 1000, /* after a slow answer, in which quick ones are read, made and sent */
    PATIENCE_SECONDS = 10,
};

struct client {
    struct daemon_control *control;
    struct bufferevent *stream; /* NULL while the slot is free */
    json_t *request;
    const struct daemon_command *command;
    cs_time asked_at;
    uint64_t ticket;
    json_t *notes;
    bool has_file;
    size_t file_size;
    bool is_waiting;
    bool is_queued; /* for its turn among the slow ones */
    bool is_large;
};

struct daemon_control {
    const struct daemon_state *state;
    struct evconnlistener *listener;
    struct event *next_turn;
    struct daemon_aside *aside;
    size_t files;
    bool had_large;
    struct client clients[MOST_CLIENTS];
};

#define EXAMPLES(...)
#define FMCTL(...)
#define FM(...) .answer = __VA_ARGS__
#define REQUEST(words, synopsis, ...) {.name = (words), .arguments = (synopsis), __VA_ARGS__},
#define COMMAND(words, synopsis, topic, help, ...) REQUEST(words, synopsis, __VA_ARGS__)

static const struct daemon_command commands[] = {
#include "daemon/protocol/commands.def"
};

/* 'request' may be anything, or NULL. */
static const struct daemon_command *find_command(const json_t *request, struct cs_error *error)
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
    const char *second = json_string_value(json_array_get(request, 1));
    for (size_t i = 0; i < CS_COUNT(commands); i++) {
        const struct daemon_command *command = &commands[i];
        size_t named = daemon_match_name(command->name, name, second);

        if (named && command->answer &&
            daemon_usage_allows(daemon_usage_of(command->arguments), words - named,
                                command->more_arguments))
            return command;
    }
    cs_fail(error, "fm " FM_VERSION " has no command \"%s\" with %zu arguments", name, words - 1);
    return NULL;
}

const struct daemon_command *daemon_command_at(size_t index)
{
    return index < CS_COUNT(commands) ? &commands[index] : NULL;
}

static bool takes_large_files(const struct client *client)
{
    return client->command->largest_file > SMALL_FILE;
}

static void drop(struct client *client)
{
    struct daemon_control *control = client->control;

    control->files -= client->has_file && takes_large_files(client);
    control->had_large |= client->is_large;
    bufferevent_free(client->stream);
    json_decref(client->request);
    json_decref(client->notes);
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

/* For an answer that is in its output. */
static void end_reply(struct client *client)
{
    struct evbuffer *output = bufferevent_get_output(client->stream);

    evbuffer_add(output, "\n", 1);
    client->is_waiting = false;
    client->is_large |= evbuffer_get_length(output) >= LARGE;
    bufferevent_setcb(client->stream, NULL, on_sent, on_trouble, client);
}

static void reply(struct client *client, json_t *answer, const struct cs_error *error)
{
    daemon_write_answer(answer, error, bufferevent_get_output(client->stream));
    end_reply(client);
}

static void call_next(struct daemon_control *control)
{
    if (!evtimer_pending(control->next_turn, NULL))
        evtimer_add(control->next_turn, &(struct timeval){0});
}

static void write_bulky(void *client, const struct daemon_request *request, struct evbuffer *out)
{
    (void)client;
    daemon_write_answer(request->command->answer(request), request->error, out);
}

/* The client is still there, since nothing was read from it or written to it meanwhile. */
static void deliver_bulky(void *self, struct evbuffer *body)
{
    struct client *client = self;

    evbuffer_add_buffer(bufferevent_get_output(client->stream), body);
    evbuffer_free(body);
    end_reply(client);
    call_next(client->control);
}

static bool can_be_served(const struct daemon_command *command,
                          const struct daemon_request *request)
{
    const struct daemon_port *local = request->state->port;

    if ((command->needs_fabric || command->needs_port) && !daemon_port_choice(local))
        return cs_fail(request->error, "%s", daemon_port_error(local));
    if (command->needs_fabric && !request->report->fabric)
        return cs_fail(request->error, "the fabric is not known %s",
                       request->report->port_is_down ? "while the local port is down"
                                                     : "until the first sweep is over");
    if (command->needs_tables && request->report->role.state == IB_SM_STANDBY)
        return cs_fail(request->error, "a standby does not read the LFTs and P_Key tables; ask the "
                                       "master, or run another fm with --observe");
    return true;
}

static bool start(struct client *client, struct daemon_request *request)
{
    if (!client->command->start || client->ticket)
        return true;
    request->ticket = client->ticket = client->command->start(request);
    return client->ticket != 0;
}

static void answer_when_ready(struct client *client)
{
    const struct daemon_command *command = client->command;
    struct cs_error error = {"the answer could not be put into JSON"};
    struct sm_report report;
    struct daemon_request request = {.state = client->control->state,
                                     .report = &report,
                                     .words = client->request,
                                     .command = command,
                                     .error = &error,
                                     .waited = cs_now() - client->asked_at,
                                     .ticket = client->ticket,
                                     .notes = client->notes,
                                     .file_size = client->file_size};
    size_t named = strchr(command->name, ' ') ? 2 : 1;

    if (client->has_file)
        request.file =
            client->file_size
                ? (const char *)evbuffer_pullup(bufferevent_get_input(client->stream), -1)
                : "";
    for (size_t i = 0; i < DAEMON_MOST_ARGUMENTS; i++)
        request.arguments[i] = json_string_value(json_array_get(client->request, named + i));
    sm_read_report(request.state->sm, &report);
    if (!can_be_served(command, &request) || !start(client, &request)) {
        reply(client, NULL, &error);
    } else if (command->is_bulky) {
        client->is_waiting = false;
        daemon_aside_start(client->control->aside, &request,
                           (struct daemon_errand){write_bulky, deliver_bulky, client});
    } else if (!command->is_ready || command->is_ready(&request)) {
        reply(client, command->answer(&request), &error);
    }
    fabric_release(report.fabric);
}

static bool expect_file(struct client *client, struct cs_error *error)
{
    const char *count = json_string_value(json_array_get(client->request, 2));
    uint64_t size;

    if (!client->command->largest_file || json_array_size(client->request) == 1)
        return true;
    if (!count || !cs_parse_number(count, &size) || size > client->command->largest_file)
        return cs_fail(error, "a file comes with its name and its size, of at most %zu MiB",
                       client->command->largest_file >> 20);
    if (takes_large_files(client) && client->control->files == MOST_FILES)
        return cs_fail(error, "%d other files are being looked at; try again", MOST_FILES);
    client->control->files += takes_large_files(client);
    client->has_file = true;
    client->is_large = size >= LARGE;
    client->file_size = size;
    bufferevent_setwatermark(client->stream, EV_READ, 0, size + 1);
    return true;
}

/* False if there is no request yet, or none to come. */
static bool read_request(struct client *client, struct evbuffer *input)
{
    struct cs_error error;
    size_t length;
    char *line = evbuffer_readln(input, &length, EVBUFFER_EOL_LF);

    if (!line && evbuffer_get_length(input) < DAEMON_LONGEST_REQUEST)
        return false;
    client->request = line ? json_loadb(line, length, 0, NULL) : NULL;
    free(line);
    client->command = find_command(client->request, &error);
    if (client->command && expect_file(client, &error))
        return true;
    bufferevent_disable(client->stream, EV_READ);
    reply(client, NULL, &error);
    return false;
}

static void on_input(struct bufferevent *stream, void *self)
{
    struct client *client = self;
    struct evbuffer *input = bufferevent_get_input(stream);

    if (!client->command && !read_request(client, input))
        return;
    if (evbuffer_get_length(input) < client->file_size)
        return;
    bufferevent_disable(stream, EV_READ);
    client->asked_at = cs_now();
    client->notes = json_object();
    client->is_queued = client->command->needs_fabric || client->command->is_slow;
    client->is_waiting = !client->is_queued;
    if (client->is_waiting)
        answer_when_ready(client);
    else
        call_next(client->control);
}

/* Answers whose cost grows with the fabric are made one at a time, so that `status` gets through.
 */
static void take_turn(evutil_socket_t unused, short what, void *self)
{
    struct daemon_control *control = self;
    struct client *first = NULL;
    size_t queued = 0;

    (void)unused, (void)what;
    for (struct client *client = control->clients; client < control->clients + MOST_CLIENTS;
         client++) {
        if (!client->is_queued ||
            (client->command->is_bulky && daemon_aside_is_busy(control->aside)))
            continue;
        queued++;
        if (!first || client->asked_at < first->asked_at)
            first = client;
    }
    if (!first)
        return;
    first->is_queued = false;
    first->is_waiting = true;
    answer_when_ready(first);
    event_base_update_cache_time(event_get_base(control->next_turn));
    if (queued > 1)
        evtimer_add(control->next_turn, &(struct timeval){.tv_usec = BREATHER_US});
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
                                             const struct daemon_state *state)
{
    struct daemon_control *control = cs_alloc(1, sizeof(*control));

    control->state = state;
    control->listener =
        evconnlistener_new(loop, on_connection, control, LEV_OPT_CLOSE_ON_EXEC, 0, listener);
    control->aside = daemon_aside_create(loop);
    control->next_turn = evtimer_new(loop, take_turn, control);
    if (!control->listener || !control->next_turn)
        abort();
    return control;
}

void daemon_control_destroy(struct daemon_control *control)
{
    daemon_aside_destroy(control->aside);
    for (size_t i = 0; i < MOST_CLIENTS; i++) {
        if (control->clients[i].stream)
            drop(&control->clients[i]);
    }
    event_free(control->next_turn);
    evconnlistener_free(control->listener);
    free(control);
}

void daemon_control_resume(struct daemon_control *control)
{
    for (size_t i = 0; i < MOST_CLIENTS; i++) {
        if (control->clients[i].is_waiting)
            answer_when_ready(&control->clients[i]);
    }
}

bool daemon_control_is_listing(const struct daemon_control *control)
{
    return daemon_aside_is_busy(control->aside);
}

bool daemon_control_take_activity(struct daemon_control *control)
{
    bool had_large = control->had_large;

    control->had_large = false;
    return had_large;
}
