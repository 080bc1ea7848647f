#include "tests/support/chaos.h"

#include "sm/admission/orders.h"
#include "tests/support/stray.h"
#include "tests/support/workloads.h"

#include <stdio.h>

/* Above the M_Key's lease, and the longest that a flapping link is held for in so short a life. */
#define LONGEST_RECOVERY (3600 * CS_SECOND)

enum policy_variant {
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

static unsigned below(struct chaos *chaos, uint64_t bound)
{
    return (unsigned)cs_random_below(&chaos->random, bound);
}

static const char *name_at(const struct chaos *chaos, fabric_port_id port)
{
    return fabric_node_of(chaos->rig->fabric, port)->description;
}

/* Shown beside the managers' logs. */
static void narrate(const struct chaos *chaos, const char *what, fabric_port_id port)
{
    if (getenv("FM_TEST_LOG"))
        print_message("%.3f === %s %s\n", (double)sim_now(chaos->rig->sim) / CS_SECOND, what,
                      port == FABRIC_NONE ? "" : fabric_port_name(chaos->rig->fabric, port).text);
}

/* Hosts with even numbers are red, and the others blue. */
static char *describe_tenants(const struct chaos *chaos, unsigned policy)
{
    if (!chaos->has_tenants)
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
        name_at(chaos, chaos->rover), policy & ROVER_IS_RED ? "rover" : "",
        policy & ROVER_IS_RED ? "" : "rover");
}

static void configure(struct chaos *chaos, const struct seat *seat)
{
    unsigned policy = seat->file;
    char *tenants = describe_tenants(chaos, policy);
    char *xml = cs_format(
        "<Priority>%" PRIu64 "</Priority>%s%s%s%s%s", seat->priority, tenants,
        policy & WITH_CLASS ? "<QoS><Class><Name>b</Name><SL>3</SL></Class></QoS>" : "",
        policy & WITH_LANES ? "<Routing><Lanes>2</Lanes></Routing>" : "",
        policy & WITH_TIMERS ? "<Links><HoqLife>67ms</HoqLife></Links>" : "",
        policy & ELEVATED ? "<Failover><ElevatedPriority>9</ElevatedPriority></Failover>" : "");

    rig_configure(chaos->rig, xml);
    chaos->rig->config.m_key = chaos->m_key_mode;
    chaos->rig->config.secrets = chaos->secrets;
    free(xml);
    free(tenants);
}

/* ---- Whom the registrant can count on ---- */

static bool carries(struct chaos *chaos, fabric_port_id port)
{
    return fabric_peer(chaos->rig->fabric, port) != FABRIC_NONE && !chaos->has_flapped[port] &&
           ib_get(sim_port_info(chaos->rig->sim, port), IB_PORT_STATE) > FABRIC_DOWN;
}

/* With 'by_smp', only as far as directed routes get. */
static void flood(struct chaos *chaos, fabric_node_id node, bool by_smp, bool *reached)
{
    const struct fabric *fabric = chaos->rig->fabric;

    reached[node] = true;
    if (by_smp && chaos->is_mute[node])
        return;
    FABRIC_EACH_PORT_OF(port, fabric_node(fabric, node)) {
        if (carries(chaos, port) && !reached[fabric_neighbour(fabric, port)])
            flood(chaos, fabric_neighbour(fabric, port), by_smp, reached);
    }
}

static bool reaches(struct chaos *chaos, fabric_port_id from, fabric_port_id to, bool by_smp)
{
    const struct fabric *fabric = chaos->rig->fabric;
    bool *reached = cs_alloc(fabric->node_count, sizeof(bool));

    flood(chaos, fabric_port(fabric, from)->node, by_smp, reached);

    bool result = reached[fabric_port(fabric, to)->node] &&
                  !(by_smp && chaos->is_mute[fabric_port(fabric, to)->node]);
    free(reached);
    return result;
}

/* What a host has registered ends with its link. */
static void review_claims(struct chaos *chaos)
{
    if (!carries(chaos, chaos->registrations.client.port))
        chaos->registrations.count = 0;
    for (const struct seat *a = chaos->seats; a < chaos->seats + chaos->seat_count; a++) {
        for (const struct seat *b = chaos->seats; b < a; b++)
            chaos->hid_masters |= a->manager && b->manager &&
                                  reaches(chaos, a->port, b->port, false) &&
                                  !reaches(chaos, a->port, b->port, true);
    }
}

