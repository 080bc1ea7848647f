/* The requests of srp_daemon, ibacm and Linux 6.12, and what each of them needs of the answer.
 * Component masks are given as numbers, so that they do not depend on the SA's own tables. */
#include "ib/codes.h"
#include "tests/support/registrant.h"

#define PATH UMAD_SA_ATTR_PATH_REC
#define PORT UMAD_SA_ATTR_PORT_INFO_REC
#define SERVICE_ID UINT64_C(0x0000000001061151)

/* "b" is a full member, and "c" and "d" are limited ones. */
#define STORAGE                                                                    \
    "<Groups><Group><Name>server</Name><Description>b</Description></Group>"       \
    "<Group><Name>clients</Name><Description>[cd]</Description></Group></Groups>"  \
    "<Partitions><Partition><Name>storage</Name><PKey>5</PKey><Full>server</Full>" \
    "<Limited>clients</Limited></Partition></Partitions>"

enum {
    STORAGE_PKEY = 0x8005,
    IS_DEVICE_MANAGEMENT = 1 << 19,
    SRP_DAEMON_GET_LID = 0x124c,
};

static struct rig *bring_up_family(void **state, const char *xml)
{
    return *state == &opa_omni_path ? bring_up_omni_path(xml) : bring_up(xml);
}

static uint16_t default_pkey(const struct rig *rig)
{
    return rig->family->application_pkey | FABRIC_PKEY_FULL;
}

static void clear(struct sa_client *client)
{
    memset(client->wanted, 0, sizeof(client->wanted));
}

/* None of these clients takes RMPP for anything but a table. */
static uint16_t call_for_one(struct sa_client *client, uint8_t method, uint16_t attribute,
                             uint64_t components)
{
    uint16_t status = call(client, method, attribute, components);

    assert_int_equal(client->length, IB_MAD_SIZE);
    assert_int_equal(ib_get(client->reply, IB_RMPP_FLAGS), 0);
    assert_int_equal(ib_get(client->reply, IB_MAD_ATTRIBUTE), attribute);
    assert_int_equal(ib_get(client->reply, IB_MAD_METHOD),
                     method == DELETE ? UMAD_SA_METHOD_DELETE_RESP : UMAD_METHOD_GET_RESP);
    return status;
}

static void name_gids(struct sa_client *client, uint64_t from, uint64_t to)
{
    clear(client);
    ib_put(client->wanted, IB_PATH_SGID_PREFIX, FABRIC_DEFAULT_PREFIX);
    ib_put(client->wanted, IB_PATH_SGID_GUID, from);
    ib_put(client->wanted, IB_PATH_DGID_PREFIX, FABRIC_DEFAULT_PREFIX);
    ib_put(client->wanted, IB_PATH_DGID_GUID, to);
}

/* What an address handle and a CM request are made from. */
static void assert_path(const struct sa_client *client, const char *from, const char *to,
                        uint16_t pkey)
{
    const uint8_t *path = client->records;

    assert_int_equal(ib_get(path, IB_PATH_SLID), lid_of(client->rig, from));
    assert_int_equal(ib_get(path, IB_PATH_DLID), lid_of(client->rig, to));
    assert_int_equal(ib_get(path, IB_PATH_SGID_PREFIX), FABRIC_DEFAULT_PREFIX);
    assert_int_equal(ib_get(path, IB_PATH_DGID_PREFIX), FABRIC_DEFAULT_PREFIX);
    assert_int_equal(ib_get(path, IB_PATH_SGID_GUID), guid_of(client->rig, from));
    assert_int_equal(ib_get(path, IB_PATH_DGID_GUID), guid_of(client->rig, to));
    assert_int_equal(ib_get(path, IB_PATH_PKEY), pkey);
    assert_true(ib_get(path, IB_PATH_REVERSIBLE));
    assert_int_equal(ib_get(path, IB_PATH_HOP_LIMIT), 0);
    assert_int_not_equal(ib_get(path, IB_PATH_MTU), 0);
    assert_int_not_equal(ib_rate_mbps(ib_get(path, IB_PATH_RATE)), 0);
    assert_int_equal(ib_get(path, IB_PATH_LIFETIME),
                     strcmp(from, to) == 0 ? 0 : client->rig->config.subnet_timeout);
}

/* ---- srp_daemon, which looks at no status ---- */

/* As loading or unloading ib_srpt does. */
static void set_target(struct rig *rig, const char *node, bool is_target)
{
    uint64_t others = rig_field(rig, node, 1, IB_PORT_CAPABILITIES) & ~IS_DEVICE_MANAGEMENT;

    rig_plant(rig, node, 1, IB_PORT_CAPABILITIES, others | (is_target ? IS_DEVICE_MANAGEMENT : 0));
    sim_trap_storm(rig->sim, rig_port(rig, node, 1), UMAD_SM_LOCAL_CHANGES_TRAP, 1, CS_MS);
}

