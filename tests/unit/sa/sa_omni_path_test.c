/* The SA on Omni-Path. tests/fmsim/subnet/test_omni_path_sa.py has the vendor's tools read the
 * records. */
#include "sa/opa/wire.h"
#include "tests/support/registrant.h"

#define APPLICATIONS UINT64_C(0xff12401b80010000)
#define GREEN                                                                                 \
    "<Partitions><Partition><Name>green</Name><PKey>5</PKey><Full>hosts</Full></Partition></" \
    "Partitions>"

static const uint16_t for_managers[] = {
    UMAD_SA_ATTR_PORT_INFO_REC,  UMAD_SA_ATTR_SWITCH_INFO_REC, UMAD_SA_ATTR_LINK_REC,
    UMAD_SA_ATTR_SM_INFO_REC,    UMAD_SA_ATTR_LINEAR_FT_REC,   UMAD_SA_ATTR_MCAST_FT_REC,
    UMAD_SA_ATTR_PKEY_TABLE_REC, UMAD_SA_ATTR_VL_ARB_REC,      SA_OPA_ATTR_SC_TO_SC,
    SA_OPA_ATTR_SL_TO_SC,        SA_OPA_ATTR_SC_TO_SL,         SA_OPA_ATTR_SC_TO_VLT,
    SA_OPA_ATTR_SC_TO_VLNT,      SA_OPA_ATTR_BUFFER_CONTROL,
};

static void a_record_finds_itself_by_any_mask_but_only_for_a_manager(void **state)
{
    struct rig *rig = bring_up_omni_path("");
    struct sa_client a = sa_client_in_opa_format_on(rig, "a");
    struct sa_client b = sa_client_in_opa_format_on(rig, "b");
    struct cs_random random = {1};

    (void)state;
    sim_start_hosts(rig->sim);
    rig_run(rig, 2 * CS_SECOND);
    b.key = SA_TRUSTED_KEY;
    for (unsigned round = 0; round < 8 * CS_COUNT(for_managers); round++) {
        uint16_t attribute = for_managers[round % CS_COUNT(for_managers)];
        size_t all = count_records_or_fail(&a, attribute, 0);
        uint8_t chosen[SA_LARGEST_OF_ANY_FORMAT];

        assert_in_range(all * a.size, 1, sizeof(a.records));
        memcpy(chosen, a.records + cs_random_below(&random, all) * a.size, a.size);
        memcpy(a.wanted, chosen, CS_MIN(a.size, sizeof(a.wanted)));

        /* A PortInfo's capabilities lie beyond what this client sends. */
        uint64_t any = attribute == UMAD_SA_ATTR_PORT_INFO_REC ? 7 : UINT64_MAX;
        assert_in_range(count_records_or_fail(&a, attribute, any & cs_random_next(&random)), 1,
                        all);
        assert_non_null(memmem(a.records, a.count * a.size, chosen, a.size));
        assert_int_equal(call(&a, GET, attribute, any), 0);
        assert_memory_equal(a.records, chosen, a.size);
        assert_int_equal(call(&b, GET_TABLE, attribute, 0), CALL_INVALID);
    }
    assert_int_equal(count_records_or_fail(&b, UMAD_SA_ATTR_NODE_REC, 0), 6);
    rig_destroy(rig);
}

static uint16_t ask_path(struct sa_client *client, const char *from, const char *to)
{
    memset(client->wanted, 0, sizeof(client->wanted));
    ib_put(client->wanted, IB_PATH_SLID, lid_of(client->rig, from));
    ib_put(client->wanted, IB_PATH_DLID, lid_of(client->rig, to));
    return call(client, GET, UMAD_SA_ATTR_PATH_REC, IB_PATH_BY_SLID | IB_PATH_BY_DLID);
}

