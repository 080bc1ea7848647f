/* Taking over from an SM that has left state in the hardware. */
#include "cs/alloc.h"
#include "ib/vendor_wire.h"
#include "sim/model/tables.h"
#include "tests/support/orders.h"

#define OLD "node00001"
#define NEW "node00000"
#define STILL_ON "is still on in"

static bool is_switch(const struct rig *rig, fabric_node_id node)
{
    return fabric_is_switch(fabric_node(rig->fabric, node));
}

static void leave_everywhere(struct rig *rig, unsigned modes)
{
    FABRIC_EACH_NODE(node, rig->fabric)
        assert_int_equal(sim_leave_adaptive(rig->sim, node, modes), is_switch(rig, node));
}

static unsigned count_adaptive(const struct rig *rig)
{
    unsigned count = 0;

    FABRIC_EACH_NODE(node, rig->fabric)
        count += sim_adaptive_modes(rig->sim, node) != 0;
    return count;
}

/* A working fabric whose SM has gone, and has left nothing on any disk. */
static struct rig *abandoned(const struct ib_family *family, struct fabric *fabric, unsigned modes)
{
    struct rig *rig = rig_create_in(family, fabric, 1);

    rig_kill(rig_bring_up(rig, OLD));
    leave_everywhere(rig, modes);
    return rig;
}

static struct rig *abandoned_tree(unsigned modes)
{
    return abandoned(&ib_infiniband, generate("ft3:8", 1, 0), modes);
}

static struct manager *take_over(struct rig *rig)
{
    struct manager *manager = rig_start(rig, NEW);

    rig_run(rig, 5 * CS_SECOND);
    assert_int_equal(rig_report(manager)->role.state, IB_SM_MASTER);
    return manager;
}

static bool note_vendor_set(void *count, fabric_port_id from, const uint8_t *mad, size_t length)
{
    (void)from, (void)length;
    *(unsigned *)count +=
        ib_get(mad, IB_MAD_METHOD) == UMAD_METHOD_SET && ib_get(mad, IB_MAD_ATTRIBUTE) >= 0xff00;
    return true;
}

static void assert_tables_as_believed(struct manager *manager)
{
    const struct fabric *model = rig_report(manager)->fabric;

    FABRIC_EACH_NODE(id, model) {
        const struct fabric_node *node = fabric_node(model, id);
        fabric_node_id real = fabric_find_node(manager->rig->fabric, node->info.guid);

        for (fabric_lid lid = 1; fabric_is_switch(node) && lid <= fabric_top_lid(model); lid++)
            assert_int_equal(sim_lft_entry(manager->rig->sim, real, lid), node->lft->exits[lid]);
    }
}

enum firmware {
    HIDES_LFT = 1 << 0,
    LFT_SET_ENDS_IT = 1 << 1,
    DROPS_LFT_SETS = 1 << 2,
    SHOWS_AR_INFO = 1 << 3,
    FIRMWARES = 1 << 4,
};

static void take_over_under(unsigned firmware, unsigned mode)
{
    struct rig *rig = abandoned(&ib_infiniband, generate("ft2:12", 1, 0), mode);
    struct sim_options *options = sim_options(rig->sim);
    unsigned vendor_sets = 0;

    options->ar_hides_lft = firmware & HIDES_LFT;
    options->lft_set_ends_ar = firmware & LFT_SET_ENDS_IT;
    options->ar_drops_lft_sets = firmware & DROPS_LFT_SETS;
    options->ar_info_readable = firmware & SHOWS_AR_INFO;
    sim_tap(rig->sim, note_vendor_set, &vendor_sets);

    struct manager *manager = take_over(rig);
    bool ends = firmware & LFT_SET_ENDS_IT && mode != SIM_PRIVATE_LFTS;
    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);

    assert_int_equal(count_adaptive(rig) == 0, ends);
    assert_int_equal(rig_report(manager)->problems.faults, !ends || !options->ar_info_readable);
    assert_int_equal(rig_has_finding(manager, FINDING_ADAPTIVE_ROUTING_ON, STILL_ON),
                     !ends && options->ar_info_readable);
    assert_int_equal(rig_has_finding(manager, FINDING_ADAPTIVE_ROUTING_UNREAD, NULL),
                     !options->ar_info_readable);
    if (ends)
        rig_assert_sound(rig);
    rig_run(rig, 60 * CS_SECOND);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
    assert_int_equal(vendor_sets, 0);
    rig_destroy(rig);
}

