#include "daemon/state/state.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/names.h"
#include "ib/port.h"
#include "opa/family.h"
#include "sm/mkey/m_keys.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* This file tells which port's subnet a state directory belongs to. It is apart from the store, so
 * that it is never replicated and can be deleted by hand. It has one line: the GUID, the name, and
 * the number of the host's ports. */
#define LAST_PORT_FILE "port"

enum {
    LARGEST_FILE = 1 << 20
};

static bool parse_last_port(char *text, struct ib_last_port *last)
{
    const char *guid = strsep(&text, " ");
    const char *name = strsep(&text, " ");
    uint64_t count;

    if (!text || !cs_parse_number(cs_text_trim(text), &count) || !*name ||
        strlen(name) >= sizeof(last->name))
        return false;
    snprintf(last->name, sizeof(last->name), "%s", name);
    last->host_ports = (unsigned)count;
    return cs_parse_guid(guid, &last->guid);
}

/* With no such file, 'guid' is 0. False if the file is there but names no port. */
static bool read_last_port(const char *path, struct ib_last_port *last, struct cs_error *error)
{
    *last = (struct ib_last_port){0};
    if (access(path, F_OK) != 0)
        return true;

    char *text = cs_file_read_text(path, LARGEST_FILE, error);
    bool good = text && (parse_last_port(text, last) ||
                         cs_fail(error, "%s does not name the port that fm used last", path));

    free(text);
    if (!good)
        *last = (struct ib_last_port){0};
    return good;
}

/* By renaming, so that a loss of power leaves the old line or the new. */
static bool replace_last_port(const char *path, const struct ib_last_port *last)
{
    char *draft = cs_format("%s.new", path);
    FILE *file = fopen(draft, "we");
    bool good =
        file &&
        fprintf(file, FABRIC_GUID " %s %u\n", last->guid, last->name, last->host_ports) > 0 &&
        fflush(file) == 0 && fsync(fileno(file)) == 0 && rename(draft, path) == 0;

    if (file)
        fclose(file);
    free(draft);
    return good;
}

/* Writes only if the file says something else. False, with errno, if that fails. */
static bool write_last_port(const char *path, const struct ib_choice *choice)
{
    struct ib_last_port old;
    struct cs_error unused;
    struct ib_last_port last = {.guid = choice->guid, .host_ports = choice->host_ports};

    snprintf(last.name, sizeof(last.name), "%s:%d", choice->gsi.device, choice->gsi.number);
    if (!read_last_port(path, &old, &unused) || old.guid != last.guid)
        return replace_last_port(path, &last);
    /* Early in a boot, not all adapters are there yet. */
    last.host_ports = CS_MAX(last.host_ports, old.host_ports);
    return (last.host_ports == old.host_ports && strcmp(last.name, old.name) == 0) ||
           replace_last_port(path, &last);
}

struct daemon_port {
    struct event_base *loop;
    const struct sm_env *env;
    const struct config *config;
    struct sm *sm;
    struct mai_link *link;
    cs_counter *port_events;

    char wanted[CONFIG_TEXT_SIZE]; /* once it has been open, its GUID: names can change */
    bool has_been_open;
    char *last_port_file; /* NULL if there is nothing to record, or no more */
    size_t keys_tried;    /* since it was last open */
    struct cs_error failure;
    struct ib_port *port;
    struct ib_events *events;
    struct event *events_ready;
};

struct daemon_port *daemon_port_create(struct event_base *loop, const struct sm_env *env,
                                       const struct config *config, struct sm *sm,
                                       const char *state_dir)
{
    struct daemon_port *local = cs_alloc(1, sizeof(*local));

    local->loop = loop;
    local->env = env;
    local->config = config;
    local->sm = sm;
    local->link = mai_link_create(env->mai);
    local->port_events = cs_counters_get(env->counters, "port.events");
    memcpy(local->wanted, env->config.port, sizeof(local->wanted));
    if (state_dir)
        local->last_port_file = cs_format("%s/" LAST_PORT_FILE, state_dir);
    return local;
}

static void close_port(struct daemon_port *local)
{
    if (local->events_ready)
        event_free(local->events_ready);
    ib_events_close(local->events);
    mai_link_detach(local->link);
    ib_port_release(local->port);
    local->events_ready = NULL;
    local->events = NULL;
    local->port = NULL;
}

void daemon_port_drain(struct daemon_port *local)
{
    mai_link_drain(local->link);
}

void daemon_port_destroy(struct daemon_port *local)
{
    close_port(local);
    mai_link_destroy(local->link);
    free(local->last_port_file);
    free(local);
}

static void lose_port(struct daemon_port *local)
{
    const struct ib_port_name *name = &ib_port_choice(local->port)->smi;

    cs_fail(&local->failure, "%s:%d has vanished", name->device, name->number);
    cs_log(local->env->log, CS_LOG_WARNING, "%s; waiting for it to return", local->failure.message);
    sm_set_port(local->sm, 0);
    close_port(local);
}

