#include "tests/fuzz/stage.h"

struct rig *fuzz_stage(unsigned family)
{
    return rig_create_in(family ? &opa_omni_path : &ib_infiniband, two_switches(), 1);
}

void fuzz_deliver(struct mai *mai, const struct ib_address *from, struct fuzz_input *input)
{
    uint8_t bytes[IB_MAD_MAX];
    size_t length = fuzz_take_word(input) % (IB_MAD_MAX + 1);

    fuzz_take(input, bytes, length);

    struct ib_mad *mad = ib_mad_take(mai_buffers(mai), bytes, length);
    mad->from = *from;
    mai_deliver(mai, mad);
}
