#include "sa/registry/registry.h"

#include "cs/alloc.h"
#include "sa/registry/broadcast.h"
#include "sa/registry/journal.h"

#include <stdlib.h>

/* Long enough for the sweep that a trap starts. */
#define LONGEST_HOLD (10 * CS_SECOND)

static struct sa_event own_event(const struct sa_view *view, uint16_t trap, const uint8_t *gid)
{
    fabric_port_id own = view->fabric->local_port;
    struct sa_event event = {.notice = sa_notice_about(trap, gid, (uint16_t)sa_lid_of(view, own)),
                             .port = FABRIC_NONE};

    sa_notice_sign(&event.notice, view->config->prefix, view->fabric->ports[own].guid);
    return event;
}

static void announce_group(void *self, uint16_t trap, const struct sa_group *group)
{
    struct sa_registry *registry = self;
    struct sa_event event = own_event(registry->view, trap, group->record);

    event.group = group;
    sa_subscriptions_publish(&registry->subscriptions, registry->view, &event);
}

void sa_registry_announce_guid(struct sa_registry *registry, uint16_t trap, fabric_port_id port,
                               uint64_t guid)
{
    uint8_t gid[SA_GID_SIZE] = {0};

    ib_put(gid, SA_GID_PREFIX, registry->config->prefix);
    ib_put(gid, SA_GID_GUID, guid);

    struct sa_event event = own_event(registry->view, trap, gid);
    event.port = port;
    sa_subscriptions_publish(&registry->subscriptions, registry->view, &event);
}

static bool is_ahead_of_view(const struct sa_view *view, fabric_port_id port,
                             const struct sa_notice *notice)
{
    return ib_get(notice->narrow, IB_TRAP144_CAPABILITIES) !=
           view->fabric->ports[port].info.capabilities;
}

static void release_trap(struct sa_registry *registry, struct sa_client *client,
                         fabric_port_id port)
{
    struct sa_event event = {.notice = *client->held_trap, .port = port};

    free(client->held_trap);
    client->held_trap = NULL;
    sa_subscriptions_publish(&registry->subscriptions, registry->view, &event);
}

static void review_held_traps(struct sa_registry *registry, cs_time now)
{
    registry->traps_due = CS_NEVER;
    SA_EACH_ITEM(struct sa_client, client, at, &registry->clients.store) {
        if (!client->held_trap || client->is_away)
            continue;

        fabric_port_id port = fabric_find_port(registry->view->fabric, client->guid);
        if (now < client->held_until && is_ahead_of_view(registry->view, port, client->held_trap))
            registry->traps_due = cs_earlier(registry->traps_due, client->held_until);
        else
            release_trap(registry, client, port);
    }
}

cs_time sa_registry_release_traps(struct sa_registry *registry, cs_time now)
{
    if (registry->traps_due <= now)
        review_held_traps(registry, now);
    return registry->traps_due;
}

/* srp_daemon answers trap 144 by asking for the PortInfoRecord, once, so that must be new by then.
 */
static bool hold_trap(struct sa_registry *registry, const struct sa_event *event, cs_time now)
{
    const struct sa_view *view = registry->view;
    struct sa_client *client =
        sa_find_client(&registry->clients, view->fabric->ports[event->port].guid);

    if (!client || !ib_get(event->notice.narrow, IB_NOTICE_GENERIC) ||
        ib_get(event->notice.narrow, IB_NOTICE_TRAP) != UMAD_SM_LOCAL_CHANGES_TRAP)
        return false;
    /* A port's changes stay in their order. */
    if (client->held_trap)
        release_trap(registry, client, event->port);
    if (!is_ahead_of_view(view, event->port, &event->notice))
        return false;
    client->held_trap = cs_copy(&event->notice, 1, sizeof(event->notice));
    client->held_until = now + LONGEST_HOLD;
    registry->traps_due = cs_earlier(registry->traps_due, client->held_until);
    return true;
}

void sa_registry_forward_trap(struct sa_registry *registry, const uint8_t notice[SA_TRAP_SIZE],
                              cs_time now)
{
    const struct sa_view *view = registry->view;

    if (!view)
        return;

    struct sa_event event = {.notice = sa_notice_of_trap(view->family, notice)};
    fabric_lid issuer = ib_get(event.notice.narrow, IB_NOTICE_ISSUER_LID);
    /* The SM's own port may report LID 0. */
    event.port = issuer ? fabric_find_lid(view->fabric, issuer) : view->fabric->local_port;
    if (event.port == FABRIC_NONE)
        return;
    sa_notice_sign(&event.notice, view->config->prefix, view->fabric->ports[event.port].guid);
    if (!hold_trap(registry, &event, now))
        sa_subscriptions_publish(&registry->subscriptions, view, &event);
}

