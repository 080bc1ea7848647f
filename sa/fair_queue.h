/* sa/fair_queue.h - waiting requests: first in, first out for each port, and round robin across
 * ports. When it is full, the ports with the most lose theirs. Not locked. */
#ifndef FM_SA_FAIR_QUEUE_H
#define FM_SA_FAIR_QUEUE_H

#include "fabric/attributes.h"
#include "ib/mad.h"

#include <sys/queue.h>

struct sa_request {
    TAILQ_ENTRY(sa_request) link; /* private */
    fabric_lid source;            /* the first LID of the port that sent it */
    struct ib_address from;
    size_t length;
    uint8_t mad[]; /* zero from 'length' up to the end of any record */
};

/* A copy, which takes less room than the buffer. Release it with free(). */
struct sa_request *sa_request_create(const struct ib_mad *mad, fabric_lid source);

struct sa_fair_queue;

/* Release it with free(), once it is empty. */
struct sa_fair_queue *sa_fair_queue_create(size_t most, size_t most_of_one);

enum sa_admission {
    SA_ADMITTED,
    SA_ALREADY_WAITING, /* it is a resend */
    SA_ONE_WAS_SHED,    /* this one or another */
};

/* Takes over 'request'. */
enum sa_admission sa_fair_queue_add(struct sa_fair_queue *queue, struct sa_request *request);
/* The request whose turn it is, or NULL. Its port has no further turn until it is finished. */
struct sa_request *sa_fair_queue_begin(struct sa_fair_queue *queue);
/* Gives the request back to the caller. */
void sa_fair_queue_finish(struct sa_fair_queue *queue, struct sa_request *request);
bool sa_fair_queue_ready(const struct sa_fair_queue *queue);

#endif
