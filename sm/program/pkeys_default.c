/* With no partition in the config, every port is a full member of the default one and of no other.
 *
 * But a port that was found Active may be in use by a tenant of an earlier SM's partitions. Then no
 * key is removed or moved, and nobody is made a full member, which would merge the tenants. That
 * is remembered, and lasts until the config names a partition. */
#include "sm/sweep/stages.h"

#include "cs/text.h"
#include "policy/policy.h"
#include "sm/facts.h"
#include "sm/program/pkeys.h"
#include "sm/program/ports.h"

struct contents {
    int default_index; /* -1 for none, like the next */
    int free_index;
    bool is_full_member;
    bool has_others;
};

static struct contents look_into(const struct sm_pass *pass, fabric_port_id port)
{
    uint16_t keys[SM_MOST_PKEYS];
    struct contents contents = {.default_index = -1, .free_index = -1};

    for (int i = (int)sm_pkeys_held(pass, port, keys) - 1; i >= 0; i--) {
        uint16_t base = keys[i] & FABRIC_PKEY_BASE;

        if (base == FABRIC_PKEY_DEFAULT)
            contents.default_index = i;
        else if (base == 0)
            contents.free_index = i;
        else
            contents.has_others = true;
        contents.is_full_member |= keys[i] == FABRIC_PKEY_FULL_DEFAULT;
    }
    return contents;
}

struct tenants {
    unsigned live_ports; /* with other keys than the plain ones */
    bool are_kept;
    bool are_kept_apart; /* some live host is no full member of the default partition */
};

/* The switch port that faces the SM's own, if it filters. Otherwise FABRIC_NONE. */
static fabric_port_id own_filter(const struct sm_pass *pass)
{
    fabric_port_id gate = pass->fabric->ports[pass->fabric->local_port].peer;

    if (gate == FABRIC_NONE || !fabric_on_switch(pass->fabric, gate) || !pass->ports[gate].read)
        return FABRIC_NONE;

    const struct fabric_port_settings *settings = &pass->fabric->ports[gate].info.settings;
    bool filters = settings->enforce_inbound || settings->enforce_outbound;

    return filters && sm_pkeys_capacity(pass->fabric, gate) ? gate : FABRIC_NONE;
}

static struct tenants find_tenants(const struct sm_pass *pass)
{
    struct tenants tenants = {0};

    FABRIC_EACH_PORT(port, pass->fabric) {
        if (!pass->ports[port].pkeys_sound || !pass->ports[port].found_active ||
            !fabric_is_end_port(pass->fabric, port))
            continue;

        struct contents contents = look_into(pass, port);
        bool is_outsider =
            !contents.is_full_member && (contents.has_others || contents.default_index >= 0);

        tenants.live_ports += contents.has_others || is_outsider;
        tenants.are_kept_apart |= is_outsider && !fabric_on_switch(pass->fabric, port);
    }

    /* A power cut, or a reboot of the SM's leaf, leaves no live port to tell of them. */
    uint64_t known = sm_fact(pass->env->store, SM_FACT_TENANTS);
    tenants.are_kept = tenants.live_ports || known >= SM_TENANTS_KEPT;
    tenants.are_kept_apart |= known >= SM_TENANTS_APART;
    return tenants;
}

/* Every port needs the default key to reach the SA, and the SA's own must be a full member, in
 * its switch's filter too. */
static void keep_table(struct sm_pass *pass, fabric_port_id port, struct tenants tenants)
{
    struct contents contents = look_into(pass, port);
    bool is_local = port == pass->fabric->local_port || port == own_filter(pass);
    /* A reboot leaves a full membership that nobody has granted. */
    bool is_fresh = !pass->ports[port].found_active && !contents.has_others;
    bool is_full = is_local || !(contents.has_others || tenants.are_kept_apart);
    int index = contents.default_index >= 0 ? contents.default_index : contents.free_index;
    uint16_t wanted[SM_MOST_PKEYS];

    if (contents.default_index >= 0 && !is_local && !is_fresh)
        return;
    if (index < 0) {
        fabric_findings_add(&pass->problems, FABRIC_FAULT, FINDING_NO_ROOM_FOR_DEFAULT_PKEY,
                            "the P_Key table of %s has no room for the default key",
                            fabric_port_name(pass->fabric, port).text);
        return;
    }
    sm_pkeys_held(pass, port, wanted);
    wanted[index] = is_full ? FABRIC_PKEY_FULL_DEFAULT : FABRIC_PKEY_DEFAULT;
    sm_pkeys_write(pass, port, wanted);
}

