/* A listing of a large fabric takes a second, in which the main thread has to follow the port and
 * answer `status`. So it is made on a thread of its own, from copies of what that one may change.
 */
#include "daemon/control/answers.h"

#include "cs/alloc.h"
#include "cs/thread.h"

#include <event2/buffer.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

struct daemon_aside {
    int finished; /* an eventfd */
    struct event *on_finished;
    bool is_busy;

    /* These belong to the thread until it has finished. */
    pthread_t thread;
    struct daemon_errand errand;
    struct daemon_request request;
    struct daemon_state state;
    struct config config;
    struct sm_report report;
    struct cs_error error;
    struct evbuffer *body;
};

static void *work(void *self)
{
    struct daemon_aside *aside = self;

    aside->errand.write(aside->errand.owner, &aside->request, aside->body);
    eventfd_write(aside->finished, 1);
    return NULL;
}

void daemon_aside_start(struct daemon_aside *aside, const struct daemon_request *request,
                        struct daemon_errand errand)
{
    const struct daemon_state *state = request->state;

    aside->is_busy = true;
    aside->errand = errand;
    aside->config = config_share(state->config);
    aside->report = *request->report;
    fabric_share(aside->report.fabric);
    aside->error = *request->error;
    /* The parts that are left out are only for the main thread. */
    aside->state = (struct daemon_state){
        .monitor = daemon_monitor_copy(state->monitor, request->report, &aside->config),
        .sa = state->sa,
        .poller = state->poller,
        .config = &aside->config};
    aside->request = *request;
    aside->request.state = &aside->state;
    aside->request.report = &aside->report;
    aside->request.error = &aside->error;
    aside->body = evbuffer_new();
    if (!aside->body)
        abort();
    aside->thread = cs_thread_start("listing", work, aside);
}

bool daemon_aside_is_busy(const struct daemon_aside *aside)
{
    return aside->is_busy;
}

static struct evbuffer *collect(struct daemon_aside *aside)
{
    pthread_join(aside->thread, NULL);
    aside->is_busy = false;
    daemon_monitor_destroy(aside->state.monitor);
    fabric_release(aside->report.fabric);
    config_release(&aside->config);
    return aside->body;
}

static void on_finished(evutil_socket_t descriptor, short what, void *self)
{
    struct daemon_aside *aside = self;
    eventfd_t count;

    (void)what;
    if (eventfd_read(descriptor, &count) == 0)
        aside->errand.deliver(aside->errand.owner, collect(aside));
}

struct daemon_aside *daemon_aside_create(struct event_base *loop)
{
    struct daemon_aside *aside = cs_alloc(1, sizeof(*aside));

    aside->finished = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    aside->on_finished = event_new(loop, aside->finished, EV_READ | EV_PERSIST, on_finished, aside);
    if (aside->finished < 0 || !aside->on_finished)
        abort();
    event_add(aside->on_finished, NULL);
    return aside;
}

void daemon_aside_destroy(struct daemon_aside *aside)
{
    if (aside->is_busy)
        evbuffer_free(collect(aside));
    event_free(aside->on_finished);
    close(aside->finished);
    free(aside);
}

static void free_text(const void *text, size_t size, void *unused)
{
    (void)size, (void)unused;
    free((void *)text);
}

void daemon_write_answer(json_t *answer, const struct cs_error *error, struct evbuffer *out)
{
    if (!answer)
        answer = json_pack("{ss}", "error", error->message);

    char *text = json_dumps(answer, JSON_COMPACT | DAEMON_JSON_PRECISION);
    json_decref(answer);
    if (text)
        evbuffer_add_reference(out, text, strlen(text), free_text, NULL);
}
