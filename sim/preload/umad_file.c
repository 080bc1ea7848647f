/* /dev/infiniband/umadN. The rules are the server's; this side only frames, and saves a round trip
 * for the writes that it can tell will succeed. */
#include "sim/preload/preload.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* libibumad's headers and the kernel's define the same names, so the MAD is spelled out here. */
struct smp {
    uint8_t base_version, mgmt_class, class_version, method;
    uint8_t direction, status, hop_pointer, hop_count;
    uint8_t tid_high[4], tid_low[4];
    uint8_t attribute[8];
    uint8_t rmpp_version, rmpp_type, rmpp_flags;
};

enum {
    HEADER_SIZE = sizeof(struct ib_user_mad_hdr),
    CLASS_LID_ROUTED = 0x01,
    CLASS_DIRECTED = 0x81,
    METHOD_TRAP_REPRESS = 0x07,
    METHOD_RESPONSE = 0x80,
    RMPP_ACTIVE = 1,
    RMPP_VERSION = 1,
    LEAST_WRITE = 36,
    MOST_HOPS = 63,
    IB_MAD_SIZE = 256,
    IB_FIRST_HOP = 129,
    OPA_VERSION = 0x80,
    OPA_MAD_SIZE = 2048,
    OPA_DR_SLID = 32,
    OPA_DR_DLID = 36,
    OPA_FIRST_HOP = 41,
    OPA_DIRECTED_HEADER = 176,
    AGENTS = 32,
    POISON = 0xa5,
};

struct umad_file *umad_file_find(int fd)
{
    struct preload *state = preload();

    for (size_t i = 0; fd >= 0 && i < atomic_load(&state->slots_used); i++) {
        if (atomic_load(&state->files[i].fd_plus_one) == fd + 1)
            return &state->files[i];
    }
    return NULL;
}

static bool take_slot(int fd, int requests, int port)
{
    struct preload *state = preload();
    size_t slot = 0;

    pthread_mutex_lock(&state->opening);
    while (slot < MOST_UMAD_FILES && atomic_load(&state->files[slot].fd_plus_one))
        slot++;
    if (slot < MOST_UMAD_FILES) {
        struct umad_file *file = &state->files[slot];

        file->requests = requests;
        file->port = port & ~SIM_PORT_IS_OMNI_PATH;
        file->omni_path = port & SIM_PORT_IS_OMNI_PATH;
        file->agents = 0;
        file->has_head = false;
        for (size_t i = 0; i < TID_BUCKETS; i++)
            atomic_store(&file->unanswered[i], 0);
        atomic_store(&file->fd_plus_one, fd + 1);
        if (slot == atomic_load(&state->slots_used))
            atomic_store(&state->slots_used, slot + 1);
    }
    pthread_mutex_unlock(&state->opening);
    errno = slot < MOST_UMAD_FILES ? errno : EMFILE;
    return slot < MOST_UMAD_FILES;
}

int umad_file_open(uint32_t index, int flags)
{
    int ticket;
    int requests = preload_open_device(SIM_OPEN_UMAD, index, false, &ticket);

    if (requests < 0)
        return -1;

    int fd = sim_dial(preload()->directory);
    int port = fd < 0 ? -1 : sim_call(fd, SIM_OPEN_MADS, &ticket, sizeof(ticket));
    if (port >= 0 && take_slot(fd, requests, port)) {
        fcntl(fd, F_SETFL, flags & O_NONBLOCK);
        return fd;
    }

    int cause = errno;
    close(requests);
    if (fd >= 0)
        close(fd);
    errno = cause;
    return -1;
}

void umad_file_forget(struct umad_file *file)
{
    int requests = file->requests;

    atomic_store(&file->fd_plus_one, 0);
    close(requests);
}

/* A thread that was cancelled in mid-frame would leave the stream and the lock unusable. */
static int enter(pthread_mutex_t *mutex)
{
    int cancel_state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(mutex);
    return cancel_state;
}

static void leave(pthread_mutex_t *mutex, int cancel_state)
{
    pthread_mutex_unlock(mutex);
    pthread_setcancelstate(cancel_state, NULL);
}

static int fail(int cause)
{
    errno = cause;
    return -1;
}

static bool is_response(const struct smp *mad)
{
    return (mad->method & METHOD_RESPONSE) || mad->method == METHOD_TRAP_REPRESS;
}

