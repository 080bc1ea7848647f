/* sim/judge/asker.h - asks the SA as the Linux kernel does: no RMPP, and one transaction id that is
 * sent again every 100 ms. One question at a time. */
#ifndef FM_SIM_JUDGE_ASKER_H
#define FM_SIM_JUDGE_ASKER_H

#include "sim/model/model.h"

/* The component masks of PathRecord queries. */
enum {
    SIM_PATH_AS_IPOIB = 0x340c,
    SIM_PATH_AS_RDMA_CM = 0x780f,
};

struct sim_asker {
    struct sim_timer timer; /* fires when an answer has come, or the port has changed */
    sim_timer_fn *wake;
    struct sim *sim;
    struct sim_client *client;
    fabric_port_id port;
    int agent;
    uint32_t tid;
};

struct sim_question {
    uint8_t method;
    uint16_t attribute;
    uint64_t components;
    uint8_t record[UMAD_LEN_SA_DATA];
};

void sim_asker_open(struct sim *sim, struct sim_asker *asker, fabric_port_id port,
                    sim_timer_fn *wake);
/* Does nothing if it is not open. */
void sim_asker_close(struct sim_asker *asker);
void sim_asker_ask(struct sim_asker *asker, const struct sim_question *question, unsigned tries);
/* As sim_receive(), but an answer that is too short to hold a record counts as none. */
struct sim_message *sim_asker_receive(struct sim_asker *asker);

struct sim_question sim_path_question(const struct sim *sim, fabric_port_id from, fabric_port_id to,
                                      uint16_t pkey, uint64_t components);

#endif
