/* sm/smp/batches.h - packs a requester's requests to one node into few SMPs, where the family can.
 * The owner notices nothing: each request is still aimed, filled and answered by itself. */
#ifndef FM_SM_SMP_BATCHES_H
#define FM_SM_SMP_BATCHES_H

#include "sm/smp/requester.h"

struct sm_batches;

/* Borrows all three. */
struct sm_batches *sm_batches_create(const struct sm_env *env,
                                     const struct sm_requester_setup *setup,
                                     struct cs_dispatch *dispatch);
void sm_batches_destroy(struct sm_batches *batches);

/* Submits the request, or holds it until the next flush. */
void sm_batches_add(struct sm_batches *batches, const struct cs_request *request);
/* Submits what is held. False if nothing was. */
bool sm_batches_flush(struct sm_batches *batches);
/* Forgets what is held. */
void sm_batches_reset(struct sm_batches *batches);

/* The rest is for those of the dispatcher's requests that are batches. */
bool sm_is_batch(const struct cs_request *request);
/* Writes the whole SMP and returns its length, or 0 if there is no route. */
size_t sm_batch_frame(struct sm_batches *batches, const struct cs_context *context, uint8_t *mad);
/* What a reply does not settle is asked again singly, since a refusal does not say whose it is. */
void sm_batch_answered(struct sm_batches *batches, const struct cs_context *context,
                       const struct ib_mad *reply);
void sm_batch_unanswered(struct sm_batches *batches, const struct cs_request *batch);

#endif
