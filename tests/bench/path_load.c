/* path_load HOSTS lid|gid - asks the SA for paths between random hosts, until SIGTERM. HOSTS has a
 * port GUID and a LID for each, as two 64-bit numbers. Every 10 ms it prints the monotonic time,
 * and how many answers so far were right and how many wrong or missing. */
#include "cs/random.h"
#include "ib/wire.h"

#include <endian.h>
#include <infiniband/umad.h>
#include <inttypes.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define REPORT_INTERVAL 0.01

enum {
    WINDOW = 64,
    MOST_HOSTS = 1 << 16,
    TIMEOUT_MS = 2000,
    AS_IPOIB = 0x340c,
    FULL_DEFAULT = 0xffff,
};

struct host {
    uint64_t guid;
    uint64_t lid;
};

struct load {
    uint64_t components;
    umad_port_t port;
    int descriptor;
    int agent;
    void *umad;
    size_t host_count;
    struct host hosts[MOST_HOSTS];
};

static volatile sig_atomic_t stopping;

static void on_signal(int number)
{
    stopping = number;
}

static double seconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* The transaction id says which pair was asked for. */
static struct host end_of(const struct load *load, uint64_t tid, unsigned which)
{
    return load->hosts[cs_mix(tid * 2 + which) % load->host_count];
}

static void ask(struct load *load, uint32_t tid)
{
    uint8_t *mad = umad_get_mad(load->umad);
    uint8_t *record = mad + IB_SA_DATA;

    memset(load->umad, 0, umad_size() + IB_MAD_SIZE);
    ib_put(mad, IB_MAD_BASE_VERSION, UMAD_BASE_VERSION);
    ib_put(mad, IB_MAD_CLASS, UMAD_CLASS_SUBN_ADM);
    ib_put(mad, IB_MAD_CLASS_VERSION, UMAD_SA_CLASS_VERSION);
    ib_put(mad, IB_MAD_METHOD, UMAD_METHOD_GET);
    ib_put(mad, IB_MAD_TID_LOW, tid);
    ib_put(mad, IB_MAD_ATTRIBUTE, UMAD_SA_ATTR_PATH_REC);
    ib_put(mad, IB_SA_COMPONENT_MASK, load->components);
    ib_put(record, IB_PATH_SGID_PREFIX, be64toh(load->port.gid_prefix));
    ib_put(record, IB_PATH_DGID_PREFIX, be64toh(load->port.gid_prefix));
    ib_put(record, IB_PATH_SGID_GUID, end_of(load, tid, 0).guid);
    ib_put(record, IB_PATH_DGID_GUID, end_of(load, tid, 1).guid);
    ib_put(record, IB_PATH_SLID, end_of(load, tid, 0).lid);
    ib_put(record, IB_PATH_DLID, end_of(load, tid, 1).lid);
    ib_put(record, IB_PATH_COUNT, 1);
    ib_put(record, IB_PATH_PKEY, FULL_DEFAULT);
    umad_set_addr(load->umad, (int)load->port.sm_lid, 1, (int)load->port.sm_sl, (int)UMAD_QKEY);
    if (umad_send(load->descriptor, load->agent, load->umad, IB_MAD_SIZE, TIMEOUT_MS, 0) < 0)
        exit(EXIT_FAILURE);
}

static bool is_right(const struct load *load)
{
    const uint8_t *mad = umad_get_mad(load->umad);
    const uint8_t *record = mad + IB_SA_DATA;
    struct host to = end_of(load, ib_get(mad, IB_MAD_TID_LOW), 1);

    return !umad_status(load->umad) && !ib_get(mad, IB_MAD_STATUS) &&
           ib_get(record, IB_PATH_DGID_GUID) == to.guid && ib_get(record, IB_PATH_DLID) == to.lid &&
           ib_get(record, IB_PATH_MTU);
}

static bool prepare(struct load *load, const char *path)
{
    FILE *file = fopen(path, "re");

    if (!file)
        return false;
    load->host_count = fread(load->hosts, sizeof(*load->hosts), MOST_HOSTS, file);
    fclose(file);
    load->descriptor = umad_open_port(NULL, 0);
    load->agent = umad_register(load->descriptor, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                                UMAD_RMPP_VERSION, NULL);
    load->umad = umad_alloc(1, umad_size() + IB_MAD_SIZE);
    return load->host_count && load->agent >= 0 && umad_get_port(NULL, 0, &load->port) == 0;
}

int main(int argc, char **argv)
{
    static struct load load;
    uint64_t counts[2] = {0};
    uint32_t tid = 0;
    double reported = 0;

    if (argc != 3 || !prepare(&load, argv[1]))
        return EXIT_FAILURE;
    load.components = strcmp(argv[2], "gid") == 0 ? AS_IPOIB : IB_PATH_BY_SLID | IB_PATH_BY_DLID;
    signal(SIGTERM, on_signal);
    while (tid < WINDOW)
        ask(&load, ++tid);
    while (!stopping) {
        int length = IB_MAD_SIZE;

        if (umad_recv(load.descriptor, load.umad, &length, -1) < 0)
            continue;
        counts[!is_right(&load)]++;
        ask(&load, ++tid);
        if (seconds() > reported + REPORT_INTERVAL) {
            reported = seconds();
            printf("%.6f %" PRIu64 " %" PRIu64 "\n", reported, counts[0], counts[1]);
            fflush(stdout);
        }
    }
    return EXIT_SUCCESS;
}
