/* P_Key tables and their enforcement, as the config gives them. */
#include "sm/plan/pkeys.h"
#include "tests/support/rig.h"

enum {
    LIMITED_DEFAULT = 0x7fff,
    FULL_DEFAULT = 0xffff,
    RED = 0x8001,
    BLUE = 0x8002,
    GREEN = 0x8003,
};

#define GROUP(name, pattern) \
    "<Group><Name>" name "</Name><Description>" pattern "</Description></Group>"
#define GROUPS "<Groups>" GROUP("b", "b") GROUP("c", "c") GROUP("gpus", "gpu*") "</Groups>"
#define PARTITION(name, pkey, rest) \
    "<Partition><Name>" name "</Name><PKey>" pkey "</PKey>" rest "</Partition>"
#define POLICY(partitions) GROUPS "<Partitions>" partitions "</Partitions>"
#define DEFAULT_IS_LIMITED PARTITION("default", "0x7fff", "<Limited>all</Limited>")
#define RED_PARTITION     \
    PARTITION("red", "1", \
              "<Full>b</Full><Limited>c</Limited><Full>gpus</Full><Enforce>yes</Enforce>")
#define BLUE_PARTITION PARTITION("blue", "2", "<Full>b</Full>")

static uint16_t *keys_at(struct rig *rig, const char *node, unsigned port)
{
    size_t count;

    return sim_pkeys(rig->sim, rig_port(rig, node, port), &count);
}

static int index_of(struct rig *rig, const char *node, unsigned port, uint16_t key)
{
    size_t count;
    const uint16_t *keys = sim_pkeys(rig->sim, rig_port(rig, node, port), &count);

    while (count-- > 0 && keys[count] != key)
        continue;
    return (int)count;
}

static struct manager *restart_with(struct manager *manager, const char *xml)
{
    struct rig *rig = manager->rig;

    rig_kill(manager);
    rig_configure(rig, xml);
    return rig_bring_up(rig, "a");
}

static void hosts_and_their_switch_ports_get_their_keys_once(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig_configure(rig, POLICY(DEFAULT_IS_LIMITED RED_PARTITION));

    struct manager *manager = rig_bring_up(rig, "a");
    assert_int_equal(keys_at(rig, "a", 1)[0], FULL_DEFAULT);
    assert_int_equal(keys_at(rig, "b", 1)[0], LIMITED_DEFAULT);
    assert_true(index_of(rig, "b", 1, RED) > 0 && index_of(rig, "left", 2, RED) >= 0);
    assert_true(index_of(rig, "c", 1, RED & FABRIC_PKEY_BASE) > 0);
    assert_true(index_of(rig, "d", 1, RED) < 0 && index_of(rig, "c", 1, RED) < 0);
    assert_true(rig_field(rig, "left", 2, IB_PORT_ENFORCE_IN) &&
                rig_field(rig, "left", 2, IB_PORT_ENFORCE_OUT));
    assert_false(rig_field(rig, "left", 7, IB_PORT_ENFORCE_IN));

    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_PKEY_TABLE);
    manager = rig_restart(manager, "a");
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_PKEY_TABLE), written);

    sim_reboot(rig->sim, rig_node(rig, "right"));
    rig_run(rig, 60 * CS_SECOND);
    assert_true(rig_field(rig, "right", 1, IB_PORT_ENFORCE_IN));
    rig_assert_sound(rig);

    restart_with(manager,
                 POLICY(PARTITION("default", "0x7fff", "<Full>all</Full><Enforce>no</Enforce>")));
    assert_true(index_of(rig, "b", 1, RED) < 0);
    assert_false(rig_field(rig, "left", 2, IB_PORT_ENFORCE_IN));
    assert_int_equal(sim_counts(rig->sim)->link_resets, 0);
    rig_destroy(rig);
}

static void surviving_keys_keep_their_index_and_index_zero_can_be_chosen(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig_configure(rig, POLICY(RED_PARTITION BLUE_PARTITION));

    struct manager *manager = rig_bring_up(rig, "a");
    int red = index_of(rig, "b", 1, RED);
    int blue = index_of(rig, "b", 1, BLUE);

    manager =
        restart_with(manager, POLICY(PARTITION("green", "3", "<Full>b</Full>") BLUE_PARTITION));
    assert_int_equal(index_of(rig, "b", 1, BLUE), blue);
    assert_int_equal(keys_at(rig, "b", 1)[red], 0);
    assert_true(index_of(rig, "b", 1, GREEN) > 0);

    manager = restart_with(
        manager,
        POLICY(PARTITION("green", "3", "<Full>b</Full><IndexZero>b</IndexZero>") BLUE_PARTITION));
    assert_int_equal(keys_at(rig, "b", 1)[0], GREEN);
    assert_int_equal(index_of(rig, "b", 1, BLUE), blue);

    restart_with(manager, POLICY(BLUE_PARTITION));
    assert_int_equal(keys_at(rig, "b", 1)[0], LIMITED_DEFAULT);
    assert_int_equal(index_of(rig, "b", 1, BLUE), blue);
    rig_destroy(rig);
}

