#include "sim/judge/hosts.h"

#include "cs/alloc.h"
#include "sim/judge/asker.h"
#include "sim/judge/ledger.h"
#include "sim/model/tables.h"

#include <infiniband/umad_sa_mcm.h>
#include <stdlib.h>
#include <string.h>

enum step {
    JOIN_BROADCAST,
    JOIN_ALL_HOSTS,
    JOIN_TO_SEND,
    JOIN_ALL_NODES, /* these two for IPv6 */
    JOIN_SOLICITED_NODE,
    ASK_PATH,
    ASK_CLASS_PORT_INFO,
    FINISHED,
};

enum {
    TRIES = 10,
    PAUSE = CS_SECOND,
    /* Once the simulator lags, the resends of more would keep it from ever catching up. */
    MOST_STARTING = 256,
    BROADCAST_COMPONENTS = 0x10083,
    CREATING_COMPONENTS = 0x173f7,
    IPV4_SIGNATURE = 0x401b,
    IPV6_SIGNATURE = 0x601b,
    ALL_HOSTS_GROUP = 0x01,    /* 224.0.0.1, and ff02::1 */
    IGMP_REPORTS_GROUP = 0x16, /* 224.0.0.22, which hosts send to without listening */
};

#define MGID_HIGH(signature, pkey) \
    (UINT64_C(0xff12) << 48 | (uint64_t)(signature) << 32 | (uint64_t)(pkey) << 16)
#define SOLICITED_NODE_GROUP(guid) (UINT64_C(0x1ff000000) | ((guid)&0xffffff))
#define BROADCAST_GROUP UINT64_C(0xffffffff)

struct host {
    struct sim_asker asker;
    struct sim_timer pause;
    enum step step;
    uint16_t pkey;     /* of the partition whose groups it is joining */
    size_t next_index; /* in its P_Key table; 0 while it is in its first partition */
    uint16_t refusal;  /* any status ends the attempt until the next port event */
    enum {
        ON_ITS_OWN,
        AWAITS_TURN,
        STARTING
    } turn;
    uint8_t broadcast[SIM_MEMBER_RECORD_SIZE];
};

struct sim_hosts {
    struct sim_timer next_turn;
    cs_time gap; /* between turns */
    size_t turns_taken, starting;
    size_t count;
    struct host hosts[];
};

static struct sim_question join_question(struct sim *sim, const struct host *host, uint64_t group,
                                         unsigned join_state)
{
    struct sim_question question = {
        UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC, BROADCAST_COMPONENTS, {0}};
    uint16_t pkey = host->pkey | FABRIC_PKEY_FULL;
    unsigned signature = host->step >= JOIN_ALL_NODES ? IPV6_SIGNATURE : IPV4_SIGNATURE;
    uint8_t *record = question.record;

    if (group != BROADCAST_GROUP) {
        question.components = CREATING_COMPONENTS;
        memcpy(record, host->broadcast, sizeof(host->broadcast));
        ib_put(record, SIM_MEMBER_MLID, 0);
    }
    ib_put(record, SIM_MEMBER_MGID_HIGH, MGID_HIGH(signature, pkey));
    ib_put(record, SIM_MEMBER_MGID_LOW, group);
    ib_put(record, SIM_MEMBER_PREFIX, sim_get(sim, host->asker.port, IB_PORT_PREFIX));
    ib_put(record, SIM_MEMBER_GUID, fabric_port(sim->fabric, host->asker.port)->guid);
    ib_put(record, SIM_MEMBER_PKEY, pkey);
    ib_put(record, SIM_MEMBER_JOIN_STATE, join_state);
    return question;
}

static struct sim_question next_question(struct sim *sim, const struct host *host)
{
    const struct host *other = &sim->hosts->hosts[cs_random_below(&sim->random, sim->hosts->count)];