static void hosts_get_paths_and_groups_in_the_applications_partition(void **state)
{
    struct rig *rig = bring_up_omni_path("<QoS><Class><Name>x</Name><SL>2</SL>"
                                         "<Partition>default</Partition></Class></QoS>");
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client wide = sa_client_in_opa_format_on(rig, "b");

    (void)state;
    assert_int_equal(ask_path(&b, "b", "c"), 0);
    assert_int_equal(ib_get(b.records, IB_PATH_PKEY), OPA_PKEY_APPLICATION);
    assert_int_equal(ib_get(b.records, IB_PATH_MTU), OPA_MTU_10240);
    assert_int_equal(ib_get(b.records, IB_PATH_SL), 2);
    assert_int_equal(join(&b, APPLICATIONS, BROADCAST, FULL), 0);
    assert_int_equal(ib_get(b.records, SA_MEMBER_SL), 2);
    assert_int_not_equal(join(&b, IPV4, BROADCAST, FULL), 0);

    /* Linux would switch to the other format if it saw bit 26. */
    assert_int_equal(call(&wide, GET, UMAD_ATTR_CLASS_PORT_INFO, 0), 0);
    assert_false(ib_get(wide.records, IB_CLASS_CAPABILITIES2) & 1 << 26);
    assert_int_equal(ask_path(&wide, "b", "c"), UMAD_STATUS_ATTR_NOT_SUPPORTED);
    rig_destroy(rig);
}

static void a_path_avoids_the_management_partition(void **state)
{
    struct rig *rig = bring_up_omni_path(
        "<Partitions><Partition><Name>default</Name><PKey>0x7fff</PKey></Partition>"
        "<Partition><Name>green</Name><PKey>5</PKey><Full>hosts</Full></Partition></Partitions>");
    struct sa_client a = sa_client_on(rig, "a");

    (void)state;
    assert_int_equal(ask_path(&a, "b", "c"), 0);
    assert_int_equal(ib_get(a.records, IB_PATH_PKEY), 0x8005);
    assert_int_equal(ask_path(&a, "b", "left"), 0);
    assert_int_equal(ib_get(a.records, IB_PATH_PKEY) & FABRIC_PKEY_BASE, FABRIC_PKEY_DEFAULT);
    rig_destroy(rig);
}

static void a_partition_is_found_by_name_with_the_sl_of_a_service(void **state)
{
    struct rig *rig = bring_up_omni_path(
        GREEN "<QoS><Class><Name>x</Name><SL>3</SL><ServiceId>7</ServiceId></Class></QoS>");
    struct sa_client b = sa_client_in_opa_format_on(rig, "b");
    const uint64_t by_name = 1 << 3;

    (void)state;
    assert_int_equal(count_records_or_fail(&b, SA_OPA_ATTR_VF_INFO, 0), 2);
    memcpy(b.wanted + SA_VF_NAME_AT, "green", sizeof("green"));
    for (unsigned id = 6; id <= 7; id++) {
        ib_put(b.wanted, SA_VF_SERVICE_ID, id);
        assert_int_equal(call(&b, GET, SA_OPA_ATTR_VF_INFO, by_name | SA_VF_BY_SERVICE_ID), 0);
        assert_int_equal(ib_get(b.records, SA_VF_PKEY), 0x8005);
        assert_int_equal(ib_get(b.records, SA_VF_SL), id == 7 ? 3 : 0);
    }
    rig_destroy(rig);
}

