/* sm/pkeys.h - reads and writes the P_Key table of an end port, or of a switch's external port. */
#ifndef FM_SM_PKEYS_H
#define FM_SM_PKEYS_H

#include "sm/pass.h"

enum {
    SM_MOST_PKEYS = 2048 /* far above any adapter's; the rest of a longer table is left alone */
};

/* 0 for an external port that cannot filter. */
uint16_t sm_pkeys_capacity(const struct fabric *fabric, fabric_port_id port);
/* Whether it is an end port that answers and has a LID. */
bool sm_pkeys_are_writable(const struct sm_pass *pass, fabric_port_id port);

/* Reads the table unless it is known. While it is open the model does not call it known, should
 * the sweep be cut short; 'pkeys_sound' says that it is open and that no request has failed. */
void sm_pkeys_open(struct sm_pass *pass, fabric_port_id id);
/* Sends the blocks that differ. */
void sm_pkeys_write(struct sm_pass *pass, fabric_port_id port, const uint16_t *wanted);
/* Closes all, once their requests are over. */
void sm_pkeys_close(struct sm_pass *pass);

#endif
