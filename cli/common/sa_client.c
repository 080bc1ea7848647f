#include "cli/common/sa_client.h"

#include "cs/alloc.h"
#include "fabric/attributes.h"
#include "ib/port.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define PAUSE (200 * CS_MS)

enum {
    FIRST_WAIT_MS = 500,
    LONGEST_WAIT_MS = 8000,
    /* The kernel hands an unanswered send back; this is in case it does not. It also gives a long
     * table the time to arrive. */
    MARGIN_MS = 2000,
};

enum attempt {
    DONE,
    NOT_YET,
    HOPELESS,
};

struct cli_sa cli_sa_create(const struct cli_call *call)
{
    return (struct cli_sa){.call = call, .descriptor = -1};
}

void cli_sa_close(struct cli_sa *sa)
{
    if (sa->descriptor >= 0)
        umad_close_port(sa->descriptor);
    sa->descriptor = -1;
}

static bool take_addresses(struct cli_sa *sa, const umad_port_t *port)
{
    unsigned index = 0;

    while (index < port->pkeys_size &&
           (port->pkeys[index] & FABRIC_PKEY_BASE) != FABRIC_PKEY_DEFAULT)
        index++;
    if (port->state != FABRIC_ACTIVE || !port->sm_lid || index == port->pkeys_size)
        return cs_fail(sa->call->error, "no subnet manager has brought up the port %s:%d",
                       port->ca_name, port->portnum);
    sa->prefix = be64toh(port->gid_prefix);
    sa->guid = be64toh(port->port_guid);
    sa->lid = (uint16_t)port->base_lid;
    sa->sm_lid = (uint16_t)port->sm_lid;
    sa->sm_sl = (uint8_t)port->sm_sl;
    sa->pkey_index = (uint16_t)index;
    return true;
}

static enum attempt open_agent(struct cli_sa *sa, const umad_port_t *port)
{
    errno = 0;
    sa->descriptor = umad_open_port(port->ca_name, port->portnum);
    if (sa->descriptor >= 0)
        sa->agent = umad_register(sa->descriptor, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                                  UMAD_RMPP_VERSION, NULL);
    if (sa->descriptor >= 0 && sa->agent >= 0)
        return DONE;

    int cause = errno ? errno : ENODEV;
    cli_sa_close(sa);
    cs_fail(sa->call->error, "cannot open %s:%d: %s", port->ca_name, port->portnum,
            strerror(cause));
    return cause == EACCES || cause == EPERM ? HOPELESS : NOT_YET;
}

static enum attempt connect_port(struct cli_sa *sa)
{
    const char *wanted = sa->call->options->given[CLI_PORT];
    struct ib_port_name name;
    umad_port_t port = {0};

    if (sa->descriptor >= 0)
        return DONE;
    if (!ib_choose_client_port(wanted ? wanted : "", &name, sa->call->error))
        return NOT_YET;
    if (umad_get_port(name.device, name.number, &port) != 0) {
        cs_fail(sa->call->error, "cannot read the state of %s:%d", name.device, name.number);
        return NOT_YET;
    }

    enum attempt outcome = take_addresses(sa, &port) ? open_agent(sa, &port) : NOT_YET;
    umad_release_port(&port);
    return outcome;
}

/* Whether to try again. The port is opened anew, since the SM may have moved. */
static bool pause_after(struct cli_sa *sa, enum attempt outcome, cs_time deadline)
{
    if (outcome != NOT_YET || cs_now() + PAUSE > deadline)
        return false;
    cli_sa_close(sa);
    usleep(PAUSE);
    return true;
}

bool cli_sa_await(struct cli_sa *sa)
{
    cs_time deadline = cs_now() + sa->call->options->timeout;
    enum attempt outcome;

    do
        outcome = connect_port(sa);
    while (pause_after(sa, outcome, deadline));
    return outcome == DONE;
}

