#include "sm/election/election_private.h"

#include "cs/alloc.h"

#include <stdlib.h>

enum request {
    SET_GUID,
    RECONFIGURE,
    RESTART,
    QUERY,
    HAND_OVER,
    RETIRE,
    REQUEST_KINDS,
};

/* ---- SMState and priority ---- */

bool sm_election_is_ineligible(const struct sm_election *election)
{
    return sm_sync_status(election->sync)->abstains || election->view.known->is_unfit;
}

void sm_election_update_priority(struct sm_election *election)
{
    uint64_t priority = election->view.config.priority;

    if (election->view.self.state == IB_SM_MASTER)
        priority = election->claims.was_chosen || election->claims.wins_merge
                       ? TOP_PRIORITY
                       : CS_MAX(priority, election->view.config.elevated_priority);
    else if (election->claims.reclaims)
        priority = TOP_PRIORITY;
    election->view.self.priority = election->polling.yields ? 0 : (uint8_t)priority;
}

struct ib_sm_info sm_election_sminfo(const struct sm_election *election)
{
    struct ib_sm_info info = election->view.self;

    /* So that nobody hands over to it, or waits for it to take over. */
    if (sm_election_is_ineligible(election))
        info.state = IB_SM_NOT_ACTIVE;
    return info;
}

void sm_election_enter(struct sm_election *election, enum ib_sm_state state)
{
    sm_sync_note_state(election->sync, state, election->handover.cause != NO_HANDOVER);
    election->view.self.state = state;
    election->term++;
    election->view.has_other = election->claims.reclaims = false;
    election->claims.lost_link &= state != IB_SM_MASTER;
    election->polling = sm_polling_begin(election->view.now);
    election->handover.cause = NO_HANDOVER;
    election->claims.was_chosen = election->claims.wins_merge = false;
    sm_election_update_priority(election);
    sm_sync_note_peers(election->sync);
}

void sm_election_set_other(struct sm_election *election, const struct sm_peer *peer)
{
    election->view.has_other = peer != NULL;
    if (peer)
        election->view.other = *peer;
}

void sm_election_stand_by(struct sm_election *election, const struct sm_peer *peer)
{
    sm_election_enter(election, IB_SM_STANDBY);
    sm_election_set_other(election, peer);
    election->claims.lost_link &= peer->barred;
    election->claims.reclaims = election->claims.lost_link;
    sm_election_update_priority(election);
    if (election->claims.reclaims)
        election->polling.next_reminder = election->view.now;
}

/* ---- What other threads read ---- */

static struct sm_listed list_self(const struct sm_election *election)
{
    return (struct sm_listed){
        .peer = {.guid = election->view.self.guid,
                 .lid = election->view.known->own_lid,
                 .answered = true,
                 .info = sm_election_sminfo(election)},
        .is_self = true,
        .is_allowed = true,
        .copy = sm_sync_own_copy(election->sync),
    };
}

static bool is_ready(const struct sm_election *election, const struct sm_peer *peer,
                     const struct sm_sender *sender)
{
    const struct sm_config_digest *own = &sm_sync_status(election->sync)->digest;

    if (sender->abstains || !sm_is_candidate(peer, election->view.self.key) ||
        !(sender->copy == SM_COPY_CURRENT || (sender->copy == SM_COPY_FOREIGN && !peer->barred)))
        return false;
    /* One that stores no policy would go by its file. */
    return sender->policy || !sender->knows_settings || !election->view.known->has_tenants ||
           sm_config_digest_policy(&sender->settings) == sm_config_digest_policy(own);
}

static struct sm_listed list_peer(const struct sm_election *election, const struct sm_peer *peer)
{
    const struct sm_view *view = &election->view;
    const struct sm_sender *sender = sm_sync_sender(election->sync, peer->guid);
    const struct sm_config_digest *settings = sm_sync_settings_of(election->sync, peer->guid);
    struct sm_listed listed = {.peer = *peer, .knows_settings = settings != NULL};