static void on_events(evutil_socket_t descriptor, short what, void *self)
{
    struct daemon_port *local = self;
    enum ib_event event = ib_events_read(local->events);

    (void)descriptor, (void)what;
    if (event != IB_EVENT_NONE)
        cs_count(local->port_events);
    if (event == IB_EVENT_DEVICE_LOST)
        lose_port(local);
    else if (event == IB_EVENT_PORT_CHANGED)
        sm_check_port(local->sm);
}

static void adopt_port(struct daemon_port *local)
{
    const struct ib_choice *choice = ib_port_choice(local->port);
    const struct ib_port_name *other = &choice->unmanaged;
    const struct ib_family *family = opa_family_of(ib_port_base_version(local->port));

    cs_log(local->env->log, CS_LOG_INFO, "using port %s:%d (" FABRIC_GUID "), which is %s",
           choice->smi.device, choice->smi.number, choice->guid, family->name);
    if (choice->held.device[0])
        cs_log(local->env->log, CS_LOG_INFO,
               "another SM holds %s:%d; to wait for that port instead, set Port",
               choice->held.device, choice->held.number);
    if (other->device[0] && !local->has_been_open)
        cs_log(local->env->log, CS_LOG_INFO,
               "%s:%d also has a link and is not Active; if that is another subnet, start fm@%s:%d",
               other->device, other->number, other->device, other->number);
    local->has_been_open = true;
    local->keys_tried = 0;
    snprintf(local->wanted, sizeof(local->wanted), FABRIC_GUID, choice->guid);

    local->events = ib_events_open(&choice->gsi);
    if (local->events) {
        local->events_ready = event_new(local->loop, ib_events_descriptor(local->events),
                                        EV_READ | EV_PERSIST, on_events, local);
        event_add(local->events_ready, NULL);
    }
    mai_set_family(local->env->mai, family);
    mai_link_attach(local->link, local->port);
    sm_set_port(local->sm, choice->guid);
}

/* One key at each try, because a wrong one holds up the main thread until its timeout. */
static uint64_t next_m_key(void *self, uint64_t port_guid)
{
    struct daemon_port *local = self;
    struct config_m_keys ring[SM_MOST_M_KEYS];
    size_t count = sm_m_keys_list(local->config, local->env->store, ring);

    return count ? config_m_key_for(&ring[local->keys_tried++ % count], port_guid) : 0;
}

static bool open_port(struct daemon_port *local)
{
    struct ib_port_options options = {
        .wish = {.name = local->wanted, .observe = local->env->observe},
        .abi_file = IB_ABI_FILE,
        .guess_m_key = next_m_key,
        .context = local,
    };
    struct cs_error error;

    /* At each try, so that deleting the file takes no restart. */
    bool is_damaged = !*local->wanted && local->last_port_file &&
                      !read_last_port(local->last_port_file, &options.wish.last, &error);
    enum ib_outcome outcome = is_damaged ? IB_ABSENT : ib_port_open(&options, &local->port, &error);

    if (outcome == IB_OK) {
        adopt_port(local);
        return true;
    }
    /* A device that returns may not have its permissions yet, so then even a refusal is retried. */
    if (outcome == IB_REFUSED && !local->has_been_open) {
        cs_log(local->env->log, CS_LOG_ERROR, "%s", error.message);
        return false;
    }

    if (is_damaged || options.wish.last.guid) {
        struct cs_error cause = error;

        cs_fail(&error, "%s; to use another port, set Port or delete %s", cause.message,
                local->last_port_file);
    }

    bool said_before = strcmp(error.message, local->failure.message) == 0;
    if (!said_before && (outcome == IB_REFUSED || !local->has_been_open))
        cs_log(local->env->log, CS_LOG_WARNING, "%s; trying again every second", error.message);
    local->failure = error;
    return true;
}

static bool has_seen_subnet(const struct daemon_port *local)
{
    struct sm_report report;

    if (ib_port_choice(local->port)->has_link)
        return true;
    sm_read_report(local->sm, &report);

    bool has_fabric = report.fabric != NULL;
    fabric_release(report.fabric);
    return has_fabric;
}

bool daemon_port_tend(struct daemon_port *local)
{
    if (local->port && ib_port_is_broken(local->port))
        lose_port(local);
    if (!local->port && !open_port(local))
        return false;
    if (!local->port || !local->last_port_file || !has_seen_subnet(local))
        return true;

    /* From now on the stored state is of this port's subnet, so no restart may choose another. */
    if (!write_last_port(local->last_port_file, ib_port_choice(local->port)))
        cs_log(local->env->log, CS_LOG_WARNING,
               "cannot write %s: %s; unless Port is set, a restart may choose another port",
               local->last_port_file, strerror(errno));
    free(local->last_port_file);
    local->last_port_file = NULL;
    return true;
}

const struct ib_choice *daemon_port_choice(const struct daemon_port *local)
{
    return local->port ? ib_port_choice(local->port) : NULL;
}

const char *daemon_port_error(const struct daemon_port *local)
{
    return local->failure.message;
}
