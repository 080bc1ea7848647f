/* sm/mkey/m_keys.h - the M_Keys that ports may hold, and the one that each request carries.
 * Only the sweep's thread touches this. */
#ifndef FM_SM_MKEY_M_KEYS_H
#define FM_SM_MKEY_M_KEYS_H

#include "config/config.h"
#include "fabric/fabric.h"
#include "sm/env.h"
#include "sm/stored_m_keys.h"

enum {
    SM_MOST_M_KEYS = 1 + 2 * SM_STORED_M_KEYS + CONFIG_MOST_M_KEYS,
};

/* Levels of protection. */
enum {
    SM_M_KEY_HIDDEN = 1,
    SM_M_KEY_GUARDS_GETS = 2,
};

/* Starts zeroed. */
struct sm_m_keys {
    struct config_m_keys wanted;
    struct config_m_keys ring[SM_MOST_M_KEYS]; /* all that a port may hold, the likeliest first */
    size_t count;
    uint64_t own_guid; /* of the local port */

    bool settled;       /* a sweep has run to its end since 'wanted' or the master changed */
    size_t favourite;   /* the generation that last opened a port of which nothing was known */
    bool was_needed;    /* some port has not answered without its key */
    unsigned turn;      /* sweeps in a row with faults; each tries other generations first */
    cs_time renewed_at; /* the leases */

    /* Keys that were answered in this sweep, before the port's PortInfo was read. */
    uint64_t *answered; /* for each endpoint */
    size_t answered_room;
    uint64_t of_arrival; /* of the NodeInfo whose reply is being handled */
};

/* Whether a node answers only if it is known beforehand which one it is. */
static inline bool sm_m_keys_need_neighbours(const struct config *config)
{
    return config->m_key == CONFIG_M_KEY_PER_PORT &&
           config->m_key_protection >= SM_M_KEY_GUARDS_GETS;
}

/* Collects the generations from the config and the store, and returns how many. For any thread. */
size_t sm_m_keys_list(const struct config *config, struct store *store,
                      struct config_m_keys ring[SM_MOST_M_KEYS]);
/* Around each sweep that reads the fabric. */
void sm_m_keys_begin(struct sm_m_keys *keys, const struct sm_env *env, bool in_charge);
void sm_m_keys_conclude(struct sm_m_keys *keys, bool completed, bool has_failed);
/* Stores what it takes to find the keys again after a crash, or on a standby. */
void sm_m_keys_store(const struct sm_env *env, const struct fabric *fabric);
/* The port GUID that is likely to be behind a port whose far end has not answered yet, or 0. */
uint64_t sm_m_keys_guess_neighbour(const struct sm_m_keys *keys, const struct sm_env *env,
                                   const struct fabric *fabric, fabric_port_id port);

/* These two are for an end port. 0 is none. */
void sm_m_key_note_answered(struct sm_m_keys *keys, const struct fabric_port *port, uint64_t key);
uint64_t sm_m_key_answered(const struct sm_m_keys *keys, const struct fabric_port *port);
/* What a request to an end port should carry, once it has been read. */
uint64_t sm_m_key_in_force(const struct sm_m_keys *keys, const struct fabric_port *port);
/* The same for a Get that may reach another node, which is not to learn the key. */
static inline uint64_t sm_m_key_for_get(const struct sm_m_keys *keys,
                                        const struct fabric_port *port)
{
    return port->info.m_key.protection >= SM_M_KEY_GUARDS_GETS ? sm_m_key_in_force(keys, port) : 0;
}

/* The key with the protection and the lease that the node is to give it. */
struct fabric_m_key sm_m_key_wanted(const struct config *config, const struct fabric_node *node,
                                    uint64_t value);
bool sm_same_m_key(struct fabric_m_key a, struct fabric_m_key b);
/* Whether the end port's key, protection or lease differs. */
bool sm_lacks_m_key(const struct config *config, const struct config_m_keys *wanted,
                    const struct fabric *fabric, fabric_port_id id);

/* A port without a key looks the same. */
static inline bool sm_may_hide_m_key(const struct fabric_port *port)
{
    return !port->info.m_key.value && port->info.m_key.protection == SM_M_KEY_HIDDEN;
}

#endif
