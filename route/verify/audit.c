/* Compares what the checker has kept with what a full check finds. */
#include "route/verify/state.h"

#include "fabric/names.h"

static bool has_same_hop(struct route_hop a, struct route_hop b)
{
    return route_is_same_hop(a, b) && a.is_live == b.is_live && a.trees == b.trees;
}

static uint64_t word_of(const struct route_port_cdg *cdg, fabric_port_id port, unsigned lane,
                        unsigned word)
{
    return word < cdg->words ? cdg->exits[((size_t)port * cdg->lanes + lane) * cdg->words + word]
                             : 0;
}

/* NULL if nothing differs. The kept graph has words for the largest switch that it has known. */
static const char *compare_port(const struct route_checker *kept, const struct route_checker *full,
                                fabric_port_id port)
{
    if (!has_same_hop(kept->hops[port], full->hops[port]))
        return "the link";
    for (unsigned lane = 0; lane < full->cdg.lanes; lane++) {
        for (unsigned word = 0; word < kept->cdg.words; word++) {
            uint64_t exits = word_of(&kept->cdg, port, lane, word);

            if (exits != word_of(&full->cdg, port, lane, word))
                return "the channel dependencies";
            if (kept->groups.exits && word_of(&full->groups, port, lane, word) &
                                          ~word_of(&kept->groups, port, lane, word))
                return "the dependencies of the MFTs";
            for (; exits && kept->ranks; exits &= exits - 1) {
                uint8_t exit = (uint8_t)(word * 64 + (unsigned)__builtin_ctzll(exits));

                if (!route_ranks_fit(kept, (struct route_port_dep){port, (uint8_t)lane, exit}))
                    return "the order of the channels";
            }
        }
    }
    return NULL;
}

static bool fail_at(const struct route_checker *full, fabric_port_id port, const char *what,
                    struct cs_error *difference)
{
    return cs_fail(difference, "%s at %s", what, fabric_port_name(full->job.fabric, port).text);
}

static bool compare_switch(const struct route_checker *kept, const struct route_checker *full,
                           fabric_node_id id, struct cs_error *difference)
{
    const struct route_checked_switch *a = &kept->nodes[id];
    const struct route_checked_switch *b = &full->nodes[id];

    if (!a->table || a->first_port != b->first_port || a->port_count != b->port_count ||
        a->component != b->component || a->held != b->held || a->is_frozen != b->is_frozen ||
        a->is_to_be_rewritten != b->is_to_be_rewritten || a->is_confirmed > b->is_confirmed)
        return fail_at(full, b->first_port, "the switch", difference);
    if (a->broken != b->broken || a->first_broken != b->first_broken)
        return fail_at(full, b->first_port, "the broken entries", difference);
    ROUTE_EACH_HOP_OF(port, b) {
        const char *what = compare_port(kept, full, port);

        if (what)
            return fail_at(full, port, what, difference);
    }
    return true;
}

static bool compare(const struct route_checker *kept, const struct route_checker *full,
                    struct cs_error *difference)
{
    if (!kept->snapshot || kept->switch_count != full->switch_count ||
        kept->snapshot->port_count != full->job.fabric->port_count ||
        kept->job.top != full->job.top || kept->cdg.lanes != full->cdg.lanes)
        return cs_fail(difference, "the size of the subnet");
    if (!kept->ranks != !full->ranks)
        return cs_fail(difference, "whether there is a credit loop");
    for (fabric_lid lid = 1; lid <= full->job.top; lid++) {
        if (kept->egresses[lid].owner != full->egresses[lid].owner ||
            kept->egresses[lid].node != full->egresses[lid].node ||
            kept->egresses[lid].exit != full->egresses[lid].exit)
            return cs_fail(difference, "the owner of LID %u", lid);
    }
    ROUTE_EACH_CHECKED_SWITCH(id, full) {
        if (route_is_cancelled(&full->job) || !compare_switch(kept, full, id, difference))
            return false;
    }
    if (kept->unseen_ports != full->unseen_ports ||
        kept->frozen_switches != full->frozen_switches ||
        kept->broken_switches != full->broken_switches)
        return cs_fail(difference, "the number of unseen ports, or of frozen or broken LFTs");
    return true;
}

enum route_audit route_checker_audit(struct route_checker *checker, const struct route_job *job,
                                     struct fabric_lft *const *tables, struct cs_error *difference)
{
    struct route_checker full = {0};
    enum route_audit outcome = ROUTE_AUDIT_CANCELLED;

    route_check_all(&full, job, tables);
    full.groups = route_check_empty_cdg(&full);
    ROUTE_EACH_CHECKED_SWITCH(id, &full) {
        if (!route_is_cancelled(job))
            route_port_cdg_add_mft(&full.groups, id);
    }
    if (!route_is_cancelled(job) && compare(checker, &full, difference))
        outcome = ROUTE_AUDIT_AGREES;
    else if (!route_is_cancelled(job))
        outcome = ROUTE_AUDIT_DIFFERS;
    /* This drops the dependencies that the MFTs have lost. */
    if (outcome == ROUTE_AUDIT_AGREES && checker->cdg.words == full.cdg.words) {
        route_groups_forget(checker);
        checker->groups = full.groups;
        checker->groups.fabric = checker->snapshot;
        full.groups.exits = NULL;
    }
    route_check_clear(&full);
    return outcome;
}
