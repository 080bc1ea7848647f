/* tests/support/build.h - small fabrics, cabled by hand. */
#ifndef FM_TESTS_SUPPORT_BUILD_H
#define FM_TESTS_SUPPORT_BUILD_H

#include "fabric/fabric.h"

/* Each node gets a GUID of its own; a host's port n gets that GUID plus n. */
fabric_node_id add_switch(struct fabric *fabric, const char *name, unsigned ports);
fabric_node_id add_host(struct fabric *fabric, const char *name, unsigned ports);
/* A node with the same GUIDs as 'original'. */
fabric_node_id add_twin(struct fabric *fabric, const char *name, fabric_node_id original);

/* Fails the test if there is no such node or port. */
fabric_node_id node_named(const struct fabric *fabric, const char *name);
fabric_port_id port_named(const struct fabric *fabric, const char *name, unsigned number);

void cable(struct fabric *fabric, const char *a, unsigned a_port, const char *b, unsigned b_port);

/* See sim_generate(). */
struct fabric *generate(const char *shape, uint64_t seed, double cut_percent);
/* Switches "left" and "right" of 8 ports, joined by their ports 7 and 8. Hosts "a" and "b" are on
 * ports 1 and 2 of the left one, "c" and "d" on those of the right. */
struct fabric *two_switches(void);

#endif
