/* A reload plans again only the ports that it concerns, and ends as a full plan would. */
#include "sm/plan/reload.h"
#include "tests/support/registrant.h"

#include <stdio.h>

enum {
    GROUPS = 6,
    PARTITIONS = 4, /* the last is the default one */
    HOSTS = 18,
};

/* Each item is made from a seed of its own, so that one can change alone. */
struct recipe {
    uint64_t items[GROUPS + PARTITIONS];
};

static void write_group(FILE *out, unsigned number, const struct fabric *fabric, uint64_t seed)
{
    struct cs_random random = {seed};

    fprintf(out, "<Group><Name>g%u</Name>", number);
    for (int i = 0; i < 3; i++) {
        unsigned host = (unsigned)cs_random_below(&random, HOSTS);
        char *name = cs_format("node%05u", host);
        uint64_t guid = fabric_port(fabric, port_named(fabric, name, 1))->guid;
        uint64_t kind = cs_random_below(&random, number ? 8 : 6);

        if (kind < 2)
            fprintf(out, "<Description>%s</Description>", name);
        else if (kind == 2)
            fprintf(out, "<Description>node*%u</Description>", host % 10);
        else if (kind == 3)
            fprintf(out, "<Guid>0x%" PRIx64 "</Guid>", guid);
        else if (kind == 4)
            fprintf(out, "<PortGuid>0x%" PRIx64 "-0x%" PRIx64 "</PortGuid>", guid, guid + 0x100);
        else if (kind == 5)
            fprintf(out, "<Include>%s</Include>", host % 3 ? "sm" : "hosts");
        else
            fprintf(out, kind == 6 ? "<Include>g%u</Include>" : "<Except>g%u</Except>",
                    host % CS_MAX(number, 1));
        free(name);
    }
    fprintf(out, "</Group>");
}

static void write_partition(FILE *out, unsigned number, uint64_t seed)
{
    static const char *const parts[] = {"Full", "Full", "Limited", "Both", "IndexZero"};
    struct cs_random random = {seed};
    unsigned pkey = number == PARTITIONS - 1 ? FABRIC_PKEY_DEFAULT : number + 2;

    if (number && cs_random_below(&random, 5) == 0)
        return;
    fprintf(out, "<Partition><Name>p%u</Name><PKey>0x%x</PKey>", number, pkey);
    for (int i = 0; i < 3; i++) {
        const char *part = parts[cs_random_below(&random, CS_COUNT(parts))];

        fprintf(out, "<%s>g%u</%s>", part, (unsigned)cs_random_below(&random, GROUPS), part);
    }
    fprintf(out, "%s</Partition>", cs_random_below(&random, 6) ? "" : "<Enforce>no</Enforce>");
}

/* Changes one item, or all the first time. For the caller to free. */
static char *next_policy(struct recipe *recipe, struct cs_random *random,
                         const struct fabric *fabric)
{
    size_t chosen = cs_random_below(random, CS_COUNT(recipe->items)), size;
    char *xml;
    FILE *out = cs_stream_open(&xml, &size);

    for (size_t i = 0; i < CS_COUNT(recipe->items); i++) {
        if (i == chosen || !recipe->items[i])
            recipe->items[i] = cs_random_next(random);
    }
    fprintf(out, "<Groups>");
    for (unsigned i = 0; i < GROUPS; i++)
        write_group(out, i, fabric, recipe->items[i]);
    fprintf(out, "</Groups><Partitions>");
    for (unsigned i = 0; i < PARTITIONS; i++)
        write_partition(out, i, recipe->items[GROUPS + i]);
    fprintf(out, "</Partitions>");
    cs_stream_close(out);
    return xml;
}

static bool gets_other_keys(const struct config *before, const struct config *after,
                            const struct fabric *fabric, fabric_port_id port)
{
    struct policy_port_keys *keys = cs_alloc(2, sizeof(*keys));

    policy_port_keys(before->policy, fabric, port, &keys[0]);
    policy_port_keys(after->policy, fabric, port, &keys[1]);

    bool differs = keys[0].count != keys[1].count || keys[0].enforce != keys[1].enforce ||
                   keys[0].index_zero_chosen != keys[1].index_zero_chosen ||
                   memcmp(keys[0].keys, keys[1].keys, sizeof(keys->keys)) != 0;
    free(keys);
    return differs;
}

/* Returns whether the reload is a narrow one. 'model' is then as it leaves it. */
static bool reload_model(struct fabric *model, const struct config *before,
                         const struct config *after, enum sm_doubt doubt)
{
    struct sm_env env = {.config = *before, .family = &ib_infiniband};
    struct sm_plan plan = {.env = &env};
    struct fabric_changes changes = {0};

    FABRIC_EACH_END_PORT(port, model)
        fabric_edit_endpoint_on(model, port)->confirmed.pkeys = true;

    bool is_narrow = sm_plan_reload(&plan, model, &changes, after, doubt);
    FABRIC_EACH_END_PORT(port, model) {
        bool is_due = !fabric_endpoint_on(model, port)->confirmed.pkeys;

        assert_int_equal(is_due, !is_narrow || gets_other_keys(before, after, model, port));
        if (is_narrow && !fabric_on_switch(model, port))
            assert_int_equal(fabric_changes_have(&changes, port), is_due);
    }
    fabric_changes_free(&changes);
    return is_narrow;
}

