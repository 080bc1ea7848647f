/* The SA, on snapshots of a small fabric of either family. An input is a row of acts: requests in
 * any format from any port, traps, reloads, changes of the fabric and passing time. */
#include "sa/opa/wire.h"
#include "sa/records/query.h"
#include "sa/registry/journal.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/stage.h"

enum act {
    REQUEST,
    TRAP,
    WAIT,
    RELOAD,
    SNAPSHOT,
    ACTS,
};

enum {
    MOST_ACTS = 64,
    CONFIGS = 3,
    SNAPSHOTS = 3, /* whole; with a host gone; none */
    LIDS = 16,
    WITH_GRH = 0x80,
    OTHER_KEY = 0x5ec2e7,
};

struct world {
    const struct ib_family *family;
    struct fabric *snapshots[SNAPSHOTS];
};

struct worlds {
    struct config configs[CONFIGS];
    struct world of[FUZZ_FAMILIES];
};

static struct world make_world(unsigned family, struct config *config)
{
    struct rig *rig = fuzz_stage(family);

    config_release(&rig->config);
    rig->config = config_share(config);

    struct manager *manager = rig_bring_up(rig, "a");
    struct world world = {.family = mai_family(manager->env.mai)};
    sim_start_hosts(rig->sim);
    rig_run(rig, 3 * CS_SECOND);
    world.snapshots[0] = fabric_snapshot_slot_get(manager->env.served);
    rig_unplug(rig, rig_node(rig, "c"), true);
    rig_run(rig, 3 * CS_SECOND);
    world.snapshots[1] = fabric_snapshot_slot_get(manager->env.served);
    rig_destroy(rig);
    return world;
}

/* Made once, and never changed. */
static const struct worlds *worlds(void)
{
    static struct worlds made;

    if (made.of[0].family)
        return &made;
    made.configs[0] = config_of(TENANTS);
    made.configs[1] = config_of("<SA><MaxGroups>2</MaxGroups><MaxServices>1</MaxServices>"
                                "<MaxSubscriptions>1</MaxSubscriptions></SA>");
    made.configs[2] =
        config_of(TENANTS "<QoS><Class><Name>x</Name><SL>2</SL><Partition>red</Partition>"
                          "<ServiceId>1-9</ServiceId><Mgid>ff12:601b::/32</Mgid></Class></QoS>");
    made.configs[2].secrets.sa_key = OTHER_KEY;
    for (unsigned family = 0; family < FUZZ_FAMILIES; family++)
        made.of[family] = make_world(family, &made.configs[0]);
    return &made;
}

static bool check_sent(void *context, const struct ib_address *to, const uint8_t *mad,
                       size_t length, cs_time wait)
{
    size_t stride = ib_get(mad, IB_SA_ATTRIBUTE_OFFSET) * SA_RECORD_ALIGNMENT;
    bool is_reply = ib_get(mad, IB_MAD_METHOD) & UMAD_METHOD_RESP_MASK;

    (void)context;
    free(cs_copy(mad, length, 1));
    FUZZ_REQUIRE(to->lid && is_reply == !wait);
    if (ib_get(mad, IB_RMPP_FLAGS) & UMAD_RMPP_FLAG_ACTIVE)
        FUZZ_REQUIRE(length >= IB_SA_DATA && stride && (length - IB_SA_DATA) % stride == 0);
    else if (ib_get(mad, IB_MAD_BASE_VERSION) == OPA_BASE_VERSION)
        FUZZ_REQUIRE(length >= IB_MAD_SIZE && length <= OPA_MAD_SIZE);
    else
        FUZZ_REQUIRE(length == IB_MAD_SIZE);
    return true;
}

struct play {
    const struct world *world;
    struct mai *mai;
    struct fabric_snapshot_slot *slot;
    struct store *store;
    struct cs_counters *counters;
    struct sa *sa;
    cs_time now;
};

static void take_request(struct play *play, struct fuzz_input *input)
{
    uint8_t sender = fuzz_take_byte(input);
    struct ib_address from = {
        .lid = sender % LIDS, .qp = SA_QP + sender / LIDS % 2, .has_grh = sender & WITH_GRH};

    if (from.has_grh)
        fuzz_take(input, from.gid, sizeof(from.gid));
    fuzz_deliver(play->mai, &from, input);
}

static void take_act(struct play *play, struct fuzz_input *input)
{
    uint8_t notice[SA_TRAP_SIZE];

    switch ((enum act)(fuzz_take_byte(input) % ACTS)) {
    case TRAP:
        fuzz_take(input, notice, sizeof(notice));
        sa_exchange_post_trap(sa_exchange_of(play->sa), notice);
        break;
    case WAIT:
        play->now += (cs_time)fuzz_take_byte(input) * 100 * CS_MS;
        break;
    case RELOAD:
        sa_reconfigure(play->sa, &worlds()->configs[fuzz_take_byte(input) % CONFIGS]);
        break;
    case SNAPSHOT:
        fabric_snapshot_slot_put(play->slot,
                                 play->world->snapshots[fuzz_take_byte(input) % SNAPSHOTS]);
        break;
    default:
        take_request(play, input);
    }
}

