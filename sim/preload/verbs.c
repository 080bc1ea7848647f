/* The part of libibverbs that reports port events. There is no data path. */
#include "sim/preload/preload.h"

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#undef ibv_get_device_list
#undef ibv_query_port

struct device_list {
    struct ibv_device *devices[2];
    struct ibv_device device;
};

/* A context outlives the list that its device came from. */
struct context {
    struct ibv_context verbs;
    struct ibv_device device;
};

EXPORT struct ibv_device **ibv_get_device_list(int *num_devices)
{
    struct device_list *list = calloc(1, sizeof(*list));

    if (!list)
        return NULL;

    DIR *present = opendir("/sys/class/infiniband/" SIM_DEVICE_NAME);
    if (present) {
        list->device = (struct ibv_device){
            .node_type = IBV_NODE_CA, .transport_type = IBV_TRANSPORT_IB, .name = SIM_DEVICE_NAME};
        list->devices[0] = &list->device;
        closedir(present);
    }
    if (num_devices)
        *num_devices = list->devices[0] != NULL;
    return list->devices;
}

EXPORT void ibv_free_device_list(struct ibv_device **list)
{
    free(list);
}

EXPORT const char *ibv_get_device_name(struct ibv_device *device)
{
    return device->name;
}

EXPORT struct ibv_context *ibv_open_device(struct ibv_device *device)
{
    struct context *context = calloc(1, sizeof(*context));
    int unused;

    if (!context)
        return NULL;
    context->device = *device;
    context->verbs.device = &context->device;
    context->verbs.cmd_fd = -1;
    context->verbs.async_fd = preload_open_device(SIM_OPEN_EVENTS, 0, false, &unused);
    if (context->verbs.async_fd >= 0)
        return &context->verbs;
    free(context);
    return NULL;
}

EXPORT int ibv_close_device(struct ibv_context *context)
{
    close(context->async_fd);
    free(context);
    return 0;
}

EXPORT int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
    struct sim_event heard;
    ssize_t got = recv(context->async_fd, &heard, sizeof(heard), 0);

    if (got == 0)
        errno = EIO;
    if (got <= 0 || !sim_hear(context->async_fd, (char *)&heard + got, sizeof(heard) - (size_t)got))
        return -1;
    *event = (struct ibv_async_event){.event_type = (enum ibv_event_type)heard.type,
                                      .element.port_num = heard.port};
    return 0;
}

/* Only events about queues have to be acknowledged. */
EXPORT void ibv_ack_async_event(struct ibv_async_event *event)
{
    (void)event;
}

/* A program that wants a data path starts with one of these, and so fails cleanly. */

EXPORT int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *device_attr)
{
    (void)context;
    (void)device_attr;
    return EOPNOTSUPP;
}

EXPORT int ibv_query_port(struct ibv_context *context, uint8_t port_num,
                          struct _compat_ibv_port_attr *port_attr)
{
    (void)context;
    (void)port_num;
    (void)port_attr;
    return EOPNOTSUPP;
}

EXPORT struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
    (void)context;
    errno = EOPNOTSUPP;
    return NULL;
}
