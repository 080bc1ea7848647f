/* sm/discover/inherited.h - what another subnet manager has left in the hardware, and what fm
 * cannot manage there, in words. */
#ifndef FM_SM_DISCOVER_INHERITED_H
#define FM_SM_DISCOVER_INHERITED_H

#include "sm/sweep/pass.h"

/* An end port of a node that shows the fabric to have several planes, or FABRIC_NONE. */
fabric_port_id sm_find_planes(const struct fabric *fabric);
/* Whether any switch may be routing by itself. */
bool sm_has_adaptive_routing(const struct fabric *fabric);
/* Adds to the problems of a sweep that has discovered the fabric, wherever it has stopped. */
void sm_report_inherited(struct sm_pass *pass);

#endif
