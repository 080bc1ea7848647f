#include "sim/tool/actions.h"

#include "cs/alloc.h"
#include "sim/judge/hosts.h"
#include "sim/model/model.h"
#include "sim/tool/host.h"
#include "sim/tool/report.h"
#include "sim/tool/settings.h"

#include <string.h>

static bool fail_at_port(const struct action_call *call, const char *cause)
{
    return cs_fail(call->error, "%s %s", fabric_port_name(call->sim->fabric, call->ports[0]).text,
                   cause);
}

static bool unlink_port(const struct action_call *call)
{
    return sim_unlink(call->sim, call->ports[0]) || fail_at_port(call, "has no cable");
}

static bool relink_port(const struct action_call *call)
{
    return sim_relink(call->sim, call->ports[0]) ||
           fail_at_port(call, "has no pulled cable that can go back");
}

static bool connect_ports(const struct action_call *call)
{
    return sim_connect(call->sim, call->ports[0], call->ports[1]) ||
           cs_fail(call->error, "a cable needs two ports that are free, and not a port 0");
}

static bool flap(const struct action_call *call)
{
    return sim_flap(call->sim, call->ports[0], call->numbers[0], call->time) ||
           fail_at_port(call, "has no cable");
}

static bool reboot(const struct action_call *call)
{
    sim_reboot(call->sim, call->node);
    return true;
}

static bool describe(const struct action_call *call)
{
    sim_describe(call->sim, call->node, call->word);
    return true;
}

static bool mute(const struct action_call *call)
{
    sim_mute(call->sim, call->node, true);
    return true;
}

static bool unmute(const struct action_call *call)
{
    sim_mute(call->sim, call->node, false);
    return true;
}

static bool slow(const struct action_call *call)
{
    sim_slow(call->sim, call->node, call->time);
    return true;
}

static bool refuse(const struct action_call *call)
{
    uint64_t modifier = SIM_ANY_MODIFIER;

    if (call->word && !parse_count(call->word, UINT32_MAX, &modifier, call->error))
        return false;
    sim_refuse_set(call->sim, call->node, (uint16_t)call->numbers[0], (uint32_t)modifier,
                   call->numbers[1]);
    return true;
}

static bool storm(const struct action_call *call)
{
    sim_trap_storm(call->sim, call->ports[0], (uint16_t)call->numbers[0], call->numbers[1],
                   call->time);
    return true;
}

static bool add_errors(const struct action_call *call)
{
    return sim_add_errors(call->sim, call->ports[0], call->word, call->numbers[0]) ||
           cs_fail(call->error, "no counter '%s'; use perfquery's names, such as PortRcvErrors",
                   call->word);
}

static bool reset_counters(const struct action_call *call)
{
    sim_reset_counters(call->sim, call->ports[0]);
    return true;
}

static bool load(const struct action_call *call)
{
    return sim_load(call->sim, call->ports[0], call->numbers[0], call->numbers[1]) ||
           fail_at_port(call, "needs a cable, and percentages that add up to 100 at most");
}

static bool limit_pma(const struct action_call *call)
{
    static const char *const names[] = {[SIM_PMA_WIDE] = "wide",
                                        [SIM_PMA_WIDE_DATA] = "wide-data",
                                        [SIM_PMA_NARROW] = "narrow",
                                        [SIM_PMA_NONE] = "none"};

    for (enum sim_pma pma = 0; pma < CS_COUNT(names); pma++) {
        if (strcmp(call->word, names[pma]) == 0) {
            sim_limit_pma(call->sim, call->node, pma);
            return true;
        }
    }
    return cs_fail(call->error, "'%s' is not wide, wide-data, narrow or none", call->word);
}

static bool narrow(const struct action_call *call)
{
    return sim_narrow(call->sim, call->ports[0], call->numbers[0]) ||
           fail_at_port(call, "has no cable");
}

static bool throttle(const struct action_call *call)
{
    if (call->sim->options.omni_path)
        return cs_fail(call->error, "Omni-Path links have one speed");
    for (unsigned speed = FABRIC_SDR; speed < FABRIC_SPEED_COUNT; speed++) {
        if (strcasecmp(call->word, fabric_speed_name(speed)) == 0)
            return sim_throttle(call->sim, call->ports[0], speed) ||
                   fail_at_port(call, "has no cable");
    }
    return cs_fail(call->error, "'%s' is not a speed, such as QDR", call->word);
}

static bool degrade(const struct action_call *call)
{
    if (!call->sim->options.omni_path)
        return cs_fail(call->error, "only Omni-Path ports report a link quality");
    return sim_degrade(call->sim, call->ports[0], call->numbers[0]) ||
           fail_at_port(call, "has no cable");
}

static bool cap_mtu(const struct action_call *call)
{
    return sim_cap_mtu(call->sim, call->ports[0], call->numbers[0]) ||
           cs_fail(call->error, "an MTU is 256, 512, 1024, 2048 or 4096");
}

static bool clone_guids(const struct action_call *call)
{
    fabric_node_id original = sim_find_node(call->sim, call->word, false, call->error);

    if (original != FABRIC_NONE)
        sim_clone(call->sim, call->node, original);
    return original != FABRIC_NONE;
}

static bool leave_adaptive(const struct action_call *call, unsigned modes)
{
    bool any = false;

    FABRIC_EACH_NODE(node, call->sim->fabric)
        any |= sim_leave_adaptive(call->sim, node, modes);
    return any || cs_fail(call->error, "no switch of this fabric has that");
}

