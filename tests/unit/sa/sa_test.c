/* Path queries from a simulated host, with the masks that real clients use. */
#include "ib/codes.h"
#include "tests/support/rig.h"

#define BY_LIDS (IB_PATH_BY_SLID | IB_PATH_BY_DLID)
#define BY_GIDS (IB_PATH_BY_SGID | IB_PATH_BY_DGID)

enum {
    NO_RECORDS = 0x0300,
    INVALID_GID = 0x0500,
    TOO_FEW_COMPONENTS = 0x0600,
    NO_REPLY = 0xffff,
    RATE_10 = 3,
    RATE_40 = 7,
    RATE_56 = 12,
    RATE_100 = 16,
};

struct requester {
    struct rig *rig;
    uint8_t request[IB_MAD_SIZE];
    uint8_t *wanted;
    uint8_t record[IB_MAD_SIZE];
    size_t length;
};

static struct fabric *mixed_fabric(void)
{
    struct fabric *fabric = two_switches();

    FABRIC_EACH_PORT(port, fabric) {
        fabric_edit_port(fabric, port)->info.width = 4;
        fabric_edit_port(fabric, port)->info.speed =
            fabric_is_trunk(fabric, port) ? FABRIC_FDR : FABRIC_EDR;
        fabric_edit_port(fabric, port)->info.mtu_capacity =
            fabric_is_trunk(fabric, port) ? 2048 : 4096;
    }
    return fabric;
}

/* Fills in both ends, by LID and by GID; the mask decides what counts. */
static void prepare(struct requester *requester, const char *from, const char *to)
{
    struct rig *rig = requester->rig;
    uint8_t header[] = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                        UMAD_METHOD_GET};

    memset(requester->request, 0, sizeof(requester->request));
    memcpy(requester->request, header, sizeof(header));
    ib_put(requester->request, IB_MAD_ATTRIBUTE, UMAD_SA_ATTR_PATH_REC);
    requester->wanted = requester->request + IB_SA_DATA;
    ib_put(requester->wanted, IB_PATH_SLID, rig_field(rig, from, 1, IB_PORT_LID));
    ib_put(requester->wanted, IB_PATH_DLID, rig_field(rig, to, 1, IB_PORT_LID));
    ib_put(requester->wanted, IB_PATH_SGID_PREFIX, FABRIC_DEFAULT_PREFIX);
    ib_put(requester->wanted, IB_PATH_DGID_PREFIX, FABRIC_DEFAULT_PREFIX);
    ib_put(requester->wanted, IB_PATH_SGID_GUID,
           fabric_port(rig->fabric, rig_port(rig, from, 1))->guid);
    ib_put(requester->wanted, IB_PATH_DGID_GUID,
           fabric_port(rig->fabric, rig_port(rig, to, 1))->guid);
}

/* Asks from host "b", and returns the status. */
static uint64_t ask(struct requester *requester, uint64_t components)
{
    struct rig *rig = requester->rig;
    struct sim_client *client = sim_open(rig->sim, rig_port(rig, "b", 1));
    int agent = sim_register(client, &(struct sim_registration){
                                         UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, .rmpp = true});
    struct sim_address sa = {.lid = rig_field(rig, "b", 1, IB_PORT_SM_LID), .qpn = 1};

    ib_put(requester->request, IB_SA_COMPONENT_MASK, components);
    assert_int_equal(sim_send(client, agent, &sa, requester->request, IB_MAD_SIZE, 5, 0), 0);
    rig_run(rig, 10 * CS_MS);

    struct sim_message *reply = sim_receive(client);
    assert_non_null(reply);

    uint64_t status = reply->status ? NO_REPLY : ib_get(reply->mad, IB_MAD_STATUS);
    requester->length = reply->status ? 0 : reply->length - IB_SA_DATA;
    memcpy(requester->record, reply->mad + IB_SA_DATA, requester->length);
    free(reply);
    sim_close(client);
    return status;
}

static struct requester bring_up(struct fabric *fabric)
{
    struct requester requester = {.rig = rig_create(fabric, 1)};

    rig_bring_up(requester.rig, "a");
    return requester;
}