static atomic_ushort *bucket_of(struct umad_file *file, const struct smp *mad)
{
    uint32_t tid;

    memcpy(&tid, mad->tid_low, sizeof(tid));
    return &file->unanswered[(be32toh(tid) * UINT32_C(2654435761) >> 16) % TID_BUCKETS];
}

static bool is_omni_path(const struct umad_file *file, const struct smp *mad)
{
    return file->omni_path && mad->base_version == OPA_VERSION;
}

static bool is_plain_lid(const uint8_t *field)
{
    uint32_t lid;

    memcpy(&lid, field, sizeof(lid));
    return lid == UINT32_MAX || be32toh(lid) < UINT16_MAX;
}

static bool is_plain_route(const struct umad_file *file, const struct smp *mad)
{
    const uint8_t *bytes = (const uint8_t *)mad;
    bool omni_path = is_omni_path(file, mad);

    if (mad->direction || mad->hop_pointer || mad->hop_count > MOST_HOPS ||
        (omni_path && !(is_plain_lid(bytes + OPA_DR_SLID) && is_plain_lid(bytes + OPA_DR_DLID))))
        return false;
    return !mad->hop_count || !file->port ||
           bytes[omni_path ? OPA_FIRST_HOP : IB_FIRST_HOP] == file->port;
}

static bool is_one_packet(const struct umad_file *file, const struct smp *mad, size_t length)
{
    if (!is_omni_path(file, mad))
        return length == IB_MAD_SIZE;
    return length <= OPA_MAD_SIZE &&
           length >= (mad->mgmt_class == CLASS_DIRECTED ? OPA_DIRECTED_HEADER : LEAST_WRITE);
}

static bool has_agent(const struct umad_file *file, uint32_t agent)
{
    return agent < AGENTS && (file->agents >> agent & 1);
}

static bool cannot_fail(struct umad_file *file, const struct ib_user_mad_hdr *header,
                        const struct smp *mad)
{
    if (!has_agent(file, header->id))
        return false;
    if (is_response(mad))
        return mad->mgmt_class != CLASS_DIRECTED && !header->timeout_ms &&
               (mad->mgmt_class == CLASS_LID_ROUTED || !(mad->rmpp_flags & RMPP_ACTIVE));
    if (atomic_load(bucket_of(file, mad)))
        return false;
    return mad->mgmt_class != CLASS_DIRECTED || is_plain_route(file, mad);
}

ssize_t umad_file_write(struct umad_file *file, const void *from, size_t size)
{
    const struct smp *mad = (const struct smp *)((const char *)from + HEADER_SIZE);
    struct ib_user_mad_hdr header;

    if (size < HEADER_SIZE + offsetof(struct smp, attribute) || size > SIM_LONGEST_REQUEST)
        return fail(EINVAL);
    memcpy(&header, from, sizeof(header));

    int cancel_state = enter(&file->writing);
    bool quiet = is_one_packet(file, mad, size - HEADER_SIZE) && cannot_fail(file, &header, mad);
    bool awaited = header.timeout_ms && !is_response(mad);
    atomic_fetch_add(bucket_of(file, mad), awaited);

    bool sent = quiet ? sim_tell(file->requests, SIM_WRITE_QUIET, from, size)
                      : sim_call(file->requests, SIM_WRITE, from, size) == 0;
    atomic_fetch_sub(bucket_of(file, mad), awaited && !sent);
    if (!has_agent(file, header.id) && size >= HEADER_SIZE + LEAST_WRITE)
        errno = EIO;
    leave(&file->writing, cancel_state);
    return sent ? (ssize_t)size : -1;
}

static bool fetch_head(struct umad_file *file, int fd)
{
    ssize_t got = recv(fd, file->head, sizeof(file->head), MSG_DONTWAIT);

    if (got == 0 || (got < 0 && errno != EAGAIN))
        errno = EIO;
    if (got <= 0 || !sim_hear(fd, file->head + got, sizeof(file->head) - (size_t)got))
        return false;

    const struct ib_user_mad_hdr *header = (const struct ib_user_mad_hdr *)file->head;
    const struct smp *mad = (const struct smp *)(file->head + HEADER_SIZE);

    /* The later segments of a transfer answer no request. */
    if (is_response(mad) == !header->status && atomic_load(bucket_of(file, mad)))
        atomic_fetch_sub(bucket_of(file, mad), 1);
    file->has_head = true;
    return true;
}

