/* What a reload changes in the SA, and what it leaves alone. */
#include "sa/registry/registry.h"
#include "tests/support/registrant.h"

#define REDS "<Groups><Group><Name>reds</Name><Description>[bc]</Description></Group></Groups>"
#define RED_WITH(more)                                                                 \
    REDS "<Partitions><Partition><Name>red</Name><PKey>1</PKey><Full>reds</Full>" more \
         "</Partition></Partitions>"
#define IN_CLASS_3 "<QoS><Class><Name>x</Name><SL>3</SL><Partition>red</Partition></Class></QoS>"

/* The SA's alone, and from a config that is gone before the SA runs again. */
static void reload(struct rig *rig, const char *xml)
{
    struct config config = config_of(xml);

    sa_reconfigure(rig->managers[0]->sa, &config);
    config_release(&config);
}

static uint64_t group_field(struct sa_client *client, uint64_t low, ib_field field)
{
    name_group(client, RED, low, FULL);
    assert_int_equal(call(client, GET, MEMBER, SA_MEMBER_BY(MGID) | SA_MEMBER_BY(PORT_GID)), 0);
    return ib_get(client->records, field);
}

static void groups_take_the_new_terms_and_keep_their_mlids_and_members(void **state)
{
    struct rig *rig = bring_up(RED_WITH(""));
    struct sa_client b = sa_client_on(rig, "b");
    const uint64_t groups[] = {BROADCAST, 5};
    uint64_t mlids[CS_COUNT(groups)];

    (void)state;
    for (size_t i = 0; i < CS_COUNT(groups); i++) {
        assert_int_equal(join(&b, RED, groups[i], FULL), 0);
        mlids[i] = ib_get(b.records, SA_MEMBER_MLID);
    }
    assert_int_equal(offer(&b, "db", 1, 0, 60), 0);
    assert_int_equal(subscribe(&b, UMAD_SM_LOCAL_CHANGES_TRAP, true), 0);
    rig_run(rig, CS_SECOND);

    uint64_t sets = rig->managers[0]->sets;
    reload(rig, RED_WITH("<Mtu>512</Mtu>"));
    reload(rig, RED_WITH("<Mtu>1024</Mtu><QKey>7</QKey>") IN_CLASS_3);
    for (size_t i = 0; i < CS_COUNT(groups); i++) {
        assert_int_equal(group_field(&b, groups[i], SA_MEMBER_MLID), mlids[i]);
        assert_int_equal(group_field(&b, groups[i], SA_MEMBER_MTU), 3);
        assert_int_equal(group_field(&b, groups[i], SA_MEMBER_QKEY), 7);
        assert_int_equal(group_field(&b, groups[i], SA_MEMBER_SL), 3);
    }
    reload(rig, RED_WITH(""));
    assert_int_equal(group_field(&b, 5, SA_MEMBER_SL), 0);
    assert_int_equal(count_records_or_fail(&b, SERVICE, 0), 1);
    assert_int_equal(count_records_or_fail(&b, UMAD_SA_ATTR_INFORM_INFO_REC, 0), 1);
    rig_run(rig, CS_SECOND);
    assert_int_equal(rig->managers[0]->sets, sets);
    rig_destroy(rig);
}

static void a_broadcast_group_comes_with_ipoib_and_then_ends_with_its_members(void **state)
{
    struct rig *rig = bring_up(RED_WITH("<IPoIB>false</IPoIB>"));
    struct sa_client b = sa_client_on(rig, "b");

    (void)state;
    assert_int_equal(join(&b, RED, BROADCAST, FULL), CALL_TOO_FEW_COMPONENTS);
    reload(rig, RED_WITH(""));
    assert_int_equal(join(&b, RED, BROADCAST, FULL), 0);
    reload(rig, RED_WITH("<IPoIB>false</IPoIB>"));
    assert_int_equal(leave(&b, RED, BROADCAST, FULL), 0);
    assert_int_equal(join(&b, RED, BROADCAST, FULL), CALL_TOO_FEW_COMPONENTS);
    reload(rig, RED_WITH(""));
    assert_int_equal(count_records_or_fail(&b, MEMBER, 0), 2);
    reload(rig, "");
    assert_int_equal(count_records_or_fail(&b, MEMBER, 0), 1);
    rig_destroy(rig);
}

