/* tests/support/sim_rig.h - a small simulated fabric that a test manages by hand.
 *
 *        H1 --1 S1 7==7 S2 1-- H3        S1 has a base port 0, S2 an enhanced one.
 *               2  8==8  2               H2 has two ports. H3's link is 4x DDR, MTU 2048.
 *               +-- H2 --+               The rig's client is on H1.
 */
#ifndef FM_TESTS_SUPPORT_SIM_RIG_H
#define FM_TESTS_SUPPORT_SIM_RIG_H

#include "ib/wire.h"
#include "sim/sim.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    RIG_TIMEOUT_MS = 100,
    RIG_NO_ANSWER = -1,
    RIG_REFUSED = UMAD_STATUS_INVALID_ATTR_VALUE,
};

struct rig {
    struct sim *sim;
    struct sim_client *client;
    int directed, lid_routed; /* agents; the second also takes traps */
    fabric_port_id h1, h2a, h2b, h3, s1, s2;
    uint64_t m_key;
    uint32_t tid;
    uint8_t data[IB_SMP_DATA_SIZE]; /* what the next Set sends, and what the last response held */
};

/* Without junk, and with no port that turns Active by itself. 'text' is a dump or a shape. */
struct rig *rig_create(const char *text);
void rig_destroy(struct rig *rig);

int rig_setup(void **state);
/* The same, but with LIDs and shortest routes planted, and every link Active. */
int rig_setup_running(void **state);
int rig_teardown(void **state);
#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)
#define RUNNING_RIG_TEST(test) \
    cmocka_unit_test_setup_teardown(test, rig_setup_running, rig_teardown)

void rig_plant_running_fabric(struct rig *rig);
fabric_port_id rig_port(const struct rig *rig, const char *node, unsigned number);
fabric_node_id rig_node(const struct rig *rig, fabric_port_id port);
uint64_t rig_field(const struct rig *rig, fabric_port_id port, ib_field field);
void rig_plant(const struct rig *rig, fabric_port_id port, ib_field field, uint64_t value);
uint16_t rig_lid(const struct rig *rig, fabric_port_id port);
void rig_wait(const struct rig *rig, cs_time time);

void rig_header(struct rig *rig, uint8_t *mad, uint8_t mgmt_class, uint8_t method,
                uint16_t attribute);
/* A directed SMP by a shortest route to the end port of 'to', holding 'data'. */
void rig_build(struct rig *rig, uint8_t *mad, uint8_t method, fabric_port_id to, uint16_t attribute,
               uint32_t modifier);
/* Sends it once, and returns what sim_send() does. */
int rig_post(const struct rig *rig, const uint8_t *mad);
/* Runs until the client has a message, for the caller to free; NULL after 10 s without one. */
struct sim_message *rig_await(const struct rig *rig, struct sim_client *client);

/* Each returns the response's status, or RIG_NO_ANSWER. */
int rig_exchange(struct rig *rig, const uint8_t *mad);
int rig_get(struct rig *rig, fabric_port_id to, uint16_t attribute, uint32_t modifier);
int rig_set(struct rig *rig, fabric_port_id to, uint16_t attribute, uint32_t modifier);
int rig_get_by_lid(struct rig *rig, uint16_t lid, uint16_t attribute);
/* Reads PortInfo into 'data', and makes of it a valid Set that changes nothing that matters. */
void rig_edit_port(struct rig *rig, fabric_port_id port);
int rig_write_port(struct rig *rig, fabric_port_id port);
int rig_set_port(struct rig *rig, fabric_port_id port, ib_field field, uint64_t value);

/* Asserts that this rule, and no other, has been broken; and forgets it. */
void rig_expect_rule(const struct rig *rig, enum sim_rule rule);
void rig_expect_no_rule(const struct rig *rig);
void rig_expect_drop(const struct rig *rig, enum sim_drop reason);

/* An agent for the SA's class, which serves Get, Set and GetTable if 'serves'. */
int rig_sa_agent(struct sim_client *client, bool serves, bool rmpp);

#endif
