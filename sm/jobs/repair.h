/* sm/jobs/repair.h - lets the repair of a lost link go ahead of a long sweep: one that reads the
 * whole fabric, waits for a silent node, applies a reload, or routes many new switches.
 *
 * The long sweep ends where it is, its other work is put aside, and it starts again afterwards. */
#ifndef FM_SM_JOBS_REPAIR_H
#define FM_SM_JOBS_REPAIR_H

#include "sm/discover/lookout.h"
#include "sm/stage/runner.h"

/* Starts zeroed, apart from the lookout. */
struct sm_repair {
    struct sm_lookout *lookout;
    struct sm_config_digest digest, digest_in_force; /* of the config, and of the last applied */
    bool routes_are_in_force; /* although the last sweep has left other work */
    bool is_due;
    bool is_growing, has_found_loss;
    uint64_t looked_after;     /* so many SMPs, for growth */
    unsigned false_alarms;     /* that have cancelled this sweep's routing */
    fabric_lid top;            /* before this sweep */
    struct sm_plan_mark *mark; /* likewise, if it grows */

    /* While it runs. */
    struct fabric_changes put_aside;
    struct fabric_changes suspects; /* likewise, by LID */
    bool put_all_aside, put_surprise_aside;
    uint32_t port_count;
};

void sm_repair_free(struct sm_repair *repair);

/* Between jobs: whether routes could be repaired with all other work left as it is. */
bool sm_can_repair_alone(const struct sm_parts *parts);
/* Before the job sm_repair_sweep starts, and once its model is closed. */
void sm_repair_begin(const struct sm_parts *parts);
void sm_repair_conclude(const struct sm_sweep *sweep);

/* These four are for a full sweep. Call the first as it starts, and the last once it has ended. */
void sm_repair_note_start(const struct sm_sweep *sweep);
void sm_repair_note_trap(const struct sm_sweep *sweep);
/* Whether it is to be interrupted now. If so, a repair is then due. */
bool sm_gives_way_to_repair(struct sm_sweep *sweep);
void sm_repair_note_end(const struct sm_sweep *sweep);

/* Plans the routes. A trap cancels a long routing until the lookout has judged it. */
enum sm_step sm_route_unless_disturbed(struct sm_sweep *sweep);

#endif
