#include "daemon/http/http.h"

#include "cs/alloc.h"
#include "daemon/state/state.h"

#include <arpa/inet.h>
#include <errno.h>
#include <event2/listener.h>
#include <limits.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LONGEST_HEAD = 16 << 10, /* browsers send the cookies of every other port of the host */
    PATIENCE_SECONDS = 30,
    BACKLOG = 64,
    HTTP_MISDIRECTED = 421,
};

struct daemon_http {
    struct event_base *loop;
    struct daemon_state *state;
    char wanted[CONFIG_TEXT_SIZE];

    /* NULL while it does not listen. */
    struct evhttp *server;
    struct daemon_conn_limit *limit;
    struct daemon_site *site;
};

static bool is_address(const char *name)
{
    struct in6_addr address;
    size_t length = strlen(name);

    if (name[0] != '[' || name[length - 1] != ']')
        return inet_pton(AF_INET, name, &address) == 1;

    char *inside = cs_format("%.*s", (int)length - 2, name + 1);
    bool is_valid = inet_pton(AF_INET6, inside, &address) == 1;
    free(inside);
    return is_valid;
}

static bool is_this_host(const char *name)
{
    char own[HOST_NAME_MAX + 1] = "";

    if (strcasecmp(name, "localhost") == 0)
        return true;
    if (gethostname(own, sizeof(own) - 1) != 0)
        return false;
    if (strcasecmp(name, own) == 0)
        return true;
    own[strcspn(own, ".")] = '\0';
    return strcasecmp(name, own) == 0;
}

/* A web site can point its own name at this host, and so have a visitor's browser read the listener
 * for it (DNS rebinding). The Host header then has that site's name. So only an IP address,
 * localhost, this host's name and the 'further' ones pass, with any port. */
static bool is_own_name(const char *host, const struct cs_names *further)
{
    /* Every browser sends the header. */
    if (!host)
        return true;

    char *name = cs_strdup(host);
    char *colon = strrchr(name, ':');

    if (colon && !colon[1 + strspn(colon + 1, "0123456789")])
        *colon = '\0';

    bool is_own = is_address(name) || is_this_host(name);
    for (size_t i = 0; i < further->count; i++)
        is_own |= strcasecmp(name, further->items[i]) == 0;
    free(name);
    return is_own;
}

static void on_request(struct evhttp_request *request, void *self)
{
    struct daemon_http *http = self;
    const struct daemon_state *state = http->state;
    const char *host = evhttp_find_header(evhttp_request_get_input_headers(request), "Host");

    cs_count(cs_counters_get(state->counters, "http.requests"));
    if (is_own_name(host, &state->config->http_names)) {
        daemon_site_serve(http->site, request);
        return;
    }
    cs_count(cs_counters_get(state->counters, "http.wrong_name"));
    daemon_site_refuse(request, HTTP_MISDIRECTED,
                       "fm does not answer to this name. Use its IP address, or add the name to "
                       "Http/Names in its config.");
}

/* NULL, with errno set, on failure. */
static struct evconnlistener *bind_to(struct event_base *loop, const char *address)
{
    int bound = daemon_http_bind(address);

    if (bound < 0)
        return NULL;

    struct evconnlistener *listener = evconnlistener_new(
        loop, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, BACKLOG, bound);
    int cause = errno;
    if (!listener)
        close(bound);
    errno = cause;
    return listener;
}

static void announce(const struct daemon_http *http, struct evconnlistener *listener)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof(address);
    char port[NI_MAXSERV] = "?";

    if (getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, NULL, 0, port, sizeof(port), NI_NUMERICSERV);
    cs_log(http->state->log, CS_LOG_INFO, "the page and the metrics are at http://%.*s:%s/",
           (int)(strrchr(http->wanted, ':') - http->wanted), http->wanted, port);
}

static void open_server(struct daemon_http *http)
{
    struct evconnlistener *listener = bind_to(http->loop, http->wanted);

    if (!listener) {
        bool is_news = !http->state->http_error.message[0];

        cs_fail(&http->state->http_error, "Http/Listen: cannot listen on %s: %s; fm keeps trying",
                http->wanted, strerror(errno));
        if (is_news)
            cs_log(http->state->log, CS_LOG_WARNING, "%s", http->state->http_error.message);
        return;
    }
    http->state->http_error.message[0] = '\0';
    http->server = evhttp_new(http->loop);
    if (!http->server || !evhttp_bind_listener(http->server, listener))
        abort();
    http->limit = daemon_conn_limit_create(http->server, http->state->counters);
    http->site = daemon_site_create(http->loop, http->state);
    evhttp_set_allowed_methods(http->server, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_max_headers_size(http->server, LONGEST_HEAD);
    evhttp_set_max_body_size(http->server, 0);
    evhttp_set_timeout(http->server, PATIENCE_SECONDS);
    evhttp_set_gencb(http->server, on_request, http);
    announce(http, listener);
}

static void close_server(struct daemon_http *http)
{
    http->state->http_error.message[0] = '\0';
    if (!http->server)
        return;
    daemon_site_destroy(http->site);
    evhttp_free(http->server);
    daemon_conn_limit_destroy(http->limit);
    http->server = NULL;
}

struct daemon_http *daemon_http_create(struct event_base *loop, struct daemon_state *state)
{
    struct daemon_http *http = cs_alloc(1, sizeof(*http));

    http->loop = loop;
    http->state = state;
    daemon_http_tend(http);
    return http;
}

void daemon_http_destroy(struct daemon_http *http)
{
    close_server(http);
    free(http);
}

bool daemon_http_tend(struct daemon_http *http)
{
    const char *wanted = http->state->config->http_listen;

    if (strcmp(wanted, http->wanted) != 0) {
        close_server(http);
        snprintf(http->wanted, sizeof(http->wanted), "%s", wanted);
    }
    if (!http->server) {
        if (*wanted)
            open_server(http);
        return false;
    }
    bool any_left = daemon_conn_limit_tidy(http->limit);
    return daemon_site_tidy(http->site) || any_left;
}
