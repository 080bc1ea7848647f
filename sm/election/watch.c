/* A standby's watch over the master, or over the SM that ought to become it. Giving up on it only
 * leads to discovery, which asks it again by a fresh route; so a mistake here takes nothing over.
 */
#include "sm/election/election_private.h"

#include "cs/alloc.h"

#define LONGEST_INTERVAL CS_SECOND
#define REMINDER_INTERVAL (10 * CS_SECOND)
#define PATIENCE_WITH_AN_HEIR (10 * CS_SECOND)
#define PATIENCE_WITH_A_SUCCESSOR (2 * CS_SECOND)
#define PASS_OVER_FOR (60 * CS_SECOND)

/* In one Failover/Timeout. */
enum {
    POLLS = 8,
    POLLS_WHEN_SILENT = 20,
    POLLS_OF_A_COLD_STANDBY = 2,
    /* Time alone proves nothing: this process may have been the one that stood still. */
    LEAST_SILENT_POLLS = 4,
    LAST_RANK = 8,
};

struct watch sm_watch_begin(cs_time now)
{
    return (struct watch){
        .next_poll = now, .next_reminder = now + REMINDER_INTERVAL, .heard_at = now, .led_at = now};
}

static cs_time interval(const struct sm_election *election, unsigned polls)
{
    return CS_MIN(election->config.failover_timeout / polls, LONGEST_INTERVAL);
}

/* A master that has missed our arrival hands over only once a trap has made it sweep. */
bool sm_watch_remind(struct sm_election *election)
{
    const struct sm_peer *master = &election->role.other;
    fabric_lid own_lid = election->known->own_lid;
    uint8_t mad[IB_MAD_MAX];

    if (!own_lid || !master->lid || sm_is_ineligible(&election->role) ||
        master->info.key != election->self.key || !sm_displaces(&election->self, &master->info))
        return false;

    size_t length =
        election->env->family->frame_priority_trap(mad, own_lid, election->self.act_count);
    mai_send(election->env->mai, &(struct ib_address){.lid = (uint16_t)master->lid}, mad, length,
             0);
    return true;
}

/* The standbys go one after the other, so that the best finds the fabric quiet. */
static void give_up(struct sm_election *election, const char *verdict)
{
    unsigned rank = sm_list_rank(election);

    if (election->watch.verdict)
        return;
    election->watch.verdict = verdict;
    election->watch.verdict_at =
        election->now + CS_MIN(rank, LAST_RANK) * interval(election, POLLS);
}

static void await_leadership(struct sm_election *election)
{
    const struct ib_sm_info *watched = &election->role.other.info;
    struct watch *watch = &election->watch;
    cs_time waited = election->now - watch->led_at;
    bool stands = watched->state != IB_SM_NOT_ACTIVE;

    if (stands && watch->handing_over && waited < PATIENCE_WITH_A_SUCCESSOR) {
        watch->next_poll = election->now + interval(election, POLLS_WHEN_SILENT);
    } else if (!stands || !sm_outranks(watched, &election->self)) {
        give_up(election, watch->handing_over ? "has not taken over" : "is no longer master");
    } else if (waited >= PATIENCE_WITH_AN_HEIR) {
        give_up(election, "has not taken over");
        election->passed_over = watched->guid;
        election->passed_over_until = election->now + PASS_OVER_FOR;
    }
}

void sm_watch_answered(struct sm_election *election)
{
    struct watch *watch = &election->watch;
    bool is_warm = sm_list_rank(election) < WARM_STANDBYS;

    watch->heard_at = election->now;
    watch->silent_polls = 0;
    watch->next_poll =
        election->now + interval(election, is_warm ? POLLS : POLLS_OF_A_COLD_STANDBY);
    if (election->role.other.info.state != IB_SM_MASTER) {
        await_leadership(election);
        return;
    }
    sm_freshness_note_master(election, &election->role.other.info, election->role.other.lid);
    watch->led_at = election->now;
    watch->verdict = NULL;
    if (watch->handing_over)
        sm_parting_conclude(election, NULL);
    if (watch->next_reminder <= election->now && sm_watch_remind(election))
        watch->next_reminder = election->now + REMINDER_INTERVAL;
}

void sm_watch_failed(struct sm_election *election, uint16_t status)
{
    election->watch.silent_polls++;
    if (status != SM_NO_REPLY)
        give_up(election, "has stopped");
}

static void poll_watched(struct sm_election *election)
{
    struct watch *watch = &election->watch;
    cs_time wait = interval(election, POLLS);

    /* The command or its reply may have been lost. */
    if (watch->handing_over && watch->heard_at > watch->led_at && !watch->verdict)
        sm_election_ask_watched(election, IB_SM_HANDOVER, wait);
    sm_election_ask_watched(election, JUST_ASK, wait);
    watch->next_poll =
        election->now + CS_MAX(interval(election, POLLS_WHEN_SILENT), wait / (CS_LEAST_WINDOW - 1));
}

cs_time sm_watch_run(struct sm_election *election)
{
    struct watch *watch = &election->watch;
    cs_time deadline = watch->heard_at + election->config.failover_timeout;

    if (election->self.state != IB_SM_STANDBY)
        return CS_NEVER;
    if (deadline <= election->now && watch->silent_polls >= LEAST_SILENT_POLLS)
        give_up(election, "does not answer");
    if (watch->verdict && watch->verdict_at <= election->now) {
        SAY(election, "the SM at %s %s; looking for a master", election->role.other.name.text,
            watch->verdict);
        sm_election_enter(election, IB_SM_DISCOVERING);
        sm_election_publish(election);
        return election->now;
    }
    if (watch->next_poll <= election->now)
        poll_watched(election);
    return cs_earlier(watch->next_poll, watch->verdict ? watch->verdict_at : CS_NEVER);
}
