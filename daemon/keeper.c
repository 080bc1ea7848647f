#include "daemon/keeper.h"

#include "cs/alloc.h"
#include "daemon/last_port.h"
#include "ib/events.h"
#include "opa/family.h"
#include "sm/mkey/m_keys.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct daemon_keeper {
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
    struct cs_error trouble;
    struct ib_port *port;
    struct ib_events *events;
    struct event *events_ready;
};

struct daemon_keeper *daemon_keeper_create(struct event_base *loop, const struct sm_env *env,
                                           const struct config *config, struct sm *sm,
                                           const char *state_dir)
{
    struct daemon_keeper *keeper = cs_alloc(1, sizeof(*keeper));

    keeper->loop = loop;
    keeper->env = env;
    keeper->config = config;
    keeper->sm = sm;
    keeper->link = mai_link_create(env->mai);
    keeper->port_events = cs_counters_get(env->counters, "port.events");
    memcpy(keeper->wanted, env->config.port, sizeof(keeper->wanted));
    if (state_dir)
        keeper->last_port_file = cs_format("%s/" DAEMON_LAST_PORT_FILE, state_dir);
    return keeper;
}

static void close_port(struct daemon_keeper *keeper)
{
    if (keeper->events_ready)
        event_free(keeper->events_ready);
    ib_events_close(keeper->events);
    mai_link_detach(keeper->link);
    ib_port_release(keeper->port);
    keeper->events_ready = NULL;
    keeper->events = NULL;
    keeper->port = NULL;
}

void daemon_keeper_drain(struct daemon_keeper *keeper)
{
    mai_link_drain(keeper->link);
}

void daemon_keeper_destroy(struct daemon_keeper *keeper)
{
    close_port(keeper);
    mai_link_destroy(keeper->link);
    free(keeper->last_port_file);
    free(keeper);
}

static void lose_port(struct daemon_keeper *keeper)
{
    const struct ib_port_name *name = &ib_port_choice(keeper->port)->smi;

    cs_fail(&keeper->trouble, "%s:%d has vanished", name->device, name->number);
    cs_log(keeper->env->log, CS_LOG_WARNING, "%s; waiting for it to return",
           keeper->trouble.message);
    sm_set_port(keeper->sm, 0);
    close_port(keeper);
}

static void on_events(evutil_socket_t descriptor, short what, void *self)
{
    struct daemon_keeper *keeper = self;
    enum ib_event event = ib_events_read(keeper->events);

    (void)descriptor, (void)what;
    if (event != IB_EVENT_NONE)
        cs_count(keeper->port_events);
    if (event == IB_EVENT_DEVICE_LOST)
        lose_port(keeper);
    else if (event == IB_EVENT_PORT_CHANGED)
        sm_check_port(keeper->sm);
}

static void adopt_port(struct daemon_keeper *keeper)
{
    const struct ib_choice *choice = ib_port_choice(keeper->port);
    const struct ib_port_name *other = &choice->unmanaged;
    const struct ib_family *family = opa_family_of(ib_port_base_version(keeper->port));

    cs_log(keeper->env->log, CS_LOG_INFO, "using port %s:%d (" FABRIC_GUID "), which is %s",
           choice->smi.device, choice->smi.number, choice->guid, family->name);
    if (choice->held.device[0])
        cs_log(keeper->env->log, CS_LOG_INFO,
               "another SM holds %s:%d; to wait for that port instead, set Port",
               choice->held.device, choice->held.number);
    if (other->device[0] && !keeper->has_been_open)
        cs_log(keeper->env->log, CS_LOG_INFO,
               "%s:%d also has a link and is not Active; if that is another subnet, start fm@%s:%d",
               other->device, other->number, other->device, other->number);
    keeper->has_been_open = true;
    keeper->keys_tried = 0;
    snprintf(keeper->wanted, sizeof(keeper->wanted), FABRIC_GUID, choice->guid);

    keeper->events = ib_events_open(&choice->gsi);
    if (keeper->events) {
        keeper->events_ready = event_new(keeper->loop, ib_events_descriptor(keeper->events),
                                         EV_READ | EV_PERSIST, on_events, keeper);
        event_add(keeper->events_ready, NULL);
    }
    mai_set_family(keeper->env->mai, family);
    mai_link_attach(keeper->link, keeper->port);
    sm_set_port(keeper->sm, choice->guid);
}

