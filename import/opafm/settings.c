/* The settings of opafm.xml that fm has too. */
#include "import/opafm/opafm.h"

#include "fabric/names.h"

#include <stdlib.h>
#include <string.h>

#define NS_IN_US 1000.0

enum {
    DEBUG_LEVEL = 4,
    USUAL_FLAPS = 25,
    USUAL_FLAP_MINUTES = 15,
};

static void carry_port(struct import_options *options)
{
    uint64_t guid;
    uint64_t hfi = 1;
    uint64_t port = 1;
    const struct import_option *by_guid =
        import_take_number(options, "PortGUID", UINT64_MAX, &guid);
    const struct import_option *by_hfi = import_take_number(options, "Hfi", UINT8_MAX, &hfi);
    const struct import_option *by_port = import_take_number(options, "Port", UINT8_MAX, &port);

    if (by_guid)
        import_carry(options, by_guid, "Port", FABRIC_GUID, guid);
    else if ((by_hfi || by_port) && hfi)
        import_carry(options, by_hfi ? by_hfi : by_port, "Port", "hfi1_%" PRIu64 ":%" PRIu64,
                     hfi - 1, port);
}

static void carry_time(struct import_options *options, const char *name, const char *path)
{
    const struct import_option *option = import_take(options, name);
    char *unit;

    if (!option)
        return;

    double number = strtod(option->value, &unit);
    if (strcasecmp(unit, "ns") == 0)
        import_carry(options, option, path, "%fus", number / NS_IN_US);
    else
        import_carry(options, option, path, "%s", option->value);
}

/* The option, if the site has set it to 0. */
static const struct import_option *take_off(struct import_options *options, const char *name)
{
    uint64_t number;
    const struct import_option *option = import_take_number(options, name, 1, &number);

    return option && !number ? option : NULL;
}

/* The limit and its window mean something only together. */
static void carry_flapping(struct import_options *options)
{
    uint64_t flaps = USUAL_FLAPS;
    uint64_t minutes = USUAL_FLAP_MINUTES;
    const struct import_option *limit = import_take_number(
        options, "LongTermPortQuarantine/Flapping/HighThreshold", UINT32_MAX, &flaps);
    const struct import_option *window = import_take_number(
        options, "LongTermPortQuarantine/Flapping/WindowSize", UINT32_MAX, &minutes);
    const struct import_option *off = take_off(options, "LongTermPortQuarantine/Enable");

    if (off) {
        import_carry(options, off, "Links/FlapLimit", "0");
    } else if (limit || window) {
        import_carry(options, limit ? limit : window, "Links/FlapLimit", "%" PRIu64, flaps);
        import_carry(options, window ? window : limit, "Links/FlapWindow", "%" PRIu64 "min",
                     minutes);
    }
}

void opafm_carry_settings(struct import_options *options)
{
    static const struct import_twin twins[] = {
        {"Priority", "Priority", ""},
        {"ElevatedPriority", "Failover/ElevatedPriority", ""},
        {"SweepInterval", "SweepInterval", "s"},
        {"Lmc", "Subnet/Lmc", ""},
        {"VLStallCount", "Links/VLStallCount", ""},
        {"MaxAttempts", "Requests/MaxAttempts", ""},
        {"RespTimeout", "Requests/RespTimeout", "ms"},
        {"MinRespTimeout", "Requests/MinRespTimeout", "ms"},
        {"MaxParallelReqs", "Requests/MaxParallel", ""},
        {"SmaBatchSize", "Requests/MaxPerNode", ""},
        {"Pm/SweepInterval", "Health/Interval", "s"},
        {0},
    };
    static const struct import_key_names keys = {
        .sm_key = "SmKey", .m_key = "MKey", .usual_protection = 1};
    const struct import_option *level = import_find_option(options, "LogLevel");
    const struct import_option *option;
    uint64_t number;

    carry_port(options);
    import_carry_twins(options, twins);
    import_carry_keys(options, &keys);
    carry_time(options, "SwitchLifetime", "Links/SwitchLifetime");
    carry_time(options, "HoqLife", "Links/HoqLife");
    carry_time(options, "HoqLife", "Links/HostHoqLife");
    carry_time(options, "PacketLifetime", "Subnet/SubnetTimeout");
    carry_flapping(options);
    if ((option = import_take_number(options, "SubnetPrefix", UINT64_MAX, &number)))
        import_carry(options, option, "Subnet/Prefix", FABRIC_GUID, number);
    if ((option = take_off(options, "SmaSpoofingCheck")))
        import_carry(options, option, "Security/SpoofedGuids", "report");
    if ((option = take_off(options, "Pm/Start")))
        import_carry(options, option, "Health/Interval", "0");
    if (level && import_parse_number(level->value, &number) && number >= DEBUG_LEVEL)
        import_carry(options, import_take(options, "LogLevel"), "LogLevel", "debug");
}
