/* The adapter and its port. Writing "fmwire" to /sys/bus/platform/drivers/fmwire/bind or unbind
 * adds or removes it, once something relays /dev/fmwire to the host. */
#include "adapter.h"

#include <linux/module.h>
#include <linux/platform_device.h>
#include <rdma/ib_smi.h>

enum {
    HOST_PATIENCE = 60,    /* seconds */
    FIRMWARE_PATIENCE = 2, /* it drops an SMP with a wrong M_Key */
    PLENTY = 1 << 16,
    MOST_SGES = 32,
    SUBNET_TIMEOUT = 18,
    RXE_ABI_VERSION = 2,
};

struct user_context {
    struct ib_ucontext verbs;
};

static bool read_port(struct adapter *adapter, struct frame_port *port)
{
    struct frame frame = {
        .kind = FRAME_PORT, .tag = ktime_get_ns(), .port.is_sm = READ_ONCE(adapter->is_sm)};

    if (!wire_ask(&frame, HOST_PATIENCE))
        return false;
    spin_lock_irq(&adapter->lock);
    adapter->port = *port = frame.port;
    spin_unlock_irq(&adapter->lock);
    return true;
}

static int query_port(struct ib_device *device, u32 number, struct ib_port_attr *into)
{
    struct frame_port port;

    if (!read_port(adapter_of(device), &port))
        return -EIO;
    *into = (struct ib_port_attr){.state = port.state,
                                  .phys_state = port.physical_state,
                                  .port_cap_flags = port.capabilities,
                                  .lid = port.lid,
                                  .lmc = port.lmc,
                                  .sm_lid = port.sm_lid,
                                  .sm_sl = port.sm_sl,
                                  .subnet_timeout = SUBNET_TIMEOUT,
                                  .max_mtu = IB_MTU_4096,
                                  .active_mtu = IB_MTU_4096,
                                  .active_width = IB_WIDTH_4X,
                                  .active_speed = IB_SPEED_EDR,
                                  .gid_tbl_len = 1,
                                  .pkey_tbl_len = FRAME_PKEYS};
    return 0;
}

/* The kernel asks for the port before its tables, so these two are up to date. */
static int query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey)
{
    if (index >= FRAME_PKEYS)
        return -EINVAL;
    *pkey = READ_ONCE(adapter_of(device)->port.pkeys[index]);
    return 0;
}

static int query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
    gid->global.subnet_prefix = READ_ONCE(adapter_of(device)->port.prefix);
    gid->global.interface_id = READ_ONCE(adapter_of(device)->port.port_guid);
    return 0;
}

static int modify_port(struct ib_device *device, u32 number, int mask, struct ib_port_modify *how)
{
    struct frame_port port;

    if (!((how->set_port_cap_mask | how->clr_port_cap_mask) & IB_PORT_SM))
        return 0;
    WRITE_ONCE(adapter_of(device)->is_sm, how->set_port_cap_mask & IB_PORT_SM);
    return read_port(adapter_of(device), &port) ? 0 : -EIO;
}

static int get_port_immutable(struct ib_device *device, u32 number, struct ib_port_immutable *into)
{
    *into = (struct ib_port_immutable){.pkey_tbl_len = FRAME_PKEYS,
                                       .gid_tbl_len = 1,
                                       .core_cap_flags = RDMA_CORE_PORT_IBA_IB,
                                       .max_mad_size = IB_MGMT_MAD_SIZE};
    return 0;
}

static int query_device(struct ib_device *device, struct ib_device_attr *into,
                        struct ib_udata *user)
{
    *into = (struct ib_device_attr){.sys_image_guid = device->node_guid,
                                    .kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
                                    .max_qp = PLENTY,
                                    .max_qp_wr = PLENTY,
                                    .max_cq = PLENTY,
                                    .max_cqe = PLENTY,
                                    .max_pd = PLENTY,
                                    .max_ah = PLENTY,
                                    .max_send_sge = MOST_SGES,
                                    .max_recv_sge = 1,
                                    .max_pkeys = FRAME_PKEYS};
    return 0;
}

/* The simulated firmware has already taken what came over the cable for it. That leaves the SMPs
 * that this host sends to its own port, less SMInfo, which is a subnet manager's to answer. */
