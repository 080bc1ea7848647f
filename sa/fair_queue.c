#include "sa/fair_queue.h"

#include "cs/alloc.h"
#include "sa/wire/wire.h"

#include <stdlib.h>
#include <string.h>

/* A host that resends has few requests outstanding. */
enum {
    SEARCHED_FOR_RESENDS = 8
};

struct source {
    TAILQ_HEAD(requests, sa_request) requests; /* set up when the first one comes */
    TAILQ_ENTRY(source) link;
    LIST_ENTRY(source) among_equals;
    size_t count;
};

struct sa_fair_queue {
    size_t most;
    size_t most_of_one;
    size_t count;
    size_t source_count;
    TAILQ_HEAD(, source) round_robin; /* those that wait, and are not being served */
    size_t longest;                   /* the most that one port has */
    struct source sources[FABRIC_MAX_UNICAST_LID + 1];
    LIST_HEAD(equals, source) by_count[];
};

struct sa_request *sa_request_create(const struct ib_mad *mad, fabric_lid source)
{
    size_t room = CS_MAX(mad->length, IB_SA_DATA + SA_LARGEST_OF_ANY_FORMAT);
    struct sa_request *request = cs_alloc(1, sizeof(*request) + room);

    request->source = source;
    request->from = mad->from;
    request->length = mad->length;
    memcpy(request->mad, mad->data, mad->length);
    return request;
}

struct sa_fair_queue *sa_fair_queue_create(size_t most, size_t most_of_one)
{
    struct sa_fair_queue *queue =
        cs_alloc(1, sizeof(*queue) + (most_of_one + 1) * sizeof(struct equals));

    queue->most = most;
    queue->most_of_one = most_of_one;
    TAILQ_INIT(&queue->round_robin);
    return queue;
}

/* By one more or less. A full queue is asked for the longest at each arrival, so that must not take
 * a search. */
static void set_count(struct sa_fair_queue *queue, struct source *source, size_t count)
{
    if (source->count)
        LIST_REMOVE(source, among_equals);
    if (count)
        LIST_INSERT_HEAD(&queue->by_count[count], source, among_equals);
    if (count > queue->longest || LIST_EMPTY(&queue->by_count[queue->longest]))
        queue->longest = count;
    queue->count = queue->count - source->count + count;
    source->count = count;
}

static bool is_resend(const struct source *source, const struct sa_request *request)
{
    const struct sa_request *earlier = source->count ? TAILQ_FIRST(&source->requests) : NULL;

    for (unsigned i = 0; earlier && i < SEARCHED_FOR_RESENDS; i++) {
        if (memcmp(earlier->mad, request->mad, IB_MAD_SIZE) == 0 &&
            earlier->from.qp == request->from.qp)
            return true;
        earlier = TAILQ_NEXT(earlier, link);
    }
    return false;
}

/* Drops the newest request of a port that has more than its share. False if the newcomer's own
 * port has its share already. */
static bool make_room(struct sa_fair_queue *queue, const struct source *newcomer)
{
    size_t share = CS_MAX(queue->count / (queue->source_count + !newcomer->count), 1);

    if (newcomer->count >= share || queue->longest <= share)
        return false;

    struct source *source = LIST_FIRST(&queue->by_count[queue->longest]);
    struct sa_request *newest = TAILQ_LAST(&source->requests, requests);
    TAILQ_REMOVE(&source->requests, newest, link);
    free(newest);
    set_count(queue, source, source->count - 1);
    return true;
}

enum sa_admission sa_fair_queue_add(struct sa_fair_queue *queue, struct sa_request *request)
{
    struct source *source = &queue->sources[request->source];
    bool full = queue->count == queue->most;

    if (is_resend(source, request)) {
        free(request);
        return SA_ALREADY_WAITING;
    }
    if (source->count == queue->most_of_one || (full && !make_room(queue, source))) {
        free(request);
        return SA_ONE_WAS_SHED;
    }
    if (!source->count) {
        TAILQ_INIT(&source->requests);
        TAILQ_INSERT_TAIL(&queue->round_robin, source, link);
        queue->source_count++;
    }
    TAILQ_INSERT_TAIL(&source->requests, request, link);
    set_count(queue, source, source->count + 1);
    return full ? SA_ONE_WAS_SHED : SA_ADMITTED;
}

struct sa_request *sa_fair_queue_begin(struct sa_fair_queue *queue)
{
    struct source *source = TAILQ_FIRST(&queue->round_robin);

    if (!source)
        return NULL;
    TAILQ_REMOVE(&queue->round_robin, source, link);
    return TAILQ_FIRST(&source->requests);
}

void sa_fair_queue_finish(struct sa_fair_queue *queue, struct sa_request *request)
{
    struct source *source = &queue->sources[request->source];

    TAILQ_REMOVE(&source->requests, request, link);
    set_count(queue, source, source->count - 1);
    if (source->count)
        TAILQ_INSERT_TAIL(&queue->round_robin, source, link);
    else
        queue->source_count--;
}

bool sa_fair_queue_ready(const struct sa_fair_queue *queue)
{
    return !TAILQ_EMPTY(&queue->round_robin);
}
