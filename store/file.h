/* store/file.h - the SQLite file that holds a store's records; see docs/internals/state.md. */
#ifndef FM_STORE_FILE_H
#define FM_STORE_FILE_H

#include "cs/error.h"
#include "store/follow.h"

enum store_file_outcome {
    STORE_FILE_OK,
    STORE_FILE_FAILED,  /* the disk's fault; it may work later */
    STORE_FILE_DAMAGED, /* or it is not ours at all */
    STORE_FILE_TOO_NEW,
};

struct store_file;

/* Makes the file, or brings its schema up to date. '*opened' is NULL on failure. */
enum store_file_outcome store_file_open(const char *path, struct store_file **opened,
                                        struct cs_error *error);
/* Accepts NULL. */
void store_file_close(struct store_file *file);

/* Puts the records into 'store'; on failure, those that came before it. */
enum store_file_outcome store_file_load(struct store_file *file, struct store *store,
                                        struct cs_error *error);
/* The same from a file that cannot be opened for writing, and that nobody else has open. */
enum store_file_outcome store_file_salvage(const char *path, struct store *store,
                                           struct cs_error *error);
/* Writes what waits, in one transaction. With 'afresh', that replaces all that was there.
 * After a failure the file can only be closed. */
enum store_file_outcome store_file_write(struct store_file *file, struct store_follower *changes,
                                         bool afresh, struct cs_error *error);

#endif
