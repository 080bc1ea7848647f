#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/format/dump.h"
#include "fabric/format/dump_line.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum {
    INVENTED_GUID_STRIDE = 0x100,
};

/* For nodes that have only a name. The range is locally administered, so no vendor's. */
#define FIRST_INVENTED_GUID UINT64_C(0x0200000000100000)

/* Cables are joined last, since most name a node that comes later. */
struct cable {
    unsigned line;
    fabric_port_id port;
    const char *far_id;
    uint64_t far_port, far_port_guid;
};

struct reader {
    const char *name;
    struct cs_error *error;
    unsigned line;
    struct fabric *fabric;
    struct cs_map nodes_by_id;
    struct fabric_node_info next; /* from the lines above a node's own */
    uint64_t next_port_guid;
    fabric_node_id node; /* whose cables follow, or FABRIC_NONE */
    uint64_t origin;
    bool has_widths;    /* ibnetdiscover wrote it, and ends each cable's line in one */
    unsigned open_line; /* the last node or cable, if its line lacks the usual end; or 0 */
    bool is_unended;    /* the line is the last, and has no line feed */
    struct cable *cables;
    size_t cable_count, cable_capacity;
};

__attribute__((format(printf, 2, 3))) static bool fail(struct reader *reader, const char *format,
                                                       ...)
{
    char cause[sizeof(reader->error->message)];
    va_list args;

    va_start(args, format);
    vsnprintf(cause, sizeof(cause), format, args);
    va_end(args);
    return cs_fail(reader->error, "%s:%u: %s", reader->name, reader->line, cause);
}

static uint64_t key_of(const char *id)
{
    uint64_t key = dump_id_guid(id);

    return key ? key : cs_hash(id, strlen(id));
}

static bool add_node(struct reader *reader, const struct dump_line *line)
{
    struct fabric *fabric = reader->fabric;
    struct fabric_node_info info = reader->next;
    const char *description = line->description ? line->description : line->id;

    if (cs_map_get(&reader->nodes_by_id, key_of(line->id)) != CS_MAP_NONE)
        return fail(reader, "node \"%.80s\" is here twice; does the file hold two dumps?",
                    line->id);
    if (fabric->node_count == FABRIC_MAX_UNICAST_LID || fabric->port_count >= FABRIC_DUMP_MAX_PORTS)
        return fail(reader, "the limits are %d nodes and %d ports", FABRIC_MAX_UNICAST_LID,
                    FABRIC_DUMP_MAX_PORTS);

    /* The id comes first: some dumps repeat a chassis's GUID on every switchguid= line. */
    if (dump_id_guid(line->id))
        info.guid = dump_id_guid(line->id);
    if (!info.guid)
        info.guid = FIRST_INVENTED_GUID + (uint64_t)fabric->node_count * INVENTED_GUID_STRIDE;
    info.type = line->type;
    info.port_count = (uint8_t)line->port_count;
    reader->node = fabric_add_node(fabric, &info);
    cs_map_put(&reader->nodes_by_id, key_of(line->id), reader->node);

    struct fabric_node *node = &fabric->nodes[reader->node];
    fabric_describe(node, description, strlen(description));
    if (fabric_is_switch(node)) {
        bool has_own = reader->next_port_guid && reader->next.guid == info.guid;

        fabric_set_port_guid(fabric, node->first_port,
                             has_own ? reader->next_port_guid : info.guid);
        node->switch_info.enhanced_port0 = line->enhanced_port0;
        fabric->ports[node->first_port].info.settings.lid = (fabric_lid)line->lid;
        fabric->ports[node->first_port].info.settings.lmc = (uint8_t)line->lmc;
    }
    reader->next = (struct fabric_node_info){0};
    reader->next_port_guid = 0;
    return true;
}

/* FABRIC_NONE, and an error, if the node has no such port for a cable. */
static fabric_port_id cable_port(struct reader *reader, fabric_node_id id, uint64_t number)
{
    const struct fabric_node *node = &reader->fabric->nodes[id];

    if (number >= 1 && number <= node->info.port_count)
        return node->first_port + (fabric_port_id)number;
    fail(reader, "\"%s\" has ports 1 to %u, so no port %" PRIu64, node->description,
         node->info.port_count, number);
    return FABRIC_NONE;
}

