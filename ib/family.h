/* ib/family.h - how one fabric family puts subnet management on the wire.
 * The sweep and the election speak of nodes, ports and tables, and reach the bytes only here. */
#ifndef FM_IB_FAMILY_H
#define FM_IB_FAMILY_H

#include "fabric/attributes.h"
#include "fabric/blocks.h"
#include "ib/mad.h"

/* ---- Port counters, from a node's performance agent ---- */

enum ib_pma_ability {
    IB_PMA_NARROW = 1 << 0, /* some counters can be read only in short fields */
    IB_PMA_WIDE = 1 << 1,
    IB_PMA_WAITS = 1 << 2, /* among the short ones */
};

enum ib_pma_question {
    IB_PMA_CLASS_PORT_INFO,
    IB_PMA_READ_NARROW,
    IB_PMA_READ_WIDE,
    IB_PMA_CLEAR_NARROW,
};

struct ib_pma_query {
    enum ib_pma_question question;
    uint8_t port;
    unsigned abilities;
    unsigned counters; /* those to clear */
};

struct ib_pma {
    /* Writes the request into 'mad', which holds IB_MAD_MAX bytes, and returns its length. */
    size_t (*frame)(uint8_t *mad, const struct ib_pma_query *query, uint32_t tid);
    /* These two take a reply with a good status. The second adds to 'reading'; it is false if the
     * reply is short or about another port. */
    unsigned (*read_capabilities)(const struct ib_mad *reply);
    bool (*read_counters)(const struct ib_mad *reply, const struct ib_pma_query *query,
                          struct fabric_reading *reading);
};

extern const struct ib_pma ib_infiniband_pma;

/* Takes a 64-bit counter in place of a short one. 'unit' is the bytes of one count of data. */
void ib_pma_take_wide(struct fabric_reading *reading, enum fabric_counter counter, uint64_t value,
                      unsigned unit);

/* ---- Subnet management ---- */

/* An SL2VL table's block is its input port, or IB_ALL_INPUTS for all of a switch's. An MFT's block
 * is its number times IB_MFT_POSITIONS, plus the position. */
enum {
    IB_ALL_INPUTS = 0x100,
    IB_MFT_POSITIONS = FABRIC_MFT_POSITIONS,
};

/* In place of an attribute's id, for what InfiniBand lacks. The family picks the real one. */
enum {
    IB_ATTR_PORT_STATE = 0xff00, /* a port's states alone */
    IB_ATTR_CHANNEL_MAP,
    IB_ATTR_BUFFERS,
};

/* As the block of a Get of PortInfo: the port is to refuse to be armed if its link restarts from
 * now on, since it then loses what it was given. */
enum {
    IB_BEGIN_CONFIGURING = 1
};

/* A directed-route request, apart from its data. */
struct ib_smp {
    uint8_t method;
    uint16_t attribute;
    struct fabric_route route;
    fabric_lid lid; /* InfiniBand only: unless it is 0, the SMP is routed by it */
    uint8_t port;
    uint32_t block;           /* of a table; for SMInfo, the control */
    bool has_extended_speeds; /* the port is known to have them */
    uint64_t m_key;
};

enum {
    IB_MOST_IN_BATCH = 128
};

/* Requests that have one method, route and M_Key. */
struct ib_batch {
    size_t count;
    struct ib_smp smps[IB_MOST_IN_BATCH];
    uint16_t offsets[IB_MOST_IN_BATCH]; /* of each one's data, in the request and in the reply */
};

struct ib_node_reply {
    struct fabric_node_info info;
    uint64_t port_guid;
    uint8_t arrival_port;
};

enum ib_physical_state {
    IB_PHYSICAL_AS_IS = 0,
    IB_PHYSICAL_POLLING = 2,
    IB_PHYSICAL_DISABLED = 3,
};

/* What a PortInfo Set changes. Everything else is written back as it was read. */
struct ib_port_change {
    const struct fabric_port_settings *address; /* takes the end-port settings from here */
    const struct fabric_port_settings *link;    /* and the link's from here; NULL for neither */
    enum ib_physical_state physical;
    enum fabric_port_state state;
    bool reregister;
    /* Only where each VL has its own MTU: the VLs that get the link's MTU. In Init, that of the
     * others is cleared. */
    uint16_t open_vls;
};

enum ib_sm_state {
    IB_SM_NOT_ACTIVE = 0,
    IB_SM_DISCOVERING = 1,
    IB_SM_STANDBY = 2,
    IB_SM_MASTER = 3,
};

enum ib_sm_control {
    IB_SM_HANDOVER = 1,
    IB_SM_ACKNOWLEDGE = 2,
    IB_SM_DISABLE = 3,
    IB_SM_STAND_BY = 4,
    IB_SM_DISCOVER = 5,
};

struct ib_sm_info {
    uint64_t guid;
    uint64_t key;
    uint32_t act_count;
    uint8_t priority;
    enum ib_sm_state state;
};

struct ib_notice {
    bool generic; /* otherwise 'trap' is a vendor's number */
    uint16_t trap;
    fabric_lid issuer;
    uint8_t port; /* that has the errors, in traps 129 to 131 */
};

/* A block of FABRIC_CHANNELS or FABRIC_BUFFERS. */
struct ib_channel_block {
    enum fabric_table_kind kind;
    fabric_port_id port;
    uint32_t number;
    bool is_live;
    unsigned vls; /* of its link */
    uint32_t scs; /* that it is to carry; see sm/plan/qos.h */
    uint16_t sls; /* that are in use */
    const uint8_t *sc_of_sl;
};

