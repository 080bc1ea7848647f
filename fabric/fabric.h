/* fabric/fabric.h - the model of a fabric: nodes, their ports and links, and the endpoints on them.
 *
 * Ids are stable. A node that leaves keeps its ids, which are skipped until it returns, so a model
 * and its snapshots can be compared id by id, and side tables are plain arrays.
 *
 * Three kinds of state are kept apart. Plain fields hold what was seen on the fabric, 'wanted' what
 * the SM has planned, and 'confirmed' what a reply has shown to be in force. */
#ifndef FM_FABRIC_FABRIC_H
#define FM_FABRIC_FABRIC_H

#include "fabric/attributes.h"
#include "fabric/lft.h"
#include "fabric/name_map.h"
#include "fabric/pages.h"
#include "fabric/table.h"

#include <assert.h>
#include <stddef.h>

typedef uint32_t fabric_node_id;
typedef uint32_t fabric_port_id;
typedef uint32_t fabric_endpoint_id;

#define FABRIC_NONE CS_MAP_NONE

/* See fabric/blocks.h. */
enum fabric_table_kind {
    FABRIC_PORT_IMAGES,
    FABRIC_FORWARDING_IMAGES, /* ARInfo and PrivateLFTInfo, where they show something on */
    FABRIC_SWITCH_IMAGE,
    FABRIC_SL2VL,
    FABRIC_VL_ARB,
    FABRIC_MFT,
    FABRIC_MFT_BOUNDS, /* for a block whose Set is not confirmed: its old and new ports together */
    FABRIC_ALIASES,
    FABRIC_CHANNELS,
    FABRIC_BUFFERS,
    FABRIC_TABLE_KINDS,
};

/* In a node's 'failed_tables', beside a bit for each kind. */
enum {
    FABRIC_FAILED_LFT = 1 << FABRIC_TABLE_KINDS
};

/* For a switch whose LFT may not be what it forwards by. */
enum fabric_rewrite {
    FABRIC_NO_REWRITE,
    FABRIC_REWRITE_DUE, /* every block is to be written, even one that seems right */
    FABRIC_REWRITTEN,   /* and not read back since */
};

/* For a live port of a switch: what forwards beyond it, if that has not answered and is not known.
 */
enum fabric_unseen {
    FABRIC_SEEN,
    FABRIC_UNSEEN_HOST,   /* the tables lead only one port's LIDs there */
    FABRIC_UNSEEN_SWITCH, /* packets may come back from there by any other such port */
};

/* PortInfo's PartitionEnforcementInbound and Outbound. */
enum fabric_enforcement {
    FABRIC_ENFORCEMENT_AS_IS,
    FABRIC_ENFORCEMENT_OFF,
    FABRIC_ENFORCEMENT_ON,
};

struct fabric_node {
    /* These come first, so that each hop of a trace reads one cache line. */
    struct fabric_lft *lft; /* NULL if unknown, or for no switch */
    struct fabric_node_info info;
    fabric_port_id first_port; /* port 0; on a host that slot is unused */
    bool silent;               /* did not answer; what is here comes from an earlier sweep */
    bool doubtful; /* it may have changed with no sign, so the next sweep reads it again */

    char description[FABRIC_DESCRIPTION_SIZE + 1]; /* already safe to print */
    uint32_t read_in; /* the epoch in which its NodeDescription was last asked for */
    struct fabric_vendor_info vendor;
    struct fabric_table *tables[FABRIC_TABLE_KINDS];
    uint16_t failed_tables; /* those for which a request has failed in the sweep under way */

    /* Switches only. */
    bool lft_stuck; /* the last attempt to write its LFT failed */
    bool refuses_mft_top;
    struct fabric_switch_info switch_info;
    fabric_port_id via; /* the neighbour's port by which directed routes arrive */

    struct {
        uint8_t rewrite; /* enum fabric_rewrite */
        bool held; /* its tables cannot be relied on, so this sweep leaves its new links in Init */
        bool answers_all; /* its M_Key is not to guard Gets for now */
        bool revisit;     /* the next sweep is to plan for it again, even if nothing changes */
    } wanted;
    struct {
        uint8_t lanes; /* for which its SL2VL and VLArb tables are all right; 0 if they are not */
        bool cleared_state_change; /* this sweep has cleared its PortStateChange */
    } confirmed;
};

