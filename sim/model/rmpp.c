#include "sim/model/rmpp.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum {
    VENDOR_DATA = 40,
    DEVICE_DATA = 64,
    RECORD_UNIT = 8,
    WINDOW = 64,
    TRANSFER_TIME = 40 * CS_SECOND,
    LINGER_TIME = 10 * CS_SECOND, /* a finished transfer is still acknowledged */
    LONGEST_TRANSFER = 256 << 20,
};

struct sim_transfer {
    struct sim_timer timer;
    struct sim_transfer *next;
    struct sim_client *client;
    uint64_t tid;
    uint16_t slid;
    uint8_t mgmt_class, method;

    uint32_t received; /* the segments up to this one are in 'bytes' */
    uint32_t window_end;
    bool complete;
    struct sim_packet *early[WINDOW]; /* by segment number, modulo the window */
    uint8_t *bytes;
    size_t length, capacity;
};

bool sim_class_has_rmpp(uint64_t mgmt_class)
{
    return mgmt_class == UMAD_CLASS_SUBN_ADM || mgmt_class == UMAD_CLASS_DEVICE_MGMT ||
           mgmt_class == UMAD_CLASS_DEVICE_ADM || mgmt_class == UMAD_CLASS_BIS ||
           (mgmt_class >= UMAD_CLASS_VENDOR_RANGE2_START &&
            mgmt_class <= UMAD_CLASS_VENDOR_RANGE2_END);
}

bool sim_rmpp_is_segment(const struct sim_packet *packet)
{
    return !packet->segmented && sim_class_has_rmpp(ib_get(packet->mad, IB_MAD_CLASS)) &&
           (ib_get(packet->mad, IB_RMPP_FLAGS) & UMAD_RMPP_FLAG_ACTIVE);
}

size_t sim_rmpp_data_offset(const uint8_t *mad)
{
    uint64_t mgmt_class = ib_get(mad, IB_MAD_CLASS);

    if (mgmt_class == UMAD_CLASS_SUBN_ADM)
        return IB_SA_DATA;
    return mgmt_class >= UMAD_CLASS_VENDOR_RANGE2_START ? VENDOR_DATA : DEVICE_DATA;
}

static size_t data_per_segment(const struct sim *sim, const uint8_t *mad)
{
    return sim_format(sim, mad)->size - sim_rmpp_data_offset(mad);
}

/* PayloadLength counts the class's own header too, once for each segment. */
static size_t class_header_size(const uint8_t *mad)
{
    return sim_rmpp_data_offset(mad) - SIM_RMPP_HEADER_END;
}

uint32_t sim_rmpp_segment_count(const struct sim *sim, const struct sim_packet *transfer)
{
    size_t data = transfer->length - sim_rmpp_data_offset(transfer->mad);
    size_t each = data_per_segment(sim, transfer->mad);

    return (uint32_t)CS_MAX((data + each - 1) / each, 1);
}

void sim_rmpp_fill_header(const struct sim *sim, struct sim_packet *transfer)
{
    uint8_t *mad = transfer->mad;
    size_t data = transfer->length - sim_rmpp_data_offset(mad);
    uint32_t segments = sim_rmpp_segment_count(sim, transfer);

    ib_put(mad, IB_RMPP_VERSION, UMAD_RMPP_VERSION);
    ib_put(mad, IB_RMPP_TYPE, SIM_RMPP_DATA);
    ib_put(mad, IB_RMPP_FLAGS,
           UMAD_RMPP_FLAG_ACTIVE | SIM_RMPP_FIRST | (segments == 1 ? SIM_RMPP_LAST : 0));
    ib_put(mad, SIM_RMPP_SEGMENT, 1);
    ib_put(mad, SIM_RMPP_PAYLOAD_LENGTH, data + segments * class_header_size(mad));
}

/* A packet with the addresses of 'model', and the first 'kept' of 'bytes'. */
static struct sim_packet *packet_like(const struct sim *sim, const struct sim_packet *model,
                                      const uint8_t *bytes, size_t kept)
{
    size_t room = CS_MAX(sim_format(sim, model->mad)->size, kept);
    struct sim_packet *packet = sim_packet_create(model->from, kept, room);

    *packet = *model;
    packet->length = kept;
    packet->room = room;
    memcpy(packet->mad, bytes, kept);
    return packet;
}

