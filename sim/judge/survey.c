#include "sim/judge/survey.h"

#include "cs/alloc.h"
#include "sim/judge/asker.h"
#include "sim/judge/ledger.h"
#include "sim/judge/scope.h"
#include "sim/model/tables.h"

#include <stdlib.h>

enum {
    WINDOW = 16,
    TRIES = 30,
    MOST_PAIRS = 1 << 21,
};

struct slot {
    struct sim_asker asker;
    fabric_port_id to;
};

struct sim_survey {
    struct sim_scope scope;
    fabric_port_id *hosts;
    uint64_t host_count;
    uint64_t wanted; /* when this is all pairs they are taken in order, and otherwise at random */
    uint64_t taken;
    struct cs_random random;
    struct slot slots[WINDOW];
    unsigned in_flight;
    struct sim_finding failures;
};

/* A partition in which the two can talk, or 0. */
static uint16_t shared_pkey(struct sim *sim, fabric_port_id from, fabric_port_id to)
{
    size_t count;
    const uint16_t *pkeys = sim_pkeys(sim, from, &count);

    for (size_t i = 0; i < count; i++) {
        uint16_t theirs = sim_pkey_held(sim, to, pkeys[i]);

        if (theirs && ((theirs | pkeys[i]) & FABRIC_PKEY_FULL))
            return pkeys[i];
    }
    return 0;
}

static bool take_pair(struct sim *sim, fabric_port_id *from, fabric_port_id *to)
{
    struct sim_survey *survey = sim->survey;
    uint64_t all = survey->host_count * survey->host_count;

    if (sim->ledger->sls > 1 && survey->wanted < CS_MIN(all, MOST_PAIRS)) {
        survey->wanted = CS_MIN(all, MOST_PAIRS);
        survey->taken = 0;
    }
    while (survey->taken < survey->wanted && !survey->failures.count) {
        uint64_t pair =
            survey->wanted == all ? survey->taken : cs_random_below(&survey->random, all);

        survey->taken++;
        *from = survey->hosts[pair / survey->host_count];
        *to = survey->hosts[pair % survey->host_count];
        if (*from != *to && sim_scope_joins(sim, &survey->scope, *from, *to) &&
            shared_pkey(sim, *from, *to))
            return true;
    }
    return false;
}

static void take_answer(struct sim *sim, struct sim_timer *timer);

static void fill_window(struct sim *sim)
{
    struct sim_survey *survey = sim->survey;
    fabric_port_id from;

    for (struct slot *slot = survey->slots; slot < survey->slots + WINDOW; slot++) {
        if (slot->asker.client || !take_pair(sim, &from, &slot->to))
            continue;

        struct sim_question question =
            sim_path_question(sim, from, slot->to, shared_pkey(sim, from, slot->to),
                              survey->taken % 2 ? SIM_PATH_AS_IPOIB : SIM_PATH_AS_RDMA_CM);
        sim_asker_open(sim, &slot->asker, from, take_answer);
        sim_asker_ask(&slot->asker, &question, TRIES);
        survey->in_flight++;
    }
}

static void judge_answer(struct sim *sim, const struct slot *slot, const struct sim_message *answer)
{
    struct sim_finding *failures = &sim->survey->failures;
    fabric_port_id from = slot->asker.port;

    if (answer->status)
        sim_note(sim, failures, from, "the SA does not answer its query for a path to %s",
                 fabric_port_name(sim->fabric, slot->to).text);
    else if (ib_get(answer->mad, IB_MAD_STATUS))
        sim_note(sim, failures, from, "the SA refuses it a path to %s, with status 0x%04x",
                 fabric_port_name(sim->fabric, slot->to).text,
                 (unsigned)ib_get(answer->mad, IB_MAD_STATUS));
    else if (ib_get(answer->mad + IB_SA_DATA, IB_PATH_SGID_GUID) !=
                 fabric_port(sim->fabric, from)->guid ||
             ib_get(answer->mad + IB_SA_DATA, IB_PATH_DGID_GUID) !=
                 fabric_port(sim->fabric, slot->to)->guid)
        sim_note(sim, failures, from, "it asks for a path to %s, and gets one with other GIDs",
                 fabric_port_name(sim->fabric, slot->to).text);
}

static void take_answer(struct sim *sim, struct sim_timer *timer)
{
    struct slot *slot = SIM_OWNER(timer, struct slot, asker.timer);
    struct sim_message *answer = sim_asker_receive(&slot->asker);

    if (!answer)
        return;
    judge_answer(sim, slot, answer);
    free(answer);
    sim_asker_close(&slot->asker);
    sim->survey->in_flight--;
    fill_window(sim);
}

/* Lists none while some host is not Active: the verdict is then plain without asking. */
static void list_hosts(const struct sim *sim, struct sim_survey *survey)
{
    survey->hosts = cs_alloc(sim->fabric->port_count, sizeof(*survey->hosts));
    FABRIC_EACH_PORT(port, sim->fabric) {
        uint32_t subnet = survey->scope.subnet_of[port];

        if (subnet == FABRIC_NONE || !survey->scope.subnets[subnet].managers ||
            sim_on_switch(sim, port))
            continue;
        if (sim_state(sim, port) != FABRIC_ACTIVE) {
            survey->host_count = 0;
            return;
        }
        survey->hosts[survey->host_count++] = port;
    }
}

void sim_survey(struct sim *sim, uint64_t pairs)
{
    struct sim_survey *survey = cs_alloc(1, sizeof(*survey));

    sim_survey_free(sim);
    sim->survey = survey;
    survey->random.state = cs_random_next(&sim->random);
    survey->scope = sim_scope_find(sim);
    list_hosts(sim, survey);
    survey->wanted = CS_MIN(CS_MIN(pairs, MOST_PAIRS), survey->host_count * survey->host_count);
    sim_ledger_outdate_paths(sim->ledger);
    if (pairs)
        fill_window(sim);
}

bool sim_survey_done(const struct sim *sim)
{
    return !sim->survey || !sim->survey->in_flight;
}

struct sim_finding sim_survey_failures(const struct sim *sim)
{
    return sim->survey ? sim->survey->failures : (struct sim_finding){0};
}

void sim_survey_free(struct sim *sim)
{
    struct sim_survey *survey = sim->survey;

    if (!survey)
        return;
    for (size_t i = 0; i < WINDOW; i++)
        sim_asker_close(&survey->slots[i].asker);
    sim_scope_free(&survey->scope);
    free(survey->hosts);
    free(survey);
    sim->survey = NULL;
}
