#include "tests/support/ordeal.h"

#include "sm/admission/orders.h"
#include "tests/support/stray.h"

#include <stdio.h>

/* Above the M_Key's lease, and the longest that a flapping link is held for in so short a life. */
#define LONGEST_RECOVERY (3600 * CS_SECOND)

enum policy {
    WITH_PARTITION = 1 << 0,
    WITH_CLASS = 1 << 1,
    WITH_LANES = 1 << 2,
    WITH_TIMERS = 1 << 3,
    ELEVATED = 1 << 4,
    ROVER_IS_RED = 1 << 5,
    POLICIES = 1 << 6,
};

enum {
    RED_KEY = 0x10,
    BLUE_KEY = 0x20,
};

static unsigned below(struct ordeal *ordeal, uint64_t bound)
{
    return (unsigned)cs_random_below(&ordeal->random, bound);
}

static const char *name_at(const struct ordeal *ordeal, fabric_port_id port)
{
    return fabric_node_of(ordeal->rig->fabric, port)->description;
}

/* Shown beside the managers' logs. */
static void narrate(const struct ordeal *ordeal, const char *what, fabric_port_id port)
{
    if (getenv("FM_TEST_LOG"))
        print_message("%.3f === %s %s\n", (double)sim_now(ordeal->rig->sim) / CS_SECOND, what,
                      port == FABRIC_NONE ? "" : fabric_port_name(ordeal->rig->fabric, port).text);
}

/* Hosts with even numbers are red, and the others blue. */
static char *describe_tenants(const struct ordeal *ordeal, unsigned policy)
{
    if (!ordeal->has_tenants)
        return cs_format(
            "<Partitions><Partition><Name>default</Name><PKey>0x7fff</PKey><Full>all</Full>"
            "</Partition>%s</Partitions>",
            policy & WITH_PARTITION
                ? "<Partition><Name>a</Name><PKey>7</PKey><Full>hosts</Full></Partition>"
                : "");
    return cs_format(
        "<Groups><Group><Name>rover</Name><Description>%s</Description></Group>"
        "<Group><Name>red</Name><Description>node0???[02468]</Description><Except>rover</"
        "Except></Group>"
        "<Group><Name>blue</Name><Description>node0???[13579]</"
        "Description><Except>rover</Except></Group>"
        "</Groups><Partitions><Partition><Name>red</Name><PKey>0x10</PKey><Full>red "
        "%s</Full></Partition>"
        "<Partition><Name>blue</Name><PKey>0x20</PKey><Full>blue "
        "%s</Full></Partition></Partitions>",
        name_at(ordeal, ordeal->rover), policy & ROVER_IS_RED ? "rover" : "",
        policy & ROVER_IS_RED ? "" : "rover");
}

static void configure(struct ordeal *ordeal, const struct seat *seat)
{
    unsigned policy = seat->file;
    char *tenants = describe_tenants(ordeal, policy);
    char *xml = cs_format(
        "<Priority>%" PRIu64 "</Priority>%s%s%s%s%s", seat->priority, tenants,
        policy & WITH_CLASS ? "<QoS><Class><Name>b</Name><SL>3</SL></Class></QoS>" : "",
        policy & WITH_LANES ? "<Routing><Lanes>2</Lanes></Routing>" : "",
        policy & WITH_TIMERS ? "<Links><HoqLife>67ms</HoqLife></Links>" : "",
        policy & ELEVATED ? "<Failover><ElevatedPriority>9</ElevatedPriority></Failover>" : "");

    rig_configure(ordeal->rig, xml);
    ordeal->rig->config.m_key = ordeal->m_key_mode;
    ordeal->rig->config.secrets = ordeal->secrets;
    free(xml);
    free(tenants);
}

/* ---- Whom the witness can count on ---- */

static bool carries(struct ordeal *ordeal, fabric_port_id port)
{
    return ordeal->rig->fabric->ports[port].peer != FABRIC_NONE && !ordeal->has_flapped[port] &&
           ib_get(sim_port_info(ordeal->rig->sim, port), IB_PORT_STATE) > FABRIC_DOWN;
}

