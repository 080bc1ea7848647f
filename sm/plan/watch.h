/* sm/plan/watch.h - where a valid policy hardly does, on this fabric, what its author meant. The
 * status shows it after each sweep, so it follows what differs between snapshots. */
#ifndef FM_SM_PLAN_WATCH_H
#define FM_SM_PLAN_WATCH_H

#include "fabric/finding.h"
#include "sa/view.h"

struct sm_watch;

/* Shares 'config'. */
struct sm_watch *sm_watch_create(const struct config *config);
/* Accepts NULL. */
void sm_watch_destroy(struct sm_watch *watch);
/* Shares the fabric of the view, which has that config. */
void sm_watch_follow(struct sm_watch *watch, const struct sa_view *view);
/* For the view that it last followed: GUIDs that no port has, and tenants whose key is not at index
 * 0. */
void sm_watch_report(const struct sm_watch *watch, const struct sa_view *view,
                     struct fabric_findings *problems);

/* Hosts whose links could not carry their partition's broadcast group. It looks at each. */
void sm_warn_of_slow_links(const struct sa_view *view, struct fabric_findings *problems);

#endif
