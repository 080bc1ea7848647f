/* Prints how the umad files of the first port behave, one case a line, so that a real kernel's
 * answers can be compared with fmsim's. The port must be Active, and no SM may be running on it. */
#include "ib/wire.h"

#include <endian.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    CLASSES = 256,
    VENDOR_CLASS = UMAD_CLASS_VENDOR_RANGE2_START + 3,
    VENDOR_DATA = 40,
    OUI = 0x001405,
    OTHER_OUI = 0x0002c9,
    UNUSED_LID = 0xbff0,
    FIRST_HOP = 129,
    LONG_MAD = 1000,
    LONG_WAIT_MS = 20000,
    /* For what is not expected to come. */
    SILENCE_MS = 1500,
};

#define GETS (UINT64_C(1) << UMAD_METHOD_GET)
#define VENDOR_OUI IB_BYTES(37, 3)

struct probe {
    int port;
    uint16_t lid;
};

union buffer {
    ib_user_mad_t header;
    uint8_t bytes[sizeof(ib_user_mad_t) + LONG_MAD];
};

static const char *outcome(long result)
{
    return result < 0 ? strerrorname_np(errno) : "ok";
}

/* The agent, or -1 with errno set. */
static int enrol(const struct probe *probe, struct umad_reg_attr wanted)
{
    uint32_t agent;

    errno = umad_register2(probe->port, &wanted, &agent);
    return errno ? -1 : (int)agent;
}

static struct umad_reg_attr server(uint8_t mgmt_class, uint32_t oui, uint8_t rmpp_version)
{
    return (struct umad_reg_attr){.mgmt_class = mgmt_class,
                                  .mgmt_class_version = 1,
                                  .method_mask = {GETS},
                                  .oui = oui,
                                  .rmpp_version = rmpp_version};
}

static int client(const struct probe *probe, uint8_t mgmt_class, uint8_t rmpp_version)
{
    struct umad_reg_attr wanted = server(mgmt_class, OUI, rmpp_version);

    wanted.method_mask[0] = 0;
    return enrol(probe, wanted);
}

static const char *try_agent(const struct probe *probe, struct umad_reg_attr wanted)
{
    int agent = enrol(probe, wanted);
    const char *result = outcome(agent);

    if (agent >= 0)
        umad_unregister(probe->port, agent);
    return result;
}

static void every_class(const struct probe *probe)
{
    /* The last one is fmsim's bare wire. */
    for (unsigned mgmt_class = 0; mgmt_class < CLASSES - 1; mgmt_class++) {
        printf("class 0x%02x: %s", mgmt_class, try_agent(probe, server(mgmt_class, OUI, 0)));
        printf(", without an OUI %s", try_agent(probe, server(mgmt_class, 0, 0)));
        printf(", with RMPP %s\n", try_agent(probe, server(mgmt_class, OUI, 1)));
    }
}

static void versions(const struct probe *probe)
{
    static const uint8_t tried[] = {0, 8, 0x80, 0x82, 0x83};
    struct umad_reg_attr wanted = server(UMAD_CLASS_SUBN_ADM, 0, 0);

    for (size_t i = 0; i < sizeof(tried); i++) {
        wanted.mgmt_class_version = tried[i];
        printf("class version 0x%02x: %s\n", tried[i], try_agent(probe, wanted));
    }
    printf("RMPP version 2: %s\n", try_agent(probe, server(UMAD_CLASS_SUBN_ADM, 0, 2)));
}

static void owners(const struct probe *probe)
{
    int agents = 2;

    enrol(probe, server(UMAD_CLASS_SUBN_ADM, 0, 0));
    enrol(probe, server(VENDOR_CLASS, OUI, 0));
    printf("second owner: %s\n", try_agent(probe, server(UMAD_CLASS_SUBN_ADM, OUI, 0)));
    printf("second owner, same OUI: %s\n", try_agent(probe, server(VENDOR_CLASS, OUI, 0)));
    printf("second owner, other OUI: %s\n", try_agent(probe, server(VENDOR_CLASS, OTHER_OUI, 0)));
    while (client(probe, UMAD_CLASS_PERF_MGMT, 0) >= 0)
        agents++;
    printf("after %d agents: %s\n", agents, outcome(-1));
}

static uint8_t *compose(union buffer *buffer, uint8_t mgmt_class, uint16_t lid, uint16_t attribute)
{
    bool directed = mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    uint8_t *mad = umad_get_mad(buffer);

    memset(buffer, 0, sizeof(*buffer));
    umad_set_addr(buffer, lid, !directed && mgmt_class != UMAD_CLASS_SUBN_LID_ROUTED, 0, UMAD_QKEY);
    ib_put(mad, IB_MAD_BASE_VERSION, UMAD_BASE_VERSION);
    ib_put(mad, IB_MAD_CLASS, mgmt_class);
    ib_put(mad, IB_MAD_CLASS_VERSION, 1);
    ib_put(mad, IB_MAD_METHOD, UMAD_METHOD_GET);
    ib_put(mad, IB_MAD_TID, attribute);
    ib_put(mad, IB_MAD_ATTRIBUTE, attribute);
    if (directed) {
        ib_put(mad, IB_SMP_DR_SLID, IB_PERMISSIVE_LID);
        ib_put(mad, IB_SMP_DR_DLID, IB_PERMISSIVE_LID);
    }
    if (mgmt_class == VENDOR_CLASS)
        ib_put(mad, VENDOR_OUI, OUI);
    return mad;
}

