/* What the election knows of the other SMs: who has a say, and the list that others read. */
#include "sm/election/election_private.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdlib.h>

const struct sm_peer *sm_list_find(const struct sm_peers *survey, uint64_t guid)
{
    for (size_t i = 0; i < survey->count; i++) {
        if (survey->peers[i].guid == guid)
            return &survey->peers[i];
    }
    return NULL;
}

bool sm_list_allows(const struct sm_election *election, uint64_t guid)
{
    const struct config_names *allowed = &election->config.allowed_managers;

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

void sm_list_judge(struct sm_election *election, struct sm_peers *survey)
{
    for (size_t i = 0; i < survey->count; i++) {
        struct sm_peer *peer = &survey->peers[i];
        const struct sm_peer *before = sm_list_find(election->known, peer->guid);
        bool is_allowed = sm_list_allows(election, peer->guid);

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

unsigned sm_list_rank(const struct sm_election *election)
{
    unsigned rank = 0;

    for (size_t i = 0; i < election->known->count; i++) {
        const struct sm_peer *peer = &election->known->peers[i];

        rank += sm_is_candidate(peer, election->self.key) && peer->info.state != IB_SM_MASTER &&
                !peer->barred && peer->guid != election->role.other.guid &&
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
        election->mirror.unreadable_master == election->role.other.guid)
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

    if (election->self.state == IB_SM_STANDBY && election->role.other.guid == listed.peer.guid)
        listed.peer.info = election->role.other.info;
    listed.is_allowed = sm_list_allows(election, listed.peer.guid);
    listed.key_differs = listed.peer.answered && listed.peer.info.key != election->self.key;
    if (index < election->mirror.feed_count) {
        const struct sm_sender *feed = election->mirror.feeds[index];

        listed.copy = feed->copy;
        listed.is_ready = !feed->abstains && sm_is_candidate(&listed.peer, election->self.key) &&
                          (feed->copy == SM_COPY_CURRENT ||
                           (feed->copy == SM_COPY_FOREIGN && !listed.peer.barred));
        /* One that stores no policy would go by its file. */
        listed.is_ready &=
            feed->policy || !feed->knows_settings || !election->known->has_tenants ||
            sm_config_digest_policy(&feed->settings) == sm_config_digest_policy(&election->digest);
        settings = feed->knows_settings ? &feed->settings : NULL;
        if (feed->abstains)
            listed.peer.info.state = IB_SM_NOT_ACTIVE;
    } else if (replica->master == listed.peer.guid && replica->knows_settings) {
        settings = &replica->settings;
    }
    listed.knows_settings = settings != NULL;
    listed.differing = settings ? sm_config_digest_compare(settings, &election->digest) : 0;
    return listed;
}

bool sm_list_has_ready(const struct sm_list *sms)
{
    for (size_t i = 0; i < sms->count; i++) {
        if (sms->items[i].is_ready)
            return true;
    }
    return false;
}

void sm_list_publish(struct sm_election *election)
{
    struct sm_list sms = {0, cs_alloc(election->known->count + 1, sizeof(struct sm_listed))};

    if (!election->env->observe)
        sms.items[sms.count++] = list_self(election);
    for (size_t i = 0; i < election->known->count; i++)
        sms.items[sms.count++] = list_peer(election, i);
    election->roster_is_stale = false;
    pthread_mutex_lock(&election->lock);
    free(election->sms.items);
    election->sms = sms;
    pthread_mutex_unlock(&election->lock);
}

struct sm_list sm_election_list(struct sm_election *election)
{
    pthread_mutex_lock(&election->lock);
    struct sm_list sms = election->sms;
    sms.items = cs_copy(sms.items, sms.count, sizeof(*sms.items));
    pthread_mutex_unlock(&election->lock);
    return sms;
}

void sm_election_list_managers(struct sm_election *election, struct fabric *fabric)
{
    struct sm_list sms = sm_election_list(election);

    free(fabric->managers);
    fabric->managers = cs_alloc(sms.count, sizeof(*fabric->managers));
    fabric->manager_count = 0;
    for (size_t i = 0; i < sms.count; i++) {
        const struct ib_sm_info *info = &sms.items[i].peer.info;

        if (sms.items[i].peer.answered)
            fabric->managers[fabric->manager_count++] = (struct fabric_manager){
                info->guid, info->act_count, info->priority, (uint8_t)info->state};
    }
    free(sms.items);
}
