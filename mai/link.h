/* mai/link.h - carries a management interface over a real port, with a receive thread for each of
 * the port's channels. The port can come and go; while there is none, sends fail.
 * Only the owner's thread may call these. */
#ifndef FM_MAI_LINK_H
#define FM_MAI_LINK_H

#include "ib/port.h"
#include "mai/mai.h"

struct mai_link;

/* Becomes the transport of 'mai'. */
struct mai_link *mai_link_create(struct mai *mai);
void mai_link_destroy(struct mai_link *link);

/* Shares 'port' and starts receiving. */
void mai_link_attach(struct mai_link *link, struct ib_port *port);
/* Clears IsSM, and receives until the port is quiet. From now on, only replies can be sent. */
void mai_link_drain(struct mai_link *link);
/* Drains the port and lets go of it, if there is one. */
void mai_link_detach(struct mai_link *link);

#endif
