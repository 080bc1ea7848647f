#include "sim/tool/report.h"

#include "cs/alloc.h"
#include "fabric/format/dump.h"
#include "fabric/names.h"
#include "sim/model/adaptive.h"
#include "sim/model/model.h"

#include <jansson.h>

enum {
    TIME_DIGITS = 12
};

static void print(json_t *value, FILE *out)
{
    json_dumpf(value, out, JSON_INDENT(2) | JSON_REAL_PRECISION(TIME_DIGITS));
    fputc('\n', out);
    json_decref(value);
}

static void set_count(json_t *object, const char *name, uint64_t count)
{
    json_object_set_new(object, name, json_integer((json_int_t)count));
}

static json_t *seconds(cs_time time)
{
    return json_real((double)time / CS_SECOND);
}

static void add_finding(json_t *object, const char *name, const struct sim_finding *finding)
{
    if (finding->count)
        json_object_set_new(
            object, name,
            json_pack("{sI ss}", "count", (json_int_t)finding->count, "first", finding->first));
}

static json_t *drop_counts(const struct sim_counts *counts)
{
    json_t *drops = json_object();

    for (enum sim_drop drop = 0; drop < SIM_DROP_COUNT; drop++) {
        if (counts->drops[drop])
            set_count(drops, sim_drop_name(drop), counts->drops[drop]);
    }
    return drops;
}

void report_verdict(const struct sim *sim, const struct sim_verdict *verdict, FILE *out)
{
    json_t *problems = json_object();
    json_t *rules = json_object();
    json_t *sls = json_array();

    for (enum sim_problem problem = 0; problem < SIM_PROBLEM_COUNT; problem++)
        add_finding(problems, sim_problem_name(problem), &verdict->problems[problem]);
    for (enum sim_rule rule = 0; rule < SIM_RULE_COUNT; rule++)
        add_finding(rules, sim_rule_name(rule), &verdict->rules[rule]);
    for (unsigned sl = 0; sl < SIM_SLS; sl++) {
        if (verdict->sls >> sl & 1)
            json_array_append_new(sls, json_integer(sl));
    }

    json_t *report = json_pack("{sb ss so so}", "sound", verdict->sound, "summary",
                               verdict->summary, "problems", problems, "rules_broken", rules);
    set_count(report, "switches", verdict->switches);
    set_count(report, "hosts", verdict->hosts);
    set_count(report, "left_out", verdict->left_out);
    set_count(report, "managers", verdict->managers);
    set_count(report, "paths_checked", verdict->paths_checked);
    json_object_set_new(report, "sls", sls);
    set_count(report, "groups", verdict->groups);
    set_count(report, "memberships", verdict->memberships);
    json_object_set_new(report, "drops", drop_counts(sim_counts(sim)));
    print(report, out);
}

void report_counts(const struct sim *sim, FILE *out)
{
    const struct sim_counts *counts = sim_counts(sim);
    json_t *report = json_pack("{so so so}", "time", seconds(sim_now(sim)), "first_smp",
                               seconds(counts->first_smp), "last_set", seconds(counts->last_set));

    json_object_set_new(report, "first_remote_smp", seconds(counts->first_remote_smp));
    json_object_set_new(report, "last_unlink", seconds(counts->last_unlink));
    json_object_set_new(report, "first_repair", seconds(counts->first_repair));
    json_object_set_new(report, "last_mft_set", seconds(counts->last_mft_set));
    json_object_set_new(report, "last_join", seconds(counts->last_join));
    set_count(report, "hosts_joined", counts->hosts_joined);
    set_count(report, "gets", counts->gets);
    set_count(report, "sets", counts->sets);
    set_count(report, "lft_sets", counts->sets_of[UMAD_SM_ATTR_LINEAR_FT]);
    set_count(report, "mft_sets", counts->sets_of[UMAD_SM_ATTR_MCAST_FT]);
    set_count(report, "refused", counts->refused);
    set_count(report, "traps", counts->traps);
    set_count(report, "traps_repressed", counts->traps_repressed);
    set_count(report, "link_resets", counts->link_resets);
    set_count(report, "lid_changes", counts->lid_changes);
    set_count(report, "reregistrations", counts->reregistrations);
    set_count(report, "host_drains", counts->host_drains);
    json_object_set_new(report, "drops", drop_counts(counts));
    print(report, out);
}

void report_drops(const struct sim *sim, FILE *out)
{
    json_t *report = json_array();

    for (size_t age = 0; sim_dropped(sim, age); age++) {
        const struct sim_dropped *drop = sim_dropped(sim, age);

        json_array_insert_new(report, 0,
                              json_pack("{so ss ss ss si si si si}", "time", seconds(drop->time),
                                        "reason", sim_drop_name(drop->reason), "from",
                                        fabric_port_name(sim->fabric, drop->from).text, "at",
                                        fabric_port_name(sim->fabric, drop->at).text, "dlid",
                                        drop->dlid, "class", drop->mgmt_class, "method",
                                        drop->method, "attribute", drop->attribute));
    }
    print(report, out);
}

void report_fabric(const struct sim *sim, FILE *out)
{
    struct fabric *fabric = fabric_copy(sim->fabric);

    FABRIC_EACH_PORT(port, fabric) {
        struct fabric_port_info *info = &fabric_edit_port(fabric, port)->info;
        struct fabric_port_info signal = sim->family->signal(sim, port);

        info->settings.lid = sim_lid(sim, port);
        info->settings.lmc = (uint8_t)sim_get(sim, port, IB_PORT_LMC);
        info->width = signal.width;
        info->speed = signal.speed;
    }
    fabric_dump_write(fabric, out);
    fabric_release(fabric);
}

void report_lfts(struct sim *sim, FILE *out)
{
    static const char digits[] = "0123456789abcdef";

    FABRIC_EACH_NODE(id, sim->fabric) {
        if (!fabric_is_switch(fabric_node(sim->fabric, id)))
            continue;

        uint64_t top = ib_get(sim_switch_info(sim, id), IB_SWITCH_LFT_TOP);
        fprintf(out, FABRIC_GUID " ", fabric_node(sim->fabric, id)->info.guid);
        for (unsigned lid = 0; lid <= CS_MIN(top, FABRIC_MAX_UNICAST_LID); lid++) {
            uint8_t exit = sim_exit_in_force(sim, id, lid);

            putc_unlocked(digits[exit >> 4], out);
            putc_unlocked(digits[exit & 15], out);
        }
        putc_unlocked('\n', out);
    }
}