/* get_lid() */
static uint16_t srp_get_lid(struct sa_client *client, uint64_t guid)
{
    name_gids(client, guid, guid);
    ib_put(client->wanted, IB_PATH_COUNT, 1);
    ib_put(client->wanted, SA_PATH_RAW, true);
    call_for_one(client, GET, PATH, SRP_DAEMON_GET_LID);
    return ib_get(client->reply + IB_SA_DATA, IB_PATH_DLID);
}

static const uint8_t *srp_get_by_lid(struct sa_client *client, uint16_t attribute, uint16_t lid)
{
    clear(client);
    ib_put(client->wanted, SA_RECORD_LID, lid);
    call_for_one(client, GET, attribute, 1);
    return client->reply + IB_SA_DATA + SA_ATTRIBUTE_AT;
}

/* get_node() */
static uint64_t srp_get_guid(struct sa_client *client, uint16_t lid)
{
    return ib_get(srp_get_by_lid(client, UMAD_SA_ATTR_NODE_REC, lid), IB_NODE_PORT_GUID);
}

/* get_port_info() */
static bool srp_is_target(struct sa_client *client, uint16_t lid)
{
    const uint8_t *info = srp_get_by_lid(client, PORT, lid);

    return ib_get(info, IB_PORT_CAPABILITIES) & IS_DEVICE_MANAGEMENT &&
           ib_get(info, IB_PORT_PREFIX) == FABRIC_DEFAULT_PREFIX;
}

/* It counts from the end of the RMPP header, not of the SA's. */
static size_t srp_count(struct sa_client *client, uint16_t attribute, uint64_t components)
{
    client->names_rmpp = true;
    call(client, GET_TABLE, attribute, components);
    client->names_rmpp = false;

    size_t size = ib_get(client->reply, IB_SA_ATTRIBUTE_OFFSET) * 8;
    return size ? (client->length - 36) / size : 0;
}

/* do_dm_port_list() */
static size_t srp_count_targets(struct sa_client *client)
{
    clear(client);
    ib_put(client->wanted + SA_ATTRIBUTE_AT, IB_PORT_CAPABILITIES, IS_DEVICE_MANAGEMENT);
    client->modifier = UINT32_C(1) << 31;

    size_t count = srp_count(client, PORT, 1 << 7);
    client->modifier = 0;
    return count;
}

/* register_to_traps(). Only a cancellation names the queue pair. The daemon sends with the P_Key at
 * index 0. */
static void srp_register(struct sa_client *client, bool subscribes)
{
    static const struct {
        uint16_t trap, type, producer;
    } traps[] = {{64, 3, 4}, {144, 4, 1}};

    client->pkey_index = 0;
    for (size_t i = 0; i < CS_COUNT(traps); i++) {
        clear(client);
        ib_put(client->wanted, SA_INFORM_FIRST_LID, ANY);
        ib_put(client->wanted, SA_INFORM_GENERIC, true);
        ib_put(client->wanted, SA_INFORM_SUBSCRIBE, subscribes);
        ib_put(client->wanted, SA_INFORM_TYPE, traps[i].type);
        ib_put(client->wanted, SA_INFORM_TRAP, traps[i].trap);
        ib_put(client->wanted, SA_INFORM_PRODUCER, traps[i].producer);
        ib_put(client->wanted, SA_INFORM_QP, subscribes ? 0 : SA_CLIENT_QP);
        assert_int_equal(
            call_for_one(client, SET, UMAD_ATTR_INFORM_INFO, subscribes ? 0x10f2 : 0x11f2), 0);
    }
}

/* check_sm_cap(), do_dm_port_list() and do_full_port_list() */
static void srp_daemon_lists_the_targets(void **state)
{
    struct rig *rig = bring_up_family(state, "");
    struct sa_client b = sa_client_on(rig, "b");

    assert_int_equal(call_for_one(&b, GET, UMAD_ATTR_CLASS_PORT_INFO, 0), 0);
    assert_true(ib_get(b.records, IB_CLASS_CAPABILITIES) & 1 << 13);
    assert_int_equal(srp_count_targets(&b), 0);
    set_target(rig, "c", true);
    set_target(rig, "d", true);
    rig_run(rig, 2 * CS_SECOND);
    assert_int_equal(srp_count_targets(&b), 2);

    uint16_t first = ib_get(b.records, SA_RECORD_LID);
    uint16_t second = ib_get(b.records + b.size, SA_RECORD_LID);
    assert_int_equal(ib_get(b.records + SA_ATTRIBUTE_AT, IB_PORT_PREFIX), FABRIC_DEFAULT_PREFIX);
    assert_int_equal(srp_get_guid(&b, first) ^ srp_get_guid(&b, second),
                     guid_of(rig, "c") ^ guid_of(rig, "d"));
    assert_false(srp_is_target(&b, lid_of(rig, "a")));
    assert_false(srp_is_target(&b, lid_of(rig, "left")));
    clear(&b);
    assert_int_equal(srp_count(&b, UMAD_SA_ATTR_NODE_REC, 0), 6);
    rig_destroy(rig);
}

