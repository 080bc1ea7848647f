#include "ib/port_private.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "ib/probe.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define METHOD(method) (UINT64_C(1) << (method))
#define SMP_METHODS                                                                 \
    (METHOD(UMAD_METHOD_GET) | METHOD(UMAD_METHOD_SET) | METHOD(UMAD_METHOD_TRAP) | \
     METHOD(UMAD_METHOD_TRAP_REPRESS))
#define SA_METHODS                                                                          \
    (METHOD(UMAD_METHOD_GET) | METHOD(UMAD_METHOD_SET) | METHOD(UMAD_SA_METHOD_GET_TABLE) | \
     METHOD(UMAD_SA_METHOD_DELETE) | METHOD(UMAD_SA_METHOD_GET_MULTI) |                     \
     METHOD(UMAD_SA_METHOD_GET_TRACE_TABLE))

enum {
    PERFORMANCE_CLASS_VERSION = 1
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
    enum ib_channel channel = ib_channel_of(id);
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

        version = ib_probe_base_version(port->channels[IB_SMI].descriptor, (uint16_t)index, m_key);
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
    /* Last, because it invites other SMs to call. */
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

void ib_port_resign(struct ib_port *port)
{
    if (port->issm != IB_CLOSED)
        close(port->issm);
    port->issm = IB_CLOSED;
}

void ib_port_release(struct ib_port *port)
{
    if (!port || atomic_fetch_sub(&port->references, 1) != 1)
        return;
    ib_port_resign(port);
    for (unsigned agent = 0; agent < IB_AGENTS; agent++) {
        if (port->agents[agent] != IB_CLOSED)
            umad_unregister(port->channels[ib_channel_of(agent)].descriptor, port->agents[agent]);
    }
    for (unsigned channel = 0; channel < IB_CHANNELS; channel++) {
        if (ib_port_has_channel(port, channel))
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

bool ib_port_has_channel(const struct ib_port *port, enum ib_channel channel)
{
    return port->channels[channel].descriptor != IB_CLOSED;
}
