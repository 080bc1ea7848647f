/* sa/records/query.h - one SA request and its reply, and the handlers of the attributes. A search
 * goes in steps, so that a long one can pause for other requests. */
#ifndef FM_SA_RECORDS_QUERY_H
#define FM_SA_RECORDS_QUERY_H

#include "sa/fair_queue.h"
#include "sa/records/path.h"
#include "sa/registry/registry.h"
#include "sa/wire/filter.h"

struct sa_inform_field_pair {
    ib_field ib, opa;
    bool is_lid;
};

/* Where a format puts the fields of the records that both formats have. */
struct sa_fields {
    ib_field lid;
    ib_field port;
    size_t attribute_at; /* in Node, PortInfo, SwitchInfo and SMInfo records */
    ib_field link_to_port;
    ib_field link_to_lid;
    ib_field lft_block;
    ib_field pkey_block;
    ib_field pkey_port;
    size_t description_at;
    uint64_t node_by_port_guid, link_by_to_lid;

    /* Within the attribute. */
    ib_field system_guid;
    ib_field node_guid;
    ib_field port_guid;
    ib_field partition_cap;
    ib_field device_id;
    ib_field revision;
    ib_field local_port;
    ib_field vendor_id;
    ib_field m_key;
    ib_field reregister;
    ib_field capabilities;
    ib_field capabilities2;
    ib_field sm_priority;
    ib_field sm_state;
    size_t port_info_size;
    size_t switch_info_size;

    /* Only where InformInfo differs from InfiniBand's. */
    ib_field subscription_number;
    const struct sa_inform_field_pair *inform_fields; /* ends with an empty one */
};

/* An InfiniBand subnet has one format. On Omni-Path, hosts ask in InfiniBand's for paths, groups
 * and services, and tools ask in Omni-Path's own. */
struct sa_format {
    uint8_t base_version;
    uint8_t class_version;
    uint8_t smp_version;
    bool may_be_short;      /* a request's missing tail reads as zero */
    uint32_t capabilities2; /* in ClassPortInfo */
    const struct sa_fields *fields;
    const struct sa_handler *const *handlers; /* ends with NULL */
};

extern const struct sa_fields sa_ib_fields;
extern const struct sa_format sa_ib_on_opa_format, sa_opa_format; /* in sa/opa/ */

/* NULL if a subnet of that family does not have the request's format. */
const struct sa_format *sa_format_of(const struct ib_family *family, const uint8_t *request);

/* What became of a request; each has a counter. */
enum sa_outcome {
    SA_BY_STATUS, /* none of the particular ones below applies */
    SA_ANSWERED,
    SA_NO_MATCH,
    SA_REFUSED,
    SA_UNSUPPORTED,
    SA_OVER_LIMIT,
    SA_JOIN_NO_GROUP,
    SA_JOIN_TOO_SLOW,
    SA_JOIN_NO_MLID,
    SA_FOR_ANOTHER,
    SA_NOT_READY,
    SA_MALFORMED,
    SA_UNKNOWN_REQUESTER,
    SA_WRONG_KEY,
    SA_FORGED,
    SA_REPEATED,
    SA_SHED,
    SA_OUTCOMES,
};

struct sa_query {
    struct sa_registry *registry;
    struct sa_view *view; /* a search keeps the one that it began with */
    struct sa_request *request;
    const struct sa_format *format;
    const struct sa_handler *handler; /* NULL if the request is not understood */
    fabric_port_id requester;
    bool trusted; /* it has the SA_Key */
    bool manages; /* it may read the records that are 'managers_only' */
    uint8_t method;
    uint64_t components; /* the ComponentMask */
    const uint8_t *record;
    cs_time now;

    struct sa_filter filter;
    uint64_t next; /* the steps that are left */
    uint64_t end;
    uint64_t cost; /* steps taken and records looked at */
    struct sa_path_search *paths;

    uint16_t status;
    enum sa_outcome outcome;
    size_t count;
    size_t most; /* records that may be returned */
    uint8_t *reply;
    size_t capacity;
};

/* These return the MAD status. */
typedef uint16_t sa_action(struct sa_query *query);
/* Adds the records of an end port that the requester may see. */
typedef void sa_port_lister(struct sa_query *query, fabric_port_id end_port);

