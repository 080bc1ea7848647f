/* What NVIDIA's builds of OpenSM add to opensm.conf. A value stands here if NVIDIA's headers or
 * manuals, or sites' files, give it as the default, or if it asks for what fm does anyway. Options
 * with no such value are left out, so that they are listed whatever their value. */
#include "import/opensm/opensm.h"

#include "cs/alloc.h"
#include "ib/vendor.h"

#include <string.h>

#define IN_ETC(file) "(null)|/etc/opensm/" file "|/opt/ufm/files/conf/opensm/" file
#define ONLY_NVIDIA "fm sets nothing that only NVIDIA's devices have"
#define NO_ADAPTIVE_ROUTING "fm has no adaptive routing"

const struct import_option_set opensm_nvidia_option_sets[] = {
    {NULL, "master_sm_priority=0 allowed_sm_guids=(null) m_key_per_port=FALSE max_neighbor_mtu=0"},
    {"it has no effect without sa_enhanced_trust_model",
     "sa_etm_max_num_mcgs=0 sa_etm_max_num_srvcs=0 sa_etm_max_num_event_subs=0"},
    {"fm's SA has rules of its own for callers without the SA_Key; see Security/CheckSources",
     "sa_enhanced_trust_model=FALSE sa_etm_allow_*=TRUE sa_check_sgid_spoofing=FALSE|TRUE "
     "sa_rate_threshold=0 service_name2key_map_file=(null) sa_pr_full_world_queries_allowed=TRUE"},
    {OPENSM_NO_OTHER_KEYS,
     "key_mgr_seed=0 cc_key_enable=0|1 vs_key_enable=0|1 n2n_key_enable=0|1 "
     "cc_key_lease_period=60 vs_key_lease_period=60 n2n_key_lease_period=60 cc_key_protect_bit=1 "
     "vs_key_ci_protect_bits=1 n2n_key_protect_bit=1"},
    {"Links/MaxVLs holds for all ports", "max_op_vls_ca=0 max_op_vls_sw=0 max_op_vls_rtr=0"},
    {OPENSM_LEAVES_LINKS,
     "force_link_speed_ext2=0|7 support_mepi_speeds=TRUE|FALSE port_speed_change_action=no_reset "
     "port_ext_speed_change_action=no_reset port_ext_speed2_change_action=no_reset "
     "port_mepi_speed_change_action=no_reset allow_sm_port_reset=FALSE"},
    {OPENSM_NO_SA_CHOICE,
     "reports=2 max_rate_enum=63 enable_queries_during_routing=TRUE client_rereg_mode=1|2 "
     "consolidate_ipv4_mask=0xffffffff rereg_on_guid_migr=FALSE aguid_inout_notice=FALSE"},
    {OPENSM_OWN_STATE, "load_inform_info_from_sadb=TRUE sm_db_dump=FALSE enable_subnet_lst=FALSE"},
    {"fm needs a link to manage anything", "standalone=1"},
    {"fm keeps the LIDs that it finds; see Subnet/FixedLids", "master_sm_lid=0"},
    {"an fm has one port; run another as its standby", "enable_sm_port_failover=FALSE"},
    {"set Mtu and Rate in each <Partition>", "default_mcg_mtu=0|4 default_mcg_rate=0|2|3"},
    {"fm builds the multicast trees by itself",
     "mc_primary_root_guid=0 mc_secondary_root_guid=0 override_create_mcg_sl=0xff "
     "enable_inc_mc_routing=TRUE suppress_mc_pkey_traps=1 multicast_optimization=FALSE "
     "get_mft_tables=TRUE"},
    {NO_ADAPTIVE_ROUTING,
     "ar_mode=0|3 ar_sl_mask=0|0xffff ar_transport_mask=0xa ar_tree_asymmetric_flow=0 "
     "enable_ar_by_device_cap=TRUE shield_mode=0 dump_ar=FALSE cache_ar_group_id=FALSE "
     "enable_ar_group_copy=FALSE adv_routing_engine=(null)|none hbf_sl_mask=0 pfrn_sl=0 "
     "pfrn_mask_clear_timeout=180 pfrn_mask_force_clear_timeout=720 pfrn_over_router_enabled=0 "
     "adaptive_timeout_sl_mask=0|0xffff fast_recovery_enabled=0|1 hbf_hash_type=0 "
     "hbf_seed_type=0 hbf_seed=0xffffffff hbf_hash_fields=0x40f00c0f hbf_weights=auto "
     "fast_recovery_conf_file=" IN_ETC("fast_recovery.conf")},
    {"fm finds a routing that is free of credit loops from the cabling",
     "max_cas_on_spine=2 dfp_max_cas_on_spine=2 max_topologies_per_sw=4 routing_flags=0 "
     "updn_lid_tracking_mode=FALSE dor_hyper_cube_mode=FALSE find_roots_color_algorithm=FALSE "
     "use_scatter_for_switch_lid=FALSE offsweep_balancing_enabled=FALSE "
     "offsweep_balancing_window=180 calculate_missing_routes=TRUE "
     "dfp_find_roots_color_algorithm=FALSE updn_lid_tracking_prefer_total_routes=FALSE"},
    {"fm has no SHARP", "sharp_enabled=0|1"},
    {OPENSM_NO_CONGESTION_CONTROL,
     "mlnx_congestion_control=0|1 ppcc_algo_dir=" IN_ETC("ppcc_algo_dir")},
    {OPENSM_NO_CONGESTION_CONTROL,
     "congestion_control_policy_file=" IN_ETC("congestion-control-policy.conf")},
    {"fm cannot program vPorts, so virtual functions that need them stay down", "virt_enabled=0|1"},
    {"fm cannot program vPorts",
     "virt_max_ports_in_process=64 virt_default_hop_limit=2 enable_virt_rec_ext=FALSE "
     "tenants_policy_enabled=FALSE tenants_policy_file=" IN_ETC("tenants-policy.conf")},
    {"fm has no routes to other subnets",
     "rtr_aguid_enable=0 rtr_pr_flow_label=0 rtr_pr_tclass=0 rtr_pr_sl=0 rtr_pr_mtu=255 "
     "rtr_pr_rate=255 router_policy_enabled=FALSE lids_per_rtr=0 global_flid_*=0 local_flid_*=0 "
     "flid_compression=2 rtr_selection_function=crc32 rtr_selection_seed=0 "
     "rtr_selection_algo_parameters=sgid,dgid"},
    {"fm holds links by Links/FlapLimit, and reports the rest in fmctl health",
     "hm_unhealthy_ports_checks=TRUE hm_ca_*=report|ignore hm_sw_*=report|ignore hm_num_reboots=10 "
     "hm_reboots_period_secs=900 hm_num_set_err_sweeps=5 hm_num_set_err_sweeps_window=7 "
     "hm_num_no_resp_sweeps=5 hm_num_no_resp_sweeps_window=7 hm_num_traps=60|250 "
     "hm_num_traps_period_secs=60|90 hm_num_flapping_sweeps=5 hm_num_flapping_sweeps_window=10|30 "
     "hm_num_illegal=1"},
    {"save the output of fmctl export ibnetdiscover, and name it in Cabling/Plan",
     "topo_config_enabled=FALSE"},
    {ONLY_NVIDIA,
     "mepi_enabled_speeds=1 mlnx_enhanced_link_enable=FALSE nvlink_enable=FALSE issu_mode=0 "
     "enable_vl_packing=FALSE fabric_mode_profile=none support_mlnx_enhanced_link=FALSE "
     "disable_default_gi_support=FALSE"},
    {ONLY_NVIDIA, "fabric_mode_policy_file=" IN_ETC("fabric-mode-policy.conf")},
    {ONLY_NVIDIA, "device_configuration_file=" IN_ETC("device-configuration.conf")},
    {"fm needs no tuning of threads, queues and sweeps",
     "routing_threads_num=0 max_threads_per_core=0 smp_threads=0 gmp_threads=0 "
     "gmp_traps_threads_num=1 max_wire_smps_per_device=2 max_msg_fifo_len=20000 "
     "max_sa_reports_queued=512 max_sa_reports_on_wire=256 max_seq_redisc=4 "
     "max_alt_dr_path_retries=4 mepi_cache_enabled=FALSE force_heavy_sweep_window=-1 "
     "vs_max_outstanding_mads=500 n2n_max_outstanding_mads=500"},
    {"fm logs to the journal, and systemd runs it",
     "osm_stats_interval=0|60 osm_stats_dump_per_sm_port=FALSE enable_performance_logging=FALSE "
     "enable_crashd=FALSE pid_file=/var/run/opensm.pid "
     "syslog_log_flags=0 activity_report_subjects=none"},
    {0},
};