struct fabric_port {
    uint64_t guid; /* end ports only */
    fabric_node_id node;
    fabric_port_id peer;         /* the other end of the cable, or FABRIC_NONE */
    fabric_endpoint_id endpoint; /* end ports only; otherwise FABRIC_NONE */
    uint32_t epoch;              /* differs after each time that its link was found not Active */
    uint8_t number;
    uint8_t unseen;                       /* enum fabric_unseen */
    uint16_t concerns;                    /* a bit for each kind; see fabric/concerns.h */
    bool on_switch : 1, faces_switch : 1; /* these two save a look at the nodes */
    bool read : 1;         /* 'info' is from a reply that still holds, so the port can be written */
    bool found_active : 1; /* as the sweep found it; for a switch's port 0, any of its ports */
    bool stale : 1;        /* PortStateChange was cleared after it was last read */
    bool dropped : 1;      /* its link went down during the sweep under way */
    bool peer_unknown : 1; /* a request across its cable, from either end, got no answer */
    bool lost_unseen : 1;  /* it is not live, and may have led to an unseen switch */
    bool inherited : 1; /* its link was up before this master had sight of it, and has stayed up */
    bool outdated : 1;  /* and it was served by a master whose state this one lacks */
    bool virtual_ports_known : 1;
    uint16_t virtual_ports; /* at least so many are Active, beside the port's own */

    struct {
        bool unrouted : 1;    /* routes keep off its link */
        bool avoided : 1;     /* routes use its link only where there is no other way */
        bool barred : 1;      /* its link is not made Active */
        bool turned_away : 1; /* the node behind it has a false GUID, and is not in the model */
        bool to_bounce : 1;   /* on a person's order */
        bool to_retrain : 1;  /* the ends of its live link disagree on the MTU or the VLs */

        /* These hold for the sweep under way. */
        bool held : 1;        /* something is wrong with it, so its link stays in Init */
        bool timers_wait : 1; /* they are all that differs, so they go with the Set that arms it */
        bool admits_sl : 1;   /* it is live, and its channel map lacks an SL that is in use */
        uint8_t enforcement;  /* enum fabric_enforcement */
    } wanted;
    struct {
        bool settings : 1;   /* PortInfo was written or found right since its link came up */
        bool registered : 1; /* its clients have had cause to register with this master's SA */
    } confirmed;

    struct fabric_table *filter; /* the P_Keys that a switch's external port enforces */
    struct fabric_port_info info;
};

static_assert(sizeof(struct fabric_port) <= 128, "ports are most of a model and its snapshots");

/* A block of LIDs; 'count' is 0 for none. */
struct fabric_lids {
    fabric_lid first;
    uint32_t count;
};

/* What packets are addressed to. A port has a link; an endpoint sits on a port, and has a GUID,
 * LIDs and P_Keys. See fabric_role_of() for what it does. */
struct fabric_endpoint {
    uint64_t guid;
    fabric_port_id port;        /* FABRIC_NONE while it is away */
    struct fabric_table *pkeys; /* see fabric_pkeys() */

    struct {
        struct fabric_lids lids;
        bool lids_are_new; /* nobody used or leased them before the last sweep */
    } wanted;
    struct {
        bool pkeys; /* it and its switch port hold all that the policy gives it */
    } confirmed;
};

enum fabric_role {
    FABRIC_COMPUTER,
    FABRIC_SWITCH_AGENT,     /* a switch's port 0 */
    FABRIC_AGGREGATION_NODE, /* SHARP's: part of a switch, although it looks like an adapter */
    FABRIC_BUILT_IN_GATEWAY, /* the router inside an XDR switch, or a switch's way to Ethernet */
};

/* A subnet manager that answered, with its state as SMInfo codes it. */
struct fabric_manager {
    uint64_t guid;
    uint32_t act_count;
    uint8_t priority;
    uint8_t state;
};

struct fabric {
    atomic_uint references;
    uint32_t node_count; /* these three count the ids, with those of what is away */
    uint32_t port_count;
    uint32_t endpoint_count;
    uint32_t epoch;                  /* counts the sweeps that have read the fabric */
    fabric_port_id local_port;       /* the end port from which the fabric is seen */
    struct fabric_manager *managers; /* freed with the fabric */
    size_t manager_count;
    const struct fabric_concern *concerns;
    size_t concern_count;
    fabric_port_id
        *marked; /* the ports that have a concern or are avoided; see fabric_mark_port() */
    size_t marked_count;
    bool has_unseen_switches;

    /* The rest is private to fabric/. */
    size_t marked_capacity;
    struct fabric_table *concern_table; /* which holds 'concerns', a block for each */
    struct fabric_pages nodes, ports, endpoints;
    struct fabric_index *nodes_by_guid, *endpoints_by_guid;
    struct fabric_index *nodes_by_name; /* see fabric_index_names() */
    struct fabric_name_map *name_map;   /* see fabric_use_name_map() */
    struct fabric_table *ports_by_lid;  /* its only block has an id for each LID */
    fabric_lid top_lid;
    bool has_shared_lids; /* two ports hold the same one */
};

