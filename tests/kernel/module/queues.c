/* Queue pairs, completion queues and address handles, for the kernel's own use only. */
#include "adapter.h"

#include <rdma/ib_mad.h>

enum {
    GRH_VERSION = 6 << 28,
    GRH_CLASS_SHIFT = 20,
    GRH_NEXT_HEADER = 0x1b,
};

/* A posted receive, and later its completion; or the completion of a send. */
struct work {
    struct list_head link;
    struct ib_wc completion;
    struct ib_sge buffer;
};

struct completion_queue {
    struct ib_cq verbs;
    struct list_head done;
    bool armed;
};

struct queue_pair {
    struct ib_qp verbs;
    struct list_head posted;
    bool signals_all;
};

struct address_handle {
    struct ib_ah verbs;
    struct rdma_ah_attr address;
};

struct protection_domain {
    struct ib_pd verbs;
};

#define OWNER(type, pointer) container_of(pointer, struct type, verbs)

static void free_all(struct list_head *list)
{
    struct work *work, *next;

    list_for_each_entry_safe(work, next, list, link) kfree(work);
    INIT_LIST_HEAD(list);
}

/* With the adapter's lock held. The handlers of all its users only schedule work. */
static void finish(struct ib_cq *verbs, struct work *work)
{
    struct completion_queue *queue = OWNER(completion_queue, verbs);

    list_move_tail(&work->link, &queue->done);
    if (queue->armed) {
        queue->armed = false;
        verbs->comp_handler(verbs, verbs->cq_context);
    }
}

static int create_cq(struct ib_cq *verbs, const struct ib_cq_init_attr *wanted,
                     struct ib_udata *user)
{
    INIT_LIST_HEAD(&OWNER(completion_queue, verbs)->done);
    verbs->cqe = wanted->cqe;
    return user ? -EOPNOTSUPP : 0;
}

static int destroy_cq(struct ib_cq *verbs, struct ib_udata *user)
{
    free_all(&OWNER(completion_queue, verbs)->done);
    return 0;
}

static int poll_cq(struct ib_cq *verbs, int most, struct ib_wc *into)
{
    struct list_head *done = &OWNER(completion_queue, verbs)->done;
    unsigned long flags;
    int count = 0;

    spin_lock_irqsave(&adapter_of(verbs->device)->lock, flags);
    while (count < most && !list_empty(done)) {
        struct work *work = list_first_entry(done, struct work, link);

        into[count++] = work->completion;
        list_del(&work->link);
        kfree(work);
    }
    spin_unlock_irqrestore(&adapter_of(verbs->device)->lock, flags);
    return count;
}

static int arm_cq(struct ib_cq *verbs, enum ib_cq_notify_flags how)
{
    struct completion_queue *queue = OWNER(completion_queue, verbs);
    unsigned long flags;
    bool missed;

    spin_lock_irqsave(&adapter_of(verbs->device)->lock, flags);
    queue->armed = true;
    missed = (how & IB_CQ_REPORT_MISSED_EVENTS) && !list_empty(&queue->done);
    spin_unlock_irqrestore(&adapter_of(verbs->device)->lock, flags);
    return missed;
}

static int create_qp(struct ib_qp *verbs, struct ib_qp_init_attr *wanted, struct ib_udata *user)
{
    struct adapter *adapter = adapter_of(verbs->device);
    struct queue_pair *pair = OWNER(queue_pair, verbs);
    enum ib_qp_type type = wanted->qp_type;

    if (user || (type != IB_QPT_SMI && type != IB_QPT_GSI && type != IB_QPT_UD))
        return -EOPNOTSUPP;
    INIT_LIST_HEAD(&pair->posted);
    pair->signals_all = wanted->sq_sig_type == IB_SIGNAL_ALL_WR;
    spin_lock_irq(&adapter->lock);
    verbs->qp_num = type == IB_QPT_UD ? MANAGEMENT_QPS + adapter->last_qpn++ : type == IB_QPT_GSI;
    if (verbs->qp_num < MANAGEMENT_QPS)
        adapter->management[verbs->qp_num] = pair;
    spin_unlock_irq(&adapter->lock);
    return 0;
}

