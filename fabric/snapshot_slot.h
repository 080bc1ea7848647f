/* fabric/snapshot_slot.h - where one thread puts the latest snapshot of a fabric, for others to
 * take. */
#ifndef FM_FABRIC_SNAPSHOT_SLOT_H
#define FM_FABRIC_SNAPSHOT_SLOT_H

#include "fabric/fabric.h"

struct fabric_snapshot_slot;

struct fabric_snapshot_slot *fabric_snapshot_slot_create(void);
void fabric_snapshot_slot_destroy(struct fabric_snapshot_slot *slot);
/* Shares 'snapshot' in place of the last one. NULL empties the slot. */
void fabric_snapshot_slot_put(struct fabric_snapshot_slot *slot, struct fabric *snapshot);
/* The latest snapshot, for the caller to release, or NULL. */
struct fabric *fabric_snapshot_slot_get(struct fabric_snapshot_slot *slot);

#endif