static bool add_cable(struct reader *reader, const struct dump_line *line)
{
    struct fabric *fabric = reader->fabric;

    if (reader->node == FABRIC_NONE)
        return fail(reader, "this cable has no Switch, Ca or Rt line above it");

    fabric_port_id id = cable_port(reader, reader->node, line->port);
    if (id == FABRIC_NONE)
        return false;
    if (reader->cable_count >= FABRIC_DUMP_MAX_PORTS)
        return fail(reader, "the limit is %d cable ends", FABRIC_DUMP_MAX_PORTS);

    struct fabric_port *port = &fabric->ports[id];
    port->info.width = line->width;
    port->info.speed = line->speed;
    if (!fabric_on_switch(fabric, id)) {
        port->guid = line->port_guid;
        port->info.settings.lid = (fabric_lid)line->lid;
        port->info.settings.lmc = (uint8_t)line->lmc;
    }
    reader->cables = cs_grow(reader->cables, &reader->cable_capacity, reader->cable_count + 1,
                             sizeof(*reader->cables));
    reader->cables[reader->cable_count++] =
        (struct cable){reader->line, id, line->id, line->far_port, line->far_port_guid};
    return true;
}

static bool is_cut_short(const struct reader *reader, const struct dump_line *line)
{
    return reader->is_unended && reader->has_widths &&
           (line->kind == DUMP_NODE || (line->has_details && !line->width));
}

/* A description is the device's own, and a banner or a comment may hold anything. */
static const char *find_lookalike(const char *text)
{
    const char *cause = NULL;
    bool is_of_dump = *text == '#' ? strcasestr(text, "Initiated") != NULL
                                   : strchr(text, '"') || strcasestr(text, "id=");

    if (is_of_dump)
        cs_text_find_lookalike(text, strlen(text), true, &cause);
    return cause;
}

static bool read_line(struct reader *reader, char *text)
{
    struct dump_line line;
    const char *lookalike = find_lookalike(cs_text_trim(text));
    const char *fault = dump_line_parse(cs_text_trim(text), &line);

    if (lookalike)
        return fail(reader, "the line holds %s", lookalike);
    if (fault)
        return fail(reader, "%s", fault);
    if (is_cut_short(reader, &line))
        return fail(reader, "the file ends in the middle of a node; is it cut short?");
    reader->has_widths |= line.width != 0;
    if (line.kind == DUMP_NODE)
        reader->open_line = line.type == FABRIC_SWITCH && !line.has_lmc ? reader->line : 0;
    if (line.kind == DUMP_CABLE)
        reader->open_line = line.speed ? 0 : reader->line;
    switch (line.kind) {
    case DUMP_NODE:
        return add_node(reader, &line);
    case DUMP_CABLE:
        return add_cable(reader, &line);
    case DUMP_NODE_TAIL:
    case DUMP_CABLE_TAIL:
        /* Going on would lose a LID, or the link's speed. */
        if (reader->open_line && reader->open_line + 1 < reader->line)
            return fail(reader,
                        "this is the rest of line %u; has another program's output come between?",
                        reader->open_line);
        if (reader->open_line || (reader->cable_count &&
                                  reader->cables[reader->cable_count - 1].line + 1 == reader->line))
            return fail(reader, "this is the rest of the line above; were long lines wrapped?");
        break;
    case DUMP_ORIGIN:
        reader->origin = line.port_guid;
        break;
    case DUMP_VENDOR:
        reader->next.vendor_id = (uint32_t)line.value;
        break;
    case DUMP_DEVICE:
        reader->next.device_id = (uint16_t)line.value;
        break;
    case DUMP_SYSTEM_GUID:
        reader->next.system_guid = line.value;
        break;
    case DUMP_NODE_GUID:
        reader->next.guid = line.value;
        reader->next_port_guid = line.port_guid;
        reader->node = FABRIC_NONE;
        break;
    case DUMP_OTHER:
        break;
    }
    return true;
}