struct sa_handler {
    uint16_t attribute;
    const struct sa_layout *layout;
    sa_port_lister *list_port; /* for records that begin with a LID; it takes the place of 'step' */
    /* Sets 'next' and 'end', or adds the records itself. If NULL, sa_open_by_lid() serves a
     * 'list_port', and without one there is no Get. */
    sa_action *open;
    void (*step)(struct sa_query *query, uint64_t index);
    sa_action *set;
    sa_action *remove;
    uint64_t by_switch_port; /* components that are ignored if the LID is not a switch's */
    uint16_t smp_attribute;  /* whose blocks an Omni-Path table's records hold */
    uint8_t only_method;     /* if 'open' is not for Get and GetTable */
    bool no_table;
    bool managers_only;
};

extern const struct sa_handler sa_class_handler, sa_node_handler, sa_alias_handler, sa_path_handler,
    sa_multipath_handler, sa_member_handler, sa_service_handler, sa_inform_handler,
    sa_subscription_handler;

/* For the formats' tables of handlers. */
sa_action sa_describe_class, sa_open_nodes, sa_open_ports, sa_open_links, sa_open_subscriptions;
sa_action sa_open_managers;
sa_port_lister sa_list_node, sa_list_ports, sa_list_switch, sa_list_links, sa_list_sm_info,
    sa_list_lft, sa_list_mft, sa_list_sl2vl, sa_list_arbitration, sa_list_pkeys;
void sa_list_subscription(struct sa_query *query, uint64_t slot);

/* Whether the request changes the registry. */
bool sa_request_writes(const struct sa_request *request);
/* The registry has a view. False if the request is to go unanswered: 'outcome' then says why.
 * Either way the query must be closed. */
bool sa_query_open(struct sa_query *query, struct sa_registry *registry, struct sa_request *request,
                   cs_time now);
/* Goes on for about 'budget' of cost. True once the search is over. */
bool sa_query_advance(struct sa_query *query, uint64_t budget);
/* Completes 'reply' and 'outcome', and returns the reply's length. */
size_t sa_query_frame(struct sa_query *query);
void sa_query_close(struct sa_query *query);

/* ---- For handlers ---- */

/* These add a record to the reply: as it is, returning the copy or NULL if there is no room;
 * without secrets, unless the requester is trusted; or likewise, but only if it matches. */
uint8_t *sa_add_record(struct sa_query *query, const uint8_t *record);
void sa_add_redacted(struct sa_query *query, const uint8_t *record);
void sa_add_if_match(struct sa_query *query, const uint8_t *record);
/* The search will take care of these components itself. */
void sa_filter_without(struct sa_query *query, uint64_t components);

/* For records that begin with a LID: a step for each LID, or for the one that is asked for. */
uint16_t sa_open_by_lid(struct sa_query *query);
/* The end port with that base LID, if the requester may see it; or FABRIC_NONE. */
fabric_port_id sa_port_of_step(const struct sa_query *query, uint64_t lid);
/* For a walk over all LIDs, whose ports and nodes lie scattered in memory. */
void sa_prefetch_after(const struct sa_query *query, fabric_lid lid);
/* The two ends that the request's PathRecord names. Returns the MAD status. */
uint16_t sa_find_path_ends(const struct sa_query *query, struct sa_path_end *from,
                           struct sa_path_end *to);
/* Whether the requester may register or withdraw something in the name of 'port', which may be
 * FABRIC_NONE: the answer must not tell whether a port exists. */
bool sa_may_act_for(const struct sa_query *query, fabric_port_id port);

/* Notes a particular outcome, and returns 'status'. */
static inline uint16_t sa_refuse(struct sa_query *query, enum sa_outcome outcome, uint16_t status)
{
    query->outcome = outcome;
    return status;
}

static inline bool sa_asks_by(const struct sa_query *query, uint64_t components)
{
    return (query->components & components) == components;
}

static inline struct sa_endport *sa_endport_at(const struct sa_query *query, fabric_port_id port)
{
    return sa_find_endport(&query->registry->endports,
                           fabric_port(query->view->fabric, port)->guid);
}

/* NULL unless the port is a switch's. */
static inline const struct fabric_node *sa_switch_of(const struct sa_query *query,
                                                     fabric_port_id port)
{
    const struct fabric_node *node = fabric_node_of(query->view->fabric, port);

    return fabric_is_switch(node) ? node : NULL;
}

/* The ports that an end port answers for: itself, or all of a switch's. */
#define SA_EACH_PORT_BEHIND(id, fabric, end_port)                                      \
    for (fabric_port_id id = (end_port);                                               \
         (id) <= (end_port) + (fabric_on_switch(fabric, end_port)                      \
                                   ? fabric_node_of(fabric, end_port)->info.port_count \
                                   : 0U);                                              \
         (id)++)

#endif
