/* sim/sim.h - a strict InfiniBand or Omni-Path fabric in the caller's process, in virtual time.
 * It reads no clock and does no I/O, so the same calls with the same seed give the same run.
 * Not locked. Nodes and ports have the ids that they have in the fabric it was built from. */
#ifndef FM_SIM_SIM_H
#define FM_SIM_SIM_H

#include "cs/clock.h"
#include "cs/error.h"
#include "fabric/fabric.h"
#include "sim/findings.h"

struct sim;
struct sim_client;

/* ---- Building and running ---- */

struct sim_options {
    uint64_t seed;
    bool omni_path;       /* HFIs and Omni-Path switches, not InfiniBand nodes */
    bool junk;            /* start with what an earlier subnet manager might have left */
    bool watch;           /* a write that breaks a working route, or closes a loop, breaks a rule */
    uint16_t watched_sls; /* that hosts use beside SL 0 and those that the SA has given */

    /* Where hardware differs, or its behaviour is not certain. */
    bool armed_turns_active; /* now and then, once the other end is Active */
    bool reset_loses_reply;  /* a Set that takes its own link down is not answered */
    bool traps_repeat;       /* until they are repressed */
    bool hides_speeds;       /* a switch shows extended speeds only if the modifier asks for them */
    bool refuses_mft_top;    /* a switch announces MulticastFDBTop, but takes no new value */
    bool down_ports_show_junk; /* in all of PortInfo but the two states */

    /* Mellanox's firmware. */
    bool general_info;       /* it has that attribute, and those that it announces */
    bool vendor_silence;     /* a vendor's attribute that it lacks gets no answer */
    bool ar_info_readable;   /* ARInfo and PrivateLFTInfo are answered, and not only announced */
    bool ar_hides_lft;       /* under adaptive routing the LFT holds and shows junk */
    bool lft_set_ends_ar;    /* for the whole switch; private LFTs stay */
    bool ar_drops_lft_sets;  /* while it is on, they are answered but not stored */
    bool vendor_set_ends_ar; /* or else a Set that turns it off is answered but not obeyed */

    unsigned vl15_depth;  /* SMPs that a node holds; more are dropped */
    cs_time service_time; /* of one SMP */
    cs_time reset_time;   /* from PortState Down back to Init */
    cs_time train_time;   /* from plugging in to Init */
    cs_time boot_time;

    /* What modelled hosts do beside IPv4 in one partition, from their next port event on. */
    bool hosts_ipv6;
    bool hosts_all_partitions; /* of those in their tables that have a broadcast group */

    /* Omni-Path only. */
    cs_time arm_time;      /* until the other end knows that a port is Armed */
    double managing_hosts; /* percent that get MgmtAllowed at link-up, beside the local port */
    bool drain_drops_link; /* an HFI that drains its VLs for a Set finds them stuck */
    bool state_info_arms;  /* a switch's port begins and arms by PortStateInfo, too */

    /* For each MAD that leaves its port. */
    cs_time delay;
    cs_time deviation;
    double request_loss; /* these five are percentages */
    double response_loss;
    double reorder; /* held back for long enough to be overtaken */
    double vanish;  /* SMPs that the kernel accepts, and then neither sends nor returns */
    double busy;    /* SMPs answered with status Busy */
};

/* Junk and every strict behaviour except 'watch' and 'reset_loses_reply'; no loss or delay. */
struct sim_options sim_defaults(void);

/* "ft2:36", "ft3:12", "ft3:12,4", "rails:64", "torus:6,6,6", "hyperx:12,8", "dragonfly:8,4,3" or
 * "random:64,8,8", less 'cut_percent' of the links between switches. "+aggregation" and "+routers"
 * may follow. Hosts come first, then switches, then built-in nodes; 'local_port' is the first
 * host's. NULL for a bad shape. */
struct fabric *sim_generate(const char *shape, uint64_t seed, double cut_percent,
                            struct cs_error *error);

/* Copies 'fabric'. Taken from it: GUIDs, descriptions, cables, LIDs, LMCs, enhanced port 0, and,
 * where not zero, widths, speeds and the MTU, VL, P_Key and LFT capacities. An end port without a
 * GUID gets one from its node's. Every cabled port starts in Init, and the time is 0.
 * Omni-Path nodes have capacities, speeds and port GUIDs of their own. */