void sa_registry_init(struct sa_registry *registry, const struct config *config, struct mai *mai,
                      struct cs_wakeup *wakeup, struct cs_counters *counters)
{
    *registry = (struct sa_registry){
        .config = config,
        .groups = {.announce = announce_group, .listener = registry},
        .traps_due = CS_NEVER,
    };
    sa_subscriptions_init(&registry->subscriptions, mai, wakeup, counters);
}

static void forget_all(struct sa_registry *registry)
{
    sa_groups_clear(&registry->groups);
    sa_services_clear(&registry->services);
    sa_subscriptions_clear(&registry->subscriptions);
    sa_clients_clear(&registry->clients);
    sa_view_release(registry->view);
    registry->view = NULL;
    registry->without_mlid = NULL;
}

void sa_registry_finish(struct sa_registry *registry)
{
    forget_all(registry);
    sa_subscriptions_finish(&registry->subscriptions);
}

static void announce_client(struct sa_registry *registry, uint16_t trap, fabric_port_id port,
                            const struct sa_client *client)
{
    for (unsigned slot = 0; slot < (client->aliases ? SA_GUID_SLOTS : 1); slot++) {
        if (sa_client_guid(client, slot))
            sa_registry_announce_guid(registry, trap, port, sa_client_guid(client, slot));
    }
}

/* Those who could see a port are told, so this goes by the view that still has it. */
static void announce_departures(struct sa_registry *registry)
{
    SA_EACH_ITEM(struct sa_client, client, at, &registry->clients.store) {
        if (!(client->gone || client->is_away) || !client->in_service)
            continue;
        client->in_service = false;

        announce_client(registry, UMAD_SM_GID_OUT_OF_SERVICE_TRAP,
                        sa_find_guid(NULL, registry->view, client->guid), client);
    }
}

static void announce_arrivals(struct sa_registry *registry)
{
    const struct fabric *fabric = registry->view->fabric;

    SA_EACH_ITEM(struct sa_client, client, at, &registry->clients.store) {
        if (client->in_service || client->is_away)
            continue;

        fabric_port_id port = fabric_find_port(fabric, client->guid);
        client->in_service =
            fabric_on_switch(fabric, port) || fabric->ports[port].info.state == FABRIC_ACTIVE;
        if (client->in_service)
            announce_client(registry, UMAD_SM_GID_IN_SERVICE_TRAP, port, client);
    }
}

void sa_registry_adopt(struct sa_registry *registry, struct sa_view *view, cs_time now)
{
    bool is_first = !registry->view;

    if (!view) {
        forget_all(registry);
        return;
    }
    if (sa_clients_review(&registry->clients, view, now)) {
        announce_departures(registry);
        sa_services_purge(&registry->services, now);
        sa_subscriptions_purge(&registry->subscriptions);
    }
    sa_view_release(registry->view);
    registry->view = view;
    sa_groups_purge(&registry->groups, &registry->clients, view);
    sa_clients_renew(&registry->clients, view);
    announce_arrivals(registry);
    review_held_traps(registry, now);
    if (is_first) {
        registry->groups.journal = registry->store;
        registry->services.journal = registry->store;
        registry->subscriptions.journal = registry->store;
        sa_journal_restore(registry, now);
    }
    sa_add_broadcast_groups(registry);
}

bool sa_registry_has_news(const struct sa_registry *registry)
{
    return registry->groups.changed ||
           registry->posted_alias_version != registry->clients.alias_version;
}

struct sa_updates *sa_registry_make_updates(struct sa_registry *registry)
{
    struct sa_updates *updates = cs_alloc(1, sizeof(*updates));
    bool aliases_changed = registry->posted_alias_version != registry->clients.alias_version;

    /* An alias that was withdrawn takes its memberships with it. */
    if (aliases_changed)
        sa_groups_purge(&registry->groups, &registry->clients, registry->view);
    registry->posted_alias_version = registry->clients.alias_version;
    atomic_init(&updates->references, 1);
    sa_groups_list_audiences(&registry->groups, updates);
    sa_clients_list_aliases(&registry->clients, updates);
    if (aliases_changed && registry->view)
        sa_journal_aliases(registry->store, updates);
    return updates;
}
