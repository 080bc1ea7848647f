#include "sm/discover/observe.h"

#include "sm/program/pkeys.h"

bool sm_is_observer(struct sm_pass *pass)
{
    return pass->env->observe;
}

enum sm_step sm_read_pkeys(struct sm_pass *pass)
{
    if (pass->round > 0) {
        sm_pkeys_close(pass);
        return SM_DONE;
    }
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (fabric_is_end_port(pass->fabric, port) && pass->ports[port].read)
            sm_pkeys_open(pass, port);
    }
    return SM_AGAIN;
}