static void each_subscriber_gets_reports_in_its_own_format(void **state)
{
    struct rig *rig = bring_up_omni_path("");
    struct sa_client narrow = sa_client_on(rig, "b");
    struct sa_client wide = sa_client_in_opa_format_on(rig, "d");
    struct sa_client c = sa_client_on(rig, "c");
    uint8_t notice[SA_TRAP_SIZE];

    (void)state;
    assert_int_equal(subscribe(&narrow, ANY, true), 0);
    memset(wide.wanted + SA_GID_SIZE, UINT8_MAX, SA_INFORM_SIZE - SA_GID_SIZE);
    ib_put(wide.wanted, SA_OPA_INFORM_SUBSCRIBE, true);
    assert_int_equal(call(&wide, SET, UMAD_ATTR_INFORM_INFO, 0), 0);
    assert_int_equal(ib_get(wide.records, SA_OPA_INFORM_FIRST_LID), OPA_PERMISSIVE_LID);

    assert_int_equal(join(&c, APPLICATIONS, 9, FULL), 0);
    assert_true(take_report(&narrow, CS_SECOND, notice));
    assert_int_equal(ib_get(notice + SA_NOTICE_SUBJECT_AT, SA_GID_GUID), 9);
    assert_true(take_report(&wide, CS_SECOND, notice));
    assert_int_equal(ib_get(notice, IB_NOTICE_TRAP), UMAD_SM_MGID_CREATED_TRAP);
    assert_int_equal(ib_get(notice, IB_BYTES(40, 8)), 9);

    sim_describe(rig->sim, rig_node(rig, "c"), "c renamed");
    assert_true(take_report(&narrow, CS_SECOND, notice));
    assert_int_equal(ib_get(notice, IB_NOTICE_TRAP), UMAD_SM_LOCAL_CHANGES_TRAP);
    assert_int_equal(ib_get(notice, IB_TRAP144_LID),
                     ib_get(sim_port_info(rig->sim, c.port), IB_PORT_LID));
    assert_true(take_report(&wide, CS_SECOND, notice));
    assert_int_equal(ib_get(notice, OPA_NOTICE_ISSUER_GUID),
                     fabric_port(rig->fabric, c.port)->guid);
    assert_true(ib_get(notice, OPA_TRAP144_NEW_DESCRIPTION));

    ib_put(wide.wanted, SA_OPA_INFORM_SUBSCRIBE, false);
    assert_int_equal(count_records_or_fail(&wide, UMAD_SA_ATTR_INFORM_INFO_REC, 0), 2);
    assert_int_equal(call(&wide, SET, UMAD_ATTR_INFORM_INFO, 0), 0);
    assert_int_equal(count_records_or_fail(&narrow, UMAD_SA_ATTR_INFORM_INFO_REC, 0), 1);
    rig_destroy(rig);
}

static uint64_t counted_in_fabric(struct sa_client *client, enum sa_opa_count which)
{
    assert_int_equal(call(client, GET, SA_OPA_ATTR_FABRIC_INFO, 0), 0);
    return ib_get(client->records, IB_BYTES(which * 4, 4));
}

static void a_narrow_link_counts_as_degraded(void **state)
{
    struct rig *rig = bring_up_omni_path("");
    struct sa_client a = sa_client_in_opa_format_on(rig, "a");

    (void)state;
    assert_int_equal(counted_in_fabric(&a, SA_COUNT_DEGRADED_HOST_LINKS), 0);
    assert_true(sim_narrow(rig->sim, rig_port(rig, "c", 1), 2));
    rig_run(rig, 15 * CS_SECOND);
    assert_int_equal(counted_in_fabric(&a, SA_COUNT_DEGRADED_HOST_LINKS), 1);
    assert_int_equal(counted_in_fabric(&a, SA_COUNT_DEGRADED_TRUNKS), 0);
    assert_int_equal(counted_in_fabric(&a, SA_COUNT_EXTERNAL_HOST_LINKS), 4);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_finds_itself_by_any_mask_but_only_for_a_manager),
        cmocka_unit_test(hosts_get_paths_and_groups_in_the_applications_partition),
        cmocka_unit_test(a_path_avoids_the_management_partition),
        cmocka_unit_test(a_partition_is_found_by_name_with_the_sl_of_a_service),
        cmocka_unit_test(each_subscriber_gets_reports_in_its_own_format),
        cmocka_unit_test(a_narrow_link_counts_as_degraded),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
