/* tests/support/rig.h - whole subnet managers on a simulated fabric, on one thread, in virtual
 * time. A run depends only on its seed. Set FM_TEST_LOG to see the managers' logs. */
#ifndef FM_TESTS_SUPPORT_RIG_H
#define FM_TESTS_SUPPORT_RIG_H

#include "cs/random.h"
#include "opa/family.h"
#include "sa/sa.h"
#include "sim/sim.h"
#include "sm/sm.h"
#include "tests/support/build.h"
#include "tests/support/testing.h"

enum {
    RIG_MOST_MANAGERS = 256,
    RIG_MACHINES = 3,
    RIG_AGENTS = 4,
};

struct manager {
    struct rig *rig;
    struct sim_client *client;
    int agents[RIG_AGENTS];
    int second_sa; /* Omni-Path's agent for its own format */
    struct sm_env env;
    struct sm *sm;
    struct sa *sa;
    struct cs_machine machines[RIG_MACHINES];
    cs_time due[RIG_MACHINES];
    struct cs_log log;
    char *logged;
    struct sm_report report;
    uint64_t sets; /* sent, of any attribute but SMInfo */
};

struct rig {
    struct sim *sim;
    const struct fabric *fabric; /* the simulator's */
    const struct ib_family *family;
    uint64_t seed;
    struct manager *managers[RIG_MOST_MANAGERS];
    size_t slots_used;      /* of 'managers' */
    struct store **stores;  /* by port: each host's state directory, which outlives its managers */
    struct stray *stray;    /* may be NULL */
    uint64_t routes_paused; /* by managers that have ended */

    /* For the next manager that is started. */
    struct config config;
    bool observe;
};

/* Releases 'fabric'. */
struct rig *rig_create(struct fabric *fabric, uint64_t seed);
/* The same for either family: ib_infiniband or opa_omni_path. */
struct rig *rig_create_in(const struct ib_family *family, struct fabric *fabric, uint64_t seed);
void rig_destroy(struct rig *rig);
void rig_set(struct rig *rig, const char *setting, const char *value);
/* Replaces the config by what is to stand inside <Config>. */
void rig_configure(struct rig *rig, const char *xml);

/* Starts a manager on a switch, or on a host's first port. */
struct manager *rig_start(struct rig *rig, const char *node);
/* As SIGKILL would. */
void rig_kill(struct manager *manager);
/* As SIGTERM would: a master hands over first. */
void rig_stop(struct manager *manager);
/* Empties the host's state directory. No manager may be running there. */
void rig_wipe_store(struct rig *rig, const char *node);
/* Gives a running manager the rig's config, after rig_configure() with 'xml' unless that is NULL.
 * Returns what sm_reconfigure() does. */
uint64_t rig_reload(struct manager *manager, const char *xml);
/* Starts one and waits until it is master of a sound fabric. */
struct manager *rig_bring_up(struct rig *rig, const char *node);

void rig_run(struct rig *rig, cs_time duration);
/* Runs until the manager has finished its next full sweep. */
void rig_await_sweep(struct manager *manager);
/* Runs until the manager is in the named stage. */
void rig_await_stage(struct manager *manager, const char *stage);
/* Runs until it has been idle, and has seen no fault, for a second. */
void rig_await_calm(struct manager *manager);

/* Runs until the request is served. */
struct sm_rebalance rig_rebalance(struct manager *manager, enum sm_rebalance_kind kind);
/* Kills the manager, and brings up another in its place. */
struct manager *rig_restart(struct manager *manager, const char *node);

/* Valid until the next call. */
const struct sm_report *rig_report(struct manager *manager);
enum ib_sm_state state_of(struct manager *manager);
/* Whether the last sweep reported that code. 'detail', unless NULL, is a name or a figure that the
 * finding's text must have. */
bool rig_has_finding(struct manager *manager, enum fabric_finding_code code, const char *detail);
unsigned rig_times_logged(const struct manager *manager, const char *part);
/* By all its managers so far. */
uint64_t rig_routes_paused(const struct rig *rig);

/* The simulator's verdict, with the hosts asking the SA: sound, and no rule broken. */
void rig_assert_sound(struct rig *rig);

/* By the P_Keys that two hosts' ports hold, if both are Active. Keys for management do not count.
 */
bool rig_can_talk(struct rig *rig, fabric_port_id a, fabric_port_id b);
/* The entry for that partition in the port's table, or 0. */
uint16_t rig_key(struct rig *rig, fabric_port_id port, uint16_t pkey);

/* Until the simulator's tap is set again. */
void rig_lose_traps(struct rig *rig);
/* Cuts a link, and returns how long it is until the first table is written. */
cs_time rig_time_to_heal(struct rig *rig, const char *node, unsigned port);
/* A link between switches that was there, chosen at random. */
fabric_port_id rig_cut_any_trunk(struct rig *rig, struct cs_random *random);
/* Each of the two ports takes the other's place. */
void rig_swap_cables(struct rig *rig, fabric_port_id a, fabric_port_id b);

fabric_port_id rig_port(const struct rig *rig, const char *node, unsigned number);
fabric_node_id rig_node(const struct rig *rig, const char *node);
/* A PortInfo field as the simulated port holds it. */
uint64_t rig_field(struct rig *rig, const char *node, unsigned number, ib_field field);
void rig_plant(struct rig *rig, const char *node, unsigned number, ib_field field, uint64_t value);
uint64_t rig_smps(const struct rig *rig);
/* Takes out, or puts back, every cable of the node. */
void rig_unplug(struct rig *rig, fabric_node_id node, bool out);
uint64_t rig_sets_of(const struct rig *rig, uint16_t attribute);

#endif