    switch (host->step) {
    case JOIN_BROADCAST:
        return join_question(sim, host, BROADCAST_GROUP, UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER);
    case JOIN_ALL_HOSTS:
    case JOIN_ALL_NODES:
        return join_question(sim, host, ALL_HOSTS_GROUP, UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER);
    case JOIN_TO_SEND:
        return join_question(sim, host, IGMP_REPORTS_GROUP,
                             sim->family->joins_send_only
                                 ? UMAD_SA_MCM_JOIN_STATE_SEND_ONLY_FULL_MEMBER
                                 : UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER);
    case JOIN_SOLICITED_NODE:
        return join_question(sim, host,
                             SOLICITED_NODE_GROUP(fabric_port(sim->fabric, host->asker.port)->guid),
                             UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER);
    case ASK_PATH:
        return sim_path_question(sim, host->asker.port, other->asker.port,
                                 sim->family->ipoib_pkey(sim, host->asker.port), SIM_PATH_AS_IPOIB);
    default:
        return (struct sim_question){UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO, 0, {0}};
    }
}

static void ask(struct sim *sim, struct sim_timer *timer)
{
    struct host *host = SIM_OWNER(timer, struct host, pause);
    struct sim_question question = next_question(sim, host);

    sim_asker_ask(&host->asker, &question, TRIES);
}

static bool has_joined(const struct host *host)
{
    return host->step >= ASK_PATH;
}

static void end_turn(struct sim *sim, struct host *host)
{
    sim->hosts->starting -= host->turn == STARTING;
    host->turn = ON_ITS_OWN;
}

static void begin_next_partition(struct sim *sim, struct host *host)
{
    fabric_port_id port = host->asker.port;
    uint16_t first = sim->family->ipoib_pkey(sim, port);
    size_t count;
    const uint16_t *pkeys = sim_pkeys(sim, port, &count);

    while (sim->options.hosts_all_partitions && host->next_index < count) {
        int index = (int)host->next_index++;

        if (((pkeys[index] ^ first) & FABRIC_PKEY_BASE) &&
            sim_pkey_index(sim, port, pkeys[index]) == index) {
            host->pkey = pkeys[index];
            host->step = JOIN_BROADCAST;
            return;
        }
    }
    host->step = ASK_PATH;
    sim->counts.hosts_joined++;
    end_turn(sim, host);
}

static void take_join_answer(struct sim *sim, struct host *host, const struct sim_message *answer)
{
    uint16_t status = (uint16_t)ib_get(answer->mad, IB_MAD_STATUS);
    enum step last = sim->options.hosts_ipv6 ? JOIN_SOLICITED_NODE : JOIN_TO_SEND;
    bool has_no_ipoib = status && host->step == JOIN_BROADCAST && host->next_index;

    sim->counts.last_join = sim->now;
    if (status && !has_no_ipoib) {
        host->refusal = status;
        end_turn(sim, host);
        return;
    }
    if (host->step == JOIN_BROADCAST)
        memcpy(host->broadcast, answer->mad + IB_SA_DATA, sizeof(host->broadcast));
    if (has_no_ipoib || host->step >= last)
        begin_next_partition(sim, host);
    else
        host->step++;
    sim_after(sim, &host->pause, 0, ask);
}

static void take_answer(struct sim *sim, struct host *host, const struct sim_message *answer)
{
    if (!has_joined(host) && !answer->status)
        take_join_answer(sim, host, answer);
    else if (!has_joined(host) || ++host->step != FINISHED)
        sim_after(sim, &host->pause, PAUSE, ask);
}

static void wake(struct sim *sim, struct sim_timer *timer);

/* A fresh client, so that answers to earlier questions are dropped. */
static void start_over(struct sim *sim, struct host *host, fabric_port_id port)
{
    sim_timers_cancel(&sim->timers, &host->pause);
    sim_asker_close(&host->asker);
    sim_asker_open(sim, &host->asker, port, wake);
    sim->counts.hosts_joined -= has_joined(host);
    host->step = JOIN_BROADCAST;
    host->pkey = sim->family->ipoib_pkey(sim, port);
    host->next_index = 0;
    host->refusal = 0;
    end_turn(sim, host);
    if (sim_state(sim, port) == FABRIC_ACTIVE)
        sim_after(sim, &host->pause, 0, ask);
}

