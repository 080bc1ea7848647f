#include "sm/policy/in_force.h"

#include "config/config.h"
#include "cs/alloc.h"
#include "policy/draft.h"
#include "sm/facts.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    FILE_KEY = 0
};

/* What this host's file held when it was last read. Stored as it is. */
struct reading {
    uint64_t digest;
    uint64_t waits;      /* a person wants it in force, */
    uint64_t replaces;   /* in place of the edition with this id, and of no later one */
    uint64_t trial_ends; /* by the calendar, or 0 */
};

/* Writing out thousands of partitions takes long. So the thread that has read the file does it,
 * without the lock, and the sweep need not. */
struct file {
    struct config config;
    char *text; /* of its policy */
    uint64_t digest;
    struct sm_config_digest sections;
};

struct sm_policy {
    struct store *store;
    const struct cs_log *log;
    cs_time calendar;

    pthread_mutex_t lock;
    struct file own; /* unless a trial was rolled back, what the file holds */
    uint64_t empty_digest;
    struct reading reading;

    uint64_t version; /* of the store, that the rest goes by */
    struct sm_edition edition;
    const struct policy *subnet; /* the last of the store that could be read */
    uint64_t subnet_digest;

    struct config in_force;
    uint64_t in_force_digest;
    uint64_t serial;
};

/* NULL if there is no text, or it cannot be read. */
static const struct policy *parse(const char *text)
{
    struct config_errors errors;
    struct config parsed;

    if (!text || !config_parse(text, strlen(text), "the stored policy", &parsed, &errors))
        return NULL;

    const struct policy *policy = policy_share(parsed.policy);
    config_release(&parsed);
    return policy;
}

static bool file_waits(const struct sm_policy *policy)
{
    return policy->reading.waits &&
           policy->reading.replaces == policy_version_id(&policy->edition.version);
}

static bool is_whole(const struct sm_policy *policy)
{
    return policy->subnet_digest == policy->edition.text.digest;
}

static bool loses_partitions(const struct sm_policy *policy, const struct config *file)
{
    return policy_has_partitions(policy->subnet) && !policy_has_partitions(file->policy);
}

/* Without its partitions, a subnet is only as open as its default partition was. */
static bool must_close(const struct sm_policy *policy, const struct config *file)
{
    return loses_partitions(policy, file) && !policy_is_open(policy->subnet);
}

/* Adds a default partition in which all are limited members. For the caller to release. */
static const struct policy *close_subnet(const struct policy *base)
{
    static const char *const all[] = {"all"};
    struct policy_draft *draft = policy_draft_start(base);
    struct policy_item item = policy_blank_item(POLICY_PARTITION);

    item.name = POLICY_DEFAULT_NAME;
    item.partition.pkey = FABRIC_PKEY_DEFAULT;
    item.partition.limited = (struct cs_names){CS_COUNT(all), all};
    policy_draft_add(draft, POLICY_PARTITION, item);
    return policy_draft_finish(draft, NULL, NULL);
}

/* The config that the file gives, once it replaces the subnet's policy. */
static struct config succeed(const struct sm_policy *policy, const struct config *file)
{
    if (must_close(policy, file)) {
        const struct policy *closed = close_subnet(file->policy);
        struct config next = config_with_policy(file, closed);

        policy_release(closed);
        next.undoes_partitions = false;
        return next;
    }

    struct config next = config_share(file);
    next.undoes_partitions =
        !policy_has_partitions(file->policy) &&
        (loses_partitions(policy, file) || policy->edition.text.undoes_partitions);
    return next;
}

static void read_subnet(struct sm_policy *policy)
{
    struct sm_policy_text wanted = policy->edition.text;
    char *text = is_whole(policy) ? NULL : sm_policy_text_get(policy->store, wanted);
    const struct policy *found = policy_built_in();

    if (text && wanted.digest == policy->own.digest)
        found = policy_share(policy->own.config.policy);
    else if (policy->edition.number)
        found = parse(text);
    if (found) {
        policy_release(policy->subnet);
        policy->subnet = found;
        policy->subnet_digest = wanted.digest;
    }
    free(text);
}

static void compose(struct sm_policy *policy, bool settings_are_new)
{
    bool by_file = file_waits(policy) || !policy->subnet_digest;
    struct config next = by_file ? succeed(policy, &policy->own.config)
                                 : config_with_policy(&policy->own.config, policy->subnet);
    uint64_t digest = by_file ? policy->own.digest : policy->subnet_digest;

    if (!by_file)
        next.undoes_partitions = policy->edition.text.undoes_partitions;
    if (settings_are_new || digest != policy->in_force_digest ||
        (next.undoes_partitions && !policy->in_force.undoes_partitions))
        policy->serial++;
    config_release(&policy->in_force);
    policy->in_force = next;
    policy->in_force_digest = digest;
}

