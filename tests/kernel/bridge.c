/* Joins the guest's adapter to a port of fmsim. It runs under `fmsim exec`, and holds the port's
 * bare wire. Usage: bridge DESCRIPTOR, which is a stream of frames to and from the guest. */
#include "ib/wire.h"
#include "sim/protocol.h"
#include "sim/sim.h"
#include "tests/kernel/module/frame.h"

#include <endian.h>
#include <err.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <limits.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    PORT = 1,
    CLOSED = -1,
};

struct bridge {
    int guest;
    int umad;
    int agent;
    int issm;
    struct ibv_context *events;
};

union umad_buffer {
    ib_user_mad_t header;
    uint8_t bytes[sizeof(ib_user_mad_t) + FRAME_MAD_SIZE];
};

static void tell_guest(const struct bridge *bridge, const struct frame *frame)
{
    if (send(bridge->guest, frame, sizeof(*frame), MSG_NOSIGNAL) != sizeof(*frame))
        exit(EXIT_SUCCESS);
}

static bool is_directed(const uint8_t *mad)
{
    return ib_get(mad, IB_MAD_CLASS) == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

/* fmsim moves the hop pointer over the whole route, but the kernel makes the first move and the
 * last itself. A route that starts or ends by LID has no such move at that end. */
static void take_back_move(uint8_t *mad, bool leaving)
{
    bool returning = ib_get(mad, IB_SMP_RETURNING);
    ib_field this_end = leaving == returning ? IB_SMP_DR_DLID : IB_SMP_DR_SLID;

    if (is_directed(mad) && ib_get(mad, this_end) == IB_PERMISSIVE_LID)
        ib_put(mad, IB_SMP_HOP_POINTER, ib_get(mad, IB_SMP_HOP_POINTER) + (returning ? 1 : -1));
}

static void send_packet(const struct bridge *bridge, struct frame_packet *packet)
{
    union umad_buffer buffer = {.header.addr = {.qpn = htobe32(packet->qpn),
                                                .lid = htobe16(packet->lid),
                                                .sl = packet->sl,
                                                .path_bits = packet->path_bits,
                                                .grh_present = packet->has_grh,
                                                .hop_limit = packet->hop_limit,
                                                .traffic_class = packet->traffic_class,
                                                .flow_label = htobe32(packet->flow_label),
                                                .pkey_index = packet->pkey_index}};

    take_back_move(packet->mad, true);
    memcpy(buffer.header.addr.gid, packet->gid, FRAME_GID_SIZE);
    memcpy(umad_get_mad(&buffer), packet->mad, FRAME_MAD_SIZE);
    if (umad_send(bridge->umad, bridge->agent, &buffer, FRAME_MAD_SIZE, 0, 0) < 0)
        warn("fmsim refuses a packet that the kernel has sent");
}

static void receive_packet(const struct bridge *bridge)
{
    union umad_buffer buffer;
    const ib_mad_addr_t *from = &buffer.header.addr;
    int length = FRAME_MAD_SIZE;

    if (umad_recv(bridge->umad, &buffer, &length, 0) < 0)
        err(EXIT_FAILURE, "cannot read from fmsim");

    uint8_t *mad = umad_get_mad(&buffer);
    bool from_firmware = is_directed(mad) && !ib_get(mad, IB_SMP_HOP_COUNT) &&
                         ib_get(mad, IB_SMP_DR_DLID) == IB_PERMISSIVE_LID;
    struct frame frame = {.kind = from_firmware ? FRAME_FIRMWARE : FRAME_PACKET,
                          .tag = ib_get(mad, IB_MAD_TID),
                          .packet = {.qpn = be32toh(from->qpn),
                                     .lid = be16toh(from->lid),
                                     .sl = from->sl,
                                     .path_bits = from->path_bits,
                                     .has_grh = from->grh_present,
                                     .hop_limit = from->hop_limit,
                                     .traffic_class = from->traffic_class,
                                     .flow_label = be32toh(from->flow_label),
                                     .pkey_index = from->pkey_index}};
    if (!from_firmware)
        take_back_move(mad, false);
    memcpy(frame.packet.gid, from->gid, FRAME_GID_SIZE);
    memcpy(frame.packet.mad, mad, FRAME_MAD_SIZE);
    tell_guest(bridge, &frame);
}

static void set_is_sm(struct bridge *bridge, bool is_sm)
{
    char path[PATH_MAX];

    if (is_sm == (bridge->issm != CLOSED))
        return;
    if (!is_sm) {
        close(bridge->issm);
        bridge->issm = CLOSED;
    } else if (umad_get_issm_path(SIM_DEVICE_NAME, PORT, path, sizeof(path)) < 0 ||
               (bridge->issm = open(path, O_RDWR | O_CLOEXEC)) < 0) {
        err(EXIT_FAILURE, "cannot hold issm");
    }
}

static struct frame_port read_port(void)
{
    umad_ca_t device;

    if (umad_get_ca(SIM_DEVICE_NAME, &device) < 0 || device.ports[PORT]->pkeys_size != FRAME_PKEYS)
        errx(EXIT_FAILURE, "cannot read a port with %d P_Keys", FRAME_PKEYS);

    const umad_port_t *port = device.ports[PORT];
    struct frame_port state = {.node_guid = device.node_guid,
                               .port_guid = port->port_guid,
                               .prefix = port->gid_prefix,
                               .capabilities = be32toh(port->capmask),
                               .lid = port->base_lid,
                               .sm_lid = port->sm_lid,
                               .lmc = port->lmc,
                               .sm_sl = port->sm_sl,
                               .state = port->state,
                               .physical_state = port->phys_state};
    memcpy(state.pkeys, port->pkeys, sizeof(state.pkeys));
    umad_release_ca(&device);
    return state;
}

static void serve_guest(struct bridge *bridge)
{
    struct frame frame;

    if (!sim_hear(bridge->guest, &frame, sizeof(frame)))
        exit(EXIT_SUCCESS);
    if (frame.kind != FRAME_PORT) {
        send_packet(bridge, &frame.packet);
        return;
    }
    set_is_sm(bridge, frame.port.is_sm);
    frame.port = read_port();
    tell_guest(bridge, &frame);
}

static void pass_event(const struct bridge *bridge)
{
    struct ibv_async_event event;

    if (ibv_get_async_event(bridge->events, &event) < 0)
        err(EXIT_FAILURE, "cannot read an event");
    tell_guest(bridge, &(struct frame){.kind = FRAME_EVENT, .event = event.event_type});
    ibv_ack_async_event(&event);
}

static struct bridge open_bridge(int guest)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct bridge bridge = {.guest = guest,
                            .umad = umad_open_port(SIM_DEVICE_NAME, PORT),
                            .issm = CLOSED,
                            .events = devices && *devices ? ibv_open_device(*devices) : NULL};

    bridge.agent = umad_register(bridge.umad, SIM_WIRE_CLASS, 0, 0, NULL);
    if (!bridge.events || bridge.agent < 0)
        errx(EXIT_FAILURE, "cannot open fmsim's port");
    ibv_free_device_list(devices);
    return bridge;
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(EXIT_FAILURE, "usage: bridge DESCRIPTOR");

    struct bridge bridge = open_bridge((int)strtol(argv[1], NULL, 10));
    struct pollfd sources[] = {{.fd = bridge.events->async_fd, .events = POLLIN},
                               {.fd = umad_get_fd(bridge.umad), .events = POLLIN},
                               {.fd = bridge.guest, .events = POLLIN}};
    while (poll(sources, sizeof(sources) / sizeof(*sources), -1) > 0) {
        if (sources[0].revents)
            pass_event(&bridge);
        if (sources[1].revents)
            receive_packet(&bridge);
        if (sources[2].revents)
            serve_guest(&bridge);
    }
    err(EXIT_FAILURE, "poll");
}
