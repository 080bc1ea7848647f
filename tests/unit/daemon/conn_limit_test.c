/* Replies large enough for the limit on unsent bytes need a fabric too large for a system test. */
#include "daemon/http/http.h"

#include "cs/alloc.h"
#include "tests/support/testing.h"

#include <event2/buffer.h>
#include <event2/event.h>
#include <netinet/in.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    PIECE = 1 << 20,
    PIECES = 200, /* so that two replies are over the limit, and one is not */
    CLIENTS = 5,
};

struct replies {
    char *piece;
    unsigned sent;
    unsigned pieces_alive;
};

static void on_piece_freed(const void *bytes, size_t size, void *replies)
{
    (void)bytes, (void)size;
    ((struct replies *)replies)->pieces_alive--;
}

static void on_request(struct evhttp_request *request, void *self)
{
    struct replies *replies = self;

    for (size_t i = 0; i < PIECES; i++)
        evbuffer_add_reference(evhttp_request_get_output_buffer(request), replies->piece, PIECE,
                               on_piece_freed, replies);
    replies->pieces_alive += PIECES;
    replies->sent++;
    evhttp_send_reply(request, HTTP_OK, "OK", NULL);
}

static int ask_and_never_read(struct evhttp_bound_socket *listener)
{
    static const char request[] = "GET / HTTP/1.0\r\n\r\n";
    struct sockaddr_in address;
    socklen_t size = sizeof(address);
    int client = socket(AF_INET, SOCK_STREAM, 0);

    getsockname(evhttp_bound_socket_get_fd(listener), (struct sockaddr *)&address, &size);
    assert_int_equal(connect(client, (struct sockaddr *)&address, size), 0);
    assert_int_equal(write(client, request, strlen(request)), strlen(request));
    return client;
}

static void slow_readers_keep_little_alive(void **state)
{
    struct event_base *loop = event_base_new();
    struct evhttp *server = evhttp_new(loop);
    struct evhttp_bound_socket *listener = evhttp_bind_socket_with_handle(server, "127.0.0.1", 0);
    struct cs_counters *counters = cs_counters_create();
    struct daemon_conn_limit *limit = daemon_conn_limit_create(server, counters);
    struct replies replies = {.piece = cs_alloc(PIECE, 1)};
    int clients[CLIENTS];

    (void)state;
    evhttp_set_gencb(server, on_request, &replies);
    for (unsigned i = 0; i < CLIENTS; i++) {
        clients[i] = ask_and_never_read(listener);
        while (replies.sent <= i)
            event_base_loop(loop, EVLOOP_ONCE);
    }
    daemon_conn_limit_tidy(limit);
    event_base_loop(loop, EVLOOP_NONBLOCK);
    assert_int_equal(*cs_counters_get(counters, "http.evicted"), CLIENTS - 2);
    assert_in_range(replies.pieces_alive, PIECES + 1, 2 * PIECES);

    evhttp_free(server);
    daemon_conn_limit_destroy(limit);
    event_base_free(loop);
    assert_int_equal(replies.pieces_alive, 0);
    for (size_t i = 0; i < CLIENTS; i++)
        close(clients[i]);
    cs_counters_destroy(counters);
    free(replies.piece);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(slow_readers_keep_little_alive)};

    signal(SIGPIPE, SIG_IGN);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
