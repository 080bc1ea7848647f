#include "daemon/trial.h"

#include "config/write.h"
#include "cs/alloc.h"
#include "store/values.h"

#include <stdlib.h>
#include <string.h>

enum {
    TRIAL_KEY = 0
};

/* Stored as it is. */
struct trial {
    uint64_t tried_digest;
    uint64_t confirmed_digest, confirmed_size;
    uint64_t ends, length; /* by the calendar */
};

static uint64_t digest_of(const struct config *config)
{
    char *text = config_write(config);
    uint64_t digest = store_name_text(text).digest;

    free(text);
    return digest;
}

void daemon_trial_save(const struct sm_env *env, const struct config *tried,
                       const struct config *confirmed, cs_time ends)
{
    char *text = config_write(confirmed);
    struct store_text name = store_name_text(text);
    struct trial trial = {digest_of(tried), name.digest, name.size, env->calendar + ends,
                          ends - CS_MIN(ends, cs_now())};

    store_put_text(env->store, STORE_TRIAL, text);
    store_put_numbers(env->store, STORE_TRIAL, STORE_KEY(TRIAL_KEY), &trial, sizeof(trial));
    store_keep_texts(env->store, STORE_TRIAL, &name, 1);
    free(text);
}

void daemon_trial_forget(const struct sm_env *env)
{
    store_remove_older(env->store, STORE_BIT(STORE_TRIAL), store_mark(env->store));
}

cs_time daemon_trial_load(const struct sm_env *env, const struct config *file,
                          struct config *confirmed)
{
    struct config_errors errors = {0};
    struct trial trial;
    cs_time now = cs_now();
    char *text = NULL;

    if (store_get_numbers(env->store, STORE_TRIAL, STORE_KEY(TRIAL_KEY), &trial, sizeof(trial)) &&
        trial.tried_digest == digest_of(file))
        text = store_get_text(
            env->store, STORE_TRIAL,
            (struct store_text){trial.confirmed_digest, (uint32_t)trial.confirmed_size});

    bool goes_on =
        text && config_parse(text, strlen(text), "the stored settings", confirmed, &errors);
    free(text);
    if (errors.count)
        cs_log(env->log, CS_LOG_WARNING, "the last reload can no longer be rolled back: %s",
               errors.items[0].message);
    if (!goes_on) {
        daemon_trial_forget(env);
        return CS_NEVER;
    }
    return now + CS_MIN(trial.length, trial.ends - CS_MIN(trial.ends, env->calendar + now));
}