/* With 'by_smp', only as far as directed routes get. */
static void flood(struct ordeal *ordeal, fabric_node_id node, bool by_smp, bool *reached)
{
    const struct fabric *fabric = ordeal->rig->fabric;

    reached[node] = true;
    if (by_smp && ordeal->is_mute[node])
        return;
    FABRIC_EACH_PORT_OF(port, &fabric->nodes[node]) {
        if (carries(ordeal, port) && !reached[fabric_neighbour(fabric, port)])
            flood(ordeal, fabric_neighbour(fabric, port), by_smp, reached);
    }
}

static bool reaches(struct ordeal *ordeal, fabric_port_id from, fabric_port_id to, bool by_smp)
{
    const struct fabric *fabric = ordeal->rig->fabric;
    bool *reached = cs_alloc(fabric->node_count, sizeof(bool));

    flood(ordeal, fabric->ports[from].node, by_smp, reached);

    bool result =
        reached[fabric->ports[to].node] && !(by_smp && ordeal->is_mute[fabric->ports[to].node]);
    free(reached);
    return result;
}

/* What a host has registered ends with its link. */
static void review_claims(struct ordeal *ordeal)
{
    if (!carries(ordeal, ordeal->witness.caller.port))
        ordeal->witness.count = 0;
    for (const struct seat *a = ordeal->seats; a < ordeal->seats + ordeal->seat_count; a++) {
        for (const struct seat *b = ordeal->seats; b < a; b++)
            ordeal->hid_masters |= a->manager && b->manager &&
                                   reaches(ordeal, a->port, b->port, false) &&
                                   !reaches(ordeal, a->port, b->port, true);
    }
}

static size_t count_in_state(struct ordeal *ordeal, enum ib_sm_state state, struct manager **one)
{
    size_t count = 0;

    for (size_t i = 0; i < ordeal->seat_count; i++) {
        struct manager *manager = ordeal->seats[i].manager;

        if (manager && rig_report(manager)->standing.state == state && count++ == 0 && one)
            *one = manager;
    }
    return count;
}

static size_t count_running(const struct ordeal *ordeal)
{
    size_t count = 0;

    for (size_t i = 0; i < ordeal->seat_count; i++)
        count += ordeal->seats[i].manager != NULL;
    return count;
}

static bool serves_witness(struct ordeal *ordeal, const struct seat *seat)
{
    struct sim *sim = ordeal->rig->sim;

    return ib_get(sim_port_info(sim, ordeal->witness.caller.port), IB_PORT_SM_LID) ==
           ib_get(sim_port_info(sim, seat->port), IB_PORT_LID);
}

static bool has_current_copy(struct manager *manager)
{
    struct sm_roster roster = sm_election_roster(sm_election_in(manager->sm));
    bool is_current = roster.items[0].copy == SM_COPY_CURRENT;

    free(roster.items);
    return is_current;
}

/* Any of those that run may be the next master. One that has no current copy cannot tell what in
 * its store is still true, and owes nothing. */
static void trust_all_running(struct ordeal *ordeal)
{
    for (struct seat *seat = ordeal->seats; seat < ordeal->seats + ordeal->seat_count; seat++) {
        if (seat->manager)
            witness_trust_only(
                &ordeal->witness,
                serves_witness(ordeal, seat) ||
                        (reaches(ordeal, seat->port, ordeal->witness.caller.port, true) &&
                         has_current_copy(seat->manager))
                    ? seat->manager->env.store
                    : NULL);
    }
}

/* Whether a master that serves the witness, and has its claims, can still reach it. */
static bool witness_has_master(struct ordeal *ordeal)
{
    for (struct seat *seat = ordeal->seats; seat < ordeal->seats + ordeal->seat_count; seat++) {
        if (seat->manager && rig_report(seat->manager)->standing.state == IB_SM_MASTER &&
            serves_witness(ordeal, seat) &&
            reaches(ordeal, seat->port, ordeal->witness.caller.port, true))
            return true;
    }
    return false;
}

