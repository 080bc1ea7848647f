#include "sm/discover/lookout.h"

#include "cs/alloc.h"
#include "fabric/walk.h"
#include "sm/discover/traps.h"

#include <stdlib.h>

enum {
    SENDS = 2
};

struct sm_lookout {
    const struct sm_env *env;
    const struct sm_parts *parts;
    struct sm_requester *requester;
    struct cs_map traps_seen;           /* how many, by LID */
    struct fabric_changes asked, sound; /* by LID; the second have lost no link to a switch */
    bool has_more;
    bool sees_loss;
};

static const struct fabric *model_of(const struct sm_lookout *lookout)
{
    return sm_last_model(lookout->parts->model);
}

static bool aim(void *owner, const struct cs_request *request, struct ib_smp *smp)
{
    const struct sm_lookout *lookout = owner;
    const struct fabric *fabric = model_of(lookout);

    smp->method = UMAD_METHOD_GET;
    smp->attribute = UMAD_SM_ATTR_PORT_INFO;
    smp->port = fabric_port(fabric, request->subject)->number;
    smp->m_key = sm_m_key_for_get(
        lookout->parts->m_keys, fabric_port(fabric, fabric_end_port_of(fabric, request->subject)));
    return fabric_route_to(fabric, request->subject, &smp->route);
}

static bool answered(void *owner, const struct cs_request *request, const uint8_t *data)
{
    struct sm_lookout *lookout = owner;
    enum fabric_port_state state;

    if (!sm_read_port_state(lookout->env, model_of(lookout), request->subject, data, &state))
        return false;
    lookout->sees_loss |= state != FABRIC_ACTIVE;
    return true;
}

/* The switch has just sent a trap, so it is the way there that is broken. */
static void failed(void *owner, const struct cs_request *request, uint16_t status)
{
    (void)request;
    ((struct sm_lookout *)owner)->sees_loss |= status == SM_NO_REPLY;
}

struct sm_lookout *sm_lookout_create(const struct sm_env *env, const struct sm_parts *parts,
                                     struct cs_wakeup *wakeup)
{
    static const uint16_t attribute = UMAD_SM_ATTR_PORT_INFO;
    struct sm_lookout *lookout = cs_alloc(1, sizeof(*lookout));
    struct sm_requester_setup setup = {
        .name = "lookout",
        .tid_space = SM_TIDS_OF_LOOKOUT,
        .attributes = &attribute,
        .attribute_count = 1,
        .shares_attributes = true,
        .wakeup = wakeup,
        .owner = lookout,
        .aim = aim,
        .answered = answered,
        .failed = failed,
    };

    lookout->env = env;
    lookout->parts = parts;
    lookout->requester = sm_requester_create(env, &setup);
    return lookout;
}

void sm_lookout_destroy(struct sm_lookout *lookout)
{
    sm_lookout_reset(lookout);
    sm_requester_destroy(lookout->requester);
    free(lookout);
}

/* A link whose far end has sent a trap too is the likeliest, so those go first. */
static void ask_about_links(struct sm_lookout *lookout, fabric_node_id id, bool to_suspects)
{
    const struct fabric *fabric = model_of(lookout);

    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, id)) {
        if (!fabric_is_trunk(fabric, port) || fabric_link_state(fabric, port) != FABRIC_ACTIVE)
            continue;

        fabric_lid far =
            fabric_lid_of(fabric, fabric_end_port_of(fabric, fabric_peer(fabric, port)));
        if (sm_suspects_tell_of_links(lookout->parts->suspects, far) == to_suspects)
            sm_requester_submit(
                lookout->requester,
                &(struct cs_request){.target = id, .subject = port, .most_sends = SENDS});
    }
}

static void ask_switch(void *self, fabric_lid lid)
{
    struct sm_lookout *lookout = self;
    const struct fabric *fabric = model_of(lookout);
    fabric_port_id port0 = fabric_find_lid(fabric, lid);
    uint32_t traps = lookout->parts->suspects->by_lid[lid].link_traps;

    if (port0 == FABRIC_NONE || !fabric_is_answering_switch(fabric_node_of(fabric, port0)) ||
        cs_map_get(&lookout->traps_seen, lid) == traps)
        return;
    /* A switch sends a trap for each new link. Its further ones wait for the next round. */
    if (fabric_changes_have(&lookout->asked, lid)) {
        lookout->has_more = true;
        return;
    }
    cs_map_put(&lookout->traps_seen, lid, traps);
    fabric_changes_add(&lookout->asked, lid);
    fabric_changes_remove(&lookout->sound, lid);
    ask_about_links(lookout, fabric_port(fabric, port0)->node, true);
    ask_about_links(lookout, fabric_port(fabric, port0)->node, false);
}

void sm_lookout_ask(struct sm_lookout *lookout)
{
    if (!lookout->sees_loss)
        sm_suspects_each_of_links(lookout->parts->suspects, ask_switch, lookout);
}

cs_time sm_lookout_run(struct sm_lookout *lookout, cs_time now)
{
    cs_time due = sm_requester_run(lookout->requester, now);

    if (lookout->sees_loss || sm_lookout_is_asking(lookout))
        return due;
    fabric_changes_add_set(&lookout->sound, &lookout->asked);
    fabric_changes_free(&lookout->asked);
    if (!lookout->has_more)
        return due;
    lookout->has_more = false;
    sm_lookout_ask(lookout);
    return now;
}

void sm_lookout_call_sound_switches(const struct sm_lookout *lookout)
{
    struct sm_suspects *suspects = lookout->parts->suspects;

    FABRIC_EACH_CHANGED_NODE(lid, &lookout->sound) {
        if (cs_map_get(&lookout->traps_seen, lid) == suspects->by_lid[lid].link_traps)
            sm_suspects_call_links(suspects, lid, false);
    }
}

bool sm_lookout_is_asking(const struct sm_lookout *lookout)
{
    return !cs_dispatch_idle(sm_requester_dispatch(lookout->requester));
}

bool sm_lookout_sees_loss(const struct sm_lookout *lookout)
{
    return lookout->sees_loss;
}

void sm_lookout_reset(struct sm_lookout *lookout)
{
    sm_requester_reset(lookout->requester);
    cs_map_clear(&lookout->traps_seen);
    fabric_changes_free(&lookout->asked);
    fabric_changes_free(&lookout->sound);
    lookout->has_more = lookout->sees_loss = false;
}
