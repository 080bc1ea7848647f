/* Replies and requests that make no sense must be counted, and must do no harm. */
#include "cs/random.h"
#include "fabric/concerns.h"
#include "tests/support/rig.h"

enum damage {
    CUT_SHORT,
    WRONG_MODIFIER,
    WRONG_ATTRIBUTE,
    NONSENSE_FOR_SURE, /* the kinds above can always be told from a true reply */
    RANDOM_BYTES = NONSENSE_FOR_SURE,
};

struct saboteur {
    struct manager *manager;
    struct cs_random random;
    enum damage damage;
    unsigned forged;
};

/* Delivers a damaged copy of some replies, ahead of the true one. */
static bool forge(void *context, fabric_port_id from, const uint8_t *mad, size_t length)
{
    struct saboteur *saboteur = context;
    struct mai *mai = saboteur->manager->env.mai;

    (void)from;
    if (ib_get(mad, IB_MAD_METHOD) != UMAD_METHOD_GET_RESP || ib_get(mad, IB_SMP_STATUS) ||
        cs_random_below(&saboteur->random, 8))
        return true;

    struct ib_mad *copy = ib_mad_take(mai_buffers(mai), mad, length);
    bool is_lft = ib_get(mad, IB_MAD_ATTRIBUTE) == UMAD_SM_ATTR_LINEAR_FT;
    if (saboteur->damage == CUT_SHORT)
        copy->length = IB_MAD_HEADER_SIZE + cs_random_below(&saboteur->random, 100);
    else if (saboteur->damage == WRONG_MODIFIER)
        ib_put(copy->data, IB_MAD_MODIFIER, ib_get(mad, IB_MAD_MODIFIER) + 1);
    else if (saboteur->damage == WRONG_ATTRIBUTE)
        ib_put(copy->data, IB_MAD_ATTRIBUTE,
               is_lft ? UMAD_SM_ATTR_PORT_INFO : UMAD_SM_ATTR_LINEAR_FT);
    for (int i = 0; saboteur->damage == RANDOM_BYTES && i < 6; i++)
        copy->data[IB_SMP_DATA + cs_random_below(&saboteur->random, 44)] =
            (uint8_t)cs_random_next(&saboteur->random);
    /* A made-up M_Key would be written back, and lock the port for good. */
    if (ib_get(mad, IB_MAD_ATTRIBUTE) == UMAD_SM_ATTR_PORT_INFO)
        ib_put(copy->data + IB_SMP_DATA, IB_PORT_M_KEY, 0);
    saboteur->forged++;
    mai_deliver(mai, copy);
    return true;
}

static void malformed_replies_are_counted_and_change_nothing(void **state)
{
    (void)state;
    for (enum damage damage = 0; damage < NONSENSE_FOR_SURE; damage++) {
        struct rig *rig = rig_create(generate("ft2:6", 1, 0), 1);
        struct saboteur saboteur = {rig_start(rig, "node00000"), {damage}, damage, 0};

        sim_tap(rig->sim, forge, &saboteur);
        rig_await_sweep(saboteur.manager);
        sim_tap(rig->sim, NULL, NULL);
        assert_true(saboteur.forged > 20);
        assert_int_equal(counted(saboteur.manager->env.counters, "sweep.malformed"),
                         saboteur.forged);
        assert_int_equal(rig_report(saboteur.manager)->problems.listed, 0);
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

/* A lie can be another node's GUID, and then only a person lets the liar in again. */
static unsigned count_quarantined(const struct fabric *fabric)
{
    unsigned count = 0;

    for (size_t i = 0; i < fabric->concern_count; i++)
        count += fabric->concerns[i].kind == FABRIC_QUARANTINED;
    return count;
}

static void nodes_that_lie_cause_no_crash_and_are_outlived(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 150; seed++) {
        struct rig *rig = rig_create(generate(seed % 2 ? "ft2:4" : "torus:3,3", seed, 0), seed);
        struct saboteur saboteur = {rig_start(rig, "node00000"), {seed}, RANDOM_BYTES, 0};

        if (seed % 3 == 0)
            rig_await_sweep(saboteur.manager);
        sim_tap(rig->sim, forge, &saboteur);
        for (int sweep = 0; sweep < 3; sweep++) {
            sm_request_sweep(saboteur.manager->sm);
            rig_await_sweep(saboteur.manager);
        }
        sim_tap(rig->sim, NULL, NULL);
        sm_request_sweep(saboteur.manager->sm);
        rig_run(rig, 30 * CS_SECOND);
        assert_int_equal(rig_report(saboteur.manager)->role.state, IB_SM_MASTER);
        assert_int_equal(saboteur.manager->report.census.links +
                             count_quarantined(saboteur.manager->report.fabric),
                         fabric_census(rig->fabric).links);
        rig_destroy(rig);
    }
}

static void random_requests_leave_the_fabric_alone(void **state)
{
    static const uint8_t headers[][4] = {{1, 0x03, 2, 0x01}, {1, 0x03, 2, 0x12},
                                         {1, 0x03, 9, 0x15}, {1, 0x01, 1, 0x05},
                                         {1, 0x01, 1, 0x02}, {1, 0x81, 1, 0x03}};
    static const uint16_t attributes[] = {UMAD_SA_ATTR_PATH_REC, UMAD_ATTR_NOTICE,
                                          UMAD_SM_ATTR_SM_INFO, UMAD_ATTR_CLASS_PORT_INFO};
    struct rig *rig = rig_create(two_switches(), 1);
    struct manager *manager = rig_bring_up(rig, "a");
    struct cs_random random = {1};
    uint64_t sets = manager->sets;

    (void)state;
    for (int i = 0; i < 20000; i++) {
        uint8_t data[IB_MAD_SIZE];

        for (size_t at = 0; at < sizeof(data); at++)
            data[at] = (uint8_t)cs_random_below(&random, i % 2 ? 256 : 3);
        memcpy(data, headers[cs_random_below(&random, CS_COUNT(headers))], sizeof(headers[0]));
        ib_put(data, IB_MAD_ATTRIBUTE, attributes[cs_random_below(&random, CS_COUNT(attributes))]);
        ib_put(data, IB_MAD_MODIFIER, cs_random_below(&random, 8));

        struct ib_mad *mad = ib_mad_take(mai_buffers(manager->env.mai), data,
                                         cs_random_below(&random, sizeof(data) + 1));
        mad->from = (struct ib_address){.lid = (uint16_t)cs_random_below(&random, 10),
                                        .qp = data[1] == UMAD_CLASS_SUBN_ADM};
        mai_deliver(manager->env.mai, mad);
        rig_run(rig, CS_MS);
    }
    rig_run(rig, 10 * CS_SECOND);
    assert_true(counted(manager->env.counters, "sa.dropped_malformed") > 0);
    assert_true(counted(manager->env.counters, "election.calls_refused") > 0);
    assert_int_equal(manager->sets, sets);
    sim_forgive(rig->sim);
    rig_assert_sound(rig);
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(malformed_replies_are_counted_and_change_nothing),
        cmocka_unit_test(nodes_that_lie_cause_no_crash_and_are_outlived),
        cmocka_unit_test(random_requests_leave_the_fabric_alone),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