static void a_takeover_ends_sound_or_says_why_under_every_firmware(void **state)
{
    (void)state;
    for (unsigned firmware = 0; firmware < FIRMWARES; firmware++) {
        for (unsigned mode = SIM_ADAPTIVE_ROUTING; mode <= SIM_PRIVATE_LFTS; mode <<= 1)
            take_over_under(firmware, mode);
    }
}

static void those_that_are_not_master_say_so_first_and_write_nothing(void **state)
{
    struct rig *rig = rig_create(generate("ft2:4", 1, 0), 1);

    (void)state;
    rig_set(rig, "Priority", "9");
    rig_bring_up(rig, OLD);
    leave_everywhere(rig, SIM_ADAPTIVE_ROUTING | SIM_SHIELD | SIM_PRIVATE_LFTS);
    assert_true(sim_leave_virtual_ports(rig->sim, rig_port(rig, "node00005", 1), 3));
    rig_set(rig, "Priority", "1");

    struct manager *others[] = {rig_start(rig, NEW), NULL};
    rig->observe = true;
    others[1] = rig_start(rig, "node00002");
    rig_run(rig, CS_SECOND);
    for (size_t i = 0; i < CS_COUNT(others); i++) {
        const struct fabric_findings *problems = &rig_report(others[i])->problems;

        assert_int_equal(problems->inherited, 2);
        assert_int_equal(problems->faults, 0);
        assert_int_equal(problems->items[0].code, FINDING_ADAPTIVE_ROUTING_ON);
        assert_int_equal(problems->items[1].code, FINDING_VIRTUAL_PORTS_LIVE);
        assert_contains(problems->items[0].text,
                        "(SHIELD, private LFTs) is still on in 6 switches");
        assert_contains(problems->items[0].advice, "on the master");
        assert_contains(problems->items[1].text, "live on 1 port, such as \"node00005");
        assert_int_equal(others[i]->sets, 0);
    }

    leave_everywhere(rig, 0);
    rig_run(rig, 30 * CS_SECOND);
    for (size_t i = 0; i < CS_COUNT(others); i++)
        assert_false(rig_has_finding(others[i], FINDING_ADAPTIVE_ROUTING_ON, NULL) ||
                     rig_has_finding(others[i], FINDING_ADAPTIVE_ROUTING_UNREAD, NULL) ||
                     rig_has_finding(others[i], FINDING_ADAPTIVE_ROUTING_UNKNOWN, NULL));
    rig_destroy(rig);
}

struct order_of_writes {
    struct rig *rig;
    unsigned blocks;       /* of each switch */
    unsigned *seen;        /* for each node */
    unsigned most_exposed; /* switches that had some of their blocks, but not all */
    char last_kind;
    char kinds[8];
};

static bool note_write(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    struct order_of_writes *order = context;
    const struct fabric *fabric = order->rig->fabric;
    fabric_node_id node = fabric_port(fabric, from)->node;
    unsigned exposed = 0;

    (void)length;
    if (ib_get(mad, IB_MAD_ATTRIBUTE) != UMAD_SM_ATTR_LINEAR_FT || !is_switch(order->rig, node) ||
        order->seen[node] == order->blocks)
        return true;
    order->seen[node]++;
    FABRIC_EACH_NODE(id, fabric)
        exposed += order->seen[id] && order->seen[id] < order->blocks;
    order->most_exposed = CS_MAX(order->most_exposed, exposed);
    if (order->last_kind != fabric_node(fabric, node)->description[0]) {
        order->last_kind = fabric_node(fabric, node)->description[0];
        assert_in_range(strlen(order->kinds), 0, sizeof(order->kinds) - 2);
        order->kinds[strlen(order->kinds)] = order->last_kind;
    }
    return true;
}