static bool post(const struct probe *probe, const char *what, int agent, union buffer *buffer,
                 int length, int wait_ms)
{
    int result = umad_send(probe->port, agent, buffer, length, wait_ms, 0);

    printf("%s: write %s\n", what, outcome(result));
    return result >= 0;
}

static const char *whose(const struct probe *probe, uint16_t lid)
{
    if (lid == IB_PERMISSIVE_LID)
        return "permissive";
    return lid == probe->lid ? "own" : lid ? "other" : "0";
}

static void receive(const struct probe *probe, union buffer *buffer, int wait_ms)
{
    const uint8_t *mad = umad_get_mad(buffer);
    const ib_mad_addr_t *from = &buffer->header.addr;
    int length = LONG_MAD;

    memset(buffer, 0, sizeof(*buffer));
    if (umad_recv(probe->port, buffer, &length, wait_ms) < 0) {
        printf("    read %s\n", outcome(-1));
        return;
    }
    printf("    agent %u reads %d bytes, status %u, from LID %s, QP %u", buffer->header.agent_id,
           length, buffer->header.status, whose(probe, be16toh(from->lid)), be32toh(from->qpn));
    printf("; method 0x%02x, status 0x%04x, hop pointer %u, TID %s\n",
           (unsigned)ib_get(mad, IB_MAD_METHOD), (unsigned)ib_get(mad, IB_MAD_STATUS),
           (unsigned)ib_get(mad, IB_SMP_HOP_POINTER),
           ib_get(mad, IB_MAD_TID) >> 32 ? "rewritten" : "kept");
}

static void ask(const struct probe *probe, const char *what, int agent, union buffer *buffer,
                int length)
{
    if (post(probe, what, agent, buffer, length, SILENCE_MS))
        receive(probe, buffer, 2 * SILENCE_MS);
}

static void directed_routes(const struct probe *probe)
{
    static const struct {
        const char *what;
        uint16_t attribute;
        uint8_t hops, pointer, first_hop;
        int length;
    } cases[] = {
        {"own port", UMAD_SM_ATTR_NODE_INFO, 0, 0, 0, IB_MAD_SIZE},
        {"own port, SMInfo", UMAD_SM_ATTR_SM_INFO, 0, 0, 0, IB_MAD_SIZE},
        {"one hop", UMAD_SM_ATTR_NODE_INFO, 1, 0, 1, IB_MAD_SIZE},
        {"one hop, cut short", UMAD_SM_ATTR_NODE_INFO, 1, 0, 1, FIRST_HOP + 1},
        {"less than a header", UMAD_SM_ATTR_NODE_INFO, 0, 0, 0, IB_MAD_HEADER_SIZE},
        {"wrong first hop", UMAD_SM_ATTR_NODE_INFO, 1, 0, 2, IB_MAD_SIZE},
        {"wrong hop pointer", UMAD_SM_ATTR_NODE_INFO, 2, 1, 1, IB_MAD_SIZE},
        {"64 hops", UMAD_SM_ATTR_NODE_INFO, 64, 0, 1, IB_MAD_SIZE},
        {"too long", UMAD_SM_ATTR_NODE_INFO, 1, 0, 1, IB_MAD_SIZE + 1},
    };
    int agent = client(probe, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 0);
    union buffer buffer;

    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        uint8_t *mad =
            compose(&buffer, UMAD_CLASS_SUBN_DIRECTED_ROUTE, IB_PERMISSIVE_LID, cases[i].attribute);

        ib_put(mad, IB_SMP_HOP_COUNT, cases[i].hops);
        ib_put(mad, IB_SMP_HOP_POINTER, cases[i].pointer);
        mad[FIRST_HOP] = cases[i].first_hop;
        ask(probe, cases[i].what, agent, &buffer, cases[i].length);
    }
}

