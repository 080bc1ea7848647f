/* sm/discover/walk.h - the state of one discovery, which walk.c, survey.c and links.c share. */
#ifndef FM_SM_DISCOVER_WALK_H
#define FM_SM_DISCOVER_WALK_H

#include "sm/discover/discover.h"

/* What discovery has found out across one port's cable. */
struct sm_probe {
    bool waits : 1; /* for its turn */
    bool sent : 1;
    bool failed : 1;
    bool assumed : 1; /* the far end is silent, so it is taken as it was */
    bool trusted : 1; /* it is taken as it was without asking */
    bool linked : 1;  /* the model's link is confirmed */
    bool entered : 1; /* this end port was reached */
    bool claims : 1;  /* the far end says that it is 'claim', which was reached another way */
    bool is_wanted : 1, is_surveyed : 1; /* a narrow sweep is to read the port; it has asked */
    uint8_t reached;                     /* at a node's port 0: 0, or 1 more than the hops to it */
    fabric_port_id claim;
    uint64_t claimed_guid; /* the node GUID that it gave */
    const char *doubt;     /* why its link does not believe that, or NULL */
};

/* Starts zeroed. */
struct sm_survey {
    bool is_surprised; /* the sweep has to look everywhere after all */

    /* The rest is private to survey.c. */
    struct fabric_changes stranded; /* switches whose directed routes end with a lost link */
    struct cs_map by_node;
    struct sm_visit *visits;
    struct sm_loss *losses;
    size_t count, room, loss_count, loss_room;
};

struct sm_walk {
    /* Links are followed in this order. */
    enum sm_turn {
        SM_SOUND_LINKS,
        SM_AVOIDED_LINKS, /* directed routes should not depend on them either */
        SM_NEW_LINKS,
    } turn;
    struct sm_probe **probes; /* in pages that are made on first use */
    size_t probe_pages;
    struct fabric_changes suspects; /* that are to be read anew */
    struct sm_survey survey;
    uint32_t nodes, ports; /* that were reached */
};

/* ---- links.c ---- */

struct sm_probe *sm_probe_at(const struct sm_sweep *sweep, fabric_port_id port);
void sm_forget_probes(struct sm_walk *walk);
/* A narrow sweep counts all as reached and entered that has kept its link in the model. */
bool sm_is_reached(const struct sm_sweep *sweep, fabric_node_id node);
bool sm_is_entered(const struct sm_sweep *sweep, fabric_port_id end_port);
/* Whether the port had an Active link when the last sweep ended. */
bool sm_was_live(const struct sm_sweep *sweep, fabric_port_id port);
/* Whether the far end has named the port in turn. */
bool sm_is_claim_returned(const struct sm_sweep *sweep, fabric_port_id port);

/* Enters the link between two ports, in place of any other that they had. */
void sm_link(struct sm_sweep *sweep, fabric_port_id a, fabric_port_id b);
void sm_drop_link(struct sm_sweep *sweep, fabric_port_id port);
/* Its neighbours are then among the changes too. */
void sm_remove_node(struct sm_sweep *sweep, fabric_node_id id);
/* Notes what the node behind the port claims to be. True if it is not to enter the model. */
bool sm_turns_away(struct sm_sweep *sweep, fabric_port_id from, const struct ib_node_reply *reply);

/* The last two steps. */
enum sm_step sm_look_again_at_claims(struct sm_sweep *sweep);
enum sm_step sm_settle_links(struct sm_sweep *sweep);

/* ---- survey.c ---- */

void sm_survey_begin(struct sm_sweep *sweep);
/* Has a switch's port read. False if it was already, or cannot be. One that turns out to have a
 * link that is not known to be live then 'waits'. */
bool sm_survey_port(struct sm_sweep *sweep, fabric_port_id port);
/* Makes the next requests, when none is outstanding. False if nothing is left to do. */
bool sm_survey_goes_on(struct sm_sweep *sweep);
void sm_survey_free(struct sm_survey *survey);

#endif
