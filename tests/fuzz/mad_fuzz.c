/* A whole manager of either family, with or without a second one, while what reaches it is damaged
 * or made up. An input is a row of acts. */
#include "opa/wire.h"
#include "sm/sync/wire.h"
#include "tests/fuzz/stage.h"

enum act {
    DAMAGE,  /* one of the next MADs that others send */
    MISLEAD, /* the same, inside the seal of the other manager's messages */
    INVENT,
    WAIT,
    SWEEP,
    REBOOT,
    REGISTER,
    KILL_PEER,
    ACTS,
};

enum {
    MOST_ACTS = 24,
    MOST_EDITS = 8,
    LIDS = 16,
    WHOLE_TID = IB_BYTES(8, 8),
    LONGEST_AMBUSH_MS = 1500,

    /* In the first byte, above the family. */
    WITH_PEER = 1 << 1,
    PEER_IS_BETTER = 1 << 2,
    WITH_POLICY = 1 << 3,
    PEER_HAS_OTHER_KEY = 1 << 4,
    SETUPS = 1 << 5,
};

#define POLICY                                                                                  \
    "<Subnet><Lmc>1</Lmc></Subnet><Partitions><Partition><Name>p</Name><PKey>5</PKey>"          \
    "<Full>hosts</Full></Partition></Partitions><QoS><Class><Name>x</Name><SL>1</SL></Class></" \
    "QoS>"

struct play {
    struct fuzz_input input;
    struct manager *manager;
    fabric_port_id own_port;
    struct manager *peer;
    struct sa_client *client;
    bool lies_in_wait;
    bool breaks_seal;
    unsigned to_let_pass;
};

static bool is_smp(const uint8_t *mad)
{
    uint64_t mgmt_class = ib_get(mad, IB_MAD_CLASS);

    return mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE || mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED;
}

static bool is_own(const struct play *play, fabric_port_id from, const uint8_t *mad)
{
    bool is_from_agent = is_smp(mad) && ib_get(mad, IB_MAD_METHOD) == UMAD_METHOD_GET_RESP &&
                         ib_get(mad, IB_MAD_ATTRIBUTE) != UMAD_SM_ATTR_SM_INFO;

    return from == play->own_port && !is_from_agent;
}

/* Returns the new length. */
static size_t damage(struct fuzz_input *input, uint8_t *bytes, size_t length)
{
    uint8_t plan = fuzz_take_byte(input);

    for (unsigned edits = plan % MOST_EDITS; length && edits > 0; edits--) {
        size_t at = fuzz_take_word(input) % length;

        bytes[at] = fuzz_take_byte(input);
    }
    return length && plan / MOST_EDITS == 1 ? fuzz_take_word(input) % length : length;
}

/* As a peer would that has the key but has gone wrong. */
static void damage_sealed(struct play *play, struct ib_mad *mad)
{
    struct config_secret key = config_peer_key(&play->manager->env.config.secrets);
    struct sm_sync_request request;

    if (sm_sync_read_request(mad, &key, &request) != UMAD_STATUS_SUCCESS)
        return;

    uint64_t tid = ib_get(mad->data, WHOLE_TID);
    request.length = (uint8_t)damage(&play->input, request.payload, request.length);
    sm_sync_write_request(mad->data, &key, 0, &request);
    ib_put(mad->data, WHOLE_TID, tid);
}

/* The manager gets a damaged copy, and the true one is lost. */
static bool ambush(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    struct play *play = context;
    struct mai *mai = play->manager->env.mai;
    uint64_t mgmt_class = ib_get(mad, IB_MAD_CLASS);
    uint8_t bytes[IB_MAD_MAX];

    if (!play->lies_in_wait || is_own(play, from, mad) ||
        (play->breaks_seal && mgmt_class != IB_CLASS_SYNC) || play->to_let_pass--)
        return true;
    play->lies_in_wait = false;
    length = CS_MIN(length, sizeof(bytes));
    memcpy(bytes, mad, length);

    struct ib_mad *copy = ib_mad_take(
        mai_buffers(mai), bytes, play->breaks_seal ? length : damage(&play->input, bytes, length));
    if (play->breaks_seal)
        damage_sealed(play, copy);
    copy->from.lid = ib_get(sim_port_info(play->manager->rig->sim, from), IB_PORT_LID);
    copy->from.qp = is_smp(mad) ? 0 : SA_QP;
    mai_deliver(mai, copy);
    return false;
}

/* Gives the master something to mirror beside groups. */
static void register_things(struct play *play)
{
    struct sa_client *client = play->client;

    if (ib_get(sim_port_info(client->rig->sim, client->port), IB_PORT_STATE) != FABRIC_ACTIVE)
        return;
    memset(client->wanted, 0, sizeof(client->wanted));
    sa_client_send(client, SET, SERVICE, SA_SERVICE_BY_ID | SA_SERVICE_BY_GID);
    ib_put(client->wanted, SA_INFORM_SUBSCRIBE, true);
    sa_client_send(client, SET, UMAD_ATTR_INFORM_INFO, 0);
}

