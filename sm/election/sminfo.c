/* SMInfo on the wire: this SM's Gets and Sets, and its answers to those of other SMs. */
#include "sm/election/election_private.h"

#include "cs/alloc.h"
#include "sm/stored_m_keys.h"

/* A second HANDOVER from the same SM within this time is a resend. */
#define RESEND_WINDOW (2 * CS_SECOND)
/* A request's subject is a peer's index, or this bit and the term in which it polls the master. */
#define POLLED (UINT32_C(1) << 31)

enum {
    MOST_WAITING = 256
};

/* ---- Asking ---- */

static uint32_t polled_subject(const struct sm_election *election)
{
    return POLLED | (uint32_t)election->term;
}

void sm_sminfo_ask_polled(struct sm_election *election, uint32_t control, cs_time wait)
{
    struct cs_request request = {
        .target = CS_NO_TARGET,
        .subject = polled_subject(election),
        .index = control,
        .most_sends = 1,
        .least_wait_ms = (uint16_t)(wait / CS_MS),
    };

    cs_dispatch_submit(sm_requester_dispatch(election->requester), &request);
}

void sm_sminfo_ask(struct sm_election *election, uint32_t peer, uint32_t control, bool once)
{
    struct cs_request request = {
        .target = CS_NO_TARGET, .subject = peer, .index = control, .most_sends = once};

    cs_dispatch_submit(sm_requester_dispatch(election->requester), &request);
}

/* NULL for a poll of an earlier term. */
static struct sm_peer *peer_of(struct sm_election *election, const struct cs_request *request)
{
    if (request->subject & POLLED)
        return request->subject == polled_subject(election) ? &election->view.other : NULL;
    return &(election->query.found ? election->query.found : election->view.known)
                ->peers[request->subject];
}

static bool aim(void *owner, const struct cs_request *request, struct ib_smp *smp)
{
    const struct sm_peer *peer = peer_of(owner, request);

    if (!peer)
        return false;
    smp->block = request->index == EARLY_GET ? GET : request->index;
    smp->method = smp->block == GET ? UMAD_METHOD_GET : UMAD_METHOD_SET;
    smp->attribute = UMAD_SM_ATTR_SM_INFO;
    smp->route = peer->route;
    smp->m_key = peer->m_key;
    return true;
}

static void fill(void *owner, const struct cs_request *request, uint8_t *data)
{
    struct sm_election *election = owner;
    struct ib_sm_info sender = election->view.self;

    /* OpenSM takes each control only from a sender that shows its earlier state. */
    sender.state = request->index == IB_SM_ACKNOWLEDGE ? IB_SM_STANDBY : IB_SM_MASTER;
    /* TOP_PRIORITY tells an fm that `fmctl handover` chose it. */
    if (request->index == IB_SM_HANDOVER)
        sender.priority =
            election->handover.request ? TOP_PRIORITY : CS_MIN(sender.priority, TOP_PRIORITY - 1);
    election->view.env->family->write_sm(data, &sender);
}

static void stop_awaiting(struct sm_election *election, struct sm_peer *peer)
{
    election->query.unanswered -= peer->awaited;
    peer->awaited = false;
}

static bool answered(void *owner, const struct cs_request *request, const uint8_t *data)
{
    struct sm_election *election = owner;
    struct sm_peer *peer = peer_of(election, request);
    struct ib_sm_info info;

    if (!peer || request->index == IB_SM_ACKNOWLEDGE)
        return true;
    if (!election->view.env->family->read_sm(data, &info) || info.guid != peer->guid)
        return false;

    /* An fm whose key file lacks its port's new M_Key hides its SM_Key. Its authenticated replies
     * to the replication show that it belongs here. */
    const struct sm_sender *sender = sm_sync_sender(election->sync, peer->guid);
    if (info.key <= CONFIG_PUBLIC_KEY && sender && sender->knows_settings &&
        sender->copy != SM_COPY_SILENT)
        info.key = election->view.self.key;

    bool is_news = info.state != peer->info.state || info.priority != peer->info.priority;
    peer->info = info;
    peer->answered = true;
    if (request->subject & POLLED)
        sm_polling_answered(election);
    else
        stop_awaiting(election, peer);
    if (is_news && (!election->query.found || (request->subject & POLLED)))
        sm_election_publish(election);
    return true;
}

