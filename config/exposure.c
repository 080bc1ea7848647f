#include "config/exposure.h"

#include "config/m_key.h"
#include "cs/alloc.h"

bool config_load_keys(struct config *config, struct cs_error *error)
{
    const struct config_secrets *secrets = &config->secrets;

    if (!config_secrets_read(config->key_file ? config->key_file : "", &config->secrets, error))
        return false;

    const char *hint = config->key_file ? ""
                                        : "; with no <KeyFile> that is " CONFIG_CREDENTIAL_STORE
                                          "/" CONFIG_KEY_CREDENTIAL ", which takes sudo to read";
    if (config->m_key == CONFIG_M_KEY_SHARED && !secrets->m_key)
        return cs_fail(error, "<MKey>shared</MKey> needs a key file with an m_key other than 0%s",
                       hint);
    if (config->m_key == CONFIG_M_KEY_PER_PORT && !config_secret_is_set(&secrets->m_key_secret))
        return cs_fail(error, "<MKey>per-port</MKey> needs a key file with an m_key_secret%s",
                       hint);
    return true;
}

struct remark {
    bool applies;
    const char *text;
};

static void visit_remarks(const struct remark *remarks, size_t count,
                          void (*visit)(void *context, const char *text), void *context)
{
    for (size_t i = 0; i < count; i++) {
        if (remarks[i].applies)
            visit(context, remarks[i].text);
    }
}

void config_each_exposure(const struct config *config,
                          void (*visit)(void *context, const char *exposure), void *context)
{
    const struct config_secrets *secrets = &config->secrets;
    bool has_m_key = config->m_key != CONFIG_M_KEY_OFF;
    const struct remark remarks[] = {
        {!has_m_key, "root on any host can reconfigure every port and switch: set Security/MKey"},
        {has_m_key && config->m_key_protection == 0,
         "root on any host can read the M_Key from a port: raise Security/MKeyProtection"},
        {config->m_key == CONFIG_M_KEY_SHARED,
         "every host is sent the M_Key that opens all ports: set Security/MKey to per-port"},
        {secrets->sm_key <= CONFIG_PUBLIC_KEY,
         "the SM_Key is a public default: put an sm_key into the key file"},
        {config_peer_key_is_public(secrets),
         "any host can pose as a standby and copy the master's state: put a peer_secret into the "
         "key file"},
        {!config->allowed_managers.count,
         "any port that has the SM_Key may become master: list Security/AllowedManagers"},
        {secrets->sa_key <= CONFIG_PUBLIC_KEY,
         "the SA trusts any full member of the default partition: put an sa_key into the key file"},
        {!config->check_sources,
         "a host can make SA requests in another's name: turn on Security/CheckSources"},
        {config->spoofed_guids == CONFIG_REPORT,
         "a node that copies a GUID gets in when its owner goes down: set Security/SpoofedGuids "
         "to quarantine"},
        {!config->enforce_cabling,
         "whatever is plugged in joins the fabric: give a Cabling/Plan, and Enforce it"},
    };

    visit_remarks(remarks, CS_COUNT(remarks), visit, context);
}

void config_warn_of_keys(const struct config *config,
                         void (*visit)(void *context, const char *warning), void *context)
{
    const struct config_secrets *secrets = &config->secrets;
    bool has_m_key = config->m_key != CONFIG_M_KEY_OFF;
    const struct remark remarks[] = {
        {!has_m_key && (secrets->m_key || config_secret_is_set(&secrets->m_key_secret)),
         "the key file has an M_Key, but Security/MKey is off, so ports get none"},
        {has_m_key && config->m_key_protection && !config->m_key_lease,
         "with no Security/MKeyLease, a port whose key is lost stays locked until it is reset"},
        {has_m_key && config->m_key_lease && config->m_key_lease < 3 * config->sweep_interval,
         "Security/MKeyLease is less than three sweep intervals, so a lease may run out and show "
         "the key"},
    };

    visit_remarks(remarks, CS_COUNT(remarks), visit, context);
}