static void just_the_ports_whose_keys_change_are_planned_again(void **state)
{
    struct fabric *model = generate("ft2:6", 1, 0);
    struct cs_random random = {1};
    struct recipe recipe = {0};
    struct config before = config_defaults();

    (void)state;
    model->local_port = port_named(model, "node00000", 1);
    for (int round = 0; round < 1000; round++) {
        char *xml = next_policy(&recipe, &random, model);
        struct config after = config_of(xml);

        assert_int_equal(reload_model(model, &before, &after, SM_NO_DOUBT), round > 0);
        config_release(&before);
        before = after;
        free(xml);
    }
    config_release(&before);
    fabric_release(model);
}

#define RED_WITH(rest)                                                             \
    "<Partitions><Partition><Name>red</Name><PKey>2</PKey><Full>hosts</Full>" rest \
    "</Partition></Partitions>"

static void what_may_concern_any_port_has_all_planned_again(void **state)
{
    static const struct {
        const char *xml;
        enum sm_doubt doubt;
        bool is_narrow;
    } cases[] = {
        {RED_WITH(""), SM_NO_DOUBT, true},
        {RED_WITH("") "<Health><Rate>5</Rate></Health>", SM_NO_DOUBT, true},
        {RED_WITH(""), SM_DOUBT_SLIGHT, false},
        {RED_WITH("<SL>3</SL>"), SM_NO_DOUBT, false},
        {RED_WITH("") "<Links><MaxMtu>1024</MaxMtu></Links>", SM_NO_DOUBT, false},
        {"", SM_NO_DOUBT, false},
    };
    struct fabric *model = two_switches();
    struct config before = config_of(RED_WITH(""));

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct config after = config_of(cases[i].xml);

        assert_int_equal(reload_model(model, &before, &after, cases[i].doubt), cases[i].is_narrow);
        config_release(&after);
    }
    config_release(&before);
    fabric_release(model);
}

static void a_new_master_finds_nothing_to_write_after_any_reloads(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 12; seed++) {
        struct rig *rig = rig_create_in(seed % 2 ? &ib_infiniband : &opa_omni_path,
                                        generate("ft2:6", seed, 0), seed);
        struct manager *manager = rig_bring_up(rig, "node00000");
        struct cs_random random = {seed};
        struct recipe recipe = {0};

        for (int round = 0; round < 8; round++) {
            char *xml = next_policy(&recipe, &random, rig->fabric);
            char *host = cs_format("node%05u", 1 + (unsigned)cs_random_below(&random, HOSTS - 1));

            if (round % 3 == 2)
                sim_reboot(rig->sim, rig_node(rig, host));
            rig_reload(manager, xml);
            rig_run(rig, cs_random_below(&random, round % 2 ? CS_MS : CS_SECOND));
            free(host);
            free(xml);
        }
        rig_run(rig, 20 * CS_SECOND);

        uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_PKEY_TABLE);
        rig_restart(manager, "node00000");
        assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_PKEY_TABLE), written);
        rig_destroy(rig);
    }
}

#define ALL_IN(pkey)                                   \
    "<Partitions><Partition><Name>p</Name><PKey>" pkey \
    "</PKey><Full>all</Full></Partition></Partitions>"

static unsigned hosts_with_key(struct rig *rig, uint16_t pkey)
{
    unsigned count = 0;

    FABRIC_EACH_END_PORT(port, rig->fabric)
        count += !fabric_on_switch(rig->fabric, port) && rig_key(rig, port, pkey);
    return count;
}

static void a_large_reload_takes_turns_and_is_served_after_the_last(void **state)
{
    struct rig *rig = rig_create(generate("ft3:16", 1, 0), 1);

    (void)state;
    rig_configure(rig, ALL_IN("2"));

    struct manager *manager = rig_bring_up(rig, "node00000");
    for (int has_cut = 0; has_cut < 2; has_cut++) {
        uint64_t ticket = rig_reload(manager, has_cut ? ALL_IN("4") : ALL_IN("3"));
        uint16_t pkey = has_cut ? 4 : 3;

        rig_await_sweep(manager);
        assert_true(rig_report(manager)->reloads_served < ticket);
        assert_in_range(hosts_with_key(rig, pkey), 0, 1023);
        if (has_cut)
            sim_unlink(rig->sim, rig_port(rig, "leaf05-01", 10));
        while (rig_report(manager)->reloads_served < ticket)
            rig_await_sweep(manager);
        assert_int_equal(hosts_with_key(rig, pkey), 1024);
        assert_int_equal(hosts_with_key(rig, pkey - 1), 0);
    }

    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_PKEY_TABLE);
    rig_restart(manager, "node00000");
    assert_int_equal(rig_sets_of(rig, UMAD_SM_ATTR_PKEY_TABLE), written);
    rig_destroy(rig);
}

