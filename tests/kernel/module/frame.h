/* tests/kernel/module/frame.h - what the guest's adapter and the host's bridge say to each other.
 * The stream holds whole frames in the machines' common byte order. */
#ifndef FM_TESTS_KERNEL_FRAME_H
#define FM_TESTS_KERNEL_FRAME_H

#include <linux/types.h>

enum {
    FRAME_MAD_SIZE = 256,
    FRAME_GID_SIZE = 16,
    FRAME_PKEYS = 128,
};

enum frame_kind {
    FRAME_PACKET,   /* either way: a MAD as it is on the cable */
    FRAME_FIRMWARE, /* an SMP for the adapter itself, or its answer */
    FRAME_PORT,  /* from the guest, a question that also sets 'is_sm'; from the host, the answer */
    FRAME_EVENT, /* from the host */
};

/* The address is that of the other end. */
struct frame_packet {
    __u8 mad[FRAME_MAD_SIZE];
    __u8 gid[FRAME_GID_SIZE];
    __u32 qpn;
    __u32 flow_label;
    __u16 lid;
    __u16 pkey_index;
    __u8 sl, path_bits;
    __u8 has_grh, hop_limit, traffic_class;
};

struct frame_port {
    __be64 node_guid, port_guid, prefix;
    __u32 capabilities;
    __u16 lid, sm_lid;
    __u16 pkeys[FRAME_PKEYS];
    __u8 lmc, sm_sl, state, physical_state;
    __u8 is_sm;
};

struct frame {
    __u32 kind;
    __u64 tag; /* an answer repeats that of its question */
    union {
        struct frame_packet packet;
        struct frame_port port;
        __u32 event; /* libibverbs and the kernel number them alike */
    };
};

#endif
