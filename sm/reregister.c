/* Has the clients of live ports register again, where this master's SA cannot know of them. A port
 * whose link comes up needs no telling, and one that is told drops out of its groups for a moment.
 */
#include "sm/stages.h"

#include <string.h>

static void fill(struct sm_pass *pass, struct sm_call call, uint8_t *data)
{
    memcpy(data, fabric_port_image(pass->fabric, call.port), pass->env->family->image_size);
    pass->env->family->write_port(data, &(struct ib_port_change){.reregister = true});
}

static bool answered(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    pass->fabric->ports[call.port].registered = true;
    return sm_pass_take_port(pass, call, data);
}

static const struct sm_op reregister = {
    .method = UMAD_METHOD_SET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .fill = fill,
    .answered = answered,
    .failed = sm_pass_report,
};

enum sm_step sm_reregister(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(id, pass->fabric) {
        const struct fabric_port *port = &pass->fabric->ports[id];

        if (!port->registered && port->info.can_reregister && port->configured &&
            pass->ports[id].read)
            sm_pass_ask(pass, &reregister, id, 0);
    }
    return SM_DONE;
}
