#include "sim/judge/credit.h"

#include "cs/alloc.h"

#include <stdlib.h>

enum {
    LANES = SIM_MANAGEMENT_VL
};

enum mark {
    UNSEEN,
    ON_STACK,
    CLEARED,
};

/* A channel is one lane of one output port. */
struct sim_credit {
    const struct sim *sim;
    size_t channel_count;
    /* For each channel, and each port of the switch it leads to: the lanes that it waits for. */
    uint16_t **waits;
};

struct frame {
    struct sim_hop hop;
    unsigned tried; /* port number x LANES + lane */
};

static size_t channel_of(const struct sim_credit *credit, struct sim_hop hop)
{
    return (size_t)hop.vl * credit->sim->fabric->port_count + hop.out;
}

static const struct fabric_node *next_switch(const struct sim_credit *credit, struct sim_hop hop)
{
    return fabric_node_of(credit->sim->fabric, sim_peer(credit->sim, hop.out));
}

struct sim_credit *sim_credit_create(const struct sim *sim)
{
    struct sim_credit *credit = cs_alloc(1, sizeof(*credit));

    credit->sim = sim;
    credit->channel_count = (size_t)LANES * sim->fabric->port_count;
    credit->waits = cs_alloc(credit->channel_count, sizeof(*credit->waits));
    return credit;
}

void sim_credit_free(struct sim_credit *credit)
{
    for (size_t channel = 0; channel < credit->channel_count; channel++)
        free(credit->waits[channel]);
    free(credit->waits);
    free(credit);
}

bool sim_credit_depend(struct sim_credit *credit, struct sim_hop held, struct sim_hop wanted)
{
    uint16_t **waits = &credit->waits[channel_of(credit, held)];

    if (!*waits)
        *waits = cs_alloc(next_switch(credit, held)->info.port_count + 1U, sizeof(**waits));

    uint16_t *lanes = &(*waits)[fabric_port(credit->sim->fabric, wanted.out)->number];
    bool is_new = !(*lanes >> wanted.vl & 1);
    *lanes |= 1U << wanted.vl;
    return is_new;
}

void sim_credit_add_trail(struct sim_credit *credit, const struct sim_trail *trail)
{
    for (unsigned i = 1; i < trail->length; i++)
        sim_credit_depend(credit, trail->hops[i - 1], trail->hops[i]);
}

/* Moves on to the next channel that the frame's waits for. False when there is none. */
static bool next_wanted(const struct sim_credit *credit, struct frame *frame,
                        struct sim_hop *wanted)
{
    const uint16_t *waits = credit->waits[channel_of(credit, frame->hop)];
    const struct fabric_node *node = next_switch(credit, frame->hop);

    while (waits && frame->tried < (node->info.port_count + 1U) * LANES) {
        unsigned number = frame->tried / LANES;
        unsigned lane = frame->tried++ % LANES;

        if (waits[number] >> lane & 1) {
            *wanted = (struct sim_hop){.out = node->first_port + number, .vl = (uint8_t)lane};
            return true;
        }
    }
    return false;
}

static size_t search_from(const struct sim_credit *credit, struct sim_hop *hop, uint8_t *marks,
                          struct frame *stack)
{
    size_t depth = 0;

    stack[depth++] = (struct frame){.hop = *hop};
    marks[channel_of(credit, *hop)] = ON_STACK;
    while (depth) {
        if (!next_wanted(credit, &stack[depth - 1], hop)) {
            marks[channel_of(credit, stack[--depth].hop)] = CLEARED;
        } else if (marks[channel_of(credit, *hop)] == UNSEEN) {
            marks[channel_of(credit, *hop)] = ON_STACK;
            stack[depth++] = (struct frame){.hop = *hop};
        } else if (marks[channel_of(credit, *hop)] == ON_STACK) {
            size_t start = 0;

            while (channel_of(credit, stack[start].hop) != channel_of(credit, *hop))
                start++;
            return depth - start;
        }
    }
    return 0;
}

size_t sim_credit_find_loop(const struct sim_credit *credit, struct sim_hop *on_loop)
{
    size_t ports = credit->sim->fabric->port_count;
    uint8_t *marks = cs_alloc(credit->channel_count, sizeof(*marks));
    struct frame *stack = cs_alloc(credit->channel_count, sizeof(*stack));
    size_t length = 0;

    for (size_t channel = 0; channel < credit->channel_count && !length; channel++) {
        if (!credit->waits[channel] || marks[channel] != UNSEEN)
            continue;
        *on_loop = (struct sim_hop){.out = (fabric_port_id)(channel % ports),
                                    .vl = (uint8_t)(channel / ports)};
        length = search_from(credit, on_loop, marks, stack);
    }
    free(marks);
    free(stack);
    return length;
}
