/* Records of the fabric: matching, statuses, tables of paths, and who may see what. */
#include "sa/wire/filter.h"
#include "tests/support/sa_client.h"

#include <stdio.h>

#define BY_LIDS (IB_PATH_BY_SLID | IB_PATH_BY_DLID)
#define BIT SA_COMPONENT

static struct rig *bring_up(struct fabric *fabric, const char *xml, const char *node)
{
    struct rig *rig = rig_create(fabric, 1);

    rig_configure(rig, xml);
    rig_bring_up(rig, node);
    return rig;
}

/* The bit numbers are those of the specification, and the places those that SMPs use. */
static void each_component_compares_its_own_field_and_no_other(void **state)
{
    static const struct {
        const struct sa_layout *layout;
        unsigned bit;
        unsigned at;
        ib_field field;
    } cases[] = {
        {&sa_node_layout, 4, SA_ATTRIBUTE_AT, IB_NODE_TYPE},
        {&sa_node_layout, 8, SA_ATTRIBUTE_AT, IB_NODE_PORT_GUID},
        {&sa_node_layout, 13, SA_ATTRIBUTE_AT, IB_NODE_VENDOR_ID},
        {&sa_port_layout, 7, SA_ATTRIBUTE_AT, IB_PORT_CAPABILITIES},
        {&sa_port_layout, 15, SA_ATTRIBUTE_AT, IB_PORT_STATE},
        {&sa_port_layout, 20, SA_ATTRIBUTE_AT, IB_PORT_LMC},
        {&sa_port_layout, 36, SA_ATTRIBUTE_AT, IB_PORT_ENFORCE_OUT},
        {&sa_port_layout, 45, SA_ATTRIBUTE_AT, IB_PORT_SUBNET_TIMEOUT},
        {&sa_port_layout, 53, SA_ATTRIBUTE_AT, IB_PORT_CAPABILITIES2},
        {&sa_port_layout, 57, SA_ATTRIBUTE_AT, IB_PORT_SPEED_EXT_ENABLED},
        {&sa_switch_layout, 18, SA_ATTRIBUTE_AT, IB_SWITCH_ENHANCED_PORT0},
        {&sa_switch_layout, 20, SA_ATTRIBUTE_AT, IB_SWITCH_MFT_TOP},
        {&sa_sm_info_layout, 6, SA_ATTRIBUTE_AT, IB_SM_STATE},
        {&sa_link_layout, 3, 0, SA_LINK_TO_LID},
        {&sa_mft_layout, 3, 0, SA_MFT_BLOCK},
        {&sa_pkey_layout, 2, 0, SA_PKEY_PORT},
        {&sa_alias_layout, 11, 0, IB_BYTES(64, 8)},
        {&sa_member_layout, 13, 0, SA_MEMBER_FLOW_LABEL},
        {&sa_member_layout, 17, 0, SA_MEMBER_PROXY},
        {&sa_service_layout, 23, 0, IB_BYTES(128, 2)},
        {&sa_service_layout, 36, 0, IB_BYTES(168, 8)},
        {&sa_subscription_layout, 15, SA_SUBSCRIPTION_INFORM_AT, SA_INFORM_PRODUCER},
    };
    const uint8_t wanted[SA_LARGEST_RECORD] = {0};
    struct sa_filter filter;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        sa_filter_init(&filter, cases[i].layout, BIT(cases[i].bit), wanted);
        for (unsigned bit = 0; bit < cases[i].layout->size * 8; bit++) {
            uint8_t record[SA_LARGEST_RECORD] = {0};

            ib_put(record, IB_BITS(0, bit, 1), 1);
            assert_int_equal(sa_filter_accepts(&filter, record),
                             ib_get(record + cases[i].at, cases[i].field) == 0);
        }
    }
}

