/* InfiniBand's encodings, against offsets and codes that are written out here by hand. */
#include "ib/codes.h"
#include "ib/family.h"
#include "tests/support/testing.h"

static void speeds_and_widths_follow_the_capabilities(void **state)
{
    static const struct {
        uint32_t capabilities;
        uint16_t capabilities2;
        uint8_t width, speed, extended, extended2;
        uint32_t mbps;
    } cases[] = {
        {0, 0, 1, 1, 0, 0, 2500},         {0, 0, 2, 4, 2, 0, 40000},
        {1 << 14, 0, 2, 4, 1, 0, 56000},  {1 << 14, 0, 16, 4, 4, 0, 100000},
        {1 << 14, 0, 2, 4, 8, 1, 400000}, {1 << 14 | 1 << 15, 1 << 11, 2, 4, 8, 1, 800000},
        {1 << 14, 0, 2, 4, 3, 0, 0},      {0, 0, 32, 1, 0, 0, 0},
    };

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        uint8_t data[IB_SMP_DATA_SIZE] = {[31] = cases[i].width,
                                          [32] = FABRIC_ACTIVE,
                                          [35] = cases[i].speed << 4,
                                          [56] = cases[i].extended2 << 5,
                                          [62] = cases[i].extended << 4};
        struct fabric_port_info port0 = {.capabilities = cases[i].capabilities,
                                         .capabilities2 = cases[i].capabilities2};
        struct fabric_port_info info;

        assert_true(ib_infiniband.read_port(data, &port0, &info));
        assert_int_equal(fabric_link_rate(&info), cases[i].mbps);
    }
}

static void a_port_set_orders_nothing_by_accident(void **state)
{
    uint8_t data[IB_SMP_DATA_SIZE];
    uint8_t expected[IB_SMP_DATA_SIZE];

    (void)state;
    memset(data, 0xff, sizeof(data));
    memset(expected, 0xff, sizeof(expected));
    expected[29] = 0;    /* widths */
    expected[32] = 0xf3; /* the state */
    expected[33] = 0;    /* the physical states */
    expected[35] = 0xf0; /* speeds */
    expected[51] = 0x7f; /* reregistration */
    expected[56] = 0xf8;
    expected[63] = 0xe0;
    ib_infiniband.write_port(data, &(struct ib_port_change){.state = FABRIC_ARMED});
    assert_memory_equal(data, expected, sizeof(data));
}

static void the_extended_bit_goes_only_where_it_is_known(void **state)
{
    struct ib_smp smp = {UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, {2, {0, 1, 7}}, .port = 9};
    uint8_t plain[IB_MAD_MAX];
    uint8_t extended[IB_MAD_MAX];

    (void)state;
    ib_infiniband.frame(plain, &smp, 1);
    smp.has_extended_speeds = true;
    ib_infiniband.frame(extended, &smp, 1);
    assert_memory_equal(plain + 20, "\x00\x00\x00\x09", 4);
    assert_memory_equal(extended + 20, "\x80\x00\x00\x09", 4);
    assert_memory_equal(plain + 128, "\x00\x01\x07\x00", 4);
    assert_int_equal(ib_infiniband.echo(plain), ib_infiniband.echo(extended));
}

static void old_hosts_get_rate_codes_that_they_know(void **state)
{
    (void)state;
    assert_int_equal(ib_rate_code(400000, IB_CAP2_NDR), 21);
    assert_int_equal(ib_rate_code(400000, 0), 18);
    assert_int_equal(ib_rate_code(50000, IB_CAP2_WIDTH_2X), 20);
    assert_int_equal(ib_rate_code(50000, 0), 7);
    assert_int_equal(ib_rate_code(0, 0), 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(speeds_and_widths_follow_the_capabilities),
        cmocka_unit_test(a_port_set_orders_nothing_by_accident),
        cmocka_unit_test(the_extended_bit_goes_only_where_it_is_known),
        cmocka_unit_test(old_hosts_get_rate_codes_that_they_know),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
