/* cs/hostlist.h - lists of names as cluster tools write them: login,node[01-04,07]. */
#ifndef FM_CS_HOSTLIST_H
#define FM_CS_HOSTLIST_H

#include <stdio.h>

/* Sorts 'names', and writes each once. They must hold no comma or bracket. */
void cs_hostlist_write(const char **names, size_t count, FILE *out);

#endif
