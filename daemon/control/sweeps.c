/* Asks the sweep for work that a command waits for. */
#include "daemon/control/answers.h"

uint64_t daemon_start_sweep(const struct daemon_request *request)
{
    return sm_request_sweep(request->state->sm);
}

bool daemon_has_swept(const struct daemon_request *request)
{
    return request->report->requests_served >= request->ticket;
}

uint64_t daemon_start_rebalance(const struct daemon_request *request)
{
    return sm_request_rebalance(request->state->sm, SM_REBALANCE);
}

bool daemon_has_rebalanced(const struct daemon_request *request)
{
    return request->report->rebalances[SM_REBALANCE].served >= request->ticket;
}

uint64_t daemon_start_dry_run(const struct daemon_request *request)
{
    return sm_request_rebalance(request->state->sm, SM_DRY_RUN);
}

bool daemon_has_dry_run(const struct daemon_request *request)
{
    return request->report->rebalances[SM_DRY_RUN].served >= request->ticket;
}