static void take_act(struct play *play)
{
    struct rig *rig = play->manager->rig;
    enum act act = fuzz_take_byte(&play->input) % ACTS;
    uint8_t number = fuzz_take_byte(&play->input);

    switch (act) {
    case INVENT:
        fuzz_deliver(play->manager->env.mai, &(struct ib_address){.lid = number % LIDS},
                     &play->input);
        rig_run(rig, CS_MS);
        break;
    case WAIT:
        rig_run(rig, (cs_time)number * 10 * CS_MS);
        break;
    case SWEEP:
        sm_request_sweep(play->manager->sm);
        break;
    case REBOOT:
        sim_reboot(rig->sim, number % rig->fabric->node_count);
        break;
    case REGISTER:
        register_things(play);
        break;
    case KILL_PEER:
        if (play->peer)
            rig_kill(play->peer);
        play->peer = NULL;
        break;
    default:
        play->breaks_seal = act == MISLEAD;
        play->lies_in_wait = true;
        play->to_let_pass = number;
        for (cs_time step = 10; play->lies_in_wait && step < LONGEST_AMBUSH_MS * CS_MS; step *= 2)
            rig_run(rig, step);
        play->lies_in_wait = false;
    }
}

static void check_what_it_says(struct manager *manager)
{
    const struct sm_report *report = rig_report(manager);
    const struct fabric *fabric = report->fabric;
    char *rest = manager->logged;

    while (rest)
        fuzz_require_clean(strsep(&rest, "\n"));
    for (fabric_port_id id = 0; fabric && id < fabric->port_count; id++) {
        fabric_port_id peer = fabric_peer(fabric, id);

        FUZZ_REQUIRE(peer == FABRIC_NONE || fabric_peer(fabric, peer) == id);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct play play = {.input = {data, size}};
    uint8_t setup = fuzz_take_byte(&play.input);
    struct rig *rig = fuzz_stage(setup % FUZZ_FAMILIES);
    struct sa_client client = sa_client_on(rig, "b");

    play.client = &client;
    if (setup & WITH_POLICY)
        rig->config = config_of(POLICY);
    play.manager = rig_start(rig, "a");
    play.own_port = rig_port(rig, "a", 1);
    rig->config.priority = setup & PEER_IS_BETTER ? 1 : 0;
    rig->config.secrets.peer_secret.bytes[0] = (setup & PEER_HAS_OTHER_KEY) != 0;
    if (setup & WITH_PEER)
        play.peer = rig_start(rig, "d");
    if (setup & WITH_POLICY)
        sim_start_hosts(rig->sim);
    sim_tap(rig->sim, ambush, &play);
    for (unsigned acts = 0; play.input.size && acts < MOST_ACTS; acts++)
        take_act(&play);
    rig_run(rig, CS_SECOND);
    check_what_it_says(play.manager);
    rig_destroy(rig);
    return 0;
}

/* A request that nobody asked for, after the bring-up. */
static void sow_request(uint8_t setup, uint8_t method, uint16_t attribute, unsigned number,
                        fuzz_seed_taker *add, void *context)
{
    enum {
        MAD_AT = 7
    };
    bool wide = setup % FUZZ_FAMILIES;
    uint8_t seed[MAD_AT + IB_MAD_SIZE] = {setup, WAIT, 100, INVENT, 2, IB_MAD_SIZE >> 8, 0};
    uint8_t *mad = seed + MAD_AT;
    uint8_t *notice = mad + (wide ? OPA_LID_ROUTED_DATA : IB_SMP_DATA);

    ib_put(mad, IB_MAD_BASE_VERSION, wide ? OPA_BASE_VERSION : UMAD_BASE_VERSION);
    ib_put(mad, IB_MAD_CLASS, UMAD_CLASS_SUBN_LID_ROUTED);
    ib_put(mad, IB_MAD_CLASS_VERSION, wide ? OPA_CLASS_VERSION : IB_SMP_CLASS_VERSION);
    ib_put(mad, IB_MAD_METHOD, method);
    ib_put(mad, IB_MAD_ATTRIBUTE, attribute);
    if (method == UMAD_METHOD_TRAP) {
        ib_put(notice, IB_NOTICE_GENERIC, true);
        ib_put(notice, IB_NOTICE_TRAP, number);
    } else {
        ib_put(mad, IB_MAD_MODIFIER, number);
        ib_put(notice, IB_SM_KEY, CONFIG_PUBLIC_KEY);
    }
    add(context, seed, sizeof(seed));
}

void fuzz_make_seeds(fuzz_seed_taker *add, void *context)
{
    static const uint16_t traps[] = {128, 129, 144, 145, 256, 257};

    for (unsigned setup = 0; setup < SETUPS; setup++) {
        /* clang-format off */
        const uint8_t garbling[] = {
            setup,
            DAMAGE, setup * 3, 1, 0, 70, 1,
            DAMAGE, 9, 1, 0, 190, 1,
            WAIT, 100,
            REBOOT, 1,
            DAMAGE, 3, MOST_EDITS, 0, 100,
        };
        const uint8_t takeover[] = {
            setup,
            MISLEAD, 2, 1, 0, 60, 1,
            WAIT, 100,
            REGISTER, 0,
            MISLEAD, 0, 1, 0, 40, 1,
            WAIT, 50,
            KILL_PEER, 0,
            WAIT, 250,
        };
        /* clang-format on */

        add(context, garbling, sizeof(garbling));
        if ((setup & WITH_PEER) && (setup & PEER_IS_BETTER))
            add(context, takeover, sizeof(takeover));
    }
    for (unsigned family = 0; family < FUZZ_FAMILIES; family++) {
        for (size_t i = 0; i < CS_COUNT(traps); i++)
            sow_request(family, UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE, traps[i], add, context);
        for (unsigned command = IB_SM_HANDOVER; command <= IB_SM_DISCOVER; command++)
            sow_request(family | WITH_PEER, UMAD_METHOD_SET, UMAD_SM_ATTR_SM_INFO, command, add,
                        context);
    }
}
