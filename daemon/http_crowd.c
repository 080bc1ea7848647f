/* The server does not say when it lets go of a connection. So the crowd holds a reference to each
 * stream, and sees it by the callbacks, which freeing clears. */
#include "daemon/http_crowd.h"

#include "cs/alloc.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <stdbool.h>
#include <stdlib.h>

enum {
    MOST_CONNECTIONS = 64,
    MOST_UNREAD = 32 << 10,  /* the server reads on while it sends a reply */
    MOST_UNSENT = 256 << 20, /* to all together, since slow readers keep old replies alive */
};

struct daemon_crowd {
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
static void let_go(struct bufferevent *stream)
{
    evutil_socket_t descriptor = bufferevent_getfd(stream);

    bufferevent_setfd(stream, -1);
    evutil_closesocket(descriptor);
    bufferevent_decref(stream);
}

static void drop_the_unused(struct daemon_crowd *crowd)
{
    size_t kept = 0;

    for (size_t i = 0; i < crowd->count; i++) {
        if (is_in_use(crowd->streams[i]))
            crowd->streams[kept++] = crowd->streams[i];
        else
            let_go(crowd->streams[i]);
    }
    crowd->any_left |= kept < crowd->count;
    crowd->count = kept;
}

static void evict(struct daemon_crowd *crowd, size_t index)
{
    cs_count(crowd->evicted);
    bufferevent_trigger_event(crowd->streams[index], BEV_EVENT_READING | BEV_EVENT_EOF, 0);
}

void daemon_crowd_tidy(struct daemon_crowd *crowd)
{
    size_t unsent = 0; /* to those that are newer */

    drop_the_unused(crowd);
    for (size_t i = crowd->count; i-- > 0;) {
        size_t own = evbuffer_get_length(bufferevent_get_output(crowd->streams[i]));

        if (own && unsent >= MOST_UNSENT)
            evict(crowd, i);
        unsent += own;
    }
    drop_the_unused(crowd);
}

static struct bufferevent *admit(struct event_base *loop, void *self)
{
    struct daemon_crowd *crowd = self;
    struct bufferevent *stream = bufferevent_socket_new(loop, -1, BEV_OPT_CLOSE_ON_FREE);

    daemon_crowd_tidy(crowd);
    if (crowd->count == MOST_CONNECTIONS) {
        evict(crowd, 0);
        drop_the_unused(crowd);
    }
    if (!stream)
        abort();
    bufferevent_setwatermark(stream, EV_READ, 0, MOST_UNREAD);
    if (crowd->count < MOST_CONNECTIONS) {
        bufferevent_incref(stream);
        crowd->streams[crowd->count++] = stream;
    }
    return stream;
}

struct daemon_crowd *daemon_crowd_create(struct evhttp *server, struct cs_counters *counters)
{
    struct daemon_crowd *crowd = cs_alloc(1, sizeof(*crowd));

    crowd->evicted = cs_counters_get(counters, "http.evicted");
    evhttp_set_bevcb(server, admit, crowd);
    return crowd;
}

void daemon_crowd_destroy(struct daemon_crowd *crowd)
{
    drop_the_unused(crowd);
    free(crowd);
}

bool daemon_crowd_take_activity(struct daemon_crowd *crowd)
{
    bool any_left = crowd->any_left;

    crowd->any_left = false;
    return any_left;
}
