/* sim/judge/ledger.h - what the SA has promised: the paths it gave, and the joins it accepted.
 * It is filled by overhearing responses, whichever client they go to. */
#ifndef FM_SIM_JUDGE_LEDGER_H
#define FM_SIM_JUDGE_LEDGER_H

#include "sim/model/packet.h"

enum sim_member_field {
    SIM_MEMBER_MGID_HIGH = IB_BYTES(0, 8),
    SIM_MEMBER_MGID_LOW = IB_BYTES(8, 8),
    SIM_MEMBER_PREFIX = IB_BYTES(16, 8),
    SIM_MEMBER_GUID = IB_BYTES(24, 8),
    SIM_MEMBER_MLID = IB_BYTES(36, 2),
    SIM_MEMBER_MTU = IB_BITS(38, 2, 6),
    SIM_MEMBER_PKEY = IB_BYTES(40, 2),
    SIM_MEMBER_SL = IB_BITS(44, 0, 4),
    SIM_MEMBER_JOIN_STATE = IB_BITS(48, 4, 4),
};

enum {
    SIM_MEMBER_RECORD_SIZE = 56
};

struct sim_path {
    fabric_port_id from, to;
    uint32_t era; /* the ledger's, when the rest was given */
    uint16_t slid, dlid, pkey;
    uint8_t sl, mtu, rate;
    uint16_t sls; /* every SL ever given: a connection keeps its own for life */
};

struct sim_member {
    uint64_t mgid[2];
    fabric_port_id port;
    uint32_t restarts; /* of its port, when it joined */
    uint16_t mlid, pkey;
    uint8_t sl, mtu, join_state;
};

struct sim_ledger {
    struct sim_path *paths;
    size_t path_count, path_capacity;
    struct cs_map paths_by_ends;
    uint32_t era; /* ends when the fabric changes so that a right answer may become wrong */
    uint16_t sls;

    struct sim_member *members;
    size_t member_count, member_capacity;
    struct cs_map members_by_hash;
    struct cs_map restarts_by_port;
};

struct sim_ledger *sim_ledger_create(void);
void sim_ledger_free(struct sim_ledger *ledger);

void sim_ledger_observe(struct sim *sim, const struct sim_packet *request,
                        const struct sim_packet *response);
void sim_ledger_outdate_paths(struct sim_ledger *ledger);
void sim_ledger_forget_paths(struct sim_ledger *ledger);
/* The port's host has dropped its memberships, and must join again. */
void sim_ledger_port_restarts(struct sim *sim, fabric_port_id port);
/* Ends the port's memberships in the partition. */
void sim_ledger_pkey_lost(struct sim_ledger *ledger, fabric_port_id port, uint16_t pkey);
bool sim_member_is_current(const struct sim_ledger *ledger, const struct sim_member *member);

#endif
