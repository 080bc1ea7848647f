/* ib/choose.h - finds the local port that a name or GUID stands for. */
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
    /* Where the limited management key is, which every Omni-Path port holds; or -1. */
    int limited_key_index;
    /* Another local port that has a link but no SM; 'device' is empty if there is none. */
    struct ib_port_name unmanaged;
};

/* 'wanted' is DEVICE, DEVICE:PORT or a port GUID; if it is empty, the first port that
 * may run an SM is taken. */
enum ib_outcome ib_choose_port(const char *wanted, struct ib_choice *choice,
                               struct cs_error *error);

#endif
