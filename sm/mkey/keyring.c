/* Remembers the keys that were given out, so that a change of key can be cut short at any point. */
#include "sm/mkey/m_keys.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

/* The stored form of the neighbours: under a switch's GUID, a GUID for each port. */
enum {
    GUID_SIZE = 8,
    NUMBER = IB_BYTES(0, 8),
};

static size_t add(struct config_m_keys *ring, size_t count, const struct config_m_keys *keys)
{
    for (size_t i = 0; i < count; i++) {
        if (config_m_keys_equal(&ring[i], keys))
            return count;
    }
    if (!config_m_keys_are_set(keys))
        return count;
    ring[count] = *keys;
    return count + 1;
}

static size_t add_stored(struct config_m_keys *ring, size_t count, struct store *store,
                         enum store_kind kind)
{
    struct config_m_keys stored[SM_STORED_M_KEYS];
    size_t stored_count = sm_stored_m_keys_get(store, kind, stored);

    for (size_t i = 0; i < stored_count; i++)
        count = add(ring, count, &stored[i]);
    return count;
}

/* The wanted generation, then those that masters have given out, the latest first. */
static size_t list_history(const struct config *config, struct store *store,
                           struct config_m_keys *ring)
{
    struct config_m_keys wanted = config_m_keys_wanted(config);
    size_t count = add(ring, 0, &wanted);

    count = add_stored(ring, count, store, STORE_SEALED_KEYS);
    return add_stored(ring, count, store, STORE_KEYS);
}

size_t sm_m_keys_list(const struct config *config, struct store *store,
                      struct config_m_keys ring[SM_MOST_M_KEYS])
{
    struct config_m_keys given[CONFIG_MOST_M_KEYS];
    size_t given_count = config_m_keys_given(config, given);
    size_t count = list_history(config, store, ring);

    for (size_t i = 0; i < given_count; i++)
        count = add(ring, count, &given[i]);
    return count;
}

static void forget_answered(struct sm_m_keys *keys)
{
    free(keys->answered);
    keys->answered = NULL;
    keys->answered_room = 0;
}

void sm_m_keys_begin(struct sm_m_keys *keys, const struct sm_env *env, bool in_charge)
{
    struct config_m_keys wanted = config_m_keys_wanted(&env->config);

    keys->settled &= in_charge && config_m_keys_equal(&wanted, &keys->wanted);
    keys->wanted = wanted;
    keys->count = sm_m_keys_list(&env->config, env->store, keys->ring);
    keys->favourite = 0;
    forget_answered(keys);
}

void sm_m_keys_conclude(struct sm_m_keys *keys, bool completed, bool has_failed)
{
    keys->settled |= completed;
    keys->was_needed &= !completed;
    keys->turn = has_failed ? keys->turn + 1 : 0;
    forget_answered(keys);
}

void sm_m_key_note_answered(struct sm_m_keys *keys, const struct fabric_port *port, uint64_t key)
{
    if (!key && port->endpoint >= keys->answered_room)
        return;
    keys->answered = cs_grow(keys->answered, &keys->answered_room, port->endpoint + 1, sizeof(key));
    keys->answered[port->endpoint] = key;
}

uint64_t sm_m_key_answered(const struct sm_m_keys *keys, const struct fabric_port *port)
{
    return port->endpoint < keys->answered_room ? keys->answered[port->endpoint] : 0;
}

uint64_t sm_m_key_in_force(const struct sm_m_keys *keys, const struct fabric_port *port)
{
    return port->info.m_key.value ? port->info.m_key.value
                                  : config_m_key_for(&keys->wanted, port->guid);
}

struct fabric_m_key sm_m_key_wanted(const struct config *config, const struct fabric_node *node,
                                    uint64_t value)
{
    if (!value)
        return (struct fabric_m_key){0};
    return (struct fabric_m_key){
        .value = value,
        .lease = (uint16_t)((config->m_key_lease + CS_SECOND - 1) / CS_SECOND),
        .protection =
            node->wanted.answers_all ? SM_M_KEY_HIDDEN : (uint8_t)config->m_key_protection,
    };
}

bool sm_same_m_key(struct fabric_m_key a, struct fabric_m_key b)
{
    return a.value == b.value && (!a.value || (a.lease == b.lease && a.protection == b.protection));
}

bool sm_lacks_m_key(const struct config *config, const struct config_m_keys *wanted,
                    const struct fabric *fabric, fabric_port_id id)
{
    const struct fabric_port *port = fabric_port(fabric, id);

    return !sm_same_m_key(port->info.m_key, sm_m_key_wanted(config, fabric_node_of(fabric, id),
                                                            config_m_key_for(wanted, port->guid)));
}

