/* What the subnet manager does differently on Omni-Path. faults_test has what it does the same. */
#include "opa/family.h"
#include "sim/model/forward.h"
#include "sim/opa/opa.h"
#include "sm/smp/requester.h"
#include "tests/support/rig.h"

#include <stdio.h>

enum {
    RED = 0x8010,
    LIMITED_APPLICATION = OPA_PKEY_APPLICATION & FABRIC_PKEY_BASE,
};

#define GROUP_B "<Groups><Group><Name>b</Name><Description>b</Description></Group></Groups>"
#define PARTITION(name, pkey, rest) \
    "<Partition><Name>" name "</Name><PKey>" pkey "</PKey>" rest "</Partition>"
#define PARTITIONS(list) "<Partitions>" list "</Partitions>"
#define CLASS_WITH_SL(sl)                                                                   \
    PARTITIONS(PARTITION("io", "7", "<Full>hosts</Full>"))                                  \
    "<QoS><Class><Name>io</Name><SL>" sl "</SL><Share>75%</Share><Partition>io</Partition>" \
    "</Class></QoS>"
#define LANES(count) "<Routing><Lanes>" count "</Lanes></Routing>"

static struct rig *create(struct fabric *fabric, uint64_t seed)
{
    return rig_create_in(&opa_omni_path, fabric, seed);
}

static const uint16_t *keys_at(struct rig *rig, fabric_port_id port)
{
    size_t count;

    return sim_pkeys(rig->sim, port, &count);
}

static void assert_keys(struct rig *rig, const char *host, uint16_t first, uint16_t fourth)
{
    const uint16_t wanted[] = {first, OPA_PKEY_LIMITED, OPA_PKEY_FULL, fourth, 0};
    fabric_port_id port = rig_port(rig, host, 1);

    assert_memory_equal(keys_at(rig, port), wanted, sizeof(wanted));
    assert_memory_equal(keys_at(rig, fabric_peer(rig->fabric, port)), wanted, sizeof(wanted));
}

static void reload(struct manager *manager, const char *xml)
{
    rig_reload(manager, xml);
    rig_await_calm(manager);
    rig_assert_sound(manager->rig);
}

static void assert_comes_up_in_one_sweep(struct rig *rig, const char *host)
{
    struct manager *manager = rig_start(rig, host);

    rig_await_sweep(manager);
    assert_int_equal(rig_report(manager)->problems.listed, 0);
    rig_assert_sound(rig);
}

static void a_bring_up_packs_its_requests_and_none_is_refused(void **state)
{
    struct rig *rig = create(generate("ft2:16", 1, 0), 1);
    struct rig *single = rig_create(generate("ft2:16", 1, 0), 1);

    (void)state;
    assert_comes_up_in_one_sweep(rig, "node00000");
    assert_comes_up_in_one_sweep(single, "node00000");
    assert_int_equal(sim_counts(rig->sim)->refused, 0);
    /* Although each port takes six more tables. */
    assert_true(rig_smps(rig) < rig_smps(single));
    rig_destroy(single);
    rig_destroy(rig);
}

static bool aim_at_own_node(void *owner, const struct cs_request *request, struct ib_smp *smp)
{
    (void)owner, (void)request;
    smp->method = UMAD_METHOD_GET;
    smp->attribute = UMAD_SM_ATTR_NODE_INFO;
    return true;
}

/* Or a large fabric's sweep would find its whole window overdue, and start again. */
static void the_time_that_packing_takes_is_not_counted_as_waiting(void **state)
{
    struct rig *rig = create(generate("ft2:4", 1, 0), 1);
    struct cs_wakeup *wakeup = cs_wakeup_create();
    struct sm_requester *requester =
        sm_requester_create(&rig_bring_up(rig, "node00000")->env,
                            &(struct sm_requester_setup){"test", SM_TIDS_OF_LOOKOUT,
                                                         .wakeup = wakeup, .aim = aim_at_own_node});
    cs_time now = sim_now(rig->sim);

    (void)state;
    sm_requester_submit(requester, &(struct cs_request){.target = 0});
    assert_true(sm_requester_run(requester, now) <= now);
    sm_requester_run(requester, now + 10 * CS_SECOND);
    assert_int_equal(cs_dispatch_totals(sm_requester_dispatch(requester)).sends, 1);
    assert_int_equal(cs_dispatch_totals(sm_requester_dispatch(requester)).resends, 0);
    sm_requester_destroy(requester);
    cs_wakeup_destroy(wakeup);
    rig_destroy(rig);
}

static void a_restart_writes_nothing_but_the_call_to_register(void **state)
{
    static const char *const configs[] = {"", CLASS_WITH_SL("3") LANES("2")};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(configs); i++) {
        struct rig *rig = create(generate("torus:3,4", 1, 0), 1);

        rig_configure(rig, configs[i]);
        rig_kill(rig_bring_up(rig, "node00000"));
        rig_wipe_store(rig, "node00000");
        assert_int_equal(rig_bring_up(rig, "node00000")->sets, fabric_census(rig->fabric).hosts);
        rig_destroy(rig);
    }
}