static void lid_routes(const struct probe *probe)
{
    int agent = client(probe, UMAD_CLASS_SUBN_LID_ROUTED, 0);
    union buffer buffer;

    compose(&buffer, UMAD_CLASS_SUBN_LID_ROUTED, probe->lid, UMAD_SM_ATTR_NODE_INFO);
    ask(probe, "own LID", agent, &buffer, IB_MAD_SIZE);
    compose(&buffer, UMAD_CLASS_SUBN_LID_ROUTED, probe->lid, UMAD_SM_ATTR_SM_INFO);
    ask(probe, "own LID, SMInfo", agent, &buffer, IB_MAD_SIZE);
    compose(&buffer, UMAD_CLASS_SUBN_LID_ROUTED, probe->lid, UMAD_SM_ATTR_NODE_INFO);
    ask(probe, "no such agent", agent + 1, &buffer, IB_MAD_SIZE);

    compose(&buffer, UMAD_CLASS_SUBN_LID_ROUTED, UNUSED_LID, UMAD_SM_ATTR_NODE_INFO);
    post(probe, "unused LID", agent, &buffer, IB_MAD_SIZE, SILENCE_MS);
    post(probe, "the same TID again", agent, &buffer, IB_MAD_SIZE, SILENCE_MS);
    receive(probe, &buffer, LONG_WAIT_MS);

    compose(&buffer, UMAD_CLASS_SUBN_LID_ROUTED, probe->lid, UMAD_SM_ATTR_NODE_INFO);
    post(probe, "no timeout", agent, &buffer, IB_MAD_SIZE, 0);
    receive(probe, &buffer, SILENCE_MS);
}

static void vendors(const struct probe *probe)
{
    int asker = client(probe, VENDOR_CLASS, 0);
    union buffer buffer;

    compose(&buffer, VENDOR_CLASS, probe->lid, 1);
    ask(probe, "a Get that nobody owns", asker, &buffer, IB_MAD_SIZE);
    enrol(probe, server(VENDOR_CLASS, OTHER_OUI, 0));
    compose(&buffer, VENDOR_CLASS, probe->lid, 2);
    ask(probe, "a Get that only another vendor owns", asker, &buffer, IB_MAD_SIZE);
}

static void long_reply(const struct probe *probe, int asker, int answerer, int length)
{
    union buffer buffer;
    uint8_t *mad = compose(&buffer, VENDOR_CLASS, probe->lid, length);

    post(probe, "a Get", asker, &buffer, IB_MAD_SIZE, LONG_WAIT_MS);
    receive(probe, &buffer, LONG_WAIT_MS);
    ib_put(mad, IB_MAD_METHOD, UMAD_METHOD_GET_RESP);
    ib_put(mad, IB_RMPP_FLAGS, UMAD_RMPP_FLAG_ACTIVE);
    printf("%d bytes by ", length);
    post(probe, "RMPP", answerer, &buffer, length, 0);
    umad_poll(probe->port, LONG_WAIT_MS);
    if (length > IB_MAD_SIZE) {
        ssize_t got = read(umad_get_fd(probe->port), &buffer, umad_size() + IB_MAD_SIZE - 1);

        printf("    no room for a packet: %s\n", outcome(got));
        got = read(umad_get_fd(probe->port), &buffer, umad_size() + IB_MAD_SIZE);
        printf("    room for a packet: %s, needs %u\n", outcome(got), buffer.header.length);
    }
    receive(probe, &buffer, LONG_WAIT_MS);
}

static void transfers(const struct probe *probe)
{
    static const int lengths[] = {VENDOR_DATA, VENDOR_DATA + 1, IB_MAD_SIZE, IB_MAD_SIZE + 1,
                                  LONG_MAD};
    int asker = client(probe, VENDOR_CLASS, UMAD_RMPP_VERSION);
    int answerer = enrol(probe, server(VENDOR_CLASS, OUI, UMAD_RMPP_VERSION));
    union buffer buffer;

    for (size_t i = 0; i < sizeof(lengths) / sizeof(*lengths); i++)
        long_reply(probe, asker, answerer, lengths[i]);

    uint8_t *mad = compose(&buffer, VENDOR_CLASS, UNUSED_LID, 1);
    ib_put(mad, IB_MAD_METHOD, UMAD_METHOD_GET_RESP);
    ib_put(mad, IB_RMPP_FLAGS, UMAD_RMPP_FLAG_ACTIVE);
    post(probe, "RMPP that nobody acknowledges", answerer, &buffer, LONG_MAD, 0);
    post(probe, "the same reply again", answerer, &buffer, LONG_MAD, 0);
    receive(probe, &buffer, LONG_WAIT_MS);
}

static void issm(const struct probe *probe)
{
    char path[PATH_MAX];

    (void)probe;
    umad_get_issm_path(NULL, 0, path, sizeof(path));

    int first = open(path, O_RDWR | O_NONBLOCK);
    printf("issm: %s\n", outcome(first));
    printf("issm again: %s\n", outcome(open(path, O_RDWR | O_NONBLOCK)));
    close(first);
}

int main(void)
{
    static void (*const groups[])(const struct probe *) = {
        every_class, versions, owners, directed_routes, lid_routes, vendors, transfers, issm};
    umad_port_t port;

    if (umad_get_port(NULL, 0, &port) < 0)
        errx(EXIT_FAILURE, "there is no port");
    for (size_t i = 0; i < sizeof(groups) / sizeof(*groups); i++) {
        struct probe probe = {.port = umad_open_port(NULL, 0), .lid = port.base_lid};

        if (probe.port < 0)
            errx(EXIT_FAILURE, "cannot open the port");
        groups[i](&probe);
        umad_close_port(probe.port);
    }
    umad_release_port(&port);
    return EXIT_SUCCESS;
}
