#include "tests/support/rig.h"
#include "tests/support/stray.h"

#include <errno.h>
#include <stdio.h>

#define LONGEST_WAIT (600 * CS_SECOND)
#define METHODS(a, b, c) (1ULL << (a) | 1ULL << (b) | 1ULL << (c))

enum {
    SURVEYED_PAIRS = 200
};

static const struct sim_registration registrations[RIG_AGENTS] = {
    {UMAD_CLASS_SUBN_DIRECTED_ROUTE, IB_SMP_CLASS_VERSION,
     .methods = {METHODS(UMAD_METHOD_GET, UMAD_METHOD_SET, UMAD_METHOD_TRAP)}},
    {UMAD_CLASS_SUBN_LID_ROUTED, IB_SMP_CLASS_VERSION,
     .methods = {METHODS(UMAD_METHOD_GET, UMAD_METHOD_SET, UMAD_METHOD_TRAP)}},
    {IB_CLASS_SYNC, IB_SYNC_CLASS_VERSION, .methods = {1ULL << UMAD_METHOD_SET}},
    {UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, .rmpp = true,
     .methods = {METHODS(UMAD_METHOD_GET, UMAD_METHOD_SET, UMAD_SA_METHOD_GET_TABLE) |
                 METHODS(UMAD_SA_METHOD_DELETE, UMAD_SA_METHOD_GET_MULTI,
                         UMAD_SA_METHOD_GET_TRACE_TABLE)}},
};

static bool send_to_sim(void *context, const struct ib_address *to, const uint8_t *mad,
                        size_t length, cs_time wait)
{
    struct manager *manager = context;
    struct sim_address address = {.lid = to->lid,
                                  .qpn = to->qp,
                                  .sl = to->sl,
                                  .path_bits = to->path_bits,
                                  .pkey_index = to->pkey_index,
                                  .has_grh = to->has_grh};
    size_t agent = 0;

    memcpy(address.gid, to->gid, sizeof(address.gid));
    while (agent < RIG_AGENTS - 1 && registrations[agent].mgmt_class != ib_get(mad, IB_MAD_CLASS))
        agent++;
    manager->sets += ib_get(mad, IB_MAD_METHOD) == UMAD_METHOD_SET &&
                     ib_get(mad, IB_MAD_ATTRIBUTE) != UMAD_SM_ATTR_SM_INFO &&
                     ib_get(mad, IB_MAD_CLASS) != IB_CLASS_SYNC;

    bool is_second_sa = ib_get(mad, IB_MAD_CLASS) == UMAD_CLASS_SUBN_ADM &&
                        ib_get(mad, IB_MAD_CLASS_VERSION) == IB_EXTENDED_VERSION;
    return sim_send(manager->client, is_second_sa ? manager->second_sa : manager->agents[agent],
                    &address, mad, length, (unsigned)((wait + CS_MS - 1) / CS_MS),
                    wait ? 0 : 3) == 0;
}

static void receive_from_sim(struct manager *manager)
{
    struct sim_message *message;

    while ((message = sim_receive(manager->client))) {
        const struct sim_address *from = &message->address;
        struct ib_mad *mad =
            ib_mad_take(mai_buffers(manager->env.mai), message->mad, message->length);

        mad->from = (struct ib_address){.lid = from->lid,
                                        .qp = from->qpn,
                                        .sl = from->sl,
                                        .path_bits = from->path_bits,
                                        .pkey_index = from->pkey_index,
                                        .has_grh = from->has_grh};
        memcpy(mad->from.gid, from->gid, sizeof(from->gid));
        mad->returned = message->status == ETIMEDOUT;
        free(message);
        mai_deliver(manager->env.mai, mad);
    }
}

static void keep_line(void *sink, enum cs_log_level level, const char *line)
{
    struct manager *manager = sink;
    char *longer = cs_format("%s%s\n", manager->logged, line);

    if (getenv("FM_TEST_LOG"))
        printf("%10.4f %p level %d: %s\n", (double)sim_now(manager->rig->sim) / 1e6, sink, level,
               line);
    free(manager->logged);
    manager->logged = longer;
}

struct rig *rig_create(struct fabric *fabric, uint64_t seed)
{
    return rig_create_in(&ib_infiniband, fabric, seed);
}

