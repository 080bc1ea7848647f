#include "daemon/protocol/resolver.h"

#include "cs/text.h"

#include <stdlib.h>
#include <string.h>

#define SERVICE_MARK "service:"

enum {
    LONGEST_NAME = 256
};

static json_t *blank_row(const char *name, const char *kind)
{
    return json_pack("{ss ss? sn sn sn sn sn sn}", "name", name, "kind", kind, "node", "lid", "gid",
                     "service_id", "path", "error");
}

static struct sa_path_request wish_for(uint64_t prefix, uint64_t guid)
{
    struct sa_path_request wish = {.components = IB_PATH_BY_DGID};

    ib_put(wish.record, IB_PATH_DGID_PREFIX, prefix);
    ib_put(wish.record, IB_PATH_DGID_GUID, guid);
    return wish;
}

static bool add_path(const struct daemon_resolver *resolver, const struct sa_path_request *wish,
                     json_t *row)
{
    uint8_t record[IB_PATH_RECORD_SIZE] = {0};

    if (!resolver->path(resolver->source, wish, record))
        return false;

    fabric_lid lid = ib_get(record, IB_PATH_DLID);
    fabric_port_id port = resolver->fabric ? fabric_find_lid(resolver->fabric, lid) : FABRIC_NONE;
    if (port != FABRIC_NONE)
        json_object_set_new(
            row, "node",
            daemon_json_owner(resolver->fabric, fabric_port(resolver->fabric, port)->guid));
    json_object_set_new(row, "lid", json_integer(lid));
    json_object_set_new(row, "gid", daemon_json_gid(record + SA_PATH_DGID_AT));
    json_object_set_new(row, "path", daemon_describe_path(record));
    return true;
}

/* These need no list of nodes, which is long. */
static json_t *resolve_address(const struct daemon_resolver *resolver, const char *name)
{
    uint8_t gid[SA_GID_SIZE];
    uint64_t guid;
    struct sa_path_request wish;

    if (daemon_parse_gid(name, gid))
        wish = wish_for(ib_get(gid, SA_GID_PREFIX), ib_get(gid, SA_GID_GUID));
    else if (cs_parse_guid(name, &guid) && guid > FABRIC_MAX_UNICAST_LID)
        wish = wish_for(resolver->prefix, guid);
    else
        return NULL;

    json_t *row = blank_row(name, "address");
    if (add_path(resolver, &wish, row))
        return row;
    json_decref(row);
    return NULL;
}

static json_t *resolve_node(const struct daemon_resolver *resolver, const char *name,
                            struct cs_error *error)
{
    struct sa_path_request wish = {.components = IB_PATH_BY_DLID};
    struct fabric_match match;

    if (!resolver->directory || !fabric_directory_find(resolver->directory, name, &match, error))
        return NULL;

    json_t *row = blank_row(name, "node");
    json_object_set_new(
        row, "node",
        daemon_json_owner(resolver->fabric, fabric_port(resolver->fabric, match.port)->guid));
    json_object_set_new(row, "lid", match.lid ? json_integer(match.lid) : json_null());
    ib_put(wish.record, IB_PATH_DLID, match.lid);
    if (!add_path(resolver, &wish, row))
        json_object_set_new(row, "error", json_string("there is no path to it from here"));
    return row;
}

static json_t *resolve_instance(const struct daemon_resolver *resolver, const char *name,
                                const uint8_t *service)
{
    json_t *row = blank_row(name, "service");
    uint64_t pkey = ib_get(service, SA_SERVICE_PKEY);
    uint64_t prefix = ib_get(service, SA_SERVICE_PREFIX);
    const struct sa_path_request plain =
        wish_for(prefix ? prefix : resolver->prefix, ib_get(service, SA_SERVICE_GUID));
    struct sa_path_request wish = plain;

    wish.components |= IB_PATH_BY_SERVICE_ID | (pkey & FABRIC_PKEY_BASE ? IB_PATH_BY_PKEY : 0);
    ib_put(wish.record, IB_PATH_SERVICE_ID, ib_get(service, SA_SERVICE_ID));
    ib_put(wish.record, IB_PATH_PKEY, pkey);
    json_object_set_new(row, "service_id",
                        json_sprintf(FABRIC_GUID, ib_get(service, SA_SERVICE_ID)));
    json_object_set_new(row, "gid", daemon_json_gid(service + SA_SERVICE_GID_AT));
    if (add_path(resolver, &wish, row))
        return row;

    /* The SM's port sees services in partitions that it is not in. */
    if (add_path(resolver, &plain, row))
        json_object_set_new(row, "path", json_null());
    else
        json_object_set_new(row, "error", json_string("there is no path to it from here"));
    return row;
}

static bool resolve_service(const struct daemon_resolver *resolver, const char *name,
                            const char *service, json_t *rows)
{
    size_t count = 0;
    uint8_t *records = *service && strlen(service) <= SA_SERVICE_NAME_SIZE
                           ? resolver->services(resolver->source, service, &count)
                           : NULL;

    for (size_t i = 0; i < count; i++)
        json_array_append_new(rows,
                              resolve_instance(resolver, name, records + i * SA_SERVICE_SIZE));
    free(records);
    return count > 0;
}

void daemon_resolver_prepare(struct daemon_resolver *resolver)
{
    if (resolver->asked_for_nodes)
        return;
    resolver->asked_for_nodes = true;
    resolver->fabric = resolver->nodes(resolver->source);
    if (resolver->fabric)
        resolver->directory = fabric_directory_create(resolver->fabric);
}

void daemon_resolve(struct daemon_resolver *resolver, const char *typed, json_t *rows)
{
    char buffer[LONGEST_NAME];
    struct cs_error error = {"no node is called so"};
    json_t *row = NULL;

    cs_text_clean(buffer, sizeof(buffer), typed, sizeof(buffer));

    const char *name = cs_text_trim(buffer);
    bool only_service = strncmp(name, SERVICE_MARK, strlen(SERVICE_MARK)) == 0;
    if (!only_service)
        row = resolve_address(resolver, name);
    /* Nodes come first, so that registering a service cannot capture a host's name. */
    if (!only_service && !row) {
        daemon_resolver_prepare(resolver);
        row = resolve_node(resolver, name, &error);
    }
    if (!row && resolve_service(resolver, name, name + only_service * strlen(SERVICE_MARK), rows))
        return;
    if (!row) {
        row = blank_row(name, NULL);
        json_object_set_new(row, "error",
                            only_service ? json_string("no service has this name")
                                         : json_sprintf("%s; nor is it a service", error.message));
    }
    json_array_append_new(rows, row);
}

void daemon_resolver_finish(struct daemon_resolver *resolver)
{
    if (resolver->directory)
        fabric_directory_destroy(resolver->directory);
}
