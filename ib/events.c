/* A port's events, which the kernel gives only to libibverbs. */
#include "ib/port.h"

#include "cs/alloc.h"

#include <errno.h>
#include <fcntl.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

struct ib_events {
    struct ibv_context *context;
    int port_number;
};

static struct ibv_context *open_device(const char *name)
{
    struct ibv_device **devices = ibv_get_device_list(NULL);
    struct ibv_context *context = NULL;

    if (!devices)
        return NULL;
    for (struct ibv_device **device = devices; *device && !context; device++) {
        if (strcmp(ibv_get_device_name(*device), name) == 0)
            context = ibv_open_device(*device);
    }
    ibv_free_device_list(devices);
    return context;
}

struct ib_events *ib_events_open(const struct ib_port_name *port)
{
    struct ibv_context *context = open_device(port->device);

    if (!context)
        return NULL;

    int flags = fcntl(context->async_fd, F_GETFL);
    if (flags < 0 || fcntl(context->async_fd, F_SETFL, flags | O_NONBLOCK) < 0) {
        ibv_close_device(context);
        return NULL;
    }

    struct ib_events *events = cs_alloc(1, sizeof(*events));
    events->context = context;
    events->port_number = port->number;
    return events;
}

void ib_events_close(struct ib_events *events)
{
    if (events)
        ibv_close_device(events->context);
    free(events);
}

int ib_events_descriptor(const struct ib_events *events)
{
    return events->context->async_fd;
}

static enum ib_event meaning_of(const struct ib_events *events, const struct ibv_async_event *event)
{
    switch (event->event_type) {
    case IBV_EVENT_DEVICE_FATAL:
        return IB_EVENT_DEVICE_LOST;
    case IBV_EVENT_PORT_ACTIVE:
    case IBV_EVENT_PORT_ERR:
    case IBV_EVENT_LID_CHANGE:
    case IBV_EVENT_SM_CHANGE:
    case IBV_EVENT_CLIENT_REREGISTER:
        return event->element.port_num == events->port_number ? IB_EVENT_PORT_CHANGED
                                                              : IB_EVENT_NONE;
    default:
        return IB_EVENT_NONE;
    }
}

enum ib_event ib_events_read(struct ib_events *events)
{
    enum ib_event gravest = IB_EVENT_NONE;
    struct ibv_async_event event;

    errno = 0;
    while (ibv_get_async_event(events->context, &event) == 0) {
        enum ib_event meaning = meaning_of(events, &event);

        gravest = CS_MAX(gravest, meaning);
        ibv_ack_async_event(&event);
    }
    return errno == EAGAIN || errno == EINTR ? gravest : IB_EVENT_DEVICE_LOST;
}
