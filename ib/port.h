/* ib/port.h - an open local port: its umad descriptors, agents and IsSM flag.
 * Reference-counted, so that it can vanish while other threads are sending. Any thread may send;
 * each channel has one reader. */
#ifndef FM_IB_PORT_H
#define FM_IB_PORT_H

#include "cs/clock.h"
#include "ib/choose.h"
#include "ib/mad.h"

#define IB_ABI_FILE IB_UMAD_ABI_DIR "/" IB_UMAD_ABI_FILE

/* Each has its own descriptor, so that a storm of SA queries cannot delay SMPs. */
enum ib_channel {
    IB_SMI,
    IB_GSI,
    IB_CHANNELS,
};

struct ib_port_options {
    struct ib_port_wanted wish;
    const char *abi_file;
    /* The M_Key to try, since the port's own firmware may answer nothing without it. May be NULL.
     */
    uint64_t (*guess_m_key)(void *context, uint64_t port_guid);
    void *context;
};

struct ib_port;

/* On failure, everything done on the way is undone. */
enum ib_outcome ib_port_open(const struct ib_port_options *options, struct ib_port **opened,
                             struct cs_error *error);
/* Both accept NULL. The last release closes the port. */
struct ib_port *ib_port_share(struct ib_port *port);
void ib_port_release(struct ib_port *port);

const struct ib_choice *ib_port_choice(const struct ib_port *port);
/* Of the port's MADs, which tells its family. */
uint8_t ib_port_base_version(const struct ib_port *port);
/* Clears IsSM, ahead of closing. */
void ib_port_clear_is_sm(struct ib_port *port);
/* Whether reads or sends have failed in the way they do once the device is gone. */
bool ib_port_is_broken(const struct ib_port *port);

/* 'wait' is how long the kernel waits for a reply: 0 for a MAD that expects none. */
bool ib_port_send(struct ib_port *port, const struct ib_address *to, const uint8_t *mad,
                  size_t length, cs_time wait);
/* The next MAD, or NULL if none came within 'timeout_ms' or the port is broken. */
struct ib_mad *ib_port_receive(struct ib_port *port, enum ib_channel channel,
                               struct ib_mad_pool *pool, int timeout_ms);

/* ---- The port's events ---- */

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
