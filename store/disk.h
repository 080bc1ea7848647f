/* store/disk.h - keeps a store in a state directory, from a thread of its own.
 * A disk that fails or a file that is damaged is logged and worked around, never fatal. */
#ifndef FM_STORE_DISK_H
#define FM_STORE_DISK_H

#include "cs/error.h"
#include "cs/log.h"
#include "store/store.h"

struct store_disk;

/* Fills 'store' from the directory, which it makes if need be. NULL only if another process has
 * the directory, or a later fm has written the file. It logs from its own thread too. */
struct store_disk *store_disk_open(struct store *store, const char *directory,
                                   const struct cs_log *log, struct cs_error *error);
/* Writes what is left. Accepts NULL. */
void store_disk_close(struct store_disk *disk);

/* False while changes are not being saved; 'trouble' then says why. Safe from any thread. */
bool store_disk_is_sound(struct store_disk *disk, struct cs_error *trouble);

#endif
