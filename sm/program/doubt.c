#include "sm/program/doubt.h"

#include "cs/text.h"
#include "sm/plan/pkey_layout.h"

#include <endian.h>

/* How a port's table stands to the policy. */
struct difference {
    bool lacks, has_other;
    bool has_any; /* beyond the limited membership that all have */
};

static bool is_tenants(uint16_t key)
{
    return key & FABRIC_PKEY_BASE && (key & FABRIC_PKEY_BASE) != FABRIC_PKEY_DEFAULT;
}

/* To take a full membership of the default partition away merges nobody, so that does not count. */
static struct difference compare_from(const struct sm_pass *pass, fabric_port_id port,
                                      fabric_port_id master)
{
    struct fabric view = *pass->fabric;
    struct difference difference = {0};
    struct policy_port_keys keys;
    uint16_t wanted[SM_MOST_PKEYS];
    uint16_t held[SM_MOST_PKEYS];
    size_t size = sm_pkeys_held(pass, port, held);

    view.local_port = master;
    sm_pkeys_wanted(pass, &view, port, &keys);
    sm_keys_arrange(&keys, held, wanted, size);
    for (size_t i = 0; i < size; i++) {
        bool is_grant = is_tenants(wanted[i]) || wanted[i] == FABRIC_PKEY_FULL_DEFAULT;

        difference.has_any |= is_grant;
        difference.lacks |= is_grant && !sm_keys_have(held, size, wanted[i]);
        difference.has_other |= is_tenants(held[i]) && !sm_keys_have(wanted, size, held[i]);
    }
    return difference;
}

static bool agrees(struct difference difference)
{
    return !difference.lacks && !difference.has_other;
}

/* The group "sm" moves with the master, so the last one's port may still be in it, and this one's
 * not yet. */
static struct difference compare(const struct sm_pass *pass, fabric_port_id port)
{
    const struct fabric_port_settings *settings = &pass->fabric->ports[port].info.settings;
    struct difference as_any = compare_from(pass, port, FABRIC_NONE);

    if (agrees(as_any) || (port != pass->fabric->local_port && settings->lid != settings->sm_lid))
        return as_any;
    return compare_from(pass, port, port);
}

static void vouch_for(struct sm_pass *pass, fabric_port_id port)
{
    uint64_t key = htobe64(pass->fabric->ports[port].guid);

    store_put(pass->env->store, STORE_VOUCHED, STORE_BYTES(key), (struct store_bytes){"", 0});
}

static bool is_vouched_for(const struct sm_pass *pass, fabric_port_id port)
{
    uint64_t key = htobe64(pass->fabric->ports[port].guid);

    return store_get(pass->env->store, STORE_VOUCHED, STORE_BYTES(key), NULL, 0);
}

static bool is_live_host(const struct sm_pass *pass, fabric_port_id port)
{
    return pass->ports[port].found_active && !fabric_on_switch(pass->fabric, port);
}

void sm_doubt_check(struct sm_pass *pass)
{
    struct store *store = pass->env->store;
    bool is_slight = pass->doubt == SM_DOUBT_SLIGHT;
    /* A host that boots is described late, and may have been waiting for the last master. */
    bool may_lack = is_slight && policy_goes_by_description(pass->env->config.policy);
    bool all_agree = true;

    if (!pass->term || pass->doubt >= SM_DOUBT_OF_ABSENT)
        return;
    store_remove_older(store, STORE_BIT(STORE_VOUCHED), store_mark(store));
    if (!pass->doubt)
        return;
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (!is_live_host(pass, port) || !pass->ports[port].pkeys_sound)
            continue;

        struct difference difference = compare(pass, port);
        all_agree &= !difference.has_other && (!difference.lacks || may_lack);
    }
    if (!all_agree)
        pass->doubt = SM_DOUBT_FIRM;
    else if (is_slight || !policy_has_tenants(pass->env->config.policy))
        pass->doubt = SM_NO_DOUBT;
    else
        pass->doubt = SM_DOUBT_OF_ABSENT;
    sm_policy_settle(pass->memory->policy, pass->doubt);
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (pass->doubt && is_live_host(pass, port) && pass->fabric->ports[port].pkeys_settled)
            vouch_for(pass, port);
    }
}

/* A port keeps its tenants' keys, and gains none. A reboot leaves a full membership of the default
 * partition that nobody has granted. */
static void keep_keys(const struct sm_pass *pass, fabric_port_id port,
                      struct policy_port_keys *keys)
{
    uint16_t held[SM_MOST_PKEYS];
    size_t size = sm_pkeys_held(pass, port, held);
    bool is_full =
        sm_keys_have(keys->keys, keys->count, FABRIC_PKEY_FULL_DEFAULT) &&
        (port == pass->fabric->local_port ||
         (pass->ports[port].found_active && sm_keys_have(held, size, FABRIC_PKEY_FULL_DEFAULT)));

    keys->count = 0;
    keys->index_zero_chosen = false;
    if (sm_pkeys_have_default(pass))
        keys->keys[keys->count++] = is_full ? FABRIC_PKEY_FULL_DEFAULT : FABRIC_PKEY_DEFAULT;
    for (size_t i = 0; i < size; i++) {
        if (is_tenants(held[i]))
            keys->keys[keys->count++] = held[i];
    }
}

/* Whoever runs the SM has the say anyway, so its own port is not held back after a reboot. */
enum sm_grant sm_doubt_review(struct sm_pass *pass, fabric_port_id port,
                              struct policy_port_keys *keys)
{
    bool is_live = is_live_host(pass, port);

    if (!pass->doubt || fabric_on_switch(pass->fabric, port) || is_vouched_for(pass, port))
        return SM_GRANTED;

    struct difference difference = compare(pass, port);
    if (is_live ? agrees(difference) && difference.has_any : port == pass->fabric->local_port) {
        vouch_for(pass, port);
        return SM_GRANTED;
    }
    keep_keys(pass, port, keys);
    return agrees(difference) && (is_live || !difference.has_any) ? SM_AS_WANTED : SM_WITHHELD;
}

void sm_doubt_report(struct sm_pass *pass, unsigned withheld, fabric_port_id example)
{
    if (withheld)
        fabric_findings_add_advised(
            &pass->problems, FABRIC_FAULT, FINDING_PKEYS_WITHHELD,
            "Put the right policy in this SM's file, look at `fmctl plan`, and run `fmctl reload`.",
            "another master has run, and may have had a later policy; until a reload, the P_Keys "
            "of %u port%s stay as they are, such as those of %s",
            withheld, cs_plural(withheld), fabric_port_name(pass->fabric, example).text);
    else if (pass->doubt)
        fabric_findings_add(&pass->problems, FABRIC_NOTICE, FINDING_POLICY_MAY_BE_STALE,
                            "the policy may be older than the last master's; a host that has no "
                            "tenant's key now gets none before `fmctl reload`");
}
