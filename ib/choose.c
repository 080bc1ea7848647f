/* Chooses among the local ports. */
#include "ib/port.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/names.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* An adapter with several planes shows one port twice, under one GUID: on its own device, with QP1
 * and IsSMdisabled, and on an SMI device, with QP0 and a port number for each plane. */
enum kind {
    USABLE,
    PLANE,      /* on an SMI device; another name for a usable port */
    LONE_PLANE, /* the same, but that port is not to be seen */
    SM_DISABLED,
    NOT_INFINIBAND,
};

struct port {
    struct ib_port_name name;
    enum kind kind;
    unsigned state;
    bool has_sm;
    struct ib_choice choice;
};

struct host {
    struct port *ports; /* in order of name */
    size_t count;
    size_t capacity;
    unsigned usable;
    char usable_names[256];
};

static int find_limited_key(const umad_port_t *port)
{
    for (unsigned i = 0; i < port->pkeys_size; i++) {
        if (port->pkeys[i] == FABRIC_PKEY_DEFAULT)
            return (int)i;
    }
    return -1;
}

static void add_port(struct host *host, const umad_port_t *found)
{
    uint32_t capabilities = be32toh(found->capmask);
    struct port port = {.name.number = found->portnum,
                        .kind = capabilities & IB_CAP_SM_DISABLED ? SM_DISABLED : USABLE,
                        .state = found->state,
                        .has_sm = capabilities & IB_CAP_IS_SM};

    /* libibumad says "IB" where the kernel names no link layer. Omni-Path passes for it. */
    if (strcmp(found->link_layer, "InfiniBand") != 0 && strcmp(found->link_layer, "IB") != 0)
        port.kind = NOT_INFINIBAND;
    snprintf(port.name.device, sizeof(port.name.device), "%s", found->ca_name);
    port.choice = (struct ib_choice){
        .smi = port.name,
        .gsi = port.name,
        .guid = be64toh(found->port_guid),
        /* Only a switch has a port 0, and that needs no cable. */
        .has_link = found->state > FABRIC_DOWN || found->portnum == 0,
        .limited_key_index = find_limited_key(found),
    };
    *CS_APPEND(host->ports, host->count, host->capacity) = port;
}

static void add_device(struct host *host, const char *name)
{
    umad_ca_t device;

    if (umad_get_ca(name, &device) < 0)
        return;
    for (int number = 0; number < UMAD_CA_MAX_PORTS; number++) {
        if (device.ports[number])
            add_port(host, device.ports[number]);
    }
    umad_release_ca(&device);
}

/* Virtual functions that have not been given a GUID all show 0. */
static bool are_twins(const struct port *one, const struct port *other)
{
    return one != other && one->choice.guid && one->choice.guid == other->choice.guid;
}

/* Pairs the port with its first plane that has a link, or else with its first. */
static void claim_planes(struct host *host, struct port *port)
{
    const struct port *best = NULL;

    for (size_t i = 0; i < host->count; i++) {
        struct port *plane = &host->ports[i];

        if (plane->kind != USABLE || !are_twins(port, plane))
            continue;
        plane->kind = PLANE;
        plane->choice.gsi = port->name;
        port->has_sm |= plane->has_sm;
        if (!best || (plane->choice.has_link && !best->choice.has_link))
            best = plane;
    }
    if (best) {
        port->kind = USABLE;
        port->choice = best->choice;
    }
}

static bool has_twin_on_its_device(const struct host *host, const struct port *port)
{
    for (size_t i = 0; i < host->count; i++) {
        const struct port *other = &host->ports[i];

        if (are_twins(port, other) && strcmp(port->name.device, other->name.device) == 0)
            return true;
    }
    return false;
}

static void list_as_usable(struct host *host, struct ib_port_name name)
{
    size_t used = strlen(host->usable_names);

    snprintf(host->usable_names + used, sizeof(host->usable_names) - used, "%s%s:%d",
             used ? ", " : "", name.device, name.number);
    host->usable++;
}

/* The caller frees 'ports'. libibumad's own pairing differs by version, and needs a link. */
static struct host read_host(void)
{
    struct umad_device_node *devices = umad_get_ca_device_list();
    struct host host = {0};

    if (devices)
        umad_sort_ca_device_list(&devices, 0);
    for (const struct umad_device_node *device = devices; device; device = device->next)
        add_device(&host, device->ca_name);
    umad_free_ca_device_list(devices);

    for (size_t i = 0; i < host.count; i++) {
        struct port *port = &host.ports[i];

        if (port->kind == SM_DISABLED)
            claim_planes(&host, port);
    }
    for (size_t i = 0; i < host.count; i++) {
        struct port *port = &host.ports[i];

        if (port->kind == USABLE && has_twin_on_its_device(&host, port))
            port->kind = LONE_PLANE;
        if (port->kind == USABLE)
            list_as_usable(&host, port->name);
    }
    return host;
}

static bool is_wanted(const char *wanted, const struct port *port)
{
    size_t device_length = strcspn(wanted, ":");
    uint64_t number;

    if (!*wanted)
        return port->kind != PLANE;
    if (cs_parse_guid(wanted, &number) || cs_parse_number(wanted, &number))
        return port->kind != PLANE && number == port->choice.guid;
    if (strlen(port->name.device) != device_length ||
        strncasecmp(wanted, port->name.device, device_length) != 0)
        return false;
    return !wanted[device_length] || (cs_parse_number(wanted + device_length + 1, &number) &&
                                      number == (uint64_t)port->name.number);
}

static bool may_run_sm(const struct port *port)
{
    return port->kind == USABLE || port->kind == PLANE;
}