struct sim *sim_create(const struct fabric *fabric, const struct sim_options *options);
/* Also closes the clients that are still open. */
void sim_destroy(struct sim *sim);

/* The options in force. All but 'seed', 'omni_path' and 'junk' may be changed at any time. */
struct sim_options *sim_options(struct sim *sim);
/* Identities, and the cables as they are now. Port state is in sim_port_info(). */
const struct fabric *sim_fabric(const struct sim *sim);
/* By node GUID, port GUID, whole description or its first word. FABRIC_NONE if no node matches,
 * or if several do and 'first_will_do' is false. */
fabric_node_id sim_find_node(const struct sim *sim, const char *name, bool first_will_do,
                             struct cs_error *error);

cs_time sim_now(const struct sim *sim);
/* When something next happens, or CS_NEVER. */
cs_time sim_next_due(const struct sim *sim);
/* Does all that is due up to 'until', which is then the time. Time never goes back. */
void sim_run(struct sim *sim, cs_time until);

/* ---- Clients: each is one open umad file, and behaves as Linux does ---- */

/* In host byte order. On a received MAD it names the sender, ready for the reply. */
struct sim_address {
    uint16_t lid;
    uint32_t qpn;
    uint8_t sl;
    uint8_t path_bits;
    uint16_t pkey_index;
    bool has_grh;
    uint8_t gid[16];
    uint8_t hop_limit;
    uint8_t traffic_class;
    uint32_t flow_label;
};

/* No kernel accepts this class. Its agent is the port's bare wire, for a real kernel to use: it
 * gets all that the firmware does not want, and what it sends goes out unchanged. */
enum {
    SIM_WIRE_CLASS = 0xff
};

struct sim_registration {
    uint8_t mgmt_class; /* 0: the agent only sends */
    uint8_t class_version;
    bool smi;            /* QP0; implied by the two subnet management classes */
    bool rmpp;           /* the kernel segments and reassembles */
    uint32_t oui;        /* of the vendor, for the classes from 0x30 to 0x4f */
    uint64_t methods[2]; /* bit n: requests with method n come to this agent */
};

struct sim_message {
    struct sim_message *next; /* private */
    int agent;
    int status; /* 0, or ETIMEDOUT for a send that came back as its 24-byte header */
    struct sim_address address;
    size_t length;
    uint8_t mad[];
};

/* What libibverbs would report. */
enum sim_port_event {
    SIM_PORT_ACTIVE = 1 << 0,
    SIM_PORT_ERROR = 1 << 1,
    SIM_LID_CHANGE = 1 << 2,
    SIM_PKEY_CHANGE = 1 << 3,
    SIM_SM_CHANGE = 1 << 4,
    SIM_REREGISTER = 1 << 5,
    SIM_GID_CHANGE = 1 << 6,
};

/* 'port' is a host's or router's port, or port 0 of a switch. */
struct sim_client *sim_open(struct sim *sim, fabric_port_id port);
/* A client that sends from, and receives on, a queue pair of its own instead of QP1. */
struct sim_client *sim_open_qp(struct sim *sim, fabric_port_id port, uint32_t qpn);
/* As when the process dies: agents, sends and issm all go. */
void sim_close(struct sim_client *client);

/* The agent's id, or a negative errno. */
int sim_register(struct sim_client *client, const struct sim_registration *registration);
/* These three return 0 or a negative errno. */
int sim_unregister(struct sim_client *client, int agent);
int sim_hold_issm(struct sim_client *client, bool hold);
int sim_send(struct sim_client *client, int agent, const struct sim_address *to, const void *mad,
             size_t length, unsigned timeout_ms, unsigned retries);

/* The oldest waiting message, for the caller to free(), or NULL. */
struct sim_message *sim_receive(struct sim_client *client);
/* The sim_port_event bits raised since the last call. */
unsigned sim_take_events(struct sim_client *client);
/* 'wake' is called when a message arrives or the port changes. It must only take note. */
void sim_on_wake(struct sim_client *client, void (*wake)(void *context), void *context);

/* ---- Faults ---- */

/* Each returns false, and does nothing, if there is no such cable or a port is taken. */
bool sim_unlink(struct sim *sim, fabric_port_id port);
bool sim_relink(struct sim *sim, fabric_port_id port);
bool sim_connect(struct sim *sim, fabric_port_id a, fabric_port_id b);
/* The link drops now and every 'period', 'count' times in all, and trains again each time. */
bool sim_flap(struct sim *sim, fabric_port_id port, unsigned count, cs_time period);

