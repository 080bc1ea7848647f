#include "ib/codes.h"

#include "cs/alloc.h"
#include "ib/wire.h"

enum {
    VL_CODE_1 = 1,
    VL_CODE_15 = 5,
    MOST_VLS = 15,
};

/* In rising order. A host that predates a code would misread it, so each names the capabilities,
 * any one of which shows that a port knows it. */
static const struct {
    uint32_t mbps;
    uint8_t code;
    uint16_t needs;
} rates[] = {
    {2500, 2, 0},
    {5000, 5, 0},
    {10000, 3, 0},
    {14000, 11, 0},
    {20000, 6, 0},
    {25000, 15, 0},
    {28000, 19, IB_CAP2_WIDTH_2X},
    {30000, 4, 0},
    {40000, 7, 0},
    {50000, 20, IB_CAP2_WIDTH_2X | IB_CAP2_HDR},
    {56000, 12, 0},
    {60000, 8, 0},
    {80000, 9, 0},
    {100000, 16, 0},
    {112000, 13, 0},
    {120000, 10, 0},
    {168000, 14, 0},
    {200000, 17, 0},
    {300000, 18, 0},
    {400000, 21, IB_CAP2_HDR | IB_CAP2_NDR | IB_CAP2_XDR},
    {600000, 22, IB_CAP2_HDR | IB_CAP2_NDR | IB_CAP2_XDR},
    {800000, 23, IB_CAP2_NDR | IB_CAP2_XDR},
    {1200000, 24, IB_CAP2_NDR | IB_CAP2_XDR},
};

static unsigned clamp(unsigned value, unsigned least, unsigned most)
{
    return value < least ? least : CS_MIN(value, most);
}

uint16_t ib_mtu_bytes(unsigned code)
{
    return (uint16_t)(128U << clamp(code, IB_MTU_256, IB_MTU_4096));
}

unsigned ib_mtu_code(unsigned bytes)
{
    unsigned code = IB_MTU_4096;

    while (code > IB_MTU_256 && ib_mtu_bytes(code) > bytes)
        code--;
    return code;
}

uint8_t ib_vl_count(unsigned code)
{
    unsigned count = 1U << (clamp(code, VL_CODE_1, VL_CODE_15) - 1);

    return (uint8_t)CS_MIN(count, MOST_VLS);
}

unsigned ib_vl_code(unsigned count)
{
    unsigned code = VL_CODE_15;

    while (code > VL_CODE_1 && ib_vl_count(code) > count)
        code--;
    return code;
}

uint32_t ib_rate_mbps(unsigned code)
{
    for (size_t i = 0; i < CS_COUNT(rates); i++) {
        if (rates[i].code == code)
            return rates[i].mbps;
    }
    return 0;
}

unsigned ib_rate_code(uint32_t mbps, uint16_t capabilities2)
{
    unsigned code = rates[0].code;

    for (size_t i = 0; i < CS_COUNT(rates) && rates[i].mbps <= mbps; i++) {
        if (!rates[i].needs || (rates[i].needs & capabilities2))
            code = rates[i].code;
    }
    return code;
}
