#include "sim/tool/sysfs.h"

#include "cs/alloc.h"
#include "sim/model/link.h"

#include <errno.h>
#include <ftw.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    OPEN_DIRECTORIES = 8,
    MBPS = 1000,
};

/* A directory that files are being written into. After one failure the rest are skipped. */
struct folder {
    char *path;
    bool good;
};

/* Takes 'path' over, and makes it along with its parents. */
static struct folder enter(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, S_IRWXU | S_IRWXG | S_IRWXO);
        *slash = '/';
    }
    return (struct folder){path, mkdir(path, S_IRWXU | S_IRWXG | S_IRWXO) == 0 || errno == EEXIST};
}

static bool leave(struct folder *folder)
{
    free(folder->path);
    return folder->good;
}

/* By renaming, so that no reader sees half a value. */
__attribute__((format(printf, 3, 4))) static void put(struct folder *folder, const char *name,
                                                      const char *format, ...)
{
    char *path = cs_format("%s/%s", folder->path, name);
    char *draft = cs_format("%s/.draft", folder->path);
    FILE *file = folder->good ? fopen(draft, "we") : NULL;
    va_list args;

    if (file) {
        va_start(args, format);
        vfprintf(file, format, args);
        va_end(args);
        fputc('\n', file);
    }
    folder->good = file && fclose(file) == 0 && rename(draft, path) == 0;
    free(draft);
    free(path);
}

struct groups {
    char text[sizeof("0000:0000:0000:0000")];
};

static struct groups in_groups(uint64_t value)
{
    struct groups groups;

    snprintf(groups.text, sizeof(groups.text), "%04x:%04x:%04x:%04x", (uint16_t)(value >> 48),
             (uint16_t)(value >> 32), (uint16_t)(value >> 16), (uint16_t)value);
    return groups;
}

bool sysfs_write_device(const struct sysfs_device *device, const struct fabric_node *node)
{
    static const char *const types[] = {
        [FABRIC_HOST] = "CA", [FABRIC_SWITCH] = "switch", [FABRIC_ROUTER] = "router"};
    struct folder umad = enter(cs_format("%s/infiniband_mad", device->root));
    struct folder folder = enter(cs_format("%s/infiniband/%s", device->root, device->name));

    put(&umad, "abi_version", "%d", IB_UMAD_ABI_VERSION);
    put(&folder, "node_type", "%d: %s", node->info.type, types[node->info.type]);
    put(&folder, "node_guid", "%s", in_groups(node->info.guid).text);
    put(&folder, "sys_image_guid", "%s", in_groups(node->info.system_guid).text);
    put(&folder, "node_desc", "%s", node->description);
    put(&folder, "hca_type", "fmsim");
    put(&folder, "fw_ver", "%s", FM_VERSION);
    put(&folder, "hw_rev", "0x0");
    folder.good &= leave(&umad);
    return leave(&folder);
}

static void put_states(struct folder *folder, const struct sim *sim, fabric_port_id port,
                       bool ethernet)
{
    static const char *const states[] = {"NOP", "DOWN", "INIT", "ARMED", "ACTIVE"};
    static const char *const physical_states[] = {
        "<unknown>", "Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp"};
    struct fabric_port_info signal = sim->family->signal(sim, port);
    unsigned state = ethernet ? FABRIC_ACTIVE : sim_state(sim, port);
    unsigned physical = ethernet ? SIM_PHYS_LINK_UP : sim_get(sim, port, IB_PORT_PHYS_STATE);

    put(folder, "link_layer", "%s", ethernet ? "Ethernet" : "InfiniBand");
    put(folder, "rate", "%g Gb/sec (%uX %s)", (double)sim_link_rate(sim, port) / MBPS, signal.width,
        fabric_speed_name(signal.speed));
    put(folder, "phys_state", "%u: %s", physical,
        physical_states[physical < CS_COUNT(physical_states) ? physical : 0]);
    put(folder, "state", "%u: %s", state, states[state < CS_COUNT(states) ? state : 0]);
}

