#include "daemon/http/http.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <event2/buffer.h>
#include <event2/keyvalq_struct.h>
#include <stdlib.h>
#include <string.h>

#define JSON_TYPE "application/json"
#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"
#define TEXT_TYPE "text/plain; charset=utf-8"
#define LONGEST_REST (10 * CS_SECOND)

enum {
    ENDS = 2,
    LONGEST_PARAMETER = 32,
    /* A reply is sent again for this many times as long as it took to make, so that no number of
     * clients can keep the main thread busy. */
    REST_FACTOR = 10,
};

static json_t *answer_status(const struct daemon_request *request)
{
    json_t *status = daemon_answer_status(request);

    /* A guess at a key in the config could be checked against it. */
    json_object_del(status, "config_sha256");
    return status;
}

/* Only by GUID: looking for what a name may have meant is work that anyone could ask for. */
static json_t *answer_path(const struct daemon_request *request)
{
    for (size_t i = 0; i < ENDS; i++) {
        uint64_t guid;

        if (!cs_parse_guid(request->arguments[i], &guid) ||
            fabric_find_node(request->report->fabric, guid) == FABRIC_NONE)
            return daemon_refuse(request, "no node has the GUID \"%s\"", request->arguments[i]);
    }
    return daemon_answer_path(request);
}

static const struct route {
    const char *path;
    daemon_answer *answer;
    void (*measure)(const struct daemon_request *request, struct evbuffer *out);
    bool needs_fabric;
    bool is_bulky;                /* it is made aside */
    const char *parameters[ENDS]; /* a reply that depends on them is never sent again */
} routes[] = {
    {"/metrics", .measure = daemon_write_metrics},
    {"/metrics/ports", .measure = daemon_write_port_metrics, .is_bulky = true},
    {"/api/status", .answer = answer_status},
    {"/api/health", .answer = daemon_answer_health},
    {"/api/events", .answer = daemon_answer_events},
    {"/api/map", daemon_answer_map, .needs_fabric = true, .is_bulky = true},
    {"/api/path", answer_path, .needs_fabric = true, .parameters = {"from", "to"}},
};

struct reply {
    struct evbuffer *body; /* or NULL; clients share its bytes */
    cs_time good_until;
    const struct route *route;
    struct daemon_aside *aside; /* for a bulky one */
    cs_time began;
    struct evhttp_request **waiting; /* for it to be made */
    size_t waiting_count, waiting_room;
};

struct daemon_site {
    const struct daemon_state *state;
    struct reply replies[CS_COUNT(routes)];
};

static void send_body(struct evhttp_request *http_request, int status, const char *type)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(http_request);
    struct evbuffer *body = evhttp_request_get_output_buffer(http_request);

    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Cross-Origin-Resource-Policy", "same-origin");
    evhttp_add_header(headers, "Content-Security-Policy",
                      "default-src 'self'; base-uri 'none'; form-action 'none'; "
                      "frame-ancestors 'none'; require-trusted-types-for 'script'");
    /* libevent would send the body of a HEAD too. */
    if (evhttp_request_get_command(http_request) == EVHTTP_REQ_HEAD)
        evbuffer_drain(body, evbuffer_get_length(body));
    evhttp_send_reply(http_request, status, NULL, NULL);
}

void daemon_site_refuse(struct evhttp_request *http_request, int status, const char *sentence)
{
    evbuffer_add_printf(evhttp_request_get_output_buffer(http_request), "%s\n", sentence);
    send_body(http_request, status, TEXT_TYPE);
}

static const char *type_of(const char *name)
{
    static const char *const types[][2] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".svg", "image/svg+xml"},
    };

    for (size_t i = 0; i < CS_COUNT(types); i++) {
        if (strcmp(strrchr(name, '.'), types[i][0]) == 0)
            return types[i][1];
    }
    return TEXT_TYPE;
}

static void serve_file(struct evhttp_request *http_request, const char *path)
{
    const char *name = strcmp(path, "/") == 0 ? "/index.html" : path;
    const struct daemon_page_file *file = daemon_page_files;

    while (file->name && strcmp(file->name, name) != 0)
        file++;
    if (!file->name) {
        daemon_site_refuse(http_request, HTTP_NOTFOUND,
                           "fm serves /, /metrics and /metrics/ports.");
        return;
    }
    evbuffer_add_reference(evhttp_request_get_output_buffer(http_request), file->bytes, file->size,
                           NULL, NULL);
    send_body(http_request, HTTP_OK, type_of(name));
}

static void write_body(void *self, const struct daemon_request *request, struct evbuffer *out)
{
    const struct route *route = ((const struct reply *)self)->route;

    if (route->measure) {
        route->measure(request, out);
    } else if (route->needs_fabric && !request->report->fabric) {
        cs_fail(request->error, "the fabric is not known yet");
        daemon_write_answer(NULL, request->error, out);
    } else {
        daemon_write_answer(route->answer(request), request->error, out);
    }
    /* Each reader's reference to a body of many small pieces would be as large as the body. */
    evbuffer_pullup(out, -1);
}

