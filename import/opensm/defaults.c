/* The options of opensm.conf, with their defaults in the releases and distributions that are known,
 * and why fm has no use for those that it does not carry over. */
#include "import/opensm/opensm.h"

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
