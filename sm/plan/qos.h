/* sm/plan/qos.h - how service classes and routing lanes share one link's VLs. Pure.
 *
 * Class i has the VLs from i x lanes on. A link with too few gives each class one, and where even
 * that does not fit, classes share. Only links between switches need the lanes.
 *
 * In a family that relabels, a map does not turn an SL into a VL but one label into another, and a
 * label's VL is its number, modulo the link's VLs. The label is the SL's, except between switches
 * when there are several lanes: there it is the VL as above. A link has only the VLs that its
 * labels need, since a host divides its send engines among all that it has. */
#ifndef FM_SM_PLAN_QOS_H
#define FM_SM_PLAN_QOS_H

#include "config/config.h"
#include "fabric/blocks.h"

/* Which label each SL has on hosts. A live host keeps the map that an earlier SM or config gave it,
 * so the rest of the fabric follows the live hosts. A new SL gets the lowest free label: a host
 * picks a VL's send engines by the VL's number modulo the count of its VLs, so with a gap two VLs
 * would share theirs. */
struct sm_labels {
    uint16_t sls;              /* that the config uses */
    uint8_t of_sl[FABRIC_SLS]; /* for each of those */
    uint32_t on_hosts;         /* a bit for each label that a live host may send */
};

/* How many live hosts give each SL each label. */
struct sm_label_counts {
    uint32_t hosts[FABRIC_SLS][FABRIC_SLS];
};

/* Fills 'of_sl', with no label twice. Returns how many of the counted entries differ from it. */
unsigned sm_labels_choose(struct sm_labels *labels, const struct sm_label_counts *counts);
uint32_t sm_labels_of_config(const struct sm_labels *labels);
/* SL 0 if none has the label. */
unsigned sm_labels_sl(const struct sm_labels *labels, unsigned label);

struct sm_qos {
    const struct config *config;
    unsigned lanes;
    unsigned vls;      /* of the link */
    uint16_t open_vls; /* that it has now, where the family relabels */
    bool relabels;
    bool is_trunk;
    const struct sm_labels *labels; /* only where the family relabels */
};

/* Whether the config puts any traffic on another SL or lane than the first. */
bool sm_qos_is_used(const struct config *config);
/* The VLs of a link that can be given a turn at this port. */
unsigned sm_qos_usable_vls(const struct fabric_port_info *port, unsigned vls);

/* A bit for each label that the link carries, and for each VL. */
uint32_t sm_qos_labels(struct sm_qos qos);
uint16_t sm_qos_open_vls(struct sm_qos qos);
unsigned sm_qos_vl(struct sm_qos qos, size_t class, unsigned lane);
struct fabric_lane_map sm_qos_lane_map(struct sm_qos qos, unsigned lane, bool from_trunk);
/* The low table, for a port that has room for 'capacity' entries. The high one stays empty. */
void sm_qos_arbitration(struct sm_qos qos, unsigned capacity, unsigned greatest_weight,
                        struct fabric_arbitration blocks[FABRIC_ARBITRATION_BLOCKS]);

#endif
