/* SL-to-VL maps and VL arbitration, for routing lanes and service classes. */
#include "opa/family.h"
#include "route/lanes.h"
#include "sim/ib/lanes.h"
#include "sm/plan/qos.h"
#include "tests/support/sa_client.h"

#include <stdio.h>

#define CLASS(name, sl, share) \
    "<Class><Name>" name "</Name><SL>" sl "</SL><Share>" share "</Share></Class>"
#define STORAGE "<QoS>" CLASS("storage", "5", "20") "</QoS>"
#define THREE_CLASSES "<QoS>" CLASS("storage", "5", "20") CLASS("mpi", "9", "70") "</QoS>"

enum {
    STORAGE_SL = 5,
    ALL_INPUTS = 1 << 17,
    MOST_TRIES = 1000,
};

static uint64_t lane_sets(const struct rig *rig)
{
    return rig_sets_of(rig, UMAD_SM_ATTR_SLVL_TABLE) + rig_sets_of(rig, UMAD_SM_ATTR_VL_ARB_TABLE);
}

static void assert_maps(struct rig *rig, unsigned lanes, bool has_storage)
{
    const struct fabric *fabric = rig->fabric;

    FABRIC_EACH_PORT(out, fabric) {
        FABRIC_EACH_PORT_OF(in, fabric_node_of(fabric, out)) {
            bool on_switch = fabric_on_switch(fabric, out);

            if (fabric_peer(fabric, in) == FABRIC_NONE || fabric_peer(fabric, out) == FABRIC_NONE)
                continue;
            for (unsigned sl = 0; sl < FABRIC_SLS; sl++)
                assert_int_equal(
                    sim_sl2vl_lane(rig->sim, out, on_switch ? fabric_port(fabric, in)->number : 0,
                                   sl),
                    (has_storage && sl == STORAGE_SL) * lanes + route_lane(fabric, lanes, in, out));
        }
    }
}

/* The default class has what storage leaves: four times as much. Nothing has high priority. */
static void assert_weights(struct rig *rig, unsigned lanes)
{
    FABRIC_EACH_PORT(port, rig->fabric) {
        unsigned weights[2] = {0, 0};

        if (fabric_peer(rig->fabric, port) == FABRIC_NONE)
            continue;

        const uint8_t *table = sim_vl_arbitration(rig->sim, port);
        for (size_t at = 0; at < (size_t)FABRIC_VL_ARB_BLOCKS * IB_SMP_DATA_SIZE; at += 2) {
            assert_true(at < (size_t)2 * IB_SMP_DATA_SIZE || !table[at + 1]);
            weights[table[at] >= lanes] += table[at + 1];
        }
        assert_in_range(100 * weights[1] / (weights[0] + weights[1]), 19, 20);
    }
}

static void one_lane_and_no_classes_write_nothing(void **state)
{
    struct rig *rig = rig_create(generate("torus:3,3", 1, 0), 1);

    (void)state;
    rig_restart(rig_bring_up(rig, "node00000"), "node00000");
    assert_int_equal(lane_sets(rig), 0);
    rig_destroy(rig);
}