/* As happens when an SM whose key file is behind takes over. */
static void warn_of_earlier_key(const struct sm_env *env)
{
    struct config_m_keys wanted = config_m_keys_wanted(&env->config);
    struct config_m_keys ring[SM_MOST_M_KEYS];
    size_t count = add_stored(ring, 0, env->store, STORE_SEALED_KEYS);

    count = add_stored(ring, count, env->store, STORE_KEYS);
    for (size_t i = 1; i < count; i++) {
        if (config_m_keys_equal(&ring[i], &wanted))
            cs_log(env->log, CS_LOG_WARNING,
                   "ports get back an M_Key that had been replaced; is this key file out of date?");
    }
}

static void store_ring(const struct sm_env *env)
{
    struct config_m_keys ring[SM_MOST_M_KEYS];
    size_t count = list_history(&env->config, env->store, ring);
    uint8_t record[SM_STORED_M_KEYS][SM_M_KEY_GENERATION_SIZE] = {0};

    if (!count)
        return;
    for (size_t i = 0; i < CS_MIN(count, SM_STORED_M_KEYS); i++) {
        ib_put(record[i], NUMBER, ring[i].shared);
        memcpy(record[i] + sizeof(ring[i].shared), ring[i].secret.bytes, CONFIG_SECRET_SIZE);
    }
    store_put(env->store, STORE_KEYS, SM_M_KEYS_RECORD, STORE_BYTES(record));
    /* What standbys may copy is only as secret as their key. */
    if (config_peer_key_is_public(&env->config.secrets))
        store_remove(env->store, STORE_SEALED_KEYS, SM_M_KEYS_RECORD);
    else
        store_put(env->store, STORE_SEALED_KEYS, SM_M_KEYS_RECORD, STORE_BYTES(record));
}

struct neighbours {
    uint8_t key[GUID_SIZE];
    uint8_t guids[FABRIC_MAX_PORTS + 1][GUID_SIZE];
    size_t size;
};

static void load_neighbours(struct store *store, const struct fabric_node *node,
                            struct neighbours *neighbours)
{
    *neighbours = (struct neighbours){.size = (node->info.port_count + (size_t)1) * GUID_SIZE};
    ib_put(neighbours->key, NUMBER, node->info.guid);
    store_get(store, STORE_NEIGHBOURS, STORE_BYTES(neighbours->key), neighbours->guids,
              neighbours->size);
}

static uint64_t guid_behind(const struct fabric *fabric, fabric_port_id port)
{
    if (port == FABRIC_NONE || fabric_peer(fabric, port) == FABRIC_NONE)
        return 0;
    return fabric_port(fabric, fabric_end_port_of(fabric, fabric_peer(fabric, port)))->guid;
}

/* A port without a link keeps its last neighbour, which may come back with its key. */
static void store_neighbours(const struct sm_env *env, const struct fabric *fabric,
                             const struct fabric_node *node)
{
    struct neighbours neighbours;

    load_neighbours(env->store, node, &neighbours);
    FABRIC_EACH_PORT_OF(port, node) {
        uint64_t guid = guid_behind(fabric, port);

        if (guid)
            ib_put(neighbours.guids[fabric_port(fabric, port)->number], NUMBER, guid);
    }
    store_put(env->store, STORE_NEIGHBOURS, STORE_BYTES(neighbours.key),
              (struct store_bytes){neighbours.guids, neighbours.size});
}

void sm_m_keys_store(const struct sm_env *env, const struct fabric *fabric)
{
    warn_of_earlier_key(env);
    store_ring(env);
    if (!sm_m_keys_need_neighbours(&env->config))
        return;
    FABRIC_EACH_NODE(id, fabric) {
        if (fabric_is_switch(fabric_node(fabric, id)) ||
            id == fabric_port(fabric, fabric->local_port)->node)
            store_neighbours(env, fabric, fabric_node(fabric, id));
    }
}

uint64_t sm_m_keys_guess_neighbour(const struct sm_m_keys *keys, const struct sm_env *env,
                                   const struct fabric *fabric, fabric_port_id port)
{
    const struct fabric *plan = env->config.cabling_plan;
    uint64_t planned = guid_behind(plan, fabric_counterpart(fabric, port, plan));
    struct neighbours neighbours;

    load_neighbours(env->store, fabric_node_of(fabric, port), &neighbours);

    uint64_t stored = ib_get(neighbours.guids[fabric_port(fabric, port)->number], NUMBER);
    uint64_t learnt = fabric_port(fabric, port)->info.neighbour_guid;
    const uint64_t guesses[] = {stored, planned, learnt};
    uint64_t distinct[CS_COUNT(guesses)];
    size_t count = 0;

    for (size_t i = 0; i < CS_COUNT(guesses); i++) {
        if (guesses[i] && (!count || guesses[i] != distinct[count - 1]))
            distinct[count++] = guesses[i];
    }
    return count ? distinct[keys->turn % count] : 0;
}
