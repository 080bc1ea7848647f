/* A write only adds to the graph. What is no longer true is cleared out when it shows a loop. */
#include "sim/judge/credit_watch.h"

#include <stdlib.h>

#include "cs/alloc.h"
#include "sim/judge/credit.h"
#include "sim/judge/ledger.h"
#include "sim/model/adaptive.h"
#include "sim/model/forward.h"
#include "sim/model/model.h"

/* What names a lane in a packet: a VL, or an SC. */
enum {
    CHANNELS = 32
};

struct sim_credit_watch {
    struct sim *sim;
    struct sim_credit *credit;
    bool has_grown;
    bool has_loop;
    struct sim_flow flow;
    uint32_t visit;
    uint32_t *visits; /* for each channel of each port: the last flow that left by it */
};

/* Which packets a write may have sent another way. */
struct change {
    unsigned first_lid, last_lid;
    fabric_port_id exit;   /* only those that this switch port sends on, unless FABRIC_NONE */
    fabric_port_id source; /* only this end port's, unless FABRIC_NONE */
};

static const struct change everything = {1, UINT16_MAX, FABRIC_NONE, FABRIC_NONE};

static void forward(struct sim_credit_watch *watch, fabric_port_id in, const struct sim_hop *held);

static void cross(struct sim_credit_watch *watch, fabric_port_id in, fabric_port_id out,
                  const struct sim_hop *held)
{
    struct sim *sim = watch->sim;
    struct sim_hop hop = {.out = out, .channel = held ? held->channel : 0};

    if (sim_forward_cross(sim, &watch->flow, in, &hop) || !sim_on_switch(sim, sim_peer(sim, out)))
        return;
    if (held && sim_on_switch(sim, held->out))
        watch->has_grown |= sim_credit_depend(watch->credit, *held, hop);

    uint32_t *visit = &watch->visits[(size_t)out * CHANNELS + (hop.channel ? hop.channel : hop.vl)];
    if (*visit == watch->visit)
        return;
    *visit = watch->visit;
    forward(watch, sim_peer(sim, out), &hop);
}

static void forward(struct sim_credit_watch *watch, fabric_port_id in, const struct sim_hop *held)
{
    struct sim *sim = watch->sim;
    fabric_node_id node = fabric_port(sim->fabric, in)->node;
    uint16_t lid = watch->flow.dlid;
    fabric_port_id exit;

    if (!sim_on_switch(sim, in)) {
        cross(watch, in, in, NULL);
    } else if (lid < SIM_FIRST_MLID) {
        if (!sim_forward_exit(sim, lid, in, &exit))
            cross(watch, in, exit, held);
    } else if (!sim->nodes[node].stale_groups) {
        FABRIC_EACH_PORT_OF(out, fabric_node(sim->fabric, node)) {
            if (out != in &&
                sim_mft_forwards(sim, node, lid, fabric_port(sim->fabric, out)->number))
                cross(watch, in, out, held);
        }
    }
}

static bool is_live(const struct sim *sim, fabric_port_id port)
{
    if (!sim_on_switch(sim, port))
        return sim_state(sim, port) == FABRIC_ACTIVE;
    if (sim_is_external(sim, port) || !sim_carries_data(sim, port))
        return false;
    FABRIC_EACH_PORT_OF(external, fabric_node_of(sim->fabric, port)) {
        if (sim_state(sim, external) == FABRIC_ACTIVE)
            return true;
    }
    return false;
}

static bool concerns(struct sim *sim, const struct change *change, unsigned lid)
{
    if (lid < change->first_lid || lid > change->last_lid)
        return false;
    if (change->exit == FABRIC_NONE)
        return true;

    const struct fabric_port *exit = fabric_port(sim->fabric, change->exit);
    return lid < SIM_FIRST_MLID ? sim_exit_in_force(sim, exit->node, lid) == exit->number
                                : sim_mft_forwards(sim, exit->node, (uint16_t)lid, exit->number);
}

static void send_to(struct sim_credit_watch *watch, uint16_t lid, const fabric_port_id *sources,
                    size_t count)
{
    const struct sim *sim = watch->sim;

    for (unsigned sls = 1U | sim->ledger->sls | sim->options.watched_sls; sls; sls &= sls - 1) {
        watch->flow = (struct sim_flow){.dlid = lid, .sl = (uint8_t)__builtin_ctz(sls)};
        watch->visit++;
        for (size_t i = 0; i < count; i++) {
            /* A switch sends only management packets, on SL 0. */
            if (!sim_owns_lid(sim, sources[i], lid) &&
                !(watch->flow.sl && sim_on_switch(sim, sources[i])))
                forward(watch, sources[i], NULL);
        }
    }
}

