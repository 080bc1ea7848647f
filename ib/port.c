#include "ib/port.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "ib/family.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static enum ib_channel channel_of(enum ib_agent agent)
{
    return agent <= IB_AGENT_LID_ROUTED ? IB_SMI : IB_GSI;
}

/* ---- Opening and closing ---- */

#define METHOD(method) (UINT64_C(1) << (method))
#define SMP_METHODS                                                                 \
    (METHOD(UMAD_METHOD_GET) | METHOD(UMAD_METHOD_SET) | METHOD(UMAD_METHOD_TRAP) | \
     METHOD(UMAD_METHOD_TRAP_REPRESS))
#define SA_METHODS                                                                          \
    (METHOD(UMAD_METHOD_GET) | METHOD(UMAD_METHOD_SET) | METHOD(UMAD_SA_METHOD_GET_TABLE) | \
     METHOD(UMAD_SA_METHOD_DELETE) | METHOD(UMAD_SA_METHOD_GET_MULTI) |                     \
     METHOD(UMAD_SA_METHOD_GET_TRACE_TABLE))

enum {
    PERFORMANCE_CLASS_VERSION = 1,
    PROBE_WAIT_MS = 100,
    PROBE_RETRIES = 3,
    LONGEST_PROBE_MS = 2 * PROBE_WAIT_MS * (PROBE_RETRIES + 1),
};

static const struct agent_kind {
    const char *name;
    uint8_t mgmt_class;
    uint8_t class_version;    /* on an InfiniBand port; 0 if there is no such agent */
    uint8_t extended_version; /* on an Omni-Path port */
    uint8_t rmpp_version;
    bool observes;    /* an observer has it too */
    bool is_optional; /* the fabric can be managed without it */
    uint64_t methods;
} agent_kinds[IB_AGENTS] = {
    [IB_AGENT_DIRECTED] = {"directed-route", UMAD_CLASS_SUBN_DIRECTED_ROUTE, IB_SMP_CLASS_VERSION,
                           IB_EXTENDED_VERSION, .methods = SMP_METHODS, .observes = true},
    [IB_AGENT_LID_ROUTED] = {"LID-routed", UMAD_CLASS_SUBN_LID_ROUTED, IB_SMP_CLASS_VERSION,
                             IB_EXTENDED_VERSION, .methods = SMP_METHODS},
    [IB_AGENT_SA] = {"subnet administration", UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                     UMAD_SA_CLASS_VERSION, UMAD_RMPP_VERSION, .methods = SA_METHODS},
    [IB_AGENT_SECOND_SA] = {"Omni-Path subnet administration", UMAD_CLASS_SUBN_ADM, 0,
                            IB_EXTENDED_VERSION, UMAD_RMPP_VERSION, .methods = SA_METHODS},
    [IB_AGENT_PERFORMANCE] = {"performance", UMAD_CLASS_PERF_MGMT, PERFORMANCE_CLASS_VERSION,
                              IB_EXTENDED_VERSION, .observes = true, .is_optional = true},
    [IB_AGENT_SYNC] = {"mirror", IB_CLASS_SYNC, IB_SYNC_CLASS_VERSION, IB_SYNC_CLASS_VERSION,
                       .methods = METHOD(UMAD_METHOD_SET), .is_optional = true},
};

static bool means_absent(int cause)
{
    return cause == ENOENT || cause == ENODEV || cause == ENXIO;
}

static const char *advice_for(int cause)
{
    switch (cause) {
    case EACCES:
    case EPERM:
        return "fm needs read and write access to /dev/infiniband; run it as root";
    case EINVAL:
    case EBUSY:
    case EAGAIN:
        return "is another subnet manager running on this port?";
    case EPROTONOSUPPORT:
        return "the port has no subnet management interface";
    default:
        return means_absent(cause) ? "is the ib_umad module loaded?" : "see the kernel's log";
    }
}

static enum ib_outcome fail(const struct ib_port_name *name, const char *step, int cause,
                            struct cs_error *error)
{
    cs_fail(error, "%s:%d: cannot %s: %s (errno %d); %s", name->device, name->number, step,
            strerror(cause), cause, advice_for(cause));
    return means_absent(cause) ? IB_ABSENT : IB_REFUSED;
}

static enum ib_outcome check_abi(const char *path, struct cs_error *error)
{
    char text[32] = "";
    uint64_t version;
    int file = open(path, O_RDONLY | O_CLOEXEC);

    if (file < 0) {
        cs_fail(error, "cannot read %s: %s; is the ib_umad module loaded?", path, strerror(errno));
        return IB_ABSENT;
    }

