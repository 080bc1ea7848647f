/* The server's side of a host's umad, issm and event files. */
#include "cs/alloc.h"
#include "ib/wire.h"
#include "sim/tool/host.h"
#include "sim/tool/server.h"

#include <errno.h>
#include <string.h>

enum {
    OUTPUT_LIMIT = 256 << 10 /* past this, MADs wait in the model's queue, which is bounded */
};

_Static_assert(SIM_LEAST_FRAME == sizeof(struct ib_user_mad) + IB_MAD_SIZE, "umad header size");

static void wake_reader(void *context)
{
    const struct connection *connection = context;

    if (connection->partner)
        connection_wake(connection->partner);
}

static void try_issm(struct connection *connection, bool may_wait)
{
    int result = sim_hold_issm(connection->client, true);

    if (result == -EAGAIN && may_wait) {
        connection->role = CONNECTION_AWAITS_ISSM;
        return;
    }
    connection->role = result ? CONNECTION_ANSWERED : CONNECTION_ISSM;
    connection_reply(connection, result, NULL);
}

static void open_device(struct connection *connection, enum sim_request_kind kind,
                        struct sim_device device)
{
    struct server *server = connection->server;

    connection->role = CONNECTION_ANSWERED;
    connection->port = host_device_port(server, device.node, device.index, &connection->ethernet);
    if (connection->port == FABRIC_NONE) {
        connection_reply(connection, -ENOENT, NULL);
        return;
    }
    connection->node = device.node;
    if (kind == SIM_OPEN_EVENTS) {
        connection->role = CONNECTION_EVENTS;
        connection_reply(connection, 0, NULL);
        return;
    }
    connection->client = sim_open(server->sim, connection->port);
    if (kind == SIM_OPEN_UMAD) {
        connection->role = CONNECTION_UMAD;
        connection->ticket = ++server->tickets & INT32_MAX;
        sim_on_wake(connection->client, wake_reader, connection);
        connection_reply(connection, (int)connection->ticket, NULL);
    } else if (connection->ethernet) {
        connection_reply(connection, -EOPNOTSUPP, NULL);
    } else {
        try_issm(connection, device.may_wait);
    }
}

static bool pair(struct connection *connection, uint32_t ticket)
{
    const struct fabric *fabric = sim_fabric(connection->server->sim);
    int family = sim_options(connection->server->sim)->omni_path ? SIM_PORT_IS_OMNI_PATH : 0;
    struct connection *file;

    for (file = first_connection(connection->server); file; file = next_connection(file)) {
        if (file->role != CONNECTION_UMAD || file->ticket != ticket || file->partner)
            continue;
        connection->role = CONNECTION_MADS;
        connection->partner = file;
        file->partner = connection;
        connection_reply(connection, fabric_port(fabric, file->port)->number | family, NULL);
        return true;
    }
    return false;
}

static int register_agent(const struct connection *connection, struct sim_agent_request request)
{
    struct sim_registration registration = {.mgmt_class = (uint8_t)request.mgmt_class,
                                            .class_version = request.class_version,
                                            .smi = request.qpn == 0,
                                            .rmpp = request.kernel_rmpp,
                                            .oui = request.oui,
                                            .methods = {request.methods[0], request.methods[1]}};
    bool smp_class = request.mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED ||
                     request.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;

    if (request.qpn > 1 || (smp_class && !registration.smi))
        return -EINVAL;
    if (connection->ethernet)
        return -EPROTONOSUPPORT;
    return sim_register(connection->client, &registration);
}

static int write_mad(const struct connection *connection, const uint8_t *payload, size_t length)
{
    struct ib_user_mad header;

    memcpy(&header, payload, sizeof(header));

    struct sim_address to = {.lid = be16toh(header.addr.lid),
                             .qpn = be32toh(header.addr.qpn),
                             .sl = header.addr.sl,
                             .path_bits = header.addr.path_bits,
                             .pkey_index = header.addr.pkey_index,
                             .has_grh = header.addr.grh_present,
                             .hop_limit = header.addr.hop_limit,
                             .traffic_class = header.addr.traffic_class,
                             .flow_label = be32toh(header.addr.flow_label)};
    memcpy(to.gid, header.addr.gid, sizeof(to.gid));
    return sim_send(connection->client, (int)header.agent_id, &to, payload + sizeof(header),
                    length - sizeof(header), header.timeout_ms, header.retries);
}

