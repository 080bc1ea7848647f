#include "sa/wire/filter.h"

#include "cs/alloc.h"
#include "ib/codes.h"

#include <limits.h>
#include <string.h>

/* Walks a layout. Start from {.component = layout->components}. */
struct place {
    const struct sa_component *component;
    unsigned repeat;
    unsigned number;
    unsigned first_bit;
};

#define EACH_PLACE(place, layout)                                                           \
    for (struct place place = {.component = (layout)->components}; (place).component->name; \
         advance(&(place)))

static void advance(struct place *place)
{
    place->first_bit += place->component->bits;
    place->number++;
    if (place->repeat++ == place->component->repeats) {
        place->repeat = 0;
        place->component++;
    }
}

static void fill_bits(uint8_t *bytes, unsigned first, unsigned count, uint64_t pattern)
{
    enum {
        STEP = 32
    };

    for (unsigned done = 0; done < count; done += STEP)
        ib_put(bytes, IB_BITS(0, first + done, CS_MIN(STEP, count - done)), pattern);
}

static void add_range(struct sa_filter *filter, const struct place *place)
{
    const struct sa_component *selector = place->component - 1;

    filter->ranges[filter->range_count++] = (struct sa_range){
        .field = IB_BITS(0, place->first_bit, place->component->bits),
        .is_rate = place->component->comparison == SA_RATE,
        .selector = (uint8_t)ib_get(filter->wanted,
                                    IB_BITS(0, place->first_bit - selector->bits, selector->bits)),
    };
}

static void add_component(struct sa_filter *filter, const struct place *place, uint64_t components)
{
    unsigned first = place->first_bit;
    unsigned bits = place->component->bits;
    const char *text = (const char *)filter->wanted + first / CHAR_BIT;

    switch (place->component->comparison) {
    case SA_RESERVED:
    case SA_SELECTOR:
        return;
    case SA_ORDERED:
    case SA_RATE:
        /* It counts only together with its selector. */
        if (components << 1 & SA_COMPONENT(place->number))
            add_range(filter, place);
        return;
    case SA_PARTITION:
        first++;
        bits--;
        break;
    case SA_TEXT:
        bits = CS_MIN(bits, ((unsigned)strnlen(text, bits / CHAR_BIT) + 1) * CHAR_BIT);
        break;
    case SA_EQUAL:
    case SA_SECRET:
        break;
    }
    fill_bits(filter->mask, first, bits, UINT64_MAX);
    if (!filter->end)
        filter->start = first / CHAR_BIT;
    filter->end = (first + bits + CHAR_BIT - 1) / CHAR_BIT;
}

void sa_filter_init(struct sa_filter *filter, const struct sa_layout *layout, uint64_t components,
                    const uint8_t *wanted)
{
    *filter = (struct sa_filter){0};
    memcpy(filter->wanted, wanted, layout->size);
    EACH_PLACE(place, layout) {
        if (components & SA_COMPONENT(place.number))
            add_component(filter, &place, components);
    }
}

void sa_filter_loosen(struct sa_filter *filter, size_t at, ib_field field)
{
    ib_put(filter->mask + at, field,
           ib_get(filter->mask + at, field) & ib_get(filter->wanted + at, field));
}

static bool in_range(const struct sa_range *range, const uint8_t *wanted, const uint8_t *record)
{
    uint32_t asked = (uint32_t)ib_get(wanted, range->field);
    uint32_t value = (uint32_t)ib_get(record, range->field);

    if (range->is_rate) {
        asked = ib_rate_mbps(asked);
        value = ib_rate_mbps(value);
    }
    switch (range->selector) {
    case UMAD_SA_SELECTOR_GREATER_THAN:
        return value > asked;
    case UMAD_SA_SELECTOR_LESS_THAN:
        return value < asked;
    case UMAD_SA_SELECTOR_EXACTLY:
        return value == asked;
    default:
        return true;
    }
}

bool sa_filter_accepts(const struct sa_filter *filter, const uint8_t *record)
{
    for (size_t i = filter->start; i < filter->end; i++) {
        if ((record[i] ^ filter->wanted[i]) & filter->mask[i])
            return false;
    }
    for (size_t i = 0; i < filter->range_count; i++) {
        if (!in_range(&filter->ranges[i], filter->wanted, record))
            return false;
    }
    return true;
}

void sa_layout_redact(const struct sa_layout *layout, uint8_t *record)
{
    EACH_PLACE(place, layout) {
        if (place.component->comparison == SA_SECRET)
            fill_bits(record, place.first_bit, place.component->bits, 0);
    }
}

size_t sa_layout_extent(const struct sa_layout *layout, uint64_t components)
{
    size_t bits = 0;

    EACH_PLACE(place, layout) {
        if (components & SA_COMPONENT(place.number))
            bits = place.first_bit + place.component->bits;
    }
    return (bits + CHAR_BIT - 1) / CHAR_BIT;
}

bool sa_select(uint64_t selector, uint32_t asked, uint32_t least, uint32_t *value)
{
    switch (selector) {
    case UMAD_SA_SELECTOR_GREATER_THAN:
        return *value > asked;
    case UMAD_SA_SELECTOR_LESS_THAN:
        *value = CS_MIN(*value, asked - 1);
        return asked > least;
    case UMAD_SA_SELECTOR_EXACTLY:
        *value = CS_MIN(*value, asked);
        return *value == asked && asked >= least;
    default:
        return true;
    }
}
