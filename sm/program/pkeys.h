/* sm/program/pkeys.h - reads and writes the P_Key table of an end port, or of a switch's external
 * port.
 *
 * In a family with management keys, indexes 1 and 2 hold the limited and, for a port that may
 * manage, the full one. Callers do not see those two, and see the family's partition for
 * applications as the default one, unless the config names it. */
#ifndef FM_SM_PROGRAM_PKEYS_H
#define FM_SM_PROGRAM_PKEYS_H

#include "policy/policy.h"
#include "sm/sweep/pass.h"

enum {
    SM_MOST_PKEYS = 2048 /* far above any adapter's; the rest of a longer table is left alone */
};

/* 0 for an external port that cannot filter. */
uint16_t sm_pkeys_capacity(const struct fabric *fabric, fabric_port_id port);
/* The switch port that faces a host or router, or FABRIC_NONE. */
fabric_port_id sm_pkeys_gate(const struct fabric *fabric, fabric_port_id port);
/* Whether it is an end port that answers and has a LID. */
bool sm_pkeys_are_writable(const struct sm_pass *pass, fabric_port_id port);

/* Reads the table unless it is known. While it is open the model does not call it known, should
 * the sweep be cut short; 'pkeys_sound' says that it is open and that no request has failed. */
void sm_pkeys_open(struct sm_pass *pass, fabric_port_id id);
/* Copies an open table into 'keys', which has room for SM_MOST_PKEYS, and returns its size. */
size_t sm_pkeys_held(const struct sm_pass *pass, fabric_port_id port, uint16_t *keys);
/* Whether the config's default partition is one that ports hold. */
bool sm_pkeys_have_default(const struct sm_pass *pass);
/* Sends the blocks that differ. */
void sm_pkeys_write(struct sm_pass *pass, fabric_port_id port, const uint16_t *wanted);
/* Closes all, once their requests are over. */
void sm_pkeys_close(struct sm_pass *pass);

/* What the config gives the port, with the SM on the local port of 'fabric'. */
void sm_pkeys_wanted(const struct sm_pass *pass, const struct fabric *fabric, fabric_port_id port,
                     struct policy_port_keys *keys);

#endif
