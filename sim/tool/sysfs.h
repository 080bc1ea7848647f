/* sim/tool/sysfs.h - a host's /sys/class/infiniband and infiniband_mad, as real files.
 * 'root' stands for /sys/class. Each function returns false, with errno set, if a write fails. */
#ifndef FM_SIM_TOOL_SYSFS_H
#define FM_SIM_TOOL_SYSFS_H

#include "sim/sim.h"

struct sysfs_device {
    const char *root;
    const char *name;
    bool ethernet;
};

/* What a port's files say now, so that only changes are written. Starts zeroed. */
struct sysfs_port {
    uint8_t info[64];
    uint16_t *pkeys;
};

bool sysfs_write_device(const struct sysfs_device *device, const struct fabric_node *node);
bool sysfs_write_port(const struct sysfs_device *device, struct sim *sim, fabric_port_id port,
                      unsigned umad_index, struct sysfs_port *shown);
/* Removes 'path' and all below it. */
void sysfs_remove(const char *path);

#endif