static int modify_qp(struct ib_qp *verbs, struct ib_qp_attr *wanted, int mask,
                     struct ib_udata *user)
{
    struct list_head *posted = &OWNER(queue_pair, verbs)->posted;

    if (!(mask & IB_QP_STATE))
        return 0;
    spin_lock_irq(&adapter_of(verbs->device)->lock);
    if (wanted->qp_state == IB_QPS_RESET)
        free_all(posted);
    while (wanted->qp_state == IB_QPS_ERR && !list_empty(posted)) {
        struct work *work = list_first_entry(posted, struct work, link);

        work->completion.status = IB_WC_WR_FLUSH_ERR;
        finish(verbs->recv_cq, work);
    }
    spin_unlock_irq(&adapter_of(verbs->device)->lock);
    return 0;
}

static void forget_completions(struct ib_cq *verbs, const struct ib_qp *pair)
{
    struct work *work, *next;

    list_for_each_entry_safe(work, next, &OWNER(completion_queue, verbs)->done, link)
    {
        if (work->completion.qp == pair) {
            list_del(&work->link);
            kfree(work);
        }
    }
}

static int destroy_qp(struct ib_qp *verbs, struct ib_udata *user)
{
    struct adapter *adapter = adapter_of(verbs->device);

    spin_lock_irq(&adapter->lock);
    if (verbs->qp_num < MANAGEMENT_QPS)
        adapter->management[verbs->qp_num] = NULL;
    free_all(&OWNER(queue_pair, verbs)->posted);
    forget_completions(verbs->send_cq, verbs);
    forget_completions(verbs->recv_cq, verbs);
    spin_unlock_irq(&adapter->lock);
    return 0;
}

static struct work *make_work(struct ib_qp *pair, u64 id, enum ib_wc_opcode opcode)
{
    struct work *work = kzalloc(sizeof(*work), GFP_ATOMIC);

    if (!work)
        return NULL;
    INIT_LIST_HEAD(&work->link);
    work->completion =
        (struct ib_wc){.wr_id = id, .opcode = opcode, .qp = pair, .port_num = ADAPTER_PORT};
    return work;
}

static int post_recv(struct ib_qp *verbs, const struct ib_recv_wr *request,
                     const struct ib_recv_wr **failed)
{
    unsigned long flags;

    for (; request; request = request->next) {
        struct work *work = make_work(verbs, request->wr_id, IB_WC_RECV);

        if (!work) {
            *failed = request;
            return -ENOMEM;
        }
        work->buffer = request->sg_list[0];
        spin_lock_irqsave(&adapter_of(verbs->device)->lock, flags);
        list_add_tail(&work->link, &OWNER(queue_pair, verbs)->posted);
        spin_unlock_irqrestore(&adapter_of(verbs->device)->lock, flags);
    }
    return 0;
}

/* The device does no DMA, so the addresses in a work request are the kernel's own. */
static void *memory_of(const struct ib_sge *part)
{
    return (void *)(uintptr_t)part->addr;
}

static void transmit(const struct ib_ud_wr *request)
{
    const struct rdma_ah_attr *address = &OWNER(address_handle, request->ah)->address;
    const struct ib_global_route *route = rdma_ah_read_grh(address);
    struct frame frame = {.kind = FRAME_PACKET,
                          .packet = {.qpn = request->remote_qpn,
                                     .lid = rdma_ah_get_dlid(address),
                                     .pkey_index = request->pkey_index,
                                     .sl = rdma_ah_get_sl(address),
                                     .path_bits = rdma_ah_get_path_bits(address),
                                     .has_grh = rdma_ah_get_ah_flags(address) & IB_AH_GRH,
                                     .flow_label = route->flow_label,
                                     .hop_limit = route->hop_limit,
                                     .traffic_class = route->traffic_class}};
    size_t length = 0;

    memcpy(frame.packet.gid, route->dgid.raw, FRAME_GID_SIZE);
    for (int i = 0; i < request->wr.num_sge; i++) {
        const struct ib_sge *part = &request->wr.sg_list[i];

        if (WARN_ON(part->length > FRAME_MAD_SIZE - length))
            return;
        memcpy(frame.packet.mad + length, memory_of(part), part->length);
        length += part->length;
    }
    wire_send(&frame);
}