static void wake(struct sim *sim, struct sim_timer *timer)
{
    struct host *host = SIM_OWNER(timer, struct host, asker.timer);
    struct sim_message *answer = sim_asker_receive(&host->asker);

    if (sim_take_events(host->asker.client))
        start_over(sim, host, host->asker.port);
    else if (answer)
        take_answer(sim, host, answer);
    free(answer);
}

static bool runs_linux(const struct sim *sim, fabric_port_id port)
{
    const struct fabric_node *node = fabric_node_of(sim->fabric, port);

    /* An aggregation node is part of a switch, although it looks like an adapter. */
    return node->info.type == FABRIC_HOST && fabric_port(sim->fabric, port)->number != 0 &&
           !strstr(node->description, "Aggregation Node");
}

void sim_start_hosts(struct sim *sim)
{
    size_t count = 0;

    if (sim->hosts)
        return;
    FABRIC_EACH_PORT(port, sim->fabric)
        count += runs_linux(sim, port);
    sim->hosts = cs_alloc(1, sizeof(*sim->hosts) + count * sizeof(struct host));
    FABRIC_EACH_PORT(port, sim->fabric) {
        if (runs_linux(sim, port))
            start_over(sim, &sim->hosts->hosts[sim->hosts->count++], port);
    }
}

static void take_turn(struct sim *sim, struct sim_timer *timer)
{
    struct sim_hosts *hosts = sim->hosts;
    struct host *host = &hosts->hosts[hosts->turns_taken];

    if (hosts->starting == MOST_STARTING) {
        sim_after(sim, timer, CS_MAX(hosts->gap, CS_MS), take_turn);
        return;
    }
    if (host->turn == AWAITS_TURN) {
        host->turn = STARTING;
        hosts->starting++;
        ask(sim, &host->pause);
    }
    if (++hosts->turns_taken < hosts->count)
        sim_after(sim, timer, hosts->gap, take_turn);
}

void sim_stagger_hosts(struct sim *sim, cs_time time)
{
    struct sim_hosts *hosts = sim->hosts;

    if (!hosts->count)
        return;
    for (struct host *host = hosts->hosts; host < hosts->hosts + hosts->count; host++) {
        sim_timers_cancel(&sim->timers, &host->pause);
        if (sim_state(sim, host->asker.port) == FABRIC_ACTIVE)
            host->turn = AWAITS_TURN;
    }
    hosts->gap = time / hosts->count;
    sim_after(sim, &hosts->next_turn, 0, take_turn);
}

void sim_judge_hosts(struct sim_trial *trial)
{
    const struct sim_hosts *hosts = trial->sim->hosts;

    for (size_t i = 0; hosts && i < hosts->count; i++) {
        const struct host *host = &hosts->hosts[i];
        const char *other = host->step < JOIN_ALL_NODES ? "an IPv4 group" : "an IPv6 group";
        const char *group = host->step == JOIN_BROADCAST ? "the broadcast group" : other;

        if (trial->scope.subnet_of[host->asker.port] == FABRIC_NONE || has_joined(host))
            continue;
        if (host->refusal)
            SIM_PROBLEM(trial, SIM_PROBLEM_SA_FAILED, host->asker.port,
                        "its join of %s was refused with status 0x%04x", group, host->refusal);
        else
            SIM_PROBLEM(trial, SIM_PROBLEM_SA_FAILED, host->asker.port, "it has not yet joined %s",
                        group);
    }
}

void sim_hosts_free(struct sim *sim)
{
    for (size_t i = 0; sim->hosts && i < sim->hosts->count; i++)
        sim_asker_close(&sim->hosts->hosts[i].asker);
    free(sim->hosts);
    sim->hosts = NULL;
}
