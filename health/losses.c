#include "health/losses.h"

#include "cs/alloc.h"
#include "fabric/names.h"
#include "sm/changes.h"

#include <stdlib.h>
#include <string.h>

#define KEPT_FOR (UINT64_C(24) * 3600 * CS_SECOND)

static bool is_cabled(const struct fabric *fabric, fabric_port_id port)
{
    return port != FABRIC_NONE && fabric->ports[port].peer != FABRIC_NONE;
}

static fabric_port_id copy_port(struct health_losses *losses, const struct fabric *old,
                                fabric_port_id port)
{
    const struct fabric_node *node = fabric_node_of(old, port);
    struct fabric *links = losses->links;

    if (fabric_find_node(links, node->info.guid) == FABRIC_NONE) {
        fabric_node_id id = fabric_add_node(links, &node->info);

        memcpy(links->nodes[id].description, node->description, sizeof(node->description));
        losses->lost_at = cs_grow(losses->lost_at, &losses->capacity, links->port_count,
                                  sizeof(*losses->lost_at));
    }

    fabric_port_id copy = fabric_counterpart(old, port, links);
    if (copy != FABRIC_NONE)
        fabric_set_port_guid(links, fabric_end_port_of(links, copy),
                             old->ports[fabric_end_port_of(old, port)].guid);
    return copy;
}

static void add_link(struct health_losses *losses, const struct fabric *old, fabric_port_id port,
                     cs_time lost_at)
{
    if (!losses->links)
        losses->links = fabric_create();

    fabric_port_id near = copy_port(losses, old, port);
    fabric_port_id far = copy_port(losses, old, old->ports[port].peer);
    if (near == FABRIC_NONE || far == FABRIC_NONE || is_cabled(losses->links, near) ||
        is_cabled(losses->links, far))
        return;
    fabric_link(losses->links, near, far);
    losses->lost_at[near] = losses->lost_at[far] = lost_at;
    losses->next_expiry = cs_earlier(losses->next_expiry, lost_at + KEPT_FOR);
}

/* 'times' says when each was lost; NULL for now. */
static void add_missing(struct health_losses *losses, const struct fabric *old,
                        const cs_time *times, cs_time now)
{
    for (fabric_port_id port = 0; old && port < old->port_count; port++) {
        cs_time lost_at = times ? times[port] : now;

        if (is_cabled(old, port) && port < old->ports[port].peer && now - lost_at < KEPT_FOR &&
            !sm_has_same_link(old, port, losses->compared))
            add_link(losses, old, port, lost_at);
    }
}

void health_losses_update(struct health_losses *losses, struct fabric *fabric, cs_time now)
{
    struct health_losses before = *losses;

    if (fabric == losses->compared && (!losses->links || now < losses->next_expiry))
        return;
    *losses = (struct health_losses){.compared = fabric_share(fabric), .next_expiry = CS_NEVER};
    /* A port keeps only its latest loss. */
    add_missing(losses, before.compared, NULL, now);
    add_missing(losses, before.links, before.lost_at, now);
    health_losses_free(&before);
    if (losses->links) {
        fabric_use_name_map(losses->links, fabric->name_map);
        fabric_index_names(losses->links);
    }
}

void health_losses_forget(struct health_losses *losses)
{
    fabric_release(losses->links);
    free(losses->lost_at);
    *losses = (struct health_losses){.compared = losses->compared};
}

void health_losses_free(struct health_losses *losses)
{
    health_losses_forget(losses);
    fabric_release(losses->compared);
    losses->compared = NULL;
}