static void the_usual_clients_get_the_same_path(void **state)
{
    static const uint64_t masks[] = {BY_LIDS, BY_GIDS, 0x340c, 0x300f,
                                     0x780f,  0x3c0f,  0x2030, 0x124c};
    struct requester requester = bring_up(mixed_fabric());

    (void)state;
    for (size_t i = 0; i < CS_COUNT(masks); i++) {
        prepare(&requester, "b", "c");
        ib_put(requester.wanted, IB_PATH_PKEY, 0xffff);
        ib_put(requester.wanted, IB_PATH_SERVICE_ID, 0x1234);
        ib_put(requester.wanted, IB_PATH_QOS_CLASS, 9);
        assert_int_equal(ask(&requester, masks[i]), 0);
        /* Both GIDs and both LIDs. */
        assert_memory_equal(requester.record + 8, requester.wanted + 8, 36);
        assert_int_equal(ib_get(requester.record, IB_PATH_SERVICE_ID), masks[i] & 1 ? 0x1234 : 0);
        assert_int_equal(ib_get(requester.record, IB_PATH_PKEY), 0xffff);
        assert_int_equal(ib_get(requester.record, IB_PATH_REVERSIBLE), 1);
        assert_int_equal(ib_get(requester.record, IB_PATH_HOP_LIMIT), 0);
        assert_int_equal(requester.record[54], 0x80 | ib_mtu_code(2048));
        assert_int_equal(requester.record[55], 0x80 | RATE_56);
        assert_int_equal(requester.record[56], 0x80 | 18);
    }
    prepare(&requester, "b", "a");
    assert_int_equal(ask(&requester, BY_LIDS), 0);
    assert_int_equal(ib_get(requester.record, IB_PATH_MTU), ib_mtu_code(4096));
    assert_int_equal(ib_get(requester.record, IB_PATH_RATE), RATE_100);
    prepare(&requester, "b", "b");
    assert_int_equal(ask(&requester, BY_GIDS), 0);
    assert_int_equal(ib_get(requester.record, IB_PATH_LIFETIME), 0);
    rig_destroy(requester.rig);
}

static void selectors_lower_a_value_or_miss(void **state)
{
    enum {
        MTU = 54,
        RATE = 55,
        LIFE = 56,
        MORE = 0x00,
        LESS = 0x40,
        EXACTLY = 0x80,
        BEST = 0xc0
    };
    static const struct {
        uint8_t byte, asked, given; /* 'given' is 0 for a miss */
    } cases[] = {
        {MTU, MORE | 3, 4},
        {MTU, MORE | 4, 0},
        {MTU, LESS | 4, 3},
        {MTU, LESS | 1, 0},
        {MTU, LESS | 0, 0},
        {MTU, EXACTLY | 2, 2},
        {MTU, EXACTLY | 5, 0},
        {MTU, BEST, 4},
        {RATE, MORE | RATE_40, RATE_56},
        {RATE, MORE | RATE_56, 0},
        {RATE, EXACTLY | RATE_10, RATE_10},
        {RATE, EXACTLY | RATE_100, 0},
        {RATE, LESS | RATE_100, RATE_56},
        {RATE, LESS | 2, 0},
        {RATE, EXACTLY | 63, 0},
        {LIFE, LESS | 18, 0},
        {LIFE, LESS | 19, 18},
        {LIFE, EXACTLY | 20, 20},
        {LIFE, MORE | 18, 19},
        {LIFE, MORE | 63, 0},
    };
    struct requester requester = bring_up(mixed_fabric());

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        uint64_t both_bits = (uint64_t)IB_PATH_BY_MTU << 2 * (cases[i].byte - MTU);

        prepare(&requester, "b", "c");
        requester.wanted[cases[i].byte] = cases[i].asked;
        assert_int_equal(ask(&requester, BY_LIDS | both_bits), cases[i].given ? 0 : NO_RECORDS);
        assert_int_equal(requester.record[cases[i].byte],
                         cases[i].given ? EXACTLY | cases[i].given : cases[i].asked);
        /* One bit alone selects nothing. */
        assert_int_equal(ask(&requester, BY_LIDS | (both_bits & both_bits >> 1)), 0);
    }
    rig_destroy(requester.rig);
}

static void what_cannot_be_answered_gets_its_status(void **state)
{
    static const struct {
        ib_field field;
        uint64_t value, components, status;
    } cases[] = {
        {IB_PATH_DLID, 999, BY_LIDS, NO_RECORDS},
        {IB_PATH_DLID, 0, BY_LIDS, NO_RECORDS},
        {IB_PATH_DLID, 1, BY_LIDS | BY_GIDS, NO_RECORDS},
        {IB_PATH_DGID_GUID, 999, BY_GIDS, INVALID_GID},
        {IB_PATH_DGID_PREFIX, 0xfec0000000000009, BY_GIDS, INVALID_GID},
        {IB_PATH_PKEY, 0x8005, BY_LIDS | IB_PATH_BY_PKEY, NO_RECORDS},
        {IB_PATH_PKEY, 0, BY_LIDS | IB_PATH_BY_PKEY, NO_RECORDS},
        {IB_PATH_SL, 3, BY_LIDS | IB_PATH_BY_SL, NO_RECORDS},
        {IB_PATH_SL, 0, IB_PATH_BY_DLID, TOO_FEW_COMPONENTS},
    };
    struct requester requester = bring_up(mixed_fabric());

    (void)state;
    for (size_t i = 0; i < CS_COUNT(cases); i++) {
        prepare(&requester, "b", "c");
        ib_put(requester.wanted, cases[i].field, cases[i].value);
        assert_int_equal(ask(&requester, cases[i].components), cases[i].status);
    }
    ib_put(requester.request, IB_MAD_ATTRIBUTE, UMAD_SA_ATTR_NODE_REC);
    ib_put(requester.request, IB_MAD_METHOD, UMAD_METHOD_SET);
    assert_int_equal(ask(&requester, 0), UMAD_STATUS_ATTR_NOT_SUPPORTED);
    rig_destroy(requester.rig);
}

