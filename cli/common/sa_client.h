/* cli/common/sa_client.h - queries the subnet's SA, as any host may. While the port or
 * the SA is not ready, it keeps trying. */
#ifndef FM_CLI_COMMON_SA_CLIENT_H
#define FM_CLI_COMMON_SA_CLIENT_H

#include "cli/common/common.h"
#include "sa/wire/wire.h"

#include <infiniband/umad.h>

struct cli_sa {
    /* Known once cli_sa_await() or cli_sa_ask() has succeeded. */
    uint64_t prefix;
    uint64_t guid;
    uint16_t lid;

    /* Private. */
    const struct cli_call *call; /* gives the port and the timeout, and takes the error */
    int descriptor;              /* negative while the port is closed */
    int agent;
    uint16_t sm_lid;
    uint8_t sm_sl;
    uint16_t pkey_index;
    uint32_t tid;
};

struct cli_sa_request {
    uint8_t method;
    uint16_t attribute;
    uint64_t components;
    uint8_t record[SA_LARGEST_RECORD];
};

struct cli_sa_reply {
    uint16_t status;
    bool was_resent; /* so an earlier send may have had its effect */
    size_t count;
    uint8_t *records; /* for the caller to free; NULL if there are none */
};

struct cli_sa cli_sa_create(const struct cli_call *call);
void cli_sa_close(struct cli_sa *sa);

/* Both fail once the options' timeout is over. The first waits only for the port. */
bool cli_sa_await(struct cli_sa *sa);
/* The reply's records are 'size' bytes each. */
bool cli_sa_ask(struct cli_sa *sa, const struct cli_sa_request *request, size_t size,
                struct cli_sa_reply *reply);

#endif