static void forget(struct reply *reply)
{
    if (reply->body)
        evbuffer_free(reply->body);
    reply->body = NULL;
}

static void send_reply(const struct reply *reply, struct evhttp_request *http_request)
{
    evbuffer_add_buffer_reference(evhttp_request_get_output_buffer(http_request), reply->body);
    send_body(http_request, HTTP_OK, reply->route->measure ? METRICS_TYPE : JSON_TYPE);
}

static void deliver(void *self, struct evbuffer *body)
{
    struct reply *reply = self;
    cs_time now = cs_now();

    reply->body = body;
    reply->good_until = reply->began + CS_MIN(REST_FACTOR * (now - reply->began), LONGEST_REST);
    for (size_t i = 0; i < reply->waiting_count; i++)
        send_reply(reply, reply->waiting[i]);
    reply->waiting_count = 0;
}

static void make_body(const struct daemon_state *state, struct reply *reply, const char *query_text)
{
    const struct route *route = reply->route;
    struct cs_error error = {"the answer could not be put into JSON"};
    struct sm_report report;
    struct daemon_request request = {.state = state, .report = &report, .error = &error};
    char values[CS_COUNT(route->parameters)][LONGEST_PARAMETER];
    struct evkeyvalq query;

    evhttp_parse_query_str(query_text ? query_text : "", &query);
    for (size_t i = 0; i < CS_COUNT(route->parameters) && route->parameters[i]; i++) {
        const char *value = evhttp_find_header(&query, route->parameters[i]);

        cs_text_clean(values[i], LONGEST_PARAMETER, value ? value : "", LONGEST_PARAMETER);
        request.arguments[i] = values[i];
    }
    evhttp_clear_headers(&query);
    forget(reply);
    reply->began = cs_now();
    sm_read_report(state->sm, &report);
    if (reply->aside) {
        daemon_aside_start(reply->aside, &request,
                           (struct daemon_errand){write_body, deliver, reply});
    } else {
        struct evbuffer *body = evbuffer_new();

        if (!body)
            abort();
        write_body(reply, &request, body);
        deliver(reply, body);
    }
    fabric_release(report.fabric);
}

/* A request whose client has gone is freed only by an answer. */
static void dismiss_waiting(struct reply *reply, bool all)
{
    size_t kept = 0;

    for (size_t i = 0; i < reply->waiting_count; i++) {
        if (all || !evhttp_request_get_connection(reply->waiting[i]))
            evhttp_send_reply(reply->waiting[i], HTTP_SERVUNAVAIL, NULL, NULL);
        else
            reply->waiting[kept++] = reply->waiting[i];
    }
    reply->waiting_count = kept;
}

static void serve_route(struct daemon_site *site, size_t index, struct evhttp_request *http_request)
{
    struct reply *reply = &site->replies[index];

    if (reply->body && cs_now() < reply->good_until && !reply->route->parameters[0]) {
        send_reply(reply, http_request);
        return;
    }
    dismiss_waiting(reply, false);
    *CS_APPEND(reply->waiting, reply->waiting_count, reply->waiting_room) = http_request;
    if (!reply->aside || !daemon_aside_is_busy(reply->aside))
        make_body(site->state, reply,
                  evhttp_uri_get_query(evhttp_request_get_evhttp_uri(http_request)));
}

void daemon_site_serve(struct daemon_site *site, struct evhttp_request *http_request)
{
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(http_request));

    if (!path)
        path = "";
    for (size_t i = 0; i < CS_COUNT(routes); i++) {
        if (strcmp(path, routes[i].path) == 0) {
            serve_route(site, i, http_request);
            return;
        }
    }
    serve_file(http_request, path);
}

bool daemon_site_tidy(struct daemon_site *site)
{
    bool any_freed = false;

    for (size_t i = 0; i < CS_COUNT(routes); i++) {
        if (site->replies[i].body && cs_now() >= site->replies[i].good_until) {
            forget(&site->replies[i]);
            any_freed = true;
        }
    }
    return any_freed;
}

struct daemon_site *daemon_site_create(struct event_base *loop, const struct daemon_state *state)
{
    struct daemon_site *site = cs_alloc(1, sizeof(*site));

    site->state = state;
    for (size_t i = 0; i < CS_COUNT(routes); i++) {
        site->replies[i].route = &routes[i];
        site->replies[i].aside = routes[i].is_bulky ? daemon_aside_create(loop) : NULL;
    }
    return site;
}

void daemon_site_destroy(struct daemon_site *site)
{
    for (struct reply *reply = site->replies; reply < site->replies + CS_COUNT(routes); reply++) {
        if (reply->aside)
            daemon_aside_destroy(reply->aside);
        dismiss_waiting(reply, true);
        free((void *)reply->waiting);
        forget(reply);
    }
    free(site);
}