/* Copies a payload that must be exactly 'size' bytes long. */
static bool unpack(void *into, size_t size, const uint8_t *payload, size_t length)
{
    if (length == size)
        memcpy(into, payload, size);
    return length == size;
}

static bool serve_umad(struct connection *connection, enum sim_request_kind kind,
                       const uint8_t *payload, size_t length)
{
    struct sim_agent_request request;
    int32_t agent;
    int result;

    if ((kind == SIM_WRITE || kind == SIM_WRITE_QUIET) && length >= sizeof(struct ib_user_mad))
        result = write_mad(connection, payload, length);
    else if (kind == SIM_REGISTER && unpack(&request, sizeof(request), payload, length))
        result = register_agent(connection, request);
    else if (kind == SIM_UNREGISTER && unpack(&agent, sizeof(agent), payload, length))
        result = sim_unregister(connection->client, agent);
    else
        return false;
    if (kind != SIM_WRITE_QUIET)
        connection_reply(connection, result, NULL);
    return true;
}

bool device_serve(struct connection *connection, enum sim_request_kind kind, const uint8_t *payload,
                  size_t length)
{
    struct sim_device device;
    uint32_t ticket;

    if (connection->role == CONNECTION_UMAD)
        return serve_umad(connection, kind, payload, length);
    if (connection->role != CONNECTION_NEW)
        return false;
    if (kind == SIM_OPEN_MADS)
        return unpack(&ticket, sizeof(ticket), payload, length) && pair(connection, ticket);
    if ((kind != SIM_OPEN_UMAD && kind != SIM_OPEN_ISSM && kind != SIM_OPEN_EVENTS) ||
        !unpack(&device, sizeof(device), payload, length))
        return false;
    open_device(connection, kind, device);
    return true;
}

static void put_mad(struct connection *connection, const struct sim_message *message)
{
    static const uint8_t padding[IB_MAD_SIZE];
    const struct sim_address *from = &message->address;
    struct ib_user_mad header = {.agent_id = (uint32_t)message->agent,
                                 .status = (uint32_t)message->status,
                                 .length = (uint32_t)(sizeof(header) + message->length),
                                 .addr = {.qpn = htobe32(from->qpn),
                                          .lid = htobe16(from->lid),
                                          .sl = from->sl,
                                          .path_bits = from->path_bits,
                                          .grh_present = from->has_grh,
                                          .hop_limit = from->hop_limit,
                                          .traffic_class = from->traffic_class,
                                          .flow_label = htobe32(from->flow_label),
                                          .pkey_index = from->pkey_index}};

    memcpy(header.addr.gid, from->gid, sizeof(from->gid));
    connection_put(connection, &header, sizeof(header));
    connection_put(connection, message->mad, message->length);
    if (message->length < IB_MAD_SIZE)
        connection_put(connection, padding, IB_MAD_SIZE - message->length);
}

void device_fetch_mads(struct connection *connection)
{
    while (connection->role == CONNECTION_MADS &&
           evbuffer_get_length(connection->output) < OUTPUT_LIMIT) {
        struct sim_message *message = sim_receive(connection->partner->client);

        if (!message)
            return;
        put_mad(connection, message);
        free(message);
    }
}

void device_close(struct connection *connection)
{
    struct connection *other;

    server_catch_up(connection->server);
    sim_close(connection->client);
    if (connection->role != CONNECTION_ISSM)
        return;
    for (other = first_connection(connection->server); other; other = next_connection(other)) {
        if (other->role == CONNECTION_AWAITS_ISSM)
            try_issm(other, true);
    }
}

void device_send_event(struct server *server, fabric_node_id node, struct sim_event event)
{
    struct connection *connection;

    for (connection = first_connection(server); connection;
         connection = next_connection(connection)) {
        if (connection->role == CONNECTION_EVENTS && connection->node == node &&
            evbuffer_get_length(connection->output) < OUTPUT_LIMIT)
            connection_put(connection, &event, sizeof(event));
    }
}