static void failed(void *owner, const struct cs_request *request, uint16_t status)
{
    struct sm_election *election = owner;

    if (request->index != GET)
        return;
    if (request->subject == polled_subject(election))
        sm_polling_failed(election, status);
    else if (!(request->subject & POLLED))
        stop_awaiting(election, peer_of(election, request));
}

/* ---- Answering ---- */

/* The SMState after a control. False if this state does not allow it. */
static bool next_state(enum ib_sm_state *state, uint32_t control)
{
    bool allowed = *state == IB_SM_STANDBY;
    enum ib_sm_state next = *state;

    switch (control) {
    case IB_SM_HANDOVER:
        /* Opening issm alerts the master, so this can come while we are still discovering. */
        allowed = *state != IB_SM_NOT_ACTIVE;
        next = IB_SM_MASTER;
        break;
    case IB_SM_ACKNOWLEDGE:
        break;
    case IB_SM_DISABLE:
        next = IB_SM_NOT_ACTIVE;
        break;
    case IB_SM_STAND_BY:
        /* There is no master to poll until one has been found again. */
        allowed = *state == IB_SM_NOT_ACTIVE;
        next = IB_SM_DISCOVERING;
        break;
    case IB_SM_DISCOVER:
        next = IB_SM_DISCOVERING;
        break;
    default:
        allowed = false;
    }
    if (allowed)
        *state = next;
    return allowed;
}

static void take_over(struct sm_election *election, const struct ib_sm_info *sender)
{
    struct handover *handover = &election->handover;

    if (election->view.self.state == IB_SM_MASTER && handover->handed_by == sender->guid &&
        election->view.now < handover->handed_at + RESEND_WINDOW)
        return;

    const struct sm_peer *polled = &election->view.other;
    fabric_lid lid = polled->guid == sender->guid ? polled->lid : 0;
    sm_sync_note_master(election->sync, sender, lid);
    sm_election_enter(election, IB_SM_MASTER);
    sm_sync_note_handover(election->sync);
    handover->handed_by = handover->owes_acknowledge = sender->guid;
    handover->handed_at = election->view.now;
    election->claims.was_chosen = sender->priority == TOP_PRIORITY;
    sm_election_update_priority(election);
    SM_LOG(&election->view, CS_LOG_INFO, "now master: the SM " FABRIC_GUID " handed over",
           sender->guid);
}

/* Returns the status for the reply. */
static uint16_t obey(struct sm_election *election, const uint8_t *data, uint32_t control)
{
    enum ib_sm_state state = sm_election_sminfo(election).state;
    struct ib_sm_info sender;

    if (!election->view.env->family->read_sm(data, &sender) ||
        sender.key != election->view.self.key || !sm_view_allows(&election->view, sender.guid) ||
        election->view.is_stopping || !next_state(&state, control)) {
        cs_count(election->refused);
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    }
    if (control == IB_SM_ACKNOWLEDGE)
        return UMAD_STATUS_SUCCESS;
    if (control == IB_SM_HANDOVER) {
        take_over(election, &sender);
    } else {
        sm_election_enter(election, state);
        SM_LOG(&election->view, CS_LOG_INFO, "the SM " FABRIC_GUID " told this one to %s",
               sender.guid, state == IB_SM_NOT_ACTIVE ? "stop standing by" : "discover the fabric");
    }
    sm_election_publish(election);
    return UMAD_STATUS_SUCCESS;
}

/* The adapter passes SMInfo up unchecked. Any key of the key file will do, as the port or the
 * caller may be a rotation behind. So will the last one that an fm master gave out, as the file may
 * be behind too. */
