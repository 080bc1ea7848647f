/* cs/request/dispatch.h - keeps a window of requests in flight, and resends those that go
 * unanswered.
 *
 * The transport times each send and hands it back when its wait is over; ageing a second later is
 * only the safety net. Management packets have no flow control, so the window starts small, grows
 * with each reply and shrinks on loss. Reads no clock and is not locked. */
#ifndef FM_CS_REQUEST_DISPATCH_H
#define FM_CS_REQUEST_DISPATCH_H

#include "cs/clock.h"
#include "cs/counters.h"
#include "cs/random.h"

#include <stdbool.h>

/* The bits of a transaction id below its space. */
enum {
    CS_TID_SERIAL_BITS = 28
};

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

/* The wait for the next send, never below 'least'; 0 once the budget is spent. */
cs_time cs_retry_next(struct cs_retry *retry, const struct cs_retry_policy *policy, cs_time least,
                      struct cs_random *random);

#define CS_SAFETY_NET CS_SECOND
/* After its retries, a request waits once for this long (or for the whole budget, if longer).
 * The kernel drops late replies, so this is the only way to hear a very slow node. */
#define CS_LAST_TRY CS_SECOND

enum {
    CS_LEAST_WINDOW = 4
};

/* For a request whose destination is not known yet, such as the far end of a cable. */
#define CS_NO_TARGET UINT32_MAX

/* Says what to send, not the bytes: those are made for each send, from what is known by then. */
struct cs_request {
    const void *kind;
    uint32_t target; /* a small number for each node, or CS_NO_TARGET */
    uint32_t subject;
    uint32_t index;
    uint16_t least_wait_ms;
    uint8_t most_sends; /* 0 for the whole schedule */
};

struct cs_context {
    struct cs_request request;
    struct cs_retry retry;
    uint32_t tid;
    uint32_t echo; /* for the sender: what the reply must repeat */
    cs_time first_sent;
    cs_time sent;
    cs_time wait;
    cs_time deadline;
    bool in_window;
    bool had_last_try;
    bool reply_possible;

    /* Private. */
    bool in_use;
    struct cs_context *next;
};

struct cs_dispatch_limits {
    struct cs_retry_policy retry;
    unsigned total; /* also the size of the context pool */
    unsigned per_target;
};

struct cs_dispatch_setup {
    const char *name; /* the start of its counters' names */
    struct cs_counters *counters;
    struct cs_dispatch_limits limits;
    bool has_flow_control; /* no packet is dropped for lack of room, so the window stays open */
    unsigned tid_space;    /* 0-15; the ids of different spaces never meet */
    uint64_t seed;

    void *owner;
    /* Sends context->request with context->tid and context->wait. False if it did not go out. */
    bool (*send)(void *owner, struct cs_context *context);
    /* No reply will come. It may submit more. */
    void (*give_up)(void *owner, const struct cs_request *request);
};

struct cs_dispatch_totals {
    uint64_t sends;
    uint64_t resends;
};

struct cs_dispatch;

struct cs_dispatch *cs_dispatch_create(const struct cs_dispatch_setup *setup);
void cs_dispatch_destroy(struct cs_dispatch *dispatch);

/* Never refuses: a request waits its turn for as long as the pool or its node is full. */
void cs_dispatch_submit(struct cs_dispatch *dispatch, const struct cs_request *request);
/* Drops all requests without a callback, and forgets which nodes were slow or silent. */
void cs_dispatch_reset(struct cs_dispatch *dispatch);
/* Ages the contexts and fills the window. Returns when it is next due. */
cs_time cs_dispatch_run(struct cs_dispatch *dispatch, cs_time now);

/* The context that waits for 'tid'. NULL for a late or duplicate reply, which is counted. */
struct cs_context *cs_dispatch_match(struct cs_dispatch *dispatch, uint32_t tid);
/* What became of a matched context: it is done; */
void cs_dispatch_answered(struct cs_dispatch *dispatch, struct cs_context *context, cs_time now);
/* its send came back unanswered; */
void cs_dispatch_returned(struct cs_dispatch *dispatch, struct cs_context *context, cs_time now);
/* or its reply was of no use (busy or malformed), so it is resent when its wait is over. */
void cs_dispatch_postpone(struct cs_dispatch *dispatch, struct cs_context *context);

/* How many requests have gone unanswered at least once, and are still being tried. */
unsigned cs_dispatch_stragglers(const struct cs_dispatch *dispatch);
/* Whether those fill the pool while others wait, and at least half of them get all retries. */
bool cs_dispatch_clogged(const struct cs_dispatch *dispatch);
bool cs_dispatch_idle(const struct cs_dispatch *dispatch);
struct cs_dispatch_totals cs_dispatch_totals(const struct cs_dispatch *dispatch);

#endif
