#include "sm/election/role.h"

enum {
    FM_MARK = 0x666d, /* "fm" */
    MARK_SHIFT = 16,
};

uint32_t sm_next_act_count(uint32_t act_count)
{
    return (uint32_t)FM_MARK << MARK_SHIFT | (uint16_t)(act_count + 1);
}

bool sm_is_fm(const struct ib_sm_info *info)
{
    return info->act_count >> MARK_SHIFT == FM_MARK;
}

bool sm_outranks(const struct ib_sm_info *a, const struct ib_sm_info *b)
{
    return a->priority != b->priority ? a->priority > b->priority : a->guid < b->guid;
}

bool sm_is_candidate(const struct sm_peer *peer, uint64_t key)
{
    return peer->answered && !peer->ignored && peer->info.state != IB_SM_NOT_ACTIVE &&
           peer->info.key == key;
}

static const struct sm_peer *better_of(const struct sm_peer *best, const struct sm_peer *peer)
{
    return !best || sm_outranks(&peer->info, &best->info) ? peer : best;
}

const struct sm_peer *sm_best_master(const struct sm_peers *survey)
{
    const struct sm_peer *best = NULL;

    for (size_t i = 0; i < survey->count; i++) {
        const struct sm_peer *peer = &survey->peers[i];

        if (peer->answered && !peer->ignored && peer->info.state == IB_SM_MASTER)
            best = better_of(best, peer);
    }
    return best;
}

bool sm_displaces(const struct ib_sm_info *a, const struct ib_sm_info *b)
{
    return b->state == IB_SM_MASTER && a->state != IB_SM_MASTER ? a->priority > b->priority
                                                                : sm_outranks(a, b);
}

/* The best peer that is not master yet, but has a better claim than we do. */
static const struct sm_peer *best_heir(const struct ib_sm_info *self, const struct sm_peers *survey,
                                       uint64_t passed_over)
{
    const struct sm_peer *best = NULL;

    for (size_t i = 0; i < survey->count; i++) {
        const struct sm_peer *peer = &survey->peers[i];

        if (sm_is_candidate(peer, self->key) && !peer->barred && peer->guid != passed_over &&
            sm_displaces(&peer->info, self))
            best = better_of(best, peer);
    }
    return best;
}

struct sm_choice sm_choose(const struct ib_sm_info *self, const struct sm_peers *survey,
                           uint64_t passed_over)
{
    const struct sm_peer *master = sm_best_master(survey);
    const struct sm_peer *heir = best_heir(self, survey, passed_over);
    bool leading = self->state == IB_SM_MASTER;

    /* Whatever its key: two masters that both write would wreck the fabric. */
    if (master && !leading)
        return (struct sm_choice){SM_FOLLOW, master};
    if (master)
        return (struct sm_choice){sm_outranks(&master->info, self) ? SM_HAND_OVER : SM_CONTEST,
                                  master};
    if (heir)
        return (struct sm_choice){leading ? SM_HAND_OVER : SM_FOLLOW, heir};
    return (struct sm_choice){SM_LEAD, NULL};
}

bool sm_obey(enum ib_sm_state *state, uint32_t command)
{
    bool allowed = *state == IB_SM_STANDBY;
    enum ib_sm_state next = *state;

    switch (command) {
    case IB_SM_HANDOVER:
        /* Opening issm alerts the master, so this can come while we are still discovering. */
        allowed = *state != IB_SM_NOT_ACTIVE;
        next = IB_SM_MASTER;
        break;
    case IB_SM_ACKNOWLEDGE:
        break;
    case IB_SM_DISABLE:
        next = IB_SM_NOT_ACTIVE;
        break;
    case IB_SM_STAND_BY:
        /* There is no master to watch until one has been found again. */
        allowed = *state == IB_SM_NOT_ACTIVE;
        next = IB_SM_DISCOVERING;
        break;
    case IB_SM_DISCOVER:
        next = IB_SM_DISCOVERING;
        break;
    default:
        allowed = false;
    }
    if (allowed)
        *state = next;
    return allowed;
}
