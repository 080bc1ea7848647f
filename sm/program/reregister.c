/* Has the clients of live ports register again, where this master's SA may not know of them. A port
 * whose link comes up needs no telling, and one that is told drops out of its groups for a moment.
 * It is told in batches, so that the SA is never so busy that hosts back off. */
#include "sm/sweep/stages.h"

#define BATCH_INTERVAL (100 * CS_MS)

enum {
    BATCH = 256
};

static void fill(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    sm_pass_fill_port(pass, call.port, &(struct ib_port_change){.reregister = true}, data);
}

static bool answered(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    pass->fabric->ports[call.port].registered = true;
    return !pass->ports || sm_pass_take_port(pass, call, data);
}

static const struct sm_op reregister = {
    .method = UMAD_METHOD_SET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .fill = fill,
    .answered = answered,
    .failed = sm_pass_report,
};

/* A sweep for the groups alone has no side tables, and goes by the last full one. */
static bool is_to_be_told(const struct sm_pass *pass, fabric_port_id id)
{
    const struct fabric_port *port = &pass->fabric->ports[id];
    const struct fabric_node *node = fabric_node_of(pass->fabric, id);

    return !port->registered && port->info.can_reregister && port->configured &&
           (pass->ports ? pass->ports[id].read : !node->silent && !node->doubtful);
}

enum sm_step sm_reregister(struct sm_pass *pass)
{
    struct sm_groups *groups = &pass->memory->groups;
    unsigned told = 0;

    if (!pass->ports && (!groups->has_untold || pass->now < groups->next_batch))
        return SM_DONE;
    groups->has_untold = false;
    FABRIC_EACH_PORT(id, pass->fabric) {
        if (!is_to_be_told(pass, id))
            continue;
        groups->has_untold = told == BATCH;
        if (groups->has_untold)
            break;
        sm_pass_ask(pass, &reregister, id, 0);
        told++;
    }
    if (told)
        groups->next_batch = pass->now + BATCH_INTERVAL;
    return SM_DONE;
}
