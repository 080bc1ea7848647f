/* ib/choose.h - finds the local port that a name or GUID stands for, or the one to take if none is
 * named. It only reads sysfs. */
#ifndef FM_IB_CHOOSE_H
#define FM_IB_CHOOSE_H

#include "cs/error.h"

#include <infiniband/umad.h>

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

#endif
