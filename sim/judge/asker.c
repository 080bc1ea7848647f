#include "sim/judge/asker.h"

#include "cs/alloc.h"
#include "sim/model/tables.h"

#include <errno.h>
#include <string.h>

enum {
    RESEND_MS = 100
};

/* rdma_cm's TCP port space, and NFS's port in it. */
#define SERVICE_ID UINT64_C(0x0000000001064e51)

static void on_wake(void *context)
{
    struct sim_asker *asker = context;

    sim_after(asker->sim, &asker->timer, 0, asker->wake);
}

void sim_asker_open(struct sim *sim, struct sim_asker *asker, fabric_port_id port,
                    sim_timer_fn *wake)
{
    asker->sim = sim;
    asker->wake = wake;
    asker->port = port;
    asker->client = sim_open(sim, port);
    asker->agent = sim_register(asker->client, &(struct sim_registration){0});
    sim_on_wake(asker->client, on_wake, asker);
}

void sim_asker_close(struct sim_asker *asker)
{
    if (!asker->client)
        return;
    sim_timers_cancel(&asker->sim->timers, &asker->timer);
    sim_close(asker->client);
    asker->client = NULL;
}

void sim_asker_ask(struct sim_asker *asker, const struct sim_question *question, unsigned tries)
{
    struct sim *sim = asker->sim;
    int pkey_index = sim_pkey_index(sim, asker->port, FABRIC_PKEY_DEFAULT);
    struct sim_address to = {.lid = (uint16_t)sim_get(sim, asker->port, IB_PORT_SM_LID),
                             .qpn = 1,
                             .sl = (uint8_t)sim_get(sim, asker->port, IB_PORT_SM_SL),
                             .pkey_index = (uint16_t)CS_MAX(pkey_index, 0)};
    uint8_t mad[IB_MAD_SIZE] = {0};

    ib_put(mad, IB_MAD_BASE_VERSION, UMAD_BASE_VERSION);
    ib_put(mad, IB_MAD_CLASS, UMAD_CLASS_SUBN_ADM);
    ib_put(mad, IB_MAD_CLASS_VERSION, UMAD_SA_CLASS_VERSION);
    ib_put(mad, IB_MAD_METHOD, question->method);
    ib_put(mad, IB_MAD_TID_LOW, ++asker->tid);
    ib_put(mad, IB_MAD_ATTRIBUTE, question->attribute);
    ib_put(mad, IB_SA_COMPONENT_MASK, question->components);
    memcpy(mad + IB_SA_DATA, question->record, sizeof(question->record));
    sim_send(asker->client, asker->agent, &to, mad, sizeof(mad), RESEND_MS, tries - 1);
}

struct sim_message *sim_asker_receive(struct sim_asker *asker)
{
    struct sim_message *answer = sim_receive(asker->client);

    if (answer && answer->length < IB_MAD_SIZE)
        answer->status = ETIMEDOUT;
    return answer;
}

struct sim_question sim_path_question(const struct sim *sim, fabric_port_id from, fabric_port_id to,
                                      uint16_t pkey, uint64_t components)
{
    struct sim_question question = {UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, components, {0}};
    uint8_t *record = question.record;

    if (components & IB_PATH_BY_SERVICE_ID)
        ib_put(record, IB_PATH_SERVICE_ID, SERVICE_ID);
    ib_put(record, IB_PATH_DGID_PREFIX, sim_get(sim, to, IB_PORT_PREFIX));
    ib_put(record, IB_PATH_DGID_GUID, fabric_port(sim->fabric, to)->guid);
    ib_put(record, IB_PATH_SGID_PREFIX, sim_get(sim, from, IB_PORT_PREFIX));
    ib_put(record, IB_PATH_SGID_GUID, fabric_port(sim->fabric, from)->guid);
    ib_put(record, IB_PATH_REVERSIBLE, (components & IB_PATH_BY_REVERSIBLE) != 0);
    ib_put(record, IB_PATH_COUNT, 1);
    ib_put(record, IB_PATH_PKEY, pkey | FABRIC_PKEY_FULL);
    return question;
}
