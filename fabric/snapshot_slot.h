/* fabric/snapshot_slot.h - where one thread puts the latest snapshot of a fabric, for others to
 * take. */
#ifndef FM_FABRIC_SNAPSHOT_SLOT_H
#define FM_FABRIC_SNAPSHOT_SLOT_H

#include "fabric/fabric.h"

struct fabric_shelf;

struct fabric_shelf *fabric_shelf_create(void);
void fabric_shelf_destroy(struct fabric_shelf *shelf);
/* Shares 'snapshot' in place of the last one. NULL empties the shelf. */
void fabric_shelf_put(struct fabric_shelf *shelf, struct fabric *snapshot);
/* The latest snapshot, for the caller to release, or NULL. */
struct fabric *fabric_shelf_get(struct fabric_shelf *shelf);

#endif
