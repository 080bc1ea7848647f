/* sm/admission/flap.h - counts drops and traps, and holds out what has too many. One thread's. */
#ifndef FM_SM_ADMISSION_FLAP_H
#define FM_SM_ADMISSION_FLAP_H

#include "sm/admission/holds.h"

struct sm_flap;

struct sm_flap *sm_flap_create(struct sm_holds *holds);
void sm_flap_destroy(struct sm_flap *flap);

/* For a new master: takes the counts that the last one has stored. */
void sm_flap_recall(struct sm_flap *flap, cs_time now);

/* The port's link, as 'fabric' has it, has gone down. A second call for its epoch is ignored. */
void sm_flap_note_drop(struct sm_flap *flap, const struct fabric *fabric, fabric_port_id port,
                       cs_time now);
/* A trap tells of errors on the port. */
void sm_flap_note_errors(struct sm_flap *flap, const struct fabric *fabric, fabric_port_id port,
                         cs_time now);
/* For every trap. True while the LID sends a storm of them. 'fabric' may be NULL. */
bool sm_flap_note_trap(struct sm_flap *flap, const struct fabric *fabric, fabric_lid from,
                       cs_time now);
/* Forgets what the link, or the node of a port 0, has done so far. */
void sm_flap_pardon(struct sm_flap *flap, const struct fabric *fabric,
                    const struct fabric_concern *concern);

#endif
