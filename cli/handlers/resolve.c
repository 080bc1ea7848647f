/* `fmctl resolve`: names to LIDs and paths, by the daemon or by the SA. The name "-" stands for the
 * lines of the standard input. */
#include "cli/common/sa_client.h"
#include "cli/handlers/handlers.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "daemon/protocol/resolver.h"
#include "daemon/protocol/socket.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum {
    MOST_NAMES = 1 << 20,
    LONGEST_NAME = 255,
};

/* The list only holds the names, which need not be UTF-8. */
static void add_name(json_t *names, const char *name)
{
    json_array_append_new(names, json_stringn_nocheck(name, strnlen(name, LONGEST_NAME)));
}

/* Returns why it cannot, or NULL. */
static const char *read_names(json_t *names)
{
    char line[LONGEST_NAME + sizeof("\r\n")];

    while (fgets(line, sizeof(line), stdin)) {
        bool has_mark = strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0;

        if (!strchr(line, '\n') && !feof(stdin))
            return "the input has a line that is too long for a name, or is not UTF-8 text";
        if (json_array_size(names) == MOST_NAMES)
            return "the input has more than a million names";

        const char *name = cs_text_trim(line + has_mark * strlen(BYTE_ORDER_MARK));
        if (*name)
            add_name(names, name);
    }
    return ferror(stdin) ? "the input cannot be read" : NULL;
}

struct sa_source {
    struct cli_sa sa;
    struct fabric *fabric;
    bool failed;
};

static struct cli_sa_reply ask(struct sa_source *source, const struct cli_sa_request *request,
                               size_t size)
{
    struct cli_sa_reply reply = {0};

    if (!source->failed)
        source->failed = !cli_sa_ask(&source->sa, request, size, &reply);
    return reply;
}

static void add_node(struct fabric *fabric, const uint8_t *record)
{
    const uint8_t *wire = record + SA_ATTRIBUTE_AT;
    const struct fabric_node_info info = {
        .guid = ib_get(wire, IB_NODE_GUID),
        .type = ib_get(wire, IB_NODE_TYPE) == FABRIC_SWITCH ? FABRIC_SWITCH : FABRIC_HOST,
        .port_count = CS_MIN(ib_get(wire, IB_NODE_PORT_COUNT), FABRIC_MAX_PORTS),
    };
    fabric_node_id node = fabric_find_node(fabric, info.guid);

    if (node == FABRIC_NONE)
        node = fabric_add_node(fabric, &info);
    fabric_describe(fabric_edit_node(fabric, node), (const char *)record + SA_DESCRIPTION_AT,
                    FABRIC_DESCRIPTION_SIZE);

    fabric_port_id port = fabric_port_at(
        fabric, node, info.type == FABRIC_SWITCH ? 0 : ib_get(wire, IB_NODE_LOCAL_PORT));
    if (port == FABRIC_NONE)
        return;
    fabric_set_port_guid(fabric, port, ib_get(wire, IB_NODE_PORT_GUID));
    fabric_edit_port(fabric, port)->info.settings.lid = ib_get(record, SA_RECORD_LID);
    /* A host's port counts as part of the subnet only if it has a cable, wherever that leads. */
    if (info.type != FABRIC_SWITCH)
        fabric_link(fabric, port, port);
}

static const struct fabric *nodes_of(void *self)
{
    const struct cli_sa_request request = {UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_NODE_REC, 0, {0}};
    struct sa_source *source = self;
    struct cli_sa_reply reply = ask(source, &request, SA_NODE_SIZE);

    source->fabric = fabric_create();
    for (size_t i = 0; i < reply.count; i++)
        add_node(source->fabric, reply.records + i * SA_NODE_SIZE);
    fabric_index_lids(source->fabric);
    free(reply.records);
    return source->fabric;
}

static uint8_t *services_of(void *self, const char *name, size_t *count)
{
    struct cli_sa_request request = {
        UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_SERVICE_REC, SA_SERVICE_BY_NAME, {0}};

    memcpy(request.record + SA_SERVICE_NAME_AT, name, strnlen(name, SA_SERVICE_NAME_SIZE));

    struct cli_sa_reply reply = ask(self, &request, SA_SERVICE_SIZE);
    *count = reply.count;
    return reply.records;
}