/* One key at each try, because a wrong one holds up the main thread until its timeout. */
static uint64_t next_m_key(void *self, uint64_t port_guid)
{
    struct daemon_keeper *keeper = self;
    struct config_m_keys ring[SM_MOST_M_KEYS];
    size_t count = sm_m_keys_list(keeper->config, keeper->env->store, ring);

    return count ? config_m_key_for(&ring[keeper->keys_tried++ % count], port_guid) : 0;
}

static bool open_port(struct daemon_keeper *keeper)
{
    struct ib_port_options options = {
        .wish = {.name = keeper->wanted, .observe = keeper->env->observe},
        .abi_file = IB_ABI_FILE,
        .guess_m_key = next_m_key,
        .context = keeper,
    };
    struct cs_error error;

    /* At each try, so that deleting the file takes no restart. */
    bool is_damaged = !*keeper->wanted && keeper->last_port_file &&
                      !daemon_last_port_read(keeper->last_port_file, &options.wish.last, &error);
    enum ib_outcome outcome =
        is_damaged ? IB_ABSENT : ib_port_open(&options, &keeper->port, &error);

    if (outcome == IB_OK) {
        adopt_port(keeper);
        return true;
    }
    /* A device that returns may not have its permissions yet, so then even a refusal is retried. */
    if (outcome == IB_REFUSED && !keeper->has_been_open) {
        cs_log(keeper->env->log, CS_LOG_ERROR, "%s", error.message);
        return false;
    }

    if (is_damaged || options.wish.last.guid) {
        struct cs_error cause = error;

        cs_fail(&error, "%s; to use another port, set Port or delete %s", cause.message,
                keeper->last_port_file);
    }

    bool said_before = strcmp(error.message, keeper->trouble.message) == 0;
    if (!said_before && (outcome == IB_REFUSED || !keeper->has_been_open))
        cs_log(keeper->env->log, CS_LOG_WARNING, "%s; trying again every second", error.message);
    keeper->trouble = error;
    return true;
}

static bool has_seen_subnet(const struct daemon_keeper *keeper)
{
    struct sm_report report;

    if (ib_port_choice(keeper->port)->has_link)
        return true;
    sm_read_report(keeper->sm, &report);

    bool has_fabric = report.fabric != NULL;
    fabric_release(report.fabric);
    return has_fabric;
}

/* From now on the stored state is of this port's subnet, so no restart may choose another. */
static void record_port(struct daemon_keeper *keeper)
{
    if (!daemon_last_port_write(keeper->last_port_file, ib_port_choice(keeper->port)))
        cs_log(keeper->env->log, CS_LOG_WARNING,
               "cannot write %s: %s; unless Port is set, a restart may choose another port",
               keeper->last_port_file, strerror(errno));
    free(keeper->last_port_file);
    keeper->last_port_file = NULL;
}

bool daemon_keeper_tend(struct daemon_keeper *keeper)
{
    if (keeper->port && ib_port_is_broken(keeper->port))
        lose_port(keeper);
    if (!keeper->port && !open_port(keeper))
        return false;
    if (keeper->port && keeper->last_port_file && has_seen_subnet(keeper))
        record_port(keeper);
    return true;
}

const struct ib_choice *daemon_keeper_port(const struct daemon_keeper *keeper)
{
    return keeper->port ? ib_port_choice(keeper->port) : NULL;
}

const char *daemon_keeper_trouble(const struct daemon_keeper *keeper)
{
    return keeper->trouble.message;
}

const struct ib_family *daemon_keeper_family(const struct daemon_keeper *keeper)
{
    return mai_family(keeper->env->mai);
}
