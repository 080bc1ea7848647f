/* A port answers a wrong key with silence. So the likeliest key goes with every other send of a
 * request, and the sends between try the rest. */
#include "sm/stage/sweep.h"

/* Of the resends that the default retry settings make. */
enum {
    TRIES_PER_SWEEP = 3
};

struct guess {
    uint64_t guid; /* of the end port that is to answer; 0 if it is not known */
    uint64_t likely;
    bool is_sure; /* it holds that key, or the wanted one after a Set */
};

static uint64_t favourite_for(const struct sm_m_keys *keys, uint64_t guid)
{
    if (!config_m_keys_are_set(&keys->wanted) && !keys->was_needed)
        return 0;
    return config_m_key_for(&keys->ring[keys->favourite], guid);
}

/* A lost packet is then no cause to try old keys. After a sweep with a fault they are tried again.
 */
static bool is_as_it_was_left(const struct sm_sweep *sweep, const struct fabric_port *before)
{
    const struct fabric_node *node = fabric_node(sweep->previous, before->node);

    return sweep->role.state == IB_SM_MASTER && sweep->role.term == sweep->parts.model->term &&
           before->confirmed.settings && !node->doubtful && !node->silent &&
           !sweep->parts.m_keys->turn;
}

static struct guess guess_local(const struct sm_sweep *sweep)
{
    const struct fabric_port *before =
        sweep->previous ? fabric_port(sweep->previous, sweep->previous->local_port) : NULL;
    uint64_t guid = sweep->parts.m_keys->own_guid;

    if (before && before->info.m_key.value)
        return (struct guess){guid, before->info.m_key.value, is_as_it_was_left(sweep, before)};
    return (struct guess){guid, favourite_for(sweep->parts.m_keys, guid), false};
}

/* Whatever is plugged in is sent this, so it gets no key where none is needed. */
static struct guess guess_beyond(const struct sm_sweep *sweep, fabric_port_id port)
{
    const struct fabric_port *before = sm_port_before(sweep, port);
    const struct sm_m_keys *keys = sweep->parts.m_keys;

    if (before && before->peer != FABRIC_NONE) {
        const struct fabric_port *far =
            fabric_port(sweep->previous, fabric_end_port_of(sweep->previous, before->peer));
        bool is_needed = far->info.m_key.protection >= SM_M_KEY_GUARDS_GETS;

        return (struct guess){far->guid, is_needed ? far->info.m_key.value : 0,
                              is_needed && is_as_it_was_left(sweep, far)};
    }

    uint64_t guid =
        keys->count ? sm_m_keys_guess_neighbour(keys, sweep->env, sweep->fabric, port) : 0;
    bool is_needed =
        sweep->env->config.m_key_protection >= SM_M_KEY_GUARDS_GETS || keys->was_needed;
    return (struct guess){guid, is_needed ? favourite_for(keys, guid) : 0, false};
}

static struct guess guess_at(const struct sm_sweep *sweep, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(sweep->fabric, id);
    const struct sm_m_keys *keys = sweep->parts.m_keys;

    if (port->read || sweep->fabric == sweep->previous)
        return (struct guess){port->guid, sm_m_key_in_force(keys, port), true};

    const struct fabric_port *before = sm_port_before(sweep, id);
    uint64_t last = before ? before->info.m_key.value : 0;
    uint64_t likely = sm_m_key_answered(keys, port) ? sm_m_key_answered(keys, port) : last;

    if (likely)
        return (struct guess){port->guid, likely,
                              likely == last && is_as_it_was_left(sweep, before)};
    return (struct guess){port->guid, favourite_for(keys, port->guid), false};
}

static struct guess guess_for(const struct sm_sweep *sweep, const struct sm_call *call)
{
    if (call->port == FABRIC_NONE)
        return guess_local(sweep);
    if (call->op->beyond)
        return guess_beyond(sweep, call->port);
    return guess_at(sweep, fabric_end_port_of(sweep->fabric, call->port));
}

/* The generation for a send that tries another key than the likely one; 'count' if there is none.
 */
static size_t other_generation(const struct sm_m_keys *keys, const struct guess *guess,
                               unsigned send)
{
    size_t others[SM_MOST_M_KEYS];
    size_t count = 0;

    for (size_t i = 0; i < keys->count; i++) {
        if (config_m_key_for(&keys->ring[i], guess->guid) != guess->likely)
            others[count++] = i;
    }
    if (!count)
        return keys->count;
    return others[(send / 2 + (count > TRIES_PER_SWEEP ? keys->turn : 0)) % count];
}

uint64_t sm_m_key_for_send(const struct sm_sweep *sweep, const struct sm_call *call, unsigned send)
{
    const struct sm_m_keys *keys = sweep->parts.m_keys;
    struct guess guess = guess_for(sweep, call);

    if (call->op->tries_key)
        return config_m_key_for(&keys->ring[call->block], guess.guid);
    if (call->op->may_go_astray)
        return sm_m_key_for_get(
            keys, fabric_port(sweep->fabric, fabric_end_port_of(sweep->fabric, call->port)));
    if (send % 2 == 0)
        return guess.likely;
    if (guess.is_sure)
        return config_m_keys_are_set(&keys->wanted) ? config_m_key_for(&keys->wanted, guess.guid)
                                                    : guess.likely;

    size_t other = other_generation(keys, &guess, send);
    return other < keys->count ? config_m_key_for(&keys->ring[other], guess.guid) : guess.likely;
}

void sm_m_key_worked(struct sm_sweep *sweep, const struct sm_call *call, unsigned send)
{
    struct sm_m_keys *keys = sweep->parts.m_keys;
    bool finds_node = call->op->attribute == UMAD_SM_ATTR_NODE_INFO;

    if (!keys->count || call->op->tries_key || (send % 2 == 0 && !finds_node))
        return;

    struct guess guess = guess_for(sweep, call);
    uint64_t key = sm_m_key_for_send(sweep, call, send);

    if (finds_node)
        keys->of_arrival = key;
    else if (!guess.is_sure && call->port != FABRIC_NONE)
        sm_m_key_note_answered(
            keys, fabric_port(sweep->fabric, fabric_end_port_of(sweep->fabric, call->port)), key);
    if (key != guess.likely && !guess.is_sure) {
        keys->favourite = other_generation(keys, &guess, send);
        keys->was_needed = true;
    }
}
