/* sm/stage/paths.h - makes sure that the requests of a narrow sweep reach the node that is meant. */
#ifndef FM_SM_STAGE_PATHS_H
#define FM_SM_STAGE_PATHS_H

#include "fabric/changes.h"

/* Starts zeroed. */
struct sm_paths {
    bool are_in_doubt; /* the last sweep was narrow */
};

#endif
