/* sm/mkey/m_keys.h - the M_Keys that ports may hold, and the one that each request carries.
 * Only the sweep's thread touches this. */
#ifndef FM_SM_MKEY_M_KEYS_H
#define FM_SM_MKEY_M_KEYS_H

#include "config/config.h"
#include "fabric/fabric.h"
#include "sm/stored_m_keys.h"

enum {
    SM_MOST_M_KEYS = 1 + 2 * SM_STORED_M_KEYS + CONFIG_MOST_M_KEYS,
};

/* Levels of protection. */
enum {
    SM_M_KEY_HIDDEN = 1,
    SM_M_KEY_GUARDS_GETS = 2,
};

struct sm_pass;
struct sm_call;
struct store;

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
};

/* Whether a node answers only if it is known beforehand which one it is. */
static inline bool sm_m_keys_need_neighbours(const struct config *config)
{
    return config->m_key == CONFIG_M_KEY_PER_PORT &&
           config->m_key_protection >= SM_M_KEY_GUARDS_GETS;
}

/* ---- keyring.c ---- */

/* Collects the generations from the config and the store, and returns how many. For any thread. */
size_t sm_m_keys_list(const struct config *config, struct store *store,
                      struct config_m_keys ring[SM_MOST_M_KEYS]);
void sm_m_keys_begin(struct sm_pass *pass);
void sm_m_keys_conclude(struct sm_pass *pass, bool completed);
/* Stores what it takes to find the keys again after a crash, or on a standby. */
void sm_m_keys_store(struct sm_pass *pass);
/* The port GUID that is likely to be behind a port whose far end has not answered yet, or 0. */
uint64_t sm_m_keys_guess_neighbour(const struct sm_pass *pass, fabric_port_id port);

/* ---- m_key_choice.c ---- */

/* The key for a request's first send (0), second and so on. */
uint64_t sm_m_key_for_send(const struct sm_pass *pass, const struct sm_call *call, unsigned send);
/* That send was answered. */
void sm_m_key_worked(struct sm_pass *pass, const struct sm_call *call, unsigned send);
/* What a request to an end port of 'fabric' should carry. */
uint64_t sm_m_key_in_force(const struct sm_m_keys *keys, const struct fabric_port *port);

/* ---- m_keys.c ---- */

/* For each PortInfo Set, so that a key costs no request of its own when a port comes up. */
void sm_m_key_fill(struct sm_pass *pass, fabric_port_id port, uint8_t *data);
/* Whether the port's node refuses Sets for all that fm knows. */
bool sm_m_key_is_foreign(const struct sm_pass *pass, fabric_port_id port);

/* The ports whose key, protection or lease is not what the pass's settings ask for. */
unsigned sm_count_m_key_changes(const struct sm_pass *pass);

#endif
