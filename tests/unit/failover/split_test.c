/* What hosts have registered and people have ordered outlasts cuts, splits and old stores. */
#include "opa/family.h"
#include "tests/support/orders.h"
#include "tests/support/registrant.h"

#define BIG "node00000" /* on the part with three leaves */
#define SMALL "node00028"
#define KEYED(pkey)                                                                              \
    "<Partitions><Partition><Name>default</Name><PKey>0x7fff</PKey><Full>all</Full></Partition>" \
    "<Partition><Name>p</Name><PKey>" pkey "</PKey><Full>hosts</Full></Partition></Partitions>"

static struct rig *create(void **state)
{
    return rig_create_in(*state, generate("ft2:8", 1, 0), 1);
}

static struct manager *start_with(struct rig *rig, const char *node, const char *priority)
{
    rig_set(rig, "Priority", priority);

    struct manager *manager = rig_start(rig, node);
    rig_run(rig, 5 * CS_SECOND);
    return manager;
}

static void register_all(struct sa_client *host, uint64_t mark)
{
    assert_int_equal(offer(host, "service", mark, 0, SA_LEASE_FOREVER), 0);
    assert_int_equal(join(host, IPV4, mark, FULL), 0);
    assert_int_equal(subscribe(host, (uint16_t)(69 + mark), true), 0);
}

/* As the store has them, and as the SA shows the services. */
static void assert_registered(struct manager *master, struct sa_client *asker, size_t count)
{
    memset(asker->wanted, 0, sizeof(asker->wanted));
    assert_int_equal(count_records_or_fail(asker, SERVICE, 0), count);
    assert_int_equal(store_count(master->env.store, STORE_SERVICE), count);
    assert_int_equal(store_count(master->env.store, STORE_MEMBER), count);
    assert_int_equal(store_count(master->env.store, STORE_SUBSCRIPTION), count);
}

static bool is_small(const struct fabric *fabric, fabric_node_id node)
{
    return strstr("leaf006 leaf007 spine002 spine003", fabric_node(fabric, node)->description);
}

static void split(struct rig *rig)
{
    FABRIC_EACH_PORT(port, rig->fabric) {
        if (fabric_is_trunk(rig->fabric, port) &&
            is_small(rig->fabric, fabric_port(rig->fabric, port)->node) !=
                is_small(rig->fabric, fabric_neighbour(rig->fabric, port)))
            sim_unlink(rig->sim, port);
    }
    rig_run(rig, 20 * CS_SECOND);
}

static void mend(struct rig *rig)
{
    FABRIC_EACH_PORT(port, rig->fabric)
        sim_relink(rig->sim, port);
    rig_run(rig, 60 * CS_SECOND);
}

static struct manager *master_of(struct manager *a, struct manager *b)
{
    return rig_report(a)->role.state == IB_SM_MASTER ? a : b;
}

static void registrations_outlast_a_reboot_of_the_managers_leaf(void **state)
{
    enum {
        ALONE,
        RESTARTED,
        WITH_A_BETTER_NEIGHBOUR,
        WAYS
    };

    for (int way = 0; way < WAYS; way++) {
        struct rig *rig = create(state);
        struct manager *master = start_with(rig, BIG, "0");
        struct sa_client stayer = sa_client_on(rig, "node00020");
        struct sa_client rebooter = sa_client_on(rig, "node00021");
        struct manager *other = master;

        if (way == WITH_A_BETTER_NEIGHBOUR) {
            rig_set(rig, "Failover/ElevatedPriority", "9");
            rig_reload(master, NULL);
            other = start_with(rig, "node00001", "5");
        }
        register_all(&stayer, 1);
        register_all(&rebooter, 2);
        rig_run(rig, CS_SECOND);
        for (unsigned port = 5; port <= 8; port++)
            sim_unlink(rig->sim, rig_port(rig, "leaf000", port));
        sim_reboot(rig->sim, rig_node(rig, "leaf000"));
        sim_reboot(rig->sim, rig_node(rig, "node00021"));
        rig_run(rig, 60 * CS_SECOND);
        if (way == RESTARTED) {
            rig_kill(master);
            master = other = start_with(rig, BIG, "0");
        }
        mend(rig);
        assert_registered(master_of(master, other), &stayer, 1);
        rig_destroy(rig);
    }
}