static void add_unicast(struct sim_credit_watch *watch, const struct change *change)
{
    struct sim *sim = watch->sim;
    fabric_port_id *live = cs_alloc(sim->fabric->port_count, sizeof(*live));
    bool from_all = change->source == FABRIC_NONE;
    size_t count = 0;

    FABRIC_EACH_PORT(port, sim->fabric) {
        if (is_live(sim, port))
            live[count++] = port;
    }
    for (size_t i = 0; i < count; i++) {
        unsigned first = sim_lid(sim, live[i]);

        for (unsigned lid = first; lid < first + sim_lid_count(sim, live[i]); lid++) {
            if (lid < SIM_FIRST_MLID && concerns(sim, change, lid))
                send_to(watch, (uint16_t)lid, from_all ? live : &change->source,
                        from_all ? count : 1);
        }
    }
    free(live);
}

static void add_multicast(struct sim_credit_watch *watch, const struct change *change)
{
    const struct sim_ledger *ledger = watch->sim->ledger;

    for (size_t i = 0; i < ledger->member_count; i++) {
        const struct sim_member *member = &ledger->members[i];

        if (member->mlid < SIM_FIRST_MLID || !sim_member_is_current(ledger, member) ||
            !concerns(watch->sim, change, member->mlid))
            continue;
        watch->visit += watch->flow.dlid != member->mlid || watch->flow.sl != member->sl;
        watch->flow = (struct sim_flow){.dlid = member->mlid, .sl = member->sl};
        forward(watch, member->port, NULL);
    }
}

static void add(struct sim_credit_watch *watch, const struct change *change)
{
    watch->flow.dlid = 0;
    if (change->first_lid < SIM_FIRST_MLID)
        add_unicast(watch, change);
    if (change->last_lid >= SIM_FIRST_MLID)
        add_multicast(watch, change);
}

/* Returns the length of a loop, or 0. */
static size_t start_afresh(struct sim_credit_watch *watch, struct sim_hop *on_loop)
{
    if (watch->credit)
        sim_credit_free(watch->credit);
    watch->credit = sim_credit_create(watch->sim);
    add(watch, &everything);

    size_t length = sim_credit_find_loop(watch->credit, on_loop);
    watch->has_loop = length > 0;
    watch->has_grown = false;
    return length;
}

void sim_credit_watch_prepare(struct sim *sim)
{
    struct sim_hop on_loop;

    if (!sim->options.watch)
        sim_credit_watch_end(sim);
    if (!sim->options.watch || sim->credit_watch)
        return;
    sim->credit_watch = cs_alloc(1, sizeof(*sim->credit_watch));
    sim->credit_watch->sim = sim;
    sim->credit_watch->visits =
        cs_alloc((size_t)sim->fabric->port_count * CHANNELS, sizeof(uint32_t));
    start_afresh(sim->credit_watch, &on_loop);
}

static void judge(struct sim_credit_watch *watch, fabric_port_id written)
{
    bool had_loop = watch->has_loop;
    struct sim_hop hop;

    if (!had_loop && !(watch->has_grown && sim_credit_find_loop(watch->credit, &hop))) {
        watch->has_grown = false;
        return;
    }

    size_t length = start_afresh(watch, &hop);
    if (length && !had_loop)
        SIM_BROKE(watch->sim, SIM_RULE_CREDIT_LOOPED, written,
                  "after a write here, VL %u of %s is one of %zu links that wait for each other",
                  hop.vl, fabric_port_name(watch->sim->fabric, hop.out).text, length);
}

void sim_credit_watch_lids(struct sim *sim, fabric_node_id node, unsigned first, unsigned last)
{
    fabric_port_id port0 = fabric_node(sim->fabric, node)->first_port;

    if (!sim->credit_watch || !is_live(sim, port0))
        return;
    add(sim->credit_watch, &(struct change){first, last, FABRIC_NONE, FABRIC_NONE});
    judge(sim->credit_watch, port0);
}

static void add_end(struct sim_credit_watch *watch, fabric_port_id port)
{
    struct sim *sim = watch->sim;
    fabric_port_id end = sim_end_port(sim, port);
    unsigned lid = sim_lid(sim, end);
    struct change change = everything;

    *(end == port ? &change.source : &change.exit) = port;
    add(watch, &change);
    add(watch, &(struct change){lid, lid + sim_lid_count(sim, end) - 1, FABRIC_NONE, FABRIC_NONE});
}

void sim_credit_watch_port(struct sim *sim, fabric_port_id port)
{
    if (!sim->credit_watch || sim_state(sim, port) != FABRIC_ACTIVE)
        return;
    add_end(sim->credit_watch, port);
    judge(sim->credit_watch, port);
}

void sim_credit_watch_end(struct sim *sim)
{
    if (!sim->credit_watch)
        return;
    sim_credit_free(sim->credit_watch->credit);
    free(sim->credit_watch->visits);
    free(sim->credit_watch);
    sim->credit_watch = NULL;
}
