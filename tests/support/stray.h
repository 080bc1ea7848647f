/* tests/support/stray.h - an SM of another make that somebody has started on a host. It stands by,
 * and only counts how often it is handed the subnet. */
#ifndef FM_TESTS_SUPPORT_STRAY_H
#define FM_TESTS_SUPPORT_STRAY_H

#include "tests/support/rig.h"

struct stray {
    struct rig *rig;
    struct sim_client *client;
    struct ib_sm_info info;
    unsigned handovers;
};

/* A rig has one at most. Stopping accepts NULL. */
struct stray *stray_start(struct rig *rig, const char *node, uint8_t priority);
void stray_stop(struct stray *stray);

/* For the rig. */
void stray_answer(struct stray *stray);

#endif
