/* The SA_Key, and requests that are made in another's name. */
#include "opa/wire.h"
#include "sa/wire/notice.h"
#include "tests/support/registrant.h"

#define SECRET UINT64_C(0x5ec2e75ec2e7)
#define UNCHECKED "<Security><CheckSources>false</CheckSources></Security>"
#define NOBODY UINT64_C(0x7777)

static void change_key(struct rig *rig, uint64_t key)
{
    struct config config = rig->config;

    config.secrets.sa_key = key;
    sa_reconfigure(rig->managers[0]->sa, &config);
}

static void only_the_key_in_force_is_trusted(void **state)
{
    static const struct {
        uint64_t key;
        uint16_t status;
    } tries[] = {{0, CALL_INVALID}, {SA_TRUSTED_KEY, CALL_NO_REPLY}, {SECRET, 0}};
    struct rig *rig = bring_up("");
    struct sa_client b = sa_client_on(rig, "b");

    (void)state;
    change_key(rig, SECRET);
    for (size_t i = 0; i < CS_COUNT(tries); i++) {
        b.key = tries[i].key;
        assert_int_equal(call(&b, GET_TABLE, UMAD_SA_ATTR_PKEY_TABLE_REC, 0), tries[i].status);
    }
    assert_int_equal(sa_counted(rig, "dropped_wrong_key"), 1);

    /* Otherwise every host would be trusted. */
    change_key(rig, 0);
    b.key = 0;
    assert_int_equal(call(&b, GET_TABLE, UMAD_SA_ATTR_PKEY_TABLE_REC, 0), CALL_INVALID);
    rig_destroy(rig);
}

static uint16_t change_for(struct sa_client *client, uint8_t method, uint16_t attribute,
                           uint64_t guid)
{
    if (attribute == MEMBER) {
        name_group(client, IPV4, BROADCAST, FULL);
        ib_put(client->wanted, SA_MEMBER_GUID, guid);
        return call(client, method, MEMBER, AS_BROADCAST_JOIN);
    }
    memset(client->wanted, 0, sizeof(client->wanted));
    ib_put(client->wanted, SA_SERVICE_PREFIX, FABRIC_DEFAULT_PREFIX);
    ib_put(client->wanted, SA_SERVICE_GUID, guid);
    return call(client, method, SERVICE, SA_SERVICE_BY_ID | SA_SERVICE_BY_GID);
}

static void with_a_secret_key_only_a_trusted_caller_acts_for_another_node(void **state)
{
    const uint16_t attributes[] = {MEMBER, SERVICE};
    struct rig *rig = bring_up("");
    struct sa_client b = sa_client_on(rig, "b");
    uint64_t c = guid_of(rig, "c");

    (void)state;
    change_key(rig, SECRET);
    for (size_t i = 0; i < CS_COUNT(attributes); i++) {
        struct sa_client d = sa_client_on(rig, i ? "d" : "a");

        assert_int_equal(change_for(&d, SET, attributes[i], c), CALL_INVALID);
        b.key = SECRET;
        assert_int_equal(change_for(&b, SET, attributes[i], c), 0);
        assert_int_not_equal(change_for(&d, DELETE, attributes[i], c), 0);
        assert_int_equal(change_for(&b, DELETE, attributes[i], c), 0);
    }
    assert_int_equal(sa_counted(rig, "refused_for_another"), 3);
    rig_destroy(rig);
}

static void a_hidden_port_gets_the_answer_of_one_that_does_not_exist(void **state)
{
    const char *const configs[] = {TENANTS, TENANTS UNCHECKED};
    const uint16_t attributes[] = {MEMBER, SERVICE};

    (void)state;
    for (size_t config = 0; config < CS_COUNT(configs); config++) {
        struct rig *rig = bring_up(configs[config]);
        struct sa_client d = sa_client_on(rig, "d");

        change_key(rig, SECRET);
        for (d.key = 0; d.key <= SECRET; d.key += SECRET) {
            for (size_t i = 0; i < CS_COUNT(attributes); i++) {
                assert_int_equal(change_for(&d, SET, attributes[i], NOBODY), CALL_INVALID);
                assert_int_equal(change_for(&d, SET, attributes[i], guid_of(rig, "b")),
                                 CALL_INVALID);
            }
        }
        rig_destroy(rig);
    }
}