/* The node's links drop, and it comes back with no LID, key or table. */
void sim_reboot(struct sim *sim, fabric_node_id node);
/* Sets IsSMdisabled; on Omni-Path, restarts the link without MgmtAllowed. */
void sim_forbid_sm(struct sim *sim, fabric_port_id port);
/* Changes the NodeDescription, and raises trap 144 on each end port. */
void sim_describe(struct sim *sim, fabric_node_id node, const char *text);
/* A mute node forwards, but answers no SMP or PMA query, and sends no trap. */
void sim_mute(struct sim *sim, fabric_node_id node, bool mute);
/* The node's answers to SMPs take this much longer. */
void sim_slow(struct sim *sim, fabric_node_id node, cs_time latency);

#define SIM_ANY_MODIFIER UINT32_MAX
/* The next 'count' such Sets get status 0x001c and change nothing. One choice for each node. */
void sim_refuse_set(struct sim *sim, fabric_node_id node, uint16_t attribute, uint32_t modifier,
                    unsigned count);
/* The port's node raises trap 'number' afresh 'count' times, 'period' apart. */
void sim_trap_storm(struct sim *sim, fabric_port_id port, uint16_t number, unsigned count,
                    cs_time period);
/* Adds to a PortCounters field, named as perfquery names it. False for an unknown name. */
bool sim_add_errors(struct sim *sim, fabric_port_id port, const char *counter, uint32_t amount);

/* As when another tool clears them all. */
void sim_reset_counters(struct sim *sim, fabric_port_id port);
/* From now on the port's counters say that it sends, and waits for credit, for these percentages of
 * the time. False if it has no cable, or they exceed 100. */
bool sim_load(struct sim *sim, fabric_port_id port, unsigned sending, unsigned waiting);

/* Which counters have 64 bits. On Omni-Path all do, unless there is no agent. */
enum sim_pma {
    SIM_PMA_WIDE,
    SIM_PMA_WIDE_DATA,
    SIM_PMA_NARROW,
    SIM_PMA_NONE,
};
void sim_limit_pma(struct sim *sim, fabric_node_id node, enum sim_pma pma);

/* These three damage the cable until it is pulled, and return false if there is none. The first two
 * make the link train again. Speed is InfiniBand's alone, and quality (1 to 5) Omni-Path's. */
bool sim_narrow(struct sim *sim, fabric_port_id port, unsigned lanes);
bool sim_throttle(struct sim *sim, fabric_port_id port, enum fabric_speed speed);
bool sim_degrade(struct sim *sim, fabric_port_id port, unsigned quality);
/* Sets MTUCap, and makes the link train again. False unless 'bytes' is an MTU of 256 to 4096. */
bool sim_cap_mtu(struct sim *sim, fabric_port_id port, unsigned bytes);
/* The host reboots as an adapter under Linux's qib driver. False if it is no InfiniBand host. */
bool sim_make_qib(struct sim *sim, fabric_node_id node);
/* The node reboots, and comes back with the GUIDs of 'original'. */
void sim_clone(struct sim *sim, fabric_node_id node, fabric_node_id original);

/* What another subnet manager may have left on. Omni-Path has only the first. */
enum sim_adaptive_mode {
    SIM_ADAPTIVE_ROUTING = 1 << 0,
    SIM_SHIELD = 1 << 1,
    SIM_HASHED_FORWARDING = 1 << 2,
    SIM_PRIVATE_LFTS = 1 << 3,
};
/* Adds these modes, or ends all for 0. False unless the node is a switch that has them. */
bool sim_leave_adaptive(struct sim *sim, fabric_node_id node, unsigned modes);
unsigned sim_adaptive_modes(const struct sim *sim, fabric_node_id node);

enum {
    SIM_MOST_VIRTUAL_PORTS = 255,
    SIM_MOST_PLANES = 4,
};
/* So many are Active beside the port's own, until its link drops. False unless the port is Active,
 * and is that of a Mellanox adapter for EDR or faster. */
bool sim_leave_virtual_ports(struct sim *sim, fabric_port_id port, unsigned count);
/* The node says that it has so many planes. False unless it is Mellanox's. */
bool sim_give_planes(struct sim *sim, fabric_node_id node, unsigned planes);

