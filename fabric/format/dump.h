/* fabric/format/dump.h - fabrics in other programs' formats. That of ibnetdiscover, which ibsim's
 * files share, is read too, as people save it: with a banner, a prompt, CRLF or UTF-16. */
#ifndef FM_FABRIC_FORMAT_DUMP_H
#define FM_FABRIC_FORMAT_DUMP_H

#include "cs/error.h"
#include "fabric/fabric.h"

#include <stdio.h>

enum {
    FABRIC_DUMP_MAX_BYTES = 128 << 20,
    FABRIC_DUMP_MAX_PORTS = 2 << 20,
};

/* Fills in identities, descriptions, cables, widths, speeds, LIDs and LMCs; port states stay
 * unknown. 'local_port' is where the dump was taken, or else the first host with a cable.
 * NULL on failure, with the file, the line and the cause in 'error'. */
struct fabric *fabric_dump_load(const char *path, struct cs_error *error);
/* The same for bytes in memory. 'name' is for messages. */
struct fabric *fabric_dump_parse(const char *bytes, size_t size, const char *name,
                                 struct cs_error *error);

/* The callers of these three check 'out' for errors. */
void fabric_dump_write(const struct fabric *fabric, FILE *out);
void fabric_export_graphviz(const struct fabric *fabric, FILE *out);

/* topology.conf, for Slurm's topology/tree. Returns how many hosts have no name but their GUID. */
size_t fabric_export_slurm(const struct fabric *fabric, FILE *out);

#endif