struct sim_packet *sim_rmpp_segment(const struct sim *sim, const struct sim_packet *transfer,
                                    uint32_t number)
{
    size_t offset = sim_rmpp_data_offset(transfer->mad);
    size_t each = data_per_segment(sim, transfer->mad);
    size_t start = offset + (number - 1) * each;
    size_t data = CS_MIN(transfer->length - start, each);
    bool last = number == sim_rmpp_segment_count(sim, transfer);
    struct sim_packet *segment = packet_like(sim, transfer, transfer->mad, offset);
    uint8_t *mad = segment->mad;

    segment->segmented = false;
    segment->length = offset + each;
    memcpy(mad + offset, transfer->mad + start, data);
    ib_put(mad, IB_RMPP_FLAGS, UMAD_RMPP_FLAG_ACTIVE | (last ? SIM_RMPP_LAST : 0));
    ib_put(mad, SIM_RMPP_SEGMENT, number);
    ib_put(mad, SIM_RMPP_PAYLOAD_LENGTH, last ? data + class_header_size(mad) : 0);
    return segment;
}

void sim_rmpp_check_table(struct sim *sim, const struct sim_packet *packet)
{
    const uint8_t *mad = packet->mad;

    if (ib_get(mad, IB_MAD_CLASS) != UMAD_CLASS_SUBN_ADM || ib_get(mad, IB_MAD_STATUS) ||
        sim_method(mad) != UMAD_SA_METHOD_GET_TABLE_RESP)
        return;

    size_t record = ib_get(mad, IB_SA_ATTRIBUTE_OFFSET) * RECORD_UNIT;
    size_t data = packet->length - IB_SA_DATA;
    if (!(ib_get(mad, IB_RMPP_FLAGS) & UMAD_RMPP_FLAG_ACTIVE))
        SIM_BROKE(sim, SIM_RULE_RMPP_FRAMING, packet->from, "a table is sent without RMPP");
    else if (record ? data % record != 0 : data != 0)
        SIM_BROKE(sim, SIM_RULE_RMPP_FRAMING, packet->from,
                  "a table of %zu bytes is not made of whole %zu-byte records", data, record);
}

static void discard(struct sim *sim, struct sim_timer *timer)
{
    struct sim_transfer *transfer = SIM_OWNER(timer, struct sim_transfer, timer);
    struct sim_transfer **link = &transfer->client->transfers;

    while (*link != transfer)
        link = &(*link)->next;
    *link = transfer->next;
    sim_timers_cancel(&sim->timers, timer);
    for (size_t i = 0; i < WINDOW; i++)
        free(transfer->early[i]);
    free(transfer->bytes);
    free(transfer);
}

void sim_rmpp_forget(struct sim_client *client)
{
    for (struct sim_transfer *transfer = client->transfers, *next; transfer; transfer = next) {
        next = transfer->next;
        discard(client->sim, &transfer->timer);
    }
}

static struct sim_transfer *find_transfer(const struct sim_client *client,
                                          const struct sim_packet *segment)
{
    const uint8_t *mad = segment->mad;
    struct sim_transfer *transfer = client->transfers;

    while (transfer &&
           (transfer->tid != ib_get(mad, IB_MAD_TID) || transfer->slid != segment->slid ||
            transfer->mgmt_class != ib_get(mad, IB_MAD_CLASS) ||
            transfer->method != sim_method(mad)))
        transfer = transfer->next;
    return transfer;
}

static struct sim_transfer *start_transfer(struct sim_client *client,
                                           const struct sim_packet *first)
{
    struct sim_transfer *transfer = cs_alloc(1, sizeof(*transfer));

    transfer->client = client;
    transfer->tid = ib_get(first->mad, IB_MAD_TID);
    transfer->slid = first->slid;
    transfer->mgmt_class = (uint8_t)ib_get(first->mad, IB_MAD_CLASS);
    transfer->method = sim_method(first->mad);
    transfer->window_end = 1;
    transfer->next = client->transfers;
    client->transfers = transfer;
    sim_after(client->sim, &transfer->timer, TRANSFER_TIME, discard);
    return transfer;
}

static void acknowledge(const struct sim_transfer *transfer, const struct sim_packet *segment)
{
    struct sim *sim = transfer->client->sim;
    struct sim_packet *ack =
        packet_like(sim, segment, segment->mad, sim_rmpp_data_offset(segment->mad));

    sim_packet_turn_back(sim, ack);
    ib_put(ack->mad, IB_MAD_METHOD, transfer->method ^ UMAD_METHOD_RESP_MASK);
    ib_put(ack->mad, IB_RMPP_TYPE, SIM_RMPP_ACK);
    ib_put(ack->mad, IB_RMPP_FLAGS, UMAD_RMPP_FLAG_ACTIVE);
    ib_put(ack->mad, SIM_RMPP_SEGMENT, transfer->received);
    ib_put(ack->mad, SIM_RMPP_WINDOW_END, transfer->window_end);
    sim_packet_send(sim, ack, 0);
}