static void a_failover_between_two_turns_finishes_the_reload(void **state)
{
    struct rig *rig = rig_create(generate("ft3:16", 1, 0), 1);

    (void)state;
    rig_configure(rig, ALL_IN("2"));

    struct manager *master = rig_bring_up(rig, "node00000");
    struct manager *standby = rig_start(rig, "node01000");
    rig_run(rig, 10 * CS_SECOND);
    assert_int_equal(state_of(standby), IB_SM_STANDBY);
    sim_options(rig->sim)->service_time = 5 * CS_MS;
    rig_reload(master, ALL_IN("3"));
    while (hosts_with_key(rig, 3) < 600)
        rig_run(rig, CS_MS / 10);
    assert_in_range(hosts_with_key(rig, 3), 600, 1023);
    rig_kill(master);
    rig_run(rig, 60 * CS_SECOND);
    assert_int_equal(state_of(standby), IB_SM_MASTER);
    assert_int_equal(hosts_with_key(rig, 3), 1024);
    assert_int_equal(hosts_with_key(rig, 2), 0);
    rig_destroy(rig);
}

#define RED_AND_BLUE(red, blue)                                                          \
    "<Groups><Group><Name>red</Name><Description>node*[02468] *</Description></Group>"   \
    "<Group><Name>blue</Name><Description>node*[13579] *</Description></Group></Groups>" \
    "<Partitions><Partition><Name>red</Name><PKey>" red "</PKey><Full>red</Full>"        \
    "</Partition><Partition><Name>blue</Name><PKey>" blue "</PKey><Full>blue</Full>"     \
    "</Partition></Partitions>"

static void a_key_changes_hands_within_one_sweep(void **state)
{
    struct rig *rig = rig_create(generate("ft3:16", 1, 0), 1);

    (void)state;
    rig_configure(rig, RED_AND_BLUE("2", "3"));

    struct manager *manager = rig_bring_up(rig, "node00000");
    sim_mute(rig->sim, rig_node(rig, "node00100"), true);
    rig_reload(manager, RED_AND_BLUE("3", "4"));
    rig_run(rig, 100 * CS_MS);
    assert_int_equal(hosts_with_key(rig, 4), 512);
    assert_false(rig_can_talk(rig, rig_port(rig, "node00002", 1), rig_port(rig, "node01001", 1)));
    rig_destroy(rig);
}

/* The SM's host can talk to all. */
static bool any_red_can_talk_to_blue(struct rig *rig)
{
    for (unsigned pair = 16; pair < 16 * 16; pair++) {
        char red[16], blue[16];

        snprintf(red, sizeof(red), "node%05u", 2 * (pair / 16));
        snprintf(blue, sizeof(blue), "node%05u", 2 * (pair % 16) + 1);
        if (rig_can_talk(rig, rig_port(rig, red, 1), rig_port(rig, blue, 1)))
            return true;
    }
    return false;
}

static void a_key_is_taken_away_before_it_is_given(void **state)
{
    static const char *const policies[] = {RED_AND_BLUE("3", "4"), RED_AND_BLUE("4", "3"),
                                           RED_AND_BLUE("2", "4")};

    (void)state;
    for (uint64_t seed = 1; seed <= 2; seed++) {
        struct rig *rig = rig_create_in(seed % 2 ? &ib_infiniband : &opa_omni_path,
                                        generate("ft2:8", 1, 0), seed);

        rig_configure(rig, RED_AND_BLUE("2", "3"));

        struct manager *manager = rig_bring_up(rig, "node00000");
        sim_options(rig->sim)->service_time = CS_MS;
        for (size_t i = 0; i < CS_COUNT(policies); i++) {
            for (uint64_t ticket = rig_reload(manager, policies[i]);
                 rig_report(manager)->reloads_served < ticket;) {
                rig_run(rig, CS_MS / 2);
                assert_false(any_red_can_talk_to_blue(rig));
            }
            assert_int_equal(hosts_with_key(rig, 4), 16);
            assert_int_equal(hosts_with_key(rig, 2) + hosts_with_key(rig, 3), 16);
        }
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(just_the_ports_whose_keys_change_are_planned_again),
        cmocka_unit_test(what_may_concern_any_port_has_all_planned_again),
        cmocka_unit_test(a_new_master_finds_nothing_to_write_after_any_reloads),
        cmocka_unit_test(a_large_reload_takes_turns_and_is_served_after_the_last),
        cmocka_unit_test(a_failover_between_two_turns_finishes_the_reload),
        cmocka_unit_test(a_key_changes_hands_within_one_sweep),
        cmocka_unit_test(a_key_is_taken_away_before_it_is_given),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
