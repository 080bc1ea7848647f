/* ib/port_private.h - what opening a port (port_open.c) and using it (port_io.c) share. */
#ifndef FM_IB_PORT_PRIVATE_H
#define FM_IB_PORT_PRIVATE_H

#include "ib/port.h"

#include <stdatomic.h>

enum ib_agent {
    IB_AGENT_DIRECTED,
    IB_AGENT_LID_ROUTED,
    IB_AGENT_SA,
    IB_AGENT_SECOND_SA, /* for the family's own format, if that is not InfiniBand's */
    IB_AGENT_PERFORMANCE,
    IB_AGENT_SYNC,
    IB_AGENTS,
};

enum {
    IB_CLOSED = -1
};

struct ib_port {
    atomic_uint references;
    struct ib_choice choice;
    uint8_t base_version;
    int issm;
    int agents[IB_AGENTS];
    struct ib_port_channel {
        int descriptor;
        void *buffer; /* the reader's; a umad header, then 'room' bytes */
        size_t room;
    } channels[IB_CHANNELS];
    atomic_uint failed_requests; /* in a row */
    atomic_bool read_failed;
};

static inline enum ib_channel ib_channel_of(enum ib_agent agent)
{
    return agent <= IB_AGENT_LID_ROUTED ? IB_SMI : IB_GSI;
}

#endif
