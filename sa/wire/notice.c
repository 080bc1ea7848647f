#include "sa/wire/notice.h"

#include "cs/alloc.h"
#include "opa/wire.h"

#include <string.h>

enum {
    COMMON_SIZE = 6,
    IB_TRAP_SIZE = 64,
    IB_TRAP_M_KEY = IB_BYTES(24, 8),
    OPA_ISSUER_AT = 16,
    OPA_DETAILS_AT = 32,
};

_Static_assert((int)SA_OPA_NOTICE_SIZE == OPA_NOTICE_SIZE, "a whole Notice is kept");

/* Where each detail of the traps from 'first' to 'last' lies in the two formats. */
static const struct detail {
    uint16_t first;
    uint16_t last;
    ib_field opa;
    ib_field ib;
} details[] = {
    {128, 128, OPA_TRAP_LID, IB_BYTES(10, 2)},
    {129, 144, OPA_TRAP_LID, IB_BYTES(12, 2)},
    {129, 131, OPA_TRAP_PORT, IB_BYTES(14, 1)},
    {144, 144, OPA_TRAP144_CAPABILITIES, IB_TRAP144_CAPABILITIES},
    {144, 144, OPA_TRAP144_NEW_DESCRIPTION, IB_TRAP144_HAS_FLAGS},
    {144, 144, OPA_TRAP144_NEW_DESCRIPTION, IB_BITS(21, 7, 1)},
    {145, 145, OPA_TRAP145_LID, IB_BYTES(12, 2)},
    {145, 145, OPA_TRAP145_GUID, IB_BYTES(16, 8)},
    {256, 258, OPA_TRAP_LID, IB_BYTES(12, 2)},
    {256, 256, OPA_TRAP256_METHOD, IB_BYTES(16, 1)},
    {256, 256, OPA_TRAP256_ATTRIBUTE, IB_BYTES(18, 2)},
    {256, 256, OPA_TRAP256_MODIFIER, IB_BYTES(20, 4)},
    {257, 258, OPA_TRAP257_DLID, IB_BYTES(14, 2)},
    {257, 258, OPA_TRAP257_KEY, IB_BYTES(16, 4)},
};

struct sa_notice sa_notice_about(uint16_t trap, const uint8_t gid[SA_GID_SIZE], uint16_t issuer)
{
    struct sa_notice notice = {0};

    ib_put(notice.ib, IB_NOTICE_GENERIC, true);
    ib_put(notice.ib, IB_NOTICE_TYPE, SA_NOTICE_OF_SUBNET_MANAGEMENT);
    ib_put(notice.ib, IB_NOTICE_PRODUCER, SA_NOTICE_FROM_CLASS_MANAGER);
    ib_put(notice.ib, IB_NOTICE_TRAP, trap);
    ib_put(notice.ib, IB_NOTICE_ISSUER_LID, issuer);
    memcpy(notice.ib + SA_NOTICE_SUBJECT_AT, gid, SA_GID_SIZE);

    memcpy(notice.opa, notice.ib, COMMON_SIZE);
    ib_put(notice.opa, OPA_NOTICE_ISSUER_LID, issuer);
    memcpy(notice.opa + OPA_DETAILS_AT, gid, SA_GID_SIZE);
    return notice;
}

/* The key that a port refused may be one of ours. */
static bool shows_m_key(const uint8_t *data)
{
    return ib_get(data, IB_NOTICE_GENERIC) && ib_get(data, IB_NOTICE_TRAP) == UMAD_SM_BAD_MKEY_TRAP;
}

static struct sa_notice of_opa_trap(const uint8_t *data)
{
    struct sa_notice notice = {0};
    uint64_t trap = ib_get(data, IB_NOTICE_GENERIC) ? ib_get(data, IB_NOTICE_TRAP) : 0;

    memcpy(notice.opa, data, sizeof(notice.opa));
    memcpy(notice.ib, data, COMMON_SIZE);
    ib_put(notice.ib, IB_NOTICE_ISSUER_LID,
           CS_MIN(ib_get(data, OPA_NOTICE_ISSUER_LID), IB_PERMISSIVE_LID));
    for (const struct detail *detail = details; detail < details + CS_COUNT(details); detail++) {
        if (trap >= detail->first && trap <= detail->last)
            ib_put(notice.ib, detail->ib, ib_get(data, detail->opa));
    }
    if (shows_m_key(data))
        ib_put(notice.opa, OPA_TRAP256_M_KEY, 0);
    return notice;
}

struct sa_notice sa_notice_of_trap(const struct ib_family *family, const uint8_t *data)
{
    struct sa_notice notice = {0};

    if (family->base_version == OPA_BASE_VERSION)
        return of_opa_trap(data);
    memcpy(notice.ib, data, IB_TRAP_SIZE);
    if (shows_m_key(data))
        ib_put(notice.ib, IB_TRAP_M_KEY, 0);
    return notice;
}

void sa_notice_sign(struct sa_notice *notice, uint64_t prefix, uint64_t guid)
{
    ib_put(notice->ib + SA_NOTICE_ISSUER_AT, SA_GID_PREFIX, prefix);
    ib_put(notice->ib + SA_NOTICE_ISSUER_AT, SA_GID_GUID, guid);
    memcpy(notice->opa + OPA_ISSUER_AT, notice->ib + SA_NOTICE_ISSUER_AT, SA_GID_SIZE);
}

void sa_notice_frame(const struct sa_notice *notice, bool opa, uint8_t mad[IB_MAD_SIZE])
{
    size_t size = opa ? sizeof(notice->opa) : sizeof(notice->ib);

    ib_put(mad, IB_MAD_BASE_VERSION, opa ? OPA_BASE_VERSION : UMAD_BASE_VERSION);
    ib_put(mad, IB_MAD_CLASS, UMAD_CLASS_SUBN_ADM);
    ib_put(mad, IB_MAD_CLASS_VERSION, opa ? OPA_CLASS_VERSION : UMAD_SA_CLASS_VERSION);
    ib_put(mad, IB_MAD_METHOD, UMAD_METHOD_REPORT);
    ib_put(mad, IB_MAD_ATTRIBUTE, UMAD_ATTR_NOTICE);
    ib_put(mad, IB_SA_ATTRIBUTE_OFFSET, size / SA_RECORD_ALIGNMENT);
    memcpy(mad + IB_SA_DATA, opa ? notice->opa : notice->ib, size);
}
