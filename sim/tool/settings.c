#include "sim/tool/settings.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_DURATION (24.0 * 3600 * CS_SECOND)

enum kind {
    PERCENT,
    BOTH_LOSSES,
    DURATION,
    COUNT,
    SWITCH,
};

#define AT(member) offsetof(struct sim_options, member)

static const struct setting {
    const char *name;
    enum kind kind;
    size_t offset;
    const char *help;
} settings[] = {
    {"loss", BOTH_LOSSES, AT(request_loss), "lose requests and responses alike"},
    {"request-loss", PERCENT, AT(request_loss), "lose requests and traps"},
    {"response-loss", PERCENT, AT(response_loss), "lose responses"},
    {"delay", DURATION, AT(delay), "mean time that a MAD is on its way"},
    {"deviation", DURATION, AT(deviation), "most by which the delay differs from its mean"},
    {"reorder", PERCENT, AT(reorder), "hold MADs back so that others overtake them"},
    {"vanish", PERCENT, AT(vanish), "accept SMPs, then neither send nor return them"},
    {"busy", PERCENT, AT(busy), "answer SMPs with status Busy"},
    {"watch", SWITCH, AT(watch), "count table writes that break or loop a working route"},
    {"vl15-depth", COUNT, AT(vl15_depth), "SMPs that a node can hold"},
    {"service-time", DURATION, AT(service_time), "time that a node takes over one SMP"},
    {"reset-time", DURATION, AT(reset_time), "from PortState Down back to Init"},
    {"train-time", DURATION, AT(train_time), "from plugging a cable in to Init"},
    {"boot-time", DURATION, AT(boot_time), "from a reboot until the links train"},
    {"hosts-ipv6", SWITCH, AT(hosts_ipv6), "hosts also join the groups of IPv6"},
    {"hosts-all-partitions", SWITCH, AT(hosts_all_partitions), "hosts run IPoIB on every P_Key"},
    {"arm-time", DURATION, AT(arm_time), "Omni-Path: from Armed to NeighborNormal"},
    {"managing-hosts", PERCENT, AT(managing_hosts), "Omni-Path: hosts that get MgmtAllowed"},
    {"drain-drops-link", SWITCH, AT(drain_drops_link),
     "Omni-Path: a new MTU or weight restarts a live HFI"},
    {"state-info-arms", SWITCH, AT(state_info_arms), "Omni-Path: switches arm by PortStateInfo"},
    {"armed-turns-active", SWITCH, AT(armed_turns_active), "traffic may activate an Armed port"},
    {"reset-loses-reply", SWITCH, AT(reset_loses_reply), "a Set that drops its link is unanswered"},
    {"traps-repeat", SWITCH, AT(traps_repeat), "repeat each trap until it is repressed"},
    {"hides-speeds", SWITCH, AT(hides_speeds), "switches show extended speeds only when asked to"},
    {"refuses-mft-top", SWITCH, AT(refuses_mft_top), "switches take no new MulticastFDBTop"},
    {"down-ports-show-junk", SWITCH, AT(down_ports_show_junk),
     "a Down port's PortInfo is not valid"},
    {"general-info", SWITCH, AT(general_info), "Mellanox's devices announce their attributes"},
    {"vendor-silence", SWITCH, AT(vendor_silence), "an unknown vendor attribute is not answered"},
    {"ar-info-readable", SWITCH, AT(ar_info_readable), "switches answer a Get of ARInfo"},
    {"ar-hides-lft", SWITCH, AT(ar_hides_lft), "under adaptive routing the LFT is junk"},
    {"lft-set-ends-ar", SWITCH, AT(lft_set_ends_ar), "an LFT Set turns adaptive routing off"},
    {"ar-drops-lft-sets", SWITCH, AT(ar_drops_lft_sets), "while it is on, LFT Sets are not stored"},
    {"vendor-set-ends-ar", SWITCH, AT(vendor_set_ends_ar), "a Set of ARInfo turns it off"},
};

const char *setting_name(size_t index)
{
    return index < CS_COUNT(settings) ? settings[index].name : NULL;
}

bool parse_duration(const char *text, cs_time *duration, struct cs_error *error)
{
    static const struct {
        const char *name;
        cs_time size;
    } units[] = {{"us", 1}, {"ms", CS_MS}, {"s", CS_SECOND}};
    char *unit;
    double number = strtod(text, &unit);

    *duration = 0;
    if (strcmp(text, "0") == 0)
        return true;
    for (size_t i = 0; i < CS_COUNT(units) && unit != text; i++) {
        double microseconds = number * (double)units[i].size;

        if (strcasecmp(unit + strspn(unit, " "), units[i].name) == 0 && microseconds >= 0 &&
            microseconds <= LONGEST_DURATION) {
            *duration = (cs_time)microseconds;
            return true;
        }
    }
    return cs_fail(error, "'%s' is not a time of up to a day, such as 250us, 1.5ms or 2s", text);
}

bool parse_percent(const char *text, double *percent, struct cs_error *error)
{
    char *rest;
    double number = strtod(text, &rest);

    if (rest == text || (*rest && strcmp(rest, "%") != 0) || !(number >= 0 && number <= 100))
        return cs_fail(error, "'%s' is not a percentage from 0 to 100", text);
    *percent = number;
    return true;
}

bool parse_count(const char *text, uint64_t most, uint64_t *count, struct cs_error *error)
{
    return (cs_parse_number(text, count) && *count <= most) ||
           cs_fail(error, "'%s' is not a whole number from 0 to %" PRIu64, text, most);
}

static bool parse_switch(const char *text, bool *on, struct cs_error *error)
{
    if (strcasecmp(text, "on") != 0 && strcasecmp(text, "off") != 0)
        return cs_fail(error, "'%s' is neither on nor off", text);
    *on = strcasecmp(text, "on") == 0;
    return true;
}

bool setting_apply(struct sim_options *options, size_t index, const char *value,
                   struct cs_error *error)
{
    void *field = (char *)options + settings[index].offset;
    uint64_t count;

    switch (settings[index].kind) {
    case BOTH_LOSSES:
        return parse_percent(value, field, error) &&
               parse_percent(value, &options->response_loss, error);
    case PERCENT:
        return parse_percent(value, field, error);
    case DURATION:
        return parse_duration(value, field, error);
    case SWITCH:
        return parse_switch(value, field, error);
    case COUNT:
        break;
    }
    if (!parse_count(value, UINT16_MAX, &count, error))
        return false;
    *(unsigned *)field = (unsigned)count;
    return true;
}

void settings_print_help(FILE *out)
{
    static const char *const values[] = {[PERCENT] = "PERCENT",
                                         [BOTH_LOSSES] = "PERCENT",
                                         [DURATION] = "TIME",
                                         [COUNT] = "N",
                                         [SWITCH] = "on|off"};

    for (size_t i = 0; i < CS_COUNT(settings); i++) {
        char *form = cs_format("%s %s", settings[i].name, values[settings[i].kind]);

        fprintf(out, "  %-38s %s\n", form, settings[i].help);
        free(form);
    }
}