struct rig *rig_create_in(const struct ib_family *family, struct fabric *fabric, uint64_t seed)
{
    struct rig *rig = cs_alloc(1, sizeof(*rig));
    struct sim_options options = sim_defaults();

    options.seed = rig->seed = seed;
    options.hides_speeds = options.down_ports_show_junk = true;
    options.omni_path = family == &opa_omni_path;
    rig->family = family;
    rig->sim = sim_create(fabric, &options);
    rig->fabric = sim_fabric(rig->sim);
    rig->config = config_defaults();
    rig->stores = (struct store **)cs_alloc(rig->fabric->port_count, sizeof(void *));
    fabric_release(fabric);
    return rig;
}

void rig_destroy(struct rig *rig)
{
    for (size_t i = 0; i < RIG_MOST_MANAGERS; i++) {
        if (rig->managers[i])
            rig_kill(rig->managers[i]);
    }
    FABRIC_EACH_PORT(port, rig->fabric) {
        if (rig->stores[port])
            store_destroy(rig->stores[port]);
    }
    stray_stop(rig->stray);
    free((void *)rig->stores);
    sim_destroy(rig->sim);
    config_release(&rig->config);
    free(rig);
}

void rig_set(struct rig *rig, const char *setting, const char *value)
{
    struct cs_error error;

    if (!config_set(&rig->config, setting, value, &error))
        fail_msg("%s", error.message);
}

void rig_configure(struct rig *rig, const char *xml)
{
    char *text = cs_format("<Config>%s</Config>", xml);
    struct config_errors errors = {0};

    config_release(&rig->config);
    rig->config = config_defaults();
    if (!config_parse(text, strlen(text), "fm.xml", &rig->config, &errors))
        fail_msg("%s", errors.items[0].message);
    free(text);
}

static struct manager **slot_of(struct rig *rig, const struct manager *manager)
{
    size_t i = 0;

    while (i < RIG_MOST_MANAGERS - 1 && rig->managers[i] != manager)
        i++;
    assert_ptr_equal(rig->managers[i], manager);
    rig->slots_used = CS_MAX(rig->slots_used, i + 1);
    return &rig->managers[i];
}

static fabric_port_id end_port_of(const struct rig *rig, const char *node)
{
    return fabric_end_port_of(rig->fabric, rig_port(rig, node, 1));
}

/* An observer leaves the state directory alone. */
static struct store *open_store(struct rig *rig, fabric_port_id port)
{
    if (rig->observe)
        return store_create();
    if (!rig->stores[port])
        rig->stores[port] = store_create();
    return rig->stores[port];
}

void rig_wipe_store(struct rig *rig, const char *node)
{
    struct store **store = &rig->stores[end_port_of(rig, node)];

    if (*store)
        store_destroy(*store);
    *store = NULL;
}

static void open_port(struct manager *manager, fabric_port_id port)
{
    manager->client = sim_open(manager->rig->sim, port);
    for (size_t i = 0; i < RIG_AGENTS; i++) {
        struct sim_registration registration = registrations[i];

        if (manager->env.observe)
            registration.methods[0] = 0;
        if (registration.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
            registration.mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED)
            registration.class_version = manager->rig->family->class_version;
        manager->agents[i] = sim_register(manager->client, &registration);
        assert_true(manager->agents[i] >= 0);
        if (registration.mgmt_class == UMAD_CLASS_SUBN_ADM &&
            manager->rig->family == &opa_omni_path) {
            registration.class_version = IB_EXTENDED_VERSION;
            manager->second_sa = sim_register(manager->client, &registration);
            assert_true(manager->second_sa >= 0);
        }
    }
    if (!manager->env.observe)
        assert_int_equal(sim_hold_issm(manager->client, true), 0);
    mai_set_family(manager->env.mai, manager->rig->family);
    mai_set_transport(manager->env.mai, (struct mai_transport){send_to_sim, manager});
    sm_set_port(manager->sm, fabric_port(manager->rig->fabric, port)->guid);
}

static void configure_sa(void *manager, const struct config *config)
{
    sa_reconfigure(((struct manager *)manager)->sa, config);
}

struct manager *rig_start(struct rig *rig, const char *node)
{
    struct manager *manager = *slot_of(rig, NULL) = cs_alloc(1, sizeof(*manager));
    struct cs_counters *counters = cs_counters_create();