static void a_record_finds_itself_by_any_mask(void **state)
{
    static const uint16_t attributes[] = {
        UMAD_SA_ATTR_NODE_REC,       UMAD_SA_ATTR_PORT_INFO_REC, UMAD_SA_ATTR_SWITCH_INFO_REC,
        UMAD_SA_ATTR_LINK_REC,       UMAD_SA_ATTR_SM_INFO_REC,   UMAD_SA_ATTR_SLVL_REC,
        UMAD_SA_ATTR_VL_ARB_REC,     UMAD_SA_ATTR_LINEAR_FT_REC, UMAD_SA_ATTR_MCAST_FT_REC,
        UMAD_SA_ATTR_PKEY_TABLE_REC, UMAD_SA_ATTR_GUID_INFO_REC, UMAD_SA_ATTR_MCMEMBER_REC,
    };
    struct rig *rig = bring_up(two_switches(), "<Routing><Lanes>2</Lanes></Routing>", "a");
    struct sa_client client = sa_client_on(rig, "b");
    struct cs_random random = {1};

    (void)state;
    sim_start_hosts(rig->sim);
    rig_run(rig, 2 * CS_SECOND);
    client.key = SA_TRUSTED_KEY;
    for (unsigned round = 0; round < 20 * CS_COUNT(attributes); round++) {
        uint16_t attribute = attributes[round % CS_COUNT(attributes)];
        size_t all = count_records_or_fail(&client, attribute, 0);

        assert_true(all > 0);
        memcpy(client.wanted, client.records + cs_random_below(&random, all) * client.size,
               client.size);
        assert_in_range(count_records_or_fail(&client, attribute, cs_random_next(&random)), 1, all);
        assert_non_null(
            memmem(client.records, client.count * client.size, client.wanted, client.size));
        assert_int_equal(call(&client, GET, attribute, UINT64_MAX), 0);
        assert_int_equal(call(&client, GET, attribute, 0), all == 1 ? 0 : CALL_TOO_MANY);
    }
    rig_destroy(rig);
}

static void a_lookup_finds_what_a_search_would(void **state)
{
    static const struct {
        uint16_t attribute;
        const struct sa_layout *layout;
        uint64_t components;
    } cases[] = {
        {UMAD_SA_ATTR_NODE_REC, &sa_node_layout, SA_NODE_BY_PORT_GUID},
        {UMAD_SA_ATTR_NODE_REC, &sa_node_layout, SA_NODE_BY_PORT_GUID >> 1},
        {UMAD_SA_ATTR_LINK_REC, &sa_link_layout, SA_LINK_BY_TO_LID},
        {UMAD_SA_ATTR_MCMEMBER_REC, &sa_member_layout, SA_MEMBER_BY(PORT_GID)},
    };
    struct fabric *fabric = two_switches();

    (void)state;
    add_host(fabric, "both", 2);
    cable(fabric, "both", 1, "left", 4);
    cable(fabric, "both", 2, "right", 4);

    struct rig *rig = bring_up(fabric, "", "a");
    struct sa_client client = sa_client_on(rig, "b");
    sim_start_hosts(rig->sim);
    rig_run(rig, 2 * CS_SECOND);
    client.key = SA_TRUSTED_KEY;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        size_t all = count_records_or_fail(&client, cases[i].attribute, 0), size = client.size;
        uint8_t *records = cs_copy(client.records, all, size);

        assert_true(all > 1);
        for (size_t wanted = 0; wanted < all; wanted++) {
            struct sa_filter filter;
            size_t matches = 0;

            memcpy(client.wanted, records + wanted * size, size);
            sa_filter_init(&filter, cases[i].layout, cases[i].components, client.wanted);
            for (size_t other = 0; other < all; other++)
                matches += sa_filter_accepts(&filter, records + other * size);
            assert_int_equal(
                count_records_or_fail(&client, cases[i].attribute, cases[i].components), matches);
        }
        free(records);
    }
    rig_destroy(rig);
}

static void statuses_and_keys(void **state)
{
    struct rig *rig = bring_up(two_switches(), "", "a");
    struct sa_client client = sa_client_on(rig, "b");

    (void)state;
    ib_put(client.wanted, SA_RECORD_LID, 999);
    assert_int_equal(call(&client, GET, UMAD_SA_ATTR_NODE_REC, SA_BY_LID), CALL_NO_RECORDS);
    assert_int_equal(count_records_or_fail(&client, UMAD_SA_ATTR_NODE_REC, SA_BY_LID), 0);
    assert_int_equal(call(&client, GET_TABLE, UMAD_SA_ATTR_PKEY_TABLE_REC, 0), CALL_INVALID);
    assert_int_equal(call(&client, DELETE, UMAD_SA_ATTR_NODE_REC, 0),
                     UMAD_STATUS_ATTR_NOT_SUPPORTED);
    assert_int_equal(call(&client, GET, UMAD_SA_ATTR_TRACE_REC, 0), UMAD_STATUS_ATTR_NOT_SUPPORTED);
    client.key = 2;
    assert_int_equal(call(&client, GET, UMAD_ATTR_CLASS_PORT_INFO, 0), CALL_NO_REPLY);
    assert_int_equal(sa_counted(rig, "dropped_wrong_key"), 1);

    client.key = 0;
    ib_put(client.wanted + SA_ATTRIBUTE_AT, IB_PORT_CAPABILITIES, IB_CAP_IS_SM);
    assert_int_equal(count_records_or_fail(&client, UMAD_SA_ATTR_PORT_INFO_REC, BIT(7)), 0);
    client.modifier = SA_MODIFIER_HAS_CAPABILITIES;
    assert_int_equal(count_records_or_fail(&client, UMAD_SA_ATTR_PORT_INFO_REC, BIT(7)), 1);
    assert_int_equal(ib_get(client.records, SA_RECORD_LID), lid_of(rig, "a"));
    rig_destroy(rig);
}

