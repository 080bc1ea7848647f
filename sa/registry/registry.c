#include "sa/registry/registry.h"

#include "cs/alloc.h"
#include "sa/registry/journal.h"

#include <stdlib.h>

/* Long enough for the sweep that a trap starts. */
#define LONGEST_HOLD (10 * CS_SECOND)

static struct sa_event own_event(const struct sa_view *view, uint16_t trap, const uint8_t *gid)
{
    fabric_port_id own = view->fabric->local_port;
    struct sa_event event = {.notice = sa_notice_about(trap, gid, (uint16_t)sa_lid_of(view, own)),
                             .port = FABRIC_NONE};

    sa_notice_sign(&event.notice, view->config->prefix, fabric_port(view->fabric, own)->guid);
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
    return ib_get(notice->ib, IB_TRAP144_CAPABILITIES) !=
           fabric_port(view->fabric, port)->info.capabilities;
}

static void release_trap(struct sa_registry *registry, struct sa_endport *endport,
                         fabric_port_id port)
{
    struct sa_event event = {.notice = *endport->held_trap, .port = port};

    free(endport->held_trap);
    endport->held_trap = NULL;
    sa_subscriptions_publish(&registry->subscriptions, registry->view, &event);
}

static void review_held_traps(struct sa_registry *registry, cs_time now)
{
    registry->traps_due = CS_NEVER;
    SA_EACH_ITEM(struct sa_endport, endport, at, &registry->endports.slots) {
        if (!endport->held_trap || endport->is_away)
            continue;

        fabric_port_id port = fabric_find_port(registry->view->fabric, endport->guid);
        if (now < endport->held_until && is_ahead_of_view(registry->view, port, endport->held_trap))
            registry->traps_due = cs_earlier(registry->traps_due, endport->held_until);
        else
            release_trap(registry, endport, port);
    }
}

cs_time sa_registry_release_traps(struct sa_registry *registry, cs_time now)
{
    if (registry->traps_due <= now)
        review_held_traps(registry, now);
    return registry->traps_due;
}

/* srp_daemon reads the PortInfoRecord once after trap 144, so that must be up to date by then. */
static bool hold_trap(struct sa_registry *registry, const struct sa_event *event, cs_time now)
{
    const struct sa_view *view = registry->view;
    struct sa_endport *endport =
        sa_find_endport(&registry->endports, fabric_port(view->fabric, event->port)->guid);

    if (!endport || !ib_get(event->notice.ib, IB_NOTICE_GENERIC) ||
        ib_get(event->notice.ib, IB_NOTICE_TRAP) != UMAD_SM_LOCAL_CHANGES_TRAP)
        return false;
    /* A port's changes stay in their order. */
    if (endport->held_trap)
        release_trap(registry, endport, event->port);
    if (!is_ahead_of_view(view, event->port, &event->notice))
        return false;
    endport->held_trap = cs_copy(&event->notice, 1, sizeof(event->notice));
    endport->held_until = now + LONGEST_HOLD;
    registry->traps_due = cs_earlier(registry->traps_due, endport->held_until);
    return true;
}

void sa_registry_forward_trap(struct sa_registry *registry, const uint8_t notice[SA_TRAP_SIZE],
                              cs_time now)
{
    const struct sa_view *view = registry->view;

    if (!view)
        return;

    struct sa_event event = {.notice = sa_notice_of_trap(view->family, notice)};
    fabric_lid issuer = ib_get(event.notice.ib, IB_NOTICE_ISSUER_LID);
    /* The SM's own port may report LID 0. */
    event.port = issuer ? fabric_find_lid(view->fabric, issuer) : view->fabric->local_port;
    if (event.port == FABRIC_NONE)
        return;
    sa_notice_sign(&event.notice, view->config->prefix,
                   fabric_port(view->fabric, event.port)->guid);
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
    sa_endports_clear(&registry->endports);
    sa_view_release(registry->view);
    registry->view = NULL;
    registry->without_mlid = NULL;
}

void sa_registry_finish(struct sa_registry *registry)
{
    forget_all(registry);
    sa_subscriptions_finish(&registry->subscriptions);
}

static void announce_endport(struct sa_registry *registry, uint16_t trap, fabric_port_id port,
                             const struct sa_endport *endport)
{
    for (unsigned slot = 0; slot < (endport->aliases ? SA_GUID_SLOTS : 1); slot++) {
        if (sa_endport_guid(endport, slot))
            sa_registry_announce_guid(registry, trap, port, sa_endport_guid(endport, slot));
    }
}

/* Subscribers that could see the port are told, so this uses the view that still has it. */
static void announce_departures(struct sa_registry *registry)
{
    SA_EACH_ITEM(struct sa_endport, endport, at, &registry->endports.slots) {
        if (!(endport->gone || endport->is_away) || !endport->in_service)
            continue;
        endport->in_service = false;

        announce_endport(registry, UMAD_SM_GID_OUT_OF_SERVICE_TRAP,
                         sa_find_guid(NULL, registry->view, endport->guid), endport);
    }
}

static void announce_arrivals(struct sa_registry *registry)
{
    const struct fabric *fabric = registry->view->fabric;

    SA_EACH_ITEM(struct sa_endport, endport, at, &registry->endports.slots) {
        if (endport->in_service || endport->is_away)
            continue;

        fabric_port_id port = fabric_find_port(fabric, endport->guid);
        endport->in_service = fabric_on_switch(fabric, port) ||
                              fabric_port(fabric, port)->info.state == FABRIC_ACTIVE;
        if (endport->in_service)
            announce_endport(registry, UMAD_SM_GID_IN_SERVICE_TRAP, port, endport);
    }
}

void sa_registry_adopt(struct sa_registry *registry, struct sa_view *view, cs_time now)
{
    bool is_first = !registry->view;

    if (!view) {
        forget_all(registry);
        return;
    }
    if (sa_endports_review(&registry->endports, view, now)) {
        announce_departures(registry);
        sa_services_purge(&registry->services, now);
        sa_subscriptions_purge(&registry->subscriptions);
    }
    sa_view_release(registry->view);
    registry->view = view;
    sa_groups_purge(&registry->groups, &registry->endports, view);
    sa_endports_renew(&registry->endports, view);
    announce_arrivals(registry);
    review_held_traps(registry, now);
    if (is_first) {
        registry->groups.journal = registry->store;
        registry->services.journal = registry->store;
        registry->subscriptions.journal = registry->store;
        sa_journal_restore(registry, now);
    }
    sa_add_static_groups(registry);
}

bool sa_registry_has_news(const struct sa_registry *registry)
{
    return registry->groups.changed ||
           registry->posted_alias_version != registry->endports.alias_version;
}

struct sa_updates *sa_registry_make_updates(struct sa_registry *registry)
{
    struct sa_updates *updates = cs_alloc(1, sizeof(*updates));
    bool aliases_changed = registry->posted_alias_version != registry->endports.alias_version;

    /* An alias that was withdrawn takes its memberships with it. */
    if (aliases_changed)
        sa_groups_purge(&registry->groups, &registry->endports, registry->view);
    registry->posted_alias_version = registry->endports.alias_version;
    atomic_init(&updates->references, 1);
    sa_groups_list_members(&registry->groups, updates);
    sa_endports_list_aliases(&registry->endports, updates);
    if (aliases_changed && registry->view)
        sa_journal_aliases(registry->store, updates);
    return updates;
}