static bool has_m_key(const struct sm_election *election, const struct ib_mad *mad)
{
    struct config_m_keys given[CONFIG_MOST_M_KEYS + SM_STORED_M_KEYS];
    size_t count = config_m_keys_given(&election->view.config, given);

    if (election->view.self.state == IB_SM_STANDBY && sm_is_fm(&election->view.other.info))
        count +=
            sm_stored_m_keys_get(election->view.env->store, STORE_SEALED_KEYS, &given[count]) > 0;
    for (size_t i = 0; i < count; i++) {
        if (config_m_key_for(&given[i], election->view.self.guid) ==
            ib_get(mad->data, IB_SMP_M_KEY))
            return true;
    }
    return election->view.config.m_key == CONFIG_M_KEY_OFF;
}

static void answer(struct sm_election *election, struct ib_mad *mad)
{
    size_t offset = election->view.env->family->data_offset(mad->data, mad->length);
    uint64_t method = ib_get(mad->data, IB_MAD_METHOD);
    uint16_t status = UMAD_STATUS_SUCCESS;
    bool is_keyed = offset && has_m_key(election, mad);

    if (!offset || (method != UMAD_METHOD_GET && (method != UMAD_METHOD_SET || !is_keyed))) {
        cs_count(election->refused);
        return;
    }
    if (method == UMAD_METHOD_SET)
        status = obey(election, mad->data + offset, ib_get(mad->data, IB_MAD_MODIFIER));
    /* Some SMs take a master whose ActCount stands still for dead. */
    election->view.self.act_count = sm_next_act_count(election->view.self.act_count);

    /* Silence would make an SM without the M_Key take over, so only the SM_Key is withheld. */
    struct ib_sm_info info = sm_election_sminfo(election);
    if (!is_keyed && info.key != CONFIG_PUBLIC_KEY)
        info.key = 0;
    election->view.env->family->write_sm(mad->data + offset, &info);
    ib_smp_make_reply(mad->data, status);
    mai_send(election->view.env->mai, &mad->from, mad->data,
             election->view.env->family->reply_length(mad->data), 0);
}

void sm_sminfo_answer(struct sm_election *election)
{
    struct ib_mad *mad;

    /* A request can come as soon as the port has IsSM, which is before we are told its GUID. */
    if (!election->view.self.guid)
        return;
    for (unsigned i = 0; i < MOST_WAITING && (mad = cs_queue_pop(election->requests)); i++) {
        answer(election, mad);
        ib_mad_release(mad);
    }
}

void sm_sminfo_listen(struct sm_election *election)
{
    static const uint16_t attributes[] = {UMAD_SM_ATTR_SM_INFO};
    const struct sm_env *env = election->view.env;
    struct sm_requester_setup requester = {
        .name = "election",
        .tid_space = SM_TIDS_OF_ELECTION,
        .attributes = attributes,
        .attribute_count = CS_COUNT(attributes),
        .wakeup = election->wakeup,
        .owner = election,
        .aim = aim,
        .fill = fill,
        .answered = answered,
        .failed = failed,
    };

    /* Other SMs ask by directed route, and the sminfo tool by LID. */
    struct mai_filter filter = {
        .name = "SMInfo.request",
        .value.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
        .value.attribute = UMAD_SM_ATTR_SM_INFO,
        .mask = MAI_ANY_VERSION,
        .queue = election->requests = cs_queue_create(MOST_WAITING, election->wakeup),
    };

    filter.mask.mgmt_class =
        (uint8_t) ~(UMAD_CLASS_SUBN_LID_ROUTED ^ UMAD_CLASS_SUBN_DIRECTED_ROUTE);
    filter.mask.method = UMAD_METHOD_RESP_MASK;
    election->refused = cs_counters_get(env->counters, "election.calls_refused");
    election->requester = sm_requester_create(env, &requester);
    if (!env->observe)
        mai_create_filter(env->mai, &filter);
}