static void few_switches_are_written_at_once_and_from_the_top_down(void **state)
{
    struct rig *rig = abandoned_tree(SIM_ADAPTIVE_ROUTING);
    struct order_of_writes order = {
        .rig = rig, .blocks = 4, .seen = cs_alloc(rig->fabric->node_count, sizeof(unsigned))};

    (void)state;
    sim_options(rig->sim)->service_time = CS_MS;
    sim_tap(rig->sim, note_write, &order);
    take_over(rig);
    assert_in_range(order.most_exposed, 1, 16);
    assert_int_equal(strlen(order.kinds), 3);
    assert_int_equal(order.last_kind, 'l');
    rig_assert_sound(rig);
    free(order.seen);
    rig_destroy(rig);
}

static void no_route_breaks_on_a_tree_whose_static_tables_are_good(void **state)
{
    struct rig *rig = abandoned(&ib_infiniband, generate("ft3:8", 2, 5), SIM_ADAPTIVE_ROUTING);

    (void)state;
    sim_options(rig->sim)->ar_hides_lft = false;
    sim_options(rig->sim)->watch = true;
    take_over(rig);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

/* Its tables are of one block, so the first write leaves none of it. */
static void the_junk_that_old_firmware_shows_is_never_put_in_force(void **state)
{
    struct rig *rig = abandoned(&ib_infiniband, generate("ft2:8", 1, 0), SIM_ADAPTIVE_ROUTING);

    (void)state;
    sim_options(rig->sim)->general_info = false;
    sim_options(rig->sim)->watch = true;
    take_over(rig);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_master_that_dies_halfway_leaves_nothing_unwritten(void **state)
{
    (void)state;
    for (unsigned writes = 1; writes < 320; writes += 53) {
        struct rig *rig = abandoned_tree(SIM_ADAPTIVE_ROUTING);
        uint64_t before = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);

        sim_options(rig->sim)->service_time = CS_MS;

        struct manager *manager = rig_start(rig, NEW);
        while (rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT) < before + writes)
            rig_run(rig, CS_MS);
        rig_kill(manager);
        rig_await_calm(rig_start(rig, writes % 2 ? NEW : "node00100"));
        assert_int_equal(count_adaptive(rig), 0);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void a_switch_that_was_mute_is_written_when_it_answers(void **state)
{
    struct rig *rig = abandoned(&ib_infiniband, generate("ft2:8", 1, 0), SIM_ADAPTIVE_ROUTING);

    (void)state;
    sim_mute(rig->sim, rig_node(rig, "spine001"), true);

    struct manager *manager = rig_start(rig, NEW);
    rig_run(rig, 60 * CS_SECOND);
    assert_int_equal(count_adaptive(rig), 1);
    sim_mute(rig->sim, rig_node(rig, "spine001"), false);
    rig_await_calm(manager);
    assert_int_equal(count_adaptive(rig), 0);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void switches_that_announce_nothing_are_written_whole_once(void **state)
{
    (void)state;
    for (int silence = 0; silence < 2; silence++) {
        struct rig *rig = abandoned_tree(SIM_ADAPTIVE_ROUTING);

        sim_options(rig->sim)->general_info = sim_options(rig->sim)->ar_hides_lft = false;
        sim_options(rig->sim)->vendor_silence = silence;

        struct manager *manager = rig_start(rig, NEW);
        rig_run(rig, 60 * CS_SECOND);
        assert_int_equal(count_adaptive(rig), 0);
        assert_int_equal(rig_report(manager)->problems.listed, 0);
        rig_assert_sound(rig);

        uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
        rig_restart(manager, NEW);
        assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
        rig_destroy(rig);
    }
}

static void such_switches_are_written_again_after_a_crash_another_sm_or_an_order(void **state)
{
    struct rig *rig = abandoned_tree(SIM_ADAPTIVE_ROUTING);

    (void)state;
    sim_options(rig->sim)->general_info = sim_options(rig->sim)->ar_hides_lft = false;

    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
    struct manager *manager = rig_start(rig, NEW);
    while (rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT) == written)
        rig_run(rig, CS_MS / 100);
    assert_true(count_adaptive(rig) > 0);
    manager = rig_restart(manager, NEW);
    assert_int_equal(count_adaptive(rig), 0);

    leave_everywhere(rig, SIM_ADAPTIVE_ROUTING);
    rig_obey(manager, SM_END_ADAPTIVE_ROUTING, "");
    assert_int_equal(count_adaptive(rig), 0);

    leave_everywhere(rig, SIM_ADAPTIVE_ROUTING);
    FABRIC_EACH_NODE(node, rig->fabric) {
        if (is_switch(rig, node))
            sim_put(rig->sim, fabric_node(rig->fabric, node)->first_port, IB_PORT_SM_LID,
                    rig_field(rig, OLD, 1, IB_PORT_LID));
    }
    rig_restart(manager, NEW);
    assert_int_equal(count_adaptive(rig), 0);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static bool note_vendor_smp(void *count, fabric_port_id from, const uint8_t *mad, size_t length)
{
    (void)from, (void)length;
    *(unsigned *)count += ib_get(mad, IB_MAD_ATTRIBUTE) >= 0xff00;
    return true;
}

static void other_makes_are_never_asked_and_a_repair_asks_nobody(void **state)
{
    struct fabric *foreign = generate("ft2:4", 1, 0);
    unsigned smps = 0;

    (void)state;
    FABRIC_EACH_NODE(node, foreign)
        fabric_edit_node(foreign, node)->info.vendor_id = 0x1175;

    struct rig *rig = rig_create(foreign, 1);
    sim_tap(rig->sim, note_vendor_smp, &smps);
    rig_restart(rig_bring_up(rig, NEW), NEW);
    rig_destroy(rig);

    rig = rig_create(generate("ft2:4", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, NEW);
    sim_tap(rig->sim, note_vendor_smp, &smps);
    rig_time_to_heal(rig, "leaf001", 3);
    rig_await_calm(manager);
    assert_int_equal(smps, 0);
    rig_destroy(rig);
}

static void no_link_is_called_free_until_a_person_has_it_turned_off(void **state)
{
    struct rig *rig = abandoned(&ib_infiniband, generate("ft2:8", 1, 0),
                                SIM_ADAPTIVE_ROUTING | SIM_SHIELD | SIM_PRIVATE_LFTS);
    struct sim_options *options = sim_options(rig->sim);

    (void)state;
    options->lft_set_ends_ar = options->vendor_set_ends_ar = false;
    options->ar_drops_lft_sets = true;

    struct manager *manager = take_over(rig);
    struct sm_order order = rig_order(manager, SM_DRAIN, "leaf001:5");
    assert_int_equal(order.state, SM_ORDER_FAILED);
    assert_contains(order.said.message, "not in force: adaptive routing");
    assert_contains(rig_order(manager, SM_DISABLE, "leaf002:5").said.message, "refused: adaptive");
    assert_contains(rig_order(manager, SM_BOUNCE, "leaf002:5").said.message, "refused: adaptive");
    order = rig_order(manager, SM_END_ADAPTIVE_ROUTING, "");
    assert_int_equal(order.state, SM_ORDER_FAILED);
    assert_contains(order.said.message, STILL_ON);

    options->vendor_set_ends_ar = true;
    rig_obey(manager, SM_END_ADAPTIVE_ROUTING, "");
    assert_int_equal(count_adaptive(rig), 0);
    rig_assert_sound(rig);
    rig_obey(manager, SM_DRAIN, "leaf001:5");
    assert_int_equal(rig_link_use(rig, "leaf001", 5), 0);
    assert_false(rig_order(manager, SM_END_ADAPTIVE_ROUTING, "").changed);
    rig_destroy(rig);
}

static void omni_path_is_paused_before_its_tables_are_read(void **state)
{
    struct rig *rig = abandoned(&opa_omni_path, generate("ft2:12", 1, 0), SIM_ADAPTIVE_ROUTING);
    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);

    (void)state;
    assert_tables_as_believed(take_over(rig));
    assert_int_equal(count_adaptive(rig), 0);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT), written);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void an_omni_path_switch_that_does_not_obey_is_a_fault(void **state)
{
    struct rig *rig = abandoned(&opa_omni_path, generate("ft2:4", 1, 0), SIM_ADAPTIVE_ROUTING);

    (void)state;
    sim_options(rig->sim)->vendor_set_ends_ar = false;

    struct manager *manager = take_over(rig);
    assert_true(rig_has_finding(manager, FINDING_ADAPTIVE_ROUTING_ON, STILL_ON " 6 switches"));
    assert_int_equal(rig_order(manager, SM_DRAIN, "leaf001:3").state, SM_ORDER_FAILED);
    rig_destroy(rig);
}

static void live_virtual_ports_are_a_fault_until_they_are_gone(void **state)
{
    struct rig *rig = abandoned(&ib_infiniband, generate("ft2:4", 1, 0), 0);
    fabric_port_id few = rig_port(rig, "node00003", 1);

    (void)state;
    assert_true(sim_leave_virtual_ports(rig->sim, few, 1));
    assert_true(sim_leave_virtual_ports(rig->sim, rig_port(rig, "node00006", 1), 200));

    struct manager *manager = take_over(rig);
    assert_true(
        rig_has_finding(manager, FINDING_VIRTUAL_PORTS_LIVE, "2 ports, such as \"node00003"));
    assert_int_equal(rig_report(manager)->problems.faults, 1);
    sim_leave_virtual_ports(rig->sim, few, 0);
    sim_reboot(rig->sim, rig_node(rig, "node00006"));
    rig_await_calm(manager);
    assert_int_equal(rig_report(manager)->problems.listed, 0);
    rig_destroy(rig);
}

static struct fabric *at_speed(enum fabric_speed speed)
{
    struct fabric *fabric = generate("ft2:4", 1, 0);

    FABRIC_EACH_PORT(port, fabric)
        fabric_edit_port(fabric, port)->info.speed = speed;
    return fabric;
}

static void a_fabric_with_planes_is_refused(void **state)
{
    static const char *const witnesses[] = {"spine001", "node00005", NEW};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(witnesses); i++) {
        struct rig *rig = rig_create(at_speed(FABRIC_XDR), 1);

        sim_give_planes(rig->sim, rig_node(rig, witnesses[i]), 4);

        struct manager *manager = rig_start(rig, NEW);
        rig_run(rig, 30 * CS_SECOND);
        assert_int_equal(rig_report(manager)->role.state, IB_SM_DISCOVERING);
        assert_true(rig_has_finding(manager, FINDING_MULTI_PLANE, witnesses[i]));
        assert_int_equal(manager->sets, 0);
        rig_destroy(rig);
    }
}

static void a_subnet_that_fm_runs_keeps_its_sm_when_planes_are_plugged_in(void **state)
{
    static const char kept[] = "it keeps the subnet that it ran before";
    struct rig *rig = rig_create(at_speed(FABRIC_XDR), 1);
    struct manager *master = rig_bring_up(rig, OLD);

    (void)state;
    sim_give_planes(rig->sim, rig_node(rig, "spine001"), 2);
    sim_reboot(rig->sim, rig_node(rig, "spine001"));
    rig_run(rig, 5 * CS_SECOND);
    assert_true(rig_has_finding(master, FINDING_MULTI_PLANE, kept));

    sim_flap(rig->sim, rig_port(rig, OLD, 1), 1, CS_SECOND);
    rig_run(rig, 30 * CS_SECOND);
    assert_int_equal(rig_report(master)->role.state, IB_SM_MASTER);
    rig_kill(master);
    master = rig_start(rig, OLD);
    rig_run(rig, 30 * CS_SECOND);
    assert_int_equal(rig_report(master)->role.state, IB_SM_MASTER);

    struct manager *standby = rig_start(rig, "node00006");
    rig_run(rig, 60 * CS_SECOND);
    rig_kill(master);
    rig_run(rig, 60 * CS_SECOND);
    assert_int_equal(rig_report(standby)->role.state, IB_SM_MASTER);
    assert_true(rig_has_finding(standby, FINDING_MULTI_PLANE, kept));
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_standby_asks_the_switches_again_when_it_takes_over(void **state)
{
    struct rig *rig = rig_create(at_speed(FABRIC_XDR), 1);
    struct manager *master = rig_bring_up(rig, OLD);
    struct manager *standby = rig_start(rig, "node00006");

    (void)state;
    rig_run(rig, 30 * CS_SECOND);
    sim_give_planes(rig->sim, rig_node(rig, "spine001"), 2);
    rig_kill(master);
    rig_run(rig, 60 * CS_SECOND);
    assert_true(rig_has_finding(standby, FINDING_MULTI_PLANE, NULL));
    rig_destroy(rig);
}

static void one_plane_or_the_word_of_a_host_alone_stops_nothing(void **state)
{
    struct rig *rig = rig_create(at_speed(FABRIC_XDR), 1);

    (void)state;
    FABRIC_EACH_NODE(node, rig->fabric)
        sim_give_planes(rig->sim, node, 1);
    rig_restart(rig_bring_up(rig, NEW), NEW);
    rig_destroy(rig);

    rig = rig_create(at_speed(FABRIC_NDR), 1);
    sim_give_planes(rig->sim, rig_node(rig, "node00005"), 4);
    rig_restart(rig_bring_up(rig, NEW), NEW);
    rig_destroy(rig);
}

static void assert_all_links_at(struct manager *manager, enum fabric_speed speed)
{
    const struct fabric *model = rig_report(manager)->fabric;

    FABRIC_EACH_PORT(port, model) {
        if (fabric_peer(model, port) != FABRIC_NONE)
            assert_int_equal(fabric_port(model, port)->info.speed, speed);
    }
}

static void fdr10_is_told_from_qdr(void **state)
{
    (void)state;
    for (unsigned speed = FABRIC_QDR; speed <= FABRIC_FDR10; speed++) {
        struct rig *rig = rig_create(at_speed(speed), 1);
        struct manager *manager = rig_bring_up(rig, NEW);

        assert_all_links_at(manager, speed);
        sim_flap(rig->sim, rig_port(rig, "leaf001", 3), 1, 0);
        sim_describe(rig->sim, rig_node(rig, "node00004"), "renamed");
        rig_await_calm(manager);
        assert_all_links_at(manager, speed);
        assert_all_links_at(rig_restart(manager, NEW), speed);
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_takeover_ends_sound_or_says_why_under_every_firmware),
        cmocka_unit_test(those_that_are_not_master_say_so_first_and_write_nothing),
        cmocka_unit_test(few_switches_are_written_at_once_and_from_the_top_down),
        cmocka_unit_test(no_route_breaks_on_a_tree_whose_static_tables_are_good),
        cmocka_unit_test(the_junk_that_old_firmware_shows_is_never_put_in_force),
        cmocka_unit_test(a_master_that_dies_halfway_leaves_nothing_unwritten),
        cmocka_unit_test(a_switch_that_was_mute_is_written_when_it_answers),
        cmocka_unit_test(switches_that_announce_nothing_are_written_whole_once),
        cmocka_unit_test(such_switches_are_written_again_after_a_crash_another_sm_or_an_order),
        cmocka_unit_test(other_makes_are_never_asked_and_a_repair_asks_nobody),
        cmocka_unit_test(no_link_is_called_free_until_a_person_has_it_turned_off),
        cmocka_unit_test(omni_path_is_paused_before_its_tables_are_read),
        cmocka_unit_test(an_omni_path_switch_that_does_not_obey_is_a_fault),
        cmocka_unit_test(live_virtual_ports_are_a_fault_until_they_are_gone),
        cmocka_unit_test(a_fabric_with_planes_is_refused),
        cmocka_unit_test(a_subnet_that_fm_runs_keeps_its_sm_when_planes_are_plugged_in),
        cmocka_unit_test(a_standby_asks_the_switches_again_when_it_takes_over),
        cmocka_unit_test(one_plane_or_the_word_of_a_host_alone_stops_nothing),
        cmocka_unit_test(fdr10_is_told_from_qdr),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