    ssize_t length = read(file, text, sizeof(text) - 1);
    close(file);

    const char *found = cs_text_trim(text);
    if (length > 0 && cs_parse_number(found, &version) && version == IB_UMAD_ABI_VERSION)
        return IB_OK;
    cs_fail(error, "the kernel's umad interface has version \"%s\", but fm needs %d", found,
            IB_UMAD_ABI_VERSION);
    return IB_REFUSED;
}

static const struct ib_port_name *device_of(const struct ib_port *port, enum ib_channel channel)
{
    return channel == IB_SMI ? &port->choice.smi : &port->choice.gsi;
}

static enum ib_outcome open_channel(struct ib_port *port, enum ib_channel id,
                                    struct cs_error *error)
{
    struct ib_port_channel *channel = &port->channels[id];
    const struct ib_port_name *name = device_of(port, id);

    errno = 0;
    int descriptor = umad_open_port(name->device, name->number);
    if (descriptor < 0) {
        /* -EIO hides why the device file did not open; the rest mean that there is none yet. */
        int cause = descriptor == -EIO && errno ? errno : ENODEV;

        return fail(name, "open the port", cause, error);
    }
    channel->descriptor = descriptor;
    channel->room = IB_MAD_MAX;
    /* umad_size() is only right once a port is open. */
    channel->buffer = cs_alloc(1, umad_size() + channel->room);
    return IB_OK;
}

static enum ib_outcome register_agent(struct ib_port *port, enum ib_agent id, bool observe,
                                      struct cs_error *error)
{
    enum {
        BITS = sizeof(long) * CHAR_BIT
    };
    const struct agent_kind *kind = &agent_kinds[id];
    enum ib_channel channel = channel_of(id);
    long methods[16 / sizeof(long)] = {0};
    uint8_t version =
        port->base_version == IB_EXTENDED_VERSION ? kind->extended_version : kind->class_version;

    if (!version || (observe && !kind->observes))
        return IB_OK;
    for (unsigned method = 0; method < 64; method++) {
        if (kind->methods & METHOD(method))
            methods[method / BITS] |= (long)(1UL << method % BITS);
    }
    errno = 0;
    int agent = umad_register(port->channels[channel].descriptor, kind->mgmt_class, version,
                              kind->rmpp_version, observe || !kind->methods ? NULL : methods);
    if (agent < 0 && kind->is_optional)
        return IB_OK;
    if (agent < 0) {
        int cause = errno ? errno : -agent;
        char *step = cs_format("register the %s agent", kind->name);
        enum ib_outcome outcome = fail(device_of(port, channel), step, cause, error);

        free(step);
        return outcome;
    }
    port->agents[id] = agent;
    return IB_OK;
}

static enum ib_outcome hold_issm(struct ib_port *port, struct cs_error *error)
{
    const struct ib_port_name *name = &port->choice.smi;
    char path[PATH_MAX];

    if (umad_get_issm_path(name->device, name->number, path, sizeof(path)) < 0)
        return fail(name, "find the issm device", ENODEV, error);
    /* Without O_NONBLOCK, this would wait for as long as another SM holds it. */
    port->issm = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
    return port->issm < 0 ? fail(name, "hold the issm device", errno, error) : IB_OK;
}

/* The base version in the port's own NodeInfo, which both families give in InfiniBand's format.
 * 0 if there is no answer, and -1 with errno set if it cannot be asked. No agent may be registered
 * on 'descriptor' yet. */
static int probe_base_version(int descriptor, uint16_t pkey_index, uint64_t m_key)
{
    const struct ib_smp request = {
        .method = UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_NODE_INFO, .m_key = m_key};
    _Alignas(ib_user_mad_t) uint8_t umad[sizeof(ib_user_mad_t) + IB_MAD_MAX] = {0};
    uint8_t *mad = umad_get_mad(umad);
    int length = (int)ib_infiniband.frame(mad, &request, 1);
    int agent =
        umad_register(descriptor, UMAD_CLASS_SUBN_DIRECTED_ROUTE, IB_SMP_CLASS_VERSION, 0, NULL);

    if (agent < 0)
        return -1;
    umad_get_mad_addr(umad)->lid = htobe16(IB_PERMISSIVE_LID);
    umad_set_pkey(umad, pkey_index);

    bool sent = umad_send(descriptor, agent, umad, length, PROBE_WAIT_MS, PROBE_RETRIES) >= 0;
    length = IB_MAD_MAX;
    bool answered = sent && umad_recv(descriptor, umad, &length, LONGEST_PROBE_MS) >= 0 &&
                    !umad_status(umad) && length > IB_SMP_DATA && !ib_get(mad, IB_SMP_STATUS);

    umad_unregister(descriptor, agent);
    return answered ? (int)ib_get(mad + IB_SMP_DATA, IB_NODE_BASE_VERSION) : 0;
}

