#include "sa/membership.h"

/* The port's entry for the partition, the full one if it has both, or 0. */
static uint16_t entry_for(const struct fabric *fabric, fabric_port_id port, uint16_t pkey)
{
    const uint16_t *table = fabric_pkeys(fabric, port);
    uint16_t found = 0;

    for (unsigned i = 0; i < fabric->ports[port].pkey_count && !(found & FABRIC_PKEY_FULL); i++) {
        if (((table[i] ^ pkey) & FABRIC_PKEY_BASE) == 0)
            found = table[i];
    }
    return found;
}

bool sa_can_talk_in(const struct fabric *fabric, fabric_port_id a, fabric_port_id b, uint16_t pkey)
{
    if (!(pkey & FABRIC_PKEY_BASE) || !fabric->ports[a].pkeys_known ||
        !fabric->ports[b].pkeys_known)
        return false;

    uint16_t at_a = entry_for(fabric, a, pkey);
    uint16_t at_b = entry_for(fabric, b, pkey);
    return at_a && at_b && (a == b || ((at_a | at_b) & FABRIC_PKEY_FULL));
}

uint16_t sa_common_pkey(const struct fabric *fabric, fabric_port_id a, fabric_port_id b)
{
    const uint16_t *table = fabric_pkeys(fabric, a);

    for (unsigned i = 0; i < fabric->ports[a].pkey_count; i++) {
        if (sa_can_talk_in(fabric, a, b, table[i]))
            return table[i];
    }
    return 0;
}