/* Where they differ from upstream's. Those of max_op_vls and master_sm_priority are left out, so
 * that the links and the election stay as they are. */
static const struct import_option_set other_defaults[] = {
    {NULL, "max_wire_smps=32 max_wire_smps2=32 max_smps_timeout=300000 transaction_timeout=100 "
           "long_transaction_timeout=1000 scatter_ports=8 fdr10=0xff m_key_lease_period=60"},
    {0},
};

/* One that shows the file to be of NVIDIA's build, or NULL. */
static const struct import_option *find_nvidia_option(const struct import_options *options)
{
    for (size_t i = 0; i < options->count; i++) {
        if (import_is_option(opensm_nvidia_option_sets, options->items[i].name))
            return &options->items[i];
    }
    return NULL;
}

static bool has_value(const struct import_options *options, const char *name, const char *value)
{
    const struct import_option *option = import_find_option(options, name);

    return option && strcmp(option->value, value) == 0;
}

static bool hashes_flows(const struct import_options *options)
{
    const struct import_option *mask = import_find_option(options, "hbf_sl_mask");
    uint64_t sls;

    return mask && import_parse_number(mask->value, &sls) && sls;
}

/* The option that turns it on, or NULL. With no engine named, NVIDIA's SM uses ar_updn. */
static const struct import_option *find_adaptive_routing(const struct import_options *options)
{
    const struct import_option *engine = import_find_option(options, "routing_engine");
    const struct import_option *plugin = import_find_option(options, "event_plugin_name");
    const struct import_option *advanced = import_find_option(options, "adv_routing_engine");
    static const char *const modes[] = {"ar_mode", "shield_mode"};

    if (plugin && strstr(plugin->value, "armgr"))
        return plugin;
    for (size_t i = 0; i < CS_COUNT(modes); i++) {
        if (has_value(options, modes[i], "1") || has_value(options, modes[i], "2"))
            return import_find_option(options, modes[i]);
    }
    if (has_value(options, "ar_mode", "0") && has_value(options, "shield_mode", "0") &&
        !hashes_flows(options) && !(engine && strstr(engine->value, "dfp")))
        return NULL;
    if (advanced && strstr(advanced->value, "ar_"))
        return advanced;
    if (engine && strcmp(engine->value, IMPORT_NO_VALUE) != 0)
        return strstr(engine->value, "ar_") || strstr(engine->value, "dfp") ? engine : NULL;

    const struct import_option *nvidia = find_nvidia_option(options);
    return nvidia && engine ? engine : nvidia;
}

