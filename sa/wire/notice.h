/* sa/wire/notice.h - a Notice, in the formats of both families. Hosts on Omni-Path subscribe in
 * either, and get their Reports in that one. */
#ifndef FM_SA_WIRE_NOTICE_H
#define FM_SA_WIRE_NOTICE_H

#include "ib/family.h"
#include "sa/wire/wire.h"

struct sa_notice {
    uint8_t ib[SA_NOTICE_SIZE]; /* InfiniBand's, by which subscriptions are matched */
    uint8_t opa[SA_OPA_NOTICE_SIZE];
};

/* A Notice that the SA issues about a port or a group: traps 64 to 67. */
struct sa_notice sa_notice_about(uint16_t trap, const uint8_t gid[SA_GID_SIZE], uint16_t issuer);
/* From the data of a trap that a node of that family sent. */
struct sa_notice sa_notice_of_trap(const struct ib_family *family, const uint8_t *data);
void sa_notice_sign(struct sa_notice *notice, uint64_t prefix, uint64_t guid);

/* Fills in all of a Report but its transaction id. 'mad' is zeroed. */
void sa_notice_frame(const struct sa_notice *notice, bool opa, uint8_t mad[IB_MAD_SIZE]);

#endif
