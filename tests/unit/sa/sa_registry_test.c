/* Multicast groups, services, subscriptions and aliases, as hosts register them. */
#include "fabric/blocks.h"
#include "tests/support/registrant.h"

#include <stdio.h>

static void restart_link(struct rig *rig, const char *node)
{
    sim_reboot(rig->sim, rig_node(rig, node));
    rig_run(rig, 2 * CS_SECOND);
}

static void a_group_lives_as_long_as_its_full_members(void **state)
{
    struct rig *rig = bring_up("");
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");

    (void)state;
    assert_int_equal(join(&b, IPV4, 7, LISTENER | SENDER), CALL_INVALID);
    name_group(&b, IPV4, 7, FULL);
    assert_int_equal(call(&b, SET, MEMBER, AS_BROADCAST_JOIN), CALL_TOO_FEW_COMPONENTS);
    assert_int_equal(join(&b, IPV4, 7, FULL_SENDER), 0);
    assert_int_equal(ib_get(b.records, SA_MEMBER_MLID), SA_FIRST_MLID + 1);
    assert_int_equal(join(&b, IPV4, 7, FULL), 0);
    assert_int_equal(join(&b, IPV4, 7, FULL), 0);
    assert_int_equal(ib_get(b.records, SA_MEMBER_JOIN_STATE), FULL | FULL_SENDER);
    assert_int_equal(join(&c, IPV4, 7, LISTENER), 0);
    rig_run(rig, CS_SECOND);
    rig_assert_sound(rig);

    ib_put(c.wanted, SA_MEMBER_QKEY, 9);
    assert_int_equal(call(&c, SET, MEMBER, AS_IPOIB_JOIN), CALL_INVALID);
    name_group(&c, IPV4, 7, FULL);
    ib_put(c.wanted, SA_MEMBER_GUID, guid_of(rig, "b"));
    assert_int_equal(call(&c, DELETE, MEMBER, AS_LEAVE), CALL_INVALID);
    assert_int_equal(leave(&b, IPV4, 7, FULL | SENDER), CALL_INVALID);
    assert_int_equal(leave(&b, IPV4, 7, FULL), 0);
    assert_int_equal(ib_get(b.records, SA_MEMBER_JOIN_STATE), FULL_SENDER);
    assert_int_equal(count_records_or_fail(&b, MEMBER, 0), 2);
    assert_int_equal(ib_get(b.records + b.size, SA_MEMBER_GUID), 0);
    assert_int_equal(leave(&b, IPV4, 7, FULL_SENDER), 0);
    assert_int_equal(leave(&c, IPV4, 7, LISTENER), CALL_INVALID);

    assert_int_equal(join(&b, 0, 0, FULL), 0);
    assert_int_equal(ib_get(b.records, SA_MGID_SIGNATURE), SA_SIGNATURE_SA);
    assert_int_equal(ib_get(b.records, SA_MEMBER_MLID), SA_FIRST_MLID + 1);
    assert_int_equal(join(&b, IPV4, BROADCAST, FULL), 0);
    restart_link(rig, "b");
    assert_int_equal(count_records_or_fail(&c, MEMBER, 0), 1);
    c.key = SA_TRUSTED_KEY;
    assert_int_equal(count_records_or_fail(&c, MEMBER, 0), 0);
    rig_destroy(rig);
}

static void sending_to_nobody_is_counted_and_not_logged(void **state)
{
    struct rig *rig = bring_up("");
    struct sa_client b = sa_client_on(rig, "b");
    size_t logged = strlen(rig->managers[0]->logged);

    (void)state;
    for (unsigned group = 1; group <= 10000; group++)
        assert_int_equal(join(&b, IPV4, group, SENDER), CALL_INVALID);
    assert_int_equal(sa_counted(rig, "join_no_group"), 10000);
    assert_int_equal(strlen(rig->managers[0]->logged), logged);
    rig_destroy(rig);
}

