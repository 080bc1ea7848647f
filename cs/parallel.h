/* cs/parallel.h - spreads independent pieces of one computation over the cores. */
#ifndef FM_CS_PARALLEL_H
#define FM_CS_PARALLEL_H

#include <stdint.h>

enum {
    CS_MOST_WORKERS = 16
};

/* How many workers are worth starting for about this many simple steps. */
unsigned cs_workers_for(uint64_t steps);

/* Calls 'work' once for each piece, and returns when all are done. The calling thread is worker 0.
 * Which worker gets a piece is left to chance, so results must not depend on it. */
void cs_parallel(unsigned workers, uint32_t pieces,
                 void (*work)(void *context, unsigned worker, uint32_t piece), void *context);

#endif