static void any_table_keeps_survivors_in_place_and_room_for_the_default(void **state)
{
    enum {
        MOST = 6,
        KEYS = 8
    };
    struct cs_random random = {1};

    (void)state;
    for (int round = 0; round < 2000; round++) {
        struct policy_port_keys wanted = {.index_zero_chosen = cs_random_below(&random, 2)};
        size_t size = 2 + cs_random_below(&random, MOST - 1);
        uint16_t present[MOST] = {0};
        uint16_t table[MOST];
        size_t held = 0;
        bool has_default = false;

        for (int key = 1; key <= KEYS; key++)
            present[cs_random_below(&random, size)] = cs_random_below(&random, 3) ? key : 0;
        if (wanted.index_zero_chosen)
            wanted.keys[wanted.count++] = FABRIC_PKEY_FULL | 1;
        wanted.keys[wanted.count++] = LIMITED_DEFAULT;
        for (int key = 2; key <= KEYS; key++) {
            if (cs_random_below(&random, 2))
                wanted.keys[wanted.count++] = FABRIC_PKEY_FULL | key;
        }

        uint16_t left_out = sm_keys_arrange(&wanted, present, table, size);
        for (size_t i = 0; i < size; i++) {
            held += table[i] != 0;
            has_default |= table[i] == LIMITED_DEFAULT;
            for (size_t j = 1; j < size && table[i] != wanted.keys[0]; j++)
                assert_true(j == i || !present[j] || (table[i] & FABRIC_PKEY_BASE) != present[j]);
        }
        assert_true(has_default && table[0]);
        assert_true(!wanted.index_zero_chosen || table[0] == wanted.keys[0]);
        assert_int_equal(held, CS_MIN(wanted.count, size));
        assert_int_equal(left_out != 0, wanted.count > size);
    }
}

static void both_keys_of_the_chosen_partition_stay_in_either_order(void **state)
{
    enum {
        SIZE = 3,
        LIMITED_RED = RED & FABRIC_PKEY_BASE
    };
    static const uint16_t tables[][SIZE] = {{RED, LIMITED_RED, LIMITED_DEFAULT},
                                            {LIMITED_RED, RED, LIMITED_DEFAULT},
                                            {LIMITED_RED, LIMITED_DEFAULT, RED}};
    struct policy_port_keys wanted = {
        SIZE, {RED, LIMITED_DEFAULT, LIMITED_RED}, .index_zero_chosen = true};
    uint16_t table[SIZE];

    (void)state;
    for (size_t i = 0; i < CS_COUNT(tables); i++) {
        sm_keys_arrange(&wanted, tables[i], table, SIZE);
        assert_memory_equal(table, tables[i], sizeof(table));
    }
}

