#include "cs/request/retry.h"

#include "cs/alloc.h"

#include <stdbool.h>

enum {
    JITTER_PERCENT = 20
};

cs_time cs_retry_budget(const struct cs_retry_policy *policy)
{
    return policy->timeout * policy->attempts;
}

static cs_time stepped_wait(const struct cs_retry *retry, const struct cs_retry_policy *policy,
                            struct cs_random *random)
{
    cs_time nominal = policy->step * retry->sends;
    cs_time jitter = nominal * JITTER_PERCENT / 100;
    cs_time wait = nominal - jitter + cs_random_below(random, 2 * jitter);
    cs_time left = cs_retry_budget(policy) - retry->spent;

    return wait <= left ? wait : CS_MAX(left, policy->step);
}

cs_time cs_retry_next(struct cs_retry *retry, const struct cs_retry_policy *policy, cs_time least,
                      struct cs_random *random)
{
    bool spent =
        policy->step ? retry->spent >= cs_retry_budget(policy) : retry->sends >= policy->attempts;

    if (spent)
        return 0;
    retry->sends++;

    cs_time wait = policy->step ? stepped_wait(retry, policy, random) : policy->timeout;
    wait = CS_MAX(wait, least);
    retry->spent += wait;
    return wait;
}