static void review_masters(struct ordeal *ordeal)
{
    if (!witness_has_master(ordeal))
        trust_all_running(ordeal);
}

/* ---- Mishaps ---- */

static void start_manager(struct ordeal *ordeal, struct seat *seat)
{
    narrate(ordeal, "start at", seat->port);
    configure(ordeal, seat);
    seat->manager = rig_start(ordeal->rig, name_at(ordeal, seat->port));
    review_masters(ordeal);
}

static void end_manager(struct ordeal *ordeal, struct seat *seat, bool cleanly)
{
    narrate(ordeal, cleanly ? "stop at" : "kill at", seat->port);
    if (cleanly)
        rig_stop(seat->manager);
    else
        rig_kill(seat->manager);
    seat->manager = NULL;
    review_masters(ordeal);
}

static void start_or_end_manager(struct ordeal *ordeal)
{
    struct seat *seat = &ordeal->seats[below(ordeal, ordeal->seat_count)];

    if (ordeal->spares_managers)
        return;
    if (seat->manager)
        end_manager(ordeal, seat, below(ordeal, 3) == 0);
    else
        start_manager(ordeal, seat);
}

static fabric_port_id any_cabled_port(struct ordeal *ordeal)
{
    const struct fabric *fabric = ordeal->rig->fabric;
    fabric_port_id first = below(ordeal, fabric->port_count);

    for (fabric_port_id i = 0; i < fabric->port_count; i++) {
        fabric_port_id port = (first + i) % fabric->port_count;

        if (fabric->ports[port].peer != FABRIC_NONE)
            return port;
    }
    return fabric->local_port;
}

static void cut_link(struct ordeal *ordeal)
{
    fabric_port_id port = any_cabled_port(ordeal);

    narrate(ordeal, "cut", port);
    sim_unlink(ordeal->rig->sim, port);
}

static void mend_links(struct ordeal *ordeal)
{
    narrate(ordeal, "mend all", FABRIC_NONE);
    FABRIC_EACH_PORT(port, ordeal->rig->fabric)
        sim_relink(ordeal->rig->sim, port);
}

/* It may go down at any moment. */
static void distrust_link(struct ordeal *ordeal, fabric_port_id port)
{
    ordeal->has_flapped[port] = true;
    ordeal->has_flapped[ordeal->rig->fabric->ports[port].peer] = true;
}

static void flap_link(struct ordeal *ordeal)
{
    fabric_port_id port = any_cabled_port(ordeal);
    unsigned count = 2 + below(ordeal, 6);

    narrate(ordeal, "flap", port);
    if (sim_flap(ordeal->rig->sim, port, count, (20 + below(ordeal, 300)) * CS_MS))
        distrust_link(ordeal, port);
}

static void unplug_node(struct ordeal *ordeal)
{
    fabric_port_id port = any_cabled_port(ordeal);

    narrate(ordeal, "unplug all of", port);
    rig_unplug(ordeal->rig, ordeal->rig->fabric->ports[port].node, true);
}

static void reboot_node(struct ordeal *ordeal)
{
    const struct fabric *fabric = ordeal->rig->fabric;
    fabric_port_id port = any_cabled_port(ordeal);

    for (size_t i = 0; i < ordeal->seat_count; i++) {
        struct seat *seat = &ordeal->seats[i];

        if (seat->port == port && ordeal->spares_managers)
            return;
        if (seat->port == port && seat->manager)
            end_manager(ordeal, seat, false);
    }
    narrate(ordeal, "reboot", port);
    sim_reboot(ordeal->rig->sim, fabric->ports[port].node);
}

static void mute_node(struct ordeal *ordeal)
{
    fabric_port_id port = any_cabled_port(ordeal);

    narrate(ordeal, "mute", port);
    sim_mute(ordeal->rig->sim, ordeal->rig->fabric->ports[port].node, true);
    ordeal->is_mute[ordeal->rig->fabric->ports[port].node] = true;
}