static void every_sl_is_mapped_once_and_again_after_a_reboot(void **state)
{
    struct rig *rig = rig_create(generate("torus:4,4", 1, 0), 1);

    (void)state;
    rig_configure(rig, STORAGE "<Routing><Lanes>4</Lanes></Routing>");

    struct manager *manager = rig_bring_up(rig, "node00000");
    uint64_t written = lane_sets(rig);

    assert_maps(rig, 4, true);
    sim_unlink(rig->sim, rig_port(rig, "sw02-02", 4));
    rig_await_calm(manager);
    rig_restart(manager, "node00000");
    assert_int_equal(lane_sets(rig), written);

    sim_relink(rig->sim, rig_port(rig, "sw02-02", 4));
    sim_reboot(rig->sim, rig_node(rig, "sw01-02"));
    sim_reboot(rig->sim, rig_node(rig, "node00007"));
    rig_run(rig, 60 * CS_SECOND);
    assert_maps(rig, 4, true);
    assert_weights(rig, 4);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

/* With a restart in the middle, for every other change. */
static void a_change_of_lanes_closes_no_credit_loop(void **state)
{
    static const char *const shapes[] = {"torus:5,3", "random:16,4,1", "random:12,4,1"};
    static const char *const counts[] = {"4", "1", "2", "3", "4", "2", "1", "3"};

    (void)state;
    for (uint64_t seed = 0; seed < 2 * CS_COUNT(shapes); seed++) {
        struct rig *rig = rig_create_in(seed % 2 ? &opa_omni_path : &ib_infiniband,
                                        generate(shapes[seed / 2], seed, 0), seed);

        rig_set(rig, "Routing/Lanes", counts[0]);
        struct manager *manager = rig_bring_up(rig, "node00000");
        sim_options(rig->sim)->watch = true;
        sim_options(rig->sim)->reorder = 30;
        for (size_t i = 1; i < CS_COUNT(counts); i++) {
            rig_set(rig, "Routing/Lanes", counts[i]);
            rig_reload(manager, NULL);
            if (i % 2 == seed / 2 % 2) {
                rig_await_stage(manager, "late-sl2vl");
                rig_run(rig, 20);
                manager = rig_restart(manager, "node00000");
            }
            rig_await_calm(manager);
            rig_assert_sound(rig);
            if (rig->family == &ib_infiniband)
                assert_maps(rig, (unsigned)rig->config.lanes, false);
        }
        /* A torus in dimension order may need no pause. */
        if (seed / 2)
            assert_true(rig_routes_paused(rig) > 0);
        rig_destroy(rig);
    }
}

/* Neighbours are joined twice. */
static struct fabric *double_ring(unsigned size, unsigned hosts_each)
{
    struct fabric *fabric = fabric_create();
    char name[16], other[16];

    for (unsigned i = 0; i < size; i++) {
        snprintf(name, sizeof(name), "s%u", i);
        add_switch(fabric, name, 12);
    }
    for (unsigned i = 0; i < size; i++) {
        snprintf(name, sizeof(name), "s%u", i);
        snprintf(other, sizeof(other), "s%u", (i + 1) % size);
        cable(fabric, name, 9, other, 10);
        cable(fabric, name, 11, other, 12);
        for (unsigned host = 0; host < hosts_each; host++) {
            snprintf(other, sizeof(other), "node%05u", i * hosts_each + host);
            add_host(fabric, other, 1);
            cable(fabric, other, 1, name, host + 1);
        }
    }
    return fabric;
}

/* On a small fabric the LFTs may stay as they are, while the groups need other trees. */
static void a_change_of_lanes_closes_no_credit_loop_with_the_groups(void **state)
{
    static const char *const counts[] = {"2", "1", "3", "2", "4", "1"};
    struct seeds seeds = seeds_to_run(24);

    (void)state;
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++) {
        struct rig *rig = rig_create_in(seed % 3 ? &ib_infiniband : &opa_omni_path,
                                        double_ring(4 + seed % 2, 1 + seed / 2 % 4), seed);

        rig_set(rig, "Routing/Lanes", counts[0]);
        sim_start_hosts(rig->sim);

        struct manager *manager = rig_bring_up(rig, "node00000");
        sim_options(rig->sim)->watch = true;
        for (size_t i = 1; i < CS_COUNT(counts); i++) {
            rig_set(rig, "Routing/Lanes", counts[i]);
            rig_reload(manager, NULL);
            rig_await_calm(manager);
            rig_assert_sound(rig);
        }
        rig_destroy(rig);
    }
}