/* get_shared_pkeys() asks with each P_Key as its table has it, and looks the answer up there. */
static void srp_daemon_learns_the_shared_partitions(void **state)
{
    struct rig *rig = bring_up_family(state, STORAGE);
    struct sa_client c = sa_client_on(rig, "c");
    const uint16_t limited = STORAGE_PKEY & FABRIC_PKEY_BASE;

    ib_put(c.wanted, IB_PATH_SLID, lid_of(rig, "c"));
    ib_put(c.wanted, IB_PATH_DLID, lid_of(rig, "b"));
    ib_put(c.wanted, IB_PATH_PKEY, limited);
    assert_int_equal(call_for_one(&c, GET, PATH, 0x2030), 0);
    assert_path(&c, "c", "b", limited);
    ib_put(c.wanted, IB_PATH_DLID, lid_of(rig, "d"));
    assert_int_equal(call_for_one(&c, GET, PATH, 0x2030), CALL_NO_RECORDS);
    rig_destroy(rig);
}

/* get_trap_notices() on trap 64, then get_lid() and handle_port() */
static void srp_daemon_finds_a_target_that_comes_into_service(void **state)
{
    struct rig *rig = bring_up_family(state, "");
    struct sa_client b = sa_client_on(rig, "b");
    uint8_t notice[SA_TRAP_SIZE];

    set_target(rig, "c", true);
    rig_run(rig, 2 * CS_SECOND);
    rig_unplug(rig, rig_node(rig, "c"), true);
    rig_run(rig, 2 * CS_SECOND);
    srp_register(&b, true);
    rig_unplug(rig, rig_node(rig, "c"), false);
    assert_true(take_report(&b, 20 * CS_SECOND, notice));
    assert_int_equal(ib_get(notice, IB_NOTICE_TRAP), 64);

    uint16_t lid = srp_get_lid(&b, ib_get(notice + SA_NOTICE_SUBJECT_AT, SA_GID_GUID));
    assert_int_equal(lid, lid_of(rig, "c"));
    assert_true(srp_is_target(&b, lid));
    rig_destroy(rig);
}

/* Returns the capabilities that the next Report announces for the node. */
static uint32_t take_change(struct sa_client *client, const char *node, cs_time patience)
{
    uint8_t notice[SA_TRAP_SIZE];

    assert_true(take_report(client, patience, notice));
    assert_int_equal(ib_get(notice, IB_NOTICE_TRAP), 144);
    assert_int_equal(ib_get(notice, IB_TRAP144_LID), lid_of(client->rig, node));
    return ib_get(notice, IB_TRAP144_CAPABILITIES);
}

/* get_trap_notices() on trap 144, then get_node() and handle_port(), which does not try again */
static void srp_daemon_finds_a_port_that_becomes_a_target(void **state)
{
    struct rig *rig = bring_up_family(state, "");
    struct sa_client b = sa_client_on(rig, "b");

    srp_register(&b, true);
    sim_slow(rig->sim, rig_node(rig, "c"), 20 * CS_MS);
    for (unsigned round = 1; round <= 3; round++) {
        bool is_target = round % 2;

        set_target(rig, "c", is_target);
        assert_int_equal(!!(take_change(&b, "c", 2 * CS_SECOND) & IS_DEVICE_MANAGEMENT), is_target);
        assert_int_equal(srp_get_guid(&b, lid_of(rig, "c")), guid_of(rig, "c"));
        assert_int_equal(srp_is_target(&b, lid_of(rig, "c")), is_target);
    }
    rig_destroy(rig);
}

static void a_change_that_no_sweep_sees_is_still_reported_in_order(void **state)
{
    struct rig *rig = bring_up("");
    struct sa_client b = sa_client_on(rig, "b");
    uint8_t notice[SA_TRAP_SIZE];

    (void)state;
    srp_register(&b, true);
    sim_options(rig->sim)->traps_repeat = false;
    sim_slow(rig->sim, rig_node(rig, "c"), 20 * CS_MS);
    set_target(rig, "c", true);
    rig_run(rig, CS_MS);
    set_target(rig, "c", false);
    assert_true(take_change(&b, "c", CS_SECOND) & IS_DEVICE_MANAGEMENT);
    assert_false(take_change(&b, "c", CS_SECOND) & IS_DEVICE_MANAGEMENT);
    rig_run(rig, 2 * CS_SECOND);

    /* This time the port goes back without a trap. */
    uint64_t before = rig_field(rig, "c", 1, IB_PORT_CAPABILITIES);
    set_target(rig, "c", true);
    rig_run(rig, CS_MS / 1000);
    rig_plant(rig, "c", 1, IB_PORT_CAPABILITIES, before);
    assert_false(take_report(&b, 9 * CS_SECOND, notice));
    assert_true(take_change(&b, "c", 2 * CS_SECOND) & IS_DEVICE_MANAGEMENT);
    rig_destroy(rig);
}

