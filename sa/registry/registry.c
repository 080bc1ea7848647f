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
    registry->endports.held_traps--;
    sa_subscriptions_publish(&registry->subscriptions, registry->view, &event);
}

static void review_held_trap(struct sa_registry *registry, struct sa_endport *endport, cs_time now)
{
    if (!endport->held_trap || endport->is_away)
        return;

    fabric_port_id port = fabric_find_port(registry->view->fabric, endport->guid);
    if (now < endport->held_until && is_ahead_of_view(registry->view, port, endport->held_trap))
        registry->traps_due = cs_earlier(registry->traps_due, endport->held_until);
    else
        release_trap(registry, endport, port);
}

cs_time sa_registry_release_traps(struct sa_registry *registry, cs_time now)
{
    if (!registry->endports.held_traps)
        registry->traps_due = CS_NEVER;
    if (registry->traps_due <= now) {
        registry->traps_due = CS_NEVER;
        SA_EACH_ITEM(struct sa_endport, endport, at, &registry->endports.slots)
            review_held_trap(registry, endport, now);
    }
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
    registry->endports.held_traps++;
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
        .groups = {.endports = &registry->endports,
                   .announce = announce_group,
                   .listener = registry},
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
    sa_numbers_clear(&registry->endports.with_news);
    fabric_pages_free(&registry->draft.ports);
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
static void see_off(struct sa_registry *registry, struct sa_endport *endport)
{
    if (endport->gone) {
        sa_services_drop(&registry->services, endport);
        sa_subscriptions_drop(&registry->subscriptions, endport);
    }
    if (!(endport->gone || endport->is_away) || !endport->in_service)
        return;
    endport->in_service = false;
    announce_endport(registry, UMAD_SM_GID_OUT_OF_SERVICE_TRAP,
                     sa_find_guid(NULL, registry->view, endport->guid), endport);
}

static void announce_arrival(struct sa_registry *registry, struct sa_endport *endport)
{
    const struct fabric *fabric = registry->view->fabric;

    if (endport->in_service || endport->is_away)
        return;

    fabric_port_id port = fabric_find_port(fabric, endport->guid);
    endport->in_service =
        fabric_on_switch(fabric, port) || fabric_port(fabric, port)->info.state == FABRIC_ACTIVE;
    if (endport->in_service)
        announce_endport(registry, UMAD_SM_GID_IN_SERVICE_TRAP, port, endport);
}

static void open_journal(struct sa_registry *registry, cs_time now)
{
    registry->endports.journal = registry->store;
    registry->groups.journal = registry->store;
    registry->services.journal = registry->store;
    registry->subscriptions.journal = registry->store;
    sa_journal_restore(registry, now);
}

void sa_registry_adopt(struct sa_registry *registry, struct sa_view *view, cs_time now)
{
    struct sa_endports *endports = &registry->endports;
    bool is_first = !registry->view;

    if (!view) {
        forget_all(registry);
        return;
    }

    bool has_new_policy = is_first || view->config->policy != registry->view->config->policy;
    struct sa_concerned concerned = sa_endports_review(endports, registry->view, view, now);
    SA_EACH_LISTED(struct sa_endport, endport, &endports->slots, &concerned.slots)
        see_off(registry, endport);
    sa_view_release(registry->view);
    registry->view = view;
    sa_groups_purge_ports(&registry->groups, view, &concerned.slots);
    if (has_new_policy)
        sa_groups_end_empty(&registry->groups);
    sa_endports_renew(endports, view, &concerned);
    SA_EACH_LISTED(struct sa_endport, endport, &endports->slots, &concerned.slots)
        announce_arrival(registry, endport);
    SA_EACH_LISTED(struct sa_endport, endport, &endports->slots, &concerned.slots)
        review_held_trap(registry, endport, now);
    if (is_first)
        open_journal(registry, now);
    if (has_new_policy || registry->lacks_static_groups)
        sa_add_static_groups(registry);
    sa_numbers_clear(&concerned.slots);
    sa_numbers_clear(&concerned.ports);
}

bool sa_registry_has_news(const struct sa_registry *registry)
{
    return registry->endports.with_news.count;
}

struct sa_updates *sa_registry_make_updates(struct sa_registry *registry)
{
    struct sa_endports *endports = &registry->endports;

    /* An alias that was withdrawn takes its memberships with it. */
    sa_groups_purge_ports(&registry->groups, registry->view, &endports->with_news);
    for (size_t i = 0; i < endports->with_news.count; i++) {
        uint32_t slot = endports->with_news.items[i];
        struct sa_endport *endport = sa_slots_at(&endports->slots, slot);
        struct sa_registered port = {0};

        if (endport) {
            port = (struct sa_registered){endport->guid, sa_memberships_of(endport),
                                          sa_endport_aliases(endport)};
            endport->has_news = false;
        }
        sa_draft_put(&registry->draft, slot, port);
    }
    sa_numbers_clear(&endports->with_news);
    return sa_updates_of(&registry->draft);
}
