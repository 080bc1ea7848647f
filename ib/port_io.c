#include "ib/port_private.h"

#include "cs/alloc.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    LONGEST_SEGMENTED = 64 << 20,
    /* Old kernels do not wake a reader when the device goes; only the sends fail. */
    FAILURES_OF_A_DEAD_PORT = 16,
    /* The kernel spends these on segments that are not acknowledged. */
    RMPP_RETRIES = 3,
};

bool ib_port_is_broken(const struct ib_port *port)
{
    return port->read_failed || port->failed_requests >= FAILURES_OF_A_DEAD_PORT;
}

static enum ib_agent agent_for(const uint8_t *mad)
{
    switch (ib_get(mad, IB_MAD_CLASS)) {
    case UMAD_CLASS_SUBN_DIRECTED_ROUTE:
        return IB_AGENT_DIRECTED;
    case UMAD_CLASS_SUBN_LID_ROUTED:
        return IB_AGENT_LID_ROUTED;
    case UMAD_CLASS_PERF_MGMT:
        return IB_AGENT_PERFORMANCE;
    case IB_CLASS_SYNC:
        return IB_AGENT_SYNC;
    default:
        return ib_get(mad, IB_MAD_CLASS_VERSION) == IB_EXTENDED_VERSION ? IB_AGENT_SECOND_SA
                                                                        : IB_AGENT_SA;
    }
}

static void write_address(void *umad, const struct ib_address *to)
{
    ib_mad_addr_t *address = umad_get_mad_addr(umad);

    address->lid = htobe16(to->lid);
    address->qpn = htobe32(to->qp);
    address->qkey = htobe32(to->qp ? UMAD_QKEY : 0);
    address->sl = to->sl;
    address->path_bits = to->path_bits;
    umad_set_pkey(umad, to->pkey_index);
    if (!to->has_grh)
        return;
    address->grh_present = 1;
    address->gid_index = to->gid_index;
    address->hop_limit = to->hop_limit;
    address->traffic_class = to->traffic_class;
    address->flow_label = htobe32(to->flow_label);
    memcpy(address->gid, to->gid, sizeof(address->gid));
}

static struct ib_address read_address(void *umad)
{
    const ib_mad_addr_t *address = umad_get_mad_addr(umad);
    struct ib_address from = {
        .lid = be16toh(address->lid),
        .qp = be32toh(address->qpn),
        .sl = address->sl,
        .path_bits = address->path_bits,
        .pkey_index = (uint16_t)umad_get_pkey(umad),
        .has_grh = address->grh_present,
        .gid_index = address->gid_index,
        .hop_limit = address->hop_limit,
        .traffic_class = address->traffic_class,
        .flow_label = be32toh(address->flow_label),
    };

    memcpy(from.gid, address->gid, sizeof(from.gid));
    return from;
}

bool ib_port_send(struct ib_port *port, const struct ib_address *to, const uint8_t *mad,
                  size_t length, cs_time wait)
{
    _Alignas(ib_user_mad_t) uint8_t small[sizeof(ib_user_mad_t) + IB_MAD_MAX];
    enum ib_agent agent = agent_for(mad);
    bool segmented = (agent == IB_AGENT_SA || agent == IB_AGENT_SECOND_SA) &&
                     (ib_get(mad, IB_RMPP_FLAGS) & UMAD_RMPP_FLAG_ACTIVE);

    if (length > (segmented ? LONGEST_SEGMENTED : IB_MAD_MAX) || port->agents[agent] == IB_CLOSED)
        return false;

    uint8_t *umad = length > IB_MAD_MAX ? cs_alloc(1, sizeof(ib_user_mad_t) + length) : small;
    memset(umad, 0, sizeof(ib_user_mad_t));
    write_address(umad, to);
    memcpy(umad_get_mad(umad), mad, length);

    int wait_ms = (int)((wait + CS_MS - 1) / CS_MS);
    bool sent = umad_send(port->channels[ib_channel_of(agent)].descriptor, port->agents[agent],
                          umad, (int)length, wait_ms, segmented ? RMPP_RETRIES : 0) >= 0;
    /* So qib and hfi1 answer a wrong M_Key. */
    bool is_refused_by_driver =
        !sent && errno == EINVAL && agent == IB_AGENT_DIRECTED && !ib_get(mad, IB_SMP_HOP_COUNT);

    if (umad != small)
        free(umad);
    /* A reply can fail through the asker's fault, so only our own requests count. */
    if (sent)
        port->failed_requests = 0;
    else if (wait && !is_refused_by_driver)
        port->failed_requests++;
    return sent;
}

static void resize(struct ib_port_channel *channel, size_t room)
{
    free(channel->buffer);
    channel->room = room;
    channel->buffer = cs_alloc(1, umad_size() + room);
}

/* Returns the length of the MAD, or a negative errno. */
static int read_channel(struct ib_port_channel *channel, int timeout_ms)
{
    for (;;) {
        int length = (int)channel->room;

        errno = 0;
        int result = umad_recv(channel->descriptor, channel->buffer, &length, timeout_ms);
        if (result >= 0)
            return CS_MAX(length, 0);
        if (errno == EINTR)
            return -EINTR;
        if (result != -ENOSPC || (size_t)length <= channel->room)
            return result;
        /* A long message stays at the head of the queue until it is read whole. */
        resize(channel, (size_t)length);
    }
}

struct ib_mad *ib_port_receive(struct ib_port *port, enum ib_channel channel,
                               struct ib_mad_pool *pool, int timeout_ms)
{
    struct ib_port_channel *source = &port->channels[channel];
    int length = read_channel(source, timeout_ms);

    if (length < 0) {
        if (length != -ETIMEDOUT && length != -EAGAIN && length != -EINTR)
            port->read_failed = true;
        return NULL;
    }

    struct ib_mad *mad = ib_mad_take(pool, umad_get_mad(source->buffer), (size_t)length);
    mad->from = read_address(source->buffer);
    mad->returned = umad_status(source->buffer) != 0;
    if (source->room > IB_MAD_MAX)
        resize(source, IB_MAD_MAX);
    return mad;
}