void opensm_note_inherited_state(const struct import_options *options)
{
    const struct import_option *adaptive = find_adaptive_routing(options);

    if (adaptive)
        import_note(options->draft, IMPORT_TO_DO, adaptive->place, "adaptive routing",
                    "it stays on in the switches when the old SM stops, and fm has none. %s%s",
                    IB_ADVICE_ON_ADAPTIVE_ROUTING,
                    strstr(adaptive->value, "armgr")
                        ? " Turn it off in the armgr plugin's own file too."
                        : "");
    if (has_value(options, "virt_enabled", "2"))
        import_note(options->draft, IMPORT_TO_DO,
                    import_find_option(options, "virt_enabled")->place, "virtual ports",
                    "after a takeover, guests and pods that use SR-IOV can open no new "
                    "connection. `fmctl plan` on an observer says whether any are live; if so, "
                    "stay with the old SM, or stop them first.");
}

void opensm_carry_nvidia_options(struct import_options *options)
{
    static const struct import_equivalent links[] = {{"max_neighbor_mtu", "Links/MaxMtu", ""}, {0}};
    static const struct import_equivalent limits[] = {
        {"sa_etm_max_num_mcgs", "SA/MaxGroups", ""},
        {"sa_etm_max_num_srvcs", "SA/MaxServices", ""},
        {"sa_etm_max_num_event_subs", "SA/MaxSubscriptions", ""},
        {0},
    };
    const struct import_option *trust = import_find_option(options, "sa_enhanced_trust_model");
    const struct import_option *engine = import_find_option(options, "routing_engine");

    if (find_nvidia_option(options))
        import_add_defaults(options, other_defaults);
    import_carry_equivalents(options, links);
    if (trust && trust->changed)
        import_carry_equivalents(options, limits);
    /* It is the default, but jobs will notice its loss. */
    if (engine && strstr(engine->value, "ar_"))
        import_note_option(options, IMPORT_DROPPED, import_take(options, "routing_engine"),
                           NO_ADAPTIVE_ROUTING ", so each LID has one route");
}
