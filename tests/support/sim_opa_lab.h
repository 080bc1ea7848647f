/* tests/support/sim_opa_lab.h - a simulated Omni-Path fabric that a test manages by hand.
 * The standard one has the cables of tests/support/sim_lab.h, on 48-port switches. */
#ifndef FM_TESTS_SUPPORT_SIM_OPA_LAB_H
#define FM_TESTS_SUPPORT_SIM_OPA_LAB_H

#include "opa/wire.h"
#include "tests/support/sim_lab.h"

#define OPA_ONE (UINT32_C(1) << 24) /* a modifier's count of one port or block */

struct opa_lab {
    struct lab *lab; /* its agents and helpers for SMPs are of no use here */
    struct sim *sim;
    int directed, lid_routed;
    uint16_t pkey_index;
    uint8_t data[OPA_MAD_SIZE]; /* what the next request sends, and what the last response held */
    size_t sent;                /* bytes of it that a request carries; 0 for as many as fit */
    size_t received;            /* bytes of data in the last response */
};

struct opa_lab *opa_lab_create(const char *text);
void opa_lab_destroy(struct opa_lab *opa);
int opa_lab_setup(void **state);
/* The same, after opa_lab_bring_up(). */
int opa_lab_setup_running(void **state);
int opa_lab_teardown(void **state);
#define OPA_TEST(test) cmocka_unit_test_setup_teardown(test, opa_lab_setup, opa_lab_teardown)
#define RUNNING_OPA_TEST(test) \
    cmocka_unit_test_setup_teardown(test, opa_lab_setup_running, opa_lab_teardown)

/* Plants LIDs and shortest routes, and takes every port to Active by SMPs. */
void opa_lab_bring_up(struct opa_lab *opa);

/* A directed SMP by a shortest route to the end port of 'to'. Returns its length. */
size_t opa_build(struct opa_lab *opa, uint8_t *mad, uint8_t method, fabric_port_id to,
                 uint16_t attribute, uint32_t modifier);

/* Each returns the response's status, or LAB_NO_ANSWER. */
int opa_exchange(struct opa_lab *opa, const uint8_t *mad, size_t length, uint16_t lid);
int opa_get(struct opa_lab *opa, fabric_port_id to, uint16_t attribute, uint32_t modifier);
int opa_set(struct opa_lab *opa, fabric_port_id to, uint16_t attribute, uint32_t modifier);
/* These add the port's count and number to 'flags'. */
int opa_get_of(struct opa_lab *opa, fabric_port_id port, uint16_t attribute, uint32_t flags);
int opa_set_of(struct opa_lab *opa, fabric_port_id port, uint16_t attribute, uint32_t flags);
/* Reads PortInfo, and writes it back with one field changed and no change of state. */
int opa_set_port(struct opa_lab *opa, fabric_port_id port, ib_field field, uint64_t value);
int opa_set_states(struct opa_lab *opa, fabric_port_id port, unsigned logical, unsigned physical);
/* Gives VL 0 and VL 1 buffers, closes the rest, starts the port's configuration and arms it. */
int opa_arm(struct opa_lab *opa, fabric_port_id port);

uint64_t opa_port_field(struct opa_lab *opa, fabric_port_id port, ib_field field);
uint64_t opa_state_field(struct opa_lab *opa, fabric_port_id port, ib_field field);
/* Asserts that the status is a refusal, and that this rule alone has been broken. */
void opa_expect_refusal(const struct opa_lab *opa, int status, enum sim_rule rule);

#endif
