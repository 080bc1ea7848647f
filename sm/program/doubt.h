/* sm/program/doubt.h - while another master may have had a later policy, this one's holds only for
 * the ports that were found live with the keys that it gives them. Others keep theirs, and gain
 * none.
 */
#ifndef FM_SM_PROGRAM_DOUBT_H
#define FM_SM_PROGRAM_DOUBT_H

#include "sm/program/pkeys.h"

/* Holds a new doubt against the live ports. Call it once their tables are read. */
void sm_doubt_check(struct sm_pass *pass);

enum sm_grant {
    SM_GRANTED,
    SM_AS_WANTED, /* so far: the port has all that the policy gives it */
    SM_WITHHELD,
};

/* Unless they are granted, replaces 'keys' by those that the port may keep. */
enum sm_grant sm_doubt_review(struct sm_pass *pass, fabric_port_id port,
                              struct policy_port_keys *keys);
void sm_doubt_report(struct sm_pass *pass, unsigned withheld, fabric_port_id example);

#endif