static bool adaptive_routing(const struct action_call *call)
{
    static const struct {
        const char *name;
        unsigned modes;
    } choices[] = {
        {"on", SIM_ADAPTIVE_ROUTING},
        {"shield", SIM_SHIELD},
        {"hashed", SIM_HASHED_FORWARDING},
        {"private-lfts", SIM_PRIVATE_LFTS},
        {"off", 0},
    };

    for (size_t i = 0; i < CS_COUNT(choices); i++) {
        if (strcasecmp(call->word, choices[i].name) == 0)
            return leave_adaptive(call, choices[i].modes);
    }
    return cs_fail(call->error, "'%s' is not on, shield, hashed, private-lfts or off", call->word);
}

static bool virtual_ports(const struct action_call *call)
{
    return sim_leave_virtual_ports(call->sim, call->ports[0], call->numbers[0]) ||
           cs_fail(call->error,
                   "only an Active port of a Mellanox adapter for EDR or faster has virtual ports, "
                   "and at most %d",
                   SIM_MOST_VIRTUAL_PORTS);
}

static bool planes(const struct action_call *call)
{
    return sim_give_planes(call->sim, call->node, call->numbers[0]) ||
           cs_fail(call->error, "only Mellanox's devices have planes, and at most %d",
                   SIM_MOST_PLANES);
}

static bool make_qib(const struct action_call *call)
{
    return sim_make_qib(call->sim, call->node) ||
           cs_fail(call->error, "only an InfiniBand host can be a qib adapter");
}

static bool forbid_sm(const struct action_call *call)
{
    sim_forbid_sm(call->sim, call->ports[0]);
    return host_prepare(call->server, fabric_port(call->sim->fabric, call->ports[0])->node,
                        call->error);
}

static bool remove_device(const struct action_call *call)
{
    return host_set_present(call->server, call->node, false, call->error);
}

static bool restore_device(const struct action_call *call)
{
    return host_set_present(call->server, call->node, true, call->error);
}

static bool add_roce(const struct action_call *call)
{
    return host_add_roce(call->server, call->node, call->error);
}

static bool start_hosts(const struct action_call *call)
{
    bool is_first = !call->sim->hosts;

    sim_start_hosts(call->sim);
    if (is_first && call->time)
        sim_stagger_hosts(call->sim, call->time);
    return true;
}

static bool forgive(const struct action_call *call)
{
    sim_forgive(call->sim);
    return true;
}

static bool print_counts(const struct action_call *call)
{
    report_counts(call->sim, call->out);
    return true;
}

static bool print_drops(const struct action_call *call)
{
    report_drops(call->sim, call->out);
    return true;
}

static bool print_fabric(const struct action_call *call)
{
    report_fabric(call->sim, call->out);
    return true;
}

static bool print_lfts(const struct action_call *call)
{
    report_lfts(call->sim, call->out);
    return true;
}

const struct action *action_at(size_t index)
{
    static const struct action actions[] = {
        {"unlink", "NODE:PORT", "pull the cable", unlink_port},
        {"relink", "NODE:PORT", "put it back", relink_port},
        {"connect", "NODE:PORT NODE:PORT", "plug in a new cable", connect_ports},
        {"flap", "NODE:PORT COUNT TIME", "drop the link COUNT times, TIME apart", flap},
        {"reboot", "NODE", "bring it back with no LID, key or table", reboot},
        {"describe", "NODE TEXT", "change its description", describe},
        {"mute", "NODE", "it forwards, but answers nothing", mute},
        {"unmute", "NODE", "it answers again", unmute},
        {"slow", "NODE TIME", "its answers take TIME longer", slow},
        {"refuse", "NODE ATTRIBUTE COUNT [MODIFIER]", "refuse its next COUNT such Sets", refuse},
        {"storm", "NODE:PORT NUMBER COUNT TIME", "raise trap NUMBER COUNT times", storm},
        {"errors", "NODE:PORT COUNTER COUNT", "add to one of its error counters", add_errors},
        {"reset-counters", "NODE:PORT", "clear its counters", reset_counters},
        {"load", "NODE:PORT NUMBER [NUMBER]", "the percent of time that it sends, and waits", load},
        {"pma", "NODE KIND", "its counters: wide, wide-data, narrow or none", limit_pma},
        {"narrow", "NODE:PORT NUMBER", "the cable carries only so many lanes", narrow},
        {"throttle", "NODE:PORT SPEED", "the cable carries only this speed", throttle},
        {"degrade", "NODE:PORT NUMBER", "the link's quality, from 1 to 5", degrade},
        {"mtu", "NODE:PORT NUMBER", "the largest MTU that the port takes", cap_mtu},
        {"clone", "NODE ORIGINAL", "it reboots with the GUIDs of ORIGINAL", clone_guids},
        {"qib", "NODE", "it reboots as an adapter under Linux's qib driver", make_qib},
        {"adaptive-routing", "MODE", "on, shield, hashed, private-lfts or off, in every switch",
         adaptive_routing},
        {"virtual-ports", "NODE:PORT NUMBER", "so many of them are Active", virtual_ports},
        {"planes", "NODE NUMBER", "it says that it has so many planes", planes},
        {"forbid-sm", "NODE:PORT", "no subnet manager may run on it", forbid_sm},
        {"remove-device", "NODE", "take the adapter away from its programs", remove_device},
        {"restore-device", "NODE", "give it back", restore_device},
        {"add-roce", "NODE", "give it an Ethernet device as well", add_roce},
        {"hosts", "[TIME]", "have every host join groups, at once or over TIME", start_hosts},
        {"forgive", "", "forget the rules broken and paths given so far", forgive},
        {"counts", "", "print how many SMPs, traps and drops there were", print_counts},
        {"drops", "", "print the latest dropped packets, with reasons", print_drops},
        {"dump", "", "print the fabric as it is now", print_fabric},
        {"lfts", "", "print each switch's GUID and LFT, in hex", print_lfts},
    };

    return index < CS_COUNT(actions) ? &actions[index] : NULL;
}