static size_t count_in_state(struct chaos *chaos, enum ib_sm_state state, struct manager **one)
{
    size_t count = 0;

    for (size_t i = 0; i < chaos->seat_count; i++) {
        struct manager *manager = chaos->seats[i].manager;

        if (manager && rig_report(manager)->role.state == state && count++ == 0 && one)
            *one = manager;
    }
    return count;
}

static size_t count_running(const struct chaos *chaos)
{
    size_t count = 0;

    for (size_t i = 0; i < chaos->seat_count; i++)
        count += chaos->seats[i].manager != NULL;
    return count;
}

static bool serves_registrant(struct chaos *chaos, const struct seat *seat)
{
    struct sim *sim = chaos->rig->sim;

    return ib_get(sim_port_info(sim, chaos->registrations.client.port), IB_PORT_SM_LID) ==
           ib_get(sim_port_info(sim, seat->port), IB_PORT_LID);
}

static bool has_current_copy(struct manager *manager)
{
    struct sm_list sms = sm_election_list(sm_election_in(manager->sm));
    bool is_current = sms.items[0].copy == SM_COPY_CURRENT;

    free(sms.items);
    return is_current;
}

/* Any of those that run may be the next master. One that has no current copy cannot tell what in
 * its store is still true, and owes nothing. */
static void trust_all_running(struct chaos *chaos)
{
    for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++) {
        if (seat->manager)
            registration_check_keep_stored(
                &chaos->registrations,
                serves_registrant(chaos, seat) ||
                        (reaches(chaos, seat->port, chaos->registrations.client.port, true) &&
                         has_current_copy(seat->manager))
                    ? seat->manager->env.store
                    : NULL);
    }
}

/* Whether a master that serves the registrant, and has its claims, can still reach it. */
static bool registrant_has_master(struct chaos *chaos)
{
    for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++) {
        if (seat->manager && rig_report(seat->manager)->role.state == IB_SM_MASTER &&
            serves_registrant(chaos, seat) &&
            reaches(chaos, seat->port, chaos->registrations.client.port, true))
            return true;
    }
    return false;
}

static void review_masters(struct chaos *chaos)
{
    if (!registrant_has_master(chaos))
        trust_all_running(chaos);
}

/* ---- Mishaps ---- */

static void start_manager(struct chaos *chaos, struct seat *seat)
{
    narrate(chaos, "start at", seat->port);
    configure(chaos, seat);
    seat->manager = rig_start(chaos->rig, name_at(chaos, seat->port));
    review_masters(chaos);
}

static void end_manager(struct chaos *chaos, struct seat *seat, bool cleanly)
{
    narrate(chaos, cleanly ? "stop at" : "kill at", seat->port);
    if (cleanly)
        rig_stop(seat->manager);
    else
        rig_kill(seat->manager);
    seat->manager = NULL;
    review_masters(chaos);
}

static void start_or_end_manager(struct chaos *chaos)
{
    struct seat *seat = &chaos->seats[below(chaos, chaos->seat_count)];

    if (chaos->spares_managers)
        return;
    if (seat->manager)
        end_manager(chaos, seat, below(chaos, 3) == 0);
    else
        start_manager(chaos, seat);
}

static fabric_port_id any_cabled_port(struct chaos *chaos)
{
    const struct fabric *fabric = chaos->rig->fabric;
    fabric_port_id first = below(chaos, fabric->port_count);

    for (fabric_port_id i = 0; i < fabric->port_count; i++) {
        fabric_port_id port = (first + i) % fabric->port_count;

        if (fabric_peer(fabric, port) != FABRIC_NONE)
            return port;
    }
    return fabric->local_port;
}

static void cut_link(struct chaos *chaos)
{
    fabric_port_id port = any_cabled_port(chaos);

    narrate(chaos, "cut", port);
    sim_unlink(chaos->rig->sim, port);
}

static void mend_links(struct chaos *chaos)
{
    narrate(chaos, "mend all", FABRIC_NONE);
    FABRIC_EACH_PORT(port, chaos->rig->fabric)
        sim_relink(chaos->rig->sim, port);
}

/* It may go down at any moment. */
static void distrust_link(struct chaos *chaos, fabric_port_id port)
{
    chaos->has_flapped[port] = true;
    chaos->has_flapped[fabric_peer(chaos->rig->fabric, port)] = true;
}

