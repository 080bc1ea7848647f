/* fabric/fabric.h - the model of a fabric: nodes, their ports, and the links between them.
 * Nodes and ports live in two flat arrays and name each other by index, so a copy is cheap and
 * side tables are plain arrays. Adding a node moves both arrays: hold indexes across that. */
#ifndef FM_FABRIC_FABRIC_H
#define FM_FABRIC_FABRIC_H

#include "cs/map.h"
#include "fabric/attributes.h"
#include "fabric/lft.h"
#include "fabric/name_map.h"
#include "fabric/table.h"

#include <stddef.h>

typedef uint32_t fabric_node_id;
typedef uint32_t fabric_port_id;

#define FABRIC_NONE CS_MAP_NONE

/* See fabric/blocks.h. */
enum fabric_table_kind {
    FABRIC_PORT_IMAGES,
    FABRIC_FORWARDING_IMAGES, /* ARInfo and PrivateLFTInfo, where they show something on */
    FABRIC_SWITCH_IMAGE,
    FABRIC_LANE_MAPS,
    FABRIC_ARBITRATION,
    FABRIC_MFT,
    FABRIC_ALIASES,
    FABRIC_CHANNELS,
    FABRIC_BUFFERS,
    FABRIC_TABLE_KINDS,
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

struct fabric_node {
    struct fabric_node_info info;
    fabric_port_id first_port;                     /* port 0; on a host that slot is unused */
    char description[FABRIC_DESCRIPTION_SIZE + 1]; /* already safe to print */
    bool silent;   /* did not answer; what is here comes from an earlier sweep */
    bool doubtful; /* it may have changed with no sign, so the next sweep reads it again */
    uint8_t lanes; /* for which its lane maps and arbitration are all right; 0 if they are not */
    struct fabric_table *tables[FABRIC_TABLE_KINDS];
    struct fabric_vendor_info vendor;
    uint32_t read_after; /* the epoch after which its description was last asked for */

    /* Switches only. */
    struct fabric_switch_info switch_info;
    bool table_stuck; /* the last attempt to write its table failed */
    uint8_t rewrite;  /* enum fabric_rewrite */
    bool refuses_mft_top;
    struct fabric_lft *lft; /* NULL if unknown */
    fabric_port_id via;     /* the neighbour's port by which directed routes arrive */
};

struct fabric_port {
    uint64_t guid; /* end ports only */
    fabric_node_id node;
    fabric_port_id peer; /* the other end of the cable, or FABRIC_NONE */
    uint8_t number;
    uint8_t unseen;    /* enum fabric_unseen */
    bool lost_unseen;  /* it is not live, and may have led to an unseen switch */
    bool unrouted;     /* the link is there, but routes keep off it */
    bool avoided;      /* routes use its link only where there is no other way */
    bool barred;       /* its link is not made Active */
    uint16_t concerns; /* a bit for each kind; see fabric/concerns.h */
    bool configured;   /* its settings were written or found right since its link came up */
    bool registered;   /* its clients have had cause to register with this master's SA */
    bool inherited;    /* its link was up before this master had sight of it, and has stayed up */
    bool outdated;     /* and it was served by a master whose state this one lacks */
    bool pkeys_known;
    bool pkeys_settled; /* it and its switch port hold all that the config gives it */
    bool virtual_ports_known;
    uint16_t virtual_ports; /* at least so many are Active, beside the port's own */
    uint16_t pkey_count;
    uint32_t first_pkey;
    uint32_t epoch; /* differs after each time that its link was found not Active */
    struct fabric_port_info info;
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
    struct fabric_node *nodes;
    struct fabric_port *ports;
    uint32_t node_count;
    uint32_t port_count;
    fabric_port_id local_port;       /* the end port from which the fabric is seen */
    struct fabric_manager *managers; /* freed with the fabric */
    size_t manager_count;
    struct fabric_concern *concerns;
    size_t concern_count;
    bool has_unseen_switches;