static bool send_request(struct cli_sa *sa, const struct cli_sa_request *request, int wait_ms)
{
    void *umad = cs_alloc(1, umad_size() + IB_MAD_SIZE);
    uint8_t *mad = umad_get_mad(umad);

    ib_mad_start(mad, IB_MAD_SIZE, UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, request->method,
                 request->attribute, ++sa->tid);
    ib_put(mad, IB_MAD_CLASS_VERSION, UMAD_SA_CLASS_VERSION);
    ib_put(mad, IB_SA_COMPONENT_MASK, request->components);
    memcpy(mad + IB_SA_DATA, request->record, sizeof(request->record));
    umad_set_addr(umad, sa->sm_lid, SA_QP, sa->sm_sl, (int)UMAD_QKEY);
    umad_set_pkey(umad, sa->pkey_index);

    bool sent = umad_send(sa->descriptor, sa->agent, umad, IB_MAD_SIZE, wait_ms, 0) >= 0;
    free(umad);
    return sent;
}

/* A umad buffer for the caller to free, or NULL. */
static void *receive(const struct cli_sa *sa, int wait_ms, size_t *length)
{
    for (int room = IB_MAD_SIZE;;) {
        void *umad = cs_alloc(1, umad_size() + (size_t)room);
        int needed = room;
        int result = umad_recv(sa->descriptor, umad, &needed, wait_ms);

        *length = (size_t)CS_MAX(needed, 0);
        if (result >= 0 && !umad_status(umad) && *length >= IB_SA_DATA)
            return umad;
        free(umad);
        if (result != -ENOSPC || needed <= room)
            return NULL;
        room = needed;
    }
}

static void take_records(const uint8_t *mad, size_t length, size_t size, struct cli_sa_reply *reply)
{
    bool is_table = ib_get(mad, IB_MAD_METHOD) == UMAD_SA_METHOD_GET_TABLE_RESP;
    size_t stride = is_table ? ib_get(mad, IB_SA_ATTRIBUTE_OFFSET) * SA_RECORD_ALIGNMENT : size;

    if (reply->status || stride < size || length < IB_SA_DATA + stride)
        return;
    reply->count = is_table ? (length - IB_SA_DATA) / stride : 1;
    reply->records = cs_alloc(reply->count, size);
    for (size_t i = 0; i < reply->count; i++)
        memcpy(reply->records + i * size, mad + IB_SA_DATA + i * stride, size);
}

static enum attempt try_once(struct cli_sa *sa, const struct cli_sa_request *request, size_t size,
                             int wait_ms, struct cli_sa_reply *reply)
{
    size_t length;
    void *umad =
        send_request(sa, request, wait_ms) ? receive(sa, wait_ms + MARGIN_MS, &length) : NULL;

    if (!umad) {
        reply->was_resent = true;
        return NOT_YET;
    }
    reply->status = ib_get(umad_get_mad(umad), IB_MAD_STATUS);
    take_records(umad_get_mad(umad), length, size, reply);
    free(umad);
    /* The second is what the kernel answers for an SM that has stopped. */
    return reply->status == UMAD_STATUS_BUSY || reply->status == UMAD_STATUS_ATTR_NOT_SUPPORTED
               ? NOT_YET
               : DONE;
}

bool cli_sa_ask(struct cli_sa *sa, const struct cli_sa_request *request, size_t size,
                struct cli_sa_reply *reply)
{
    cs_time deadline = cs_now() + sa->call->options->timeout;
    int wait_ms = FIRST_WAIT_MS;
    enum attempt outcome;

    *reply = (struct cli_sa_reply){0};
    do {
        outcome = connect_port(sa);
        if (outcome != DONE)
            continue;

        cs_time left_ms = (deadline - CS_MIN(deadline, cs_now())) / CS_MS;
        outcome = try_once(sa, request, size,
                           (int)CS_MIN((cs_time)wait_ms, CS_MAX(left_ms, FIRST_WAIT_MS)), reply);
        wait_ms = CS_MIN(2 * wait_ms, LONGEST_WAIT_MS);
        if (outcome != DONE)
            cs_fail(sa->call->error, "the SA at LID %u does not answer", sa->sm_lid);
    } while (pause_after(sa, outcome, deadline));
    if (outcome != DONE)
        cli_sa_close(sa);
    return outcome == DONE;
}