    manager->rig = rig;
    manager->logged = cs_strdup("");
    manager->log = (struct cs_log){.level = CS_LOG_INFO, .write = keep_line, .sink = manager};
    manager->env = (struct sm_env){
        .config = config_share(&rig->config),
        .observe = rig->observe,
        .seed = rig->seed,
        .family = rig->family,
        .mai = mai_create(counters),
        .log = &manager->log,
        .counters = counters,
        .store = open_store(rig, end_port_of(rig, node)),
        .served = fabric_snapshot_slot_create(),
        .configured = configure_sa,
        .listener = manager,
    };
    manager->sa = sa_create(&rig->config, manager->env.mai, manager->env.served, manager->env.store,
                            counters);
    manager->env.exchange = sa_exchange_of(manager->sa);
    manager->sm = sm_create(&manager->env);
    manager->machines[0] = sm_election_of(manager->sm);
    manager->machines[1] = sm_sweep_machine(manager->sm);
    manager->machines[2] = sa_machine(manager->sa);
    open_port(manager, end_port_of(rig, node));
    return manager;
}

void rig_kill(struct manager *manager)
{
    *slot_of(manager->rig, manager) = NULL;
    sim_close(manager->client);
    manager->rig->routes_paused += counted(manager->env.counters, "route.paused");
    assert_int_equal(counted(manager->env.counters, "check.differences"), 0);
    fabric_release(manager->report.fabric);
    sm_destroy(manager->sm);
    sa_destroy(manager->sa);
    fabric_snapshot_slot_destroy(manager->env.served);
    mai_destroy(manager->env.mai);
    cs_counters_destroy(manager->env.counters);
    config_release(&manager->env.config);
    if (manager->env.observe)
        store_destroy(manager->env.store);
    free(manager->logged);
    free(manager);
}

/* Gives each machine a turn if it has one coming. Returns whether any had. */
static bool run_machines(struct manager *manager, cs_time now, cs_time *next)
{
    bool ran = false;

    receive_from_sim(manager);
    for (size_t i = 0; i < RIG_MACHINES; i++) {
        const struct cs_machine *machine = &manager->machines[i];

        if (cs_wakeup_wait(machine->wakeup, 0) || manager->due[i] <= now) {
            manager->due[i] = machine->run(machine->self, now);
            ran = true;
        }
        *next = cs_earlier(*next, manager->due[i]);
    }
    return ran;
}

/* One round of turns or, if there was none to take, one jump of the clock. False at 'limit'. */
static bool advance(struct rig *rig, cs_time limit)
{
    cs_time next = limit;
    bool ran = false;

    if (rig->stray)
        stray_answer(rig->stray);
    for (size_t i = 0; i < rig->slots_used; i++) {
        if (rig->managers[i])
            ran |= run_machines(rig->managers[i], sim_now(rig->sim), &next);
    }
    if (ran)
        return true;
    if (sim_now(rig->sim) >= limit)
        return false;
    sim_run(rig->sim, cs_earlier(next, sim_next_due(rig->sim)));
    return true;
}

void rig_run(struct rig *rig, cs_time duration)
{
    cs_time limit = sim_now(rig->sim) + duration;

    while (advance(rig, limit))
        continue;
}

const struct sm_report *rig_report(struct manager *manager)
{
    fabric_release(manager->report.fabric);
    sm_read_report(manager->sm, &manager->report);
    return &manager->report;
}

static void advance_or_fail(struct manager *manager, cs_time limit, const char *awaited)
{
    if (!advance(manager->rig, limit))
        fail_msg("seed %" PRIu64 ": waited in vain for %s\n%s", manager->rig->seed, awaited,
                 manager->logged);
}

void rig_stop(struct manager *manager)
{
    cs_time limit = sim_now(manager->rig->sim) + SM_LONGEST_RETIREMENT + CS_MS;

    sm_election_retire(sm_election_in(manager->sm));
    while (!rig_report(manager)->role.retired)
        advance_or_fail(manager, limit, "a clean stop");
    rig_kill(manager);
}

uint64_t rig_reload(struct manager *manager, const char *xml)
{
    const struct config *config = &manager->rig->config;

    if (xml)
        rig_configure(manager->rig, xml);
    return sm_reconfigure(manager->sm, config, (struct sm_reload){0});
}

