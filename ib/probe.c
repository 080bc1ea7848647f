#include "ib/probe.h"

#include "ib/family.h"

#include <endian.h>

enum {
    WAIT_MS = 100,
    RETRIES = 3,
    LONGEST_WAIT_MS = 2 * WAIT_MS * (RETRIES + 1),
};

int ib_probe_base_version(int descriptor, uint16_t pkey_index, uint64_t m_key)
{
    const struct ib_smp question = {
        .method = UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_NODE_INFO, .m_key = m_key};
    _Alignas(ib_user_mad_t) uint8_t umad[sizeof(ib_user_mad_t) + IB_MAD_MAX] = {0};
    uint8_t *mad = umad_get_mad(umad);
    int length = (int)ib_infiniband.frame(mad, &question, 1);
    int agent =
        umad_register(descriptor, UMAD_CLASS_SUBN_DIRECTED_ROUTE, IB_SMP_CLASS_VERSION, 0, NULL);

    if (agent < 0)
        return -1;
    umad_get_mad_addr(umad)->lid = htobe16(IB_PERMISSIVE_LID);
    umad_set_pkey(umad, pkey_index);

    bool sent = umad_send(descriptor, agent, umad, length, WAIT_MS, RETRIES) >= 0;
    length = IB_MAD_MAX;
    bool answered = sent && umad_recv(descriptor, umad, &length, LONGEST_WAIT_MS) >= 0 &&
                    !umad_status(umad) && length > IB_SMP_DATA && !ib_get(mad, IB_SMP_STATUS);

    umad_unregister(descriptor, agent);
    return answered ? (int)ib_get(mad + IB_SMP_DATA, IB_NODE_BASE_VERSION) : 0;
}
