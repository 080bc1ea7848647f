/* fabric/census.h - how much of each thing a fabric has. */
#ifndef FM_FABRIC_CENSUS_H
#define FM_FABRIC_CENSUS_H

#include "fabric/fabric.h"

struct fabric_census {
    unsigned switches;
    unsigned hosts; /* ports in this subnet, so an adapter with two counts twice */
    unsigned routers;
    unsigned links;
    unsigned active_links;
};

/* All zero for NULL. */
struct fabric_census fabric_census(const struct fabric *fabric);

#endif