void rig_await_sweep(struct manager *manager)
{
    cs_time limit = sim_now(manager->rig->sim) + LONGEST_WAIT;
    const cs_counter *full = cs_counters_get(manager->env.counters, "sweep.full");
    const cs_counter *incremental = cs_counters_get(manager->env.counters, "sweep.incremental");

    for (uint64_t before = *full + *incremental; *full + *incremental == before;)
        advance_or_fail(manager, limit, "a sweep");
}

void rig_await_stage(struct manager *manager, const char *stage)
{
    cs_time limit = sim_now(manager->rig->sim) + LONGEST_WAIT;

    while (!rig_report(manager)->stage || strcmp(manager->report.stage, stage) != 0)
        advance_or_fail(manager, limit, stage);
}

void rig_await_calm(struct manager *manager)
{
    cs_time limit = sim_now(manager->rig->sim) + LONGEST_WAIT;

    while (sim_now(manager->rig->sim) < limit) {
        uint64_t before = rig_report(manager)->last_sweep.number;

        rig_run(manager->rig, CS_SECOND);

        const struct sm_report *report = rig_report(manager);
        if (before && report->last_sweep.number == before && !report->stage &&
            !report->problems.faults && !report->drifting)
            return;
    }
    fail_msg("seed %" PRIu64 ": the manager never came to rest\n%s", manager->rig->seed,
             manager->logged);
}

struct manager *rig_bring_up(struct rig *rig, const char *node)
{
    struct manager *manager = rig_start(rig, node);

    rig_await_calm(manager);
    assert_int_equal(rig_report(manager)->role.state, IB_SM_MASTER);
    rig_assert_sound(rig);
    return manager;
}

struct manager *rig_restart(struct manager *manager, const char *node)
{
    struct rig *rig = manager->rig;

    rig_kill(manager);
    return rig_bring_up(rig, node);
}

struct sm_rebalance rig_rebalance(struct manager *manager, enum sm_rebalance_kind kind)
{
    uint64_t request = sm_request_rebalance(manager->sm, kind);

    while (rig_report(manager)->rebalances[kind].served < request)
        rig_await_sweep(manager);
    return manager->report.rebalances[kind];
}

enum ib_sm_state state_of(struct manager *manager)
{
    return rig_report(manager)->role.state;
}

bool rig_has_finding(struct manager *manager, enum fabric_finding_code code, const char *detail)
{
    const struct fabric_findings *problems = &rig_report(manager)->problems;

    for (unsigned i = 0; i < problems->listed; i++) {
        if (problems->items[i].code == code && (!detail || strstr(problems->items[i].text, detail)))
            return true;
    }
    return false;
}

unsigned rig_times_logged(const struct manager *manager, const char *part)
{
    unsigned count = 0;

    for (const char *at = manager->logged; (at = strstr(at, part)); at++)
        count++;
    return count;
}

uint64_t rig_routes_paused(const struct rig *rig)
{
    uint64_t paused = rig->routes_paused;

    for (size_t i = 0; i < rig->slots_used; i++)
        paused += rig->managers[i] ? counted(rig->managers[i]->env.counters, "route.paused") : 0;
    return paused;
}

/* No more routes may have been broken than the managers have owned up to pausing. */
static void assert_clean(const struct rig *rig, const struct sim_verdict *verdict)
{
    for (enum sim_rule rule = 0; rule < SIM_RULE_COUNT; rule++) {
        if (verdict->rules[rule].count >
            (rule == SIM_RULE_ROUTE_BROKEN ? rig_routes_paused(rig) : 0))
            fail_msg("seed %" PRIu64 ": %s (%" PRIu64 "): %s", rig->seed, sim_rule_name(rule),
                     verdict->rules[rule].count, verdict->rules[rule].first);
    }
}

void rig_assert_sound(struct rig *rig)
{
    struct sim_verdict verdict;
    cs_time limit = sim_now(rig->sim) + LONGEST_WAIT;

    sim_survey(rig->sim, SURVEYED_PAIRS);
    while (!sim_survey_done(rig->sim))
        assert_true(advance(rig, limit));
    sim_judge(rig->sim, SIM_JUDGE_SWITCH_LIDS, &verdict);
    if (!verdict.sound)
        fail_msg("seed %" PRIu64 ": %s", rig->seed, verdict.summary);
    assert_clean(rig, &verdict);
}