static void a_port_that_loses_its_key_leaves_and_the_others_stay(void **state)
{
    struct rig *rig = bring_up(RED_WITH(""));
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");

    (void)state;
    assert_int_equal(join(&b, RED, BROADCAST, FULL), 0);
    assert_int_equal(join(&c, RED, BROADCAST, FULL), 0);
    rig_reload(rig->managers[0],
               "<Groups><Group><Name>reds</Name><Description>b</Description></Group></Groups>"
               "<Partitions><Partition><Name>red</Name><PKey>1</PKey><Full>reds</Full></"
               "Partition></Partitions>");
    rig_run(rig, 2 * CS_SECOND);

    struct sa_listing listing = sa_list(rig->managers[0]->sa, SA_LIST_GROUPS);
    assert_int_equal(ib_get(listing.groups[1].record, SA_GID_PREFIX), RED);
    assert_int_equal(listing.groups[1].member_count, 1);
    assert_int_equal(listing.groups[1].members[0].guid, guid_of(rig, "b"));
    sa_listing_free(&listing);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_complaint_of_slow_ports_ends_with_the_setting_that_caused_it(void **state)
{
    struct rig *rig = bring_up(RED_WITH("<Rate>400</Rate>"));
    struct sa_client b = sa_client_on(rig, "b");

    (void)state;
    for (unsigned mended = 0; mended <= 1; mended++) {
        assert_int_equal(join(&b, RED, BROADCAST, FULL), mended ? 0 : CALL_INVALID);

        struct sa_listing listing = sa_list(rig->managers[0]->sa, SA_LIST_TROUBLES);
        assert_int_equal(listing.slow_ports, !mended);
        sa_listing_free(&listing);
        reload(rig, RED_WITH(""));
    }
    rig_destroy(rig);
}

static void a_lower_limit_refuses_new_entries_and_drops_none(void **state)
{
    struct rig *rig = bring_up("");
    struct sa_client b = sa_client_on(rig, "b");

    (void)state;
    for (unsigned id = 1; id <= 3; id++)
        assert_int_equal(offer(&b, "db", id, 0, 60), 0);
    reload(rig, "<SA><MaxServices>2</MaxServices></SA>");
    assert_int_equal(offer(&b, "db", 4, 0, 60), CALL_NO_RESOURCES);
    assert_int_equal(offer(&b, "db", 3, 0, 60), 0);
    assert_int_equal(count_records_or_fail(&b, SERVICE, 0), 3);
    rig_destroy(rig);
}

static void only_a_change_of_a_groups_terms_needs_its_members_to_rejoin(void **state)
{
    static const struct {
        const char *xml;
        bool rejoin;
    } cases[] = {
        {RED_WITH("<Limited>all</Limited>") "<Priority>3</Priority>", false},
        {"", false},
        {RED_WITH("<Mtu>4096</Mtu>"), true},
        {RED_WITH("<Rate>40</Rate>"), true},
        {RED_WITH("<QKey>1</QKey>"), true},
        {RED_WITH("") IN_CLASS_3, true},
    };
    struct config before = config_of(RED_WITH(""));

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        struct config after = config_of(cases[i].xml);

        assert_int_equal(sa_members_must_rejoin(&before, &after, 1), cases[i].rejoin);
        assert_false(sa_members_must_rejoin(&before, &after, FABRIC_PKEY_DEFAULT));
        config_release(&after);
    }
    config_release(&before);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(groups_take_the_new_terms_and_keep_their_mlids_and_members),
        cmocka_unit_test(a_broadcast_group_comes_with_ipoib_and_then_ends_with_its_members),
        cmocka_unit_test(a_port_that_loses_its_key_leaves_and_the_others_stay),
        cmocka_unit_test(a_complaint_of_slow_ports_ends_with_the_setting_that_caused_it),
        cmocka_unit_test(a_lower_limit_refuses_new_entries_and_drops_none),
        cmocka_unit_test(only_a_change_of_a_groups_terms_needs_its_members_to_rejoin),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
