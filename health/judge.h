/* health/judge.h - what is wrong with the fabric, and why. Reads no clock. */
#ifndef FM_HEALTH_JUDGE_H
#define FM_HEALTH_JUDGE_H

#include "cs/clock.h"
#include "fabric/fabric.h"
#include "fabric/finding.h"
#include "fabric/walk.h"
#include "health/db.h"
#include "route/balance/aim.h"
#include "sa/view.h"
#include "sm/election/election.h"
#include "store/store.h"

/* lost_links.c: the links that were there and are gone, kept for a day. They form a fabric of their
 * own, so that a node which has vanished can still be looked up. Reads no clock; not locked. */

/* Starts zeroed. */
struct health_lost_links {
    struct fabric *links; /* NULL if there are none */
    cs_time *lost_at;     /* for each of its ports */

    /* Private. */
    struct fabric *compared;
    size_t capacity;
    cs_time next_expiry;
    bool was_recalled;
};

/* Compares 'fabric' with the one that it was last given, and shares it. False if there was
 * nothing to do. */
bool health_lost_links_update(struct health_lost_links *lost_links, struct fabric *fabric,
                              cs_time now);
/* For a master. 'calendar' is as in struct sm_env. Recalling replaces the links by the stored
 * ones. */
void health_lost_links_save(const struct health_lost_links *lost_links, struct store *store,
                            cs_time calendar);
void health_lost_links_recall(struct health_lost_links *lost_links, struct store *store,
                              cs_time calendar, cs_time now);

/* One that is only to be read, and freed. */
struct health_lost_links health_lost_links_copy(const struct health_lost_links *lost_links);

/* Takes the fabric as it is for right. */
void health_lost_links_forget(struct health_lost_links *lost_links);
void health_lost_links_free(struct health_lost_links *lost_links);

/* judge*.c and advice.c: what is wrong with one link, one node or the whole fabric. */

struct health_context {
    const struct sa_view *view; /* the snapshot and the settings */
    struct health_db *db;
    const struct health_lost_links *lost_links;
    cs_time now;
    struct fabric_findings *findings; /* where they go */
};

/* A finding about the link at 'port', which has a cable in 'fabric'. */
struct fabric_finding health_about_link(const struct fabric *fabric, fabric_port_id port,
                                        enum fabric_severity severity,
                                        enum fabric_finding_code code, const char *advice);

/* The width, speed, MTU and counters of a port's link, if it has one. */
void health_judge_link(const struct health_context *context, fabric_port_id port);
/* The same but for the counters. */
void health_judge_training(const struct health_context *context, fabric_port_id port);
/* Whether the node of that end port answers. */
void health_judge_node(const struct health_context *context, fabric_port_id end_port);
/* 'lost' is a port in the fabric of the lost links. */
void health_judge_loss(const struct health_context *context, fabric_port_id lost);
/* All of these, for everything. */
void health_judge_fabric(const struct health_context *context);
/* Whether the routes are well short of what the cabling allows. */
void health_judge_routes(const struct route_shortfall *shortfall, struct fabric_findings *findings);
/* Whether the findings of `fmctl health` already say what this one of `fmctl status` says. */
bool health_shows_too(const struct fabric_finding *problem);

/* A finding's advice, with the commands that would be obeyed. For the caller to free. 'fabric' may
 * be NULL. */
char *health_advise(const struct fabric *fabric, const struct fabric_finding *finding,
                    bool is_master);

/* For an SM that stands for election. 'fabric' may be NULL. */
void health_judge_managers(const struct sm_role *role, const struct sm_list *sms,
                           const struct fabric *fabric, bool had_standby,
                           struct fabric_findings *findings);

/* explain.c: why a port is not Active, or why two cannot talk. Findings come in the order: the two
 * ends, the P_Key, the route there, the route back. The work does not grow with the fabric. */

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
