/* One client's socket: cutting what comes in into requests, and batching what goes out. */
#include "cs/alloc.h"
#include "sim/tool/server.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    READ_SIZE = 16 << 10
};

void connection_wake(struct connection *connection)
{
    if (!connection->has_unsent)
        TAILQ_INSERT_TAIL(&connection->server->unsent, connection, unsent);
    connection->has_unsent = true;
}

void connection_put(struct connection *connection, const void *bytes, size_t size)
{
    evbuffer_add(connection->output, bytes, size);
    connection_wake(connection);
}

void connection_reply(struct connection *connection, int value, const char *text)
{
    struct sim_reply reply = {value, text ? (uint32_t)strlen(text) : 0};

    connection_put(connection, &reply, sizeof(reply));
    if (text)
        connection_put(connection, text, reply.length);
}

static void release(struct connection *connection)
{
    TAILQ_REMOVE(&connection->server->connections, connection, all);
    device_close(connection);
    if (connection->has_unsent)
        TAILQ_REMOVE(&connection->server->unsent, connection, unsent);
    event_free(connection->readable);
    event_free(connection->writable);
    evbuffer_free(connection->output);
    close(connection->socket);
    free(connection->input);
    free(connection);
}

void connection_close(struct connection *connection)
{
    struct connection *partner = connection->partner;

    if (partner)
        connection->partner = partner->partner = NULL;
    release(connection);
    if (partner)
        release(partner);
}

static void flush(struct connection *connection)
{
    struct evbuffer *output = connection->output;

    do
        device_fetch_mads(connection);
    while (evbuffer_get_length(output) && evbuffer_write(output, connection->socket) > 0);

    /* After any other error the socket reads as closed, and is dealt with then. */
    if (evbuffer_get_length(output) && errno == EAGAIN)
        event_add(connection->writable, NULL);
}

void connections_flush(struct server *server)
{
    while (!TAILQ_EMPTY(&server->unsent)) {
        struct connection *connection = TAILQ_FIRST(&server->unsent);

        flush(connection);
        TAILQ_REMOVE(&server->unsent, connection, unsent);
        connection->has_unsent = false;
    }
}

static void on_writable(evutil_socket_t socket, short what, void *context)
{
    (void)socket;
    (void)what;
    connection_wake(context);
}

static bool serve(struct connection *connection, struct sim_request request, const uint8_t *payload)
{
    /* After a stall, a request and its resend are read together. The first is owed its reply. */
    if (request.kind == SIM_WRITE)
        server_run_ahead(connection->server);
    if (request.kind != SIM_COMMAND)
        return device_serve(connection, (enum sim_request_kind)request.kind, payload,
                            request.length);
    if (connection->role != CONNECTION_NEW)
        return false;
    connection->role = CONNECTION_ANSWERED;
    command_serve(connection, (const char *)payload, request.length);
    return true;
}

/* False if the client does not keep to the protocol. */
static bool serve_whole_requests(struct connection *connection)
{
    struct sim_request request;
    size_t used = 0;

    while (connection->input_size - used >= sizeof(request)) {
        memcpy(&request, connection->input + used, sizeof(request));
        if (request.length > SIM_LONGEST_REQUEST || request.kind > SIM_WRITE_QUIET)
            return false;
        if (connection->input_size - used - sizeof(request) < request.length)
            break;
        if (!serve(connection, request, connection->input + used + sizeof(request)))
            return false;
        used += sizeof(request) + request.length;
    }
    connection->input_size -= used;
    if (used)
        memmove(connection->input, connection->input + used, connection->input_size);
    return true;
}

/* Returns false once the connection has ended; '*more' says whether anything was read. */
static bool take_input(struct connection *connection, bool *more)
{
    connection->input = cs_grow(connection->input, &connection->input_capacity,
                                connection->input_size + READ_SIZE, 1);

    ssize_t got = recv(connection->socket, connection->input + connection->input_size,
                       connection->input_capacity - connection->input_size, 0);
    *more = got > 0;
    if (got <= 0)
        return got < 0 && (errno == EAGAIN || errno == EINTR);
    connection->input_size += (size_t)got;
    server_catch_up(connection->server);
    return serve_whole_requests(connection);
}

static void on_readable(evutil_socket_t socket, short what, void *context)
{
    struct connection *connection = context;
    bool more;

    (void)socket;
    (void)what;
    if (take_input(connection, &more))
        return;

    /* What a program wrote just before it closed the file still goes out. */
    more = connection->role == CONNECTION_MADS && connection->partner;
    while (more && take_input(connection->partner, &more))
        continue;
    connection_close(connection);
}

void connection_accept(struct server *server, int socket)
{
    struct connection *connection = cs_alloc(1, sizeof(*connection));

    connection->server = server;
    connection->socket = socket;
    connection->node = FABRIC_NONE;
    connection->output = evbuffer_new();
    connection->readable =
        event_new(server->events, socket, EV_READ | EV_PERSIST, on_readable, connection);
    connection->writable = event_new(server->events, socket, EV_WRITE, on_writable, connection);
    event_add(connection->readable, NULL);
    TAILQ_INSERT_TAIL(&server->connections, connection, all);
}