    if (view->self.state == IB_SM_STANDBY && view->other.guid == peer->guid)
        listed.peer.info = view->other.info;
    listed.is_allowed = sm_view_allows(view, peer->guid);
    listed.key_differs = peer->answered && listed.peer.info.key != view->self.key;
    if (settings)
        listed.differing =
            sm_config_digest_compare(settings, &sm_sync_status(election->sync)->digest);
    if (sender) {
        listed.copy = sender->copy;
        listed.is_ready = is_ready(election, peer, sender);
        if (sender->abstains)
            listed.peer.info.state = IB_SM_NOT_ACTIVE;
    }
    return listed;
}

static void publish_list(struct sm_election *election)
{
    struct sm_list sms = {0, cs_alloc(election->view.known->count + 1, sizeof(struct sm_listed))};

    if (!election->view.env->observe)
        sms.items[sms.count++] = list_self(election);
    for (size_t i = 0; i < election->view.known->count; i++)
        sms.items[sms.count++] = list_peer(election, &election->view.known->peers[i]);
    pthread_mutex_lock(&election->lock);
    free(election->sms.items);
    election->sms = sms;
    pthread_mutex_unlock(&election->lock);
}

void sm_election_publish(struct sm_election *election)
{
    const struct sm_view *view = &election->view;
    const struct sm_sync_status *sync = sm_sync_status(election->sync);

    sm_sync_take_news(election->sync);
    publish_list(election);
    pthread_mutex_lock(&election->lock);
    election->role = (struct sm_role){
        .state = view->self.state,
        .term = election->term,
        .queries_served = view->known->ticket,
        .silent_peer = election->query.silent_peer,
        .freshness = sync->freshness,
        .has_other = view->has_other,
        .other = view->other,
        .abstains = sync->abstains,
        .reclaims = election->claims.reclaims,
        .is_unfit = view->known->is_unfit,
        .retired = election->handover.retired,
        .handovers_served = election->handover.served,
        .handover_refusal = election->handover.refusal,
    };
    pthread_mutex_unlock(&election->lock);
    cs_wakeup_signal(election->changed);
}

struct sm_role sm_election_role(struct sm_election *election)
{
    pthread_mutex_lock(&election->lock);
    struct sm_role role = election->role;
    pthread_mutex_unlock(&election->lock);
    return role;
}

struct sm_list sm_election_list(struct sm_election *election)
{
    pthread_mutex_lock(&election->lock);
    struct sm_list sms = election->sms;
    sms.items = cs_copy(sms.items, sms.count, sizeof(*sms.items));
    pthread_mutex_unlock(&election->lock);
    return sms;
}