static void flap_link(struct chaos *chaos)
{
    fabric_port_id port = any_cabled_port(chaos);
    unsigned count = 2 + below(chaos, 6);

    narrate(chaos, "flap", port);
    if (sim_flap(chaos->rig->sim, port, count, (20 + below(chaos, 300)) * CS_MS))
        distrust_link(chaos, port);
}

static void unplug_node(struct chaos *chaos)
{
    fabric_port_id port = any_cabled_port(chaos);

    narrate(chaos, "unplug all of", port);
    rig_unplug(chaos->rig, fabric_port(chaos->rig->fabric, port)->node, true);
}

static void reboot_node(struct chaos *chaos)
{
    const struct fabric *fabric = chaos->rig->fabric;
    fabric_port_id port = any_cabled_port(chaos);

    for (size_t i = 0; i < chaos->seat_count; i++) {
        struct seat *seat = &chaos->seats[i];

        if (seat->port == port && chaos->spares_managers)
            return;
        if (seat->port == port && seat->manager)
            end_manager(chaos, seat, false);
    }
    narrate(chaos, "reboot", port);
    sim_reboot(chaos->rig->sim, fabric_port(fabric, port)->node);
}

static void mute_node(struct chaos *chaos)
{
    fabric_port_id port = any_cabled_port(chaos);

    narrate(chaos, "mute", port);
    sim_mute(chaos->rig->sim, fabric_port(chaos->rig->fabric, port)->node, true);
    chaos->is_mute[fabric_port(chaos->rig->fabric, port)->node] = true;
}

static void unmute_all(struct chaos *chaos)
{
    narrate(chaos, "unmute all", FABRIC_NONE);
    FABRIC_EACH_NODE(node, chaos->rig->fabric)
        sim_mute(chaos->rig->sim, node, chaos->is_mute[node] = false);
}

static void change_loss(struct chaos *chaos)
{
    struct sim_options *options = sim_options(chaos->rig->sim);

    options->request_loss = options->response_loss = below(chaos, 6);
    narrate(chaos, options->request_loss > 0 ? "loss" : "no loss", FABRIC_NONE);
}

static void reload(struct chaos *chaos, struct seat *seat)
{
    seat->file = chaos->policy;
    seat->file_waits = true;
    configure(chaos, seat);
    rig_reload(seat->manager, NULL);
}

static void reload_all(struct chaos *chaos)
{
    for (size_t i = 0; i < chaos->seat_count; i++) {
        if (chaos->seats[i].manager)
            reload(chaos, &chaos->seats[i]);
    }
}

/* Half of the time, the standbys are left with their older files. */
static void change_policy(struct chaos *chaos)
{
    bool only_masters = below(chaos, 2);

    chaos->policy = below(chaos, POLICIES);
    chaos->rover_has_moved = false;
    narrate(chaos, only_masters ? "reload the masters" : "reload", FABRIC_NONE);
    for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++) {
        if (seat->manager &&
            (!only_masters || rig_report(seat->manager)->role.state == IB_SM_MASTER))
            reload(chaos, seat);
    }
}

static void split_subnet(struct chaos *chaos)
{
    const struct fabric *fabric = chaos->rig->fabric;
    uint64_t sides = cs_random_next(&chaos->random);

    narrate(chaos, "split", FABRIC_NONE);
    FABRIC_EACH_PORT(port, fabric) {
        if (fabric_is_trunk(fabric, port) && (sides >> fabric_port(fabric, port)->node % 64 ^
                                              sides >> fabric_neighbour(fabric, port) % 64) &
                                                 1)
            sim_unlink(chaos->rig->sim, port);
    }
}

static void cut_power(struct chaos *chaos)
{
    bool spares_hosts = chaos->spares_managers || below(chaos, 2);

    narrate(chaos, spares_hosts ? "power cut of the switches" : "power cut", FABRIC_NONE);
    for (size_t i = 0; !spares_hosts && i < chaos->seat_count; i++) {
        if (chaos->seats[i].manager)
            end_manager(chaos, &chaos->seats[i], false);
    }
    FABRIC_EACH_NODE(node, chaos->rig->fabric) {
        if (!spares_hosts || fabric_is_switch(fabric_node(chaos->rig->fabric, node)))
            sim_reboot(chaos->rig->sim, node);
    }
}

