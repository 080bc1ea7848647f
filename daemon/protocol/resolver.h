/* daemon/protocol/resolver.h - turns a name into a LID and a path. The daemon's snapshot and the
 * SA's answers are two sources for the same steps. */
#ifndef FM_DAEMON_PROTOCOL_RESOLVER_H
#define FM_DAEMON_PROTOCOL_RESOLVER_H

#include "daemon/protocol/records.h"
#include "fabric/names.h"
#include "sa/records/path.h"

struct daemon_resolver {
    void *source;
    uint64_t prefix; /* the subnet's */
    /* The nodes and their LIDs; it need have no cables. Called at most once. May return NULL. */
    const struct fabric *(*nodes)(void *source);
    /* The ServiceRecords with this name, for the caller to free. */
    uint8_t *(*services)(void *source, const char *name, size_t *count);
    /* Fills a zeroed record with the path from here to the DGID or DLID in 'wish'. */
    bool (*path)(void *source, const struct sa_path_request *wish, uint8_t *record);

    /* Private; they start zeroed. */
    bool asked_for_nodes;
    const struct fabric *fabric;
    struct fabric_directory *directory;
};

/* Asks for the nodes now, so that every row names its node. */
void daemon_resolver_prepare(struct daemon_resolver *resolver);
/* Appends to 'rows' one for the name, or one for each instance of a service. */
void daemon_resolve(struct daemon_resolver *resolver, const char *typed, json_t *rows);
void daemon_resolver_finish(struct daemon_resolver *resolver);

#endif