static void plant_everywhere(struct rig *rig, const uint8_t *map)
{
    const struct fabric *fabric = rig->fabric;

    FABRIC_EACH_PORT(out, fabric) {
        unsigned last_input =
            fabric_on_switch(fabric, out) ? fabric_node_of(fabric, out)->info.port_count : 0;

        for (unsigned in = 0; in <= last_input; in++)
            sim_sl2vl_write(rig->sim, out, in, map);
    }
}

/* On another SM's maps, routes that are kept may loop, and a class's SL may be dropped. */
static void a_new_master_gives_no_path_until_its_maps_are_in_force(void **state)
{
    static const uint8_t left_behind[][FABRIC_SLS / 2] = {
        {0x01, 0x23, 0x45, 0x67, 0x01, 0x23, 0x45, 0x67},
        {0x0f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff},
        {0x4f, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff}, /* these are replaced after the routes */
    };

    (void)state;
    for (size_t run = 0; run < 2 * CS_COUNT(left_behind); run++) {
        struct rig *rig = rig_create(generate("torus:4,4", 1, 0), run);

        rig_configure(rig, STORAGE);
        rig_set(rig, "Routing/Lanes", run % 2 ? "4" : "1");
        rig_kill(rig_bring_up(rig, "node00000"));
        plant_everywhere(rig, left_behind[run / 2]);
        sim_options(rig->sim)->delay = 5 * CS_MS;
        rig_await_stage(rig_start(rig, "node00000"), "sl2vl");

        struct sa_client host = sa_client_on(rig, "node00003");
        ib_put(host.wanted, IB_PATH_SLID, lid_of(rig, "node00003"));
        ib_put(host.wanted, IB_PATH_DLID, lid_of(rig, "node00009"));
        for (unsigned tries = 0;
             call(&host, GET, UMAD_SA_ATTR_PATH_REC, IB_PATH_BY_SLID | IB_PATH_BY_DLID); tries++)
            assert_true(tries < MOST_TRIES);
        assert_maps(rig, (unsigned)rig->config.lanes, true);
        rig_destroy(rig);
    }
}

static void routes_do_with_one_lane_while_a_map_cannot_be_written(void **state)
{
    struct rig *rig = rig_create(generate("torus:5,5", 1, 0), 1);

    (void)state;
    rig_kill(rig_bring_up(rig, "node00000"));
    rig_set(rig, "Routing/Lanes", "4");
    sim_refuse_set(rig->sim, rig_node(rig, "sw02-02"), UMAD_SM_ATTR_SLVL_TABLE, SIM_ANY_MODIFIER,
                   1000000);

    struct manager *manager = rig_start(rig, "node00000");
    rig_run(rig, 10 * CS_SECOND);
    assert_true(rig_has_finding(manager, FINDING_SMP_REFUSED, "Set(SL2VL)"));
    assert_true(rig_has_finding(manager, FINDING_SL2VL_UNWRITTEN, NULL));
    rig_assert_sound(rig);
    sim_refuse_set(rig->sim, rig_node(rig, "sw02-02"), UMAD_SM_ATTR_SLVL_TABLE, SIM_ANY_MODIFIER,
                   0);
    rig_await_calm(manager);
    assert_maps(rig, 4, false);
    rig_destroy(rig);
}

static void maps_are_written_singly_where_all_at_once_is_refused(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    ib_put(sim_switch_info(rig->sim, rig_node(rig, "right")), IB_SWITCH_OPTIMIZED_SL2VL, 1);
    rig_configure(rig, STORAGE);
    sim_refuse_set(rig->sim, rig_node(rig, "right"), UMAD_SM_ATTR_SLVL_TABLE, ALL_INPUTS | 2,
                   1000000);
    rig_bring_up(rig, "a");
    assert_true(sim_counts(rig->sim)->refused > 0);
    assert_maps(rig, 1, true);
    rig_destroy(rig);
}

