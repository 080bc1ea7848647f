/* opensm.conf, and the service's settings that override it. */
#include "import/opensm/opensm.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/names.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The options, with their defaults in the releases and distributions that are known, and why fm has
 * no use for those that it does not carry over. */

#define HIGH_TABLE "(null)|0:4,1:0,2:0,3:0,4:0,5:0,6:0,7:0,8:0,9:0,10:0,11:0,12:0,13:0,14:0"
#define LOW_TABLE "(null)|0:0,1:4,2:4,3:4,4:4,5:4,6:4,7:4,8:4,9:4,10:4,11:4,12:4,13:4,14:4"
#define TABLES(prefix)                                                                          \
    prefix "high_limit=-1|0 " prefix "vlarb_high=" HIGH_TABLE " " prefix "vlarb_low=" LOW_TABLE \
           " " prefix "sl2vl=(null)|0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,7 "
#define IN_ANY_FOLDER(file) \
    "(null)|/etc/opensm/" file "|/etc/rdma/" file "|/usr/local/etc/opensm/" file

const struct import_option_set opensm_option_sets[] = {
    {NULL, "guid=0 m_key=0 sm_key=1 sa_key=1 subnet_prefix=0xfe80000000000000 lmc=0 sm_priority=0 "
           "packet_life_time=0x12 vl_stall_count=7 "
           "head_of_queue_lifetime=0x12 leaf_head_of_queue_lifetime=0x10 max_op_vls=5 "
           "subnet_timeout=18 sweep_interval=10 transaction_timeout=200 transaction_retries=3 "
           "qos=FALSE allow_both_pkeys=FALSE no_partition_enforcement=FALSE part_enforce=both "
           "node_name_map_name=(null) root_guid_file=(null) guid_routing_order_file=(null)"},
    {NULL, "partition_config_file=" IN_ANY_FOLDER("partitions.conf")},
    {NULL, "qos_policy_file=" IN_ANY_FOLDER("qos-policy.conf")},
    {"it has no effect without an m_key", "m_key_lease_period=0 m_key_protection_level=0"},
    {"fm tries the keys in its key file", "m_key_lookup=TRUE"},
    {OPENSM_NO_OTHER_KEYS, "cc_key=0"},
    {"Links/VLStallCount holds for all ports", "leaf_vl_stall_count=7"},
    {"a switch always gets one LID", "lmc_esp0=FALSE"},
    {"fm keeps the LIDs that it finds; give guid2lid to set LIDs aside",
     "reassign_lids=FALSE honor_guid2lid_file=FALSE"},
    {"a key always keeps its index", "keep_pkey_indexes=TRUE"},
    {OPENSM_LEAVES_LINKS,
     "force_link_speed=15 force_link_speed_ext=31 force_link_width=255 fdr10=1"},
    {"fm sets the ports' error thresholds to 8, and polls their counters",
     "local_phy_errors_threshold=8 overrun_errors_threshold=8"},
    {"fm finds a routing that is free of credit loops from the cabling; see Routing/Lanes",
     "routing_engine=(null) connect_roots=FALSE do_mesh_analysis=FALSE lash_start_vl=0 "
     "nue_max_num_vls=1 nue_include_switches=FALSE max_reverse_hops=0 quasi_ftree_indexing=FALSE "
     "ids_guid_file=(null) cn_guid_file=(null) io_guid_file=(null) "
     "torus_config=" IN_ANY_FOLDER("torus-2QoS.conf")},
    {"fm balances its routes by itself",
     "port_profile_switch_nodes=FALSE port_prof_ignore_file=(null) hop_weights_file=(null) "
     "port_search_ordering_file=(null) dimn_ports_file=(null) port_shifting=FALSE scatter_ports=0 "
     "guid_routing_order_no_scatter=FALSE avoid_throttled_links=FALSE"},
    {"fm reads the routes from the switches, and keeps those that work",
     "use_ucast_cache=FALSE lid_matrix_dump_file=(null) lfts_file=(null)"},
    {"fm sweeps on traps, and reads what has changed",
     "force_heavy_sweep=FALSE sweep_on_trap=TRUE"},
    {"fm takes over after Failover/Timeout", "sminfo_polling_timeout=10000 polling_retry_number=4"},
    {"fm always takes part in the election, unless it runs with --observe",
     "ignore_other_sm=FALSE sm_inactive=FALSE"},
    {"fm adapts the number of SMPs in flight, up to Requests/MaxParallel",
     "max_wire_smps=4 max_wire_smps2=4 max_smps_timeout=600000 long_transaction_timeout=500"},
    {"fm needs no tuning of threads and queues",
     "max_msg_fifo_timeout=10000 single_thread=FALSE use_optimized_slvl=FALSE"},
    {"fm does without MulticastFDBTop on a switch that refuses it", "use_mfttop=TRUE"},
    {"systemd runs fm, and starts it again if it fails", "daemon=FALSE exit_on_fatal=TRUE"},
    {"fm always limits traps, and holds links that flap", "babbling_port_policy=FALSE"},
    {OPENSM_OWN_STATE, "sa_db_file=(null) sa_db_dump=FALSE fsync_high_avail_files=TRUE "
                       "dump_files_dir=/var/log|/var/log/"},
    {OPENSM_NO_SA_CHOICE,
     "sm_sl=0 sm_assigned_guid=0 drop_event_subscriptions=FALSE no_clients_rereg=FALSE "
     "ipoib_mcgroup_creation_validation=TRUE mcgroup_join_validation=TRUE disable_multicast=FALSE "
     "use_original_extended_sa_rates_only=FALSE consolidate_ipv6_snm_req=FALSE "
     "enable_quirks=FALSE"},
    {"fm has no table of routes to other subnets",
     "prefix_routes_file=" IN_ANY_FOLDER("prefix-routes.conf")},
    {"fm polls the ports' counters unless Health/Interval is 0; see fmctl health",
     "perfmgr=FALSE perfmgr_redir=TRUE perfmgr_sweep_time_s=180 "
     "perfmgr_max_outstanding_queries=500 "
     "perfmgr_ignore_cas=FALSE perfmgr_rm_nodes=TRUE perfmgr_log_errors=TRUE "
     "perfmgr_query_cpi=TRUE perfmgr_xmit_wait_log=FALSE perfmgr_xmit_wait_threshold=65535"},
    {"fm has no plugins; see fmctl events",
     "event_db_dump_file=(null) event_plugin_name=(null) event_plugin_options=(null)"},
    {"fm logs to the journal, by LogLevel",
     "log_flags=3 force_log_flush=FALSE log_file=/var/log/opensm.log log_max_size=0 "
     "accum_log_file=TRUE log_prefix=(null) suppress_sl2vl_mad_status_errors=FALSE "
     "per_module_logging_file=" IN_ANY_FOLDER("per-module-logging.conf")},
    {"fmctl takes the console's place", "console=off console_port=10000"},
    {OPENSM_NEEDS_QOS,
     TABLES("qos_") TABLES("qos_ca_") TABLES("qos_swe_") TABLES("qos_sw0_") TABLES("qos_rtr_")},
    {"each class takes the VLs that it needs, up to Links/MaxVLs",
     "qos_max_vls=0|15 qos_ca_max_vls=0|15 qos_swe_max_vls=0|15 qos_sw0_max_vls=0|15 "
     "qos_rtr_max_vls=0|15"},
    {OPENSM_NO_CONGESTION_CONTROL,
     "congestion_control=FALSE cc_max_outstanding_mads=500 cc_cct=(null) "
     "cc_sw_cong_setting_credit_starvation_return_delay=0:0 cc_sw_cong_setting_*=0 "
     "cc_ca_cong_setting_*=0"},
    {0},
};

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