static void unmute_all(struct ordeal *ordeal)
{
    narrate(ordeal, "unmute all", FABRIC_NONE);
    FABRIC_EACH_NODE(node, ordeal->rig->fabric)
        sim_mute(ordeal->rig->sim, node, ordeal->is_mute[node] = false);
}

static void change_loss(struct ordeal *ordeal)
{
    struct sim_options *options = sim_options(ordeal->rig->sim);

    options->request_loss = options->response_loss = below(ordeal, 6);
    narrate(ordeal, options->request_loss > 0 ? "loss" : "no loss", FABRIC_NONE);
}

static void reload(struct ordeal *ordeal, struct seat *seat)
{
    seat->file = ordeal->policy;
    seat->file_waits = true;
    configure(ordeal, seat);
    rig_reload(seat->manager, NULL);
}

static void reload_all(struct ordeal *ordeal)
{
    for (size_t i = 0; i < ordeal->seat_count; i++) {
        if (ordeal->seats[i].manager)
            reload(ordeal, &ordeal->seats[i]);
    }
}

/* Half of the time, the standbys are left with their older files. */
static void change_policy(struct ordeal *ordeal)
{
    bool only_masters = below(ordeal, 2);

    ordeal->policy = below(ordeal, POLICIES);
    ordeal->rover_has_moved = false;
    narrate(ordeal, only_masters ? "reload the masters" : "reload", FABRIC_NONE);
    for (struct seat *seat = ordeal->seats; seat < ordeal->seats + ordeal->seat_count; seat++) {
        if (seat->manager &&
            (!only_masters || rig_report(seat->manager)->standing.state == IB_SM_MASTER))
            reload(ordeal, seat);
    }
}

static void split_subnet(struct ordeal *ordeal)
{
    const struct fabric *fabric = ordeal->rig->fabric;
    uint64_t sides = cs_random_next(&ordeal->random);

    narrate(ordeal, "split", FABRIC_NONE);
    FABRIC_EACH_PORT(port, fabric) {
        if (fabric_is_trunk(fabric, port) && (sides >> fabric->ports[port].node % 64 ^
                                              sides >> fabric_neighbour(fabric, port) % 64) &
                                                 1)
            sim_unlink(ordeal->rig->sim, port);
    }
}

static void cut_power(struct ordeal *ordeal)
{
    bool spares_hosts = ordeal->spares_managers || below(ordeal, 2);

    narrate(ordeal, spares_hosts ? "power cut of the switches" : "power cut", FABRIC_NONE);
    for (size_t i = 0; !spares_hosts && i < ordeal->seat_count; i++) {
        if (ordeal->seats[i].manager)
            end_manager(ordeal, &ordeal->seats[i], false);
    }
    FABRIC_EACH_NODE(node, ordeal->rig->fabric) {
        if (!spares_hosts || fabric_is_switch(&ordeal->rig->fabric->nodes[node]))
            sim_reboot(ordeal->rig->sim, node);
    }
}

static void start_or_stop_stray(struct ordeal *ordeal)
{
    struct rig *rig = ordeal->rig;

    narrate(ordeal, rig->stray ? "stop the stray" : "start a stray at", ordeal->rover);
    if (rig->stray)
        stray_stop(rig->stray);
    else if (ordeal->has_tenants)
        stray_start(rig, name_at(ordeal, ordeal->rover), below(ordeal, 2) ? 0 : 15);
}

/* As the manual has it: the file keeps the generation before. */
static void change_keys(struct ordeal *ordeal)
{
    struct config_secrets *secrets = &ordeal->secrets;

    secrets->old_m_key = secrets->m_key;
    secrets->old_m_key_secret = secrets->m_key_secret;
    secrets->m_key = cs_random_next(&ordeal->random) | 1;
    for (size_t i = 0; i < CONFIG_SECRET_SIZE; i++)
        secrets->m_key_secret.bytes[i] = (uint8_t)below(ordeal, UINT8_MAX + 1);
    ordeal->m_key_mode = below(ordeal, CONFIG_M_KEY_PER_PORT + 1);
    narrate(ordeal, ordeal->m_key_mode ? "new M_Keys" : "no M_Keys", FABRIC_NONE);
    reload_all(ordeal);
}

