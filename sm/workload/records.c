#include "sm/workload/records.h"

#include "cs/alloc.h"
#include "fabric/servers.h"

#include <ctype.h>
#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The record under a workload's number. The two texts that it names have the rest. */
struct header {
    uint64_t added, state, servers, rails, digest, size, detours_digest, detours_size;
};

void sm_workload_free(struct sm_workload *workload)
{
    free(workload->hosts);
    free(workload->guids);
    *workload = (struct sm_workload){0};
}

bool sm_workload_check_id(const char *id, struct cs_error *error)
{
    size_t length = 0;

    while (id[length] > ' ' && id[length] <= '~')
        length++;
    return (length && !id[length] && length <= SM_LONGEST_WORKLOAD_ID) ||
           cs_fail(error, "a job's id is one word of at most %d ASCII characters, not \"%.80s\"",
                   SM_LONGEST_WORKLOAD_ID, id);
}

/* The number keeps two workloads from sharing one text. */
static FILE *begin_text(const struct sm_workload *workload, char **text, size_t *size)
{
    FILE *out = cs_stream_open(text, size);

    fprintf(out, "%" PRIx64 "\n", workload->number);
    return out;
}

/* Closes the stream. */
static struct store_text put_text(struct store *store, FILE *out, char *const *text)
{
    cs_stream_close(out);

    struct store_text name = store_name_text(*text);
    store_put_text(store, STORE_WORKLOAD, *text);
    free(*text);
    return name;
}

static struct store_text put_servers(struct store *store, const struct sm_workload *workload)
{
    char *text;
    size_t size;
    FILE *out = begin_text(workload, &text, &size);

    fprintf(out, "%s\n%s\n", workload->id, workload->hosts);
    for (size_t i = 0; i < sm_workload_size(workload); i++)
        fprintf(out, "%" PRIx64 "%c", workload->guids[i], (i + 1) % workload->rails ? ' ' : '\n');
    return put_text(store, out, &text);
}

static struct store_text put_detours(struct store *store, const struct sm_workload *workload,
                                     const struct route_workload *routes)
{
    char *text;
    size_t size;
    FILE *out = begin_text(workload, &text, &size);

    for (size_t i = 0; i < sm_workload_size(workload); i++) {
        const struct route_member *member = &routes->members[i];

        for (size_t k = 0; k < member->detour_count; k++)
            fprintf(out, "%zx %x %" PRIx64 " %x\n", i, member->lid, member->detours[k].switch_guid,
                    member->detours[k].usual_exit);
    }
    return put_text(store, out, &text);
}

void sm_workload_store(struct store *store, struct sm_workload *workload,
                       const struct route_workload *routes)
{
    uint64_t key = htobe64(workload->number);
    struct store_text replaced = workload->detours;

    if (!workload->text.size)
        workload->text = put_servers(store, workload);
    workload->detours = put_detours(store, workload, routes);

    struct header header = {workload->added,          workload->state,       workload->servers,
                            workload->rails,          workload->text.digest, workload->text.size,
                            workload->detours.digest, workload->detours.size};
    store_put_numbers(store, STORE_WORKLOAD, STORE_BYTES(key), &header, sizeof(header));
    if (replaced.digest != workload->detours.digest)
        store_remove_text(store, STORE_WORKLOAD, replaced);
}

struct route_workload sm_workload_recall_routes(struct store *store,
                                                const struct sm_workload *workload)
{
    struct route_workload routes = route_workload_create(workload->servers, workload->rails);
    char *text = store_get_text(store, STORE_WORKLOAD, workload->detours);
    char *rest = text ? strchr(text, '\n') : NULL;

    routes.has_left_traces = !text;
    while (rest && rest[0] == '\n' && rest[1]) {
        uint64_t member = strtoull(rest + 1, &rest, 16);
        uint64_t lid = strtoull(rest, &rest, 16);
        struct route_detour detour = {.switch_guid = strtoull(rest, &rest, 16)};

        detour.usual_exit = (uint8_t)strtoul(rest, &rest, 16);
        if (member >= sm_workload_size(workload) || lid > FABRIC_MAX_UNICAST_LID)
            continue;
        routes.members[member].lid = (fabric_lid)lid;
        route_member_detour(&routes.members[member], detour);
    }
    free(text);
    return routes;
}