enum {
    LONGEST_TIMER = 31,
    MOST_VL_CODE = 5,
    MOST_VLS = 15,
    USUAL_SMPS = 4,
    MOST_SMPS = 256,
    LOG_DEBUG = 0x08,
    MOST_LINES = 20000,
};

static bool has_capitals(const char *text)
{
    while (*text && !isupper((unsigned char)*text))
        text++;
    return *text != '\0';
}

/* "0 0" is how a file says that an SL has no congestion setting. */
static const char *tidy_value(const char *name, char *value)
{
    uint64_t number;
    const char *last = strrchr(value, ' ');

    if (strncasecmp(name, "cc_ca_", strlen("cc_ca_")) == 0 && last &&
        import_parse_number(last + 1, &number) && !number)
        return "0";
    value = import_unquote(value);
    return *value ? value : IMPORT_NO_VALUE;
}

static bool could_be_option(const char *name)
{
    return strchr(name, '_') || import_is_option(opensm_option_sets, name) ||
           import_is_option(opensm_nvidia_option_sets, name);
}

static bool read_option(struct opensm *opensm, char *line, struct import_place place)
{
    size_t length = strspn(line, NAME_LETTERS);
    char *value = line + length + strspn(line + length, IMPORT_SPACES "=");
    bool is_apart = !line[length] || value > line + length;
    bool is_odd = memchr(line, '=', (size_t)(value - line)) != NULL;

    line[length] = '\0';
    if (!is_apart || !could_be_option(line)) {
        import_note_stray_line(opensm->draft, place);
        return true;
    }
    if (!import_add_option(&opensm->options, line, tidy_value(line, value), place, opensm->error))
        return false;

    const struct import_option *option = import_find_option(&opensm->options, line);
    if (option->set && option->changed && (is_odd || has_capitals(line)))
        import_note_option(&opensm->options, IMPORT_CHANGED, option, OPENSM_MISSPELT, "name value");
    return true;
}

