/* The server does not say when it lets go of a connection. So this holds a reference to each
 * stream, and takes it for closed once libevent has cleared its callbacks. */
#include "daemon/http/http.h"

#include "cs/alloc.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdlib.h>

enum {
    MOST_CONNECTIONS = 64,
    MOST_UNREAD = 32 << 10,  /* the server reads on while it sends a reply */
    MOST_UNSENT = 256 << 20, /* to all together, since slow readers keep old replies alive */
};

struct daemon_conn_limit {
    struct bufferevent *streams[MOST_CONNECTIONS]; /* oldest first */
    size_t count;
    bool any_left;
    cs_counter *evicted;
};

static bool is_in_use(struct bufferevent *stream)
{
    bufferevent_event_cb on_event;

    bufferevent_getcb(stream, NULL, NULL, &on_event, NULL);
    return on_event != NULL;
}

/* Left to the stream, closing would wait for the loop's next turn, and a burst of connections
 * could use up the descriptors. */
static void close_stream(struct bufferevent *stream)
{
    evutil_socket_t descriptor = bufferevent_getfd(stream);

    bufferevent_setfd(stream, -1);
    evutil_closesocket(descriptor);
    bufferevent_decref(stream);
}

static void drop_the_unused(struct daemon_conn_limit *limit)
{
    size_t kept = 0;

    for (size_t i = 0; i < limit->count; i++) {
        if (is_in_use(limit->streams[i]))
            limit->streams[kept++] = limit->streams[i];
        else
            close_stream(limit->streams[i]);
    }
    limit->any_left |= kept < limit->count;
    limit->count = kept;
}

static void evict(struct daemon_conn_limit *limit, size_t index)
{
    cs_count(limit->evicted);
    bufferevent_trigger_event(limit->streams[index], BEV_EVENT_READING | BEV_EVENT_EOF, 0);
}

static void tidy(struct daemon_conn_limit *limit)
{
    size_t unsent = 0; /* to those that are newer */

    drop_the_unused(limit);
    for (size_t i = limit->count; i-- > 0;) {
        size_t own = evbuffer_get_length(bufferevent_get_output(limit->streams[i]));

        if (own && unsent >= MOST_UNSENT)
            evict(limit, i);
        unsent += own;
    }
    drop_the_unused(limit);
}

static struct bufferevent *admit(struct event_base *loop, void *self)
{
    struct daemon_conn_limit *limit = self;
    struct bufferevent *stream = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);

    tidy(limit);
    if (limit->count == MOST_CONNECTIONS) {
        evict(limit, 0);
        drop_the_unused(limit);
    }
    if (!stream)
        abort();
    bufferevent_setwatermark(stream, EV_READ, 0, MOST_UNREAD);
    if (limit->count < MOST_CONNECTIONS) {
        bufferevent_incref(stream);
        limit->streams[limit->count++] = stream;
    }
    return stream;
}

struct daemon_conn_limit *daemon_conn_limit_create(struct evhttp *server,
                                                   struct cs_counters *counters)
{
    struct daemon_conn_limit *limit = cs_alloc(1, sizeof(*limit));

    limit->evicted = cs_counters_get(counters, "http.evicted");
    evhttp_set_bevcb(server, admit, limit);
    return limit;
}

void daemon_conn_limit_destroy(struct daemon_conn_limit *limit)
{
    drop_the_unused(limit);
    free(limit);
}

bool daemon_conn_limit_tidy(struct daemon_conn_limit *limit)
{
    tidy(limit);

    bool any_left = limit->any_left;
    limit->any_left = false;
    return any_left;
}
