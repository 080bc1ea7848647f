/* ib/events.h - a port's events, which the kernel gives only to libibverbs. */
#ifndef FM_IB_EVENTS_H
#define FM_IB_EVENTS_H

#include "ib/choose.h"

enum ib_event {
    IB_EVENT_NONE,
    IB_EVENT_PORT_CHANGED,
    IB_EVENT_DEVICE_LOST,
};

struct ib_events;

/* NULL if libibverbs does not have the device, which is no error. */
struct ib_events *ib_events_open(const struct ib_port_name *port);
/* Accepts NULL. */
void ib_events_close(struct ib_events *events);

/* Becomes readable when there are events. */
int ib_events_descriptor(const struct ib_events *events);
/* Reads all that are waiting, without blocking, and returns the gravest. */
enum ib_event ib_events_read(struct ib_events *events);

#endif
