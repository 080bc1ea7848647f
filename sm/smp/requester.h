/* sm/smp/requester.h - sends SMPs through a context pool of its own, and takes
 * the replies and failed sends back through a pair of filters for each attribute. One thread's. */
#ifndef FM_SM_SMP_REQUESTER_H
#define FM_SM_SMP_REQUESTER_H

#include "cs/request/dispatch.h"
#include "sm/env.h"

/* In place of a MAD status: no reply came. */
enum {
    SM_NO_REPLY = 0
};

enum sm_tid_space {
    SM_TIDS_OF_SWEEP = 1,
    SM_TIDS_OF_ELECTION = 2,
    SM_TIDS_OF_LOOKOUT = 3,
};

struct sm_requester_setup {
    const char *name;
    enum sm_tid_space tid_space;
    const uint16_t *attributes;
    size_t attribute_count;
    bool shares_attributes; /* with a requester that is made later; it takes only its own ids */
    struct cs_wakeup *wakeup;

    /* These may submit, but not reset. */
    void *owner;
    /* Says where a request goes. False if there is no route. */
    bool (*aim)(void *owner, const struct cs_request *request, struct ib_smp *smp);
    /* The M_Key for the first send (0), the second and so on; and word of the one that was
     * answered. Without these two, 'aim' chooses. */
    uint64_t (*choose_key)(void *owner, const struct cs_request *request, unsigned send);
    void (*key_worked)(void *owner, const struct cs_request *request, unsigned send);
    /* Writes a Set's data, which start zeroed. */
    void (*fill)(void *owner, const struct cs_request *request, uint8_t *data);
    /* False if the data make no sense; the request is then sent again. */
    bool (*answered)(void *owner, const struct cs_request *request, const uint8_t *data);
    void (*failed)(void *owner, const struct cs_request *request, uint16_t status);
};

struct sm_requester;

struct sm_requester *sm_requester_create(const struct sm_env *env,
                                         const struct sm_requester_setup *setup);
void sm_requester_destroy(struct sm_requester *requester);

/* For submitting, resetting and asking whether all is done. */
struct cs_dispatch *sm_requester_dispatch(struct sm_requester *requester);
/* Requests to one node that are submitted in this way may share an SMP. */
void sm_requester_submit(struct sm_requester *requester, const struct cs_request *request);
void sm_requester_reset(struct sm_requester *requester);
/* Handles what has come back and fills the window. Returns when it is next due. */
cs_time sm_requester_run(struct sm_requester *requester, cs_time now);

#endif
