/* `fmctl service list` and `resolve`, from the SA's registries and the latest snapshot. */
#include "cs/alloc.h"
#include "daemon/control/answers.h"
#include "daemon/protocol/resolver.h"

#include <stdlib.h>
#include <string.h>

static int by_service_name(const void *left, const void *right)
{
    const uint8_t *a = ((const struct sa_listed_service *)left)->record;
    const uint8_t *b = ((const struct sa_listed_service *)right)->record;
    int order = strncmp((const char *)a + SA_SERVICE_NAME_AT, (const char *)b + SA_SERVICE_NAME_AT,
                        SA_SERVICE_NAME_SIZE);

    return order ? order : memcmp(a, b, SA_SERVICE_IDENTITY_SIZE);
}

json_t *daemon_answer_services(const struct daemon_request *request)
{
    struct sa_listing listing = sa_list(request->state->sa, SA_LIST_SERVICES);
    json_t *rows = json_array();
    cs_time now = cs_now();

    qsort(listing.services, listing.service_count, sizeof(*listing.services), by_service_name);
    for (size_t i = 0; i < listing.service_count; i++) {
        const struct sa_listed_service *service = &listing.services[i];
        json_t *row = daemon_describe_service(service->record);
        cs_time left = service->expires - CS_MIN(service->expires, now);

        json_object_set_new(row, "node",
                            daemon_json_owner(request->report->fabric, service->port_guid));
        json_object_set_new(row, "seconds_left",
                            service->expires == CS_NEVER
                                ? json_null()
                                : json_integer((json_int_t)((left + CS_SECOND - 1) / CS_SECOND)));
        json_object_set_new(row, "has_key", json_boolean(service->has_key));
        json_array_append_new(rows, row);
    }
    sa_listing_free(&listing);
    if (listing.serving)
        return json_pack("{so}", "services", rows);
    json_decref(rows);
    return daemon_refuse(request,
                         "this SM is not master, so it has no services; --sa asks the master");
}

struct snapshot_source {
    const struct sa_view *view;
    struct sa_listing listing;
};

static const struct fabric *nodes_of(void *self)
{
    return ((struct snapshot_source *)self)->view->fabric;
}

static uint8_t *services_of(void *self, const char *name, size_t *count)
{
    const struct sa_listing *listing = &((struct snapshot_source *)self)->listing;
    uint8_t *records = NULL;
    size_t capacity = 0;

    for (size_t i = 0; i < listing->service_count; i++) {
        const uint8_t *record = listing->services[i].record;

        if (strncmp(name, (const char *)record + SA_SERVICE_NAME_AT, SA_SERVICE_NAME_SIZE) != 0)
            continue;
        records = cs_grow(records, &capacity, *count + 1, SA_SERVICE_SIZE);
        memcpy(records + (*count)++ * SA_SERVICE_SIZE, record, SA_SERVICE_SIZE);
    }
    return records;
}

static fabric_port_id port_with_guid(const struct snapshot_source *source, uint64_t guid)
{
    for (size_t i = 0; i < source->listing.alias_count; i++) {
        if (source->listing.aliases[i].guid == guid)
            return fabric_find_port(source->view->fabric, source->listing.aliases[i].port_guid);
    }
    return fabric_find_port(source->view->fabric, guid);
}

static bool path_of(void *self, const struct sa_path_request *wish, uint8_t *record)
{
    const struct snapshot_source *source = self;
    const struct sa_view *view = source->view;
    bool by_gid = wish->components & IB_PATH_BY_DGID;
    uint64_t guid = ib_get(wish->record, IB_PATH_DGID_GUID);
    fabric_lid lid = ib_get(wish->record, IB_PATH_DLID);
    fabric_port_id port =
        by_gid ? port_with_guid(source, guid) : fabric_find_lid(view->fabric, lid);

    if (port == FABRIC_NONE ||
        (by_gid && !sa_is_own_prefix(view, ib_get(wish->record, IB_PATH_DGID_PREFIX))))
        return false;

    struct sa_path_end from = sa_path_end_at(view, view->fabric->local_port);
    struct sa_path_end to = sa_path_end_at(view, port);
    if (by_gid)
        to.guid = guid;
    else
        to.lid = lid;
    return sa_make_path(view, wish, &from, &to, record);
}

json_t *daemon_answer_resolve(const struct daemon_request *request)
{
    struct snapshot_source source = {
        .view = daemon_sa_view(request),
        .listing = sa_list(request->state->sa, SA_LIST_SERVICES | SA_LIST_ALIASES),
    };
    struct daemon_resolver resolver = {&source, source.view->config->prefix, nodes_of, services_of,
                                       .path = path_of};
    json_t *rows = json_array();

    daemon_resolver_prepare(&resolver);
    for (size_t i = 1; i < json_array_size(request->words); i++)
        daemon_resolve(&resolver, json_string_value(json_array_get(request->words, i)), rows);
    daemon_resolver_finish(&resolver);
    sa_listing_free(&source.listing);
    return json_pack("{so}", "names", rows);
}