enum ib_block_plan {
    IB_NO_SUCH_BLOCK,
    IB_BLOCK_IS_FIXED, /* it cannot be written now */
    IB_BLOCK_PLANNED,
    IB_BLOCK_IS_IDLE,        /* planned too, and no traffic would notice, though the port is live */
    IB_BLOCK_ADMITS_TRAFFIC, /* planned too; on a live port it comes after the links' tables */
};

struct ib_family {
    const char *name;
    const struct ib_pma *pma;
    uint8_t base_version;
    uint8_t class_version;
    uint16_t largest_mtu;
    /* Of a link, whose data VLs carry the SA's MADs. */
    uint16_t least_mtu;
    /* The partition, without the membership bit, that applications use unless they are told
     * otherwise. Where it is not FABRIC_PKEY_DEFAULT, that one is for management alone, and the
     * config's default partition gets this key, unless the config gives it to another. */
    uint16_t application_pkey;
    /* See sm/plan/pkeys.h. Switches must then always filter what hosts send. */
    bool has_management_keys;
    /* See sm/plan/qos.h. */
    bool has_scs;
    uint8_t greatest_weight; /* in an arbitration table */
    /* Of the model's positions, how many one request for a multicast block covers. */
    unsigned mft_positions_at_once;
    /* Sets of PortInfo and SwitchInfo write every field, so they start from an image: the data of
     * the last good reply. */
    size_t image_size;
    size_t switch_image_size;

    /* Starts a request in 'mad', which holds IB_MAD_MAX bytes, and returns its length. */
    size_t (*frame)(uint8_t *mad, const struct ib_smp *smp, uint32_t tid);
    /* The same for as many of a batch as fit, to which it lowers the count. May be NULL. */
    size_t (*frame_batch)(uint8_t *mad, struct ib_batch *batch, uint32_t tid);
    /* The same for the whole LID-routed trap 144, by which an SM announces its priority. */
    size_t (*frame_priority_trap)(uint8_t *mad, fabric_lid own, uint32_t tid);
    /* The index of the P_Key that a MAD must leave with. NULL if its address always decides. */
    uint16_t (*pkey_index)(const uint8_t *mad, uint16_t addressed);
    /* Where the data of an SMP lies; 0 if the SMP is too short, or is not of this family. */
    size_t (*data_offset)(const uint8_t *mad, size_t length);
    /* Of the reply to an SMP. */
    size_t (*reply_length)(const uint8_t *mad);
    /* The attribute and modifier, as far as a reply must repeat them. */
    uint32_t (*echo)(const uint8_t *mad);

    /* False if the data make no sense. */
    bool (*read_node)(const uint8_t *data, struct ib_node_reply *reply);
    void (*read_switch)(const uint8_t *data, struct fabric_switch_info *info);
    /* 'port0' is given for a switch's external port, whose own capabilities mean nothing. */
    bool (*read_port)(const uint8_t *data, const struct fabric_port_info *port0,
                      struct fabric_port_info *info);
    bool (*read_sm)(const uint8_t *data, struct ib_sm_info *info);
    void (*read_notice)(const uint8_t *data, struct ib_notice *notice);
    void (*read_block)(enum fabric_table_kind kind, uint32_t number, const uint8_t *data,
                       union fabric_block *block);

    /* These two change an image in place. A true 'port_state_changed' clears PortStateChange. */
    void (*write_switch)(uint8_t *data, const struct fabric_switch_info *wanted);
    void (*write_port)(uint8_t *data, const struct ib_port_change *change);
    /* Changes nothing else in a PortInfo, so it may follow write_port(). */
    void (*write_m_key)(uint8_t *data, const struct fabric_m_key *key);
    void (*write_sm)(uint8_t *data, const struct ib_sm_info *info);
    void (*write_block)(enum fabric_table_kind kind, uint32_t number, uint8_t *data,
                        const void *block);

    /* The rest is NULL where the family has no such thing. */

    /* IB_ATTR_PORT_STATE. A reply is read into the port's image. */
    void (*read_state)(const uint8_t *data, uint8_t *image);
    void (*write_state)(uint8_t *data, enum fabric_port_state state);
    /* Why the node that answers behind a port is not to be believed, or NULL. */
    const char *(*doubt_neighbour)(const uint8_t *image, const struct ib_node_reply *reply);
    /* Why a port's link is not to be used, or NULL. */
    const char *(*refuse_link)(const uint8_t *image, const uint8_t *far_image);
    /* 'block' comes as the port holds it, or zeroed, and is changed to what it should hold. */
    enum ib_block_plan (*plan_channel)(const struct fabric *fabric, struct ib_channel_block which,
                                       union fabric_block *block);
    /* The SC that a host's known map gives an SL, or -1 if it refuses that SL. */
    int (*sc_of_sl)(const struct fabric *fabric, fabric_port_id port, unsigned sl);
    /* How many data VLs a port's known map uses; 0 if it is not known. */
    unsigned (*mapped_vls)(const struct fabric *fabric, fabric_port_id port);
};

extern const struct ib_family ib_infiniband;

bool ib_node_is_plausible(const struct ib_node_reply *reply);
/* Turns a copy of an SMP request into its reply, keeping the route as it was received. */
void ib_smp_make_reply(uint8_t *mad, uint16_t status);
/* Writes the fields of a host's trap 144 that both families have in the same place. */
void ib_trap144_start(uint8_t *notice);
const char *ib_attribute_name(uint16_t attribute);

#endif