static void change_managers_keys(struct ordeal *ordeal)
{
    ordeal->secrets.sm_key = cs_random_next(&ordeal->random) | 1;
    ordeal->secrets.sa_key = cs_random_next(&ordeal->random) | 1;
    narrate(ordeal, "new SM_Key and SA_Key", FABRIC_NONE);
    reload_all(ordeal);
}

/* The order may be refused, or overtaken by the next mishap. */
static void give_order(struct ordeal *ordeal)
{
    static const enum sm_order_kind kinds[] = {SM_DRAIN, SM_DRAIN, SM_UNDRAIN, SM_BOUNCE};
    const struct fabric *fabric = ordeal->rig->fabric;
    enum sm_order_kind kind = kinds[below(ordeal, CS_COUNT(kinds))];
    fabric_port_id port = any_cabled_port(ordeal);
    struct manager *master = NULL;

    if (!fabric_is_trunk(fabric, port) || !count_in_state(ordeal, IB_SM_MASTER, &master))
        return;

    char *name = cs_format("%s:%u", name_at(ordeal, port), fabric->ports[port].number);
    narrate(ordeal, kind == SM_BOUNCE ? "bounce" : "drain or undrain", port);
    if (kind == SM_BOUNCE)
        distrust_link(ordeal, port);
    sm_orders_place(sm_orders_of(master->sm), kind, name);
    free(name);
}

static void register_something(struct ordeal *ordeal)
{
    narrate(ordeal, "register from", ordeal->witness.caller.port);
    witness_register(&ordeal->witness, &ordeal->random);
}

static bool is_taken(const struct ordeal *ordeal, fabric_port_id port)
{
    for (size_t i = 0; i < ordeal->seat_count; i++) {
        if (ordeal->seats[i].port == port)
            return true;
    }
    return false;
}

/* A master's port is a full member of the default partition, and so is no tenant. */
static bool is_tenant(const struct ordeal *ordeal, fabric_port_id port, bool is_red)
{
    const struct fabric *fabric = ordeal->rig->fabric;

    return !fabric_on_switch(fabric, port) && fabric->ports[port].number && port != ordeal->rover &&
           !is_taken(ordeal, port) &&
           is_red == (strtoul(name_at(ordeal, port) + strlen("node"), NULL, 10) % 2 == 0);
}

/* A file that was changed on a standby may come into force with it, which is an order too. */
static void assert_rover_stays(struct ordeal *ordeal)
{
    uint16_t wanted = ordeal->policy & ROVER_IS_RED ? RED_KEY : BLUE_KEY;
    bool has_other = rig_key(ordeal->rig, ordeal->rover, RED_KEY + BLUE_KEY - wanted);
    bool is_sure = carries(ordeal, ordeal->rover);
    bool is_ordered = false;

    for (struct seat *seat = ordeal->seats; seat < ordeal->seats + ordeal->seat_count; seat++) {
        if (seat->manager)
            seat->file_waits = sm_policy_status(sm_policy_of(seat->manager->sm)).file_waits;
        is_ordered |= seat->manager && seat->file == ordeal->policy &&
                      rig_report(seat->manager)->standing.state == IB_SM_MASTER &&
                      reaches(ordeal, seat->port, ordeal->rover, true);
        is_sure &= !seat->file_waits || !((seat->file ^ ordeal->policy) & ROVER_IS_RED);
    }
    if (ordeal->rover_has_moved && is_sure && has_other)
        fail_msg("%s was moved back to its former tenant", name_at(ordeal, ordeal->rover));
    ordeal->rover_has_moved =
        is_sure && (ordeal->rover_has_moved ||
                    (!has_other && count_in_state(ordeal, IB_SM_MASTER, NULL) == 1 && is_ordered &&
                     rig_key(ordeal->rig, ordeal->rover, wanted)));
}