#define FABRIC_EACH_NODE(id, fabric)                                                   \
    for (fabric_node_id id = fabric_next_node(fabric, 0); (id) < (fabric)->node_count; \
         (id) = fabric_next_node(fabric, (id) + 1))
/* The ports of a node that is away are among these. They have no link, GUID or state. */
#define FABRIC_EACH_PORT(id, fabric) \
    for (fabric_port_id id = 0; (id) < (fabric)->port_count; (id)++)
/* The ports of one node that can take a cable, so not port 0. */
#define FABRIC_EACH_PORT_OF(id, node) FABRIC_EACH_PORT_FROM(id, node, 1)
/* The same with port 0. */
#define FABRIC_EACH_SLOT_OF(id, node) FABRIC_EACH_PORT_FROM(id, node, 0)
#define FABRIC_EACH_PORT_FROM(id, node, number)                                   \
    for (fabric_port_id id = (node)->first_port + (number),                       \
                        last_##id = (node)->first_port + (node)->info.port_count; \
         (id) <= last_##id; (id)++)
/* The port of each endpoint. */
#define FABRIC_EACH_END_PORT(id, fabric)   \
    for (fabric_port_id id, next_##id = 0; \
         ((id) = fabric_next_end_port(fabric, &next_##id)) != FABRIC_NONE;)

struct fabric *fabric_create(void);
struct fabric *fabric_copy(const struct fabric *fabric);
/* A copy that must not change. It shares with the last one all that was not edited since. */
struct fabric *fabric_snapshot(struct fabric *fabric);
/* Lets the next snapshots have the edited pages themselves, so that the copy can wait until older
 * snapshots are gone. fabric_reclaim() makes it. Until then, any edit may move other items, so no
 * pointer to one must be held across an edit, nor across fabric_reclaim(). */
void fabric_lend(struct fabric *fabric);
void fabric_reclaim(struct fabric *fabric);
/* Takes a model that is not shared back to one of its snapshots, for the cost of what differs. */
void fabric_restore(struct fabric *fabric, const struct fabric *snapshot);
/* A fabric must not change once it is shared. Both accept NULL. */
struct fabric *fabric_share(struct fabric *fabric);
void fabric_release(struct fabric *fabric);

/* A copy without the ids of what is away. The rest gets new ids. */
struct fabric *fabric_compact(const struct fabric *old);

/* A node that was removed gets its ids back. If the GUID is already there, lookups keep finding the
 * first node that had it. */
fabric_node_id fabric_add_node(struct fabric *fabric, const struct fabric_node_info *info);
void fabric_remove_node(struct fabric *fabric, fabric_node_id id);
/* Forgets its link, its endpoint and all that was known of it. */
void fabric_clear_port(struct fabric *fabric, fabric_port_id id);
/* Forgets those that an SM writes, but for the LFT and the P_Keys. */
void fabric_forget_tables(struct fabric_node *node);
/* Sets 'found_active' for the node's ports, by their states. */
void fabric_note_live_ports(struct fabric *fabric, fabric_node_id id);
/* Takes untrusted bytes, with or without a NUL. */
void fabric_describe(struct fabric_node *node, const char *raw, size_t length);
/* The same for a whole NodeDescription, in a model whose names may be indexed. */
void fabric_rename(struct fabric *fabric, fabric_node_id id, const char *raw);
void fabric_remove_endpoint(struct fabric *fabric, fabric_port_id port);
/* Puts an endpoint on the port. */
void fabric_set_port_guid(struct fabric *fabric, fabric_port_id id, uint64_t guid);
void fabric_link(struct fabric *fabric, fabric_port_id a, fabric_port_id b);
void fabric_unlink(struct fabric *fabric, fabric_port_id port);
/* At both ends of the port's cable. */
void fabric_set_unrouted(struct fabric *fabric, fabric_port_id port, bool unrouted);
/* For a port that is about to get a concern, or to be avoided. */
struct fabric_port *fabric_mark_port(struct fabric *fabric, fabric_port_id id);
/* Builds the index behind fabric_find_lid(). Call it after the ports' LIDs have changed. */
void fabric_index_lids(struct fabric *fabric);
/* The same, from that of an earlier snapshot, for the cost of what differs. It may be NULL. */
void fabric_update_lids(struct fabric *fabric, const struct fabric *before);

/* Each returns FABRIC_NONE if there is no such thing. */
fabric_node_id fabric_find_node(const struct fabric *fabric, uint64_t node_guid);
fabric_port_id fabric_find_port(const struct fabric *fabric, uint64_t port_guid);
fabric_port_id fabric_find_lid(const struct fabric *fabric, fabric_lid lid);
fabric_port_id fabric_port_at(const struct fabric *fabric, fabric_node_id node, unsigned number);
/* The same port in another model of the fabric, which may be NULL. */
fabric_port_id fabric_counterpart(const struct fabric *fabric, fabric_port_id port,
                                  const struct fabric *other);

/* The highest LID that fabric_find_lid() knows. */
fabric_lid fabric_top_lid(const struct fabric *fabric);

/* The P_Key table of an end port's endpoint, or of a switch's external port. NULL, and of size 0,
 * while it is not known. */
const uint16_t *fabric_pkeys(const struct fabric *fabric, fabric_port_id port);
unsigned fabric_pkey_count(const struct fabric *fabric, fabric_port_id port);
/* Takes over 'table', whose only block is the keys. NULL forgets them. */
void fabric_set_pkeys(struct fabric *fabric, fabric_port_id port, struct fabric_table *table);

static inline const struct fabric_node *fabric_node(const struct fabric *fabric, fabric_node_id id)
{
    return fabric_item(&fabric->nodes, id, sizeof(struct fabric_node));
}

static inline const struct fabric_port *fabric_port(const struct fabric *fabric, fabric_port_id id)
{
    return fabric_item(&fabric->ports, id, sizeof(struct fabric_port));
}

static inline const struct fabric_endpoint *fabric_endpoint(const struct fabric *fabric,
                                                            fabric_endpoint_id id)
{
    return fabric_item(&fabric->endpoints, id, sizeof(struct fabric_endpoint));
}

/* The result of each edit may be written to until the next snapshot. */
static inline struct fabric_node *fabric_edit_node(struct fabric *fabric, fabric_node_id id)
{
    return fabric_edit_item(&fabric->nodes, id, sizeof(struct fabric_node));
}

static inline struct fabric_port *fabric_edit_port(struct fabric *fabric, fabric_port_id id)
{
    return fabric_edit_item(&fabric->ports, id, sizeof(struct fabric_port));
}

static inline fabric_port_id fabric_peer(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, port)->peer;
}

/* The base LID that an end port holds. */
static inline fabric_lid fabric_lid_of(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, port)->info.settings.lid;
}

static inline struct fabric_node *fabric_edit_node_of(struct fabric *fabric, fabric_port_id port)
{
    return fabric_edit_node(fabric, fabric_port(fabric, port)->node);
}

/* These two are for an end port. */
static inline const struct fabric_endpoint *fabric_endpoint_on(const struct fabric *fabric,
                                                               fabric_port_id port)
{
    return fabric_endpoint(fabric, fabric_port(fabric, port)->endpoint);
}

static inline struct fabric_endpoint *fabric_edit_endpoint_on(struct fabric *fabric,
                                                              fabric_port_id port)
{
    return fabric_edit_item(&fabric->endpoints, fabric_port(fabric, port)->endpoint,
                            sizeof(struct fabric_endpoint));
}

static inline bool fabric_is_away(const struct fabric_node *node)
{
    return !node->info.type;
}

static inline fabric_node_id fabric_next_node(const struct fabric *fabric, fabric_node_id id)
{
    while (id < fabric->node_count && fabric_is_away(fabric_node(fabric, id)))
        id++;
    return id;
}

static inline fabric_port_id fabric_next_end_port(const struct fabric *fabric,
                                                  fabric_endpoint_id *next)
{
    fabric_port_id port = FABRIC_NONE;

    while (port == FABRIC_NONE && *next < fabric->endpoint_count)
        port = fabric_endpoint(fabric, (*next)++)->port;
    return port;
}

static inline const struct fabric_node *fabric_node_of(const struct fabric *fabric,
                                                       fabric_port_id port)
{
    return fabric_node(fabric, fabric_port(fabric, port)->node);
}

static inline bool fabric_is_switch(const struct fabric_node *node)
{
    return node->info.type == FABRIC_SWITCH;
}

static inline bool fabric_is_answering_switch(const struct fabric_node *node)
{
    return fabric_is_switch(node) && !node->silent;
}

/* Whether the last sweep took the node as it was, without asking it. */
static inline bool fabric_was_trusted(const struct fabric *fabric, const struct fabric_node *node)
{
    return !node->silent && node->read_in != fabric->epoch;
}

/* Whether the switch holds a table that cannot be written just now. */
static inline bool fabric_lft_is_frozen(const struct fabric_node *node)
{
    return (node->silent || node->lft_stuck) && node->lft;
}

/* Whether it is a switch whose table can neither be read nor recalled. */
static inline bool fabric_is_opaque(const struct fabric_node *node)
{
    return fabric_is_switch(node) && node->silent && !node->lft;
}

static inline bool fabric_is_switch_in_sight(const struct fabric_node *node)
{
    return fabric_is_switch(node) && !fabric_is_opaque(node);
}

/* Whether packets may leave the switch by other ports than its LFT names. */
static inline bool fabric_may_route_itself(const struct fabric_node *node)
{
    return node->vendor.forwarding || node->switch_info.reroutes_itself;
}

/* Whether it is known to forward by something else, so that reading its LFT tells nothing. */
static inline bool fabric_hides_lft(const struct fabric_node *node)
{
    return node->vendor.forwarding & ~FABRIC_FORWARDING_UNREAD;
}

/* Whether it is a switch of a make that has adaptive routing, but announces nothing. */
static inline bool fabric_hides_forwarding(const struct fabric_node *node)
{
    return fabric_is_switch(node) && node->vendor.answer > FABRIC_ANSWERED;
}

static inline bool fabric_on_switch(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_port(fabric, port)->on_switch;
}

/* Whether the port takes a LID: port 0 of a switch, or a host's or router's port in the subnet. */
bool fabric_is_end_port(const struct fabric *fabric, fabric_port_id port);
/* The port itself, or port 0 for any port of a switch. */
fabric_port_id fabric_end_port_of(const struct fabric *fabric, fabric_port_id port);
/* Whether the port's cable joins two different switches. */
bool fabric_is_trunk(const struct fabric *fabric, fabric_port_id port);
/* The host's or router's port at the other end of the cable, or FABRIC_NONE. */
fabric_port_id fabric_host_on(const struct fabric *fabric, fabric_port_id port);
/* The switch's port at the other end of the cable, or FABRIC_NONE. */
fabric_port_id fabric_switch_port_of(const struct fabric *fabric, fabric_port_id port);
/* Built-in nodes do not count. */
bool fabric_has_hosts(const struct fabric *fabric, const struct fabric_node *node);
/* Of the endpoints on the node's ports. A router with cables of its own carries computers' traffic,
 * and counts as one. */
enum fabric_role fabric_role_of(const struct fabric_node *node);
/* Whether the node is part of the switch that it is linked to. */
bool fabric_is_built_in(const struct fabric_node *node);
/* The same as fabric_host_on(), but FABRIC_NONE for a built-in node. */
fabric_port_id fabric_computer_on(const struct fabric *fabric, fabric_port_id port);
/* Whether any switch may be routing by itself. */
bool fabric_has_adaptive_routing(const struct fabric *fabric);
/* Whether the SM reaches the fabric by the port's link. */
bool fabric_is_own_link(const struct fabric *fabric, fabric_port_id port);
/* The operational VLs. For a port that does not tell, the other end's, or else its capacity. */
unsigned fabric_port_vls(const struct fabric *fabric, fabric_port_id id);

/* These two are for a port with a cable. The link's state is the lower of its ends'. */
fabric_node_id fabric_neighbour(const struct fabric *fabric, fabric_port_id port);
enum fabric_port_state fabric_link_state(const struct fabric *fabric, fabric_port_id port);

struct fabric_census {
    unsigned switches;
    unsigned hosts; /* ports in this subnet, so an adapter with two counts twice */
    unsigned routers;
    unsigned links;
    unsigned active_links;
};

/* All zero for NULL. */
struct fabric_census fabric_census(const struct fabric *fabric);
/* The same, from the census of an earlier snapshot, for the cost of what differs. */
struct fabric_census fabric_update_census(const struct fabric *fabric, const struct fabric *before,
                                          struct fabric_census earlier);

/* ---- snapshot_slot.c: where one thread puts the latest snapshot, for others to take ---- */

struct fabric_snapshot_slot;

struct fabric_snapshot_slot *fabric_snapshot_slot_create(void);
void fabric_snapshot_slot_destroy(struct fabric_snapshot_slot *slot);
/* Shares 'snapshot' in place of the last one. NULL empties the slot. */
void fabric_snapshot_slot_put(struct fabric_snapshot_slot *slot, struct fabric *snapshot);
/* The latest snapshot, for the caller to release, or NULL. */
struct fabric *fabric_snapshot_slot_get(struct fabric_snapshot_slot *slot);

#endif
