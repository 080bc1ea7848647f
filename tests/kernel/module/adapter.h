/* tests/kernel/module/adapter.h - an InfiniBand adapter for tests, whose cable is /dev/fmwire.
 * It carries what QP0 and QP1 send and receive. Other queue pairs' packets go nowhere. */
#ifndef FM_TESTS_KERNEL_ADAPTER_H
#define FM_TESTS_KERNEL_ADAPTER_H

#include "frame.h"

#include <rdma/ib_verbs.h>

enum {
    ADAPTER_PORT = 1,
    MANAGEMENT_QPS = 2,
};

struct adapter {
    struct ib_device device;
    spinlock_t lock; /* for what follows, and for all of its queues */
    struct frame_port port;
    struct queue_pair *management[MANAGEMENT_QPS];
    u32 last_qpn;
    bool is_sm;
};

static inline struct adapter *adapter_of(struct ib_device *device)
{
    return container_of(device, struct adapter, device);
}

extern const struct ib_device_ops queue_operations;
void queues_receive(struct adapter *adapter, const struct frame_packet *packet);

int wire_start(void);
/* Packets and events go to this adapter from now on. NULL: to none. */
void wire_plug(struct adapter *adapter);
/* Never sleeps. */
void wire_send(const struct frame *frame);
/* Sleeps until the answer has replaced 'frame'. False if none comes in time. */
bool wire_ask(struct frame *frame, unsigned seconds);

#endif