/* The rest of a long message stays in the socket until it fits, so the descriptor stays readable.
 */
static ssize_t read_message(struct umad_file *file, int fd, uint8_t *into, size_t size)
{
    if (!file->has_head && !fetch_head(file, fd))
        return -1;

    size_t length = ((const struct ib_user_mad_hdr *)file->head)->length;
    size_t in_head = length < sizeof(file->head) ? length : sizeof(file->head);
    bool omni_path = is_omni_path(file, (const struct smp *)(file->head + HEADER_SIZE));
    size_t one_packet = HEADER_SIZE + (omni_path ? OPA_MAD_SIZE : IB_MAD_SIZE);
    if (size < length && size < one_packet)
        return fail(EINVAL);
    memset(into, POISON, size < sizeof(file->head) ? size : sizeof(file->head));
    memcpy(into, file->head, in_head);
    if (size < length)
        return fail(ENOSPC);
    file->has_head = false;
    return sim_hear(fd, into + in_head, length - in_head) ? (ssize_t)length : -1;
}

ssize_t umad_file_read(struct umad_file *file, void *into, size_t size)
{
    int fd = atomic_load(&file->fd_plus_one) - 1;

    for (;;) {
        int cancel_state = enter(&file->reading);
        ssize_t length = read_message(file, fd, into, size);

        leave(&file->reading, cancel_state);
        if (length >= 0 || errno != EAGAIN || (fcntl(fd, F_GETFL) & O_NONBLOCK))
            return length;
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, -1) < 0)
            return -1;
    }
}

static int register_agent(struct umad_file *file, struct ib_user_mad_reg_req2 *request)
{
    if (request->flags & ~IB_USER_MAD_REG_FLAGS_CAP) {
        request->flags = IB_USER_MAD_REG_FLAGS_CAP;
        return fail(EINVAL);
    }
    if (request->rmpp_version > RMPP_VERSION)
        return fail(EINVAL);

    struct sim_agent_request wanted = {
        .methods = {request->method_mask[0], request->method_mask[1]},
        .qpn = request->qpn,
        .oui = request->oui,
        .mgmt_class = request->mgmt_class,
        .class_version = request->mgmt_class_version,
        .kernel_rmpp = request->rmpp_version && !(request->flags & IB_USER_MAD_USER_RMPP),
    };
    int agent = sim_call(file->requests, SIM_REGISTER, &wanted, sizeof(wanted));
    if (agent < 0)
        return -1;
    request->id = (uint32_t)agent;
    file->agents |= UINT32_C(1) << agent;
    return 0;
}

static int register_old_agent(struct umad_file *file, struct ib_user_mad_reg_req *old)
{
    struct ib_user_mad_reg_req2 request = {.qpn = old->qpn,
                                           .mgmt_class = old->mgmt_class,
                                           .mgmt_class_version = old->mgmt_class_version,
                                           .oui =
                                               old->oui[0] << 16 | old->oui[1] << 8 | old->oui[2],
                                           .rmpp_version = old->rmpp_version};

    memcpy(request.method_mask, old->method_mask, sizeof(request.method_mask));

    int result = register_agent(file, &request);
    old->id = request.id;
    return result;
}

static int unregister_agent(struct umad_file *file, const uint32_t *agent)
{
    if (sim_call(file->requests, SIM_UNREGISTER, agent, sizeof(*agent)) < 0)
        return -1;
    file->agents &= ~(UINT32_C(1) << *agent);
    return 0;
}

int umad_file_ioctl(struct umad_file *file, unsigned long request, void *argument)
{
    int cancel_state = enter(&file->writing);
    int result = 0;

    if (request == IB_USER_MAD_REGISTER_AGENT)
        result = register_old_agent(file, argument);
    else if (request == IB_USER_MAD_REGISTER_AGENT2)
        result = register_agent(file, argument);
    else if (request == IB_USER_MAD_UNREGISTER_AGENT)
        result = unregister_agent(file, argument);
    else if (request != IB_USER_MAD_ENABLE_PKEY)
        result = fail(ENOTTY);
    leave(&file->writing, cancel_state);
    return result;
}
