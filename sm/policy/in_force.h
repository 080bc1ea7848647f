/* sm/policy/in_force.h - decides which policy is in force. It belongs to the subnet, and lies in
 * the store. This host's file displaces it only once a person has changed or reloaded the file, and
 * this SM is master. Safe from any thread. */
#ifndef FM_SM_POLICY_IN_FORCE_H
#define FM_SM_POLICY_IN_FORCE_H

#include "sm/env.h"
#include "sm/policy/edition.h"
#include "sm/sync/wire.h"

struct sm_policy;

/* Takes the env's config for what the file holds. */
struct sm_policy *sm_policy_create(const struct sm_env *env);
void sm_policy_destroy(struct sm_policy *policy);

struct sm_reload {
    bool rolls_back;    /* these are the settings from before a trial, and not the file's */
    cs_time trial_ends; /* 0 if they are not on trial */
};

/* Except on a master, a file that has not changed says nothing. */
void sm_policy_reload(struct sm_policy *policy, const struct config *config,
                      struct sm_reload reload, bool is_master);

/* The config by which this SM runs, or would as master. The caller releases it. */
struct config sm_policy_config(struct sm_policy *policy);
/* The same, with its digest, which is mostly at hand. */
struct config sm_policy_digested(struct sm_policy *policy, struct sm_config_digest *digest);
/* Changes whenever that does. */
uint64_t sm_policy_serial(struct sm_policy *policy);

/* What would be in force after a reload of 'file' on the master. The caller releases it. */
struct config sm_policy_preview(struct sm_policy *policy, const struct config *file);

struct sm_policy_status {
    uint64_t number;    /* of the edition; 0 for none */
    cs_time trial_ends; /* 0 for none */
    bool file_waits;    /* its policy will be in force once this SM is master */
    bool file_differs;  /* from the policy in force, and does not wait */
    bool is_closed;     /* the last partition was taken out, and nobody was merged */
    bool is_applied;
    enum sm_doubt doubt;
};
struct sm_policy_status sm_policy_status(struct sm_policy *policy);

/* Ends the trial of a change that waits, and on a master that of the policy in force. */
void sm_policy_confirm(struct sm_policy *policy, bool is_master);

/* ---- Only for a master ---- */

/* Puts in force a change that waits, or the rollback that is due. Returns when it is next due. */
cs_time sm_policy_lead(struct sm_policy *policy, cs_time now);

/* Another master has run. With 'had_one', it had a policy even if the store knows of none. */
void sm_policy_doubt(struct sm_policy *policy, enum sm_doubt doubt, bool had_one);
/* What the live ports have left of a doubt that was unchecked. */
void sm_policy_settle(struct sm_policy *policy, enum sm_doubt doubt);

/* After a sweep by the config with that serial: whether it has left no fault. */
void sm_policy_note_sweep(struct sm_policy *policy, uint64_t serial, bool is_applied);

/* For the state of an SM that has joined this subnet, maybe with a part that it led: the later
 * policy wins. */
void sm_policy_merge(struct sm_policy *policy, struct store *other, bool has_led);

#endif