static void a_rejoined_subnet_keeps_what_both_parts_were_told(void **state)
{
    for (int run = 0; run < 4; run++) {
        struct rig *rig = create(state);
        struct manager *big = start_with(rig, BIG, run % 2 ? "5" : "1");
        struct manager *small = start_with(rig, SMALL, "3");
        struct sa_client here = sa_client_on(rig, "node00005");
        struct sa_client there = sa_client_on(rig, "node00025");

        sim_options(rig->sim)->service_time = run / 2 ? CS_MS : 0;
        register_all(&there, 1);
        rig_obey(master_of(big, small), SM_DRAIN, "leaf006:7");
        split(rig);
        register_all(&here, 2);
        register_all(&there, 3);
        rig_obey(big, SM_DRAIN, "leaf001:5");
        rig_obey(small, SM_UNDRAIN, "leaf006:7");
        rig_obey(small, SM_DRAIN, "leaf007:8");
        mend(rig);

        struct manager *master = master_of(big, small);
        assert_ptr_equal(master, run % 2 ? big : small);
        assert_registered(master, &here, 3);
        assert_true(rig_is_concerned(master, "leaf001", 5, FABRIC_DRAINED));
        assert_true(rig_is_concerned(master, "leaf007", 8, FABRIC_DRAINED));
        assert_false(rig_is_concerned(master, "leaf006", 7, FABRIC_DRAINED));
        assert_false(rig_has_finding(master, FINDING_PKEYS_WITHHELD, NULL) ||
                     rig_has_finding(master, FINDING_HOLD_MAY_BE_STALE, NULL));
        rig_assert_sound(rig);
        rig_destroy(rig);
    }
}

static void of_two_parts_the_later_policy_wins_and_a_conflict_waits_for_a_person(void **state)
{
    for (unsigned changed = 1; changed <= 3; changed++) {
        struct rig *rig = create(state);

        rig_configure(rig, KEYED("0x10"));

        struct manager *big = start_with(rig, BIG, "0");
        struct manager *small = start_with(rig, SMALL, "0");
        split(rig);
        if (changed & 1)
            rig_reload(big, KEYED("0x11"));
        if (changed & 2)
            rig_reload(small, KEYED("0x12"));
        rig_run(rig, 5 * CS_SECOND);
        mend(rig);
        assert_true(rig_key(rig, rig_port(rig, "node00005", 1), changed & 1 ? 0x11 : 0x12));
        assert_true(rig_key(rig, rig_port(rig, "node00025", 1), changed & 2 ? 0x12 : 0x11));
        assert_int_equal(rig_has_finding(master_of(big, small), FINDING_PKEYS_WITHHELD, NULL),
                         changed == 3);
        rig_destroy(rig);
    }
}

static void an_outdated_store_brings_back_no_registration_and_names_its_holds(void **state)
{
    struct rig *rig = create(state);
    struct manager *first = start_with(rig, BIG, "0");
    struct manager *second = start_with(rig, SMALL, "0");
    struct sa_client host = sa_client_on(rig, "node00020");

    register_all(&host, 1);
    rig_obey(first, SM_DRAIN, "spine001");
    rig_kill(first);
    rig_await_calm(second);
    assert_registered(second, &host, 1);
    assert_false(rig_has_finding(second, FINDING_PKEYS_WITHHELD, NULL) ||
                 rig_has_finding(second, FINDING_HOLD_MAY_BE_STALE, NULL));
    rig_kill(second);

    first = rig_bring_up(rig, BIG);
    for (int restarts = 0; restarts < 2; restarts++) {
        assert_registered(first, &host, 0);
        assert_true(rig_has_finding(first, FINDING_HOLD_MAY_BE_STALE, "drained"));
        first = rig_restart(first, BIG);
    }
    rig_obey(first, SM_DRAIN, "spine001");
    assert_false(rig_has_finding(first, FINDING_PKEYS_WITHHELD, NULL) ||
                 rig_has_finding(first, FINDING_HOLD_MAY_BE_STALE, NULL));
    rig_destroy(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_BOTH_FAMILIES(registrations_outlast_a_reboot_of_the_managers_leaf),
        IN_BOTH_FAMILIES(a_rejoined_subnet_keeps_what_both_parts_were_told),
        IN_BOTH_FAMILIES(of_two_parts_the_later_policy_wins_and_a_conflict_waits_for_a_person),
        IN_BOTH_FAMILIES(an_outdated_store_brings_back_no_registration_and_names_its_holds),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