/* The first that may run an SM; failing that, the first that says most about why none may. */
static const struct port *find(const struct host *host, const char *wanted)
{
    const struct port *best = NULL;

    for (size_t i = 0; i < host->count; i++) {
        const struct port *port = &host->ports[i];

        if (is_wanted(wanted, port) && (!best || port->kind < best->kind))
            best = port;
    }
    return best;
}

static struct cs_error objection_to(const struct port *port)
{
    struct cs_error why;

    if (port->kind == NOT_INFINIBAND)
        cs_fail(&why, "it is not an InfiniBand port; RoCE and iWARP need no subnet manager");
    else if (port->kind == LONE_PLANE)
        cs_fail(&why, "it is on an SMI device, whose parent device is not to be seen");
    else
        cs_fail(&why,
                "it has IsSMdisabled, so it is a virtual function, or it lacks the SMI device that "
                "`rdma dev add NAME type SMI parent %s` makes",
                port->name.device);
    return why;
}

/* The first port, other than 'taken', whose link no SM has brought up or is about to. */
static const struct port *find_unmanaged(const struct host *host, const struct port *taken)
{
    for (size_t i = 0; i < host->count; i++) {
        const struct port *port = &host->ports[i];

        if (port->kind == USABLE && port->state == FABRIC_INIT && !port->has_sm &&
            port->choice.guid != taken->choice.guid)
            return port;
    }
    return NULL;
}

static enum ib_outcome take(const struct host *host, const struct port *port,
                            struct ib_choice *choice)
{
    const struct port *unmanaged = find_unmanaged(host, port);

    *choice = port->choice;
    choice->host_ports = host->usable;
    if (unmanaged)
        choice->unmanaged = unmanaged->name;
    return IB_OK;
}

static enum ib_outcome choose_named(const struct host *host, const char *wanted,
                                    struct ib_choice *choice, struct cs_error *error)
{
    const struct port *port = find(host, wanted);

    if (!port) {
        cs_fail(error, "there is no port %s; this host has %s", wanted,
                host->usable ? host->usable_names : "no InfiniBand port");
        return IB_ABSENT;
    }
    if (may_run_sm(port))
        return take(host, port, choice);
    cs_fail(error, "cannot use port %s: %s", wanted, objection_to(port).message);
    return IB_REFUSED;
}

static enum ib_outcome choose_last(const struct host *host, const struct ib_last_port *last,
                                   struct ib_choice *choice, struct cs_error *error)
{
    char guid[sizeof("0x0123456789abcdef")];

    snprintf(guid, sizeof(guid), FABRIC_GUID, last->guid);

    const struct port *port = find(host, guid);
    /* A new adapter in the old one's place. While one is missing, the name may have passed to an
     * adapter on another subnet. */
    if (!port && host->usable >= last->host_ports)
        port = find(host, last->name);
    if (!port)
        cs_fail(error, "the port that fm used last, %s (%s), is not there", last->name, guid);
    else if (!may_run_sm(port))
        cs_fail(error, "cannot use port %s: %s", last->name, objection_to(port).message);
    else if (!port->choice.has_link)
        cs_fail(error, "the port that fm used last, %s:%d, has no link", port->name.device,
                port->name.number);
    else
        return take(host, port, choice);
    return IB_ABSENT;
}

static enum ib_outcome choose_first(const struct host *host, bool observe, struct ib_choice *choice,
                                    struct cs_error *error)
{
    for (size_t i = 0; i < host->count; i++) {
        const struct port *port = &host->ports[i];

        if (port->kind != USABLE || !port->choice.has_link)
            continue;

        /* Not for an Active port: fm may be meant to replace the SM that holds this one, and would
         * carry its settings to another subnet that works. */
        const struct port *needy = port->has_sm && !observe ? find_unmanaged(host, port) : NULL;
        take(host, needy ? needy : port, choice);
        if (needy)
            choice->held = port->name;
        return IB_OK;
    }

    const struct port *nearest = find(host, "");
    if (host->usable)
        cs_fail(error, "no port has a link; waiting for one on %s", host->usable_names);
    else if (nearest && nearest->kind != NOT_INFINIBAND)
        cs_fail(error, "this host has no InfiniBand port that may run a subnet manager; %s:%d: %s",
                nearest->name.device, nearest->name.number, objection_to(nearest).message);
    else
        cs_fail(error, "this host has no InfiniBand port that may run a subnet manager");
    return IB_ABSENT;
}

enum ib_outcome ib_choose_port(const struct ib_port_wanted *wish, struct ib_choice *choice,
                               struct cs_error *error)
{
    struct host host = read_host();
    enum ib_outcome outcome;

    if (*wish->name)
        outcome = choose_named(&host, wish->name, choice, error);
    else if (wish->last.guid)
        outcome = choose_last(&host, &wish->last, choice, error);
    else
        outcome = choose_first(&host, wish->observe, choice, error);
    free(host.ports);
    return outcome;
}

bool ib_choose_client_port(const char *wanted, struct ib_port_name *gsi, struct cs_error *error)
{
    struct host host = read_host();
    const struct port *named = find(&host, wanted);
    const struct port *best = NULL;

    for (size_t i = 0; i < host.count; i++) {
        const struct port *port = &host.ports[i];

        if (port->kind != NOT_INFINIBAND && port->kind != LONE_PLANE && is_wanted(wanted, port) &&
            (!best || port->state > best->state))
            best = port;
    }

    bool found = best != NULL;
    if (found)
        *gsi = best->choice.gsi;
    else if (!*wanted)
        cs_fail(error, "this host has no InfiniBand port");
    else if (named)
        cs_fail(error, "cannot use port %s: %s", wanted, objection_to(named).message);
    else
        cs_fail(error, "there is no port %s", wanted);
    free(host.ports);
    return found;
}