static bool is_free_for(struct reader *reader, fabric_port_id port, fabric_port_id wanted)
{
    const struct fabric *fabric = reader->fabric;
    fabric_port_id peer = fabric->ports[port].peer;

    return peer == FABRIC_NONE || peer == wanted ||
           fail(reader, "port %u of \"%s\" already has a cable, to port %u of \"%s\"",
                fabric->ports[port].number, fabric_node_of(fabric, port)->description,
                fabric->ports[peer].number, fabric_node_of(fabric, peer)->description);
}

static bool join(struct reader *reader, const struct cable *cable)
{
    struct fabric *fabric = reader->fabric;
    fabric_node_id node = cs_map_get(&reader->nodes_by_id, key_of(cable->far_id));

    reader->line = cable->line;
    if (node == FABRIC_NONE)
        return fail(reader,
                    "a cable leads to \"%.80s\", which is not in the file; is it cut short?",
                    cable->far_id);

    fabric_port_id far = cable_port(reader, node, cable->far_port);
    if (far == cable->port)
        return fail(reader, "a port is cabled to itself");
    if (far == FABRIC_NONE || !is_free_for(reader, cable->port, far) ||
        !is_free_for(reader, far, cable->port))
        return false;
    fabric_link(fabric, cable->port, far);
    if (!fabric->ports[far].guid && !fabric_on_switch(fabric, far))
        fabric->ports[far].guid = cable->far_port_guid;
    return true;
}

static void finish(struct reader *reader)
{
    struct fabric *fabric = reader->fabric;
    fabric_port_id first_host = FABRIC_NONE;

    FABRIC_EACH_PORT(id, fabric) {
        const struct fabric_port *port = &fabric->ports[id];

        if (fabric_on_switch(fabric, id) || port->peer == FABRIC_NONE)
            continue;
        fabric_set_port_guid(fabric, id,
                             port->guid ? port->guid
                                        : fabric->nodes[port->node].info.guid + port->number);
        first_host = CS_MIN(first_host, id);
    }
    fabric->local_port = fabric_find_port(fabric, reader->origin);
    if (fabric->local_port == FABRIC_NONE)
        fabric->local_port = first_host;
    if (fabric->local_port == FABRIC_NONE)
        fabric->local_port = fabric_port_at(fabric, 0, !fabric_on_switch(fabric, 0));
    fabric_index_lids(fabric);
}

static bool read_text(struct reader *reader, char *text)
{
    for (reader->line = 1; text && *text; reader->line++) {
        char *line = strsep(&text, "\n");

        reader->is_unended = !text;
        if (!read_line(reader, line))
            return false;
    }
    if (!reader->fabric->node_count)
        return cs_fail(reader->error,
                       "%s: no Switch, Ca or Rt line; save the output of plain `ibnetdiscover`",
                       reader->name);
    for (size_t i = 0; i < reader->cable_count; i++) {
        if (!join(reader, &reader->cables[i]))
            return false;
    }
    finish(reader);
    return true;
}

struct fabric *fabric_dump_parse(const char *bytes, size_t size, const char *name,
                                 struct cs_error *error)
{
    char *text = cs_file_decode(bytes, size, name, error);

    if (!text)
        return NULL;

    struct reader reader = {
        .name = name, .error = error, .fabric = fabric_create(), .node = FABRIC_NONE};
    if (!read_text(&reader, text)) {
        fabric_release(reader.fabric);
        reader.fabric = NULL;
    }
    cs_map_clear(&reader.nodes_by_id);
    free(reader.cables);
    free(text);
    return reader.fabric;
}

struct fabric *fabric_dump_load(const char *path, struct cs_error *error)
{
    size_t size;
    char *bytes = cs_file_read(path, FABRIC_DUMP_MAX_BYTES, &size, error);
    struct fabric *fabric = bytes ? fabric_dump_parse(bytes, size, path, error) : NULL;

    free(bytes);
    return fabric;
}