static void start_or_stop_stray(struct chaos *chaos)
{
    struct rig *rig = chaos->rig;

    narrate(chaos, rig->stray ? "stop the stray" : "start a stray at", chaos->rover);
    if (rig->stray)
        stray_stop(rig->stray);
    else if (chaos->has_tenants)
        stray_start(rig, name_at(chaos, chaos->rover), below(chaos, 2) ? 0 : 15);
}

/* As the manual has it: the file keeps the generation before. */
static void change_keys(struct chaos *chaos)
{
    struct config_secrets *secrets = &chaos->secrets;

    secrets->old_m_key = secrets->m_key;
    secrets->old_m_key_secret = secrets->m_key_secret;
    secrets->m_key = cs_random_next(&chaos->random) | 1;
    for (size_t i = 0; i < CONFIG_SECRET_SIZE; i++)
        secrets->m_key_secret.bytes[i] = (uint8_t)below(chaos, UINT8_MAX + 1);
    chaos->m_key_mode = below(chaos, CONFIG_M_KEY_PER_PORT + 1);
    narrate(chaos, chaos->m_key_mode ? "new M_Keys" : "no M_Keys", FABRIC_NONE);
    reload_all(chaos);
}

static void change_managers_keys(struct chaos *chaos)
{
    chaos->secrets.sm_key = cs_random_next(&chaos->random) | 1;
    chaos->secrets.sa_key = cs_random_next(&chaos->random) | 1;
    narrate(chaos, "new SM_Key and SA_Key", FABRIC_NONE);
    reload_all(chaos);
}

/* The order may be refused, or overtaken by the next mishap. */
static void give_order(struct chaos *chaos)
{
    static const enum sm_order_kind kinds[] = {SM_DRAIN, SM_DRAIN, SM_UNDRAIN, SM_BOUNCE};
    const struct fabric *fabric = chaos->rig->fabric;
    enum sm_order_kind kind = kinds[below(chaos, CS_COUNT(kinds))];
    fabric_port_id port = any_cabled_port(chaos);
    struct manager *master = NULL;

    if (!fabric_is_trunk(fabric, port) || !count_in_state(chaos, IB_SM_MASTER, &master))
        return;

    char *name = cs_format("%s:%u", name_at(chaos, port), fabric_port(fabric, port)->number);
    narrate(chaos, kind == SM_BOUNCE ? "bounce" : "drain or undrain", port);
    if (kind == SM_BOUNCE)
        distrust_link(chaos, port);
    sm_orders_place(sm_orders_of(master->sm), kind, name);
    free(name);
}

static void register_something(struct chaos *chaos)
{
    narrate(chaos, "register from", chaos->registrations.client.port);
    registration_check_add(&chaos->registrations, &chaos->random);
}

static bool is_taken(const struct chaos *chaos, fabric_port_id port)
{
    for (size_t i = 0; i < chaos->seat_count; i++) {
        if (chaos->seats[i].port == port)
            return true;
    }
    return false;
}

/* A master's port is a full member of the default partition, and so is no tenant. */
static bool is_tenant(const struct chaos *chaos, fabric_port_id port, bool is_red)
{
    const struct fabric *fabric = chaos->rig->fabric;

    return !fabric_on_switch(fabric, port) && fabric_port(fabric, port)->number &&
           port != chaos->rover && !is_taken(chaos, port) &&
           is_red == (strtoul(name_at(chaos, port) + strlen("node"), NULL, 10) % 2 == 0);
}

/* A file that was changed on a standby may come into force with it, which is an order too. */
static void assert_rover_stays(struct chaos *chaos)
{
    uint16_t wanted = chaos->policy & ROVER_IS_RED ? RED_KEY : BLUE_KEY;
    bool has_other = rig_key(chaos->rig, chaos->rover, RED_KEY + BLUE_KEY - wanted);
    bool is_sure = carries(chaos, chaos->rover);
    bool is_ordered = false;

    for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++) {
        if (seat->manager)
            seat->file_waits = sm_policy_status(sm_policy_of(seat->manager->sm)).file_waits;
        is_ordered |= seat->manager && seat->file == chaos->policy &&
                      rig_report(seat->manager)->role.state == IB_SM_MASTER &&
                      reaches(chaos, seat->port, chaos->rover, true);
        is_sure &= !seat->file_waits || !((seat->file ^ chaos->policy) & ROVER_IS_RED);
    }
    if (chaos->rover_has_moved && is_sure && has_other)
        fail_msg("%s was moved back to its former tenant", name_at(chaos, chaos->rover));
    chaos->rover_has_moved =
        is_sure &&
        (chaos->rover_has_moved || (!has_other && count_in_state(chaos, IB_SM_MASTER, NULL) == 1 &&
                                    is_ordered && rig_key(chaos->rig, chaos->rover, wanted)));
}

