/* Faults that come so fast that switches fall silent in the middle of a sweep. Each write is judged
 * for credit loops. */
#include "tests/support/orders.h"

#include <inttypes.h>

#define SM "node00000"

enum {
    FAULTS = 24
};

enum fault {
    CUT,
    MEND_ALL,
    REBOOT,
    MUTE,
    UNMUTE_ALL,
    FLAP,
    UNPLUG,
    SWAP_HOSTS,
    CHOICES = SWAP_HOSTS + 2, /* a swap is twice as likely */
};

static fabric_port_id any_cabled_host(struct rig *rig, struct cs_random *random)
{
    for (unsigned tries = 0; tries < 1000; tries++) {
        fabric_port_id port = (fabric_port_id)cs_random_below(random, rig->fabric->port_count);

        if (!fabric_on_switch(rig->fabric, port) && fabric_peer(rig->fabric, port) != FABRIC_NONE &&
            port != rig_port(rig, SM, 1))
            return port;
    }
    return FABRIC_NONE;
}

static void swap_hosts(struct rig *rig, struct cs_random *random)
{
    fabric_port_id a = any_cabled_host(rig, random);
    fabric_port_id b = any_cabled_host(rig, random);

    if (a != b && a != FABRIC_NONE && b != FABRIC_NONE)
        rig_swap_cables(rig, a, b);
}

/* A third of the faults hit the SM's own switch, which hides all the others. */
static fabric_port_id any_victim(struct rig *rig, struct cs_random *random, fabric_port_id uplink)
{
    fabric_port_id port = (fabric_port_id)cs_random_below(random, rig->fabric->port_count);

    if (cs_random_below(random, 3) || uplink == FABRIC_NONE)
        return port;

    const struct fabric_node *own = fabric_node_of(rig->fabric, uplink);
    return own->first_port + 1 + (fabric_port_id)cs_random_below(random, own->info.port_count);
}

static void cause_a_fault(struct rig *rig, struct cs_random *random)
{
    fabric_port_id uplink = fabric_peer(rig->fabric, rig_port(rig, SM, 1));
    fabric_port_id port = any_victim(rig, random, uplink);
    fabric_node_id node = fabric_port(rig->fabric, port)->node;

    if (node == rig_node(rig, SM))
        return;
    switch (cs_random_below(random, CHOICES)) {
    case CUT:
        if (port != uplink)
            sim_unlink(rig->sim, port);
        break;
    case MEND_ALL:
        FABRIC_EACH_PORT(any, rig->fabric)
            sim_relink(rig->sim, any);
        break;
    case REBOOT:
        sim_reboot(rig->sim, node);
        break;
    case MUTE:
        sim_mute(rig->sim, node, true);
        break;
    case UNMUTE_ALL:
        FABRIC_EACH_NODE(any, rig->fabric)
            sim_mute(rig->sim, any, false);
        break;
    case FLAP:
        sim_flap(rig->sim, port, 1, CS_MS);
        break;
    case UNPLUG:
        FABRIC_EACH_PORT_OF(own, fabric_node(rig->fabric, node)) {
            if (own != uplink)
                sim_unlink(rig->sim, own);
        }
        break;
    default:
        swap_hosts(rig, random);
    }
}

static bool ends_in_a_loop(uint64_t seed)
{
    static const char *const shapes[] = {"ft2:8", "ft3:4", "torus:3,3", "ft2:4", "random:7,3,2"};
    const char *shape = shapes[seed % CS_COUNT(shapes)];
    struct cs_random random = {cs_mix(seed)};
    struct rig *rig =
        rig_create_in(seed % 2 ? &opa_omni_path : &ib_infiniband, generate(shape, seed, 0), seed);

    sim_options(rig->sim)->watch = true;
    rig_set(rig, "Links/FlapLimit", "0");
    rig_bring_up(rig, SM);
    sim_start_hosts(rig->sim);
    rig_run(rig, 3 * CS_SECOND);

    const struct sim_finding *loops = sim_rule_finding(rig->sim, SIM_RULE_CREDIT_LOOPED);
    for (unsigned i = 0; i < FAULTS && !loops->count; i++) {
        cause_a_fault(rig, &random);
        rig_run(rig, cs_random_below(&random, 2) ? cs_random_below(&random, 30) * CS_SECOND
                                                 : cs_random_below(&random, CS_MS));
    }

    bool has_looped = loops->count;
    if (has_looped)
        print_error("seed %" PRIu64 " on %s: %s\n", seed, shape, loops->first);
    sim_forgive(rig->sim);
    rig_destroy(rig);
    return has_looped;
}

static void no_write_closes_a_credit_loop(void **state)
{
    struct seeds seeds = seeds_to_run(40);
    unsigned loops = 0;

    (void)state;
    for (uint64_t seed = seeds.first; seed <= seeds.last; seed++)
        loops += ends_in_a_loop(seed);
    assert_int_equal(loops, 0);
}

static void nor_does_one_in_these_rare_cases(void **state)
{
    static const uint64_t seeds[] = {
        191,   250,   417, /* an MFT's Set gets no answer, or a new term has not read the MFTs */
        1332,  5462,       /* two silent switches pass multicast to each other */
        4026,  4901,  /* a silent switch routes to a tree's root over a link that is given up */
        789,   3953,  /* a lost host returns, and an unseen switch still has its LID */
        3475,         /* a switch falls silent as its port is made Active */
        3907,  8240,  /* an unseen switch sends through a silent one */
        8009,  10969, /* old routes beside the trees that stay for a silent switch */
        21789,        /* a switch whose writes went unanswered sends multicast one way only */
        13149,        /* new routes go through a silent switch that feeds an unseen one */
    };

    (void)state;
    for (size_t i = 0; i < CS_COUNT(seeds); i++)
        assert_false(ends_in_a_loop(seeds[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_write_closes_a_credit_loop),
        cmocka_unit_test(nor_does_one_in_these_rare_cases),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
