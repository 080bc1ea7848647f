/* import/import.h - OpenSM's or opa-fm's files to an fm.xml; see docs/operate/migration.md. */
#ifndef FM_IMPORT_IMPORT_H
#define FM_IMPORT_IMPORT_H

#include "cs/error.h"

#include <stddef.h>

enum {
    IMPORT_LARGEST_FILE = 16 << 20
};

struct import_file {
    const char *name;
    const char *bytes;
    size_t size;
    const char *format; /* set by import_files() */
};

enum import_verdict {
    IMPORT_TO_DO,   /* the administrator must do something */
    IMPORT_CHANGED, /* carried over, but not to the letter */
    IMPORT_DROPPED,
    IMPORT_UNKNOWN, /* dropped, and it may be a default of the vendor's */
    IMPORT_VERDICTS,
};

/* Its texts are safe to print, and hold no secret. */
struct import_note {
    enum import_verdict verdict;
    char *file;
    long line; /* 0 for the file as a whole */
    char *setting;
    char *reason;
};

struct import_result {
    char *xml;
    struct import_note *notes;
    size_t note_count;
};

/* 'instance' names one <Fm> of an opafm.xml; NULL for the first that starts. The result is a valid
 * config. On failure there is nothing to release. */
bool import_files(struct import_file *files, size_t count, const char *instance,
                  struct import_result *result, struct cs_error *error);
void import_result_release(struct import_result *result);

#endif