static void catch_up(struct sm_policy *policy)
{
    uint64_t version = store_version(policy->store, STORE_POLICY);

    if (version == policy->version)
        return;
    policy->version = version;
    policy->edition = sm_edition_read(policy->store);
    read_subnet(policy);
    compose(policy, false);
}

static void enter(struct sm_policy *policy)
{
    pthread_mutex_lock(&policy->lock);
    catch_up(policy);
}

static void leave(struct sm_policy *policy)
{
    pthread_mutex_unlock(&policy->lock);
}

static void save_reading(struct sm_policy *policy)
{
    store_put_numbers(policy->store, STORE_FILE, STORE_KEY(FILE_KEY), &policy->reading,
                      sizeof(policy->reading));
}

static void save_edition(struct sm_policy *policy, const char *text, const char *confirmed)
{
    const char *const texts[] = {text, confirmed};

    sm_edition_write(policy->store, &policy->edition, texts, CS_COUNT(texts));
    catch_up(policy);
}

static uint64_t digest_of(const struct policy *policy)
{
    char *text = config_write_policy(policy);
    uint64_t digest = store_name_text(text).digest;

    free(text);
    return digest;
}

static struct file file_of(const struct config *config)
{
    char *text = config_write_policy(config->policy);

    return (struct file){config_share(config), text, store_name_text(text).digest,
                         sm_config_digest_of(config)};
}

static void free_file(struct file *file)
{
    config_release(&file->config);
    free(file->text);
}

static bool is_as_in_file(const struct sm_policy *policy, const struct policy *other)
{
    return other == policy->own.config.policy ||
           (other == policy->subnet && policy->subnet_digest == policy->own.digest);
}

static void note_file(struct sm_policy *policy, bool is_order, cs_time trial_ends)
{
    struct reading *reading = &policy->reading;

    /* A file that was behind, and has been brought to a version that is past, is still behind. */
    bool is_late_copy = reading->digest != policy->edition.text.digest &&
                        policy_version_once_had(&policy->edition.version, policy->own.digest);

    if (policy->own.config.is_from_file && (is_order || reading->digest != policy->own.digest))
        *reading = (struct reading){policy->own.digest, is_order || !is_late_copy,
                                    policy_version_id(&policy->edition.version), 0};
    if (trial_ends)
        reading->trial_ends = policy->calendar + trial_ends;
    reading->waits &= policy->own.config.is_from_file;
}

struct sm_policy *sm_policy_create(const struct sm_env *env)
{
    struct sm_policy *policy = cs_alloc(1, sizeof(*policy));
    struct reading *reading = &policy->reading;

    *policy = (struct sm_policy){.store = env->store,
                                 .log = env->log,
                                 .calendar = env->calendar,
                                 .subnet = policy_built_in()};
    pthread_mutex_init(&policy->lock, NULL);
    policy->empty_digest = digest_of(policy->subnet);
    policy->own = file_of(&env->config);
    catch_up(policy);
    /* A file that is seen for the first time may be of any age. */
    if (!store_get_numbers(env->store, STORE_FILE, STORE_KEY(FILE_KEY), reading, sizeof(*reading)))
        reading->digest = policy->own.digest;
    note_file(policy, false, 0);
    save_reading(policy);
    compose(policy, true);
    return policy;
}

void sm_policy_destroy(struct sm_policy *policy)
{
    free_file(&policy->own);
    policy_release(policy->subnet);
    config_release(&policy->in_force);
    pthread_mutex_destroy(&policy->lock);
    free(policy);
}

void sm_policy_reload(struct sm_policy *policy, const struct config *config,
                      struct sm_reload reload, bool is_master)
{
    struct file file = file_of(config);

    enter(policy);

    struct file replaced = policy->own;
    policy->own = file;
    if (reload.rolls_back)
        policy->reading.waits = false;
    else
        note_file(policy, is_master, reload.trial_ends);
    save_reading(policy);
    compose(policy, true);
    leave(policy);
    free_file(&replaced);
}

struct config sm_policy_config(struct sm_policy *policy)
{
    enter(policy);
    struct config config = config_share(&policy->in_force);
    leave(policy);
    return config;
}

struct config sm_policy_digested(struct sm_policy *policy, struct sm_config_digest *digest)
{
    enter(policy);
    struct config config = config_share(&policy->in_force);
    bool is_known = is_as_in_file(policy, config.policy);
    *digest = policy->own.sections;
    leave(policy);

    if (!is_known)
        *digest = sm_config_digest_of(&config);
    return config;
}