uint16_t rig_key(struct rig *rig, fabric_port_id port, uint16_t pkey)
{
    size_t count;
    const uint16_t *keys = sim_pkeys(rig->sim, port, &count);
    uint16_t found = 0;

    for (size_t i = 0; i < count; i++)
        found |= (keys[i] & FABRIC_PKEY_BASE) == pkey ? keys[i] : 0;
    return found;
}

bool rig_can_talk(struct rig *rig, fabric_port_id a, fabric_port_id b)
{
    size_t count;
    const uint16_t *keys = sim_pkeys(rig->sim, a, &count);

    if (ib_get(sim_port_info(rig->sim, a), IB_PORT_STATE) != FABRIC_ACTIVE ||
        ib_get(sim_port_info(rig->sim, b), IB_PORT_STATE) != FABRIC_ACTIVE)
        return false;
    for (size_t i = 0; i < count; i++) {
        uint16_t base = keys[i] & FABRIC_PKEY_BASE;
        bool counts = base && !(base == FABRIC_PKEY_DEFAULT && rig->family->has_management_keys);
        uint16_t other = counts ? rig_key(rig, b, base) : 0;

        if (other && (keys[i] | other) & FABRIC_PKEY_FULL)
            return true;
    }
    return false;
}

static bool lose_traps(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    (void)context, (void)from, (void)length;
    return ib_get(mad, IB_MAD_METHOD) != UMAD_METHOD_TRAP;
}

void rig_lose_traps(struct rig *rig)
{
    sim_tap(rig->sim, lose_traps, NULL);
}

cs_time rig_time_to_heal(struct rig *rig, const char *node, unsigned port)
{
    uint64_t written = rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT);
    cs_time cut_at = sim_now(rig->sim);

    assert_true(sim_unlink(rig->sim, rig_port(rig, node, port)));
    while (rig_sets_of(rig, UMAD_SM_ATTR_LINEAR_FT) == written)
        assert_true(advance(rig, cut_at + LONGEST_WAIT));
    return sim_now(rig->sim) - cut_at;
}

fabric_port_id rig_cut_any_trunk(struct rig *rig, struct cs_random *random)
{
    for (;;) {
        fabric_port_id port = (fabric_port_id)cs_random_below(random, rig->fabric->port_count);

        if (fabric_is_trunk(rig->fabric, port) && sim_unlink(rig->sim, port))
            return port;
    }
}

void rig_swap_cables(struct rig *rig, fabric_port_id a, fabric_port_id b)
{
    fabric_port_id place_of_a = fabric_peer(rig->fabric, a);
    fabric_port_id place_of_b = fabric_peer(rig->fabric, b);

    sim_unlink(rig->sim, a);
    sim_unlink(rig->sim, b);
    assert_true(sim_connect(rig->sim, a, place_of_b));
    assert_true(sim_connect(rig->sim, b, place_of_a));
}

fabric_port_id rig_port(const struct rig *rig, const char *node, unsigned number)
{
    return port_named(rig->fabric, node, number);
}

fabric_node_id rig_node(const struct rig *rig, const char *node)
{
    return node_named(rig->fabric, node);
}

uint64_t rig_field(struct rig *rig, const char *node, unsigned number, ib_field field)
{
    return ib_get(sim_port_info(rig->sim, rig_port(rig, node, number)), field);
}

void rig_plant(struct rig *rig, const char *node, unsigned number, ib_field field, uint64_t value)
{
    ib_put(sim_port_info(rig->sim, rig_port(rig, node, number)), field, value);
}

uint64_t rig_smps(const struct rig *rig)
{
    return sim_counts(rig->sim)->gets + sim_counts(rig->sim)->sets;
}

void rig_unplug(struct rig *rig, fabric_node_id node, bool out)
{
    FABRIC_EACH_PORT_OF(port, fabric_node(rig->fabric, node)) {
        if (out)
            sim_unlink(rig->sim, port);
        else
            sim_relink(rig->sim, port);
    }
}

uint64_t rig_sets_of(const struct rig *rig, uint16_t attribute)
{
    return sim_counts(rig->sim)->sets_of[attribute];
}
