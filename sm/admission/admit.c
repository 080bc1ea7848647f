/* Decides which links routes are to keep off, and which stay in Init. */
#include "sm/sweep/stages.h"

#include "cs/text.h"
#include "fabric/cabling_plan.h"
#include "sm/admission/maintenance.h"
#include "sm/discover/duplicate_guid.h"

#include <stdio.h>

enum {
    MOST_LISTED_CABLES = 1024,
    MOST_NAMED_CABLES = 4, /* among the problems */
};

static void note_drops(struct sm_pass *pass)
{
    FABRIC_EACH_PORT(port, pass->fabric) {
        const struct fabric_port *before = sm_pass_port_before(pass, port);

        if (!before || !pass->ports[port].read ||
            pass->fabric->ports[port].info.state >= before->info.state)
            continue;

        fabric_port_id id = (fabric_port_id)(before - pass->previous->ports);
        if (sm_drop_counts(pass->previous, id))
            sm_flap_note_drop(pass->memory->guard->flap, pass->previous, id, pass->now);
    }
}

/* A bounce is sent again only if the link has stayed up, so that the Set must have been lost. */
static void mark_bounces(struct sm_pass *pass)
{
    SM_EACH_ORDER(order, pass->memory->guard->orders)
    {
        fabric_port_id id = fabric_find_place(pass->fabric, &order->near);

        if (order->kind != SM_BOUNCE || order->state != SM_ORDER_ACCEPTED || id == FABRIC_NONE)
            continue;

        struct fabric_port *port = &pass->fabric->ports[id];
        const struct fabric_port *before = sm_pass_port_before(pass, id);
        if (order->sent &&
            !(pass->ports[id].found_active && before && before->epoch == order->epoch))
            continue;
        pass->ports[id].to_bounce = port->avoided = true;
        if (port->peer != FABRIC_NONE)
            pass->fabric->ports[port->peer].avoided = true;
    }
}

struct cabling {
    struct sm_pass *pass;
    unsigned counts[FABRIC_CONCERN_KINDS];
    unsigned total;
};

static void note_cable(void *context, const struct fabric_concern *concern)
{
    struct cabling *cabling = context;
    struct fabric *fabric = cabling->pass->fabric;
    fabric_port_id near = fabric_find_place(fabric, &concern->near);
    fabric_port_id far = fabric_find_place(fabric, &concern->far);

    if (concern->kind == FABRIC_CABLE_MISSING &&
        ((near != FABRIC_NONE && fabric_has_concern(&fabric->ports[near], FABRIC_DISABLED)) ||
         (far != FABRIC_NONE && fabric_has_concern(&fabric->ports[far], FABRIC_DISABLED))))
        return;
    cabling->counts[concern->kind]++;
    if (cabling->total++ >= MOST_LISTED_CABLES) {
        fabric_mark_concern(fabric, concern);
        return;
    }
    fabric_add_concern(fabric, concern);
    if (cabling->total <= MOST_NAMED_CABLES)
        fabric_findings_add(&cabling->pass->problems, FABRIC_NOTICE,
                            fabric_concern_code(concern->kind), "%s",
                            fabric_concern_text(fabric, concern).text);
}

static void compare_with_plan(struct sm_pass *pass)
{
    struct cabling cabling = {.pass = pass};
    char text[FABRIC_FINDING_SIZE];

    fabric_compare_with_plan(pass->fabric, pass->env->config.cabling_plan, note_cable, &cabling);
    if (cabling.total <= MOST_NAMED_CABLES)
        return;
    snprintf(
        text, sizeof(text),
        "cables that differ from the plan: %u missing, %u extra, %u swapped; see fmctl cabling",
        cabling.counts[FABRIC_CABLE_MISSING], cabling.counts[FABRIC_CABLE_EXTRA],
        cabling.counts[FABRIC_CABLE_SWAPPED]);
    fabric_findings_add(&pass->problems, FABRIC_NOTICE, FINDING_CABLING_DIFFERS, "%s", text);
}

bool sm_breaks_enforced_plan(const struct sm_pass *pass, fabric_port_id id,
                             const struct fabric_port *compared)
{
    return pass->env->config.enforce_cabling && compared && !sm_is_own_link(pass->fabric, id) &&
           (fabric_has_concern(compared, FABRIC_CABLE_EXTRA) ||
            fabric_has_concern(compared, FABRIC_CABLE_SWAPPED));
}

