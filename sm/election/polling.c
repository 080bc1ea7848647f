/* A standby polls the master, or the SM that ought to become it. Giving up only leads to discovery,
 * which asks that SM again by a fresh route, so a false alarm causes no takeover. */
#include "sm/election/election_private.h"

#include "cs/alloc.h"

#define LONGEST_INTERVAL CS_SECOND
#define REMINDER_INTERVAL (10 * CS_SECOND)
#define WAIT_FOR_A_BETTER_SM (10 * CS_SECOND)
#define WAIT_AFTER_HANDOVER (2 * CS_SECOND)
#define PASS_OVER_FOR (60 * CS_SECOND)

/* Polls in one Failover/Timeout. */
enum {
    POLLS = 8,
    POLLS_WHEN_SILENT = 20,
    POLLS_OF_A_COLD_STANDBY = 2,
    /* Time alone proves nothing: this process may be the one that was frozen. */
    LEAST_SILENT_POLLS = 4,
    LAST_RANK = 8,
};

struct polling sm_polling_begin(cs_time now)
{
    return (struct polling){
        .next_poll = now, .next_reminder = now + REMINDER_INTERVAL, .heard_at = now, .led_at = now};
}

static cs_time interval(const struct sm_election *election, unsigned polls)
{
    return CS_MIN(election->view.config.failover_timeout / polls, LONGEST_INTERVAL);
}

/* A master that has missed our arrival hands over only once a trap has made it sweep. */
bool sm_polling_remind(struct sm_election *election)
{
    const struct sm_peer *master = &election->view.other;
    fabric_lid own_lid = election->view.known->own_lid;
    uint8_t mad[IB_MAD_MAX];

    if (!own_lid || !master->lid || sm_election_is_ineligible(election) ||
        master->info.key != election->view.self.key ||
        !sm_displaces(&election->view.self, &master->info))
        return false;

    size_t length = election->view.env->family->frame_priority_trap(mad, own_lid,
                                                                    election->view.self.act_count);
    mai_send(election->view.env->mai, &(struct ib_address){.lid = (uint16_t)master->lid}, mad,
             length, 0);
    return true;
}

/* Standbys start discovering in order of rank, so that the best finds the fabric quiet. */
static void give_up(struct sm_election *election, const char *failure)
{
    unsigned rank = sm_view_rank(&election->view);

    if (election->polling.failure)
        return;
    election->polling.failure = failure;
    election->polling.give_up_at =
        election->view.now + CS_MIN(rank, LAST_RANK) * interval(election, POLLS);
}

static void await_master(struct sm_election *election)
{
    const struct ib_sm_info *polled = &election->view.other.info;
    struct polling *polling = &election->polling;
    cs_time waited = election->view.now - polling->led_at;
    bool is_active = polled->state != IB_SM_NOT_ACTIVE;

    if (is_active && polling->handing_over && waited < WAIT_AFTER_HANDOVER) {
        polling->next_poll = election->view.now + interval(election, POLLS_WHEN_SILENT);
    } else if (!is_active || !sm_outranks(polled, &election->view.self)) {
        give_up(election, polling->handing_over ? "has not taken over" : "is no longer master");
    } else if (waited >= WAIT_FOR_A_BETTER_SM) {
        give_up(election, "has not taken over");
        election->passed_over = polled->guid;
        election->passed_over_until = election->view.now + PASS_OVER_FOR;
    }
}

void sm_polling_answered(struct sm_election *election)
{
    struct polling *polling = &election->polling;
    bool is_warm = sm_view_rank(&election->view) < SM_WARM_STANDBYS;

    polling->heard_at = election->view.now;
    polling->silent_polls = 0;
    polling->next_poll =
        election->view.now + interval(election, is_warm ? POLLS : POLLS_OF_A_COLD_STANDBY);
    if (election->view.other.info.state != IB_SM_MASTER) {
        await_master(election);
        return;
    }
    sm_sync_note_master(election->sync, &election->view.other.info, election->view.other.lid);
    polling->led_at = election->view.now;
    polling->failure = NULL;
    if (polling->handing_over)
        sm_handover_conclude(election, NULL);
    if (polling->next_reminder <= election->view.now && sm_polling_remind(election))
        polling->next_reminder = election->view.now + REMINDER_INTERVAL;
}

void sm_polling_failed(struct sm_election *election, uint16_t status)
{
    election->polling.silent_polls++;
    if (status != SM_NO_REPLY)
        give_up(election, "has stopped");
}

static void poll_master(struct sm_election *election)
{
    struct polling *polling = &election->polling;
    cs_time wait = interval(election, POLLS);

    /* HANDOVER or its reply may have been lost. */
    if (polling->handing_over && polling->heard_at > polling->led_at && !polling->failure)
        sm_sminfo_ask_polled(election, IB_SM_HANDOVER, wait);
    sm_sminfo_ask_polled(election, GET, wait);
    polling->next_poll = election->view.now + CS_MAX(interval(election, POLLS_WHEN_SILENT),
                                                     wait / (CS_LEAST_WINDOW - 1));
}

cs_time sm_polling_run(struct sm_election *election)
{
    struct polling *polling = &election->polling;
    cs_time deadline = polling->heard_at + election->view.config.failover_timeout;

    if (election->view.self.state != IB_SM_STANDBY)
        return CS_NEVER;
    if (deadline <= election->view.now && polling->silent_polls >= LEAST_SILENT_POLLS)
        give_up(election, "does not answer");
    if (polling->failure && polling->give_up_at <= election->view.now) {
        SM_LOG(&election->view, CS_LOG_INFO, "the SM at %s %s; looking for a master",
               election->view.other.name.text, polling->failure);
        sm_election_enter(election, IB_SM_DISCOVERING);
        sm_election_publish(election);
        return election->view.now;
    }
    if (polling->next_poll <= election->view.now)
        poll_master(election);
    return cs_earlier(polling->next_poll, polling->failure ? polling->give_up_at : CS_NEVER);
}