    /* The rest is private to fabric/. */
    size_t concern_capacity;
    size_t node_capacity;
    size_t port_capacity;
    struct cs_map nodes_by_guid;
    struct cs_map ports_by_guid;
    struct cs_map nodes_by_name;      /* see fabric_index_names() */
    struct fabric_name_map *name_map; /* see fabric_use_name_map() */
    fabric_port_id *ports_by_lid;
    fabric_lid top_lid;
    uint16_t *pkeys;
    size_t pkey_count;
    size_t pkey_capacity;
};

#define FABRIC_EACH_NODE(id, fabric) \
    for (fabric_node_id id = 0; (id) < (fabric)->node_count; (id)++)
#define FABRIC_EACH_PORT(id, fabric) \
    for (fabric_port_id id = 0; (id) < (fabric)->port_count; (id)++)
/* The ports of one node that can take a cable, so not port 0. */
#define FABRIC_EACH_PORT_OF(id, node)                \
    for (fabric_port_id id = (node)->first_port + 1; \
         (id) <= (node)->first_port + (node)->info.port_count; (id)++)

struct fabric *fabric_create(void);
struct fabric *fabric_copy(const struct fabric *fabric);
/* Takes over 'fabric', and returns it or a copy that nobody else holds. */
struct fabric *fabric_own(struct fabric *fabric);
/* A fabric must not change once it is shared. Both accept NULL. */
struct fabric *fabric_share(struct fabric *fabric);
void fabric_release(struct fabric *fabric);

/* Makes room for as much as 'like' holds. */
void fabric_reserve(struct fabric *fabric, const struct fabric *like);
/* If the GUID is already there, lookups keep finding the first node that had it. */
fabric_node_id fabric_add_node(struct fabric *fabric, const struct fabric_node_info *info);
/* Takes untrusted bytes, with or without a NUL. */
void fabric_describe(struct fabric_node *node, const char *raw, size_t length);
void fabric_set_port_guid(struct fabric *fabric, fabric_port_id port, uint64_t guid);
void fabric_link(struct fabric *fabric, fabric_port_id a, fabric_port_id b);
void fabric_unlink(struct fabric *fabric, fabric_port_id port);
/* Gives the port a zeroed P_Key table of 'count' entries. */
void fabric_size_pkeys(struct fabric *fabric, fabric_port_id port, uint16_t count);
/* Builds the index behind fabric_find_lid(). Call it after the ports' LIDs have changed. */
void fabric_index_lids(struct fabric *fabric);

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
uint16_t *fabric_pkeys(const struct fabric *fabric, fabric_port_id port);

static inline struct fabric_node *fabric_node_of(const struct fabric *fabric, fabric_port_id port)
{
    return &fabric->nodes[fabric->ports[port].node];
}

static inline bool fabric_is_switch(const struct fabric_node *node)
{
    return node->info.type == FABRIC_SWITCH;
}

/* Whether the switch holds a table that cannot be written just now. */
static inline bool fabric_table_is_frozen(const struct fabric_node *node)
{
    return (node->silent || node->table_stuck) && node->lft;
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
    return fabric_is_switch(fabric_node_of(fabric, port));
}

/* Whether the port takes a LID: port 0 of a switch, or a host's or router's port in the subnet. */
bool fabric_is_end_port(const struct fabric *fabric, fabric_port_id port);
/* The port itself, or port 0 for any port of a switch. */
fabric_port_id fabric_end_port_of(const struct fabric *fabric, fabric_port_id port);
/* Whether the port's cable joins two different switches. */
bool fabric_is_trunk(const struct fabric *fabric, fabric_port_id port);
/* The host's or router's port at the other end of the cable, or FABRIC_NONE. */
fabric_port_id fabric_host_on(const struct fabric *fabric, fabric_port_id port);
/* The operational VLs. For a port that does not tell, the other end's, or else its capacity. */
unsigned fabric_port_vls(const struct fabric *fabric, fabric_port_id id);

/* These two are for a port with a cable. The link's state is the lower of its ends'. */
fabric_node_id fabric_neighbour(const struct fabric *fabric, fabric_port_id port);
enum fabric_port_state fabric_link_state(const struct fabric *fabric, fabric_port_id port);

#endif