static void only_hosts_that_the_switch_allows_can_manage(void **state)
{
    struct rig *rig = create(generate("ft2:8", 1, 0), 1);
    unsigned managing = 0;
    unsigned hosts = 0;

    (void)state;
    sim_options(rig->sim)->managing_hosts = 20;
    FABRIC_EACH_NODE(node, rig->fabric)
        sim_reboot(rig->sim, node);
    rig_run(rig, 60 * CS_SECOND);
    sim_start_hosts(rig->sim);
    rig_bring_up(rig, "node00000");
    FABRIC_EACH_PORT(gate, rig->fabric) {
        fabric_port_id host = fabric_host_on(rig->fabric, gate);

        if (host == FABRIC_NONE)
            continue;

        bool allowed = sim_opa_get(rig->sim, gate, OPA_PORT_MGMT_ALLOWED);
        const uint16_t wanted[] = {OPA_PKEY_APPLICATION, OPA_PKEY_LIMITED,
                                   allowed ? OPA_PKEY_FULL : 0};
        assert_memory_equal(keys_at(rig, host), wanted, sizeof(wanted));
        assert_memory_equal(keys_at(rig, gate), wanted, sizeof(wanted));
        assert_true(ib_get(sim_port_info(rig->sim, gate), IB_PORT_ENFORCE_IN));
        assert_int_equal(sim_opa_get(rig->sim, gate, OPA_PORT_VL15_CREDIT_RATE) == 0, allowed);
        assert_int_equal(sim_opa_get(rig->sim, gate, OPA_PORT_FLOW_CONTROL),
                         1 << OPA_MANAGEMENT_VL);
        managing += allowed;
        hosts++;
    }
    assert_in_range(managing, 2, hosts / 2);
    rig_destroy(rig);
}

static void a_port_that_may_not_manage_says_so(void **state)
{
    struct rig *rig = create(two_switches(), 1);

    (void)state;
    sim_forbid_sm(rig->sim, rig_port(rig, "b", 1));
    rig_run(rig, 60 * CS_SECOND);

    struct manager *manager = rig_start(rig, "b");
    rig_run(rig, 10 * CS_SECOND);
    assert_true(rig_has_finding(manager, FINDING_MGMT_NOT_ALLOWED, NULL));
    assert_int_not_equal(rig_report(manager)->role.state, IB_SM_MASTER);
    rig_destroy(rig);
}

static void the_default_partition_takes_the_key_for_applications(void **state)
{
    struct rig *rig = create(two_switches(), 1);

    (void)state;
    rig_configure(rig, GROUP_B PARTITIONS(PARTITION("red", "0x10", "<Full>b</Full>")));

    struct manager *manager = rig_bring_up(rig, "a");
    assert_keys(rig, "a", OPA_PKEY_APPLICATION, 0);
    assert_keys(rig, "b", LIMITED_APPLICATION, RED);
    assert_keys(rig, "c", LIMITED_APPLICATION, 0);

    reload(manager, GROUP_B PARTITIONS(PARTITION("red", "0x10", "<Full>b</Full>")
                                           PARTITION("own", "1", "<Full>b</Full>")));
    assert_keys(rig, "b", OPA_PKEY_APPLICATION, RED);
    assert_keys(rig, "c", 0, 0);
    assert_int_equal(rig_report(manager)->problems.listed, 0);
    rig_destroy(rig);
}

static void a_restart_without_a_config_keeps_tenants_apart(void **state)
{
    struct rig *rig = create(two_switches(), 1);

    (void)state;
    rig_configure(rig, GROUP_B PARTITIONS(PARTITION("red", "0x10", "<Full>b</Full>")));
    rig_kill(rig_bring_up(rig, "a"));
    rig_wipe_store(rig, "a");
    rig_configure(rig, "");

    struct manager *manager = rig_bring_up(rig, "a");
    sim_reboot(rig->sim, rig_node(rig, "c"));
    rig_run(rig, 60 * CS_SECOND);
    assert_keys(rig, "b", LIMITED_APPLICATION, RED);
    assert_keys(rig, "c", LIMITED_APPLICATION, 0);
    assert_true(rig_has_finding(manager, FINDING_UNKNOWN_PARTITIONS_KEPT, NULL));
    rig_destroy(rig);
}

static void settings_that_a_family_lacks_are_named(void **state)
{
    static const struct {
        const struct ib_family *family;
        const char *xml, *notice;
    } cases[] = {
        {&opa_omni_path, PARTITIONS(PARTITION("red", "2", "<Full>all</Full><Enforce>no</Enforce>")),
         "turning Enforce off, as \"red\" does, has no effect on Omni-Path"},
        {&opa_omni_path,
         PARTITIONS(PARTITION("own", "1", "<Full>all</Full>")
                        PARTITION("default", "0x7fff", "<Full>all</Full>")),
         "the default partition has no effect on Omni-Path"},
        {&opa_omni_path, "<Links><MaxMtu>1024</MaxMtu></Links>",
         "Links/MaxMtu below 2048 has no effect on Omni-Path"},
        {&ib_infiniband, "<Links><MaxMtu>8192</MaxMtu></Links>",
         "Links/MaxMtu above 4096 has no effect on InfiniBand"},
        {&ib_infiniband, PARTITIONS(PARTITION("red", "2", "<Full>all</Full><Mtu>10240</Mtu>")),
         "as \"red\" has, has no effect on InfiniBand"},
    };

    (void)state;
    for (size_t i = 0; i < 2 * CS_COUNT(cases); i++) {
        const struct ib_family *family = i % 2 ? &opa_omni_path : &ib_infiniband;
        struct rig *rig = rig_create_in(family, two_switches(), 1);

        rig_configure(rig, cases[i / 2].xml);

        struct manager *manager = rig_bring_up(rig, "a");
        bool is_lacking = family == cases[i / 2].family;
        assert_int_equal(rig_has_finding(manager, FINDING_SETTING_UNUSED,
                                         is_lacking ? cases[i / 2].notice : NULL),
                         is_lacking);
        rig_destroy(rig);
    }
}

