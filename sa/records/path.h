/* sa/records/path.h - the PathRecord between two given LIDs. Pure. */
#ifndef FM_SA_RECORDS_PATH_H
#define FM_SA_RECORDS_PATH_H

#include "sa/view.h"
#include "sa/wire/wire.h"

/* A PathRecord query, apart from its source and destination. */
struct sa_path_request {
    uint64_t components;
    uint8_t record[IB_PATH_RECORD_SIZE];
};

struct sa_path_end {
    fabric_port_id port;
    fabric_lid lid;
    uint64_t prefix; /* another subnet's if 'port' is the router that leads there */
    uint64_t guid;
};

struct sa_path_end sa_path_end_at(const struct sa_view *view, fabric_port_id port);

/* Fills a zeroed record. False if the two cannot talk, or no path matches the request. */
bool sa_make_path(const struct sa_view *view, const struct sa_path_request *wanted,
                  const struct sa_path_end *from, const struct sa_path_end *to, uint8_t *record);
/* The same for the path to a multicast group, which is given by its MCMemberRecord. */
bool sa_make_group_path(const struct sa_view *view, const struct sa_path_request *wanted,
                        const struct sa_path_end *from, const uint8_t *group, uint8_t *record);

#endif