static void what_does_not_fit_is_refused_by_name(void **state)
{
    struct fabric *fabric = two_switches();

    (void)state;
    fabric_edit_node(fabric, node_named(fabric, "b"))->info.pkey_capacity = 2;

    struct rig *rig = rig_create(fabric, 1);
    rig_configure(rig, POLICY(RED_PARTITION BLUE_PARTITION));
    ib_put(sim_switch_info(rig->sim, rig_node(rig, "right")), IB_SWITCH_ENFORCEMENT_CAP, 1);

    struct manager *manager = rig_start(rig, "a");
    rig_run(rig, 60 * CS_SECOND);
    assert_true(rig_has_finding(manager, FINDING_PKEY_TABLE_FULL, "\"blue\" is refused at \"b\""));
    assert_true(rig_has_finding(manager, FINDING_PARTITIONS_NOT_ENFORCED, NULL));
    assert_int_equal(rig_times_logged(manager, "is refused at"), 1);
    assert_false(rig_field(rig, "right", 1, IB_PORT_ENFORCE_IN));
    assert_true(index_of(rig, "b", 1, RED) > 0);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_host_is_admitted_when_its_name_comes_to_match(void **state)
{
    struct fabric *fabric = two_switches();

    (void)state;
    add_host(fabric, "gpu17", 1);

    struct rig *rig = rig_create(fabric, 1);
    rig_configure(rig, POLICY(RED_PARTITION));
    rig_bring_up(rig, "a");
    sim_connect(rig->sim, rig_port(rig, "gpu17", 1), rig_port(rig, "left", 3));
    rig_run(rig, 5 * CS_SECOND);
    assert_true(index_of(rig, "gpu17", 1, RED) > 0);

    sim_describe(rig->sim, rig_node(rig, "d"), "gpu18");
    rig_run(rig, CS_SECOND);
    assert_true(index_of(rig, "gpu18", 1, RED) > 0 && index_of(rig, "right", 2, RED) >= 0);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void starting_without_the_partitions_merges_no_tenants(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig_configure(rig, POLICY(DEFAULT_IS_LIMITED RED_PARTITION));

    struct manager *manager = rig_bring_up(rig, "a");
    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_PKEY_TABLE);

    rig_kill(manager);
    rig_wipe_store(rig, "a");
    rig_configure(rig, "");
    manager = rig_bring_up(rig, "a");
    assert_true(rig_has_finding(manager, FINDING_UNKNOWN_PARTITIONS_KEPT, NULL));
    sim_flap(rig->sim, rig_port(rig, "b", 1), 1, CS_SECOND);
    rig_run(rig, 10 * CS_SECOND);
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_PKEY_TABLE), written);
    assert_true(rig_field(rig, "left", 2, IB_PORT_ENFORCE_IN));

    sim_reboot(rig->sim, rig_node(rig, "d"));
    rig_run(rig, 60 * CS_SECOND);
    assert_int_equal(keys_at(rig, "d", 1)[0], LIMITED_DEFAULT);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_master_that_was_a_limited_member_opens_its_own_filter(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    rig_configure(rig, POLICY(DEFAULT_IS_LIMITED RED_PARTITION));
    rig_kill(rig_bring_up(rig, "a"));

    int red = index_of(rig, "left", 2, RED);
    rig_configure(rig, "");
    rig_start(rig, "b");
    rig_run(rig, 10 * CS_SECOND);
    rig_assert_sound(rig);
    assert_true(index_of(rig, "left", 2, FULL_DEFAULT) >= 0);
    assert_int_equal(index_of(rig, "left", 2, RED), red);
    assert_true(rig_field(rig, "left", 2, IB_PORT_ENFORCE_IN));
    rig_destroy(rig);
}

static bool lose_descriptions(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    (void)context, (void)from, (void)length;
    return ib_get(mad, IB_MAD_ATTRIBUTE) != UMAD_SM_ATTR_NODE_DESC;
}

static void an_unread_description_costs_no_key_and_is_asked_for_again(void **state)
{
    (void)state;
    for (int is_live = 0; is_live < 2; is_live++) {
        struct rig *rig = rig_create(two_switches(), 1);

        rig_configure(rig, POLICY(RED_PARTITION));
        if (is_live)
            rig_kill(rig_bring_up(rig, "a"));
        sim_tap(rig->sim, lose_descriptions, NULL);

        struct manager *manager = rig_start(rig, "a");
        rig_run(rig, 20 * CS_SECOND);
        assert_int_equal(index_of(rig, "b", 1, RED) > 0, is_live);
        assert_int_equal(index_of(rig, "left", 2, RED) > 0, is_live);
        assert_true(rig_times_logged(manager, "description is not known"));
        sim_tap(rig->sim, NULL, NULL);
        rig_run(rig, 3 * rig->config.sweep_interval);
        assert_true(index_of(rig, "b", 1, RED) > 0);
        assert_false(rig_has_finding(manager, FINDING_DESCRIPTION_UNKNOWN, NULL));
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_and_their_switch_ports_get_their_keys_once),
        cmocka_unit_test(surviving_keys_keep_their_index_and_index_zero_can_be_chosen),
        cmocka_unit_test(any_table_keeps_survivors_in_place_and_room_for_the_default),
        cmocka_unit_test(both_keys_of_the_chosen_partition_stay_in_either_order),
        cmocka_unit_test(what_does_not_fit_is_refused_by_name),
        cmocka_unit_test(a_host_is_admitted_when_its_name_comes_to_match),
        cmocka_unit_test(starting_without_the_partitions_merges_no_tenants),
        cmocka_unit_test(a_master_that_was_a_limited_member_opens_its_own_filter),
        cmocka_unit_test(an_unread_description_costs_no_key_and_is_asked_for_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