/* As with OpenSM, RawTraffic makes the P_Key count for nothing, and opens no other door. */
static void a_raw_path_needs_some_shared_partition(void **state)
{
    struct rig *rig = bring_up(TENANTS);
    struct sa_client b = sa_client_on(rig, "b");

    (void)state;
    assert_int_equal(srp_get_lid(&b, guid_of(rig, "c")), lid_of(rig, "c"));
    name_gids(&b, guid_of(rig, "b"), guid_of(rig, "c"));
    ib_put(b.wanted, IB_PATH_PKEY, 0x8077);
    assert_int_equal(call(&b, GET, PATH, SRP_DAEMON_GET_LID | IB_PATH_BY_PKEY), CALL_NO_RECORDS);
    ib_put(b.wanted, SA_PATH_RAW, true);
    assert_int_equal(call(&b, GET, PATH, SRP_DAEMON_GET_LID | IB_PATH_BY_PKEY), 0);
    assert_path(&b, "b", "c", 0x8001);
    assert_int_equal(srp_get_lid(&b, guid_of(rig, "d")), 0);
    rig_destroy(rig);
}

/* Each rescan calls register_to_traps() again, and the daemon cancels as it exits. */
static void srp_daemon_gets_each_report_once_until_it_cancels(void **state)
{
    struct rig *rig = bring_up_family(state, "");
    struct sa_client b = sa_client_on(rig, "b");
    uint8_t notice[SA_TRAP_SIZE];

    srp_register(&b, true);
    srp_register(&b, true);
    set_target(rig, "c", true);
    assert_true(take_report(&b, CS_SECOND, notice));
    assert_false(take_report(&b, 2 * CS_SECOND, notice));
    srp_register(&b, false);
    set_target(rig, "d", true);
    assert_false(take_report(&b, 2 * CS_SECOND, notice));
    rig_destroy(rig);
}

/* ---- Paths of the kernel ---- */

/* Each function asks with the full member's P_Key, also on a limited member. */
static void the_kernel_gets_its_paths(void **state)
{
    static const uint64_t masks[] = {
        0x340c, /* IPoIB's path_rec_start() */
        0x780f, /* cma_query_ib_route(), for IPv4 */
        0x3c0f, /* the same, for IPv6 and AF_IB */
        0x300f, /* srp_ib_lookup_path() */
    };
    static const char *const pairs[][2] = {{"c", "b"}, {"b", "c"}, {"c", "c"}};
    struct rig *rig = bring_up_family(state, STORAGE "<Subnet><Lmc>2</Lmc></Subnet>");
    struct sa_client clients[] = {sa_client_on(rig, "b"), sa_client_on(rig, "c")};

    for (size_t i = 0; i < CS_COUNT(masks) * CS_COUNT(pairs); i++) {
        const char *const *pair = pairs[i % CS_COUNT(pairs)];
        struct sa_client *client = &clients[*pair[0] - 'b'];
        uint64_t mask = masks[i / CS_COUNT(pairs)];

        /* SRP reconnects with the last answer still in the fields that it does not name. */
        name_gids(client, guid_of(rig, pair[0]), guid_of(rig, pair[1]));
        memset(client->wanted + 40, 0xa5, IB_PATH_RECORD_SIZE - 40);
        ib_put(client->wanted, IB_PATH_SERVICE_ID, SERVICE_ID);
        ib_put(client->wanted, IB_PATH_COUNT, 1);
        ib_put(client->wanted, IB_PATH_PKEY, STORAGE_PKEY);
        assert_int_equal(call_for_one(client, GET, PATH, mask), 0);
        assert_path(client, pair[0], pair[1], STORAGE_PKEY);
        assert_int_equal(ib_get(client->records, IB_PATH_SL), 0);
        assert_int_equal(ib_get(client->records, IB_PATH_FLOW_LABEL), 0);
        assert_int_equal(ib_get(client->records, IB_PATH_SERVICE_ID), mask & 1 ? SERVICE_ID : 0);
        assert_int_equal(ib_get(client->records, IB_PATH_TRAFFIC_CLASS), mask & 0x400 ? 0xa5 : 0);
    }
    rig_destroy(rig);
}

