/* Answers other SMs' Gets of SMInfo, and obeys their Sets. */
#include "sm/election_private.h"

/* Returns the status for the reply. */
static uint16_t obey(struct sm_election *election, const uint8_t *data, uint32_t command)
{
    enum ib_sm_state state = election->self.state;
    struct ib_sm_info sender;

    if (!election->env->family->read_sm(data, &sender) || sender.key != election->self.key ||
        !sm_obey(&state, command)) {
        cs_count(election->refused_calls);
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    }
    if (command == IB_SM_ACKNOWLEDGE)
        return UMAD_STATUS_SUCCESS;
    sm_election_enter(election, state);
    if (command == IB_SM_HANDOVER) {
        election->owes_acknowledgement_to = sender.guid;
        SAY(election, "now master: the SM " FABRIC_GUID " handed over", sender.guid);
    } else {
        SAY(election, "the SM " FABRIC_GUID " told this one to %s", sender.guid,
            state == IB_SM_NOT_ACTIVE ? "stop standing by" : "discover the fabric");
    }
    sm_election_publish(election);
    return UMAD_STATUS_SUCCESS;
}

static void answer_call(struct sm_election *election, struct ib_mad *mad)
{
    size_t offset = election->env->family->data_offset(mad->data, mad->length);
    uint64_t method = ib_get(mad->data, IB_MAD_METHOD);
    uint16_t status = UMAD_STATUS_SUCCESS;

    if (!offset || (method != UMAD_METHOD_GET && method != UMAD_METHOD_SET)) {
        cs_count(election->refused_calls);
        return;
    }
    if (method == UMAD_METHOD_SET)
        status = obey(election, mad->data + offset, ib_get(mad->data, IB_MAD_MODIFIER));
    /* Some SMs take a count that stands still for death. */
    election->self.activity++;
    election->env->family->write_sm(mad->data + offset, &election->self);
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

    for (unsigned i = 0; i < MOST_WAITING && (mad = cs_queue_pop(election->calls)); i++) {
        answer_call(election, mad);
        ib_mad_release(mad);
    }
}