static void assert_tenants_apart(struct ordeal *ordeal)
{
    struct rig *rig = ordeal->rig;

    if (!ordeal->has_tenants)
        return;
    FABRIC_EACH_PORT(red, rig->fabric) {
        if (!is_tenant(ordeal, red, true))
            continue;
        FABRIC_EACH_PORT(blue, rig->fabric) {
            if (is_tenant(ordeal, blue, false) && rig_can_talk(rig, red, blue))
                fail_msg("%s and %s can talk", name_at(ordeal, red), name_at(ordeal, blue));
        }
    }
    if (rig->stray && rig->stray->handovers)
        fail_msg("a stray SM was handed the subnet");
    assert_rover_stays(ordeal);
}

static void assert_no_credit_loop(const struct ordeal *ordeal)
{
    const struct sim_finding *looped = sim_rule_finding(ordeal->rig->sim, SIM_RULE_CREDIT_LOOPED);

    /* Two masters that silent switches hide from each other cannot check each other's writes. */
    if (looped->count && !ordeal->hid_masters)
        fail_msg("%s", looped->first);
}

void ordeal_strike(struct ordeal *ordeal)
{
    static void (*const mishaps[])(struct ordeal *) = {
        cut_link,
        cut_link,
        mend_links,
        flap_link,
        unplug_node,
        reboot_node,
        reboot_node,
        change_loss,
        mute_node,
        mute_node,
        unmute_all,
        change_policy,
        change_keys,
        change_managers_keys,
        give_order,
        give_order,
        change_policy,
        split_subnet,
        cut_power,
        start_or_stop_stray,
        start_or_end_manager,
        start_or_end_manager,
        start_or_end_manager,
        start_or_end_manager,
        register_something,
        register_something,
    };

    mishaps[below(ordeal, CS_COUNT(mishaps))](ordeal);
    review_claims(ordeal);
    review_masters(ordeal);
    assert_tenants_apart(ordeal);
    rig_run(ordeal->rig, below(ordeal, CS_MS << below(ordeal, 14)));
    assert_no_credit_loop(ordeal);
    assert_tenants_apart(ordeal);
}

/* ---- The beginning and the end ---- */

static bool is_at_rest(struct ordeal *ordeal, struct manager **master)
{
    if (count_in_state(ordeal, IB_SM_MASTER, master) != 1 ||
        count_in_state(ordeal, IB_SM_STANDBY, NULL) != count_running(ordeal) - 1)
        return false;

    const struct sm_report *report = rig_report(*master);
    return !report->stage && !report->problems.faults && !report->drifting;
}

static void print_logs(const struct ordeal *ordeal)
{
    for (size_t i = 0; i < ordeal->seat_count; i++) {
        if (ordeal->seats[i].manager)
            fprintf(stderr, "%s:\n%s\n", name_at(ordeal, ordeal->seats[i].port),
                    ordeal->seats[i].manager->logged);
    }
}

static void follow_advice(struct ordeal *ordeal)
{
    for (struct seat *seat = ordeal->seats; seat < ordeal->seats + ordeal->seat_count; seat++) {
        if (seat->manager && rig_has_finding(seat->manager, FINDING_PKEYS_WITHHELD, NULL)) {
            narrate(ordeal, "reload, as advised, at", seat->port);
            reload(ordeal, seat);
        }
    }
}

/* At rest for longer than a lost trap can go unnoticed. */
static void await_rest(struct ordeal *ordeal)
{
    struct rig *rig = ordeal->rig;
    cs_time limit = sim_now(rig->sim) + LONGEST_RECOVERY;
    cs_time since = sim_now(rig->sim);
    struct manager *master = NULL;
    uint64_t sweeps = 0;

    while (sim_now(rig->sim) - since <= rig->config.sweep_interval + CS_SECOND) {
        rig_run(rig, CS_SECOND);
        assert_tenants_apart(ordeal);
        follow_advice(ordeal);
        if (!is_at_rest(ordeal, &master) || rig_report(master)->last_sweep.number != sweeps)
            since = sim_now(rig->sim);
        sweeps = master ? rig_report(master)->last_sweep.number : 0;
        if (sim_now(rig->sim) > limit) {
            print_logs(ordeal);
            fail_msg("no single master came to rest");
        }
    }
}

