/* A standby's watch over the master, or over the SM that ought to become it. */
#include "sm/election_private.h"

#define POLL_INTERVAL CS_SECOND
#define REMINDER_INTERVAL (10 * CS_SECOND)
#define PASS_OVER_FOR (60 * CS_SECOND)

enum {
    POLLS_UNTIL_DEAD = 2, /* each with all its retries */
    POLLS_FOR_AN_HEIR = 10,
};

struct watch sm_watch_begin(cs_time now)
{
    return (struct watch){.next_poll = now + POLL_INTERVAL,
                          .next_reminder = now + REMINDER_INTERVAL};
}

/* A master that has missed our arrival hands over only once a trap has made it sweep. */
static void remind_master(struct sm_election *election)
{
    const struct sm_peer *master = &election->standing.other;
    uint8_t mad[IB_MAD_MAX];

    if (election->now < election->watch.next_reminder || !election->own_lid || !master->lid ||
        master->info.key != election->self.key || !sm_outranks(&election->self, &master->info))
        return;
    election->watch.next_reminder = election->now + REMINDER_INTERVAL;

    size_t length = election->env->family->frame_priority_trap(mad, election->own_lid,
                                                               election->self.activity++);
    mai_send(election->env->mai, &(struct ib_address){.lid = (uint16_t)master->lid}, mad, length,
             0);
}

void sm_watch_answered(struct sm_election *election)
{
    const struct ib_sm_info *watched = &election->standing.other.info;
    struct watch *watch = &election->watch;

    watch->polling = false;
    watch->silent_polls = 0;
    watch->idle_polls = watched->state == IB_SM_MASTER ? 0 : watch->idle_polls + 1;
    if (!watch->idle_polls) {
        remind_master(election);
    } else if (watched->state == IB_SM_NOT_ACTIVE || !sm_outranks(watched, &election->self)) {
        watch->verdict = "is no longer master";
    } else if (watch->idle_polls >= POLLS_FOR_AN_HEIR) {
        watch->verdict = "has not taken over";
        election->passed_over = watched->guid;
        election->passed_over_until = election->now + PASS_OVER_FOR;
    }
}

void sm_watch_failed(struct sm_election *election, uint16_t status)
{
    struct watch *watch = &election->watch;

    watch->polling = false;
    if (status != SM_NO_REPLY)
        watch->verdict = "has stopped";
    else if (++watch->silent_polls >= POLLS_UNTIL_DEAD)
        watch->verdict = "does not answer";
}

cs_time sm_watch_run(struct sm_election *election)
{
    struct watch *watch = &election->watch;

    if (election->self.state != IB_SM_STANDBY || watch->polling)
        return CS_NEVER;
    if (watch->verdict) {
        SAY(election, "the SM at %s %s; looking for a master", election->standing.other.name.text,
            watch->verdict);
        sm_election_enter(election, IB_SM_DISCOVERING);
        sm_election_publish(election);
        return CS_NEVER;
    }
    if (election->now < watch->next_poll)
        return watch->next_poll;
    watch->polling = true;
    watch->next_poll = election->now + POLL_INTERVAL;
    sm_election_ask(election, WATCHED, JUST_ASK);
    return election->now;
}
