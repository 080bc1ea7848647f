/* Judges multicast: what any member sends, each receiving member gets exactly once. */
#include "cs/alloc.h"
#include "sim/judge/ledger.h"
#include "sim/judge/verdict.h"
#include "sim/model/tables.h"

#include <infiniband/umad_sa_mcm.h>
#include <stdlib.h>

enum {
    RECEIVING = UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER | UMAD_SA_MCM_JOIN_STATE_NON_MEMBER
};

/* One packet, as the switches copy it. */
struct flood {
    struct sim_trial *trial;
    struct sim_flow flow;
    uint8_t mtu;
    uint32_t serial;
    uint32_t *reached; /* for each end port: the serial of the last flood that came to it */
    struct sim_hop *pending;
    size_t pending_count;
    fabric_port_id twice; /* a node that got two copies, or FABRIC_NONE */
};

/* 'held' is the link by which the packet came to 'in', or NULL where it starts. */
static void copy_out(struct flood *flood, fabric_port_id in, const struct sim_hop *held)
{
    struct sim *sim = flood->trial->sim;
    fabric_node_id node = fabric_port(sim->fabric, in)->node;

    FABRIC_EACH_PORT_OF(out, fabric_node(sim->fabric, node)) {
        struct sim_hop hop = {.out = out, .channel = held ? held->channel : 0};
        bool wanted = out == in;

        if (sim_on_switch(sim, in))
            wanted = out != in && sim_mft_forwards(sim, node, flood->flow.dlid,
                                                   fabric_port(sim->fabric, out)->number);
        if (!wanted || sim_forward_cross(sim, &flood->flow, in, &hop) ||
            flood->mtu > sim->family->mtu(sim, hop))
            continue;
        if (held)
            sim_credit_depend(flood->trial->credit, *held, hop);
        flood->pending[flood->pending_count++] = hop;
    }
}

static void spread(struct flood *flood, fabric_port_id sender)
{
    struct sim *sim = flood->trial->sim;

    flood->reached[sender] = ++flood->serial;
    flood->twice = FABRIC_NONE;
    copy_out(flood, sender, NULL);
    while (flood->pending_count) {
        struct sim_hop hop = flood->pending[--flood->pending_count];
        fabric_port_id in = sim_peer(sim, hop.out);
        fabric_port_id port = sim_end_port(sim, in);

        if (flood->reached[port] == flood->serial) {
            flood->twice = port;
            continue;
        }
        flood->reached[port] = flood->serial;
        if (sim_on_switch(sim, in))
            copy_out(flood, in, &hop);
    }
}

static bool gets_copy(const struct flood *flood, fabric_port_id port)
{
    struct sim *sim = flood->trial->sim;

    return flood->reached[port] == flood->serial &&
           (!sim_on_switch(sim, port) ||
            sim_mft_forwards(sim, fabric_port(sim->fabric, port)->node, flood->flow.dlid, 0));
}

static void judge_sender(struct flood *flood, const struct sim_member *sender,
                         const struct sim_member *members, size_t count)
{
    struct sim_trial *trial = flood->trial;
    struct sim *sim = trial->sim;
    uint16_t pkey = sim_pkey_held(sim, sender->port, sender->pkey);

    if (sender->mlid < SIM_FIRST_MLID || sender->mlid == IB_PERMISSIVE_LID || !pkey) {
        SIM_PROBLEM(trial, SIM_PROBLEM_MULTICAST, sender->port,
                    "it cannot send to MLID 0x%04x with P_Key 0x%04x", sender->mlid, sender->pkey);
        return;
    }
    flood->flow = (struct sim_flow){.dlid = sender->mlid, .sl = sender->sl, .pkey = pkey};
    flood->mtu = sender->mtu;
    spread(flood, sender->port);
    if (flood->twice != FABRIC_NONE)
        SIM_PROBLEM(trial, SIM_PROBLEM_MULTICAST, flood->twice,
                    "it gets more than one copy of what %s sends to MLID 0x%04x",
                    fabric_port_name(sim->fabric, sender->port).text, sender->mlid);
    for (const struct sim_member *member = members; member < members + count; member++) {
        if (member == sender || !(member->join_state & RECEIVING) ||
            !sim_scope_joins(sim, &trial->scope, sender->port, member->port) ||
            (member->mlid == sender->mlid && gets_copy(flood, member->port)))
            continue;

        /* Two limited members are not meant to hear each other. */
        if ((pkey | sim_pkey_held(sim, member->port, member->pkey)) & FABRIC_PKEY_FULL)
            SIM_PROBLEM(trial, SIM_PROBLEM_MULTICAST, member->port,
                        "it gets no copy of what %s sends to MLID 0x%04x",
                        fabric_port_name(sim->fabric, sender->port).text, sender->mlid);
    }
}

static uint64_t likeness(struct sim *sim, const struct sim_member *member)
{
    struct sim_flow flow = {.dlid = member->mlid,
                            .sl = member->sl,
                            .pkey = sim_pkey_held(sim, member->port, member->pkey)};

    return cs_mix(sim_judge_likeness(sim, &flow, member->port) + member->mtu);
}

/* Of the members that flood alike, two stand for the rest: each tests the other. */
static void judge_group(struct flood *flood, const struct sim_member *members, size_t count)
{
    struct cs_map alike = {0};

    for (const struct sim_member *member = members; member < members + count; member++) {
        uint64_t key = likeness(flood->trial->sim, member);
        uint32_t senders = cs_map_get(&alike, key);

        senders = senders == CS_MAP_NONE ? 1 : senders + 1;
        cs_map_put(&alike, key, senders);
        if (senders <= 2)
            judge_sender(flood, member, members, count);
    }
    cs_map_clear(&alike);
}

static int compare_groups(const struct sim_member *a, const struct sim_member *b)
{
    unsigned half = a->mgid[0] == b->mgid[0];

    return (a->mgid[half] > b->mgid[half]) - (a->mgid[half] < b->mgid[half]);
}

static int compare_members(const void *left, const void *right)
{
    const struct sim_member *a = left;
    const struct sim_member *b = right;
    int order = compare_groups(a, b);

    return order ? order : (a->port > b->port) - (a->port < b->port);
}

void sim_judge_groups(struct sim_trial *trial)
{
    const struct sim_ledger *ledger = trial->sim->ledger;
    size_t ports = trial->sim->fabric->port_count;
    struct sim_member *members = cs_alloc(ledger->member_count, sizeof(*members));
    struct flood flood = {.trial = trial,
                          .reached = cs_alloc(ports, sizeof(*flood.reached)),
                          .pending = cs_alloc(ports, sizeof(*flood.pending))};
    size_t count = 0;

    for (size_t i = 0; i < ledger->member_count; i++) {
        if (sim_member_is_current(ledger, &ledger->members[i]) &&
            trial->scope.subnet_of[ledger->members[i].port] != FABRIC_NONE)
            members[count++] = ledger->members[i];
    }
    qsort(members, count, sizeof(*members), compare_members);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_groups(&members[first], &members[end]) == 0)
            end++;
        judge_group(&flood, members + first, end - first);
        trial->verdict->groups++;
    }
    trial->verdict->memberships = (uint32_t)count;
    free(flood.reached);
    free(flood.pending);
    free(members);
}