static void assert_tenants_apart(struct chaos *chaos)
{
    struct rig *rig = chaos->rig;

    if (!chaos->has_tenants)
        return;
    FABRIC_EACH_PORT(red, rig->fabric) {
        if (!is_tenant(chaos, red, true))
            continue;
        FABRIC_EACH_PORT(blue, rig->fabric) {
            if (is_tenant(chaos, blue, false) && rig_can_talk(rig, red, blue))
                fail_msg("%s and %s can talk", name_at(chaos, red), name_at(chaos, blue));
        }
    }
    if (rig->stray && rig->stray->handovers)
        fail_msg("a stray SM was handed the subnet");
    assert_rover_stays(chaos);
}

static void assert_no_credit_loop(const struct chaos *chaos)
{
    const struct sim_finding *looped = sim_rule_finding(chaos->rig->sim, SIM_RULE_CREDIT_LOOPED);

    /* Two masters that silent switches hide from each other cannot check each other's writes. */
    if (looped->count && !chaos->hid_masters)
        fail_msg("%s", looped->first);
}

/* It does not wait, so the next mishap may come in the middle. */
static void add_or_remove_job(struct chaos *chaos)
{
    struct cs_random *random = &chaos->scheduler;
    struct manager *manager = chaos->seats[cs_random_below(random, chaos->seat_count)].manager;
    struct test_job job =
        rig_scatter_job(chaos->rig, random, 2 + (unsigned)cs_random_below(random, 10), NULL, 0);

    if (!manager || !chaos->has_jobs)
        return;
    job.id %= 3;
    rig_order_job(manager, &job, !cs_random_below(random, 3));
    rig_run(chaos->rig, cs_random_below(random, CS_MS / 4));
}