static size_t distinct_pairs(const struct sa_client *client)
{
    struct cs_map seen = {0};

    for (size_t i = 0; i < client->count; i++)
        cs_map_put(&seen, ib_get(client->records + i * client->size, IB_BYTES(40, 4)), 0);

    size_t count = seen.count;
    cs_map_clear(&seen);
    return count;
}

static void with_an_lmc_a_pair_has_many_paths(void **state)
{
    struct rig *rig = bring_up(two_switches(), "<Subnet><Lmc>2</Lmc></Subnet>", "a");
    struct sa_client client = sa_client_on(rig, "b");
    const uint64_t by_gids = IB_PATH_BY_SGID | IB_PATH_BY_DGID;

    (void)state;
    ib_put(client.wanted, IB_PATH_SGID_PREFIX, FABRIC_DEFAULT_PREFIX);
    ib_put(client.wanted, IB_PATH_DGID_PREFIX, FABRIC_DEFAULT_PREFIX);
    ib_put(client.wanted, IB_PATH_SGID_GUID, guid_of(rig, "b"));
    ib_put(client.wanted, IB_PATH_DGID_GUID, guid_of(rig, "c"));
    ib_put(client.wanted, IB_PATH_DLID, lid_of(rig, "c") + 3);
    ib_put(client.wanted, IB_PATH_COUNT, 3);
    assert_int_equal(call(&client, GET, UMAD_SA_ATTR_PATH_REC, by_gids), 0);
    assert_int_equal(count_records_or_fail(&client, UMAD_SA_ATTR_PATH_REC, by_gids), 16);
    assert_int_equal(distinct_pairs(&client), 16);
    assert_int_equal(
        count_records_or_fail(&client, UMAD_SA_ATTR_PATH_REC, by_gids | IB_PATH_BY_DLID), 4);
    assert_int_equal(
        count_records_or_fail(&client, UMAD_SA_ATTR_PATH_REC, by_gids | IB_PATH_BY_COUNT), 3);
    assert_int_equal(ib_get(client.records + 2 * client.size, IB_PATH_SLID), lid_of(rig, "b") + 2);
    assert_int_equal(ib_get(client.records + 2 * client.size, IB_PATH_DLID), lid_of(rig, "c") + 2);
    assert_int_equal(count_records_or_fail(&client, UMAD_SA_ATTR_PATH_REC, 0), 18 * 18);
    assert_int_equal(distinct_pairs(&client), 18 * 18);

    memset(client.wanted, 0, sizeof(client.wanted));
    ib_put(client.wanted, SA_RECORD_LID, lid_of(rig, "c") + 3);
    assert_int_equal(call(&client, GET, UMAD_SA_ATTR_NODE_REC, SA_BY_LID), 0);
    assert_string_equal(client.records + SA_DESCRIPTION_AT, "c");
    rig_destroy(rig);
}

static void a_multipath_query_spreads_its_number_over_the_pairs(void **state)
{
    static const char *const ends[] = {"a", "b", "c", "d"};
    struct rig *rig = bring_up(two_switches(), "<Subnet><Lmc>1</Lmc></Subnet>", "a");
    struct sa_client client = sa_client_on(rig, "b");
    const uint64_t by_count = IB_PATH_BY_COUNT >> SA_MULTIPATH_SHARED_SHIFT;
    const uint8_t method = UMAD_SA_METHOD_GET_MULTI;
    const uint16_t attribute = UMAD_SA_ATTR_MULTI_PATH_REC;

    (void)state;
    for (size_t i = 0; i < CS_COUNT(ends); i++) {
        uint8_t *gid = client.wanted + SA_MULTIPATH_GIDS_AT + i * SA_GID_SIZE;

        ib_put(gid, SA_GID_PREFIX, FABRIC_DEFAULT_PREFIX);
        ib_put(gid, SA_GID_GUID, guid_of(rig, ends[i]));
    }
    ib_put(client.wanted, SA_MULTIPATH_SOURCES, 2);
    ib_put(client.wanted, SA_MULTIPATH_DESTINATIONS, 2);
    client.wanted[5] = 4;
    assert_int_equal(call(&client, method, attribute, SA_MULTIPATH_BY_COUNTS), 0);
    assert_int_equal(distinct_pairs(&client), 16);
    assert_int_equal(call(&client, method, attribute, SA_MULTIPATH_BY_COUNTS | by_count), 0);
    assert_int_equal(client.count, 4);
    assert_int_equal(ib_get(client.records + 3 * client.size, IB_PATH_SLID), lid_of(rig, "b"));
    assert_int_equal(call(&client, method, attribute, 0), CALL_TOO_FEW_COMPONENTS);
    ib_put(client.wanted, SA_MULTIPATH_DESTINATIONS, 3);
    assert_int_equal(call(&client, method, attribute, SA_MULTIPATH_BY_COUNTS), CALL_INVALID_GID);
    ib_put(client.wanted, SA_MULTIPATH_DESTINATIONS, 255);
    assert_int_equal(call(&client, method, attribute, SA_MULTIPATH_BY_COUNTS), CALL_INVALID);
    rig_destroy(rig);
}