/* Returns whether a request from b's LID, with that GID in its global header, is answered. */
static bool is_answered_as(struct rig *rig, uint64_t prefix, uint64_t guid)
{
    uint8_t request[IB_MAD_SIZE] = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                                    GET};
    struct mai *mai = rig->managers[0]->env.mai;
    uint64_t answered = sa_counted(rig, "answered");

    ib_put(request, IB_MAD_ATTRIBUTE, UMAD_ATTR_CLASS_PORT_INFO);

    struct ib_mad *mad = ib_mad_take(mai_buffers(mai), request, sizeof(request));
    mad->from = (struct ib_address){.lid = lid_of(rig, "b"), .qp = SA_QP, .has_grh = true};
    ib_put(mad->from.gid, SA_GID_PREFIX, prefix);
    ib_put(mad->from.gid, SA_GID_GUID, guid);
    mai_deliver(mai, mad);
    rig_run(rig, CS_MS);
    return sa_counted(rig, "answered") > answered;
}

static void a_global_header_must_name_the_sender(void **state)
{
    (void)state;
    for (unsigned checked = 0; checked <= 1; checked++) {
        struct rig *rig = bring_up(checked ? "" : UNCHECKED);

        assert_true(is_answered_as(rig, FABRIC_DEFAULT_PREFIX, guid_of(rig, "b")));
        assert_int_equal(is_answered_as(rig, FABRIC_DEFAULT_PREFIX, guid_of(rig, "c")), !checked);
        assert_int_equal(is_answered_as(rig, FABRIC_DEFAULT_PREFIX, NOBODY), !checked);
        assert_int_equal(is_answered_as(rig, 1, guid_of(rig, "b")), !checked);
        assert_int_equal(sa_counted(rig, "dropped_forged_source"), checked * 3);
        rig_destroy(rig);
    }
}

static void no_record_shows_an_m_key(void **state)
{
    const struct ib_family *const families[] = {&ib_infiniband, &opa_omni_path};
    const uint64_t key = UINT64_C(0xa5a5a5a5a5a5a5a5);

    (void)state;
    for (size_t i = 0; i < CS_COUNT(families); i++) {
        struct rig *rig = rig_create_in(families[i], two_switches(), 1);

        rig->config.m_key = CONFIG_M_KEY_SHARED;
        rig->config.secrets.m_key = key;
        rig_bring_up(rig, "a");
        assert_int_equal(rig_field(rig, "b", 1, IB_PORT_M_KEY), key);

        struct sa_client a = i ? sa_client_in_opa_format_on(rig, "a") : sa_client_on(rig, "a");
        a.key = SA_TRUSTED_KEY;
        assert_true(count_records_or_fail(&a, UMAD_SA_ATTR_PORT_INFO_REC, 0) > 0);
        assert_null(memmem(a.records, a.count * a.size, &key, sizeof(key)));
        rig_destroy(rig);
    }
}

static void no_report_shows_an_m_key(void **state)
{
    static const struct {
        struct ib_family family;
        ib_field key;
    } traps[] = {{{.base_version = UMAD_BASE_VERSION}, IB_BYTES(24, 8)},
                 {{.base_version = OPA_BASE_VERSION}, OPA_TRAP256_M_KEY}};

    (void)state;
    for (size_t i = 0; i < CS_COUNT(traps); i++) {
        uint8_t data[SA_TRAP_SIZE] = {0};

        ib_put(data, IB_NOTICE_GENERIC, true);
        ib_put(data, IB_NOTICE_TRAP, UMAD_SM_BAD_MKEY_TRAP);
        ib_put(data, traps[i].key, UINT64_C(0xa5a5a5a5a5a5a5a5));

        struct sa_notice notice = sa_notice_of_trap(&traps[i].family, data);
        assert_int_equal(ib_get(notice.ib, IB_NOTICE_TRAP), UMAD_SM_BAD_MKEY_TRAP);
        assert_null(memchr(&notice, 0xa5, sizeof(notice)));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_key_in_force_is_trusted),
        cmocka_unit_test(with_a_secret_key_only_a_trusted_caller_acts_for_another_node),
        cmocka_unit_test(a_hidden_port_gets_the_answer_of_one_that_does_not_exist),
        cmocka_unit_test(a_global_header_must_name_the_sender),
        cmocka_unit_test(no_record_shows_an_m_key),
        cmocka_unit_test(no_report_shows_an_m_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
