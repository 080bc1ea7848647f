/* ib/codes.h - InfiniBand's codes for MTUs, VL counts and rates. */
#ifndef FM_IB_CODES_H
#define FM_IB_CODES_H

#include <stdint.h>

enum {
    IB_MTU_256 = 1,
    IB_MTU_4096 = 5,
};

/* Decoding takes a code that is out of range as the nearest valid one; encoding rounds down. */
uint16_t ib_mtu_bytes(unsigned code);
unsigned ib_mtu_code(unsigned bytes);
uint8_t ib_vl_count(unsigned code);
unsigned ib_vl_code(unsigned count);

/* Rate codes are not in order, so compare rates in Mb/s. 0 for an unknown code. */
uint32_t ib_rate_mbps(unsigned code);
/* The fastest code that is at most 'mbps' and that ports with these CapabilityMask2 bits know;
 * the slowest code if there is none. */
unsigned ib_rate_code(uint32_t mbps, uint16_t capabilities2);

#endif