static void a_reply_has_a_limit(void **state)
{
    struct rig *rig =
        bring_up(generate("ft2:16", 1, 0), "<SA><MaxReplyMiB>1</MaxReplyMiB></SA>", "node00000");
    struct sa_client client = sa_client_on(rig, "node00001");

    (void)state;
    assert_int_equal(call(&client, GET_TABLE, UMAD_SA_ATTR_PATH_REC, 0), CALL_NO_RESOURCES);
    ib_put(client.wanted, IB_PATH_SLID, lid_of(rig, "node00001"));
    assert_int_equal(count_records_or_fail(&client, UMAD_SA_ATTR_PATH_REC, IB_PATH_BY_SLID),
                     128 + 24);
    assert_int_equal(count_records_or_fail(&client, UMAD_SA_ATTR_SLVL_REC, 0), 128 + 24 * 17 * 17);
    assert_int_equal(sa_counted(rig, "over_limit"), 1);
    rig_destroy(rig);
}

/* Hosts 1 to 3 are red, and of those only 1 is a full member; 4 and 5 are blue. */
static const char tenants[] =
    "<Groups><Group><Name>server</Name><Description>node00001</Description></Group>"
    "<Group><Name>clients</Name><Description>node0000[23]</Description></Group>"
    "<Group><Name>blues</Name><Description>node0000[45]</Description></Group></Groups>"
    "<Partitions><Partition><Name>red</Name><PKey>1</PKey><Full>server</Full>"
    "<Limited>clients</Limited></Partition>"
    "<Partition><Name>blue</Name><PKey>2</PKey><Full>blues</Full></Partition></Partitions>"
    "<QoS><Class><Name>red</Name><SL>3</SL><Partition>red</Partition></Class>"
    "<Class><Name>fast</Name><SL>5</SL><ServiceId>0x100-0x1ff</ServiceId></Class></QoS>";

static bool may_talk(unsigned a, unsigned b)
{
    unsigned low = CS_MIN(a, b);
    unsigned high = CS_MAX(a, b);

    return a == b || low == 0 || (low == 1 && high <= 3) || (low == 4 && high == 5);
}

/* Any host answers a Get that arrives, if only to say that it does not know the class. */
static bool packets_arrive(struct sa_client *client, uint16_t lid)
{
    uint8_t mad[IB_MAD_SIZE] = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, GET};
    struct sim_message *reply;
    bool answered = false;

    for (uint16_t index = 0; index < 2; index++) {
        ib_put(mad, IB_MAD_TID_LOW, ++client->tid);
        sim_send(client->qp, client->agent,
                 &(struct sim_address){.lid = lid, .qpn = SA_QP, .pkey_index = index}, mad,
                 sizeof(mad), 5, 0);
    }
    rig_run(client->rig, 10 * CS_MS);
    while ((reply = sim_receive(client->qp))) {
        answered |= !reply->status;
        free(reply);
    }
    return answered;
}