static void every_link_carries_a_whole_mad_whatever_the_config_says(void **state)
{
    char xml[64];

    (void)state;
    for (unsigned most = 256; most <= 8192; most *= 2) {
        struct rig *rig = create(two_switches(), 1);

        snprintf(xml, sizeof(xml), "<Links><MaxMtu>%u</MaxMtu></Links>", most);
        rig_configure(rig, xml);
        rig_bring_up(rig, "a");
        FABRIC_EACH_PORT(port, rig->fabric) {
            if (fabric_peer(rig->fabric, port) != FABRIC_NONE)
                assert_int_equal(opa_mtu_bytes(sim_opa_get(rig->sim, port, OPA_PORT_MTU(0))),
                                 CS_MAX(most, OPA_MAD_SIZE));
        }
        rig_destroy(rig);
    }
}

static void activation_waits_for_a_slow_neighbour(void **state)
{
    (void)state;
    for (cs_time delay = CS_MS; delay < 600 * CS_MS; delay *= 8) {
        struct rig *rig = create(two_switches(), 1);

        sim_options(rig->sim)->arm_time = delay;
        assert_comes_up_in_one_sweep(rig, "a");
        rig_destroy(rig);
    }
}

static void a_link_that_restarts_in_any_stage_is_not_armed_half_configured(void **state)
{
    static const char *const stages[] = {"ports", "channels", "sl2vl", "lft", "arm", "activate"};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(stages); i++) {
        struct rig *rig = create(two_switches(), i);
        struct manager *manager = rig_start(rig, "a");

        sim_options(rig->sim)->train_time = 1;
        rig_lose_traps(rig);
        rig_await_stage(manager, stages[i]);
        sim_unlink(rig->sim, rig_port(rig, "d", 1));
        sim_relink(rig->sim, rig_port(rig, "d", 1));
        rig_run(rig, 60 * CS_SECOND);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void nodes_that_refuse_aggregates_are_asked_singly(void **state)
{
    struct rig *rig = create(two_switches(), 1);

    (void)state;
    FABRIC_EACH_NODE(node, rig->fabric)
        sim_refuse_set(rig->sim, node, OPA_ATTR_AGGREGATE, SIM_ANY_MODIFIER, UINT16_MAX);
    assert_comes_up_in_one_sweep(rig, "a");
    assert_true(counted(rig->managers[0]->env.counters, "sweep.batches_split") > 0);
    rig_destroy(rig);
}

static void a_link_stays_in_init_until_it_has_all_its_tables(void **state)
{
    static const uint16_t attributes[] = {OPA_ATTR_BUFFER_CONTROL, OPA_ATTR_SC_TO_VLT,
                                          OPA_ATTR_SC_TO_VLNT, OPA_ATTR_SL_TO_SC};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(attributes); i++) {
        struct rig *rig = create(two_switches(), 1);

        sim_refuse_set(rig->sim, rig_node(rig, "d"), attributes[i], SIM_ANY_MODIFIER, 2);

        struct manager *manager = rig_start(rig, "a");
        rig_await_sweep(manager);
        assert_true(rig_has_finding(manager, FINDING_SMP_REFUSED, "Set("));
        assert_int_equal(rig_field(rig, "d", 1, IB_PORT_STATE), FABRIC_INIT);
        assert_int_equal(rig_field(rig, "c", 1, IB_PORT_STATE), FABRIC_ACTIVE);
        rig_await_calm(manager);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void a_node_that_its_link_does_not_bear_out_is_left_in_init(void **state)
{
    static const struct {
        const char *node; /* whose port 1 reports it */
        ib_field field;
        uint32_t value;
        enum fabric_finding_code code;
        const char *reason;
    } lies[] = {
        {"right", OPA_PORT_NEIGHBOR_GUID, 0x1234, FINDING_SPOOFED_GUID, "its node GUID is not"},
        {"right", OPA_PORT_NEIGHBOR_PORT, 2, FINDING_SPOOFED_GUID, "its port number is not"},
        {"right", OPA_PORT_NEIGHBOR_IS_SWITCH, 1, FINDING_SPOOFED_GUID,
         "it is not the kind of node"},
        {"c", OPA_PORT_FORMATS_SUPPORTED, 8, FINDING_LINK_KEPT_IN_INIT, "does not support 9B"},
        {"c", OPA_PORT_BUFFER_SPACE, 0, FINDING_LINK_KEPT_IN_INIT, "has no buffers"},
    };

    (void)state;
    for (size_t i = 0; i < CS_COUNT(lies); i++) {
        struct rig *rig = create(two_switches(), 1);

        sim_opa_put(rig->sim, rig_port(rig, lies[i].node, 1), lies[i].field, lies[i].value);

        struct manager *manager = rig_start(rig, "a");
        rig_run(rig, 30 * CS_SECOND);
        assert_true(rig_has_finding(manager, lies[i].code, lies[i].reason));
        assert_int_equal(rig_field(rig, "right", 1, IB_PORT_STATE), FABRIC_INIT);
        assert_int_equal(rig_field(rig, "d", 1, IB_PORT_STATE), FABRIC_ACTIVE);
        rig_destroy(rig);
    }
}

static void every_lane_has_room_for_a_packet_whether_or_not_buffers_are_shared(void **state)
{
    struct rig *rig = create(two_switches(), 1);
    unsigned units_of_a_packet = (10240 + 128) / 64;

    (void)state;
    sim_opa_put(rig->sim, rig_port(rig, "b", 1), OPA_PORT_CAPABILITIES3, 0);
    rig_configure(rig, CLASS_WITH_SL("3"));
    rig_bring_up(rig, "a");
    for (unsigned number = 1; number <= 2; number++) {
        const uint8_t *table = sim_opa_port(rig->sim, rig_port(rig, "left", number))->buffers;

        assert_int_equal(ib_get(table, OPA_BUFFER_SHARED_LIMIT) > 0, number == 1);
        assert_int_equal(ib_get(table, OPA_BUFFER_DEDICATED(OPA_MANAGEMENT_VL)), 136);
        for (unsigned vl = 0; vl < SIM_OPA_DATA_VLS; vl++)
            assert_int_equal(ib_get(table, OPA_BUFFER_DEDICATED(vl)) >= units_of_a_packet, vl <= 1);
    }
    rig_destroy(rig);
}

static unsigned weight_of(struct manager *manager, fabric_port_id port, unsigned vl)
{
    const struct fabric *model = rig_report(manager)->fabric;
    uint8_t table[OPA_VL_ARBITRATION_SIZE];
    unsigned weight = 0;

    assert_true(opa_table_block(model, fabric_counterpart(manager->rig->fabric, port, model),
                                UMAD_SM_ATTR_VL_ARB_TABLE, OPA_ARBITRATION_LOW, table));
    assert_memory_equal(table, sim_vl_arbitration(manager->rig->sim, port), 32);
    for (unsigned i = 0; i < sizeof(table); i += 2)
        weight += table[i] == vl ? table[i + 1] : 0;
    return weight;
}

static bool carries(struct rig *rig, const char *from, const char *to, unsigned sl)
{
    struct sim_flow flow = {.dlid = (uint16_t)rig_field(rig, to, 1, IB_PORT_LID),
                            .sl = (uint8_t)sl};
    struct sim_trail trail;

    return sim_forward(rig->sim, &flow, rig_port(rig, from, 1), &trail) == SIM_DELIVERED;
}

/* A link's own maps cannot change while it is live, so the simulator would object. */
static void classes_and_lanes_change_on_live_links(void **state)
{
    struct rig *rig = create(generate("torus:4,4", 1, 0), 1);
    struct manager *manager = rig_bring_up(rig, "node00000");
    fabric_port_id host = rig_port(rig, "node00001", 1);

    (void)state;
    sim_start_hosts(rig->sim);
    reload(manager, CLASS_WITH_SL("3"));
    assert_int_equal(weight_of(manager, host, 1), 3 * weight_of(manager, host, 0));
    assert_int_equal(weight_of(manager, host, 3), 0);
    reload(manager, CLASS_WITH_SL("3") LANES("4"));
    assert_null(rig_rebalance(manager, SM_REBALANCE).refusal);
    rig_assert_sound(rig);
    reload(manager, CLASS_WITH_SL("15") LANES("2"));
    assert_int_equal(weight_of(manager, host, 2), 3 * weight_of(manager, host, 0));
    assert_true(carries(rig, "node00001", "node00009", 15));
    assert_true(carries(rig, "node00001", "node00009", 3));
    assert_int_equal(sim_counts(rig->sim)->link_resets, 0);
    rig_destroy(rig);
}

/* A bit for each VL that has an MTU; those must be the ones with credits. */
static unsigned vls_at(struct rig *rig, fabric_port_id port)
{
    unsigned vls = 0;

    for (unsigned vl = 0; vl <= OPA_MANAGEMENT_VL; vl++) {
        bool has_mtu = sim_opa_get(rig->sim, port, OPA_PORT_MTU(vl));

        assert_int_equal(sim_opa_has_credits(rig->sim, port, vl), has_mtu);
        vls |= (unsigned)has_mtu << vl;
    }
    return vls & ~(1U << OPA_MANAGEMENT_VL);
}

static unsigned sls_at(struct rig *rig, fabric_port_id port)
{
    unsigned sls = 0;

    for (unsigned sl = 0; sl < OPA_MAP_SIZE; sl++)
        sls |= (unsigned)(sim_opa_port(rig->sim, port)->maps[SIM_OPA_SL_TO_SC][sl] !=
                          OPA_MANAGEMENT_SC)
               << sl;
    return sls;
}

static void only_vls_in_use_are_opened_and_they_close_when_the_link_restarts(void **state)
{
    static const struct {
        const char *config;
        unsigned sls, on_host, on_trunk;
    } cases[] = {
        {"", 1, 1, 1},
        {CLASS_WITH_SL("3"), 9, 3, 3},
        {LANES("2"), 1, 1, 3},
        {PARTITIONS(PARTITION("io", "7", "<Full>hosts</Full><SL>2</SL>")), 5, 3, 3},
    };

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct rig *rig = create(generate("torus:3,4", 1, 0), 1);
        struct manager *manager = rig_bring_up(rig, "node00000");
        fabric_port_id host = rig_port(rig, "node00001", 1);

        assert_int_equal(vls_at(rig, host), 1);
        reload(manager, cases[i].config);
        FABRIC_EACH_PORT(port, rig->fabric) {
            if (fabric_peer(rig->fabric, port) != FABRIC_NONE)
                assert_int_equal(vls_at(rig, port), fabric_is_trunk(rig->fabric, port)
                                                        ? cases[i].on_trunk
                                                        : cases[i].on_host);
        }
        assert_int_equal(sls_at(rig, host), cases[i].sls);
        reload(manager, PARTITIONS(""));
        assert_int_equal(vls_at(rig, host), cases[i].on_host);
        for (unsigned sl = 0; sl < FABRIC_SLS; sl++)
            assert_int_equal(carries(rig, "node00001", "node00007", sl), cases[i].sls >> sl & 1);
        assert_int_equal(sim_counts(rig->sim)->link_resets, 0);

        sim_flap(rig->sim, host, 1, 0);
        rig_await_calm(manager);
        assert_int_equal(vls_at(rig, host), 1);
        assert_int_equal(sls_at(rig, host), 1);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void links_with_fewer_vls_come_up_and_stay_up(void **state)
{
    (void)state;
    for (unsigned vls = 1; vls <= 4; vls++) {
        struct fabric *fabric = two_switches();

        fabric_edit_port(fabric, port_named(fabric, "b", 1))->info.vl_capacity = (uint8_t)vls;

        struct rig *rig = create(fabric, vls);
        rig_configure(rig, CLASS_WITH_SL("3") "<Links><MaxVLs>4</MaxVLs></Links>");

        struct manager *manager = rig_restart(rig_bring_up(rig, "a"), "c");
        assert_int_equal(vls_at(rig, rig_port(rig, "b", 1)), vls > 1 ? 3 : 1);
        assert_int_equal(rig_has_finding(manager, FINDING_CLASS_WITHOUT_VL, "\"io\""), vls == 1);
        assert_false(rig_has_finding(manager, FINDING_LINK_SETTINGS_DEFERRED, NULL));
        assert_int_equal(sim_counts(rig->sim)->link_resets, 0);
        rig_destroy(rig);
    }
}

#define CLASS(name, sl, share) \
    "<Class><Name>" name "</Name><SL>" sl "</SL><Share>" share "%</Share></Class>"
#define QOS(classes) "<QoS>" classes "</QoS>"

/* The weight of the VL on which an SL from a host leaves that host's switch by a trunk. */
static unsigned weight_on_trunk(struct manager *manager, const char *from, const char *to,
                                uint8_t sl)
{
    struct rig *rig = manager->rig;
    struct sim_flow flow = {.dlid = (uint16_t)rig_field(rig, to, 1, IB_PORT_LID), .sl = sl};
    struct sim_trail trail;

    assert_int_equal(sim_forward(rig->sim, &flow, rig_port(rig, from, 1), &trail), SIM_DELIVERED);
    return weight_of(manager, trail.hops[1].out, trail.hops[1].vl);
}

static void classes_keep_their_shares_whatever_scs_the_live_hosts_give_them(void **state)
{
    static const char *const configs[] = {
        QOS(CLASS("big", "2", "60") CLASS("small", "1", "20")),
        QOS(CLASS("big", "2", "60") CLASS("small", "1", "20")) LANES("2"),
    };

    (void)state;
    for (size_t i = 0; i < CS_COUNT(configs); i++) {
        struct rig *rig = create(generate("torus:4,4", 1, 0), 1);

        /* SL 2 comes first, and so gets SC 1, as under the vendor's manager. */
        rig_configure(rig, QOS(CLASS("big", "2", "60")));

        struct manager *manager = rig_bring_up(rig, "node00000");
        reload(manager, configs[0]);
        rig_kill(manager);
        rig_configure(rig, configs[i]);

        uint64_t drains = sim_counts(rig->sim)->host_drains;
        manager = rig_bring_up(rig, "node00002");
        sim_reboot(rig->sim, rig_node(rig, "node00001"));
        rig_await_calm(manager);

        const uint8_t *map =
            sim_opa_port(rig->sim, rig_port(rig, "node00001", 1))->maps[SIM_OPA_SL_TO_SC];
        assert_memory_equal(map, ((uint8_t[]){0, 2, 1, OPA_MANAGEMENT_SC}), 4);
        assert_int_equal(weight_on_trunk(manager, "node00001", "node00009", 2),
                         3 * weight_on_trunk(manager, "node00001", "node00009", 1));
        assert_int_equal(sim_counts(rig->sim)->host_drains, drains);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void a_host_whose_map_differs_from_the_rest_is_reported(void **state)
{
    struct rig *rig = create(two_switches(), 1);

    (void)state;
    rig_configure(rig, CLASS_WITH_SL("3"));
    rig_kill(rig_bring_up(rig, "a"));
    sim_opa_port(rig->sim, rig_port(rig, "b", 1))->maps[SIM_OPA_SL_TO_SC][3] = 0;

    struct manager *manager = rig_bring_up(rig, "a");
    assert_true(rig_has_finding(manager, FINDING_SL2SC_DIFFERS, NULL));
    sim_reboot(rig->sim, rig_node(rig, "b"));
    rig_await_calm(manager);
    assert_false(rig_has_finding(manager, FINDING_SL2SC_DIFFERS, NULL));
    rig_destroy(rig);
}

static void a_host_keeps_weights_that_are_in_proportion_and_takes_a_new_share(void **state)
{
    struct rig *rig = create(two_switches(), 1);
    fabric_port_id host = rig_port(rig, "d", 1);

    (void)state;
    rig_configure(rig, QOS(CLASS("io", "3", "75")));
    rig_kill(rig_bring_up(rig, "a"));
    for (unsigned entry = 0; entry < 4; entry++)
        sim_vl_arbitration(rig->sim, host)[2 * entry + 1] = 160;

    struct manager *manager = rig_bring_up(rig, "b");
    assert_int_equal(sim_counts(rig->sim)->host_drains, 0);
    reload(manager, QOS(CLASS("io", "3", "74")));
    assert_int_equal(sim_counts(rig->sim)->host_drains, 4);
    rig_destroy(rig);
}

static void two_hosts_on_one_cable_keep_their_vls_when_more_are_allowed(void **state)
{
    struct fabric *fabric = fabric_create();

    (void)state;
    add_host(fabric, "a", 1);
    add_host(fabric, "b", 1);
    cable(fabric, "a", 1, "b", 1);

    struct rig *rig = create(fabric, 1);
    rig_configure(rig, "<Links><MaxVLs>2</MaxVLs></Links>");

    struct manager *manager = rig_bring_up(rig, "a");
    reload(manager, QOS(CLASS("x", "1", "20") CLASS("y", "2", "20") CLASS("z", "3", "20")));
    for (uint8_t sl = 0; sl <= 3; sl++)
        assert_true(carries(rig, "b", "a", sl));
    assert_true(rig_has_finding(manager, FINDING_LINK_SETTINGS_DEFERRED, NULL));
    rig_destroy(rig);
}

/* Two switches are out of reach while the lanes go, together or each alone. */
static void switches_that_return_with_maps_for_more_lanes_are_put_right(void **state)
{
    (void)state;
    for (int alone = 0; alone < 2; alone++) {
        struct rig *rig = create(generate("torus:4,4", 1, 0), 1);
        const struct fabric *fabric = rig->fabric;
        fabric_port_id cut[16];
        unsigned count = 0;

        rig_configure(rig, LANES("2"));
        rig_kill(rig_bring_up(rig, "node00000"));

        fabric_node_id a =
            fabric_port(fabric, fabric_peer(fabric, rig_port(rig, "node00010", 1)))->node;
        fabric_node_id b =
            fabric_port(fabric, fabric_peer(fabric, rig_port(rig, "node00012", 1)))->node;
        assert_int_not_equal(a, b);
        FABRIC_EACH_PORT(port, fabric) {
            fabric_node_id near = fabric_port(fabric, port)->node;

            if ((near != a && near != b) || !fabric_is_trunk(fabric, port))
                continue;

            fabric_node_id far = fabric_port(fabric, fabric_peer(fabric, port))->node;
            if (alone || (far != a && far != b))
                assert_true(sim_unlink(rig->sim, cut[count++] = port));
        }
        rig_configure(rig, "");

        struct manager *manager = rig_restart(rig_bring_up(rig, "node00000"), "node00000");
        while (count--)
            assert_true(sim_relink(rig->sim, cut[count]));
        rig_await_calm(manager);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void a_takeover_makes_no_host_drain_its_vls(void **state)
{
    struct rig *rig = create(two_switches(), 1);

    (void)state;
    rig_kill(rig_bring_up(rig, "a"));
    sim_vl_arbitration(rig->sim, rig_port(rig, "d", 1))[1] = 160;
    rig_bring_up(rig, "b");
    assert_int_equal(sim_counts(rig->sim)->host_drains, 0);
    rig_destroy(rig);
}

static void links_that_a_new_class_restarts_come_back(void **state)
{
    struct rig *rig = create(two_switches(), 1);
    struct manager *manager = rig_bring_up(rig, "a");

    (void)state;
    sim_options(rig->sim)->drain_drops_link = true;
    rig_reload(manager, CLASS_WITH_SL("3"));
    rig_run(rig, 60 * CS_SECOND);
    assert_true(sim_counts(rig->sim)->host_drains >= 4);
    assert_int_equal(vls_at(rig, rig_port(rig, "d", 1)), 3);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void switches_that_arm_only_by_port_info_come_up(void **state)
{
    struct rig *rig = create(generate("ft2:4", 1, 0), 1);

    (void)state;
    sim_options(rig->sim)->state_info_arms = false;
    assert_comes_up_in_one_sweep(rig, "node00000");
    rig_destroy(rig);
}

static bool take_credits(void *rig, fabric_port_id from, const uint8_t *mad, size_t length)
{
    struct rig *self = rig;

    (void)from, (void)mad, (void)length;
    memset(sim_opa_port(self->sim, rig_port(self, "c", 1))->buffers, 0, OPA_BUFFER_CONTROL_SIZE);
    return true;
}

static void a_host_that_answers_but_does_not_arm_is_named(void **state)
{
    struct rig *rig = create(two_switches(), 1);
    struct manager *manager = rig_start(rig, "a");

    (void)state;
    sim_tap(rig->sim, take_credits, rig);
    rig_await_sweep(manager);
    assert_true(
        rig_has_finding(manager, FINDING_PORT_STATE_REFUSED,
                        "port 1 did not take Set(PortStateInfo) to Armed, and stays in Init"));
    assert_contains(rig_report(manager)->problems.items[0].text, "\"c\"");
    sim_tap(rig->sim, NULL, NULL);
    rig_await_calm(manager);
    sim_forgive(rig->sim);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void routes_keep_to_one_lane_while_a_link_refuses_the_others(void **state)
{
    static const uint16_t attributes[] = {UMAD_SM_ATTR_PORT_INFO, OPA_ATTR_BUFFER_CONTROL};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(attributes); i++) {
        struct rig *rig = create(generate("torus:3,4", 1, 0), 1);
        struct manager *manager = rig_bring_up(rig, "node00000");
        fabric_node_id stubborn = rig_node(rig, "sw01-01");
        struct sim_verdict verdict;

        rig_kill(manager);
        rig_configure(rig, LANES("2"));
        sim_refuse_set(rig->sim, stubborn, attributes[i], SIM_ANY_MODIFIER, UINT16_MAX);
        manager = rig_start(rig, "node00000");
        rig_run(rig, 5 * CS_SECOND);
        sim_judge(rig->sim, 0, &verdict);
        assert_int_equal(verdict.problems[SIM_PROBLEM_UNREACHABLE].count, 0);
        assert_true(rig_has_finding(manager, FINDING_SMP_REFUSED, "Set("));
        sim_refuse_set(rig->sim, stubborn, attributes[i], SIM_ANY_MODIFIER, 0);
        rig_await_calm(manager);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void multicast_reaches_ports_in_every_part_of_a_mask(void **state)
{
    static const unsigned ports[] = {1, 17, 40, 63, 64, 90};
    struct fabric *fabric = fabric_create();
    char name[8];

    (void)state;
    add_switch(fabric, "left", 90);
    add_switch(fabric, "right", 48);
    cable(fabric, "left", 70, "right", 48);
    for (size_t i = 0; i < CS_COUNT(ports); i++) {
        snprintf(name, sizeof(name), "h%zu", i);
        add_host(fabric, name, 1);
        cable(fabric, name, 1, i == 2 ? "right" : "left", ports[i]);
    }

    struct rig *rig = create(fabric, 1);
    sim_options(rig->sim)->watch = true;
    sim_start_hosts(rig->sim);

    struct manager *manager = rig_bring_up(rig, "h0");
    assert_int_equal(sim_counts(rig->sim)->hosts_joined, CS_COUNT(ports));
    sim_unlink(rig->sim, rig_port(rig, "left", 17));
    rig_await_calm(manager);
    assert_false(sim_mft_forwards(rig->sim, rig_node(rig, "left"), FABRIC_FIRST_MLID, 17));
    rig_assert_sound(rig);
    rig_restart(manager, "h4");
    rig_destroy(rig);
}

struct saboteur {
    struct manager *manager;
    struct cs_random random;
    bool cuts; /* otherwise it changes bytes */
    unsigned forged;
};

/* Delivers a damaged copy of some replies, ahead of the true one. */
static bool forge(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    struct saboteur *saboteur = context;
    struct mai *mai = saboteur->manager->env.mai;

    (void)from;
    if (ib_get(mad, IB_MAD_METHOD) != UMAD_METHOD_GET_RESP ||
        length <= OPA_DIRECTED_DATA + OPA_ALIGNMENT || cs_random_below(&saboteur->random, 8))
        return true;

    size_t kept = IB_MAD_HEADER_SIZE +
                  cs_random_below(&saboteur->random, length - OPA_ALIGNMENT - IB_MAD_HEADER_SIZE);
    struct ib_mad *copy = ib_mad_take(mai_buffers(mai), mad, saboteur->cuts ? kept : length);
    for (int i = 0; !saboteur->cuts && i < 8; i++) {
        size_t at = cs_random_below(&saboteur->random, length - OPA_DIRECTED_DATA);

        copy->data[OPA_DIRECTED_DATA + at] = (uint8_t)cs_random_next(&saboteur->random);
    }
    saboteur->forged++;
    mai_deliver(mai, copy);
    return true;
}

static void a_reply_that_is_cut_short_is_not_read_as_zeros(void **state)
{
    struct rig *rig = create(generate("ft2:6", 1, 0), 1);
    struct saboteur saboteur = {rig_start(rig, "node00000"), {1}, true, 0};

    (void)state;
    sim_tap(rig->sim, forge, &saboteur);
    rig_await_sweep(saboteur.manager);
    sim_tap(rig->sim, NULL, NULL);
    assert_true(saboteur.forged > 20);
    assert_int_equal(rig_report(saboteur.manager)->problems.listed, 0);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void an_aggregate_counts_only_if_each_segment_has_the_size_of_its_blocks(void **state)
{
    struct ib_batch batch = {.count = 3};
    uint8_t mad[IB_MAD_MAX];

    (void)state;
    for (size_t i = 0; i < batch.count; i++)
        batch.smps[i] = (struct ib_smp){.method = UMAD_METHOD_GET,
                                        .attribute = i ? IB_ATTR_BUFFERS : UMAD_SM_ATTR_PORT_INFO,
                                        .port = (uint8_t)i};
    opa_omni_path.frame_batch(mad, &batch, 1);
    ib_smp_make_reply(mad, UMAD_STATUS_SUCCESS);

    uint8_t *last = mad + batch.offsets[1] - OPA_SEGMENT_DATA;
    uint64_t asked = ib_get(last, OPA_SEGMENT_WORDS);
    for (unsigned words = 0; words <= ib_field_mask(OPA_SEGMENT_WORDS); words++) {
        ib_put(last, OPA_SEGMENT_WORDS, words);
        assert_int_equal(opa_omni_path.data_offset(mad, sizeof(mad)) != 0, words == asked);
    }
}

static void garbled_replies_cause_no_crash(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 40; seed++) {
        struct rig *rig = create(generate(seed % 2 ? "ft2:4" : "torus:3,3", seed, 0), seed);

        rig_configure(rig, seed % 3 ? "" : CLASS_WITH_SL("1") LANES("2"));

        struct saboteur saboteur = {rig_start(rig, "node00000"), {seed}, false, 0};
        sim_tap(rig->sim, forge, &saboteur);
        rig_run(rig, 3 * CS_SECOND);
        assert_true(saboteur.forged > 0);
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_bring_up_packs_its_requests_and_none_is_refused),
        cmocka_unit_test(the_time_that_packing_takes_is_not_counted_as_waiting),
        cmocka_unit_test(a_restart_writes_nothing_but_the_call_to_register),
        cmocka_unit_test(only_hosts_that_the_switch_allows_can_manage),
        cmocka_unit_test(a_port_that_may_not_manage_says_so),
        cmocka_unit_test(the_default_partition_takes_the_key_for_applications),
        cmocka_unit_test(a_restart_without_a_config_keeps_tenants_apart),
        cmocka_unit_test(settings_that_a_family_lacks_are_named),
        cmocka_unit_test(every_link_carries_a_whole_mad_whatever_the_config_says),
        cmocka_unit_test(activation_waits_for_a_slow_neighbour),
        cmocka_unit_test(a_link_that_restarts_in_any_stage_is_not_armed_half_configured),
        cmocka_unit_test(nodes_that_refuse_aggregates_are_asked_singly),
        cmocka_unit_test(a_link_stays_in_init_until_it_has_all_its_tables),
        cmocka_unit_test(a_node_that_its_link_does_not_bear_out_is_left_in_init),
        cmocka_unit_test(every_lane_has_room_for_a_packet_whether_or_not_buffers_are_shared),
        cmocka_unit_test(classes_and_lanes_change_on_live_links),
        cmocka_unit_test(only_vls_in_use_are_opened_and_they_close_when_the_link_restarts),
        cmocka_unit_test(links_with_fewer_vls_come_up_and_stay_up),
        cmocka_unit_test(classes_keep_their_shares_whatever_scs_the_live_hosts_give_them),
        cmocka_unit_test(a_host_whose_map_differs_from_the_rest_is_reported),
        cmocka_unit_test(a_host_keeps_weights_that_are_in_proportion_and_takes_a_new_share),
        cmocka_unit_test(two_hosts_on_one_cable_keep_their_vls_when_more_are_allowed),
        cmocka_unit_test(switches_that_return_with_maps_for_more_lanes_are_put_right),
        cmocka_unit_test(a_takeover_makes_no_host_drain_its_vls),
        cmocka_unit_test(links_that_a_new_class_restarts_come_back),
        cmocka_unit_test(switches_that_arm_only_by_port_info_come_up),
        cmocka_unit_test(a_host_that_answers_but_does_not_arm_is_named),
        cmocka_unit_test(routes_keep_to_one_lane_while_a_link_refuses_the_others),
        cmocka_unit_test(multicast_reaches_ports_in_every_part_of_a_mask),
        cmocka_unit_test(a_reply_that_is_cut_short_is_not_read_as_zeros),
        cmocka_unit_test(an_aggregate_counts_only_if_each_segment_has_the_size_of_its_blocks),
        cmocka_unit_test(garbled_replies_cause_no_crash),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
