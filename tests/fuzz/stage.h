/* tests/fuzz/stage.h - the small simulated fabric of the targets that need a running manager. */
#ifndef FM_TESTS_FUZZ_STAGE_H
#define FM_TESTS_FUZZ_STAGE_H

#include "tests/fuzz/fuzz.h"
#include "tests/support/registrant.h"

enum {
    FUZZ_FAMILIES = 2
};

/* Two switches with the hosts "a" to "d". Family 0 is InfiniBand, and 1 Omni-Path. */
struct rig *fuzz_stage(unsigned family);
/* Takes a length of two bytes, and that many bytes as a MAD. */
void fuzz_deliver(struct mai *mai, const struct ib_address *from, struct fuzz_input *input);

#endif
