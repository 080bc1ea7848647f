#include "tests/support/stray.h"

#include "cs/alloc.h"
#include "ib/wire.h"
#include "tests/support/testing.h"

#include <stdlib.h>
#include <string.h>

struct stray *stray_start(struct rig *rig, const char *node, uint8_t priority)
{
    struct stray *stray = rig->stray = cs_alloc(1, sizeof(*stray));
    fabric_port_id port = rig_port(rig, node, 1);
    struct sim_registration smps = {UMAD_CLASS_SUBN_DIRECTED_ROUTE, rig->family->class_version,
                                    .methods = {1ULL << UMAD_METHOD_GET | 1ULL << UMAD_METHOD_SET}};

    stray->rig = rig;
    stray->client = sim_open(rig->sim, port);
    stray->info = (struct ib_sm_info){.guid = fabric_port(rig->fabric, port)->guid,
                                      .key = CONFIG_PUBLIC_KEY,
                                      .priority = priority,
                                      .state = IB_SM_STANDBY};
    assert_true(sim_register(stray->client, &smps) >= 0);
    assert_int_equal(sim_hold_issm(stray->client, true), 0);
    return stray;
}

void stray_stop(struct stray *stray)
{
    if (!stray)
        return;
    stray->rig->stray = NULL;
    sim_close(stray->client);
    free(stray);
}

void stray_answer(struct stray *stray)
{
    const struct ib_family *family = stray->rig->family;
    struct sim_message *message;

    while ((message = sim_receive(stray->client))) {
        uint8_t mad[IB_MAD_MAX] = {0};
        size_t offset = family->data_offset(message->mad, message->length);

        memcpy(mad, message->mad, CS_MIN(message->length, sizeof(mad)));
        if (ib_get(mad, IB_MAD_METHOD) == UMAD_METHOD_SET &&
            ib_get(mad, IB_MAD_MODIFIER) == IB_SM_HANDOVER) {
            stray->handovers++;
            stray->info.state = IB_SM_MASTER;
        }
        family->write_sm(mad + offset, &stray->info);
        ib_smp_make_reply(mad, UMAD_STATUS_SUCCESS);
        sim_send(stray->client, message->agent, &message->address, mad, family->reply_length(mad),
                 0, 0);
        free(message);
    }
}
