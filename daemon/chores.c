/* Asks the sweep for work that a command waits for. */
#include "daemon/answers.h"

uint64_t daemon_start_sweep(const struct daemon_question *question)
{
    return sm_request_sweep(question->view->sm);
}

bool daemon_has_swept(const struct daemon_question *question)
{
    return question->report->requests_served >= question->ticket;
}

uint64_t daemon_start_rebalance(const struct daemon_question *question)
{
    return sm_request_rebalance(question->view->sm, SM_REBALANCE);
}

bool daemon_has_rebalanced(const struct daemon_question *question)
{
    return question->report->rebalances[SM_REBALANCE].served >= question->ticket;
}

uint64_t daemon_start_dry_run(const struct daemon_question *question)
{
    return sm_request_rebalance(question->view->sm, SM_DRY_RUN);
}

bool daemon_has_dry_run(const struct daemon_question *question)
{
    return question->report->rebalances[SM_DRY_RUN].served >= question->ticket;
}
