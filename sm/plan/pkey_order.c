/* Where a P_Key passes from some live ports to others, it is taken away before it is given.
 * Otherwise ports could talk for a moment that neither policy lets talk. */
#include "sm/plan/pkeys.h"

#include "cs/alloc.h"
#include "fabric/access.h"

#include <stdlib.h>

/* What happens to the memberships of a partition. */
enum {
    GAINED = 1,
    LOST = 2,
    PASSES = GAINED | LOST,
};

struct tables {
    const uint16_t *held, *wanted;
    size_t size; /* 0 for a port that is not live */
};

static struct tables tables_of(const struct fabric *fabric, const struct sm_pkey_change *change)
{
    bool is_live = fabric_port(fabric, change->port)->found_active;

    return (struct tables){fabric_pkeys(fabric, change->port), fabric_table_get(change->table, 0),
                           is_live ? fabric_pkey_count(fabric, change->port) : 0};
}

/* The partition of entry 'i' if 'keys' has a higher membership of it than 'others'; otherwise 0. */
static uint16_t surplus_at(const uint16_t *keys, const uint16_t *others, size_t size, size_t i)
{
    uint16_t base = keys[i] & FABRIC_PKEY_BASE;

    return keys[i] != others[i] && base &&
                   fabric_membership_in(keys, size, base) > fabric_membership_in(others, size, base)
               ? base
               : 0;
}

static uint16_t gain_at(struct tables tables, size_t i)
{
    return surplus_at(tables.wanted, tables.held, tables.size, i);
}

static uint16_t loss_at(struct tables tables, size_t i)
{
    return surplus_at(tables.held, tables.wanted, tables.size, i);
}

static void hold_back(struct sm_pkey_change *change, struct tables tables, const uint8_t *fates)
{
    bool loses = false;

    for (size_t i = 0; i < tables.size; i++) {
        change->waits |= fates[gain_at(tables, i)] == PASSES;
        loses |= fates[loss_at(tables, i)] == PASSES;
    }
    if (!change->waits || !loses)
        return;

    size_t bytes = tables.size * sizeof(uint16_t);
    fabric_table_put(&change->meanwhile, 0, tables.wanted, bytes);

    uint16_t *keys = fabric_table_edit(&change->meanwhile, 0, bytes);
    for (size_t i = 0; i < tables.size; i++) {
        if (fates[gain_at(tables, i)] == PASSES)
            keys[i] = (tables.held[i] ^ keys[i]) & FABRIC_PKEY_BASE ? 0 : tables.held[i];
    }
}

void sm_pkeys_put_in_order(const struct fabric *fabric, struct sm_pkey_plan *pkeys)
{
    if (pkeys->count < 2)
        return;

    uint8_t *fates = cs_alloc(FABRIC_PKEY_BASE + 1, 1);
    bool any_passes = false;

    for (size_t at = 0; at < pkeys->count; at++) {
        struct tables tables = tables_of(fabric, &pkeys->changes[at]);

        for (size_t i = 0; i < tables.size; i++) {
            uint16_t gain = gain_at(tables, i), loss = loss_at(tables, i);

            fates[gain] |= gain ? GAINED : 0;
            fates[loss] |= loss ? LOST : 0;
            any_passes |= fates[gain] == PASSES || fates[loss] == PASSES;
        }
    }
    for (size_t at = 0; any_passes && at < pkeys->count; at++)
        hold_back(&pkeys->changes[at], tables_of(fabric, &pkeys->changes[at]), fates);
    free(fates);
}
