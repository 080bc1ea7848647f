/* sim/protocol.h - how the preload and the other fmsim commands talk to `fmsim serve`.
 * Every connection is a stream socket that carries requests, each answered by one reply. An open
 * umad file has a second connection, which the program polls and which carries only MADs. */
#ifndef FM_SIM_PROTOCOL_H
#define FM_SIM_PROTOCOL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/un.h>

#define SIM_SOCKET_NAME "fmsim.sock"
#define SIM_HOSTS_NAME "fmsim-hosts" /* holds, by node number, each host's /sys/class */
#define SIM_DEVICE_NAME "fmsim0"
#define SIM_DIR_VARIABLE "FMSIM_DIR"
#define SIM_NODE_VARIABLE "FMSIM_NODE"

enum {
    SIM_LONGEST_REQUEST = 256 << 20,
    /* A MAD comes as the kernel's header and the MAD itself, padded to at least this size. */
    SIM_LEAST_FRAME = 64 + 256,
    /* Added to the port's number in the reply to SIM_OPEN_MADS. */
    SIM_PORT_IS_OMNI_PATH = 1 << 8,
};

enum sim_request_kind {
    SIM_COMMAND,     /* words, each ending in NUL; the reply's text is what to print */
    SIM_OPEN_UMAD,   /* struct sim_device; the reply's value is a ticket */
    SIM_OPEN_MADS,   /* the ticket, as uint32_t; the reply's value is the port's number */
    SIM_OPEN_ISSM,   /* struct sim_device; held until the connection closes */
    SIM_OPEN_EVENTS, /* struct sim_device; a struct sim_event follows for each event */
    SIM_REGISTER,    /* struct sim_agent_request; the reply's value is the agent */
    SIM_UNREGISTER,  /* the agent, as uint32_t */
    SIM_WRITE,       /* the kernel's header and a MAD */
    SIM_WRITE_QUIET, /* the same with no reply, for a write that cannot fail */
};

struct sim_request {
    uint32_t kind;
    uint32_t length; /* of what follows */
};

struct sim_reply {
    int32_t value;   /* negative: an errno */
    uint32_t length; /* of the text that follows */
};

/* The value of the reply to a check. */
enum sim_outcome {
    SIM_PASSED,
    SIM_SOUND_BUT_RULE_BROKEN,
    SIM_UNSOUND,
};

struct sim_device {
    uint32_t node;
    uint32_t index; /* the N of umadN and issmN */
    uint32_t may_wait;
};

struct sim_agent_request {
    uint64_t methods[2];
    uint32_t qpn;
    uint16_t mgmt_class;
    uint8_t class_version;
    uint8_t kernel_rmpp;
    uint32_t oui;
};

struct sim_event {
    int32_t type; /* enum ibv_event_type */
    int32_t port;
};

/* Names the socket by way of the open directory, whose own path may be too long for an address. */
struct sockaddr_un sim_socket_address(int directory);
/* A blocking socket, or -1 with errno set. */
int sim_dial(const char *directory);

/* These wait, on a non-blocking socket too, and fail with EIO if the server has gone. */
bool sim_tell(int socket, enum sim_request_kind kind, const void *payload, size_t length);
bool sim_hear(int socket, void *into, size_t length);
/* The reply's value, for a request whose reply has no text; or -1 with errno set. */
int sim_call(int socket, enum sim_request_kind kind, const void *payload, size_t length);

#endif
