/* Answers other SMs' Gets of SMInfo, and obeys their Sets. */
#include "sm/election/election_private.h"

#include "sm/mkey/m_keys.h"

/* In which a second Handover from the same SM is taken for a resend. */
#define RESEND_WINDOW (2 * CS_SECOND)

static void take_over(struct sm_election *election, const struct ib_sm_info *sender)
{
    struct parting *parting = &election->parting;

    if (election->self.state == IB_SM_MASTER && parting->handed_by == sender->guid &&
        election->now < parting->handed_at + RESEND_WINDOW)
        return;

    const struct sm_peer *watched = &election->role.other;
    fabric_lid lid = watched->guid == sender->guid ? watched->lid : 0;
    sm_freshness_note_master(election, sender, lid);
    sm_election_enter(election, IB_SM_MASTER);
    election->role.freshness.is_recent = false;
    parting->handed_by = election->owes_acknowledgement_to = sender->guid;
    parting->handed_at = election->now;
    parting->was_deliberate = sender->priority == TOP_PRIORITY;
    sm_election_settle_priority(election);
    SAY(election, "now master: the SM " FABRIC_GUID " handed over", sender->guid);
}

/* Returns the status for the reply. */
static uint16_t obey(struct sm_election *election, const uint8_t *data, uint32_t command)
{
    enum ib_sm_state state = sm_election_face(election).state;
    struct ib_sm_info sender;

    if (!election->env->family->read_sm(data, &sender) || sender.key != election->self.key ||
        !sm_list_allows(election, sender.guid) || election->parting.retire_by ||
        !sm_obey(&state, command)) {
        cs_count(election->refused_calls);
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    }
    if (command == IB_SM_ACKNOWLEDGE)
        return UMAD_STATUS_SUCCESS;
    if (command == IB_SM_HANDOVER) {
        take_over(election, &sender);
    } else {
        sm_election_enter(election, state);
        SAY(election, "the SM " FABRIC_GUID " told this one to %s", sender.guid,
            state == IB_SM_NOT_ACTIVE ? "stop standing by" : "discover the fabric");
    }
    sm_election_publish(election);
    return UMAD_STATUS_SUCCESS;
}

/* The adapter passes SMInfo up unchecked. Any key of the key file will do, as the port and the
 * caller may each be a rotation behind; and so will an fm master's own, as the file may be. */
static bool has_m_key(const struct sm_election *election, const struct ib_mad *mad)
{
    struct config_m_keys given[CONFIG_MOST_M_KEYS + 1];
    size_t count = config_m_keys_given(&election->config, given);

    if (election->self.state == IB_SM_STANDBY && sm_is_fm(&election->role.other.info))
        count += sm_m_keys_latest(election->env->store, &given[count]);
    for (size_t i = 0; i < count; i++) {
        if (config_m_key_for(&given[i], election->self.guid) == ib_get(mad->data, IB_SMP_M_KEY))
            return true;
    }
    return election->config.m_key == CONFIG_M_KEY_OFF;
}

static void answer_call(struct sm_election *election, struct ib_mad *mad)
{
    size_t offset = election->env->family->data_offset(mad->data, mad->length);
    uint64_t method = ib_get(mad->data, IB_MAD_METHOD);
    uint16_t status = UMAD_STATUS_SUCCESS;
    bool is_keyed = offset && has_m_key(election, mad);

    if (!offset || (method != UMAD_METHOD_GET && (method != UMAD_METHOD_SET || !is_keyed))) {
        cs_count(election->refused_calls);
        return;
    }
    if (method == UMAD_METHOD_SET)
        status = obey(election, mad->data + offset, ib_get(mad->data, IB_MAD_MODIFIER));
    /* Some SMs take a count that stands still for death. */
    election->self.act_count = sm_next_act_count(election->self.act_count);

    /* Silence would make an SM without the M_Key take over, so only the SM_Key is withheld. */
    struct ib_sm_info face = sm_election_face(election);
    if (!is_keyed && face.key != CONFIG_PUBLIC_KEY)
        face.key = 0;
    election->env->family->write_sm(mad->data + offset, &face);
    ib_smp_make_reply(mad->data, status);
    mai_send(election->env->mai, &mad->from, mad->data,
             election->env->family->reply_length(mad->data), 0);
}

void sm_calls_listen(struct sm_election *election)
{
    /* Other SMs ask by directed route, and the sminfo tool by LID. */
    struct mai_filter calls = {
        .name = "SMInfo.request",
        .value.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
        .value.attribute = UMAD_SM_ATTR_SM_INFO,
        .mask = MAI_ANY_VERSION,
        .queue = election->calls,
    };

    calls.mask.mgmt_class =
        (uint8_t) ~(UMAD_CLASS_SUBN_LID_ROUTED ^ UMAD_CLASS_SUBN_DIRECTED_ROUTE);
    calls.mask.method = UMAD_METHOD_RESP_MASK;
    mai_create_filter(election->env->mai, &calls);
}

void sm_calls_answer(struct sm_election *election)
{
    struct ib_mad *mad;

    /* A call can come as soon as the port has IsSM, which is before we are told its GUID. */
    if (!election->self.guid)
        return;
    for (unsigned i = 0; i < MOST_WAITING && (mad = cs_queue_pop(election->calls)); i++) {
        answer_call(election, mad);
        ib_mad_release(mad);
    }
}
