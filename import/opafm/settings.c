/* The settings of opafm.xml: their defaults, and those that fm has too. */
#include "import/opafm/opafm.h"

#include "fabric/names.h"

#include <string.h>

/* The settings of opafm.xml, with the values that its makers ship, and why fm has no use for those
 * that it does not carry over. Those of <Shared> and <Sm> go by their own names. */

const struct import_option_set opafm_option_sets[] = {
    {NULL, "Name=* Start=* Hfi=1 Port=1 PortGUID=0 SubnetPrefix=0xfe80000000000000 SmKey=0 MKey=0 "
           "Priority=0 ElevatedPriority=0 Lmc=0 SweepInterval=300 MaxAttempts=3 RespTimeout=250 "
           "MinRespTimeout=35 MaxParallelReqs=3 SmaBatchSize=2 SwitchLifetime=33ms HoqLife=8ms "
           "VLStallCount=7 PacketLifetime=1s SmaSpoofingCheck=1 Pm/Start=1 Pm/SweepInterval=10 "
           "LongTermPortQuarantine/Enable=1 LongTermPortQuarantine/Flapping/WindowSize=15 "
           "LongTermPortQuarantine/Flapping/HighThreshold=25"},
    {"fm sizes itself, and systemd runs it",
     "StartupRetries=5 StartupStableWait=10 SubnetSize=9216 CoreDumpLimit=10G "
     "CoreDumpDir=/var/crash/opafm PsThreads=4"},
    {"fm logs to the journal, by LogLevel",
     "LogLevel=2 LogMode=0 LogFile SyslogFacility=local6 Debug=0 RmppDebug=0 SmPerfDebug=0 "
     "SaPerfDebug=0 NodeAppearanceMsgThreshold=100 PortBounceLogLimit=0"},
    {"fm has no out-of-band server; see Http/Listen",
     "SslSecurityEnable=1 SslSecurityDir=/usr/local/ssl/opafm "
     "SslSecurityFmCertificate=fm_cert.pem SslSecurityFmPrivateKey=fm_key.pem "
     "SslSecurityFmCaCertificate=fm_ca_cert.pem SslSecurityFmCertChainDepth=1 "
     "SslSecurityFmDHParameters=fm_dh_parms.pem SslSecurityFmCaCRLEnable=0 "
     "SslSecurityFmCaCRL=fm_ca_crl.pem Fe/Start=0 Fe/TcpPort=* Fe/*"},
    {"fm takes over after Failover/Timeout, and keeps its standbys up to date",
     "MasterPingInterval=5 MasterPingMaxFail=3 DbSyncInterval=15"},
    {"see Failover/OnMismatch", "ConfigConsistencyCheckLevel=2"},
    {"fm finds a routing that is free of credit loops from the cabling; see Routing/Roots and "
     "Routing/Lanes",
     "RoutingAlgorithm=shortestpath SpineFirstRouting=1 ForceRebalance=0 "
     "FatTreeTopology/TierCount=3 FatTreeTopology/FIsOnSameTier=1 FatTreeTopology/PassThrough=0 "
     "FatTreeTopology/Converge=0 FatTreeTopology/* DGShortestPathTopology/* HypercubeTopology/* "
     "MeshTorusTopology/*"},
    {"a switch always gets one LID", "LmcE0=0"},
    {"fm keeps the LIDs that it finds; see Subnet/FixedLids", "LID=0 LidStrategy=Serial"},
    {"save the output of fmctl export ibnetdiscover, and name it in Cabling/Plan",
     "PreDefinedTopology/Enable=0 PreDefinedTopology/TopologyFilename=* "
     "PreDefinedTopology/LogMessageThreshold=100 "
     "PreDefinedTopology/FieldEnforcement/NodeDesc=Warn "
     "PreDefinedTopology/FieldEnforcement/NodeGUID=Warn "
     "PreDefinedTopology/FieldEnforcement/PortGUID=Warn "
     "PreDefinedTopology/FieldEnforcement/UndefinedLink=Warn"},
    {"fm gives each multicast group an MLID, and builds the trees by itself",
     "Multicast/DisableStrictCheck=0 Multicast/MLIDTableCap=8192 Multicast/EnablePruning=0 "
     "Multicast/RootSelectionAlgorithm=LeastTotalCost Multicast/MinCostImprovement=50% "
     "Multicast/MLIDShare1/Enable=1 "
     "Multicast/MLIDShare1/MGIDMask=0xffffffff0000ffff:0xffffffffff000000 "
     "Multicast/MLIDShare1/MGIDValue=0xff12601b00000000:0x00000001ff000000 "
     "Multicast/MLIDShare1/MaxMLIDs=500 Multicast/MLIDShare2/Enable=0 "
     "Multicast/MLIDShare2/MGIDMask=0x0000000000000000:0x0000000000000000 "
     "Multicast/MLIDShare2/MGIDValue=0x0000000000000000:0x0000000000000000 "
     "Multicast/MLIDShare2/MaxMLIDs=8000 Multicast/MLIDShare2/MaxMLIDsPerPKey=8 MulticastMask=4 "
     "Multicast/*"},
    {"fm divides buffers and sets timers by itself",
     "TimerScalingEnable=0 VL15FlowControlDisable=1 VL15CreditRate=18 MinSharedVLMem=0 "
     "DedicatedVLMemMulti=1 WireDepthOverride=-1 ReplayDepthOverride=-1 "
     "Preemption/SmallPacket=256 Preemption/LargePacket=4096 Preemption/PreemptLimit=4096"},
    {"fm brings up a link that has lost lanes, and reports it",
     "HFILinkPolicy/MaxDroppedLanes=1 HFILinkPolicy/WidthPolicy/Enable=1 "
     "HFILinkPolicy/WidthPolicy/Policy=Supported ISLLinkPolicy/MaxDroppedLanes=1 "
     "ISLLinkPolicy/WidthPolicy/Enable=1 ISLLinkPolicy/WidthPolicy/Policy=Supported "
     "HFILinkPolicy/* ISLLinkPolicy/*"},
    {"fm holds a link that flaps by Links/FlapLimit and Links/FlapWindow",
     "LongTermPortQuarantine/Flapping/LowThreshold=0"},
    {"fm has no congestion control",
     "CongestionControl/Enable=0 CongestionControl/Debug=0 CongestionControl/Switch/Threshold=8 "
     "CongestionControl/Switch/PacketSize=0 CongestionControl/Switch/MarkingRate=0 "
     "CongestionControl/Switch/VictimMarkingEnable=1 CongestionControl/Fi/Increase=5 "
     "CongestionControl/Fi/Timer=10 CongestionControl/Fi/Threshold=8 CongestionControl/Fi/Min=0 "
     "CongestionControl/Fi/Limit=127 CongestionControl/Fi/DesiredMaxDelay=8300 "
     "CongestionControl/*"},
    {"fm has no adaptive routing",
     "AdaptiveRouting/Enable=0 AdaptiveRouting/LostRouteOnly=0 AdaptiveRouting/Algorithm=2 "
     "AdaptiveRouting/ARFrequency=0 AdaptiveRouting/Threshold=3"},
    {"every path gets Subnet/SubnetTimeout",
     "DynamicPacketLifetime/Enable=1 DynamicPacketLifetime/Hops01=67ms "
     "DynamicPacketLifetime/Hops02=134ms DynamicPacketLifetime/Hops03=134ms "
     "DynamicPacketLifetime/Hops04=268ms DynamicPacketLifetime/Hops05=268ms "
     "DynamicPacketLifetime/Hops06=268ms DynamicPacketLifetime/Hops07=268ms "
     "DynamicPacketLifetime/Hops08=536ms DynamicPacketLifetime/Hops09=536ms"},
    {"fm's SA has no such choice; see the limits under SA",
     "SaRespTime=1s NoReplyIfBusy=0 PathSelection=Minimal QueryValidation=0 "
     "EnforceVFPathRecord=1 McDosThreshold=0 McDosInterval=60 McDosAction=0 DsapInUse=0"},
    {"fm paces its sweeps and limits traps by itself",
     "IgnoreTraps=0 TrapHoldDown=1 TrapThreshold=0 TrapThresholdMinCount=10 "
     "CumulativeTimeoutLimit=300 SweepErrorsThreshold=0 SweepAbandonThreshold=3 "
     "NonRespTimeout=600 NonRespMaxCount=3 ForceAttributeRewrite=0 SwitchCascadeActivateEnable=1 "
     "NeighborNormalRetries=10"},
    {"fm has no list of appliances", "SmAppliances/Enable=0 SmAppliances/*"},
    {"fm has no performance manager; it polls counters for fmctl health",
     "Pm/ShortTermHistory/StorageLocation=* Pm/ServiceLease=60 Pm/MaxClients=3 Pm/TotalImages=10 "
     "Pm/FreezeFrameImages=5 Pm/FreezeFrameLease=60 Pm/ImageUpdateInterval=5 "
     "Pm/Thresholds/Integrity=100 Pm/Thresholds/Congestion=100 Pm/Thresholds/SmaCongestion=100 "
     "Pm/Thresholds/Bubble=100 Pm/Thresholds/Security=10 Pm/Thresholds/Routing=100 "
     "Pm/ThresholdsExceededMsgLimit/Integrity=10 Pm/ThresholdsExceededMsgLimit/Congestion=0 "
     "Pm/ThresholdsExceededMsgLimit/SmaCongestion=0 Pm/ThresholdsExceededMsgLimit/Bubble=0 "
     "Pm/ThresholdsExceededMsgLimit/Security=10 Pm/ThresholdsExceededMsgLimit/Routing=10 "
     "Pm/IntegrityWeights/LocalLinkIntegrityErrors=0 Pm/IntegrityWeights/RcvErrors=100 "
     "Pm/IntegrityWeights/ExcessiveBufferOverruns=100 Pm/IntegrityWeights/LinkErrorRecovery=0 "
     "Pm/IntegrityWeights/LinkDowned=25 Pm/IntegrityWeights/UncorrectableErrors=100 "
     "Pm/IntegrityWeights/FMConfigErrors=100 Pm/IntegrityWeights/LinkQualityIndicator=40 "
     "Pm/IntegrityWeights/LinkWidthDowngrade=100 Pm/CongestionWeights/XmitWaitPct=0 "
     "Pm/CongestionWeights/CongDiscards=100 Pm/CongestionWeights/RcvFECNPct=5 "
     "Pm/CongestionWeights/RcvBECNPct=1 Pm/CongestionWeights/XmitTimeCongPct=25 "
     "Pm/CongestionWeights/MarkFECNPct=25 Pm/Resolution/LocalLinkIntegrity=10000 "
     "Pm/Resolution/LinkErrorRecovery=1024 Pm/ErrorClear=7 Pm/ClearDataXfer=0 Pm/Clear64bit=0 "
     "Pm/Clear32bit=1 Pm/Clear8bit=1 Pm/ProcessHFICounters=1 Pm/ProcessVLCounters=1 "
     "Pm/ProcessErrorInfo=1 Pm/PmaBatchSize=2 Pm/MaxParallelNodes=10 Pm/MaxAttempts=3 "
     "Pm/RespTimeout=250 Pm/MinRespTimeout=35 Pm/SweepErrorsLogThreshold=10 "
     "Pm/SweepErrorInfoLogThresholds/Integrity=Unlimited "
     "Pm/SweepErrorInfoLogThresholds/Security=10 Pm/SweepErrorInfoLogThresholds/Routing=10 "
     "Pm/ShortTermHistory/Enable=1 Pm/ShortTermHistory/TotalHistory=24 "
     "Pm/ShortTermHistory/ImagesPerComposite=3 Pm/ShortTermHistory/MaxDiskSpace=1024 "
     "Pm/ShortTermHistory/CompressionDivisions=8 PmPortGroups/PmPortGroup1/Name=TFIs "
     "PmPortGroups/PmPortGroup1/Monitor=AllTFIs PmPortGroups/PmPortGroup1/Enable=0 "
     "PmPortGroups/PmPortGroup2/Name=AllFIs PmPortGroups/PmPortGroup2/Monitor=AllFIs "
     "PmPortGroups/PmPortGroup2/Enable=0 PmPortGroups/PmPortGroup3/Name=Rack1PG "
     "PmPortGroups/PmPortGroup3/Monitor=Rack1DG PmPortGroups/PmPortGroup3/Enable=0 Pm/* "
     "PmPortGroups/*"},
    {0},
};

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
    static const struct import_equivalent equivalents[] = {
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
    import_carry_equivalents(options, equivalents);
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