size_t ordeal_recover(struct ordeal *ordeal)
{
    struct sim_options *options = sim_options(ordeal->rig->sim);

    options->request_loss = options->response_loss = 0;
    if (!count_running(ordeal))
        start_manager(ordeal, &ordeal->seats[below(ordeal, ordeal->seat_count)]);
    review_claims(ordeal);
    mend_links(ordeal);
    unmute_all(ordeal);
    await_rest(ordeal);
    assert_no_credit_loop(ordeal);
    /* Only the outcome is judged: a Set that crosses a fault on its way cannot be helped. */
    sim_forgive(ordeal->rig->sim);
    ordeal->hid_masters = false;
    rig_assert_sound(ordeal->rig);
    memset(ordeal->has_flapped, 0, ordeal->rig->fabric->port_count * sizeof(bool));

    size_t owed = witness_assert_claims(&ordeal->witness);
    for (size_t i = 0; i < ordeal->seat_count; i++) {
        if (ordeal->seats[i].manager)
            witness_trust_only(&ordeal->witness, ordeal->seats[i].manager->env.store);
    }
    if (ordeal->witness.count != owed)
        fail_msg("a manager at rest lacks a registration in its store");
    return owed;
}

static fabric_port_id any_free_host(struct ordeal *ordeal)
{
    for (;;) {
        fabric_port_id port = any_cabled_port(ordeal);

        if (!fabric_on_switch(ordeal->rig->fabric, port) && !is_taken(ordeal, port))
            return port;
    }
}

static struct fabric *any_fabric(struct ordeal *ordeal)
{
    static const char *const shapes[] = {
        "ft2:4", "ft2:6", "ft3:4", "torus:3,3", "hyperx:2,3", "random:7,3,2", "dragonfly:2,2,1"};
    const char *shape = shapes[below(ordeal, CS_COUNT(shapes))];

    return generate(shape, cs_random_next(&ordeal->random), 0);
}

struct ordeal *ordeal_create(uint64_t seed)
{
    struct ordeal *ordeal = cs_alloc(1, sizeof(*ordeal));

    ordeal->random = (struct cs_random){cs_mix(seed)};
    ordeal->secrets = config_secrets_defaults();
    ordeal->policy = below(ordeal, POLICIES);
    ordeal->rig =
        rig_create_in(seed % 2 ? &ib_infiniband : &opa_omni_path, any_fabric(ordeal), seed);
    sim_options(ordeal->rig->sim)->watch = true;
    sim_options(ordeal->rig->sim)->watched_sls = 1 << 3;
    ordeal->is_mute = cs_alloc(ordeal->rig->fabric->node_count, sizeof(bool));
    ordeal->has_flapped = cs_alloc(ordeal->rig->fabric->port_count, sizeof(bool));
    for (size_t wanted = 1 + below(ordeal, ORDEAL_SEATS); ordeal->seat_count < wanted;) {
        struct seat seat = {.port = any_free_host(ordeal), .file = ordeal->policy};

        seat.priority = below(ordeal, 3);
        ordeal->seats[ordeal->seat_count++] = seat;
    }
    ordeal->has_tenants = below(ordeal, 2);
    ordeal->rover = any_free_host(ordeal);
    ordeal->witness.caller = caller_on(ordeal->rig, name_at(ordeal, any_free_host(ordeal)));
    for (size_t i = 0; i < ordeal->seat_count; i++)
        start_manager(ordeal, &ordeal->seats[i]);
    await_rest(ordeal);
    for (unsigned i = 0; i < 3; i++)
        register_something(ordeal);
    return ordeal;
}

void ordeal_destroy(struct ordeal *ordeal)
{
    rig_destroy(ordeal->rig);
    free(ordeal->is_mute);
    free(ordeal->has_flapped);
    free(ordeal);
}
