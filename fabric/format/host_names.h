/* fabric/format/host_names.h - one-word names for nodes, for programs that take no other. */
#ifndef FM_FABRIC_FORMAT_HOST_NAMES_H
#define FM_FABRIC_FORMAT_HOST_NAMES_H

#include "fabric/names.h"

struct fabric_host_name {
    struct fabric_name name; /* letters, digits, '-' and '_' */
    bool is_made_up;         /* from the GUID, as ibnetdiscover writes it */
};

/* One for each node, for the caller to free. The adapters of one host share its name; each switch
 * has its own. */
struct fabric_host_name *fabric_host_names(const struct fabric *fabric);

#endif
