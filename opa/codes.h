/* opa/codes.h - Omni-Path's codes for MTUs, which continue InfiniBand's. */
#ifndef FM_OPA_CODES_H
#define FM_OPA_CODES_H

#include "ib/codes.h"
#include "opa/wire.h"

enum {
    OPA_MTU_8192 = 6,
    OPA_LARGE_MTU = 8192,
    OPA_LARGEST_MTU = 10240,
};

/* Decoding takes a code that is out of range as the nearest valid one; encoding rounds down. */
static inline uint16_t opa_mtu_bytes(unsigned code)
{
    if (code >= OPA_MTU_10240)
        return OPA_LARGEST_MTU;
    return code == OPA_MTU_8192 ? OPA_LARGE_MTU : ib_mtu_bytes(code);
}

static inline unsigned opa_mtu_code(unsigned bytes)
{
    if (bytes >= OPA_LARGEST_MTU)
        return OPA_MTU_10240;
    return bytes >= OPA_LARGE_MTU ? OPA_MTU_8192 : ib_mtu_code(bytes);
}

#endif
