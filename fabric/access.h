/* fabric/access.h - who can talk to whom by their P_Keys, compared between two states of one
 * fabric. The models have the same ports; a host whose keys are not known is left out. */
#ifndef FM_FABRIC_ACCESS_H
#define FM_FABRIC_ACCESS_H

#include "fabric/fabric.h"

struct fabric_loss {
    uint32_t peers;         /* that the port could talk to, and no longer can */
    fabric_port_id example; /* one of them */
};

struct fabric_access {
    uint64_t pairs_lost;
    uint64_t pairs_gained;
    struct fabric_loss *losses; /* for each port; the caller frees them */
};

/* The partition 'ignored' does not count; 0 for none. */
struct fabric_access fabric_compare_access(const struct fabric *before, const struct fabric *after,
                                           uint16_t ignored);

enum fabric_membership {
    FABRIC_NO_MEMBER,
    FABRIC_LIMITED_MEMBER,
    FABRIC_FULL_MEMBER,
};

/* The membership bit of 'pkey' does not count. */
enum fabric_membership fabric_membership_in(const uint16_t *keys, size_t count, uint16_t pkey);
enum fabric_membership fabric_membership(const struct fabric *fabric, fabric_port_id port,
                                         uint16_t pkey);

#endif
