/* sm/discover/trust.h - what discovery may take from the last model instead of asking the fabric.
 *
 * Only a master makes a link Active, so one that is still Active has the same two ends. A switch
 * whose change flag is clear has the same ports. Every switch is asked for that flag before any
 * request goes through it, so a lost trap hides nothing and no request runs into a cut. */
#ifndef FM_SM_DISCOVER_TRUST_H
#define FM_SM_DISCOVER_TRUST_H

#include "sm/sweep/pass.h"

/* Decides whether this sweep is incremental. If it is not, nothing below is trusted. */
void sm_trust_begin(struct sm_pass *pass);
/* Whether the node behind the port is the same as before, without asking it. */
bool sm_trust_link(const struct sm_pass *pass, fabric_port_id port);
/* For a node behind such a link: whether it gave no cause to read it again. */
bool sm_trust_node(const struct sm_pass *pass, fabric_node_id node);
/* Whether the SwitchInfo just read shows no sign of a change. */
bool sm_trust_switch(const struct sm_pass *pass, fabric_node_id node);
/* For a port of a trusted node: copies it, unless it is one that has to be asked. */
bool sm_trust_port(struct sm_pass *pass, fabric_port_id port);
/* Marks the nodes of which this sweep's model may be out of date, before it is kept. */
void sm_trust_end(struct sm_pass *pass);

#endif