uint64_t sm_policy_serial(struct sm_policy *policy)
{
    enter(policy);
    uint64_t serial = policy->serial;
    leave(policy);
    return serial;
}

struct config sm_policy_preview(struct sm_policy *policy, const struct config *file)
{
    enter(policy);
    struct config next =
        file->is_from_file ? succeed(policy, file) : config_with_policy(file, policy->subnet);
    leave(policy);
    return next;
}

struct sm_policy_status sm_policy_status(struct sm_policy *policy)
{
    enter(policy);

    const struct sm_edition *edition = &policy->edition;
    const struct config *in_force = &policy->in_force;
    bool waits = file_waits(policy);
    uint64_t trial_ends =
        edition->trial_ends ? CS_MAX(edition->trial_ends, policy->calendar + 1) : 0;
    struct sm_policy_status status = {
        .number = edition->number,
        .trial_ends = trial_ends ? trial_ends - policy->calendar : 0,
        .file_waits = waits && policy->own.digest != edition->text.digest,
        .is_closed = policy_partition_count(in_force->policy) == 1 &&
                     !policy_is_open(in_force->policy) &&
                     !policy_has_partitions(policy->own.config.policy),
        .is_applied = edition->is_applied,
        .doubt = waits ? SM_NO_DOUBT : (enum sm_doubt)CS_MIN(edition->doubt, SM_DOUBT_FIRM),
    };
    status.file_differs = policy->in_force_digest != policy->own.digest && !status.is_closed;
    leave(policy);
    return status;
}

static void end_trial(struct sm_edition *edition)
{
    edition->confirmed = (struct sm_policy_text){0};
    edition->trial_ends = edition->trial_length = 0;
}

void sm_policy_confirm(struct sm_policy *policy, bool is_master)
{
    enter(policy);
    policy->reading.trial_ends = 0;
    save_reading(policy);
    if (is_master && policy->edition.trial_ends) {
        end_trial(&policy->edition);
        save_edition(policy, NULL, NULL);
    }
    leave(policy);
}

static char *text_of_subnet(const struct sm_policy *policy)
{
    char *text = is_whole(policy) ? sm_policy_text_get(policy->store, policy->edition.text) : NULL;

    return text ? text : config_write_policy(policy->subnet);
}

/* Returns the text that is to come back, unless the store has it already. A second change joins the
 * trial of the first. */
static char *begin_trial(struct sm_policy *policy, uint64_t today)
{
    struct sm_edition *edition = &policy->edition;
    char *confirmed = edition->trial_ends ? NULL : text_of_subnet(policy);
    bool was_plain = !policy_has_partitions(policy->subnet) &&
                     (edition->text.undoes_partitions ||
                      sm_fact(policy->store, SM_FACT_TENANTS) == SM_TENANTS_NONE);

    if (confirmed)
        edition->confirmed = sm_policy_text_of(confirmed, was_plain);
    edition->trial_ends = policy->reading.trial_ends;
    edition->trial_length = edition->trial_ends - CS_MIN(today, edition->trial_ends);
    return confirmed;
}

/* A subnet that has never had a policy stores none, so that any SM's file may bring the first. */
static void enact_file(struct sm_policy *policy, uint64_t today)
{
    struct sm_edition *edition = &policy->edition;
    bool is_own = is_as_in_file(policy, policy->in_force.policy);
    char *text =
        is_own ? cs_strdup(policy->own.text) : config_write_policy(policy->in_force.policy);
    struct sm_policy_text name = sm_policy_text_of(text, policy->in_force.undoes_partitions);
    bool is_change =
        !is_whole(policy) ||
        name.digest != (policy->subnet_digest ? policy->subnet_digest : policy->empty_digest);
    char *confirmed = NULL;

    if (file_waits(policy) && policy->reading.trial_ends && (is_change || edition->trial_ends))
        confirmed = begin_trial(policy, today);
    if (is_change) {
        sm_edition_advance(edition, name);
        cs_log(policy->log, CS_LOG_INFO,
               "the file's policy is now the subnet's, as version %" PRIu64, edition->number);
    }
    edition->doubt = SM_NO_DOUBT;
    policy->reading.waits = false;
    if (edition->number)
        save_edition(policy, text, confirmed);
    save_reading(policy);
    compose(policy, false);
    free(confirmed);
    free(text);
}

static void roll_back(struct sm_policy *policy)
{
    struct sm_edition *edition = &policy->edition;

    sm_edition_advance(edition, edition->confirmed);
    end_trial(edition);
    /* The other master may have been told to keep it. */
    if (edition->doubt > SM_DOUBT_SLIGHT) {
        edition->doubt = SM_DOUBT_UNCHECKED;
        edition->text.undoes_partitions = false;
    }
    save_edition(policy, NULL, NULL);
    cs_log(policy->log, CS_LOG_WARNING,
           "the policy on trial was not confirmed, so the earlier one is in force again, as "
           "version %" PRIu64,
           edition->number);
}

