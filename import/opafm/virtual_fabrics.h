/* import/opafm/virtual_fabrics.h - the virtual fabrics of opafm.xml that are enabled. */
#ifndef FM_IMPORT_OPAFM_VIRTUAL_FABRICS_H
#define FM_IMPORT_OPAFM_VIRTUAL_FABRICS_H

#include "import/opafm/opafm.h"

/* Each number is POLICY_UNSET while it is not known. */
struct opafm_fabric {
    const xmlNode *node;
    const char *name;
    uint64_t pkey;
    struct import_words full; /* names of groups */
    struct import_words limited;
    struct opafm_traffic traffic;
    struct import_item limits; /* as a rule has them */

    const xmlNode *qos; /* what holds its QoS settings, which others may share; NULL for none */
    uint64_t sl;
    uint64_t multicast_sl;
    uint64_t share;
};

struct opafm_fabrics {
    struct opafm_fabric *items;
    size_t count;
};

#define OPAFM_EACH_FABRIC(fabric, fabrics)                  \
    for (struct opafm_fabric * (fabric) = (fabrics)->items; \
         (fabric) < (fabrics)->items + (fabrics)->count; (fabric)++)

/* Every fabric then has a P_Key and SLs. Release them also on failure. */
bool opafm_read_fabrics(struct opafm *opafm, struct opafm_fabrics *fabrics);
void opafm_fabrics_release(struct opafm_fabrics *fabrics);

bool opafm_read_multicast(struct opafm *opafm, const struct opafm_fabrics *fabrics,
                          struct import_multicast *multicast);

/* Leaves 'number' as it is if the child is not there. A unit after the number is ignored. */
bool opafm_read_number(const struct opafm *opafm, const xmlNode *parent, const char *name,
                       uint64_t most, uint64_t *number);

#endif