void sm_workload_erase(struct store *store, const struct sm_workload *workload)
{
    uint64_t key = htobe64(workload->number);

    store_remove(store, STORE_WORKLOAD, STORE_BYTES(key));
    store_remove_text(store, STORE_WORKLOAD, workload->text);
    store_remove_text(store, STORE_WORKLOAD, workload->detours);
}

static bool parse(struct sm_workload *workload, char *text)
{
    strsep(&text, "\n");

    const char *id = strsep(&text, "\n"), *hosts = strsep(&text, "\n");
    struct cs_error ignored;

    if (!text || !sm_workload_check_id(id, &ignored) || strlen(text) < sm_workload_size(workload))
        return false;
    snprintf(workload->id, sizeof(workload->id), "%s", id);
    workload->hosts = cs_text_clean_copy(hosts, SM_LONGEST_HOSTLIST);
    workload->guids = cs_alloc(sm_workload_size(workload), sizeof(uint64_t));
    for (size_t i = 0; i < sm_workload_size(workload); i++) {
        workload->guids[i] = strtoull(text, &text, 16);
        if (!isspace((unsigned char)*text))
            return false;
    }
    return true;
}

static bool read_workload(struct store *store, struct store_bytes value,
                          struct sm_workload *workload)
{
    struct header header;

    if (!store_read_numbers(value, &header, sizeof(header)) || !header.servers || !header.rails ||
        header.servers > CS_MOST_HOST_NAMES || header.rails > FABRIC_MOST_RAILS ||
        header.state > SM_WORKLOAD_ENDED)
        return false;
    workload->added = header.added;
    workload->state = (enum sm_workload_state)header.state;
    workload->servers = (uint32_t)header.servers;
    workload->rails = (uint32_t)header.rails;
    workload->text = (struct store_text){header.digest, (uint32_t)header.size};
    workload->detours = (struct store_text){header.detours_digest, (uint32_t)header.detours_size};

    char *text = store_get_text(store, STORE_WORKLOAD, workload->text);
    bool is_sound = text && parse(workload, text);
    free(text);
    return is_sound;
}

struct reader {
    struct store *store;
    bool tidies;
    struct sm_workload *all;
    size_t count, room;
};

static void read_record(void *context, struct store_bytes key, struct store_bytes value)
{
    struct reader *reader = context;
    struct sm_workload workload = {0};

    if (!store_read_numbers(key, &workload.number, sizeof(workload.number)) ||
        key.size != sizeof(workload.number))
        return;
    if (read_workload(reader->store, value, &workload)) {
        *CS_APPEND(reader->all, reader->count, reader->room) = workload;
        return;
    }
    sm_workload_free(&workload);
    if (reader->tidies)
        store_remove(reader->store, STORE_WORKLOAD, key);
}

/* A master that fails in the middle of storing or erasing one leaves a text behind. */
static void remove_stray_texts(const struct reader *reader)
{
    struct store_text *texts = cs_alloc(2 * reader->count, sizeof(*texts));
    size_t records = reader->count;

    for (size_t i = 0; i < 2 * reader->count; i++) {
        texts[i] = i % 2 ? reader->all[i / 2].detours : reader->all[i / 2].text;
        if (store_has_text(reader->store, STORE_WORKLOAD, texts[i]))
            records += ((size_t)texts[i].size + STORE_LONGEST_VALUE - 1) / STORE_LONGEST_VALUE;
    }
    if (store_count(reader->store, STORE_WORKLOAD) != records)
        store_keep_texts(reader->store, STORE_WORKLOAD, texts, 2 * reader->count);
    free(texts);
}

struct sm_workload *sm_workloads_read(struct store *store, bool tidies, size_t *count)
{
    struct reader reader = {store, .tidies = tidies};

    store_each(store, STORE_WORKLOAD, read_record, &reader);
    if (tidies)
        remove_stray_texts(&reader);
    *count = reader.count;
    return reader.all;
}