static void settle(struct play *play)
{
    struct cs_machine machine = sa_machine(play->sa);

    while (machine.run(machine.self, play->now) <= play->now)
        play->now++;
}

/* The sweep looks up every port of every wish. */
static void check_wishes(struct play *play)
{
    struct fabric *fabric = fabric_snapshot_slot_get(play->slot);

    play->now += CS_SECOND;
    settle(play);

    struct sa_updates *wishes = sa_exchange_updates(sa_exchange_of(play->sa));
    if (fabric && wishes) {
        FABRIC_EACH_DIFFERENCE(slot, &wishes->ports, &(struct fabric_pages){0})
            FUZZ_REQUIRE(!sa_updates_at(wishes, slot).memberships ||
                         fabric_find_port(fabric, sa_updates_at(wishes, slot).guid) != FABRIC_NONE);
    }
    sa_updates_release(wishes);
    fabric_release(fabric);
}

/* Making an SA costs more than most inputs, so there is one for each family. */
static struct play *play_of(unsigned family)
{
    static struct play plays[FUZZ_FAMILIES];
    struct play *play = &plays[family];

    if (play->sa)
        return play;
    play->world = &worlds()->of[family];
    play->counters = cs_counters_create();
    play->mai = mai_create(play->counters);
    play->slot = fabric_snapshot_slot_create();
    play->store = store_create();
    mai_set_family(play->mai, play->world->family);
    mai_set_transport(play->mai, (struct mai_transport){check_sent, NULL});
    play->sa = sa_create(&worlds()->configs[0], play->mai, play->slot, play->store, play->counters);
    return play;
}

