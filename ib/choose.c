#include "ib/choose.h"

#include "cs/text.h"
#include "fabric/attributes.h"
#include "ib/wire.h"

#include <endian.h>
#include <stdio.h>
#include <string.h>

struct search {
    const char *wanted;
    struct ib_choice *choice;
    bool found;
    const char *objection; /* why a port that was asked for cannot serve */
    char seen[256];
};

static bool is_wanted(const char *wanted, const umad_port_t *port)
{
    size_t device_length = strcspn(wanted, ":");
    uint64_t number;

    if (!*wanted)
        return true;
    if (cs_parse_guid(wanted, &number) || cs_parse_number(wanted, &number))
        return number == be64toh(port->port_guid);
    if (strlen(port->ca_name) != device_length ||
        strncasecmp(wanted, port->ca_name, device_length) != 0)
        return false;
    return !wanted[device_length] || (cs_parse_number(wanted + device_length + 1, &number) &&
                                      number == (uint64_t)port->portnum);
}

static struct ib_port_name name_of(const char *device, int number)
{
    struct ib_port_name name = {.number = number};

    snprintf(name.device, sizeof(name.device), "%s", device);
    return name;
}

/* Fills in the two devices that serve the port. True if they differ. */
static bool pair_devices(const umad_port_t *port, struct ib_choice *choice)
{
    choice->smi = choice->gsi = name_of(port->ca_name, port->portnum);
#ifdef FM_HAVE_UMAD_PAIRS
    struct umad_ca_pair pair;

    if (umad_get_smi_gsi_pair_by_ca_name(port->ca_name, (uint8_t)port->portnum, &pair, 1) == 0 &&
        strcmp(pair.smi_name, pair.gsi_name) != 0) {
        choice->smi = name_of(pair.smi_name, (int)pair.smi_preferred_port);
        choice->gsi = name_of(pair.gsi_name, (int)pair.gsi_preferred_port);
    }
#endif
    return strcmp(choice->smi.device, choice->gsi.device) != 0;
}

static const char *objection_to(const umad_port_t *port)
{
    struct ib_choice paired;

    /* libibumad says "IB" where the kernel names no link layer. Omni-Path passes for it. */
    if (strcmp(port->link_layer, "InfiniBand") != 0 && strcmp(port->link_layer, "IB") != 0)
        return "it is not an InfiniBand port; RoCE and iWARP need no subnet manager";
    if ((be32toh(port->capmask) & IB_CAP_SM_DISABLED) && !pair_devices(port, &paired))
        return "it may not run a subnet manager (IsSMdisabled); is it a virtual function?";
    return NULL;
}

static int find_limited_key(const umad_port_t *port)
{
    for (unsigned i = 0; i < port->pkeys_size; i++) {
        if (port->pkeys[i] == FABRIC_PKEY_DEFAULT)
            return (int)i;
    }
    return -1;
}

static void consider(struct search *search, const umad_port_t *port)
{
    const char *objection = objection_to(port);
    size_t used = strlen(search->seen);

    if (!search->found && is_wanted(search->wanted, port)) {
        search->objection = objection;
        search->found = !objection;
        if (search->found) {
            pair_devices(port, search->choice);
            search->choice->guid = be64toh(port->port_guid);
            search->choice->limited_key_index = find_limited_key(port);
            return;
        }
    }
    if (objection)
        return;
    snprintf(search->seen + used, sizeof(search->seen) - used, "%s%s:%d", used ? ", " : "",
             port->ca_name, port->portnum);
    if (port->state == FABRIC_INIT && !search->choice->unmanaged.device[0])
        search->choice->unmanaged = name_of(port->ca_name, port->portnum);
}

static void consider_device(struct search *search, const char *name)
{
    umad_ca_t device;

    if (umad_get_ca(name, &device) < 0)
        return;
    for (int number = 0; number < UMAD_CA_MAX_PORTS; number++) {
        if (device.ports[number])
            consider(search, device.ports[number]);
    }
    umad_release_ca(&device);
}

enum ib_outcome ib_choose_port(const char *wanted, struct ib_choice *choice, struct cs_error *error)
{
    struct search search = {.wanted = wanted, .choice = choice};
    struct umad_device_node *devices = umad_get_ca_device_list();

    *choice = (struct ib_choice){0};
    if (devices)
        umad_sort_ca_device_list(&devices, 0);
    for (const struct umad_device_node *device = devices; device; device = device->next)
        consider_device(&search, device->ca_name);
    umad_free_ca_device_list(devices);

    if (search.found)
        return IB_OK;
    if (*wanted && search.objection) {
        cs_fail(error, "cannot use port %s: %s", wanted, search.objection);
        return IB_REFUSED;
    }
    if (!*wanted)
        cs_fail(error, "this host has no InfiniBand port that may run a subnet manager");
    else
        cs_fail(error, "there is no port %s; this host has %s", wanted,
                search.seen[0] ? search.seen : "no InfiniBand port");
    return IB_ABSENT;
}
