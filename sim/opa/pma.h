/* sim/opa/pma.h - Omni-Path's performance agent. Counters of single VLs read 0. */
#ifndef FM_SIM_OPA_PMA_H
#define FM_SIM_OPA_PMA_H

#include "sim/model/pma.h"

uint16_t sim_opa_serve_pma(struct sim *sim, struct sim_packet *packet);

#endif
