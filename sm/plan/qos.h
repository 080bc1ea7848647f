/* sm/plan/qos.h - how service classes and routing lanes share one link's VLs. Pure.
 *
 * Class i has the VLs from i x lanes on. A link with too few gives each class one, and where even
 * that does not fit, classes share. Only links between switches need the lanes.
 *
 * In a family that has SCs, a map does not turn an SL into a VL but one SC into another, and an
 * SC's VL is its number, modulo the link's VLs. The SC is the SL's, except between switches
 * when there are several lanes: there it is the VL as above. A link has only the VLs that its
 * SCs need, since a host divides its send engines among all that it has. */
#ifndef FM_SM_PLAN_QOS_H
#define FM_SM_PLAN_QOS_H

#include "config/config.h"
#include "fabric/blocks.h"

/* Which SC each SL has on hosts. A live host keeps the map that an earlier SM or config gave it,
 * so the rest of the fabric follows the live hosts. A new SL gets the lowest free SC: a host
 * picks a VL's send engines by the VL's number modulo the count of its VLs, so with a gap two VLs
 * would share theirs. */
struct sm_scs {
    uint16_t sls;              /* that the config uses */
    uint8_t of_sl[FABRIC_SLS]; /* for each of those */
    uint32_t on_hosts;         /* a bit for each SC that a live host may send */
};

/* How many live hosts give each SL each SC. */
struct sm_sc_counts {
    uint32_t hosts[FABRIC_SLS][FABRIC_SLS];
};

/* Fills 'of_sl', with no SC twice. Returns how many of the counted entries differ from it. */
unsigned sm_scs_choose(struct sm_scs *scs, const struct sm_sc_counts *counts);
uint32_t sm_scs_of_config(const struct sm_scs *scs);
/* SL 0 if none has the SC. */
unsigned sm_scs_sl(const struct sm_scs *scs, unsigned sc);

struct sm_qos {
    const struct config *config;
    unsigned lanes;
    unsigned vls;      /* of the link */
    uint16_t open_vls; /* that it has now, where the family has SCs */
    bool has_scs;
    bool is_trunk;
    const struct sm_scs *scs; /* only where the family has SCs */
};

/* Whether the config puts any traffic on another SL or lane than the first. */
bool sm_qos_is_used(const struct config *config);
/* The VLs of a link that can be given a turn at this port. */
unsigned sm_qos_usable_vls(const struct fabric_port_info *port, unsigned vls);

/* A bit for each SC that the link carries, and for each VL. */
uint32_t sm_qos_scs(struct sm_qos qos);
uint16_t sm_qos_open_vls(struct sm_qos qos);
unsigned sm_qos_vl(struct sm_qos qos, size_t class, unsigned lane);
struct fabric_sl2vl sm_qos_sl2vl(struct sm_qos qos, unsigned lane, bool from_trunk);
/* The low table, for a port that has room for 'capacity' entries. The high one stays empty. */
void sm_qos_vl_arb(struct sm_qos qos, unsigned capacity, unsigned greatest_weight,
                   struct fabric_vl_arb blocks[FABRIC_VL_ARB_BLOCKS]);

#endif
