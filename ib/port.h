/* ib/port.h - an open local port: its umad descriptors, agents and IsSM flag.
 * Reference-counted, so that it can vanish while other threads are sending. Any thread may send;
 * each channel has one reader. */
#ifndef FM_IB_PORT_H
#define FM_IB_PORT_H

#include "cs/clock.h"
#include "cs/error.h"
#include "ib/mad.h"

#include <infiniband/umad.h>

/* ---- Finding the port that a name or GUID stands for, or the one to take if none is named. This
 * only reads sysfs. ---- */

enum ib_outcome {
    IB_OK,
    IB_ABSENT,  /* not there now; worth trying again */
    IB_REFUSED, /* will not work until a person changes something */
};

struct ib_port_name {
    char device[UMAD_CA_NAME_LEN];
    int number;
};

struct ib_choice {
    /* Some adapters keep subnet management and general services on different devices. */
    struct ib_port_name smi;
    struct ib_port_name gsi;
    uint64_t guid;
    bool has_link;
    /* Where the limited management key is, which every Omni-Path port holds; or -1. */
    int limited_key_index;
    unsigned host_ports; /* how many of the host's ports may run an SM */
    /* Another local port that has a link but no SM; 'device' is empty if there is none. */
    struct ib_port_name unmanaged;
    /* The same for an earlier port that was passed over, since another SM holds it. */
    struct ib_port_name held;
};

/* What it takes to find an earlier choice again. */
struct ib_last_port {
    uint64_t guid; /* 0 if there is none */
    char name[UMAD_CA_NAME_LEN + sizeof(":255")];
    unsigned host_ports;
};

struct ib_port_wanted {
    /* DEVICE, DEVICE:PORT or a port GUID. If it is empty, only a port with a link is chosen:
     * 'last' if there is one, else the first. */
    const char *name;
    struct ib_last_port last;
    bool observe; /* only asks: claims no method, and leaves IsSM alone */
};

enum ib_outcome ib_choose_port(const struct ib_port_wanted *wish, struct ib_choice *choice,
                               struct cs_error *error);

/* For a client of the SA, which any InfiniBand port may be. Of the ports that 'wanted' fits, which
 * is all if it is empty, the first Active one is preferred. */
bool ib_choose_client_port(const char *wanted, struct ib_port_name *gsi, struct cs_error *error);

/* ---- The open port ---- */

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