static void solicited_node_groups_share_mlids_and_each_port_has_a_limit(void **state)
{
    struct rig *rig = bring_up("<SA><MaxGroups>200</MaxGroups></SA>");
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");

    (void)state;
    for (unsigned host = 0; host < 200; host++) {
        assert_int_equal(join(&b, IPV6, SOLICITED | host, FULL), 0);
        assert_in_range(ib_get(b.records, SA_MEMBER_MLID), SA_FIRST_MLID + 1, SA_FIRST_MLID + 16);
    }
    assert_int_equal(join(&b, IPV6, 1, FULL), CALL_NO_RESOURCES);
    assert_int_equal(join(&b, IPV6, SOLICITED, LISTENER), 0);
    assert_int_equal(join(&c, IPV6, SOLICITED | 5, FULL_SENDER), 0);
    for (unsigned host = 6; host < 200; host++)
        assert_int_equal(leave(&b, IPV6, SOLICITED | host, FULL), 0);
    assert_int_equal(join(&b, IPV6, 1, FULL), 0);
    rig_run(rig, CS_SECOND);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_proxy_join_counts_against_the_port_that_asks(void **state)
{
    struct rig *rig = bring_up("<SA><MaxGroups>2</MaxGroups></SA>");
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");

    (void)state;
    for (unsigned group = 1; group <= 3; group++) {
        name_group(&b, IPV4, group, FULL);
        ib_put(b.wanted, SA_MEMBER_GUID, guid_of(rig, "c"));
        assert_int_equal(call(&b, SET, MEMBER, AS_IPOIB_JOIN), group <= 2 ? 0 : CALL_NO_RESOURCES);
    }
    assert_int_equal(join(&b, IPV4, 4, FULL), CALL_NO_RESOURCES);
    assert_int_equal(join(&c, IPV4, BROADCAST, FULL), 0);
    assert_int_equal(join(&c, IPV4, 1, FULL), 0);
    assert_int_equal(join(&c, IPV4, 2, FULL), CALL_NO_RESOURCES);
    assert_int_equal(join(&b, IPV4, 4, FULL), 0);
    restart_link(rig, "b");
    assert_int_equal(count_records_or_fail(&c, MEMBER, 0), 2);
    rig_run(rig, CS_SECOND);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void mlids_end_where_the_smallest_table_does(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    ib_put(sim_switch_info(rig->sim, rig_node(rig, "right")), IB_SWITCH_MFT_CAP, 32);
    rig_bring_up(rig, "a");

    struct sa_client b = sa_client_on(rig, "b");
    for (unsigned group = 1; group <= 26; group++)
        assert_int_equal(join(&b, IPV4, group, FULL), group < 26 ? 0 : CALL_NO_RESOURCES);

    /* One port leaves some for the others. */
    struct sa_client c = sa_client_on(rig, "c");
    struct sa_client d = sa_client_on(rig, "d");
    for (unsigned group = 26; group <= 32; group++)
        assert_int_equal(join(group % 2 ? &c : &d, IPV4, group, FULL),
                         group < 32 ? 0 : CALL_NO_RESOURCES);
    assert_int_equal(sa_counted(rig, "join_no_mlid"), 2);
    rig_run(rig, CS_SECOND);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_partition_whose_broadcast_group_does_not_fit_is_named(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);

    (void)state;
    ib_put(sim_switch_info(rig->sim, rig_node(rig, "right")), IB_SWITCH_MFT_CAP, 2);
    rig_configure(rig, TENANTS);

    struct sa_listing listing = sa_list(rig_bring_up(rig, "a")->sa, SA_LIST_TROUBLES);
    assert_string_equal(listing.partition_without_mlid, "blue");
    sa_listing_free(&listing);
    rig_destroy(rig);
}

static void no_tenant_takes_the_mlids_that_are_set_aside_for_others(void **state)
{
    struct rig *rig = rig_create(two_switches(), 1);
    unsigned made = 0;

    (void)state;
    ib_put(sim_switch_info(rig->sim, rig_node(rig, "right")), IB_SWITCH_MFT_CAP, 96);
    rig_configure(rig, TENANTS);
    rig_bring_up(rig, "a");

    /* Each of the three partitions is owed 16, and its broadcast group has one of them. */
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client d = sa_client_on(rig, "d");
    while (join(&b, RED, made + 1, FULL) == 0)
        made++;
    assert_int_equal(made, 96 - 2 * 16 - 1);
    for (unsigned group = 1; group <= 16; group++)
        assert_int_equal(join(&d, BLUE, group, FULL), group < 16 ? 0 : CALL_NO_RESOURCES);
    assert_int_equal(leave(&b, RED, 1, FULL), 0);
    assert_int_equal(join(&d, BLUE, 16, FULL), 0);
    rig_destroy(rig);
}

static void groups_keep_to_their_partition_and_class(void **state)
{
    struct rig *rig =
        bring_up(TENANTS "<QoS><Class><Name>x</Name><SL>2</SL><Partition>red</Partition>"
                         "</Class><Class><Name>y</Name><SL>4</SL>"
                         "<Mgid>ff12:401b:8001::100/120</Mgid></Class></QoS>");
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");
    struct sa_client d = sa_client_on(rig, "d");

    (void)state;
    assert_int_equal(join(&b, RED, BROADCAST, FULL), 0);
    assert_int_equal(ib_get(b.records, SA_MEMBER_SL), 2);
    assert_int_equal(b.records[38], 0x85);
    assert_int_equal(join(&b, RED, 0x101, FULL), 0);
    assert_int_equal(join(&c, RED, 0x101, FULL), 0);
    assert_int_equal(ib_get(c.records, SA_MEMBER_SL), 4);

    assert_int_equal(join(&d, RED, BROADCAST, FULL), CALL_INVALID);
    assert_int_equal(join(&d, RED, 9, FULL), CALL_INVALID);
    ib_put(d.wanted, SA_MEMBER_PKEY, 0x8002);
    assert_int_equal(call(&d, SET, MEMBER, AS_IPOIB_JOIN), CALL_INVALID);
    name_group(&d, RED, BROADCAST, FULL);
    ib_put(d.wanted, SA_MEMBER_GUID, guid_of(rig, "c"));
    assert_int_equal(call(&d, SET, MEMBER, AS_BROADCAST_JOIN), CALL_INVALID);
    assert_int_equal(sa_counted(rig, "join_port_too_slow"), 0);
    assert_int_equal(join(&d, BLUE, BROADCAST, FULL), CALL_INVALID);
    assert_int_equal(sa_counted(rig, "join_port_too_slow"), 1);
    rig_run(rig, CS_SECOND);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

static void a_service_ends_with_its_lease_or_its_port(void **state)
{
    struct rig *rig = bring_up("<SA><MaxServices>2</MaxServices></SA>");
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");

    (void)state;
    assert_int_equal(offer(&b, "lasting", 1, 0, SA_LEASE_FOREVER), 0);
    for (unsigned renewal = 0; renewal < 3; renewal++) {
        assert_int_equal(offer(&b, "leased", 2, 0, 10), 0);
        rig_run(rig, 9 * CS_SECOND);
        assert_int_equal(count_records_or_fail(&c, SERVICE, 0), 2);
    }
    assert_int_equal(offer(&b, "third", 3, 0, 10), CALL_NO_RESOURCES);
    rig_run(rig, 1200 * CS_MS);
    assert_int_equal(count_records_or_fail(&c, SERVICE, 0), 1);
    assert_int_equal(offer(&b, "renamed", 1, 0, SA_LEASE_FOREVER), 0);
    assert_int_equal(count_records_or_fail(&c, SERVICE, 0), 1);
    assert_string_equal(c.records + SA_SERVICE_NAME_AT, "renamed");
    assert_int_equal(call(&b, SET, SERVICE, SA_SERVICE_BY_ID), CALL_INVALID);
    restart_link(rig, "b");
    assert_int_equal(count_records_or_fail(&c, SERVICE, 0), 0);
    rig_destroy(rig);
}

static void a_key_protects_a_name_and_moves_it(void **state)
{
    struct rig *rig = bring_up("");
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");

    (void)state;
    assert_int_equal(offer(&b, "db", 1, 7, 60), 0);
    assert_int_equal(offer(&c, "db", 2, 8, 60), CALL_DENIED);
    assert_int_equal(offer(&c, "db", 1, 0, 60), CALL_DENIED);
    assert_int_equal(offer(&b, "other", 1, 0, 60), CALL_DENIED);
    assert_int_equal(call(&c, DELETE, SERVICE, SA_SERVICE_BY_NAME), CALL_DENIED);
    assert_int_equal(call(&c, GET, SERVICE, SA_SERVICE_BY_NAME), 0);
    assert_int_equal(c.records[SA_SERVICE_KEY_AT], 0);

    assert_int_equal(offer(&c, "db", 1, 7, 60), 0);
    assert_int_equal(count_records_or_fail(&c, SERVICE, 0), 1);
    assert_int_equal(ib_get(c.records, SA_SERVICE_GUID), guid_of(rig, "c"));
    assert_int_equal(offer(&b, "db", 2, 7, 60), 0);
    assert_int_equal(call(&c, DELETE, SERVICE, SA_SERVICE_BY_NAME), CALL_TOO_MANY);
    assert_int_equal(call(&c, DELETE, SERVICE, WHOLE_SERVICE), 0);
    assert_int_equal(call(&c, DELETE, SERVICE, WHOLE_SERVICE), CALL_NO_RECORDS);
    rig_destroy(rig);
}

static void a_tenants_services_are_its_own(void **state)
{
    struct rig *rig = bring_up(TENANTS);
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");
    struct sa_client d = sa_client_on(rig, "d");

    (void)state;
    assert_int_equal(offer(&b, "web", 1, 0, 60), 0);
    assert_int_equal(count_records_or_fail(&c, SERVICE, 0), 1);
    assert_int_equal(count_records_or_fail(&d, SERVICE, 0), 0);
    memcpy(d.wanted, b.wanted, SA_SERVICE_SIZE);
    assert_int_equal(call(&d, DELETE, SERVICE, WHOLE_SERVICE), CALL_NO_RECORDS);
    assert_int_equal(call(&d, SET, SERVICE, WHOLE_SERVICE), CALL_INVALID);

    b.wanted[SA_SERVICE_KEY_AT] = 1;
    d.wanted[SA_SERVICE_KEY_AT] = 2;
    ib_put(b.wanted, SA_SERVICE_PKEY, 0x8001);
    ib_put(d.wanted, SA_SERVICE_PKEY, 0x8001);
    ib_put(d.wanted, SA_SERVICE_GUID, guid_of(rig, "d"));
    assert_int_equal(call(&b, SET, SERVICE, WHOLE_SERVICE), 0);
    assert_int_equal(call(&d, SET, SERVICE, WHOLE_SERVICE), CALL_INVALID);
    ib_put(d.wanted, SA_SERVICE_PKEY, 0x8002);
    assert_int_equal(call(&d, SET, SERVICE, WHOLE_SERVICE), 0);
    rig_destroy(rig);
}

/* Takes Reports for a while, and lists each as its trap, and a letter for the host it is about. */
static void assert_reports(struct sa_client *client, bool answers, const char *expected)
{
    char seen[128] = "";

    for (unsigned step = 0; step < 500; step++) {
        struct sim_message *report = sim_receive(client->qp);

        rig_run(client->rig, 10 * CS_MS);
        if (!report)
            continue;

        const uint8_t *notice = report->mad + IB_SA_DATA;
        unsigned trap = ib_get(notice, IB_NOTICE_TRAP);
        fabric_port_id port = fabric_find_port(
            client->rig->fabric,
            ib_get(notice + (trap < 128 ? SA_NOTICE_SUBJECT_AT : SA_NOTICE_ISSUER_AT),
                   SA_GID_GUID));
        snprintf(seen + strlen(seen), sizeof(seen) - strlen(seen), "%u%s ", trap,
                 port == FABRIC_NONE ? "" : fabric_node_of(client->rig->fabric, port)->description);
        ib_put(report->mad, IB_MAD_METHOD, UMAD_METHOD_REPORT_RESP);
        if (answers)
            sim_send(client->qp, client->agent, &report->address, report->mad, IB_MAD_SIZE, 0, 0);
        free(report);
    }
    assert_string_equal(seen, expected);
}

static void subscribers_hear_in_order_of_what_they_may_see(void **state)
{
    struct rig *rig = bring_up(TENANTS);
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");

    (void)state;
    assert_int_equal(subscribe(&b, UMAD_SM_BAD_MKEY_TRAP, true), CALL_INVALID);
    assert_int_equal(subscribe(&b, ANY, true), 0);
    assert_int_equal(subscribe(&b, ANY, true), 0);
    assert_int_equal(count_records_or_fail(&c, UMAD_SA_ATTR_INFORM_INFO_REC, 0), 1);
    assert_int_equal(join(&c, RED, 5, FULL), 0);
    assert_reports(&b, true, "66 ");
    sim_reboot(rig->sim, rig_node(rig, "d"));
    sim_reboot(rig->sim, rig_node(rig, "c"));
    assert_reports(&b, true, "65c 67 64c ");
    sim_trap_storm(rig->sim, rig_port(rig, "d", 1), UMAD_SM_LOCAL_CHANGES_TRAP, 1, CS_MS);
    sim_trap_storm(rig->sim, rig_port(rig, "c", 1), UMAD_SM_BAD_PKEY_TRAP, 1, CS_MS);
    assert_reports(&b, true, "");
    sim_trap_storm(rig->sim, rig_port(rig, "c", 1), UMAD_SM_LOCAL_CHANGES_TRAP, 1, CS_MS);
    assert_reports(&b, true, "144c ");
    assert_int_equal(subscribe(&b, ANY, false), 0);
    assert_int_equal(subscribe(&b, ANY, false), CALL_INVALID);
    assert_int_equal(join(&c, RED, 5, FULL), 0);
    assert_reports(&b, true, "");
    rig_destroy(rig);
}

static void a_silent_subscriber_is_tried_again_and_gives_way_at_the_limit(void **state)
{
    struct rig *rig = bring_up("<SA><MaxSubscriptions>1</MaxSubscriptions></SA>");
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");

    (void)state;
    assert_int_equal(subscribe(&b, UMAD_SM_MGID_CREATED_TRAP, true), 0);
    assert_int_equal(subscribe(&b, ANY, true), CALL_NO_RESOURCES);
    for (unsigned group = 1; group <= 2; group++) {
        assert_int_equal(join(&c, IPV4, group, FULL), 0);
        assert_reports(&b, false, "66 66 66 66 ");
    }
    assert_int_equal(subscribe(&b, ANY, true), 0);
    rig_destroy(rig);
}

static void limited_members_do_not_learn_of_each_others_groups(void **state)
{
    struct rig *rig = bring_up(TENANTS);
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client d = sa_client_on(rig, "d");
    size_t broadcast_groups = count_records_or_fail(&d, MEMBER, 0);

    (void)state;
    assert_int_equal(subscribe(&d, ANY, true), 0);
    assert_int_equal(join(&b, IPV6, SOLICITED | 5, FULL), 0);

    uint64_t mlid = ib_get(b.records, SA_MEMBER_MLID);
    assert_reports(&d, true, "");
    assert_int_equal(count_records_or_fail(&b, MEMBER, 0), broadcast_groups + 1);
    assert_int_equal(count_records_or_fail(&d, MEMBER, 0), broadcast_groups);
    memset(d.wanted, 0, sizeof(d.wanted));
    ib_put(d.wanted, IB_PATH_DLID, mlid);
    assert_int_equal(call(&d, GET, UMAD_SA_ATTR_PATH_REC, IB_PATH_BY_DLID), CALL_NO_RECORDS);
    assert_int_equal(leave(&b, IPV6, SOLICITED | 5, FULL), 0);
    assert_reports(&d, true, "");
    rig_destroy(rig);
}

static void a_subscriber_that_falls_behind_leaves_room_for_others(void **state)
{
    struct rig *rig = bring_up("");
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");
    struct sa_client d = sa_client_on(rig, "d");

    (void)state;
    assert_int_equal(subscribe(&b, ANY, true), 0);
    for (unsigned last = 1; last < 64; last++) {
        ib_put(b.wanted, SA_INFORM_LAST_LID, last);
        assert_int_equal(call(&b, SET, UMAD_ATTR_INFORM_INFO, 0), 0);
    }
    /* 64 subscriptions and 1,200 events are more Reports than may wait. */
    for (unsigned round = 0; round < 600; round++) {
        assert_int_equal(join(&c, IPV4, 1, FULL), 0);
        assert_int_equal(leave(&c, IPV4, 1, FULL), 0);
    }
    assert_int_equal(subscribe(&d, ANY, true), 0);
    assert_int_equal(join(&c, IPV4, 1, FULL), 0);
    assert_reports(&d, false, "66 66 66 66 ");
    rig_destroy(rig);
}

static uint16_t alias(struct sa_client *client, uint8_t method, const char *node, unsigned slot,
                      uint64_t guid)
{
    memset(client->wanted, 0, sizeof(client->wanted));
    ib_put(client->wanted, SA_RECORD_LID, lid_of(client->rig, node));
    ib_put(client->wanted, SA_ALIAS_BLOCK, slot / 8);
    ib_put(client->wanted, IB_BYTES(SA_BLOCK_AT + slot % 8 * 8, 8), guid);
    return call(client, method, ALIASES, 3 | SA_COMPONENT(SA_ALIAS_FIRST_SLOT_BIT + slot % 8));
}

static void an_alias_works_as_a_gid_until_it_is_withdrawn(void **state)
{
    const ib_field second = IB_BYTES(SA_BLOCK_AT + 8, 8);
    struct rig *rig = bring_up("");
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");

    (void)state;
    assert_int_equal(alias(&b, SET, "b", 0, 5), CALL_INVALID);
    assert_int_equal(alias(&b, SET, "b", 2000, 5), CALL_NO_RECORDS);
    assert_int_equal(alias(&c, SET, "b", 1, 5), CALL_DENIED);
    assert_int_equal(alias(&b, SET, "b", 1, guid_of(rig, "c")), 0);
    assert_int_equal(ib_get(b.records, second), 0);
    assert_int_equal(alias(&b, SET, "b", 1, 0), 0);

    uint64_t assigned = ib_get(b.records, second);
    assert_int_not_equal(assigned, 0);
    assert_int_equal(alias(&c, SET, "c", 1, assigned), 0);
    assert_int_equal(ib_get(c.records, second), 0);
    rig_run(rig, CS_SECOND);

    const struct fabric *model = rig_report(rig->managers[0])->fabric;
    assert_int_equal(fabric_aliases(model, fabric_find_port(model, guid_of(rig, "b")), 0)->guids[1],
                     assigned);
    name_group(&b, IPV4, 3, FULL);
    ib_put(b.wanted, SA_MEMBER_GUID, assigned);
    assert_int_equal(call(&b, SET, MEMBER, AS_IPOIB_JOIN), 0);
    for (unsigned withdrawn = 0; withdrawn <= 1; withdrawn++) {
        memset(c.wanted, 0, sizeof(c.wanted));
        ib_put(c.wanted, IB_PATH_SLID, lid_of(rig, "c"));
        ib_put(c.wanted, IB_PATH_DGID_PREFIX, FABRIC_DEFAULT_PREFIX);
        ib_put(c.wanted, IB_PATH_DGID_GUID, assigned);
        assert_int_equal(call(&c, GET, UMAD_SA_ATTR_PATH_REC, IB_PATH_BY_SLID | IB_PATH_BY_DGID),
                         withdrawn ? CALL_INVALID_GID : 0);
        assert_int_equal(count_records_or_fail(&c, MEMBER, 0), 2 - withdrawn);
        assert_int_equal(alias(&b, DELETE, "b", 1, 0), 0);
        rig_run(rig, CS_SECOND);
    }
    rig_destroy(rig);
}

static void two_hosts_back_to_back_join_and_get_paths(void **state)
{
    struct fabric *fabric = fabric_create();

    (void)state;
    add_host(fabric, "a", 1);
    add_host(fabric, "b", 1);
    cable(fabric, "a", 1, "b", 1);

    struct rig *rig = rig_create(fabric, 1);
    rig_set(rig, "Subnet/Prefix", "fec0:0:0:7::");
    sim_start_hosts(rig->sim);
    rig_start(rig, "a");
    rig_run(rig, 5 * CS_SECOND);
    assert_int_equal(sim_counts(rig->sim)->hosts_joined, 2);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_group_lives_as_long_as_its_full_members),
        cmocka_unit_test(sending_to_nobody_is_counted_and_not_logged),
        cmocka_unit_test(solicited_node_groups_share_mlids_and_each_port_has_a_limit),
        cmocka_unit_test(mlids_end_where_the_smallest_table_does),
        cmocka_unit_test(a_partition_whose_broadcast_group_does_not_fit_is_named),
        cmocka_unit_test(no_tenant_takes_the_mlids_that_are_set_aside_for_others),
        cmocka_unit_test(groups_keep_to_their_partition_and_class),
        cmocka_unit_test(a_service_ends_with_its_lease_or_its_port),
        cmocka_unit_test(a_key_protects_a_name_and_moves_it),
        cmocka_unit_test(a_tenants_services_are_its_own),
        cmocka_unit_test(a_proxy_join_counts_against_the_port_that_asks),
        cmocka_unit_test(a_subscriber_that_falls_behind_leaves_room_for_others),
        cmocka_unit_test(limited_members_do_not_learn_of_each_others_groups),
        cmocka_unit_test(subscribers_hear_in_order_of_what_they_may_see),
        cmocka_unit_test(a_silent_subscriber_is_tried_again_and_gives_way_at_the_limit),
        cmocka_unit_test(an_alias_works_as_a_gid_until_it_is_withdrawn),
        cmocka_unit_test(two_hosts_back_to_back_join_and_get_paths),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