static void set_doubt(struct sm_policy *policy, enum sm_doubt doubt)
{
    policy->edition.doubt = doubt;
    policy->edition.text.undoes_partitions &= !doubt;
    save_edition(policy, NULL, NULL);
}

/* The last master ended before all of its policy was here. What this one has instead is older. */
static void replace_fragment(struct sm_policy *policy)
{
    char *text = config_write_policy(policy->in_force.policy);

    sm_edition_advance(&policy->edition, sm_policy_text_of(text, false));
    policy->edition.doubt = SM_DOUBT_UNCHECKED;
    save_edition(policy, text, NULL);
    free(text);
}

cs_time sm_policy_lead(struct sm_policy *policy, cs_time now)
{
    struct sm_edition *edition = &policy->edition;
    uint64_t today = policy->calendar + now;

    enter(policy);
    if (file_waits(policy) || (!edition->number && policy->own.digest != policy->empty_digest))
        enact_file(policy, today);
    /* The clock of the host that began the trial may be ahead. */
    if (edition->trial_ends > today + edition->trial_length) {
        edition->trial_ends = today + edition->trial_length;
        save_edition(policy, NULL, NULL);
    }
    if (edition->trial_ends && edition->trial_ends <= today)
        roll_back(policy);
    if (!is_whole(policy))
        replace_fragment(policy);

    cs_time due = edition->trial_ends ? edition->trial_ends - policy->calendar : CS_NEVER;
    leave(policy);
    return due;
}

void sm_policy_doubt(struct sm_policy *policy, enum sm_doubt doubt, bool had_one)
{
    enter(policy);
    if (had_one && !policy->edition.number && !file_waits(policy))
        enact_file(policy, 0);
    if (policy->edition.number && (!policy->edition.doubt || doubt == SM_DOUBT_UNCHECKED))
        set_doubt(policy, doubt);
    leave(policy);
}

void sm_policy_settle(struct sm_policy *policy, enum sm_doubt doubt)
{
    enter(policy);
    if (policy->edition.doubt && policy->edition.doubt < SM_DOUBT_OF_ABSENT)
        set_doubt(policy, doubt);
    leave(policy);
}

void sm_policy_note_sweep(struct sm_policy *policy, uint64_t serial, bool is_applied)
{
    struct sm_edition *edition = &policy->edition;

    enter(policy);
    if (serial == policy->serial && edition->number && edition->is_applied != is_applied) {
        edition->is_applied = is_applied;
        edition->text.undoes_partitions &= !is_applied;
        save_edition(policy, NULL, NULL);
    }
    leave(policy);
}

static void adopt(struct sm_policy *policy, struct store *other, const struct sm_edition *theirs)
{
    char *text = sm_policy_text_get(other, theirs->text);
    char *confirmed = sm_policy_text_get(other, theirs->confirmed);

    policy->edition = *theirs;
    policy->edition.is_applied = false;
    save_edition(policy, text, confirmed);
    cs_log(policy->log, CS_LOG_INFO,
           "an SM that has joined had a later policy, version %" PRIu64 ", which is now in force",
           theirs->number);
    free(confirmed);
    free(text);
}

/* One that has not led may only have been away as long as this one. Its word is not enough against
 * that of the live ports, and an older policy says nothing. */
void sm_policy_merge(struct sm_policy *policy, struct store *other, bool has_led)
{
    struct sm_edition theirs = sm_edition_read(other);
    const struct sm_edition *ours = &policy->edition;

    enter(policy);

    uint64_t doubt = ours->doubt;
    bool is_same = ours->text.digest == theirs.text.digest;
    if (is_same || policy_version_includes(&ours->version, &theirs.version)) {
        if (doubt && !theirs.doubt && (has_led || (is_same && doubt == SM_DOUBT_OF_ABSENT)))
            set_doubt(policy, SM_NO_DOUBT);
    } else if (policy_version_includes(&theirs.version, &ours->version)) {
        if (doubt && !has_led && !theirs.doubt)
            theirs.doubt = SM_DOUBT_SLIGHT;
        adopt(policy, other, &theirs);
    } else if (has_led || theirs.number >= ours->number) {
        set_doubt(policy, SM_DOUBT_UNCHECKED);
        cs_log(policy->log, CS_LOG_WARNING,
               "an SM that has joined had a policy that was changed apart from this one; reload "
               "the file that is right");
    }
    policy->serial += ours->doubt != doubt;
    leave(policy);
}