/* ib_sa_classport_info_rec_query(), which on Omni-Path asks in that family's format */
static void the_kernel_learns_what_the_sa_can_do(void **state)
{
    struct rig *rig = bring_up_family(state, "");
    struct sa_client b =
        *state == &opa_omni_path ? sa_client_in_opa_format_on(rig, "b") : sa_client_on(rig, "b");
    const uint32_t send_only_full_member = 1 << 12;
    const uint32_t omni_path_paths = 1 << 26;

    assert_int_equal(call_for_one(&b, GET, UMAD_ATTR_CLASS_PORT_INFO, 0), 0);
    assert_int_equal(ib_get(b.records, IB_BYTES(4, 4)) >> 5 &
                         (send_only_full_member | omni_path_paths),
                     send_only_full_member);
    rig_destroy(rig);
}

/* ---- Joins of the kernel ---- */

static uint64_t mgid_in(uint16_t signature, uint16_t pkey)
{
    return UINT64_C(0xff12) << 48 | (uint64_t)signature << 32 | (uint64_t)pkey << 16;
}

/* cmp_rec() in multicast.c holds a host's further joins against the answer to its first, and fails
 * them if a field that they name differs. */
static void assert_joins(struct sa_client *client, uint64_t components)
{
    static const struct {
        unsigned component;
        ib_field field;
    } fields[] = {
        {1, SA_MEMBER_PREFIX},     {1, SA_MEMBER_GUID},          {2, SA_MEMBER_QKEY},
        {5, SA_MEMBER_MTU},        {6, SA_MEMBER_TRAFFIC_CLASS}, {7, SA_MEMBER_PKEY},
        {9, SA_MEMBER_RATE},       {12, SA_MEMBER_SL},           {13, SA_MEMBER_FLOW_LABEL},
        {14, SA_MEMBER_HOP_LIMIT}, {15, SA_MEMBER_SCOPE},        {16, SA_MEMBER_JOIN_STATE},
    };

    assert_int_equal(call_for_one(client, SET, MEMBER, components), 0);
    for (size_t i = 0; i < CS_COUNT(fields); i++) {
        if (components >> fields[i].component & 1)
            assert_int_equal(ib_get(client->records, fields[i].field),
                             ib_get(client->wanted, fields[i].field));
    }
    if (client->wanted[0])
        assert_memory_equal(client->records, client->wanted, SA_GID_SIZE);
    assert_in_range(ib_get(client->records, SA_MEMBER_MLID), SA_FIRST_MLID, 0xfffe);
    assert_int_not_equal(ib_get(client->records, SA_MEMBER_MTU), 0);
    assert_int_not_equal(ib_rate_mbps(ib_get(client->records, SA_MEMBER_RATE)), 0);
}

/* ipoib_mcast_join() for the broadcast group. Other joins start from its record, MLID and all. */
static void name_beside_broadcast(struct sa_client *client, uint64_t high, uint64_t low,
                                  unsigned join_state)
{
    name_group(client, mgid_in(SA_SIGNATURE_IPV4, STORAGE_PKEY), BROADCAST, FULL);
    ib_put(client->wanted, IB_BYTES(38, 1), 0);
    ib_put(client->wanted, IB_BYTES(42, 2), 0);
    assert_joins(client, AS_BROADCAST_JOIN);
    memcpy(client->wanted, client->records, SA_MEMBER_SIZE);
    ib_put(client->wanted, SA_GID_PREFIX, high);
    ib_put(client->wanted, SA_GID_GUID, low);
    ib_put(client->wanted, SA_MEMBER_JOIN_STATE, join_state);
}

/* send_leave() gives the last answer back. */
static void assert_leaves(struct sa_client *client)
{
    memcpy(client->wanted, client->records, SA_MEMBER_SIZE);
    assert_int_equal(call_for_one(client, DELETE, MEMBER, AS_LEAVE), 0);
    assert_int_equal(ib_get(client->records, SA_MEMBER_JOIN_STATE), 0);
}