/* 'tap' sees each MAD as it is sent, by a client or a node, and returns false to lose it. */
typedef bool sim_tap_fn(void *context, fabric_port_id from, const uint8_t *mad, size_t length);
void sim_tap(struct sim *sim, sim_tap_fn *tap, void *context);

/* ---- State, to read or to plant. Writing here checks no rule and raises no event. ---- */

/* 64 bytes each, as on InfiniBand's wire: use ib_get() and ib_put(). Capacities can be planted too.
 * On Omni-Path these hold only the addresses, keys, states, tops and table sizes. */
uint8_t *sim_port_info(struct sim *sim, fabric_port_id port);
uint8_t *sim_switch_info(struct sim *sim, fabric_node_id node);
uint16_t *sim_pkeys(struct sim *sim, fabric_port_id port, size_t *count);
/* The exit port for each LID up to FABRIC_MAX_UNICAST_LID, whatever LinearFDBTop is. */
uint8_t *sim_lft(struct sim *sim, fabric_node_id node);
/* Whether the switch copies packets for 'mlid' to its port 'number'. */
bool sim_mft_forwards(struct sim *sim, fabric_node_id node, uint16_t mlid, unsigned number);
/* Whether 'guid' is the end port's own or one of its aliases. */
bool sim_has_guid(const struct sim *sim, fabric_port_id port, uint64_t guid);

/* InfiniBand only. The lane of packets that leave by 'out' and came in by port number 'in'; on a
 * host, 'in' is 0. */
unsigned sim_sl2vl_lane(const struct sim *sim, fabric_port_id out, unsigned in, unsigned sl);
/* InfiniBand only. Four blocks of 64 bytes, as on the wire: two of the low table, two of the high.
 */
uint8_t *sim_vl_arbitration(struct sim *sim, fabric_port_id port);

enum {
    SIM_COUNTED_ATTRIBUTES = 0x40
};

/* SMPs are counted as clients send them, resends included, whether or not they arrive. */
struct sim_counts {
    uint64_t gets;
    uint64_t sets;
    uint64_t sets_of[SIM_COUNTED_ATTRIBUTES]; /* by attribute id */
    uint64_t refused;                         /* answered with an error status */
    uint64_t traps;
    uint64_t traps_repressed;
    uint64_t link_resets; /* links that a Set took down */
    uint64_t lid_changes; /* Sets that gave an Active port another LID */
    uint64_t reregistrations;
    uint64_t host_drains; /* Sets for which an Active HFI stopped all its data */
    uint64_t drops[SIM_DROP_COUNT];
    uint64_t hosts_joined; /* modelled hosts that have all their groups now */
    cs_time first_smp;
    cs_time first_remote_smp; /* that left its port */
    cs_time last_unlink;
    cs_time first_repair; /* since then: a Set rid an LFT block of that link; 0 until one has */
    cs_time last_set;
    cs_time last_mft_set;
    cs_time last_join; /* when a modelled host last got an answer to one */
};

const struct sim_counts *sim_counts(const struct sim *sim);
/* One of the latest drops, 0 being the newest; NULL past the oldest that is kept. */
const struct sim_dropped *sim_dropped(const struct sim *sim, size_t age);

/* ---- The verdict ---- */

/* From now on every host acts as Linux with IPoIB does: it joins groups and asks for paths. */
void sim_start_hosts(struct sim *sim);

/* Hosts ask the SA for the paths of 'pairs' pairs, or of all pairs if the answers use several SLs.
 * Run the fabric and its subnet manager until sim_survey_done(), then judge. */
void sim_survey(struct sim *sim, uint64_t pairs);
bool sim_survey_done(const struct sim *sim);

enum sim_judge_flag {
    /* Routes between every host and every switch's own LID must work, and join the credit graph. */
    SIM_JUDGE_SWITCH_LIDS = 1 << 0,
};

/* Judges each subnet that has a subnet manager, or the largest if none has. Mute nodes, nodes with
 * duplicate GUIDs, and whatever lies only behind them are left out. Takes no virtual time. */
void sim_judge(struct sim *sim, unsigned flags, struct sim_verdict *verdict);
/* What has been held against that rule so far. */
const struct sim_finding *sim_rule_finding(const struct sim *sim, enum sim_rule rule);
/* Forgets the rules broken so far, and the paths that the SA has given. */
void sim_forgive(struct sim *sim);

#endif