bool opensm_read_options(struct opensm *opensm, struct import_lines *lines)
{
    for (char *line; (line = import_next_line(lines));) {
        if (lines->place.line > MOST_LINES)
            return import_refuse(opensm->error, lines->place, "an opensm.conf may have %d lines",
                                 MOST_LINES);
        if (!read_option(opensm, line, lines->place))
            return false;
    }
    return true;
}

static bool take_truth(struct import_options *options, const char *name)
{
    const struct import_option *option = import_take(options, name);

    if (!option || strcmp(option->value, "TRUE") == 0)
        return option != NULL;
    if (strcasecmp(option->value, "TRUE") != 0) {
        import_note_option(options, IMPORT_DROPPED, option, "OpenSM takes all but TRUE for FALSE");
        return false;
    }
    import_note_option(options, IMPORT_CHANGED, option, OPENSM_MISSPELT, "TRUE");
    return true;
}

static void carry_timer(struct import_options *options, const char *name, const char *path,
                        enum config_kind kind)
{
    uint64_t exponent;
    char text[CONFIG_TEXT_SIZE];
    const struct import_option *option =
        import_take_number(options, name, LONGEST_TIMER, &exponent);

    if (!option)
        return;
    config_print_value(kind, &exponent, text);
    import_carry(options, option, path, "%s", text);
}

static void carry_port(struct import_options *options)
{
    const struct import_option *option = import_take(options, "guid");
    uint64_t guid;

    if (!option)
        return;

    char *copy = cs_strdup(option->value);
    char *others = copy;
    if (!import_parse_guid(import_cut(&others, ", "), &guid))
        import_note_option(options, IMPORT_DROPPED, option, "it is not a GUID");
    else
        import_carry(options, option, "Port", FABRIC_GUID, guid);
    if (others)
        import_note_option(options, IMPORT_CHANGED, option,
                           "an fm has one port, so this config is for the first");
    free(copy);
}

static void carry_managers(struct import_options *options)
{
    const struct import_option *option = import_take(options, "allowed_sm_guids");
    struct import_item list = {.kind = POLICY_GROUP};
    bool good = true;

    if (!option)
        return;

    char *copy = cs_strdup(option->value);
    for (char *rest = copy, *word; good && (word = import_cut(&rest, ", "));)
        good = !*word || import_put(&list, "Guid", "%s", word);
    if (good)
        import_carry(options, option, "Security/AllowedManagers", "%s",
                     import_item_words(&list, "Guid"));
    else
        import_note_option(options, IMPORT_DROPPED, option, "it is not a list of GUIDs");
    import_item_release(&list);
    free(copy);
}

static void carry_subnet(struct import_options *options)
{
    const struct import_option *option;
    uint64_t number;

    if ((option = import_take_number(options, "subnet_prefix", UINT64_MAX, &number)))
        import_carry(options, option, "Subnet/Prefix", FABRIC_GUID, number);
    if ((option = import_take_number(options, "max_op_vls", MOST_VL_CODE, &number)))
        import_carry(options, option, "Links/MaxVLs", "%u", CS_MIN((1U << number) / 2, MOST_VLS));
    carry_timer(options, "subnet_timeout", "Subnet/SubnetTimeout", CONFIG_TIMER);
    carry_timer(options, "packet_life_time", "Links/SwitchLifetime", CONFIG_LIFETIME);
    carry_timer(options, "head_of_queue_lifetime", "Links/HoqLife", CONFIG_LIFETIME);
    carry_timer(options, "leaf_head_of_queue_lifetime", "Links/HostHoqLife", CONFIG_LIFETIME);
}

/* Whether it is a number that the site has changed. It is not taken yet. */
static bool peek(const struct import_options *options, const char *name, uint64_t *number)
{
    const struct import_option *option = import_find_option(options, name);

    return option && option->changed && import_parse_number(option->value, number);
}