bool sm_list_has_ready(const struct sm_list *sms)
{
    for (size_t i = 0; i < sms->count; i++) {
        if (sms->items[i].is_ready)
            return true;
    }
    return false;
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

struct store *sm_election_take_offer(struct sm_election *election)
{
    return sm_sync_take_offer(election->sync);
}

/* ---- The machine ---- */

static void configure(struct sm_election *election, const struct config *config)
{
    config_release(&election->view.config);
    election->view.config = config_share(config);
    election->view.self.key = config->secrets.sm_key;
    election->polling.next_reminder = election->view.now;
    sm_election_update_priority(election);
    sm_sync_note_config(election->sync);
}

static void take_mail(struct sm_election *election)
{
    enum ib_sm_state state = election->view.self.state;
    struct cs_mail mail[REQUEST_KINDS];

    cs_mailbox_take(election->mailbox, mail);
    election->view.self.guid = mail[SET_GUID].value;
    if (mail[RECONFIGURE].is_new) {
        configure(election, mail[RECONFIGURE].object);
        config_free_posted(mail[RECONFIGURE].object);
    }
    if (mail[RESTART].is_new && (state == IB_SM_MASTER || state == IB_SM_STANDBY)) {
        election->claims.lost_link |= state == IB_SM_MASTER;
        sm_election_enter(election, IB_SM_DISCOVERING);
        sm_sync_note_link_down(election->sync);
        sm_election_publish(election);
    }
    if (mail[QUERY].is_new) {
        struct sm_peers *found = mail[QUERY].object;

        found->ticket = mail[QUERY].ticket;
        sm_query_begin(election, found);
    }
    if (mail[HAND_OVER].is_new)
        sm_handover_request(election, mail[HAND_OVER].ticket, mail[HAND_OVER].value);
    if (mail[RETIRE].is_new)
        sm_handover_retire(election);
}

static cs_time run(void *self, cs_time now)
{
    struct sm_election *election = self;
    const struct handover *handover = &election->handover;
    const struct query *query = &election->query;

    election->view.now = now;
    take_mail(election);
    sm_sminfo_answer(election);
    sm_requester_run(election->requester, now);
    if (query->found && !query->unanswered)
        sm_query_conclude(election);

    cs_time due =
        sm_sync_run(election->sync, handover->cause == NO_HANDOVER ? 0 : handover->successor);
    if (sm_sync_status(election->sync)->abstains != election->role.abstains)
        sm_election_publish(election);
    due = cs_earlier(due, sm_handover_run(election));
    due = cs_earlier(due, sm_polling_run(election));
    due = cs_earlier(due, sm_sync_run_foreign_sa(election->sync));
    due = cs_earlier(due, sm_query_run(election));
    if (sm_sync_take_news(election->sync))
        publish_list(election);
    /* Sends what those have asked for. */
    due = cs_earlier(due, cs_dispatch_run(sm_requester_dispatch(election->requester), now));
    return query->found && !query->unanswered ? now : due;
}

struct sm_election *sm_election_create(const struct sm_env *env, struct cs_wakeup *changed)
{
    struct sm_election *election = cs_alloc(1, sizeof(*election));

    election->view.env = env;
    election->view.log_limit = &election->log_limit;
    election->view.self.act_count = sm_next_act_count(0);
    election->view.known = cs_alloc(1, sizeof(struct sm_peers));
    election->wakeup = cs_wakeup_create();
    election->changed = changed;
    election->mailbox = cs_mailbox_create(REQUEST_KINDS, election->wakeup);
    pthread_mutex_init(&election->lock, NULL);
    sm_sminfo_listen(election);
    election->sync = sm_sync_create(&election->view, election->wakeup, changed);
    configure(election, &env->config);
    sm_election_enter(election, env->observe ? IB_SM_NOT_ACTIVE : IB_SM_DISCOVERING);
    sm_election_publish(election);
    return election;
}

void sm_election_destroy(struct sm_election *election)
{
    sm_sync_destroy(election->sync);
    mai_destroy_queue(election->view.env->mai, election->requests);
    sm_requester_destroy(election->requester);
    cs_mailbox_destroy(election->mailbox);
    cs_wakeup_destroy(election->wakeup);
    pthread_mutex_destroy(&election->lock);
    config_release(&election->view.config);
    free(election->sms.items);
    free(election->query.found);
    free(election->view.known);
    free(election);
}

struct cs_machine sm_election_machine(struct sm_election *election)
{
    return (struct cs_machine){
        .name = "election", .wakeup = election->wakeup, .run = run, .self = election};
}

void sm_election_identify(struct sm_election *election, uint64_t guid)
{
    cs_mailbox_post(election->mailbox, SET_GUID, guid);
}

void sm_election_reconfigure(struct sm_election *election, const struct config *config)
{
    config_post(election->mailbox, RECONFIGURE, config);
}

void sm_election_restart(struct sm_election *election)
{
    cs_mailbox_post(election->mailbox, RESTART, 0);
}

uint64_t sm_election_query(struct sm_election *election, struct sm_peers *found)
{
    return cs_mailbox_post_object(election->mailbox, QUERY, found, free);
}

uint64_t sm_election_hand_over(struct sm_election *election, uint64_t guid)
{
    return cs_mailbox_post(election->mailbox, HAND_OVER, guid);
}

void sm_election_retire(struct sm_election *election)
{
    cs_mailbox_post(election->mailbox, RETIRE, 0);
}
