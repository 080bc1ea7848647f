/* ib/pma.h - how one fabric family asks a node's performance agent for its port counters. */
#ifndef FM_IB_PMA_H
#define FM_IB_PMA_H

#include "fabric/attributes.h"
#include "ib/mad.h"

enum ib_pma_ability {
    IB_PMA_NARROW = 1 << 0, /* some counters can be read only in short fields */
    IB_PMA_WIDE = 1 << 1,
    IB_PMA_WAITS = 1 << 2, /* among the short ones */
};

enum ib_pma_question {
    IB_PMA_CLASS_PORT_INFO,
    IB_PMA_READ_NARROW,
    IB_PMA_READ_WIDE,
    IB_PMA_CLEAR_NARROW,
};

struct ib_pma_query {
    enum ib_pma_question question;
    uint8_t port;
    unsigned abilities;
    unsigned counters; /* those to clear */
};

struct ib_pma {
    /* Writes the request into 'mad', which holds IB_MAD_MAX bytes, and returns its length. */
    size_t (*frame)(uint8_t *mad, const struct ib_pma_query *query, uint32_t tid);
    /* These two take a reply with a good status. The second adds to 'reading'; it is false if the
     * reply is short or about another port. */
    unsigned (*read_capabilities)(const struct ib_mad *reply);
    bool (*read_counters)(const struct ib_mad *reply, const struct ib_pma_query *query,
                          struct fabric_reading *reading);
};

extern const struct ib_pma ib_infiniband_pma;

/* Takes a 64-bit counter in place of a short one. 'unit' is the bytes of one count of data. */
void ib_pma_take_wide(struct fabric_reading *reading, enum fabric_counter counter, uint64_t value,
                      unsigned unit);

#endif
