/* health/explain.h - why a port is not Active, or why two cannot talk.
 * Findings come in the order: the two ends, the P_Key, the route there, the route back. The work
 * does not grow with the fabric. */
#ifndef FM_HEALTH_EXPLAIN_H
#define FM_HEALTH_EXPLAIN_H

#include "fabric/walk.h"
#include "health/judge.h"

/* What a name stands for. */
struct health_subject {
    const struct fabric
        *fabric; /* the snapshot; else that of the lost links, or the cabling plan */
    struct fabric_match match;
};

bool health_find_subject(const struct health_context *context, const char *name,
                         struct health_subject *subject, struct cs_error *error);

static inline bool health_is_present(const struct health_context *context,
                                     const struct health_subject *subject)
{
    return subject->fabric == context->view->fabric;
}

/* A port and its link; or a switch and all its links. */
void health_explain_subject(const struct health_context *context,
                            const struct health_subject *subject);

struct health_route {
    struct fabric_trace out, back;         /* with no hops, unless both ends have LIDs */
    const struct policy_path_terms *terms; /* of the path rule that takes the pair, or NULL */
    bool has_path;
    uint8_t record[IB_PATH_RECORD_SIZE]; /* the PathRecord that the SA gives */
};

/* 'pkey' is the partition that they are to use, or 0 for any. */
void health_explain_pair(const struct health_context *context, const struct health_subject *from,
                         const struct health_subject *to, uint16_t pkey,
                         struct health_route *route);

#endif