static bool is_in_use(const struct sm_pass *pass, fabric_port_id port)
{
    return pass->ports[port].found_active && !pass->undoes_partitions;
}

/* Where management has keys of its own, a live port lacks nothing, and the filter at each host's
 * link is what keeps it from using the full one. */
static void write_filtered(struct sm_pass *pass, fabric_port_id port, struct tenants tenants)
{
    fabric_port_id gate = sm_pkeys_gate(pass->fabric, port);
    uint16_t keys[SM_MOST_PKEYS] = {FABRIC_PKEY_FULL_DEFAULT};

    if (is_in_use(pass, port) || !fabric_is_end_port(pass->fabric, port))
        return;
    if (tenants.are_kept)
        keep_table(pass, port, tenants);
    else
        sm_pkeys_write(pass, port, keys);
    if (gate == FABRIC_NONE || !pass->ports[gate].pkeys_sound)
        return;
    sm_pkeys_held(pass, port, keys);
    sm_pkeys_write(pass, gate, keys);
    pass->ports[gate].enforcement = SM_ENFORCEMENT_ON;
}

static void write_unfiltered(struct sm_pass *pass, fabric_port_id port, struct tenants tenants)
{
    static const uint16_t plain[SM_MOST_PKEYS] = {FABRIC_PKEY_FULL_DEFAULT};
    bool is_kept = is_in_use(pass, port) || tenants.are_kept;

    if (!is_kept)
        pass->ports[port].enforcement = SM_ENFORCEMENT_OFF;
    if (pass->ports[port].pkeys_sound && is_kept)
        keep_table(pass, port, tenants);
    else if (pass->ports[port].pkeys_sound && fabric_is_end_port(pass->fabric, port))
        sm_pkeys_write(pass, port, plain);
}

static void write_tables(struct sm_pass *pass)
{
    struct tenants tenants = pass->undoes_partitions ? (struct tenants){0} : find_tenants(pass);

    FABRIC_EACH_PORT(port, pass->fabric) {
        if (!pass->ports[port].found_active && fabric_is_trunk(pass->fabric, port))
            pass->ports[port].enforcement = SM_ENFORCEMENT_OFF;
        if (!pass->env->family->has_management_keys)
            write_unfiltered(pass, port, tenants);
        else if (pass->ports[port].pkeys_sound)
            write_filtered(pass, port, tenants);
    }
    if (pass->term)
        sm_fact_set(pass->env->store, SM_FACT_TENANTS,
                    SM_TENANTS_NONE + tenants.are_kept + tenants.are_kept_apart);
    if (tenants.are_kept)
        fabric_findings_add(
            &pass->problems, FABRIC_NOTICE, FINDING_UNKNOWN_PARTITIONS_KEPT,
            "partitions that fm does not know are kept on %u live port%s, so that tenants stay "
            "apart%s; name the partitions in the config, if only the default one, to replace them",
            tenants.live_ports, cs_plural(tenants.live_ports),
            tenants.are_kept_apart
                ? ", and a host that boots can reach only full members of the default partition"
                : "");
}

static bool must_filter(const struct sm_pass *pass, fabric_port_id port)
{
    return pass->env->family->has_management_keys && pass->ports[port].read &&
           fabric_on_switch(pass->fabric, port) &&
           fabric_host_on(pass->fabric, port) != FABRIC_NONE;
}

bool sm_lacks_partitions(struct sm_pass *pass)
{
    return !policy_has_partitions(pass->env->config.policy);
}

enum sm_step sm_keep_tenants(struct sm_pass *pass)
{
    if (pass->round == 0) {
        fabric_port_id filter = own_filter(pass);

        sm_ports_begin(pass);
        FABRIC_EACH_PORT(port, pass->fabric) {
            if (sm_pkeys_are_writable(pass, port) || port == filter || must_filter(pass, port))
                sm_pkeys_open(pass, port);
        }
        return SM_AGAIN;
    }
    if (pass->round == 1) {
        write_tables(pass);
        return SM_AGAIN;
    }
    sm_pkeys_close(pass);
    return SM_DONE;
}
