/* fabric/format/export.h - a fabric in the formats of other programs. Callers check 'out' for
 * errors. */
#ifndef FM_FABRIC_FORMAT_EXPORT_H
#define FM_FABRIC_FORMAT_EXPORT_H

#include "fabric/fabric.h"

#include <stdio.h>

void fabric_export_graphviz(const struct fabric *fabric, FILE *out);

/* topology.conf, for Slurm's topology/tree. Returns how many hosts have no name but their GUID. */
size_t fabric_export_slurm(const struct fabric *fabric, FILE *out);

#endif
