/* sa/query.h - one query, as the handler of its attribute sees it. */
#ifndef FM_SA_QUERY_H
#define FM_SA_QUERY_H

#include "config/config.h"
#include "fabric/fabric.h"
#include "ib/wire.h"

#define SA_STATUS(name) (UMAD_SA_STATUS_##name << 8)

struct sa_query {
    const struct config *config;
    const struct fabric *fabric;
    fabric_port_id asker;
    uint64_t components; /* which fields of 'record' count */
    const uint8_t *record;
};

/* Each fills a zeroed record and returns the MAD status. */
uint16_t sa_class_port_info(const struct sa_query *query, uint8_t *record);
uint16_t sa_path_record(const struct sa_query *query, uint8_t *record);

static inline bool sa_asks_by(const struct sa_query *query, uint64_t components)
{
    return (query->components & components) == components;
}

#endif