static bool path_of(void *self, const struct sa_path_request *wish, uint8_t *record)
{
    struct sa_source *source = self;
    struct cli_sa_request request = {
        UMAD_METHOD_GET, UMAD_SA_ATTR_PATH_REC, wish->components | IB_PATH_BY_SLID, {0}};

    memcpy(request.record, wish->record, IB_PATH_RECORD_SIZE);
    ib_put(request.record, IB_PATH_SLID, source->sa.lid);

    struct cli_sa_reply reply = ask(source, &request, IB_PATH_RECORD_SIZE);
    if (reply.count)
        memcpy(record, reply.records, IB_PATH_RECORD_SIZE);
    free(reply.records);
    return reply.count > 0;
}

static json_t *resolve_by_sa(const struct cli_call *call, const json_t *names)
{
    struct sa_source source = {.sa = cli_sa_create(call)};

    if (!cli_sa_await(&source.sa))
        return NULL;

    struct daemon_resolver resolver = {&source, source.sa.prefix, nodes_of, services_of,
                                       .path = path_of};
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(names) && !source.failed; i++)
        daemon_resolve(&resolver, json_string_value(json_array_get(names, i)), rows);
    daemon_resolver_finish(&resolver);
    fabric_release(source.fabric);
    cli_sa_close(&source.sa);
    if (!source.failed)
        return json_pack("{so}", "names", rows);
    json_decref(rows);
    return NULL;
}

/* Asks for as many names as fit in a request, from 'next' on. */
static json_t *ask_daemon(const struct cli_call *call, const json_t *names, size_t *next)
{
    enum {
        OVERHEAD = sizeof("\"\","),
        MOST_WORDS = DAEMON_LONGEST_REQUEST / OVERHEAD,
    };
    char *words[MOST_WORDS + 1] = {"resolve"};
    size_t count = 1;
    size_t size = sizeof("[\"resolve\"]\n");

    for (const char *name; (name = json_string_value(json_array_get(names, *next))); (*next)++) {
        /* Escapes can double a name's length. */
        size += 2 * strlen(name) + OVERHEAD;
        if (size >= DAEMON_LONGEST_REQUEST)
            break;
        words[count++] = (char *)name;
    }
    return cli_ask(call, words);
}

static json_t *resolve_by_daemon(const struct cli_call *call, const json_t *names)
{
    json_t *rows = json_array();

    for (size_t next = 0; next < json_array_size(names);) {
        json_t *part = ask_daemon(call, names, &next);

        if (!part || json_object_get(part, "error")) {
            json_decref(rows);
            return part;
        }
        json_array_extend(rows, json_object_get(part, "names"));
        json_decref(part);
    }
    return json_pack("{so}", "names", rows);
}

static bool all_resolved(const json_t *rows)
{
    const json_t *row;
    size_t i;

    json_array_foreach(rows, i, row) {
        if (!json_is_null(json_object_get(row, "error")))
            return false;
    }
    return true;
}

json_t *cli_resolve(const struct cli_call *call)
{
    json_t *names = json_array();
    const char *trouble = NULL;
    json_t *answer;

    for (char *const *word = call->arguments; *word && !trouble; word++) {
        if (strcmp(*word, "-") == 0)
            trouble = read_names(names);
        else
            add_name(names, *word);
    }
    if (trouble)
        answer = cli_refusal(trouble);
    else
        answer = (cli_has(call->options, CLI_SA) ? resolve_by_sa : resolve_by_daemon)(call, names);
    if (json_object_get(answer, "names"))
        json_object_set_new(answer, "resolved",
                            json_boolean(all_resolved(json_object_get(answer, "names"))));
    json_decref(names);
    return answer;
}

void cli_show_resolve(json_t *answer)
{
    static const struct cli_column columns[] = {
        {"NAME", "name", false}, {"LID", "lid", true},     {"GID", "gid", false},
        {"SL", "sl", true},      {"P_KEY", "pkey", false}, {"MTU", "mtu", true},
        {"Gb/s", "gbps", true},  {"NODE", "node", false},  {0},
    };
    json_t *found = json_array();
    json_t *row;
    size_t i;

    json_array_foreach(json_object_get(answer, "names"), i, row) {
        const char *error = json_string_value(json_object_get(row, "error"));

        if (error)
            fprintf(stderr, "fmctl: %s: %s\n", TEXT(row, "name"), error);
        json_object_update(row, json_object_get(row, "path"));
        if (json_is_integer(json_object_get(row, "lid")))
            json_array_append(found, row);
    }
    if (json_array_size(found))
        cli_print_table(columns, found);
    json_decref(found);
}