static void tenants_neither_reach_nor_list_each_other(void **state)
{
    static const uint16_t attributes[] = {UMAD_SA_ATTR_NODE_REC,       UMAD_SA_ATTR_PORT_INFO_REC,
                                          UMAD_SA_ATTR_SLVL_REC,       UMAD_SA_ATTR_VL_ARB_REC,
                                          UMAD_SA_ATTR_PKEY_TABLE_REC, UMAD_SA_ATTR_GUID_INFO_REC};
    struct rig *rig = bring_up(generate("ft2:4", 1, 0), tenants, "node00000");
    char names[8][16];

    (void)state;
    for (unsigned i = 0; i < CS_COUNT(names); i++)
        snprintf(names[i], sizeof(names[i]), "node%05u", i);
    rig->config.secrets.sa_key = 0x5ec2e7;
    rig_reload(rig->managers[0], NULL);
    rig_run(rig, CS_SECOND);
    for (unsigned a = 0; a < CS_COUNT(names); a++) {
        struct sa_client client = sa_client_on(rig, names[a]);
        size_t visible = 0;

        client.key = rig->config.secrets.sa_key;
        for (unsigned b = 0; b < CS_COUNT(names); b++) {
            visible += may_talk(a, b);
            if (a != b)
                assert_int_equal(packets_arrive(&client, lid_of(rig, names[b])), may_talk(a, b));
            ib_put(client.wanted, SA_RECORD_LID, lid_of(rig, names[b]));
            for (size_t i = 0; i < CS_COUNT(attributes); i++)
                assert_int_equal(count_records_or_fail(&client, attributes[i], SA_BY_LID) > 0,
                                 may_talk(a, b));
            ib_put(client.wanted, IB_PATH_SLID, lid_of(rig, names[a]));
            ib_put(client.wanted, IB_PATH_DLID, lid_of(rig, names[b]));
            assert_int_equal(call(&client, GET, UMAD_SA_ATTR_PATH_REC, BY_LIDS),
                             may_talk(a, b) ? 0 : CALL_NO_RECORDS);
        }
        assert_int_equal(count_records_or_fail(&client, UMAD_SA_ATTR_NODE_REC, 0),
                         a ? visible : 8 + 6);
        assert_int_equal(count_records_or_fail(&client, UMAD_SA_ATTR_PATH_REC, IB_PATH_BY_SLID),
                         a ? visible : 8 + 6);
        assert_int_equal(count_records_or_fail(&client, UMAD_SA_ATTR_LINK_REC, 0) > 0, a == 0);
        client.key = 0;
        assert_int_equal(count_records_or_fail(&client, UMAD_SA_ATTR_MCMEMBER_REC, 0), a == 0  ? 3
                                                                                       : a < 6 ? 2
                                                                                               : 1);
    }
    rig_destroy(rig);
}

static void a_path_has_the_sl_of_its_class(void **state)
{
    static const struct {
        uint64_t components;
        uint16_t pkey, id, asked_sl, status, sl;
    } cases[] = {
        {0, 0, 0, 0, 0, 3},
        {IB_PATH_BY_PKEY, 0x8001, 0, 0, 0, 3},
        {IB_PATH_BY_PKEY, 0xffff, 0, 0, CALL_NO_RECORDS, 0},
        {IB_PATH_BY_SERVICE_ID, 0, 0x1ff, 0, 0, 5},
        {IB_PATH_BY_SERVICE_ID, 0, 0x200, 0, 0, 3},
        {IB_PATH_BY_SL, 0, 0, 3, 0, 3},
        {IB_PATH_BY_SL, 0, 0, 5, CALL_NO_RECORDS, 0},
    };
    struct rig *rig = bring_up(generate("ft2:4", 1, 0), tenants, "node00000");
    struct sa_client client = sa_client_on(rig, "node00002");

    (void)state;
    ib_put(client.wanted, IB_PATH_SLID, lid_of(rig, "node00002"));
    ib_put(client.wanted, IB_PATH_DLID, lid_of(rig, "node00001"));
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        ib_put(client.wanted, IB_PATH_PKEY, cases[i].pkey);
        ib_put(client.wanted, IB_PATH_SERVICE_ID, cases[i].id);
        ib_put(client.wanted, IB_PATH_SL, cases[i].asked_sl);
        assert_int_equal(call(&client, GET, UMAD_SA_ATTR_PATH_REC, BY_LIDS | cases[i].components),
                         cases[i].status);
        if (!cases[i].status)
            assert_int_equal(ib_get(client.records, IB_PATH_SL), cases[i].sl);
    }
    sim_options(rig->sim)->hosts_all_partitions = true;
    sim_start_hosts(rig->sim);
    rig_run(rig, CS_SECOND);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_component_compares_its_own_field_and_no_other),
        cmocka_unit_test(a_record_finds_itself_by_any_mask),
        cmocka_unit_test(a_lookup_finds_what_a_search_would),
        cmocka_unit_test(statuses_and_keys),
        cmocka_unit_test(with_an_lmc_a_pair_has_many_paths),
        cmocka_unit_test(a_multipath_query_spreads_its_number_over_the_pairs),
        cmocka_unit_test(a_reply_has_a_limit),
        cmocka_unit_test(tenants_neither_reach_nor_list_each_other),
        cmocka_unit_test(a_path_has_the_sl_of_its_class),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