/* The last segment may be padded: only its PayloadLength says where the data ends. */
static void append(struct sim_transfer *transfer, const struct sim_packet *segment)
{
    const uint8_t *mad = segment->mad;
    size_t start = transfer->received ? sim_rmpp_data_offset(mad) : 0;
    size_t end = sim_format(transfer->client->sim, mad)->size;

    transfer->complete = ib_get(mad, IB_RMPP_FLAGS) & SIM_RMPP_LAST;
    if (transfer->complete)
        end = CS_MIN(end, CS_MAX(SIM_RMPP_HEADER_END + ib_get(mad, SIM_RMPP_PAYLOAD_LENGTH),
                                 sim_rmpp_data_offset(mad)));
    transfer->bytes =
        cs_grow(transfer->bytes, &transfer->capacity, transfer->length + end - start, 1);
    memcpy(transfer->bytes + transfer->length, mad + start, end - start);
    transfer->length += end - start;
    transfer->received++;
}

static void append_in_order(struct sim_transfer *transfer, const struct sim_packet *segment)
{
    struct sim_packet **slot = &transfer->early[ib_get(segment->mad, SIM_RMPP_SEGMENT) % WINDOW];

    if (!*slot)
        *slot = sim_packet_copy(segment);
    while (!transfer->complete && transfer->early[(transfer->received + 1) % WINDOW]) {
        slot = &transfer->early[(transfer->received + 1) % WINDOW];
        append(transfer, *slot);
        free(*slot);
        *slot = NULL;
    }
}

static struct sim_packet *finish(struct sim_transfer *transfer, const struct sim_packet *segment)
{
    struct sim *sim = transfer->client->sim;
    struct sim_packet *whole = packet_like(sim, segment, transfer->bytes, transfer->length);

    whole->segmented = true;
    free(transfer->bytes);
    transfer->bytes = NULL;
    sim_after(sim, &transfer->timer, LINGER_TIME, discard);
    sim_rmpp_check_table(sim, whole);
    return whole;
}

static struct sim_packet *take_data(struct sim_client *client, const struct sim_packet *segment)
{
    struct sim_transfer *transfer = find_transfer(client, segment);
    uint64_t number = ib_get(segment->mad, SIM_RMPP_SEGMENT);
    bool first = ib_get(segment->mad, IB_RMPP_FLAGS) & SIM_RMPP_FIRST;

    if (first != (number == 1) || ib_get(segment->mad, IB_RMPP_VERSION) != UMAD_RMPP_VERSION) {
        SIM_BROKE(client->sim, SIM_RULE_RMPP_FRAMING, segment->from,
                  "segment %u has a wrong RMPP version or First flag", (unsigned)number);
        return NULL;
    }
    if (!transfer && first)
        transfer = start_transfer(client, segment);
    if (!transfer || number > transfer->window_end || transfer->length > LONGEST_TRANSFER)
        return NULL;
    if (number <= transfer->received || transfer->complete) {
        acknowledge(transfer, segment);
        return NULL;
    }
    append_in_order(transfer, segment);
    if (!transfer->complete && transfer->received < transfer->window_end)
        return NULL;
    if (!transfer->complete)
        transfer->window_end += WINDOW;
    acknowledge(transfer, segment);
    return transfer->complete ? finish(transfer, segment) : NULL;
}

struct sim_packet *sim_rmpp_receive(struct sim_client *client, struct sim_packet *segment)
{
    uint64_t type = ib_get(segment->mad, IB_RMPP_TYPE);
    struct sim_packet *whole = NULL;

    /* After a Stop or an Abort, the transfer times out. */
    if (type == SIM_RMPP_DATA)
        whole = take_data(client, segment);
    else if (type == SIM_RMPP_ACK)
        sim_send_take_ack(client, segment);
    else if (!type)
        SIM_BROKE(client->sim, SIM_RULE_RMPP_FRAMING, segment->from,
                  "an agent without the kernel's RMPP sets the Active flag, but no RMPP type");
    free(segment);
    return whole;
}