static void links_with_too_few_vls_are_named(void **state)
{
    struct fabric *fabric = two_switches();

    (void)state;
    fabric_edit_port(fabric, port_named(fabric, "d", 1))->info.vl_capacity = 2;

    struct rig *rig = rig_create(fabric, 1);
    rig_configure(rig, THREE_CLASSES "<Routing><Lanes>4</Lanes></Routing>");

    struct manager *manager = rig_bring_up(rig, "a");
    assert_true(rig_has_finding(manager, FINDING_TOO_FEW_VLS, "2 lanes, not 4"));
    assert_true(rig_has_finding(manager, FINDING_CLASS_WITHOUT_VL, "\"mpi\""));
    for (unsigned sl = 0; sl < FABRIC_SLS; sl++)
        assert_int_equal(sim_sl2vl_lane(rig->sim, rig_port(rig, "d", 1), 0, sl), sl == STORAGE_SL);
    rig_destroy(rig);
}

static void weights_follow_the_shares_in_a_table_of_any_size(void **state)
{
    static const double shares[] = {10, 20, 70};
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig_configure(rig, THREE_CLASSES);
    for (unsigned capacity = 6; capacity <= 64; capacity++) {
        struct sm_qos qos = {.config = &rig->config, .lanes = 1 + capacity % 2, .vls = 6};
        struct fabric_vl_arb blocks[FABRIC_VL_ARB_BLOCKS];
        double weights[CS_COUNT(shares)] = {0};
        double total = 0;

        sm_qos_vl_arb(qos, capacity, UINT8_MAX, blocks);
        for (unsigned i = 0; i < FABRIC_VL_ARB_BLOCKS * FABRIC_VL_ARB_BLOCK; i++) {
            const struct fabric_vl_arb *block = &blocks[i / FABRIC_VL_ARB_BLOCK];
            unsigned weight = block->entries[i % FABRIC_VL_ARB_BLOCK].weight;

            assert_true(i < capacity || !weight);
            weights[block->entries[i % FABRIC_VL_ARB_BLOCK].vl / qos.lanes] += weight;
            total += weight;
        }
        for (size_t class = 0; class < CS_COUNT(shares); class ++)
            assert_float_equal(100 * weights[class] / total, shares[class], 0.5);
    }
    rig_destroy(rig);
}

static void every_way_of_giving_an_sl_counts_as_qos(void **state)
{
    static const struct {
        const char *xml;
        bool is_used;
    } cases[] = {
        {"", false},
        {STORAGE, true},
        {"<Partitions><Partition><Name>p</Name><PKey>1</PKey><SL>2</SL></Partition></Partitions>",
         true},
        {"<MulticastGroups><MulticastGroup><Name>g</Name><Mgid>ff12::1</Mgid><SL>2</SL>"
         "</MulticastGroup></MulticastGroups>",
         true},
        {"<PathRules><Rule><Name>r</Name><SL>2</SL></Rule></PathRules>", true},
        {"<PathRules><Rule><Name>r</Name><MaxMtu>2048</MaxMtu></Rule></PathRules>", false},
    };
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        rig_configure(rig, cases[i].xml);
        assert_int_equal(sm_qos_is_used(&rig->config), cases[i].is_used);
    }
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_lane_and_no_classes_write_nothing),
        cmocka_unit_test(every_sl_is_mapped_once_and_again_after_a_reboot),
        cmocka_unit_test(a_change_of_lanes_closes_no_credit_loop),
        cmocka_unit_test(a_change_of_lanes_closes_no_credit_loop_with_the_groups),
        cmocka_unit_test(a_new_master_gives_no_path_until_its_maps_are_in_force),
        cmocka_unit_test(routes_do_with_one_lane_while_a_map_cannot_be_written),
        cmocka_unit_test(maps_are_written_singly_where_all_at_once_is_refused),
        cmocka_unit_test(every_way_of_giving_an_sl_counts_as_qos),
        cmocka_unit_test(links_with_too_few_vls_are_named),
        cmocka_unit_test(weights_follow_the_shares_in_a_table_of_any_size),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
