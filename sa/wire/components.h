/* sa/wire/components.h - shorthand for the tables of components. */
#ifndef FM_SA_WIRE_COMPONENTS_H
#define FM_SA_WIRE_COMPONENTS_H

#include "sa/wire/filter.h"

#define FIELD(name, bits)       \
    {                           \
        name, bits, SA_EQUAL, 0 \
    }
#define SPECIAL(name, bits, comparison) \
    {                                   \
        name, bits, SA_##comparison, 0  \
    }
#define ARRAY(name, bits, count)        \
    {                                   \
        name, bits, SA_EQUAL, (count)-1 \
    }
#define RESERVED(bits) SPECIAL("reserved", bits, RESERVED)

#endif
