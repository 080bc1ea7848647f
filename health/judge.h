/* health/judge.h - what is wrong with one link, one node or the whole fabric. Reads no clock. */
#ifndef FM_HEALTH_JUDGE_H
#define FM_HEALTH_JUDGE_H

#include "fabric/finding.h"
#include "health/db.h"
#include "health/lost_links.h"
#include "sa/view.h"
#include "sm/election/election.h"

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
/* Whether the node of that end port answers. */
void health_judge_node(const struct health_context *context, fabric_port_id end_port);
/* 'lost' is a port in the fabric of the lost links. */
void health_judge_loss(const struct health_context *context, fabric_port_id lost);
/* All of these, for everything. */
void health_judge_fabric(const struct health_context *context);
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

#endif
