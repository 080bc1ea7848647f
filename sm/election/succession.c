/* Keeps track of whose state the store holds, for the sweep that takes over. */
#include "sm/election/election_private.h"

/* A master speaks to a warm standby each second. */
#define STILL_CURRENT (2500 * CS_MS)
/* In which a new master, or a session that was broken, has brought the copy up to date. */
#define NEARLY_CURRENT (5 * CS_SECOND)

bool sm_lids_include(uint64_t lids, fabric_lid lid)
{
    for (; lids; lids >>= SM_LID_BITS) {
        if ((uint16_t)lids == lid)
            return true;
    }
    return false;
}

uint64_t sm_lids_with(uint64_t lids, fabric_lid lid)
{
    return !lid || sm_lids_include(lids, lid) ? lids : lids << SM_LID_BITS | (uint16_t)lid;
}

static bool was_current_within(const struct sm_election *election, cs_time time)
{
    return election->current_at && election->now < election->current_at + time;
}

/* The master starts it again, if it can. */
static void give_up_copy(struct sm_election *election)
{
    if (election->mirror.replica.copy == SM_COPY_CURRENT)
        election->mirror.replica.copy = SM_COPY_NONE;
    election->mirror.replica.session = 0;
    election->current_at = 0;
    election->roster_is_stale = true;
}

void sm_freshness_enter(struct sm_election *election, enum ib_sm_state state)
{
    election->role.freshness.is_recent =
        state == IB_SM_MASTER && election->self.state != IB_SM_MASTER &&
        was_current_within(election, election->config.failover_timeout + NEARLY_CURRENT);
    if (election->self.state != IB_SM_MASTER || state == IB_SM_DISCOVERING)
        return;
    /* Only a successor starts from this SM's state. A rival has its own. */
    election->current_at = election->parting.cause == NOT_PARTING ? 0 : election->now;
    election->role.freshness = (struct sm_freshness){0};
}

void sm_freshness_note_cut(struct sm_election *election)
{
    give_up_copy(election);
    election->role.freshness.was_cut_off = true;
    election->role.freshness.is_of_foreign = false;
}

void sm_freshness_note_copy(struct sm_election *election, fabric_lid lid)
{
    struct sm_freshness *freshness = &election->role.freshness;

    election->current_at = election->now;
    *freshness = (struct sm_freshness){
        .lids = sm_lids_with(freshness->was_cut_off ? 0 : freshness->lids, lid)};
}

void sm_freshness_note_master(struct sm_election *election, const struct ib_sm_info *master,
                              fabric_lid lid)
{
    struct sm_freshness *freshness = &election->role.freshness;
    const struct sm_replica *replica = &election->mirror.replica;
    bool is_shadowed = election->shadow.master == master->guid && election->shadow.has_copied;
    bool has_copy = replica->master == master->guid && replica->copy == SM_COPY_CURRENT;

    *freshness = (struct sm_freshness){
        .lids = is_shadowed || was_current_within(election, NEARLY_CURRENT)
                    ? sm_lids_with(freshness->lids, lid)
                    : 0,
        .missed_policy =
            sm_is_fm(master) && !(has_copy && was_current_within(election, STILL_CURRENT)),
        .is_of_foreign = !sm_is_fm(master),
    };
    if (has_copy && !was_current_within(election, NEARLY_CURRENT))
        give_up_copy(election);
}
