/* sa/records/format.h - the formats in which the SA is asked. An InfiniBand subnet has one. On
 * Omni-Path hosts ask in InfiniBand's for paths, groups and services, and tools in Omni-Path's own.
 */
#ifndef FM_SA_RECORDS_FORMAT_H
#define FM_SA_RECORDS_FORMAT_H

#include "ib/family.h"
#include "sa/wire/wire.h"

struct sa_inform_field_pair {
    ib_field narrow, wide;
    bool is_lid;
};

/* Where a format has what the records of both have. */
struct sa_places {
    ib_field lid;
    ib_field port;
    size_t attribute_at; /* in Node, PortInfo, SwitchInfo and SMInfo records */
    ib_field link_to_port;
    ib_field link_to_lid;
    ib_field lft_block;
    ib_field pkey_block;
    ib_field pkey_port;
    size_t description_at;
    uint64_t node_by_port_guid;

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

struct sa_format {
    uint8_t base_version;
    uint8_t class_version;
    uint8_t smp_version;
    bool may_be_short;      /* a request's missing tail reads as zero */
    uint32_t capabilities2; /* in ClassPortInfo */
    const struct sa_places *places;
    const struct sa_kind *const *kinds; /* ends with NULL */
};

extern const struct sa_places sa_ib_places;
extern const struct sa_format sa_ib_on_opa_format, sa_opa_format; /* in sa/opa/ */

/* NULL if a subnet of that family does not have the request's format. */
const struct sa_format *sa_format_of(const struct ib_family *family, const uint8_t *request);

#endif