static int post_send(struct ib_qp *verbs, const struct ib_send_wr *request,
                     const struct ib_send_wr **failed)
{
    unsigned long flags;

    for (; request; request = request->next) {
        struct work *work;

        if (verbs->qp_num < MANAGEMENT_QPS)
            transmit(ud_wr(request));
        if (!OWNER(queue_pair, verbs)->signals_all && !(request->send_flags & IB_SEND_SIGNALED))
            continue;
        work = make_work(verbs, request->wr_id, IB_WC_SEND);
        if (!work) {
            *failed = request;
            return -ENOMEM;
        }
        spin_lock_irqsave(&adapter_of(verbs->device)->lock, flags);
        finish(verbs->send_cq, work);
        spin_unlock_irqrestore(&adapter_of(verbs->device)->lock, flags);
    }
    return 0;
}

static void fill(struct work *work, const struct frame_port *port,
                 const struct frame_packet *packet)
{
    struct ib_grh *grh = memory_of(&work->buffer);
    u32 flow = GRH_VERSION | packet->traffic_class << GRH_CLASS_SHIFT | packet->flow_label;

    *grh = (struct ib_grh){.version_tclass_flow = cpu_to_be32(flow),
                           .next_hdr = GRH_NEXT_HEADER,
                           .hop_limit = packet->hop_limit,
                           .dgid.global = {port->prefix, port->port_guid}};
    memcpy(grh->sgid.raw, packet->gid, FRAME_GID_SIZE);
    memcpy(grh + 1, packet->mad, FRAME_MAD_SIZE);
    work->completion.byte_len = sizeof(*grh) + FRAME_MAD_SIZE;
    work->completion.wc_flags = packet->has_grh ? IB_WC_GRH : 0;
    work->completion.src_qp = packet->qpn;
    work->completion.slid = packet->lid;
    work->completion.pkey_index = packet->pkey_index;
    work->completion.sl = packet->sl;
    work->completion.dlid_path_bits = packet->path_bits;
}

/* As in hardware, a packet that finds no buffer is lost. */
void queues_receive(struct adapter *adapter, const struct frame_packet *packet)
{
    struct queue_pair *pair;

    spin_lock_irq(&adapter->lock);
    pair = adapter->management[packet->qpn != 0];
    if (pair && !list_empty(&pair->posted)) {
        struct work *work = list_first_entry(&pair->posted, struct work, link);

        fill(work, &adapter->port, packet);
        finish(pair->verbs.recv_cq, work);
    }
    spin_unlock_irq(&adapter->lock);
}

static int create_ah(struct ib_ah *verbs, struct rdma_ah_init_attr *wanted, struct ib_udata *user)
{
    OWNER(address_handle, verbs)->address = *wanted->ah_attr;
    return 0;
}

/* The kernel matches a response to its request by this. */
static int query_ah(struct ib_ah *verbs, struct rdma_ah_attr *into)
{
    *into = OWNER(address_handle, verbs)->address;
    return 0;
}

static int destroy_ah(struct ib_ah *verbs, u32 flags)
{
    return 0;
}

static int keep_domain(struct ib_pd *verbs, struct ib_udata *user)
{
    return 0;
}

static int ignore_group(struct ib_qp *verbs, union ib_gid *gid, u16 lid)
{
    return 0;
}

const struct ib_device_ops queue_operations = {
    .alloc_pd = keep_domain,
    .dealloc_pd = keep_domain,
    .create_cq = create_cq,
    .destroy_cq = destroy_cq,
    .poll_cq = poll_cq,
    .req_notify_cq = arm_cq,
    .create_qp = create_qp,
    .modify_qp = modify_qp,
    .destroy_qp = destroy_qp,
    .post_recv = post_recv,
    .post_send = post_send,
    .create_ah = create_ah,
    .query_ah = query_ah,
    .destroy_ah = destroy_ah,
    .attach_mcast = ignore_group,
    .detach_mcast = ignore_group,
    INIT_RDMA_OBJ_SIZE(ib_pd, protection_domain, verbs),
    INIT_RDMA_OBJ_SIZE(ib_cq, completion_queue, verbs),
    INIT_RDMA_OBJ_SIZE(ib_qp, queue_pair, verbs),
    INIT_RDMA_OBJ_SIZE(ib_ah, address_handle, verbs),
};