static void forget_everything(struct play *play)
{
    fabric_snapshot_slot_put(play->slot, NULL);
    sa_reconfigure(play->sa, &worlds()->configs[0]);
    settle(play);
    store_remove_older(play->store, SA_JOURNAL_KINDS, store_mark(play->store));
    FUZZ_REQUIRE(store_count(play->store, STORE_GROUP) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct fuzz_input input = {data, size};
    struct play *play = play_of(fuzz_take_byte(&input) % FUZZ_FAMILIES);

    fabric_snapshot_slot_put(play->slot, play->world->snapshots[0]);
    for (unsigned acts = 0; input.size && acts < MOST_ACTS; acts++) {
        take_act(play, &input);
        settle(play);
    }
    check_wishes(play);

    struct sa_listing listing = sa_list(play->sa, UINT8_MAX);
    sa_listing_free(&listing);
    forget_everything(play);
    return 0;
}

/* ---- Seeds ---- */

enum {
    SEED_SIZE = 2048
};

struct seed {
    uint8_t bytes[SEED_SIZE];
    size_t size;
    const struct fabric_port *sender;
};

/* Returns where the record goes. */
static uint8_t *add_request(struct seed *seed, bool wide, uint8_t method, uint16_t attribute,
                            uint64_t components)
{
    uint8_t *act = seed->bytes + seed->size;
    uint8_t *mad = act + 4;

    act[0] = REQUEST;
    act[1] = (uint8_t)seed->sender->info.settings.lid;
    ib_put(act, IB_BYTES(2, 2), IB_MAD_SIZE);
    ib_put(mad, IB_MAD_BASE_VERSION, wide ? OPA_BASE_VERSION : UMAD_BASE_VERSION);
    ib_put(mad, IB_MAD_CLASS, UMAD_CLASS_SUBN_ADM);
    ib_put(mad, IB_MAD_CLASS_VERSION, wide ? OPA_CLASS_VERSION : UMAD_SA_CLASS_VERSION);
    ib_put(mad, IB_MAD_METHOD, method);
    ib_put(mad, IB_MAD_ATTRIBUTE, attribute);
    ib_put(mad, IB_SA_KEY, SA_TRUSTED_KEY);
    ib_put(mad, IB_SA_COMPONENT_MASK, components);
    seed->size += 4 + IB_MAD_SIZE;
    return mad + IB_SA_DATA;
}

static void put_gid(const struct seed *seed, uint8_t *gid)
{
    ib_put(gid, SA_GID_PREFIX, FABRIC_DEFAULT_PREFIX);
    ib_put(gid, SA_GID_GUID, seed->sender->guid);
}

static void add_subscription(struct seed *seed, bool wide)
{
    uint8_t *record = add_request(seed, wide, SET, UMAD_ATTR_INFORM_INFO, 0);

    memset(record + SA_GID_SIZE, UINT8_MAX, SA_INFORM_SIZE - SA_GID_SIZE);
    ib_put(record, wide ? SA_OPA_INFORM_SUBSCRIBE : SA_INFORM_SUBSCRIBE, true);
}

static void add_registrations(struct seed *seed, uint8_t method)
{
    uint8_t *record = add_request(seed, false, method, MEMBER,
                                  AS_IPOIB_JOIN & ~(SA_MEMBER_BY(MTU) | SA_MEMBER_BY(RATE)));

    ib_put(record, SA_GID_PREFIX, IPV6);
    ib_put(record, SA_GID_GUID, SOLICITED);
    put_gid(seed, record + SA_GID_SIZE);
    ib_put(record, SA_MEMBER_PKEY, ANY);
    ib_put(record, SA_MEMBER_JOIN_STATE, FULL);

    record = add_request(seed, false, method, SERVICE, WHOLE_SERVICE);
    put_gid(seed, record + SA_SERVICE_GID_AT);
    ib_put(record, SA_SERVICE_LEASE, 2);

    record =
        add_request(seed, false, method, ALIASES, 3 | SA_COMPONENT(SA_ALIAS_FIRST_SLOT_BIT + 1));
    ib_put(record, SA_RECORD_LID, seed->sender->info.settings.lid);
}

static void add_paths(struct seed *seed)
{
    uint8_t *record =
        add_request(seed, false, GET, UMAD_SA_ATTR_PATH_REC, IB_PATH_BY_SGID | IB_PATH_BY_DLID);

    put_gid(seed, record + SA_PATH_DGID_AT + SA_GID_SIZE);
    ib_put(record, IB_PATH_DLID, 1);
    memcpy(add_request(seed, true, UMAD_SA_METHOD_GET_TRACE_TABLE, UMAD_SA_ATTR_TRACE_REC,
                       IB_PATH_BY_SGID | IB_PATH_BY_DLID),
           record, IB_PATH_RECORD_SIZE);

    record = add_request(seed, false, UMAD_SA_METHOD_GET_MULTI, UMAD_SA_ATTR_MULTI_PATH_REC,
                         SA_MULTIPATH_BY_COUNTS);
    ib_put(record, SA_MULTIPATH_SOURCES, 1);
    ib_put(record, SA_MULTIPATH_DESTINATIONS, 1);
    put_gid(seed, record + SA_MULTIPATH_GIDS_AT);
    put_gid(seed, record + SA_MULTIPATH_GIDS_AT + SA_GID_SIZE);
}

static void sow_for(struct seed start, fuzz_seed_taker *add, void *context)
{
    static const uint8_t restart[] = {SNAPSHOT, SNAPSHOTS - 1, SNAPSHOT, 0};
    struct seed seed = start;

    add_paths(&seed);
    add(context, seed.bytes, seed.size);
    for (unsigned wide = 0; wide <= 1; wide++) {
        seed = start;
        add_subscription(&seed, wide);
        add_registrations(&seed, SET);
        add(context, seed.bytes, seed.size);
        memcpy(seed.bytes + seed.size, restart, sizeof(restart));
        seed.size += sizeof(restart);
        add_registrations(&seed, DELETE);
        add(context, seed.bytes, seed.size);
    }
}

static void sow_listings(struct seed start, fuzz_seed_taker *add, void *context)
{
    for (unsigned wide = 0; wide <= 1; wide++) {
        uint8_t version = wide ? OPA_BASE_VERSION : UMAD_BASE_VERSION;
        const uint8_t header[] = {version, UMAD_CLASS_SUBN_ADM,
                                  wide ? version : UMAD_SA_CLASS_VERSION};
        const struct sa_format *format = sa_format_of(worlds()->of[start.bytes[0]].family, header);

        for (size_t i = 0; format && format->handlers[i]; i++) {
            const struct sa_handler *kind = format->handlers[i];
            struct seed seed = start;

            add_request(&seed, wide, kind->no_table ? GET : GET_TABLE, kind->attribute, 0);
            add(context, seed.bytes, seed.size);
        }
    }
}

void fuzz_make_seeds(fuzz_seed_taker *add, void *context)
{
    for (unsigned family = 0; family < FUZZ_FAMILIES; family++) {
        const struct fabric *fabric = worlds()->of[family].snapshots[0];
        struct seed start = {{(uint8_t)family}, 1, fabric_port(fabric, fabric->local_port)};

        sow_listings(start, add, context);
        FABRIC_EACH_PORT(port, fabric) {
            start.sender = fabric_port(fabric, port);
            if (fabric_is_end_port(fabric, port))
                sow_for(start, add, context);
        }
    }
}
