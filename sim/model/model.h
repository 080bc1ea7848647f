/* sim/model/model.h - the simulated fabric's state, for the files of sim/ only.
 * PortInfo and SwitchInfo are kept as they are on InfiniBand's wire, so every field is stored. */
#ifndef FM_SIM_MODEL_MODEL_H
#define FM_SIM_MODEL_MODEL_H

#include "cs/random.h"
#include "fabric/names.h"
#include "ib/wire.h"
#include "sim/model/family.h"
#include "sim/model/timers.h"
#include "sim/sim.h"

enum {
    SIM_SLS = 16,
    SIM_SL2VL_SIZE = SIM_SLS / 2,
    SIM_MANAGEMENT_VL = 15,
    SIM_FIRST_MLID = 0xc000,
    SIM_DROPS_KEPT = 256,
    SIM_GID_SIZE = 16,
    SIM_GUID_SIZE = 8,
    SIM_BEST_QUALITY = 5,
};

enum sim_physical_state {
    SIM_PHYS_SLEEP = 1,
    SIM_PHYS_POLLING = 2,
    SIM_PHYS_DISABLED = 3,
    SIM_PHYS_LINK_UP = 5,
};

/* A table that takes memory only as far as it has been written. */
struct sim_table {
    uint8_t *bytes;
    size_t size;
};

/* The last client that was shown a port's present state, and when. */
struct sim_witness {
    uint32_t client;
    cs_time since;
};

/* In percent of the time. */
struct sim_traffic {
    uint8_t sending;
    uint8_t waiting;
    cs_time counted_until;
};

/* What is wrong with a cable; both of its ports hold the same. Zero for nothing. */
struct sim_cable {
    uint8_t most_lanes;
    uint8_t quality_lost;
    enum fabric_speed most_speed;
};

struct sim_port {
    uint8_t info[IB_SMP_DATA_SIZE];
    uint8_t *sl2vl; /* one map for each input port; NULL while all are the factory's */
    uint16_t *pkeys;
    size_t pkey_room;
    struct sim_table vl_arbitration;
    struct sim_table alias_guids;
    struct sim_table counters;
    struct sim_traffic traffic;
    struct sim_cable cable;

    struct sim_timer training;
    fabric_port_id last_peer; /* where its cable went before it was pulled */
    uint32_t state_changes;
    struct sim_witness witness;

    /* End ports only. */
    struct sim_client *clients;
    struct sim_trap *traps;
    uint32_t traps_raised;
    cs_time traps_gated_until;
    cs_time lease_ends; /* 0 unless an M_Key violation has started the lease */
    uint16_t virtual_ports;
};

struct sim_refusal {
    uint16_t attribute;
    uint32_t modifier;
    unsigned count;
};

/* See sim/model/adaptive.h. */
struct sim_adaptive {
    unsigned modes;
    struct sim_table routes; /* in force instead of the LFT, unless empty */
    uint32_t manager;        /* the client under which it was turned on */
    bool is_outdated;        /* the LFT has been written since */
    bool lft_spoilt;
};

struct sim_node {
    uint8_t switch_info[IB_SMP_DATA_SIZE];
    struct sim_table lft;
    struct sim_table mft;
    bool stale_tables; /* what has not been written holds junk */
    bool stale_groups; /* the first masks of the MFT still do */
    bool led;
    struct sim_adaptive adaptive;
    uint8_t planes; /* 0 if it does not say */

    struct sim_timer booting;
    bool mute;
    bool is_qib; /* see sim/ib/qib.c */
    enum sim_pma pma;
    cs_time latency;
    struct sim_refusal refusal;
    unsigned smps_held;
    cs_time busy_until;
};

struct sim {
    const struct sim_family *family;
    void *family_state;
    struct fabric *fabric;
    struct sim_node *nodes;
    struct sim_port *ports;
    struct sim_options options;
    struct cs_random random;
    struct sim_timers timers;
    cs_time now;
    bool recabled; /* a directed route that was right may now lead elsewhere */
    uint32_t clients_opened;
    uint32_t last_setter; /* the client whose Set was served last */
    uint32_t agents_registered;
    sim_tap_fn *tap;
    void *tap_context;

    struct sim_counts counts;
    fabric_port_id last_cut[2]; /* the ends of the link that was last taken out */
    struct sim_finding rules[SIM_RULE_COUNT];
    struct sim_dropped drops[SIM_DROPS_KEPT];
    uint64_t drop_count;

    struct sim_ledger *ledger;
    struct sim_credit_watch *credit_watch;
    struct sim_survey *survey;
    struct sim_hosts *hosts;
};

/* Counts a finding about 'port', and words it if it is the first. */
void sim_note(const struct sim *sim, struct sim_finding *finding, fabric_port_id port,
              const char *format, ...) __attribute__((format(printf, 4, 5)));
#define SIM_BROKE(sim, rule, ...) sim_note(sim, &(sim)->rules[rule], __VA_ARGS__)

bool sim_chance(struct sim *sim, double percent);

static inline void sim_after(struct sim *sim, struct sim_timer *timer, cs_time wait,
                             sim_timer_fn *fire)
{
    sim_timers_set(&sim->timers, timer, sim->now + wait, fire);
}

static inline uint64_t sim_get(const struct sim *sim, fabric_port_id port, ib_field field)
{
    return ib_get(sim->ports[port].info, field);
}

static inline void sim_put(struct sim *sim, fabric_port_id port, ib_field field, uint64_t value)
{
    ib_put(sim->ports[port].info, field, value);
}

static inline enum fabric_port_state sim_state(const struct sim *sim, fabric_port_id port)
{
    return (enum fabric_port_state)sim_get(sim, port, IB_PORT_STATE);
}

static inline uint16_t sim_lid(const struct sim *sim, fabric_port_id port)
{
    return (uint16_t)sim_get(sim, port, IB_PORT_LID);
}

static inline unsigned sim_lid_count(const struct sim *sim, fabric_port_id port)
{
    return 1U << sim_get(sim, port, IB_PORT_LMC);
}

static inline bool sim_is_unicast(uint64_t lid)
{
    return lid >= 1 && lid <= FABRIC_MAX_UNICAST_LID;
}

static inline fabric_port_id sim_peer(const struct sim *sim, fabric_port_id port)
{
    return fabric_peer(sim->fabric, port);
}

static inline struct sim_node *sim_node_of(const struct sim *sim, fabric_port_id port)
{
    return &sim->nodes[fabric_port(sim->fabric, port)->node];
}

static inline bool sim_on_switch(const struct sim *sim, fabric_port_id port)
{
    return fabric_on_switch(sim->fabric, port);
}

static inline fabric_port_id sim_end_port(const struct sim *sim, fabric_port_id port)
{
    return fabric_end_port_of(sim->fabric, port);
}

/* A switch's port that takes a cable. */
static inline bool sim_is_external(const struct sim *sim, fabric_port_id port)
{
    return sim_on_switch(sim, port) && fabric_port(sim->fabric, port)->number != 0;
}

/* A port 0 that has no state, MTU or VLs of its own. */
static inline bool sim_is_base_port0(const struct sim *sim, fabric_port_id port)
{
    return fabric_port(sim->fabric, port)->number == 0 &&
           !ib_get(sim_node_of(sim, port)->switch_info, IB_SWITCH_ENHANCED_PORT0);
}

static inline bool sim_is_capable(const struct sim *sim, fabric_port_id port, uint32_t capability)
{
    return sim_get(sim, sim_end_port(sim, port), IB_PORT_CAPABILITIES) & capability;
}

#endif