static void the_kernel_creates_joins_and_leaves_groups(void **state)
{
    static const struct {
        uint16_t signature; /* 0: the SA is to choose the MGID */
        uint64_t low;
        uint64_t components;
        uint32_t qkey; /* 0: the broadcast group's */
        unsigned creator_state;
    } joins[] = {
        /* ipoib_mcast_join(), and cma_join_ib_multicast() in IPoIB's port space */
        {0x401b, 1, AS_IPOIB_JOIN, 0, FULL},
        {0x401b, 2, AS_IPOIB_JOIN, 0, FULL_SENDER},
        {0x601b, SOLICITED | 7, AS_IPOIB_JOIN, 0, FULL_SENDER},
        /* cma_join_ib_multicast() in UDP's */
        {0x4001, 1, 0x130c7, 0x01234567, FULL},
        {0x6001, 1, 0x130c7, 0x01234567, FULL_SENDER},
        {0, 0, 0x130c7, 0x01234567, FULL},
    };
    struct rig *rig = bring_up_family(state, STORAGE);
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");

    for (size_t i = 0; i < CS_COUNT(joins); i++) {
        name_beside_broadcast(&c,
                              joins[i].signature ? mgid_in(joins[i].signature, STORAGE_PKEY) : 0,
                              joins[i].low, joins[i].creator_state);
        if (joins[i].qkey)
            ib_put(c.wanted, SA_MEMBER_QKEY, joins[i].qkey);
        assert_joins(&c, joins[i].components);
        assert_int_not_equal(ib_get(c.records, SA_MEMBER_MLID), ib_get(c.wanted, SA_MEMBER_MLID));
        /* cma_set_mgid() knows the SA's own MGIDs by this. */
        if (!joins[i].signature)
            assert_int_equal(ib_get(c.records, IB_BYTES(0, 4)) & 0xfff0ffff, 0xff10a01b);

        name_beside_broadcast(&b, ib_get(c.records, SA_GID_PREFIX), ib_get(c.records, SA_GID_GUID),
                              FULL);
        ib_put(b.wanted, SA_MEMBER_QKEY, ib_get(c.wanted, SA_MEMBER_QKEY));
        assert_joins(&b, joins[i].components);
        assert_int_equal(ib_get(b.records, SA_MEMBER_MLID), ib_get(c.records, SA_MEMBER_MLID));
        assert_leaves(&c);
        assert_leaves(&b);
    }
    rig_destroy(rig);
}

/* ---- mlx4, on behalf of its virtual functions ---- */

/* send_leave_to_wire(). The work handler keeps the answer as the group's record. */
static void mlx4_leaves_one_join_state_at_a_time(void **state)
{
    struct rig *rig = bring_up(STORAGE);
    struct sa_client b = sa_client_on(rig, "b");
    uint8_t expected[SA_MEMBER_SIZE];

    (void)state;
    name_beside_broadcast(&b, mgid_in(SA_SIGNATURE_IPV4, STORAGE_PKEY), 1, FULL | FULL_SENDER);
    assert_joins(&b, AS_IPOIB_JOIN);
    memcpy(expected, b.records, sizeof(expected));
    ib_put(expected, SA_MEMBER_JOIN_STATE, FULL_SENDER);
    memcpy(b.wanted, b.records, SA_MEMBER_SIZE);
    ib_put(b.wanted, SA_MEMBER_SCOPE, 0);
    ib_put(b.wanted, SA_MEMBER_JOIN_STATE, FULL);
    b.attribute_offset = 7;
    assert_int_equal(call_for_one(&b, DELETE, MEMBER, AS_LEAVE), 0);
    assert_memory_equal(b.records, expected, sizeof(expected));
    assert_leaves(&b);
    rig_destroy(rig);
}

static ib_field alias_at(unsigned slot)
{
    return IB_BYTES(SA_BLOCK_AT + 8 * slot, 8);
}

/* set_guid_rec(): slots that are free, or to be deleted, hold all ones. */
static void mlx4_call(struct sa_client *client, uint8_t method, unsigned block, unsigned slot,
                      uint64_t guid)
{
    clear(client);
    memset(client->wanted + SA_BLOCK_AT, UINT8_MAX, 64);
    ib_put(client->wanted, SA_RECORD_LID,
           ib_get(sim_port_info(client->rig->sim, client->port), IB_PORT_LID));
    ib_put(client->wanted, SA_ALIAS_BLOCK, block);
    ib_put(client->wanted, alias_at(slot), guid);
    assert_int_equal(call_for_one(client, method, ALIASES, 3 | 1U << (4 + slot)), 0);
    assert_int_equal(ib_get(client->records, SA_ALIAS_BLOCK), block);
}