static void carry_tuning(struct import_options *options)
{
    const struct config *ours = &options->draft->settings;
    const struct import_option *option;
    uint64_t number;

    if ((option = import_take_number(options, "transaction_retries", UINT32_MAX, &number)))
        import_carry(options, option, "Requests/MaxAttempts", "%" PRIu64, number + 1);
    /* A site that raised it a little wanted speed, and fm's default is higher still. */
    if (peek(options, "max_wire_smps", &number) &&
        (number < USUAL_SMPS || number >= ours->max_parallel))
        import_carry(options, import_take(options, "max_wire_smps"), "Requests/MaxParallel",
                     "%" PRIu64, number ? CS_MIN(number, MOST_SMPS) : MOST_SMPS);
    if (peek(options, "log_flags", &number) && number & LOG_DEBUG)
        import_carry(options, import_take(options, "log_flags"), "LogLevel", "debug");
    if (peek(options, "leaf_vl_stall_count", &number) && number == ours->vl_stall_count)
        import_take(options, "leaf_vl_stall_count");
    if (take_truth(options, "perfmgr"))
        import_carry_equivalents(options,
                                 (const struct import_equivalent[]){
                                     {"perfmgr_sweep_time_s", "Health/Interval", "s"}, {0}});
}

static void carry_enforcement(struct opensm *opensm)
{
    const struct import_option *option = import_take(&opensm->options, "part_enforce");

    opensm->enforces = !take_truth(&opensm->options, "no_partition_enforcement");
    if (option && strcasecmp(option->value, "off") == 0)
        opensm->enforces = false;
    else if (option)
        import_note_option(&opensm->options, IMPORT_CHANGED, option,
                           "fm filters in both directions");
}

static void carry_keys(struct import_options *options)
{
    static const struct import_key_names names = {.sm_key = "sm_key",
                                                  .sa_key = "sa_key",
                                                  .m_key = "m_key",
                                                  .protection = "m_key_protection_level",
                                                  .lease = "m_key_lease_period"};

    import_carry_keys(options, &names);
    if (take_truth(options, "m_key_per_port"))
        import_note_option(options, IMPORT_TO_DO, import_find_option(options, "m_key_per_port"),
                           "fm cannot derive these keys: have OpenSM give all ports one M_Key "
                           "first, and set Security/MKey to per-port after the takeover");
}

void opensm_carry_options(struct opensm *opensm)
{
    static const struct import_equivalent equivalents[] = {
        {"sm_priority", "Priority", ""},
        {"master_sm_priority", "Failover/ElevatedPriority", ""},
        {"sweep_interval", "SweepInterval", "s"},
        {"lmc", "Subnet/Lmc", ""},
        {"vl_stall_count", "Links/VLStallCount", ""},
        {"transaction_timeout", "Requests/RespTimeout", "ms"},
        {0},
    };
    struct import_options *options = &opensm->options;
    const struct import_option *map = import_take(options, "node_name_map_name");

    opensm_note_inherited_state(options);
    carry_keys(options);
    opensm_carry_nvidia_options(options);
    carry_port(options);
    import_carry_equivalents(options, equivalents);
    carry_subnet(options);
    carry_tuning(options);
    carry_enforcement(opensm);
    carry_managers(options);
    if (map)
        opensm_name_the_map(opensm, map->value, map->place);
    opensm->allows_both_keys = take_truth(options, "allow_both_pkeys");
    if (import_find_option(options, "qos")) {
        opensm->qos = take_truth(options, "qos");
        opensm->qos_is_assumed = false;
    }
}

/* The variables from which Debian's and Red Hat's services make OpenSM's command line. */

static const struct variable {
    const char *name;
    const char *option; /* of opensm.conf, which it overrides; NULL for a piece of command line */
} variables[] = {
    {"PORTS", "guid"}, {"GUIDS", "guid"}, {"PRIORITY", "sm_priority"}, {"OPTIONS", NULL}};

static const struct variable *find_variable(const char *name)
{
    for (size_t i = 0; i < CS_COUNT(variables); i++) {
        if (strcasecmp(name, variables[i].name) == 0)
            return &variables[i];
    }
    return NULL;
}

bool opensm_is_service_setting(const char *name)
{
    return find_variable(name) != NULL;
}

bool opensm_read_service(struct opensm *opensm, struct import_lines *lines)
{
    for (char *rest; (rest = import_next_line(lines));) {
        const struct variable *variable = find_variable(import_cut(&rest, "="));
        const char *value = rest ? cs_text_trim(cs_text_unquote(cs_text_trim(rest))) : "";

        if (!variable)
            import_note_stray_line(opensm->draft, lines->place);
        else if (!*value || strcasecmp(value, "ALL") == 0 || strcasecmp(value, "NONE") == 0)
            continue;
        else if (!variable->option)
            import_note(opensm->draft, IMPORT_TO_DO, lines->place, variable->name,
                        "run opensm with these options and -c FILE, and import that file");
        else if (!import_add_option(&opensm->options, variable->option, value, lines->place,
                                    opensm->error))
            return false;
    }
    return true;
}