void chaos_strike_and_assert(struct chaos *chaos)
{
    static void (*const mishaps[])(struct chaos *) = {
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

    add_or_remove_job(chaos);
    mishaps[below(chaos, CS_COUNT(mishaps))](chaos);
    review_claims(chaos);
    review_masters(chaos);
    assert_tenants_apart(chaos);
    rig_run(chaos->rig, below(chaos, CS_MS << below(chaos, 14)));
    assert_no_credit_loop(chaos);
    assert_tenants_apart(chaos);
}

/* ---- The beginning and the end ---- */

static bool is_at_rest(struct chaos *chaos, struct manager **master)
{
    if (count_in_state(chaos, IB_SM_MASTER, master) != 1 ||
        count_in_state(chaos, IB_SM_STANDBY, NULL) != count_running(chaos) - 1)
        return false;

    const struct sm_report *report = rig_report(*master);
    return !report->stage && !report->problems.faults && !report->drifting;
}

static void print_logs(const struct chaos *chaos)
{
    for (size_t i = 0; i < chaos->seat_count; i++) {
        if (chaos->seats[i].manager)
            fprintf(stderr, "%s:\n%s\n", name_at(chaos, chaos->seats[i].port),
                    chaos->seats[i].manager->logged);
    }
}

static void follow_advice(struct chaos *chaos)
{
    for (struct seat *seat = chaos->seats; seat < chaos->seats + chaos->seat_count; seat++) {
        if (seat->manager && rig_has_finding(seat->manager, FINDING_PKEYS_WITHHELD, NULL)) {
            narrate(chaos, "reload, as advised, at", seat->port);
            reload(chaos, seat);
        }
    }
}

/* At rest for longer than a lost trap can go unnoticed. */
static void await_rest(struct chaos *chaos)
{
    struct rig *rig = chaos->rig;
    cs_time limit = sim_now(rig->sim) + LONGEST_RECOVERY;
    cs_time since = sim_now(rig->sim);
    struct manager *master = NULL;
    uint64_t sweeps = 0;

    while (sim_now(rig->sim) - since <= rig->config.sweep_interval + CS_SECOND) {
        rig_run(rig, CS_SECOND);
        assert_tenants_apart(chaos);
        follow_advice(chaos);
        if (!is_at_rest(chaos, &master) || rig_report(master)->last_sweep.number != sweeps)
            since = sim_now(rig->sim);
        sweeps = master ? rig_report(master)->last_sweep.number : 0;
        if (sim_now(rig->sim) > limit) {
            print_logs(chaos);
            fail_msg("no single master came to rest");
        }
    }
}

size_t chaos_recover_and_assert(struct chaos *chaos)
{
    struct sim_options *options = sim_options(chaos->rig->sim);

    options->request_loss = options->response_loss = 0;
    if (!count_running(chaos))
        start_manager(chaos, &chaos->seats[below(chaos, chaos->seat_count)]);
    review_claims(chaos);
    mend_links(chaos);
    unmute_all(chaos);
    await_rest(chaos);
    assert_no_credit_loop(chaos);
    /* Only the outcome is judged: a Set that crosses a fault on its way cannot be helped. */
    sim_forgive(chaos->rig->sim);
    chaos->hid_masters = false;
    rig_assert_sound(chaos->rig);
    memset(chaos->has_flapped, 0, chaos->rig->fabric->port_count * sizeof(bool));

    size_t owed = registration_check_assert_all(&chaos->registrations);
    for (size_t i = 0; i < chaos->seat_count; i++) {
        if (chaos->seats[i].manager)
            registration_check_keep_stored(&chaos->registrations,
                                           chaos->seats[i].manager->env.store);
    }
    if (chaos->registrations.count != owed)
        fail_msg("a manager at rest lacks a registration in its store");
    return owed;
}

static fabric_port_id any_free_host(struct chaos *chaos)
{
    for (;;) {
        fabric_port_id port = any_cabled_port(chaos);

        if (!fabric_on_switch(chaos->rig->fabric, port) && !is_taken(chaos, port))
            return port;
    }
}

static struct fabric *any_fabric(struct chaos *chaos)
{
    static const char *const shapes[] = {
        "ft2:4", "ft2:6", "ft3:4", "torus:3,3", "hyperx:2,3", "random:7,3,2", "dragonfly:2,2,1"};
    const char *shape = shapes[below(chaos, CS_COUNT(shapes))];

    return generate(shape, cs_random_next(&chaos->random), 0);
}

struct chaos *chaos_create(uint64_t seed)
{
    struct chaos *chaos = cs_alloc(1, sizeof(*chaos));

    chaos->random = (struct cs_random){cs_mix(seed)};
    chaos->scheduler = (struct cs_random){seed};
    chaos->has_jobs = cs_random_below(&chaos->scheduler, 2);
    chaos->secrets = config_secrets_defaults();
    chaos->policy = below(chaos, POLICIES);
    chaos->rig = rig_create_in(seed % 2 ? &ib_infiniband : &opa_omni_path, any_fabric(chaos), seed);
    sim_options(chaos->rig->sim)->watch = true;
    sim_options(chaos->rig->sim)->watched_sls = 1 << 3;
    chaos->is_mute = cs_alloc(chaos->rig->fabric->node_count, sizeof(bool));
    chaos->has_flapped = cs_alloc(chaos->rig->fabric->port_count, sizeof(bool));
    for (size_t wanted = 1 + below(chaos, CHAOS_SEATS); chaos->seat_count < wanted;) {
        struct seat seat = {.port = any_free_host(chaos), .file = chaos->policy};

        seat.priority = below(chaos, 3);
        chaos->seats[chaos->seat_count++] = seat;
    }
    chaos->has_tenants = below(chaos, 2);
    chaos->rover = any_free_host(chaos);
    chaos->registrations.client = sa_client_on(chaos->rig, name_at(chaos, any_free_host(chaos)));
    for (size_t i = 0; i < chaos->seat_count; i++)
        start_manager(chaos, &chaos->seats[i]);
    await_rest(chaos);
    for (unsigned i = 0; i < 3; i++)
        register_something(chaos);
    return chaos;
}

void chaos_destroy(struct chaos *chaos)
{
    rig_destroy(chaos->rig);
    free(chaos->is_mute);
    free(chaos->has_flapped);
    free(chaos);
}
