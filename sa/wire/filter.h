/* sa/wire/filter.h - matches records against a query and its ComponentMask. */
#ifndef FM_SA_WIRE_FILTER_H
#define FM_SA_WIRE_FILTER_H

#include "sa/wire/wire.h"

#include <stddef.h>

enum sa_comparison {
    SA_EQUAL,
    SA_RESERVED,  /* never compared */
    SA_SECRET,    /* compared, but shown only to trusted callers */
    SA_PARTITION, /* a P_Key, whose membership bit does not count */
    SA_TEXT,      /* ends at its first NUL */
    SA_SELECTOR,  /* says how the next component is compared */
    SA_ORDERED,
    SA_RATE, /* ordered, but not by its code */
};

/* Component n of a record has bit n of the mask, and begins where the one before ends. */
struct sa_component {
    const char *name;
    uint32_t bits;
    enum sa_comparison comparison;
    uint8_t repeats; /* it stands for this many more of its kind */
};

struct sa_layout {
    size_t size;
    const struct sa_component *components; /* ends with an empty one */
};

extern const struct sa_layout sa_node_layout, sa_port_layout, sa_switch_layout, sa_link_layout,
    sa_sm_info_layout, sa_sl2vl_layout, sa_arbitration_layout, sa_lft_layout, sa_mft_layout,
    sa_pkey_layout, sa_alias_layout, sa_member_layout, sa_service_layout, sa_subscription_layout,
    sa_path_layout, sa_multipath_layout, sa_inform_layout, sa_class_layout;

enum {
    SA_MOST_RANGES = 3
};

struct sa_filter {
    size_t start, end; /* of the part of a record that matters */
    uint8_t mask[SA_LARGEST_OF_ANY_FORMAT];
    uint8_t wanted[SA_LARGEST_OF_ANY_FORMAT];
    size_t range_count;
    struct sa_range {
        ib_field field;
        bool is_rate;
        uint8_t selector;
    } ranges[SA_MOST_RANGES];
};

/* Bits of 'components' that the layout lacks are ignored. */
void sa_filter_init(struct sa_filter *filter, const struct sa_layout *layout, uint64_t components,
                    const uint8_t *wanted);
/* The field, 'at' bytes into the record, need only have the wanted bits among others. */
void sa_filter_loosen(struct sa_filter *filter, size_t at, ib_field field);
bool sa_filter_accepts(const struct sa_filter *filter, const uint8_t *record);

/* Zeroes the secret components. */
void sa_layout_redact(const struct sa_layout *layout, uint8_t *record);
/* How many bytes a record must have to hold these components. */
size_t sa_layout_extent(const struct sa_layout *layout, uint64_t components);

/* Applies a selector to the most that can be offered, lowering 'value' if need be. */
bool sa_select(uint64_t selector, uint32_t asked, uint32_t least, uint32_t *value);

#endif
