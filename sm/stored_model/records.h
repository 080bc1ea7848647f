/* sm/stored_model/records.h - the records that make up a stored model. */
#ifndef FM_SM_STORED_MODEL_RECORDS_H
#define FM_SM_STORED_MODEL_RECORDS_H

#include "sm/stored_model/stored_model.h"

#include <zstd.h>

/* ---- frames.c: values of any length, each a Zstandard frame in as many records as it needs ----
 */

struct sm_frames {
    struct store *store;
    ZSTD_CCtx *compressor;
    size_t work; /* done so far, counted in bytes */
};

void sm_frame_put(struct sm_frames *frames, enum store_kind kind, uint64_t name,
                  struct store_bytes value);
void sm_frame_remove(struct store *store, enum store_kind kind, uint64_t name);

/* False stops the visits. */
typedef bool sm_frame_visitor(void *context, uint64_t name, struct store_bytes value);
/* False if a frame is damaged, or a visit has failed. */
bool sm_frames_each(struct store *store, enum store_kind kind, sm_frame_visitor *visit,
                    void *context);

/* ---- nodes.c: a frame for each node, with its ports, cables and all tables but the LFT ---- */

void sm_node_put(struct sm_frames *frames, const struct ib_family *family,
                 const struct fabric *fabric, fabric_node_id id);
/* Whether the node's frame would be the same for both snapshots. */
bool sm_node_is_unchanged(const struct fabric *before, const struct fabric *fabric,
                          fabric_node_id id);
/* A switch's LFT drops everything. NULL if a frame is damaged. */
struct fabric *sm_nodes_read(struct store *store, const struct ib_family *family);

/* ---- lfts.c: a frame for each LFT block of each group of switches ----
 * A repair changes a few LIDs at many switches, and many LIDs at a few. Either is then few frames.
 */

struct sm_stored_lfts {
    struct sm_switch_group *groups;
    size_t count, room;
    struct cs_map places; /* by GUID */
    size_t first_free;    /* no earlier place is */
};

/* Switches of the fabric keep the places that an earlier master gave them. */
void sm_stored_lfts_begin(struct sm_stored_lfts *lfts, struct store *store,
                          const struct fabric *fabric);
void sm_stored_lfts_free(struct sm_stored_lfts *lfts);
/* Notes the blocks that differ. 'before' may be NULL. */
void sm_stored_lfts_change(struct sm_stored_lfts *lfts, const struct fabric_node *node,
                           const struct fabric_lft *before);
void sm_stored_lfts_remove(struct sm_stored_lfts *lfts, uint64_t guid);
/* Stores those blocks until the frames' work reaches 'most'. Returns whether any may be left. */
bool sm_stored_lfts_put(struct sm_stored_lfts *lfts, struct sm_frames *frames,
                        const struct fabric *fabric, size_t most);
bool sm_stored_lfts_read(struct store *store, struct fabric *fabric);

#endif