/* aliasguid_query_handler() takes 0 for a refusal, and passes the whole block on to the guests. */
static void mlx4_gets_and_withdraws_aliases(void **state)
{
    struct rig *rig = bring_up("");
    struct sa_client b = sa_client_on(rig, "b");
    struct sa_client c = sa_client_on(rig, "c");

    (void)state;
    mlx4_call(&b, SET, 1, 0, 0);

    uint64_t assigned = ib_get(b.records, alias_at(0));
    assert_in_range(assigned, 1, UINT64_MAX - 1);
    mlx4_call(&b, SET, 1, 7, 0x77);
    assert_int_equal(ib_get(b.records, alias_at(0)), assigned);
    assert_int_equal(ib_get(b.records, alias_at(1)), 0);
    assert_int_equal(ib_get(b.records, alias_at(7)), 0x77);
    /* It asks for what it has after each ClientReregister. */
    mlx4_call(&b, SET, 1, 0, assigned);
    assert_int_equal(ib_get(b.records, alias_at(0)), assigned);
    assert_int_equal(srp_get_lid(&c, assigned), lid_of(rig, "b"));

    /* A guest moves to another host. */
    mlx4_call(&c, SET, 0, 1, 0x77);
    assert_int_equal(ib_get(c.records, alias_at(1)), 0);
    mlx4_call(&b, DELETE, 1, 7, UINT64_MAX);
    assert_int_equal(ib_get(b.records, alias_at(7)), 0);
    mlx4_call(&c, SET, 0, 1, 0x77);
    assert_int_equal(ib_get(c.records, alias_at(0)), guid_of(rig, "c"));
    assert_int_equal(ib_get(c.records, alias_at(1)), 0x77);
    rig_destroy(rig);
}

/* mlx4_ib_mcg_demux_handler() finds the request that an answer belongs to by the MGID in it, also
 * when it is a refusal. srp_daemon would take a refused table's padding for records. */
static void a_refusal_repeats_the_request_and_holds_no_table(void **state)
{
    static const struct {
        uint8_t method;
        uint16_t attribute;
        uint64_t components;
    } requests[] = {
        {SET, MEMBER, AS_BROADCAST_JOIN}, {DELETE, MEMBER, AS_LEAVE}, {GET, MEMBER, 1},
        {GET, UMAD_SA_ATTR_NODE_REC, 0},  {GET, PATH, 0x340c},        {SET, ALIASES, 0x23},
    };
    struct rig *rig = bring_up_family(state, "");
    struct sa_client b = sa_client_on(rig, "b");

    b.key = SA_TRUSTED_KEY;
    name_group(&b, mgid_in(SA_SIGNATURE_IPV4, default_pkey(rig)), 7, FULL);
    for (size_t i = 0; i < CS_COUNT(requests); i++) {
        assert_int_not_equal(
            call_for_one(&b, requests[i].method, requests[i].attribute, requests[i].components), 0);
        assert_memory_equal(b.reply + IB_SA_DATA, b.wanted, sizeof(b.wanted));
        assert_int_equal(ib_get(b.reply, IB_SA_KEY), 0);
    }
    assert_int_equal(srp_count(&b, UMAD_ATTR_CLASS_PORT_INFO, 0), 0);
    assert_int_not_equal(ib_get(b.reply, IB_MAD_STATUS), 0);
    rig_destroy(rig);
}

/* ---- ibacm, which also asks for librdmacm ---- */

/* acmp_init_join(), with each P_Key as the port's table has it, and acmp_process_join_resp() */
static void ibacm_joins_its_group_as_a_full_or_limited_member(void **state)
{
    struct rig *rig = bring_up_family(state, STORAGE);
    struct sa_client clients[] = {sa_client_on(rig, "c"), sa_client_on(rig, "b"),
                                  sa_client_on(rig, "d")};

    for (struct sa_client *client = clients; client < clients + CS_COUNT(clients); client++) {
        name_group(client, UINT64_C(0xff15400180050003), UINT64_C(4) << 56, FULL);
        ib_put(client->wanted, SA_MEMBER_QKEY, 0x80010000);
        ib_put(client->wanted, SA_MEMBER_SCOPE, 5);
        ib_put(client->wanted, IB_BYTES(43, 1), 0);
        if (client != &clients[1])
            ib_put(client->wanted, SA_MEMBER_PKEY, STORAGE_PKEY & FABRIC_PKEY_BASE);
        assert_int_equal(call_for_one(client, SET, MEMBER, 0x1b3f7), 0);
        assert_memory_equal(client->records, client->wanted, (size_t)2 * SA_GID_SIZE);
        assert_int_equal(ib_get(client->records, SA_MEMBER_PKEY) | FABRIC_PKEY_FULL, STORAGE_PKEY);
        assert_int_equal(ib_get(client->records, SA_MEMBER_RATE), 3);
        assert_int_equal(ib_get(client->records, SA_MEMBER_MLID),
                         ib_get(clients[0].records, SA_MEMBER_MLID));
    }
    rig_destroy(rig);
}