static void a_table_has_its_exact_length(void **state)
{
    struct requester requester = bring_up(mixed_fabric());

    (void)state;
    prepare(&requester, "b", "c");
    ib_put(requester.request, IB_MAD_METHOD, UMAD_SA_METHOD_GET_TABLE);
    assert_int_equal(ask(&requester, BY_LIDS), 0);
    assert_int_equal(requester.length, IB_PATH_RECORD_SIZE);
    ib_put(requester.wanted, IB_PATH_DLID, 999);
    assert_int_equal(ask(&requester, BY_LIDS), 0);
    assert_int_equal(requester.length, 0);
    rig_assert_sound(requester.rig);
    rig_destroy(requester.rig);
}

static void another_subnet_is_reached_through_a_router(void **state)
{
    struct fabric *fabric = mixed_fabric();

    (void)state;
    fabric_edit_node(fabric, node_named(fabric, "d"))->info.type = FABRIC_ROUTER;

    struct requester requester = bring_up(fabric);
    prepare(&requester, "b", "c");
    ib_put(requester.wanted, IB_PATH_DGID_PREFIX, 0xfec0000000000009);
    assert_int_equal(ask(&requester, BY_GIDS), 0);
    assert_int_equal(ib_get(requester.record, IB_PATH_DLID),
                     rig_field(requester.rig, "d", 1, IB_PORT_LID));
    assert_true(ib_get(requester.record, IB_PATH_HOP_LIMIT) > 1);
    rig_destroy(requester.rig);
}

static void limited_members_get_no_path_to_each_other(void **state)
{
    struct requester requester = bring_up(mixed_fabric());
    size_t count;

    (void)state;
    rig_kill(requester.rig->managers[0]);
    sim_pkeys(requester.rig->sim, rig_port(requester.rig, "b", 1), &count)[0] = FABRIC_PKEY_DEFAULT;
    sim_pkeys(requester.rig->sim, rig_port(requester.rig, "c", 1), &count)[0] = FABRIC_PKEY_DEFAULT;
    rig_await_calm(rig_start(requester.rig, "a"));
    prepare(&requester, "b", "c");
    assert_int_equal(ask(&requester, BY_LIDS), NO_RECORDS);
    prepare(&requester, "b", "d");
    ib_put(requester.wanted, IB_PATH_PKEY, 0xffff);
    assert_int_equal(ask(&requester, BY_LIDS | IB_PATH_BY_PKEY), 0);
    rig_destroy(requester.rig);
}

static void queries_are_answered_in_mid_sweep_but_not_before_the_first(void **state)
{
    struct requester requester = bring_up(mixed_fabric());

    (void)state;
    prepare(&requester, "b", "c");
    ib_put(requester.request, IB_MAD_ATTRIBUTE, UMAD_ATTR_CLASS_PORT_INFO);
    sim_slow(requester.rig->sim, rig_node(requester.rig, "d"), 200 * CS_MS);
    sm_request_sweep(requester.rig->managers[0]->sm);
    assert_int_equal(ask(&requester, 0), 0);
    assert_int_equal(ib_get(requester.record, IB_CLASS_VERSION), UMAD_SA_CLASS_VERSION);
    assert_string_equal(rig_report(requester.rig->managers[0])->stage, "discover");

    rig_kill(requester.rig->managers[0]);
    rig_start(requester.rig, "a");
    assert_int_equal(ask(&requester, 0), NO_REPLY);
    rig_destroy(requester.rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_usual_clients_get_the_same_path),
        cmocka_unit_test(selectors_lower_a_value_or_miss),
        cmocka_unit_test(what_cannot_be_answered_gets_its_status),
        cmocka_unit_test(a_table_has_its_exact_length),
        cmocka_unit_test(another_subnet_is_reached_through_a_router),
        cmocka_unit_test(limited_members_get_no_path_to_each_other),
        cmocka_unit_test(queries_are_answered_in_mid_sweep_but_not_before_the_first),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