static int process_mad(struct ib_device *device, int flags, u32 number, const struct ib_wc *from,
                       const struct ib_grh *grh, const struct ib_mad *mad, struct ib_mad *answer,
                       size_t *answer_size, u16 *answer_pkey_index)
{
    const struct ib_mad_hdr *header = &mad->mad_hdr;
    struct frame frame = {.kind = FRAME_FIRMWARE,
                          .tag = be64_to_cpu(header->tid),
                          .packet.lid = be16_to_cpu(IB_LID_PERMISSIVE)};

    if (header->mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE ||
        header->attr_id == IB_SMP_ATTR_SM_INFO ||
        (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET))
        return IB_MAD_RESULT_SUCCESS;
    memcpy(frame.packet.mad, mad, FRAME_MAD_SIZE);
    if (!wire_ask(&frame, FIRMWARE_PATIENCE))
        return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
    memcpy(answer, frame.packet.mad, FRAME_MAD_SIZE);
    return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

/* Programs may open the device for its events, and for nothing else. */
static int open_context(struct ib_ucontext *context, struct ib_udata *user)
{
    return 0;
}

static void end_context(struct ib_ucontext *context)
{
}

/* The kernel lends no queue pair of a device that lacks these three. */
static struct ib_mr *get_dma_mr(struct ib_pd *domain, int access)
{
    return ERR_PTR(-EOPNOTSUPP);
}

static struct ib_mr *reg_user_mr(struct ib_pd *domain, u64 start, u64 length, u64 address,
                                 int access, struct ib_udata *user)
{
    return ERR_PTR(-EOPNOTSUPP);
}

static int dereg_mr(struct ib_mr *region, struct ib_udata *user)
{
    return -EOPNOTSUPP;
}

static const struct ib_device_ops device_operations = {
    .owner = THIS_MODULE,
    /* libibverbs opens only devices that it has a provider for, and this one asks the least. */
    .driver_id = RDMA_DRIVER_RXE,
    .uverbs_abi_ver = RXE_ABI_VERSION,
    .query_device = query_device,
    .query_port = query_port,
    .query_pkey = query_pkey,
    .query_gid = query_gid,
    .modify_port = modify_port,
    .get_port_immutable = get_port_immutable,
    .process_mad = process_mad,
    .alloc_ucontext = open_context,
    .dealloc_ucontext = end_context,
    .disassociate_ucontext = end_context,
    .get_dma_mr = get_dma_mr,
    .reg_user_mr = reg_user_mr,
    .dereg_mr = dereg_mr,
    INIT_RDMA_OBJ_SIZE(ib_ucontext, user_context, verbs),
};

static int register_adapter(struct adapter *adapter, struct device *parent)
{
    struct ib_device *device = &adapter->device;
    struct frame_port port;

    spin_lock_init(&adapter->lock);
    if (!read_port(adapter, &port))
        return -EIO;
    device->node_guid = port.node_guid;
    device->node_type = RDMA_NODE_IB_CA;
    device->phys_port_cnt = 1;
    device->num_comp_vectors = 1;
    device->dev.parent = parent;
    ib_set_device_ops(device, &device_operations);
    ib_set_device_ops(device, &queue_operations);
    return ib_register_device(device, KBUILD_MODNAME "%d", NULL);
}

static int add_adapter(struct platform_device *slot)
{
    struct adapter *adapter = ib_alloc_device(adapter, device);
    int result;

    if (!adapter)
        return -ENOMEM;
    result = register_adapter(adapter, &slot->dev);
    if (result) {
        ib_dealloc_device(&adapter->device);
        return result;
    }
    platform_set_drvdata(slot, adapter);
    wire_plug(adapter);
    return 0;
}

static int remove_adapter(struct platform_device *slot)
{
    struct adapter *adapter = platform_get_drvdata(slot);

    wire_plug(NULL);
    ib_unregister_device(&adapter->device);
    ib_dealloc_device(&adapter->device);
    return 0;
}

static struct platform_driver driver = {
    .driver = {.name = KBUILD_MODNAME},
    .probe = add_adapter,
    .remove = remove_adapter,
};

/* The module stays until the guest is switched off. */
static int __init start(void)
{
    int result = wire_start();

    if (result)
        return result;
    result = platform_driver_register(&driver);
    if (result)
        return result;
    return PTR_ERR_OR_ZERO(
        platform_device_register_simple(KBUILD_MODNAME, PLATFORM_DEVID_NONE, NULL, 0));
}

module_init(start);
MODULE_DESCRIPTION("An InfiniBand adapter for tests, whose cable leads to fmsim");
/* The kernel keeps its device interfaces from a module that says anything else. */
MODULE_LICENSE("GPL");
