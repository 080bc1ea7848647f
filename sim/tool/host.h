/* sim/tool/host.h - the nodes on which programs run: their devices, files and port events. */
#ifndef FM_SIM_TOOL_HOST_H
#define FM_SIM_TOOL_HOST_H

#include "sim/tool/server.h"

/* Both also remove what an earlier server has left in the directory. */
void hosts_start(struct server *server);
void hosts_stop(struct server *server);
/* Rewrites the files of ports that have changed, and sends out their events. */
void hosts_refresh(struct server *server);

/* Makes the node ready for programs, if it is not. */
bool host_prepare(struct server *server, fabric_node_id node, struct cs_error *error);
/* Takes the adapter away from the node's programs, or gives it back. The link is not touched. */
bool host_set_present(struct server *server, fabric_node_id node, bool present,
                      struct cs_error *error);
/* Adds a RoCE device, which is Active and comes first by name, but has no subnet to manage. */
bool host_add_roce(struct server *server, fabric_node_id node, struct cs_error *error);

/* The port behind /dev/infiniband/umadINDEX, or FABRIC_NONE. The numbers are untrusted. */
fabric_port_id host_device_port(const struct server *server, uint32_t node, uint32_t index,
                                bool *ethernet);

#endif
