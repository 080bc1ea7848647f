/* health/judge.h - what is wrong with one link, one node or the whole fabric. Reads no clock. */
#ifndef FM_HEALTH_JUDGE_H
#define FM_HEALTH_JUDGE_H

#include "health/findings.h"
#include "health/losses.h"
#include "health/register.h"
#include "sa/view.h"

struct health_scene {
    const struct sa_view *view; /* the snapshot and the settings */
    struct health_register *known;
    const struct health_losses *losses;
    cs_time now;
    struct health_findings *findings; /* where they go */
};

/* A finding about the link at 'port', which has a cable in 'fabric'. */
struct health_finding health_about_link(const struct fabric *fabric, fabric_port_id port,
                                        enum health_severity severity, enum health_kind kind,
                                        const char *advice);

/* The width, speed, MTU and counters of a port's link, if it has one. */
void health_judge_link(const struct health_scene *scene, fabric_port_id port);
/* Whether the node of that end port answers. */
void health_judge_node(const struct health_scene *scene, fabric_port_id end_port);
void health_judge_concern(const struct health_scene *scene, const struct fabric_concern *concern);
/* 'lost' is a port with a link in the losses' fabric. */
void health_judge_loss(const struct health_scene *scene, fabric_port_id lost);
/* All of these, for everything. */
void health_judge_fabric(const struct health_scene *scene);

#endif