static bool write_info(const struct sysfs_device *device, const char *path, const struct sim *sim,
                       fabric_port_id port)
{
    static const uint8_t no_addresses[IB_SMP_DATA_SIZE];
    const uint8_t *info = device->ethernet ? no_addresses : sim->ports[port].info;
    struct folder gids = enter(cs_format("%s/gids", path));
    struct folder folder = {cs_strdup(path), true};
    uint64_t guid = fabric_port(sim->fabric, port)->guid;

    put(&gids, "0", "%s:%s", in_groups(sim_get(sim, port, IB_PORT_PREFIX)).text,
        in_groups(device->ethernet ? ~guid : guid).text);
    folder.good = leave(&gids);
    put(&folder, "lid", "0x%x", (unsigned)ib_get(info, IB_PORT_LID));
    put(&folder, "lid_mask_count", "%u", (unsigned)ib_get(info, IB_PORT_LMC));
    put(&folder, "sm_lid", "0x%x", (unsigned)ib_get(info, IB_PORT_SM_LID));
    put(&folder, "sm_sl", "%u", (unsigned)ib_get(info, IB_PORT_SM_SL));
    put(&folder, "cap_mask", "0x%08x", (unsigned)ib_get(info, IB_PORT_CAPABILITIES));
    put_states(&folder, sim, port, device->ethernet);
    return leave(&folder);
}

/* Most of a table is empty, and a link is much cheaper to make than a file. */
static bool link_empty_pkey(const struct folder *folder, const char *empty, const char *name)
{
    char *from = cs_format("%s/%s", folder->path, empty);
    char *to = cs_format("%s/%s", folder->path, name);
    bool linked = link(from, to) == 0;

    free(from);
    free(to);
    return linked;
}

static bool write_pkeys(const char *path, struct sim *sim, fabric_port_id port,
                        struct sysfs_port *shown)
{
    size_t count;
    const uint16_t *pkeys = sim_pkeys(sim, port, &count);
    char name[sizeof("65535")];
    char empty[sizeof(name)] = "";

    if (shown->pkeys && memcmp(shown->pkeys, pkeys, count * sizeof(*pkeys)) == 0)
        return true;

    struct folder folder = enter(cs_format("%s/pkeys", path));
    for (size_t i = 0; i < count; i++) {
        snprintf(name, sizeof(name), "%u", (uint16_t)i);
        if ((shown->pkeys && shown->pkeys[i] == pkeys[i]) ||
            (!pkeys[i] && *empty && link_empty_pkey(&folder, empty, name)))
            continue;
        put(&folder, name, "0x%04x", pkeys[i]);
        if (!pkeys[i])
            memcpy(empty, name, sizeof(name));
    }
    free(shown->pkeys);
    shown->pkeys = cs_copy(pkeys, count, sizeof(*pkeys));
    return leave(&folder);
}

static bool write_umad(const struct sysfs_device *device, unsigned index, unsigned number)
{
    struct folder folder = enter(cs_format("%s/infiniband_mad/umad%u", device->root, index));

    put(&folder, "ibdev", "%s", device->name);
    put(&folder, "port", "%u", number);
    return leave(&folder);
}

bool sysfs_write_port(const struct sysfs_device *device, struct sim *sim, fabric_port_id port,
                      unsigned umad_index, struct sysfs_port *shown)
{
    unsigned number = fabric_port(sim->fabric, port)->number;
    char *path = cs_format("%s/infiniband/%s/ports/%u", device->root, device->name, number);
    bool good = shown->pkeys || write_umad(device, umad_index, number);

    good = good && write_pkeys(path, sim, port, shown);
    if (good && memcmp(shown->info, sim_port_info(sim, port), sizeof(shown->info)) != 0)
        good = write_info(device, path, sim, port);
    memcpy(shown->info, sim_port_info(sim, port), sizeof(shown->info));
    free(path);
    return good;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status;
    (void)type;
    (void)place;
    remove(path);
    return 0;
}

void sysfs_remove(const char *path)
{
    nftw(path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}
