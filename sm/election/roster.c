/* What the election knows of the other SMs: who has a say, and the list that others read. */
#include "sm/election/election_private.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdlib.h>

const struct sm_peer *sm_roster_find(const struct sm_survey *survey, uint64_t guid)
{
    for (size_t i = 0; i < survey->count; i++) {
        if (survey->peers[i].guid == guid)
            return &survey->peers[i];
    }
    return NULL;
}

bool sm_roster_allows(const struct sm_election *election, uint64_t guid)
{
    const struct cs_names *allowed = &election->config.allowed_managers;

    for (size_t i = 0; i < allowed->count; i++) {
        uint64_t listed;

        if (cs_parse_guid(allowed->items[i], &listed) && listed == guid)
            return true;
    }
    return !allowed->count;
}

/* A secret SM_Key keeps strangers from taking the subnet away. It does not make a standby fight a
 * master, or else changing the key would split the subnet. */
static bool is_stranger(const struct sm_election *election, const struct sm_peer *peer)
{
    return election->self.state == IB_SM_MASTER && election->self.key != CONFIG_PUBLIC_KEY &&
           peer->info.key != election->self.key;
}

static bool is_rival(const struct sm_election *election, const struct sm_peer *peer)
{
    return election->self.state == IB_SM_MASTER && peer->info.state == IB_SM_MASTER;
}

const char *sm_why_ignored(const struct sm_peer *peer, bool is_allowed)
{
    if (!is_allowed)
        return "it is not in Security/AllowedManagers";
    if (peer->barred)
        return SM_WHY_BARRED;
    if (sm_is_fm(&peer->info) && !peer->info.key)
        return "it withholds its SM_Key, as it does when its key file lacks its port's M_Key";
    return "its SM_Key differs";
}

void sm_roster_judge(struct sm_election *election, struct sm_survey *survey)
{
    for (size_t i = 0; i < survey->count; i++) {
        struct sm_peer *peer = &survey->peers[i];
        const struct sm_peer *before = sm_roster_find(election->known, peer->guid);
        bool is_allowed = sm_roster_allows(election, peer->guid);

        peer->barred = survey->has_tenants && peer->answered && !sm_is_fm(&peer->info) &&
                       !election->config.allowed_managers.count;
        peer->ignored = !is_allowed || (peer->answered && is_stranger(election, peer)) ||
                        (peer->barred && is_rival(election, peer));
        if (peer->barred && !peer->ignored && !(before && before->barred) &&
            election->self.state == IB_SM_MASTER)
            SAY_AT(election, CS_LOG_WARNING,
                   "the SM at %s is not handed the subnet: " SM_WHY_BARRED, peer->name.text);
        if (peer->ignored && !(before && before->ignored))
            SAY_AT(election, CS_LOG_WARNING, "the SM at %s is ignored: %s", peer->name.text,
                   sm_why_ignored(peer, is_allowed));
    }
}

unsigned sm_roster_rank(const struct sm_election *election)
{
    unsigned rank = 0;

    for (size_t i = 0; i < election->known->count; i++) {
        const struct sm_peer *peer = &election->known->peers[i];

        rank += sm_stands(peer, election->self.key) && peer->info.state != IB_SM_MASTER &&
                !peer->barred && peer->guid != election->standing.other.guid &&
                sm_outranks(&peer->info, &election->self);
    }
    return rank;
}

static struct sm_listed list_self(const struct sm_election *election)
{
    struct sm_listed self = {
        .peer = {.guid = election->self.guid,
                 .lid = election->known->own_lid,
                 .answered = true,
                 .info = sm_election_face(election)},
        .is_self = true,
        .is_allowed = true,
        .copy = election->mirror.replica.copy,
    };

    if (election->self.state == IB_SM_STANDBY &&
        election->mirror.unreadable_master == election->standing.other.guid)
        self.copy = election->mirror.why_unreadable;
    else if (self.copy == SM_COPY_UNKNOWN && election->shadow.has_copied)
        self.copy = SM_COPY_SHADOW;
    return self;
}

static struct sm_listed list_peer(const struct sm_election *election, size_t index)
{
    const struct sm_replica *replica = &election->mirror.replica;
    const struct sm_config_digest *settings = NULL;
    struct sm_listed listed = {.peer = election->known->peers[index]};

    if (election->self.state == IB_SM_STANDBY && election->standing.other.guid == listed.peer.guid)
        listed.peer.info = election->standing.other.info;
    listed.is_allowed = sm_roster_allows(election, listed.peer.guid);
    listed.key_differs = listed.peer.answered && listed.peer.info.key != election->self.key;
    if (index < election->mirror.feed_count) {
        const struct sm_feed *feed = election->mirror.feeds[index];

        listed.copy = feed->copy;
        listed.is_ready = !feed->abstains && sm_stands(&listed.peer, election->self.key) &&
                          (feed->copy == SM_COPY_CURRENT ||
                           (feed->copy == SM_COPY_FOREIGN && !listed.peer.barred));
        /* One that stores no policy would go by its file. */
        listed.is_ready &=
            feed->policy || !feed->knows_settings || !election->known->has_tenants ||
            sm_config_digest_policy(&feed->settings) == sm_config_digest_policy(&election->accord);
        settings = feed->knows_settings ? &feed->settings : NULL;
        if (feed->abstains)
            listed.peer.info.state = IB_SM_NOT_ACTIVE;
    } else if (replica->master == listed.peer.guid && replica->knows_settings) {
        settings = &replica->settings;
    }
    listed.knows_settings = settings != NULL;
    listed.differing = settings ? sm_config_digest_compare(settings, &election->accord) : 0;
    return listed;
}

bool sm_roster_has_ready(const struct sm_roster *roster)
{
    for (size_t i = 0; i < roster->count; i++) {
        if (roster->items[i].is_ready)
            return true;
    }
    return false;
}

void sm_roster_publish(struct sm_election *election)
{
    struct sm_roster roster = {0, cs_alloc(election->known->count + 1, sizeof(struct sm_listed))};

    if (!election->env->observe)
        roster.items[roster.count++] = list_self(election);
    for (size_t i = 0; i < election->known->count; i++)
        roster.items[roster.count++] = list_peer(election, i);
    election->roster_is_stale = false;
    pthread_mutex_lock(&election->lock);
    free(election->roster.items);
    election->roster = roster;
    pthread_mutex_unlock(&election->lock);
}

struct sm_roster sm_election_roster(struct sm_election *election)
{
    pthread_mutex_lock(&election->lock);
    struct sm_roster roster = election->roster;
    roster.items = cs_copy(roster.items, roster.count, sizeof(*roster.items));
    pthread_mutex_unlock(&election->lock);
    return roster;
}

void sm_election_list_managers(struct sm_election *election, struct fabric *fabric)
{
    struct sm_roster roster = sm_election_roster(election);

    free(fabric->managers);
    fabric->managers = cs_alloc(roster.count, sizeof(*fabric->managers));
    fabric->manager_count = 0;
    for (size_t i = 0; i < roster.count; i++) {
        const struct ib_sm_info *info = &roster.items[i].peer.info;

        if (roster.items[i].peer.answered)
            fabric->managers[fabric->manager_count++] = (struct fabric_manager){
                info->guid, info->activity, info->priority, (uint8_t)info->state};
    }
    free(roster.items);
}
