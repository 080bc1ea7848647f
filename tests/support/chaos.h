/* tests/support/chaos.h - a small fabric with up to three managers, to which things happen at
 * random: links, switches, hosts and managers fail, packets are lost, settings and keys change. */
#ifndef FM_TESTS_SUPPORT_CHAOS_H
#define FM_TESTS_SUPPORT_CHAOS_H

#include "tests/support/registration_check.h"

enum {
    CHAOS_SEATS = 3
};

struct chaos {
    struct rig *rig;
    struct cs_random random;
    struct cs_random scheduler; /* for the jobs, which come and go beside the mishaps */
    struct registration_check registrations;
    struct seat {
        fabric_port_id port;
        uint64_t priority;
        struct manager *manager; /* NULL while none runs */
        unsigned file;           /* the policy that it holds */
        bool file_waits;         /* it was changed, and may yet come into force */
    } seats[CHAOS_SEATS];
    size_t seat_count;
    bool *has_flapped; /* for each port */
    bool *is_mute;     /* for each node */
    bool hid_masters;  /* from each other */
    unsigned policy;   /* a bit for each choice that a reload can make */
    bool has_tenants, has_jobs;
    fabric_port_id rover; /* a host that reloads move from one tenant to the other */
    bool rover_has_moved; /* as was last ordered, and has been live since */
    uint64_t m_key_mode;
    struct config_secrets secrets;
    bool spares_managers; /* none is stopped or started */
};

/* Brings the fabric up. The seed decides its family, its shape and all that follows. */
struct chaos *chaos_create(uint64_t seed);
void chaos_destroy(struct chaos *chaos);

/* One mishap, and then a pause of anything from nothing to several seconds. */
void chaos_strike_and_assert(struct chaos *chaos);
/* Puts every cable back, and waits. There must then be one master, a sound fabric, and every
 * registration that was owed. Returns how many those were. */
size_t chaos_recover_and_assert(struct chaos *chaos);

#endif