/* Neither a device's name nor its link layer tells the family. */
static enum ib_outcome learn_family(struct ib_port *port, const struct ib_port_options *options,
                                    struct cs_error *error)
{
    const struct ib_port_name *name = &port->choice.smi;
    int index = port->choice.limited_key_index;
    int version = UMAD_BASE_VERSION;

    if (index >= 0) {
        uint64_t m_key =
            options->guess_m_key ? options->guess_m_key(options->context, port->choice.guid) : 0;

        version = probe_base_version(port->channels[IB_SMI].descriptor, (uint16_t)index, m_key);
    }
    if (version < 0)
        return fail(name, "register an agent", errno, error);
    if (!version) {
        cs_fail(error, "%s:%d does not answer Get(NodeInfo); it may have an M_Key that fm lacks",
                name->device, name->number);
        return IB_ABSENT;
    }
    port->base_version = (uint8_t)version;
    return IB_OK;
}

static enum ib_outcome open_steps(struct ib_port *port, const struct ib_port_options *options,
                                  struct cs_error *error)
{
    enum ib_outcome outcome = ib_choose_port(&options->wish, &port->choice, error);

    if (outcome == IB_OK)
        outcome = check_abi(options->abi_file, error);
    for (unsigned channel = 0; outcome == IB_OK && channel < IB_CHANNELS; channel++)
        outcome = open_channel(port, channel, error);
    if (outcome == IB_OK)
        outcome = learn_family(port, options, error);
    for (unsigned agent = 0; outcome == IB_OK && agent < IB_AGENTS; agent++)
        outcome = register_agent(port, agent, options->wish.observe, error);
    /* Last, because other SMs start sending once IsSM is set. */
    if (outcome == IB_OK && !options->wish.observe)
        outcome = hold_issm(port, error);
    return outcome;
}

enum ib_outcome ib_port_open(const struct ib_port_options *options, struct ib_port **opened,
                             struct cs_error *error)
{
    struct ib_port *port = cs_alloc(1, sizeof(*port));

    atomic_init(&port->references, 1);
    port->issm = IB_CLOSED;
    for (unsigned agent = 0; agent < IB_AGENTS; agent++)
        port->agents[agent] = IB_CLOSED;
    for (unsigned channel = 0; channel < IB_CHANNELS; channel++)
        port->channels[channel].descriptor = IB_CLOSED;

    enum ib_outcome outcome = open_steps(port, options, error);
    *opened = outcome == IB_OK ? port : NULL;
    if (outcome != IB_OK)
        ib_port_release(port);
    return outcome;
}

struct ib_port *ib_port_share(struct ib_port *port)
{
    if (port)
        atomic_fetch_add(&port->references, 1);
    return port;
}

void ib_port_clear_is_sm(struct ib_port *port)
{
    if (port->issm != IB_CLOSED)
        close(port->issm);
    port->issm = IB_CLOSED;
}

void ib_port_release(struct ib_port *port)
{
    if (!port || atomic_fetch_sub(&port->references, 1) != 1)
        return;
    ib_port_clear_is_sm(port);
    for (unsigned agent = 0; agent < IB_AGENTS; agent++) {
        if (port->agents[agent] != IB_CLOSED)
            umad_unregister(port->channels[channel_of(agent)].descriptor, port->agents[agent]);
    }
    for (unsigned channel = 0; channel < IB_CHANNELS; channel++) {
        if (port->channels[channel].descriptor != IB_CLOSED)
            umad_close_port(port->channels[channel].descriptor);
        free(port->channels[channel].buffer);
    }
    free(port);
}

const struct ib_choice *ib_port_choice(const struct ib_port *port)
{
    return &port->choice;
}

uint8_t ib_port_base_version(const struct ib_port *port)
{
    return port->base_version;
}

/* ---- Sending and receiving ---- */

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
    bool sent = umad_send(port->channels[channel_of(agent)].descriptor, port->agents[agent], umad,
                          (int)length, wait_ms, segmented ? RMPP_RETRIES : 0) >= 0;
    /* This is how qib and hfi1 answer a wrong M_Key. */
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