/* acm_path_comp_mask() names each field that is not 0, but for NumbPath. */
static uint16_t ibacm_ask(struct sa_client *client)
{
    static const struct {
        uint64_t components;
        ib_field field;
    } fields[] = {
        {3, IB_PATH_SERVICE_ID},
        {1 << 2, IB_PATH_DGID_GUID},
        {1 << 3, IB_PATH_SGID_GUID},
        {1 << 4, IB_PATH_DLID},
        {1 << 5, IB_PATH_SLID},
        {1 << 8, IB_PATH_FLOW_LABEL},
        {1 << 9, IB_PATH_HOP_LIMIT},
        {1 << 10, IB_PATH_TRAFFIC_CLASS},
        {1 << 11, IB_PATH_REVERSIBLE},
        {1 << 13, IB_PATH_PKEY},
        {1 << 14, IB_PATH_QOS_CLASS},
        {1 << 15, IB_PATH_SL},
        {1 << 16, IB_PATH_MTU_SELECTOR},
        {1 << 17, IB_PATH_MTU},
        {1 << 18, IB_PATH_RATE_SELECTOR},
        {1 << 19, IB_PATH_RATE},
        {1 << 20, IB_PATH_LIFETIME_SELECTOR},
        {1 << 21, IB_PATH_LIFETIME},
    };
    uint64_t components = 0;

    for (size_t i = 0; i < CS_COUNT(fields); i++)
        components |= ib_get(client->wanted, fields[i].field) ? fields[i].components : 0;
    return call_for_one(client, GET, PATH, components);
}

/* acmp_resolve_path_sa(). When the route has timed out, and for `ib_acme -v`, the query is the
 * whole of the last answer. */
static void ibacm_resolves_a_path_and_gets_the_same_again(void **state)
{
    static const char *const hosts[] = {"b", "c", "d"};
    struct rig *rig = bring_up_family(state, "<Subnet><Lmc>1</Lmc></Subnet><QoS><Class>"
                                             "<Name>x</Name><SL>2</SL>"
                                             "<Partition>default</Partition></Class></QoS>");
    struct sa_client b = sa_client_on(rig, "b");

    assert_true(sim_narrow(rig->sim, rig_port(rig, "d", 1), 1));
    rig_run(rig, 15 * CS_SECOND);
    for (size_t i = 0; i < 2 * CS_COUNT(hosts); i++) {
        const char *to = hosts[i / 2];

        name_gids(&b, guid_of(rig, "b"), guid_of(rig, to));
        if (i % 2) {
            memset(b.wanted + SA_PATH_DGID_AT, 0, SA_GID_SIZE);
            ib_put(b.wanted, IB_PATH_DLID, lid_of(rig, to));
        }
        ib_put(b.wanted, IB_PATH_SLID, lid_of(rig, "b"));
        ib_put(b.wanted, IB_PATH_PKEY, default_pkey(rig));
        assert_int_equal(ibacm_ask(&b), 0);
        assert_path(&b, "b", to, default_pkey(rig));
        assert_int_equal(ib_get(b.records, IB_PATH_SL), 2);
        memcpy(b.wanted, b.records, IB_PATH_RECORD_SIZE);
        assert_int_equal(ibacm_ask(&b), 0);
        assert_memory_equal(b.records, b.wanted, IB_PATH_RECORD_SIZE);
    }

    /* acmp_dest_sa_resp() looks only at the upper byte of the status. */
    name_gids(&b, guid_of(rig, "b"), 0x77);
    assert_int_not_equal(ibacm_ask(&b) >> 8, 0);
    rig_destroy(rig);
}

#define IN_BOTH_FAMILIES(test)                                          \
    {#test, test, NULL, NULL, (void *)&ib_infiniband},                  \
    {                                                                   \
#test "_on_omni_path", test, NULL, NULL, (void *)&opa_omni_path \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_FAMILIES(srp_daemon_lists_the_targets),
        IN_BOTH_FAMILIES(srp_daemon_learns_the_shared_partitions),
        IN_BOTH_FAMILIES(srp_daemon_finds_a_target_that_comes_into_service),
        IN_BOTH_FAMILIES(srp_daemon_finds_a_port_that_becomes_a_target),
        cmocka_unit_test(a_change_that_no_sweep_sees_is_still_reported_in_order),
        cmocka_unit_test(a_raw_path_needs_some_shared_partition),
        IN_BOTH_FAMILIES(srp_daemon_gets_each_report_once_until_it_cancels),
        IN_BOTH_FAMILIES(the_kernel_gets_its_paths),
        IN_BOTH_FAMILIES(the_kernel_learns_what_the_sa_can_do),
        IN_BOTH_FAMILIES(the_kernel_creates_joins_and_leaves_groups),
        cmocka_unit_test(mlx4_leaves_one_join_state_at_a_time),
        cmocka_unit_test(mlx4_gets_and_withdraws_aliases),
        IN_BOTH_FAMILIES(a_refusal_repeats_the_request_and_holds_no_table),
        IN_BOTH_FAMILIES(ibacm_joins_its_group_as_a_full_or_limited_member),
        IN_BOTH_FAMILIES(ibacm_resolves_a_path_and_gets_the_same_again),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