/* Nothing else shows that a host which works now will not come back from its next reboot. */
static void warn_of_doomed_links(struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;
    fabric_port_id example = FABRIC_NONE;
    unsigned count = 0;

    FABRIC_EACH_PORT(port, fabric) {
        fabric_port_id peer = fabric->ports[port].peer;

        if (peer != FABRIC_NONE && peer < port &&
            sm_breaks_enforced_plan(pass, port, &fabric->ports[port]) &&
            fabric_link_state(fabric, port) == FABRIC_ACTIVE && count++ == 0)
            example = port;
    }
    if (count)
        fabric_findings_add(
            &pass->problems, FABRIC_NOTICE, FINDING_PLAN_BARS_LINKS,
            "the enforced plan will not let %u Active link%s come up again, such as "
            "that of %s",
            count, cs_plural(count), fabric_port_name(fabric, example).text);
}

/* A wrong plan must not take a working fabric down, so a live link is only avoided. */
static void apply_concerns(struct sm_pass *pass, fabric_port_id id)
{
    struct fabric_port *port = &pass->fabric->ports[id];
    bool is_disabled =
        fabric_has_concern(port, FABRIC_DISABLED) && !sm_is_own_link(pass->fabric, id);
    bool is_shut_out = is_disabled || sm_breaks_enforced_plan(pass, id, port);

    port->avoided |= is_shut_out || fabric_has_concern(port, FABRIC_DRAINED) ||
                     fabric_has_concern(port, FABRIC_FLAPPING) ||
                     fabric_has_concern(port, FABRIC_TRAP_STORM);
    port->barred =
        pass->ports[id].turned_away || (is_shut_out && port->peer != FABRIC_NONE &&
                                        fabric_link_state(pass->fabric, id) < FABRIC_ACTIVE);
    pass->ports[id].held |= port->barred;
}

static void summarise_holds(struct sm_pass *pass)
{
    const struct fabric *fabric = pass->fabric;
    unsigned counts[FABRIC_CONCERN_KINDS] = {0};
    char text[FABRIC_FINDING_SIZE] = "held:";
    int length = sizeof("held:") - 1;
    bool any = false;

    for (size_t i = 0; i < fabric->concern_count; i++)
        counts[fabric->concerns[i].kind]++;
    for (enum fabric_concern_kind kind = 0; kind <= FABRIC_QUARANTINED; kind++) {
        any |= counts[kind] > 0;
        if (counts[kind])
            length += snprintf(text + length, sizeof(text) - (size_t)length, " %u %s,",
                               counts[kind], fabric_concern_name(kind));
    }
    snprintf(text + length - 1, sizeof(text) - (size_t)length, "; see fmctl holds");
    if (any)
        fabric_findings_add(&pass->problems, FABRIC_NOTICE, FINDING_HOLDS, "%s", text);
}

static void judge_links(struct sm_pass *pass)
{
    summarise_holds(pass);
    if (pass->env->config.cabling_plan)
        compare_with_plan(pass);
    if (pass->env->config.enforce_cabling)
        warn_of_doomed_links(pass);
    FABRIC_EACH_PORT(port, pass->fabric) {
        if (pass->fabric->ports[port].concerns && pass->fabric->ports[port].number)
            apply_concerns(pass, port);
    }
}

enum sm_step sm_admit(struct sm_pass *pass)
{
    if (pass->in_charge) {
        note_drops(pass);
        sm_review_quarantines(pass);
        sm_judge_orders(pass);
        mark_bounces(pass);
    }
    sm_holds_apply(&pass->memory->guard->holds, pass->fabric, pass->in_charge, pass->now);
    judge_links(pass);
    return SM_DONE;
}

/* Those that these settings could not have raised, or that judge_links() raises anew. */
static unsigned outdated_concerns(const struct config *config)
{
    unsigned kinds =
        1U << FABRIC_CABLE_MISSING | 1U << FABRIC_CABLE_EXTRA | 1U << FABRIC_CABLE_SWAPPED;

    if (!config->flap_limit)
        kinds |= 1U << FABRIC_FLAPPING | 1U << FABRIC_TRAP_STORM;
    if (config->spoofed_guids != CONFIG_QUARANTINE)
        kinds |= 1U << FABRIC_QUARANTINED;
    return kinds;
}

void sm_admit_again(struct sm_pass *pass)
{
    struct fabric *fabric = pass->fabric;
    unsigned outdated = outdated_concerns(&pass->env->config);
    size_t kept = 0;

    for (size_t i = 0; i < fabric->concern_count; i++) {
        if (!(outdated >> fabric->concerns[i].kind & 1))
            fabric->concerns[kept++] = fabric->concerns[i];
    }
    fabric->concern_count = kept;
    FABRIC_EACH_PORT(port, fabric) {
        fabric->ports[port].concerns &= ~outdated;
        fabric->ports[port].avoided = fabric->ports[port].barred = false;
    }
    judge_links(pass);
}
