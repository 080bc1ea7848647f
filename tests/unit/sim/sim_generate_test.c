/* Generated shapes, and the state in which a simulated fabric starts. */
#include "cs/alloc.h"
#include "tests/support/sim_lab.h"

#include <string.h>

static void shapes_have_their_sizes(void **state)
{
    static const struct {
        const char *shape;
        double cut;
        unsigned hosts, switches, trunks;
    } cases[] = {
        {"ft2:36", 0, 648, 54, 648},
        {"ft2:36", 5, 648, 54, 616},
        {"ft3:8", 0, 128, 80, 256},
        {"FT3:8, 2", 0, 32, 32, 64},
        {"rails:256", 0, 2048, 96, 2048},
        {"rails:64+aggregation", 0, 512 + 24, 24, 512},
        {"rails:10,2,4", 0, 20, 10, 24},
        {"ft2:4+aggregation+routers", 0, 8 + 2 * 6, 6, 8},
        {"torus:6,6,6", 0, 432, 216, 648},
        {"hyperx:12,8", 0, 672, 96, 864},
        {"dragonfly:8,4,3", 0, 792, 264, 1452},
        {"random:64,8,8", 0, 512, 64, 256},
        {"random:8,3,1", 0, 8, 8, 12},
        {"random:5,3,1", 0, 5, 5, 7},
        {"random:2,1,1", 0, 2, 2, 1},
    };
    struct cs_error error;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct fabric *fabric = sim_generate(cases[i].shape, 1, cases[i].cut, &error);
        unsigned switches = 0;
        unsigned trunk_ends = 0;

        FABRIC_EACH_NODE(node, fabric) {
            switches += fabric_is_switch(fabric_node(fabric, node));
            assert_int_equal(fabric_find_node(fabric, fabric_node(fabric, node)->info.guid), node);
        }
        FABRIC_EACH_PORT(port, fabric)
            trunk_ends += fabric_is_trunk(fabric, port);
        assert_int_equal(switches, cases[i].switches);
        assert_int_equal(fabric->node_count - switches, cases[i].hosts);
        assert_int_equal(trunk_ends, 2 * cases[i].trunks);
        fabric_release(fabric);
    }
}

static void bad_shapes_are_refused(void **state)
{
    static const char *const cases[][2] = {
        {"ft4:8", "unknown shape"},
        {"ft2", "write ft2:PORTS"},
        {"ft2:1", "from 2 up"},
        {"torus:4,,4", "bad shape"},
        {"random:4,2", "bad shape"},
        {"ft2:-4", "bad shape"},
        {"ft2:4+sharp", "bad shape"},
        {"ft3:58", "too big"},
        {"ft3:56+aggregation", "too big"},
        {"ft2:254+routers", "too big"},
        {"rails:99999,99999,99999", "too big"},
        {"ft2:256", "too big"},
        {"hyperx:300", "too big"},
        {"torus:99999,99999,99999,99999,99999", "too big"},
        {"dragonfly:99999999999,99999,1", "too big"},
    };
    struct cs_error error;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        assert_null(sim_generate(cases[i][0], 1, 0, &error));
        assert_non_null(strstr(error.message, cases[i][1]));
    }
}

static void built_in_nodes_change_nothing_else(void **state)
{
    struct cs_error error;
    struct fabric *plain = sim_generate("rails:10,2,4", 7, 10, &error);
    struct fabric *fabric = sim_generate("rails:10,2,4+aggregation+routers", 7, 10, &error);

    (void)state;
    FABRIC_EACH_NODE(id, fabric) {
        const struct fabric_node *node = fabric_node(fabric, id);

        assert_int_equal(fabric_is_built_in(node), id >= plain->node_count);
        if (id >= plain->node_count)
            continue;
        assert_int_equal(node->info.guid, fabric_node(plain, id)->info.guid);
        assert_string_equal(node->description, fabric_node(plain, id)->description);
        assert_int_equal(fabric_has_hosts(fabric, node),
                         strncmp(node->description, "leaf", 4) == 0);
    }
    fabric_release(fabric);
    fabric_release(plain);
}

static void a_fabric_starts_with_junk(void **state)
{
    struct sim_options options = sim_defaults();
    struct cs_error error;
    struct fabric *fabric = sim_generate("ft2:36", 1, 0, &error);
    struct sim *sim = sim_create(fabric, &options);
    unsigned wild_lids = 0, no_lanes = 0, wild_tops = 0, down_port0s = 0, stale_routes = 0;

    (void)state;
    FABRIC_EACH_PORT(port, fabric) {
        const uint8_t *info = sim_port_info(sim, port);
        fabric_node_id node = fabric_port(fabric, port)->node;

        wild_lids += ib_get(info, IB_PORT_LID) == 0xffff;
        no_lanes += fabric_port(fabric, port)->number && !ib_get(info, IB_PORT_OPERATIONAL_VLS);
        if (fabric_on_switch(fabric, port) && !fabric_port(fabric, port)->number) {
            wild_tops += ib_get(sim_switch_info(sim, node), IB_SWITCH_LFT_TOP) == 0xffff;
            down_port0s += ib_get(info, IB_PORT_STATE) == FABRIC_DOWN;
            stale_routes += sim_lft(sim, node)[9] != FABRIC_NO_EXIT;
        }
    }
    assert_true(wild_lids && no_lanes && wild_tops && down_port0s && stale_routes);
    sim_destroy(sim);
    fabric_release(fabric);
}

static void xdr_and_2x_show_in_their_own_fields(void **state)
{
    struct lab *lab = lab_create("Ca 1 \"A\"\n[1] \"S\"[1] # 2xXDR\nSwitch 4 \"S\"\n");
    uint16_t wanted = IB_CAP2_XDR | IB_CAP2_EXTENDED_SPEEDS2 | IB_CAP2_WIDTH_2X;

    (void)state;
    assert_int_equal(lab_field(lab, lab_port(lab, "S", 1), IB_PORT_WIDTH_ACTIVE), 16);
    assert_int_equal(lab_field(lab, lab_port(lab, "S", 1), IB_PORT_SPEED_EXT2_ACTIVE), 1);
    assert_int_equal(lab_field(lab, lab_port(lab, "S", 0), IB_PORT_CAPABILITIES2) & wanted, wanted);
    lab_destroy(lab);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_have_their_sizes),
        cmocka_unit_test(bad_shapes_are_refused),
        cmocka_unit_test(built_in_nodes_change_nothing_else),
        cmocka_unit_test(a_fabric_starts_with_junk),
        cmocka_unit_test(xdr_and_2x_show_in_their_own_fields),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
