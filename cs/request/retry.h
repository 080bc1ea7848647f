/* cs/request/retry.h - how long each send of a request waits for its reply. */
#ifndef FM_CS_REQUEST_RETRY_H
#define FM_CS_REQUEST_RETRY_H

#include "cs/clock.h"
#include "cs/random.h"

/* With a 'step', send k waits k x step, 20% more or less at random, until the waits add up to the
 * budget of timeout x attempts. Without one, there are 'attempts' sends of 'timeout' each. */
struct cs_retry_policy {
    cs_time step;      /* MinRespTimeout */
    cs_time timeout;   /* RespTimeout */
    unsigned attempts; /* MaxAttempts */
};

/* Starts zeroed for each request. */
struct cs_retry {
    unsigned sends;
    cs_time spent;
};

cs_time cs_retry_budget(const struct cs_retry_policy *policy);

/* The wait for the next send, never below 'least'; 0 once the budget is spent. */
cs_time cs_retry_next(struct cs_retry *retry, const struct cs_retry_policy *policy, cs_time least,
                      struct cs_random *random);

#endif
