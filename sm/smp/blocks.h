/* sm/smp/blocks.h - reads and writes one block of a table in fabric/blocks.h. A block that is being
 * written is unknown to the model until the reply confirms it. */
#ifndef FM_SM_SMP_BLOCKS_H
#define FM_SM_SMP_BLOCKS_H

#include "sm/sweep/pass.h"

struct sm_block {
    enum fabric_table_kind kind;
    fabric_port_id port; /* the exit for a lane map, and port 0 for an MFT */
    uint32_t number;     /* as for struct ib_smp */
};

size_t sm_block_size(enum fabric_table_kind kind);
/* NULL if it is not known. */
const void *sm_block_known(const struct sm_pass *pass, struct sm_block block);
bool sm_block_holds(const struct sm_pass *pass, struct sm_block block, const void *wanted);
/* Whether its node may still be asked: it answers, and no request for that table has failed. */
bool sm_block_is_reachable(const struct sm_pass *pass, struct sm_block block);

/* These return whether they sent anything: not if it is known, or already right, or unreachable. */
bool sm_block_read(struct sm_pass *pass, struct sm_block block);
bool sm_block_write(struct sm_pass *pass, struct sm_block block, const void *wanted);

#endif
