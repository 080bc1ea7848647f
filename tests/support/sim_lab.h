/* tests/support/sim_lab.h - a small simulated fabric that a test manages by hand.
 *
 *        H1 --1 S1 7==7 S2 1-- H3        S1 has a base port 0, S2 an enhanced one.
 *               2  8==8  2               H2 has two ports. H3's link is 4x DDR, MTU 2048.
 *               +-- H2 --+               The lab's client is on H1.
 */
#ifndef FM_TESTS_SUPPORT_SIM_LAB_H
#define FM_TESTS_SUPPORT_SIM_LAB_H

#include "ib/wire.h"
#include "sim/sim.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

enum {
    LAB_TIMEOUT_MS = 100,
    LAB_NO_ANSWER = -1,
    LAB_REFUSED = UMAD_STATUS_INVALID_ATTR_VALUE,
};

struct lab {
    struct sim *sim;
    struct sim_client *client;
    int directed, lid_routed; /* agents; the second also takes traps */
    fabric_port_id h1, h2a, h2b, h3, s1, s2;
    uint64_t m_key;
    uint32_t tid;
    uint8_t data[IB_SMP_DATA_SIZE]; /* what the next Set sends, and what the last response held */
};

/* Without junk, and with no port that turns Active by itself. 'text' is a dump or a shape. */
struct lab *lab_create(const char *text);
struct lab *lab_create_of_family(const char *text, bool omni_path);
void lab_destroy(struct lab *lab);

int lab_setup(void **state);
/* The same, but with LIDs and shortest routes planted, and every link Active. */
int lab_setup_running(void **state);
int lab_teardown(void **state);
#define LAB_TEST(test) cmocka_unit_test_setup_teardown(test, lab_setup, lab_teardown)
#define RUNNING_LAB_TEST(test) \
    cmocka_unit_test_setup_teardown(test, lab_setup_running, lab_teardown)

void lab_find_standard_ports(struct lab *lab);
void lab_plant_lids_and_routes(struct lab *lab);
void lab_plant_running_fabric(struct lab *lab);
fabric_port_id lab_port(const struct lab *lab, const char *node, unsigned number);
fabric_node_id lab_node(const struct lab *lab, fabric_port_id port);
uint64_t lab_field(const struct lab *lab, fabric_port_id port, ib_field field);
void lab_plant(const struct lab *lab, fabric_port_id port, ib_field field, uint64_t value);
uint16_t lab_lid(const struct lab *lab, fabric_port_id port);
void lab_wait(const struct lab *lab, cs_time time);

void lab_header(struct lab *lab, uint8_t *mad, uint8_t mgmt_class, uint8_t method,
                uint16_t attribute);
/* A directed SMP by a shortest route to the end port of 'to', holding 'data'. */
void lab_build(struct lab *lab, uint8_t *mad, uint8_t method, fabric_port_id to, uint16_t attribute,
               uint32_t modifier);
/* Sends it once, and returns what sim_send() does. */
int lab_post(const struct lab *lab, const uint8_t *mad);
/* Runs until the client has a message, for the caller to free; NULL after 10 s without one. */
struct sim_message *lab_await(const struct lab *lab, struct sim_client *client);
/* The same for the lab's own client, passing over traps. */
struct sim_message *lab_await_response(const struct lab *lab);

/* Each returns the response's status, or LAB_NO_ANSWER. */
int lab_exchange(struct lab *lab, const uint8_t *mad);
int lab_get(struct lab *lab, fabric_port_id to, uint16_t attribute, uint32_t modifier);
int lab_set(struct lab *lab, fabric_port_id to, uint16_t attribute, uint32_t modifier);
int lab_get_by_lid(struct lab *lab, uint16_t lid, uint16_t attribute);
/* Reads PortInfo into 'data', and makes of it a valid Set that changes nothing that matters. */
void lab_edit_port(struct lab *lab, fabric_port_id port);
int lab_write_port(struct lab *lab, fabric_port_id port);
int lab_set_port(struct lab *lab, fabric_port_id port, ib_field field, uint64_t value);

/* Asserts that this rule, and no other, has been broken; and forgets it. */
void lab_expect_rule(const struct lab *lab, enum sim_rule rule);
void lab_expect_no_rule(const struct lab *lab);
void lab_expect_drop(const struct lab *lab, enum sim_drop reason);

/* An agent for the SA's class, which serves Get, Set and GetTable if 'serves'. */
int lab_sa_agent(struct sim_client *client, bool serves, bool rmpp);

#endif
