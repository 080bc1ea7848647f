/* health/poller.h - reads every live port's counters, round after round, at a bounded rate.
 * It is a machine of its own. Its packets use a data VL, never the sweep's VL15, and it sends
 * none while a sweep is under way. Apart from the machine, all is safe from any thread. */
#ifndef FM_HEALTH_POLLER_H
#define FM_HEALTH_POLLER_H

#include "health/db.h"
#include "sm/sm.h"

struct health_poller;

/* Installs its filters. It polls while 'sm' is master, or observes. */
struct health_poller *health_poller_create(const struct sm_env *env, struct sm *sm,
                                           const struct config *config);
/* The machine may not be running. */
void health_poller_destroy(struct health_poller *poller);
struct cs_machine health_poller_machine(struct health_poller *poller);

void health_poller_reconfigure(struct health_poller *poller, const struct config *config);
struct health_db *health_poller_db(struct health_poller *poller);

struct health_polling {
    bool enabled; /* by the settings, and by the SM's role */
    uint64_t rounds;
    /* Of the last round. */
    unsigned ports_read;
    cs_time duration;
};

struct health_polling health_poller_progress(struct health_poller *poller);

#endif
