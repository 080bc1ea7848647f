#include "sm/peers.h"

#include "cs/text.h"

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

const struct sm_peer *sm_peers_find(const struct sm_peers *found, uint64_t guid)
{
    for (size_t i = 0; i < found->count; i++) {
        if (found->peers[i].guid == guid)
            return &found->peers[i];
    }
    return NULL;
}

bool sm_view_allows(const struct sm_view *view, uint64_t guid)
{
    const struct cs_names *allowed = &view->config.allowed_managers;

    for (size_t i = 0; i < allowed->count; i++) {
        uint64_t listed;

        if (cs_parse_guid(allowed->items[i], &listed) && listed == guid)
            return true;
    }
    return !allowed->count;
}

unsigned sm_view_rank(const struct sm_view *view)
{
    unsigned rank = 0;

    for (size_t i = 0; i < view->known->count; i++) {
        const struct sm_peer *peer = &view->known->peers[i];

        rank += sm_is_candidate(peer, view->self.key) && peer->info.state != IB_SM_MASTER &&
                !peer->barred && peer->guid != view->other.guid &&
                sm_outranks(&peer->info, &view->self);
    }
    return rank;
}
