/* sm/plan/labels.h - which label each SL has on hosts, in a family that relabels (see
 * sm/plan/qos.h). Pure.
 *
 * A live host keeps the map that an earlier SM or config gave it, so the rest of the fabric follows
 * the live hosts. A new SL gets the lowest free label: a host picks a VL's send engines by the VL's
 * number modulo the count of its VLs, so with a gap two VLs would share theirs. */
#ifndef FM_SM_PLAN_LABELS_H
#define FM_SM_PLAN_LABELS_H

#include "fabric/blocks.h"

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

#endif
