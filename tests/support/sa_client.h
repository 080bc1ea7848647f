/* tests/support/sa_client.h - a program on a simulated host that puts questions to the SA. */
#ifndef FM_TESTS_SUPPORT_SA_CLIENT_H
#define FM_TESTS_SUPPORT_SA_CLIENT_H

#include "sa/wire/wire.h"
#include "tests/support/rig.h"

#define SA_TRUSTED_KEY UINT64_C(1) /* unless the key file has another */

enum {
    CALL_NO_RESOURCES = 0x0100,
    CALL_INVALID = 0x0200,
    CALL_NO_RECORDS = 0x0300,
    CALL_TOO_MANY = 0x0400,
    CALL_INVALID_GID = 0x0500,
    CALL_TOO_FEW_COMPONENTS = 0x0600,
    CALL_DENIED = 0x0700,
    CALL_NO_REPLY = 0xffff,

    SA_CLIENT_QP = 100, /* and the next for a wide client */

    GET = UMAD_METHOD_GET,
    SET = UMAD_METHOD_SET,
    GET_TABLE = UMAD_SA_METHOD_GET_TABLE,
    DELETE = UMAD_SA_METHOD_DELETE,
};

struct sa_client {
    struct rig *rig;
    fabric_port_id port;
    struct sim_client *qp; /* closed with the rig */
    int agent;
    uint32_t tid;
    bool wide; /* it asks in Omni-Path's own format */

    /* For the next calls. */
    bool names_rmpp; /* gives RMPP's version and type, though not its Active flag */
    uint64_t key;
    uint32_t modifier;
    uint16_t pkey_index;
    uint16_t attribute_offset;
    uint8_t wanted[IB_MAD_SIZE - IB_SA_DATA];

    /* Of the last reply. */
    uint8_t reply[IB_MAD_SIZE]; /* its start, whatever the status */
    size_t length;
    size_t count;
    size_t size;
    uint8_t records[1 << 16]; /* as many as fit */
};

/* On the node's first port, from a queue pair of its own, at which it also takes Reports. */
struct sa_client sa_client_on(struct rig *rig, const char *node);
struct sa_client sa_client_in_opa_format_on(struct rig *rig, const char *node);
/* Sends without waiting for the reply. */
void sa_client_send(struct sa_client *client, uint8_t method, uint16_t attribute,
                    uint64_t components);
/* Returns the status. */
uint16_t call(struct sa_client *client, uint8_t method, uint16_t attribute, uint64_t components);
/* The number of records that a GetTable gives, which must succeed. */
size_t count_records_or_fail(struct sa_client *client, uint16_t attribute, uint64_t components);
/* Answers the next Report and copies its Notice. False if none comes within 'patience'. */
bool take_report(struct sa_client *client, cs_time patience, uint8_t notice[SA_TRAP_SIZE]);

uint64_t guid_of(const struct rig *rig, const char *node);
uint16_t lid_of(struct rig *rig, const char *node);
uint64_t sa_counted(const struct rig *rig, const char *outcome);

#endif
