/* sim/model/rmpp.h - the kernel's side of RMPP.
 * Between two agents that leave RMPP to the kernel, a transfer travels as one packet. Where a
 * program does RMPP itself, each segment and acknowledgement is a packet of its own. */
#ifndef FM_SIM_MODEL_RMPP_H
#define FM_SIM_MODEL_RMPP_H

#include "sim/model/client.h"

enum sim_rmpp_field {
    SIM_RMPP_SEGMENT = IB_BYTES(28, 4),
    SIM_RMPP_PAYLOAD_LENGTH = IB_BYTES(32, 4),
    SIM_RMPP_WINDOW_END = IB_BYTES(32, 4), /* in an acknowledgement */
};

enum {
    SIM_RMPP_HEADER_END = 36,

    SIM_RMPP_DATA = 1, /* types */
    SIM_RMPP_ACK = 2,

    SIM_RMPP_FIRST = 2, /* flags */
    SIM_RMPP_LAST = 4,
};

bool sim_class_has_rmpp(uint64_t mgmt_class);
/* Whether the packet is a single part of a transfer: data, an acknowledgement or an abort. */
bool sim_rmpp_is_segment(const struct sim_packet *packet);
/* Each segment repeats the headers up to here. */
size_t sim_rmpp_data_offset(const uint8_t *mad);

/* These three are for a whole transfer. Its RMPP header is that of its first segment. */
void sim_rmpp_fill_header(const struct sim *sim, struct sim_packet *transfer);
uint32_t sim_rmpp_segment_count(const struct sim *sim, const struct sim_packet *transfer);
struct sim_packet *sim_rmpp_segment(const struct sim *sim, const struct sim_packet *transfer,
                                    uint32_t number);
/* If the packet is one of the SA's tables, notes what is wrong with its framing. */
void sim_rmpp_check_table(struct sim *sim, const struct sim_packet *packet);

/* Takes a segment over. Returns the whole transfer if that is now complete, or else NULL. */
struct sim_packet *sim_rmpp_receive(struct sim_client *client, struct sim_packet *segment);
/* Drops the transfers that the client is receiving. */
void sim_rmpp_forget(struct sim_client *client);

#endif
