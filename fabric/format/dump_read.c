#include "fabric/format/dump.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/attributes.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

/* ---- One line ---- */

enum dump_line_kind {
    DUMP_OTHER, /* blank, a comment, a banner, a prompt, a chassis heading */
    DUMP_ORIGIN,
    DUMP_VENDOR,
    DUMP_DEVICE,
    DUMP_SYSTEM_GUID,
    DUMP_NODE_GUID,
    DUMP_NODE,
    DUMP_CABLE,
    DUMP_CABLE_TAIL, /* ends like a cable, but does not begin like one */
    DUMP_NODE_TAIL,  /* the same for a switch */
};

/* The strings point into the line. What the line does not say is 0 or NULL. */
struct dump_line {
    enum dump_line_kind kind;
    uint64_t value;     /* of a `name=value` line; for an origin, the node's GUID */
    uint64_t port_guid; /* of the node's own port */
    const char *id;     /* in quotes: the node's own, or for a cable the far node's */
    uint64_t lid, lmc;

    enum fabric_node_type type;
    uint64_t port_count;
    const char *description;
    bool enhanced_port0;
    bool has_lmc;

    uint64_t port, far_port, far_port_guid;
    bool has_details; /* its comment starts as ibnetdiscover's do */
    uint8_t width;
    enum fabric_speed speed;
};

enum {
    DECIMAL = 10,
    HEX = 16,
    GUID_DIGITS = 16,
    LARGEST_LMC = 7,
    WIDEST_LINK = 12,
};

#define HEX_DIGITS "0123456789abcdefABCDEF"

static void skip_space(char **at)
{
    while (isspace((unsigned char)**at))
        (*at)++;
}

/* A pager or a shell leaves these at the start of a line in a terminal capture. */
static void skip_terminal_codes(char **at)
{
    while (strncmp(*at, "\x1b[", 2) == 0) {
        *at += 2 + strspn(*at + 2, "0123456789;?");
        *at += isalpha((unsigned char)**at) != 0;
    }
}

/* Each take function skips white space, and moves past the thing only if it is there. */
static bool take(char **at, const char *word)
{
    skip_space(at);
    if (tolower((unsigned char)**at) != tolower((unsigned char)*word) ||
        strncasecmp(*at, word, strlen(word)) != 0)
        return false;
    *at += strlen(word);
    return true;
}

static bool take_number(char **at, int base, uint64_t *number)
{
    skip_space(at);
    if (!(base == HEX ? isxdigit((unsigned char)**at) : isdigit((unsigned char)**at)))
        return false;
    errno = 0;
    *number = strtoull(*at, at, base);
    return errno == 0;
}

/* Hexadecimal, with or without 0x, or in groups with colons. */
static bool take_guid(char **at, uint64_t *guid)
{
    char word[2 * GUID_DIGITS];

    skip_space(at);

    size_t length = strspn(*at, HEX_DIGITS ":");
    if (!memchr(*at, ':', length))
        return take_number(at, HEX, guid);
    snprintf(word, sizeof(word), "%.*s", (int)length, *at);
    *at += length;
    return cs_parse_guid(word, guid);
}

static bool take_id(char **at, const char **id)
{
    char *end = take(at, "\"") ? strchr(*at, '"') : NULL;

    if (!end || end == *at)
        return false;
    *end = '\0';
    *id = *at;
    *at = end + 1;
    return true;
}

/* `[7]`, then perhaps a chassis's `[ext 3]` and a `(port GUID)`. */
static bool take_port(char **at, uint64_t *number, uint64_t *guid)
{
    uint64_t label;

    if (!take(at, "[") || !take_number(at, DECIMAL, number) || !take(at, "]"))
        return false;
    for (;;) {
        if (take(at, "[ext")) {
            if (!take_number(at, DECIMAL, &label) || !take(at, "]"))
                return false;
        } else if (!take(at, "(")) {
            return true;
        } else if (!take_guid(at, guid) || !take(at, ")")) {
            return false;
        }
    }
}

static const char *parse_lid(char *at, struct dump_line *line)
{
    if (!take(&at, "lid"))
        return NULL;

    int base = take(&at, "0x") ? HEX : DECIMAL;
    if (!take_number(&at, base, &line->lid) || line->lid > UINT16_MAX)
        return "the LID is not a number from 0 to 65535";
    line->has_lmc = take(&at, "lmc");
    if (line->has_lmc && (!take_number(&at, DECIMAL, &line->lmc) || line->lmc > LARGEST_LMC))
        return "the LMC is not a number from 0 to 7";
    return NULL;
}

/* Finds a word such as `4xEDR`, or `4x EDR`. A speed newer than this code stays unknown. */
static void parse_link(char *text, struct dump_line *line)
{
    char *rest;

    for (char *word = strtok_r(text, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest)) {
        uint64_t width;

        if (!take_number(&word, DECIMAL, &width) || !take(&word, "x") || width > WIDEST_LINK)
            continue;
        line->width = (uint8_t)width;
        if (!*word)
            word = strtok_r(NULL, " \t", &rest);
        if (!word)
            return;
        for (unsigned speed = FABRIC_SDR; speed < FABRIC_SPEED_COUNT; speed++) {
            if (strcasecmp(word, fabric_speed_name(speed)) == 0)
                line->speed = speed;
        }
    }
}

static const char *parse_cable(char *at, struct dump_line *line)
{
    line->kind = DUMP_CABLE;
    if (!take_port(&at, &line->port, &line->port_guid) || !take_id(&at, &line->id) ||
        !take_port(&at, &line->far_port, &line->far_port_guid))
        return "a cable should read like [1] \"S-0002c90300001230\"[7], with straight quotes";
    if (take(&at, "\""))
        return "a cable has two far ends";
    at = strchr(at, '#');
    if (!at)
        return NULL;

    /* A description may hold anything, quotes too, but nothing after it does. */
    const char *fault = parse_lid(++at, line);
    line->has_details = line->lid || at[strspn(at, " \t")] == '"';
    parse_link(strchr(at, '"') ? strrchr(at, '"') + 1 : at, line);
    return fault;
}

static const char *parse_node(char *at, struct dump_line *line)
{
    line->kind = DUMP_NODE;
    if (!take_number(&at, DECIMAL, &line->port_count) || !take_id(&at, &line->id))
        return "a node should read like Switch 36 \"S-0002c90300001230\", with straight quotes";
    if (line->port_count < 1 || line->port_count > FABRIC_MAX_PORTS)
        return "a node has from 1 to 254 ports";
    if (!take(&at, "#"))
        return NULL;
    if (take(&at, "\"")) {
        char *end = strrchr(at, '"');

        if (!end)
            return "the description has no closing quote";
        *end = '\0';
        line->description = at;
        at = end + 1;
    }
    line->enhanced_port0 = take(&at, "enhanced");
    if ((line->enhanced_port0 || take(&at, "base")) && take(&at, "port") && take(&at, "0"))
        return parse_lid(at, line);
    return NULL;
}

static bool take_node_type(char **at, enum fabric_node_type *type)
{
    static const struct {
        const char *word;
        enum fabric_node_type type;
    } words[] = {{"Switch", FABRIC_SWITCH},
                 {"Ca", FABRIC_HOST},
                 {"Hca", FABRIC_HOST},
                 {"Rt", FABRIC_ROUTER}};

    for (size_t i = 0; i < CS_COUNT(words); i++) {
        char *after = *at;

        if (!take(&after, words[i].word))
            continue;

        /* Prose may begin with the same word, but does not go on to a quote or an id. */
        char *next = after + strspn(after, " \t-0123456789");
        if (*next != '"' && !(next > after && (*next == '\'' || (unsigned char)*next > 0x7f)) &&
            !(isalpha((unsigned char)*next) && next[1] == '-' && isxdigit((unsigned char)next[2])))
            return false;
        *type = words[i].type;
        *at = after;
        return true;
    }
    return false;
}

static const char *parse_assignment(char *text, struct dump_line *line)
{
    static const struct {
        const char *name;
        enum dump_line_kind kind;
    } names[] = {{"vendid", DUMP_VENDOR},          {"devid", DUMP_DEVICE},
                 {"sysimgguid", DUMP_SYSTEM_GUID}, {"switchguid", DUMP_NODE_GUID},
                 {"caguid", DUMP_NODE_GUID},       {"hcaguid", DUMP_NODE_GUID},
                 {"rtguid", DUMP_NODE_GUID}};

    for (size_t i = 0; i < CS_COUNT(names); i++) {
        char *at = text;

        if (!take(&at, names[i].name) || !take(&at, "="))
            continue;
        line->kind = names[i].kind;
        if (!take_guid(&at, &line->value) || isalnum((unsigned char)*at) ||
            (take(&at, "(") && !take_guid(&at, &line->port_guid)))
            return "the value is not a hexadecimal number of up to 16 digits";
    }
    return NULL;
}

/* Whether it goes on as `S-0002c90300001230[7]` does, with other quotes or none. */
static bool names_far_port(char *at)
{
    uint64_t number;

    skip_space(&at);
    at += strcspn(at, " \t[");
    return take(&at, "[") && take_number(&at, DECIMAL, &number) && take(&at, "]") && *at != ':';
}

/* A prompt or a time stamp may begin with a bracket too. */
static bool looks_like_cable(char *at)
{
    bool has_quote = strchr(at, '"');
    uint64_t number;

    if (!take(&at, "[") || !take_number(&at, DECIMAL, &number))
        return false;
    if (!take(&at, "]"))
        return !*at || take(&at, "\"");
    if (*at == '+' || *at == '-') /* a shell's report on a job */
        return false;
    return has_quote || !*at || take(&at, "(") || names_far_port(at);
}

/* Whether it ends as a cable's line does, in a word such as `4xEDR`. */
static bool ends_in_link(char *text)
{
    char *space = strrchr(text, ' ');
    struct dump_line link = {0};

    parse_link(space ? space : text, &link);
    return link.speed != 0;
}

static bool ends_in_lmc(const char *text)
{
    size_t length = strlen(text);
    size_t tail = strlen("lmc 0");

    return length >= tail && strncmp(text + length - tail, "lmc ", tail - 1) == 0 &&
           isdigit((unsigned char)text[length - 1]);
}

/* As infiniband-diags write to stderr. Only a description, which is in quotes, may hold the like.
 */
static bool has_complaint(const char *text)
{
    const char *end = strrchr(text, '"') ? strrchr(text, '"') : text;

    if (!strchr(end, ':'))
        return false;

    const char *source = strstr(end, ".c:");
    if (source && isdigit((unsigned char)source[3]) &&
        source[3 + strspn(source + 3, "0123456789")] == ';')
        return true;
    return strstr(end, "ibwarn: [") || strstr(end, "ibpanic: [") || strstr(end, "iberror: ");
}

static const char *parse_any(char *text, struct dump_line *line)
{
    *line = (struct dump_line){0};
    skip_terminal_codes(&text);
    if (take(&text, "#")) {
        if (take(&text, "Initiated") && take(&text, "from") && take(&text, "node") &&
            take_guid(&text, &line->value) && take(&text, "port") &&
            take_guid(&text, &line->port_guid))
            line->kind = DUMP_ORIGIN;
        return NULL;
    }
    if (looks_like_cable(text))
        return parse_cable(text, line);
    if (take_node_type(&text, &line->type))
        return parse_node(text, line);

    const char *fault = parse_assignment(text, line);
    if (line->kind == DUMP_OTHER && ends_in_lmc(text))
        line->kind = DUMP_NODE_TAIL;
    if (line->kind == DUMP_OTHER && ends_in_link(text))
        line->kind = DUMP_CABLE_TAIL;
    return fault;
}

/* Takes the trimmed line apart, in place. Returns what is wrong with it, or NULL. */
static const char *parse_line(char *text, struct dump_line *line)
{
    bool is_broken = has_complaint(text);
    bool may_be_cable = *text == '[';
    const char *fault = parse_any(text, line);

    if (is_broken && (may_be_cable || (line->kind != DUMP_OTHER && line->kind < DUMP_CABLE_TAIL)))
        return "an error message stands in the middle of this line; save the dump without 2>&1";
    return fault;
}

/* The GUID in an id such as "S-0002c90300001230", or 0 if the id is a plain name. */
static uint64_t id_guid(const char *id)
{
    uint64_t guid;
    bool has_guid = isalpha((unsigned char)id[0]) && id[1] == '-' &&
                    strlen(id + 2) == GUID_DIGITS && strspn(id + 2, HEX_DIGITS) == GUID_DIGITS &&
                    cs_parse_guid(id + 2, &guid);

    return has_guid ? guid : 0;
}

/* ---- The whole file ---- */

/* For nodes that have only a name. The range is locally administered, so no vendor's. */
#define FIRST_INVENTED_GUID UINT64_C(0x0200000000100000)
#define INVENTED_GUID_STRIDE 0x100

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
    uint64_t key = id_guid(id);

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
    if (id_guid(line->id))
        info.guid = id_guid(line->id);
    if (!info.guid)
        info.guid = FIRST_INVENTED_GUID + (uint64_t)fabric->node_count * INVENTED_GUID_STRIDE;
    info.type = line->type;
    info.port_count = (uint8_t)line->port_count;
    reader->node = fabric_add_node(fabric, &info);
    cs_map_put(&reader->nodes_by_id, key_of(line->id), reader->node);

    struct fabric_node *node = fabric_edit_node(fabric, reader->node);
    fabric_describe(node, description, strlen(description));
    if (fabric_is_switch(node)) {
        bool has_own = reader->next_port_guid && reader->next.guid == info.guid;

        fabric_set_port_guid(fabric, node->first_port,
                             has_own ? reader->next_port_guid : info.guid);
        node->switch_info.enhanced_port0 = line->enhanced_port0;
        fabric_edit_port(fabric, node->first_port)->info.settings.lid = (fabric_lid)line->lid;
        fabric_edit_port(fabric, node->first_port)->info.settings.lmc = (uint8_t)line->lmc;
    }
    reader->next = (struct fabric_node_info){0};
    reader->next_port_guid = 0;
    return true;
}

/* FABRIC_NONE, and an error, if the node has no such port for a cable. */
static fabric_port_id cable_port(struct reader *reader, fabric_node_id id, uint64_t number)
{
    const struct fabric_node *node = fabric_node(reader->fabric, id);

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

    struct fabric_port *port = fabric_edit_port(fabric, id);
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

    if (!cs_text_find_lookalike(text, strlen(text), true, &cause))
        return NULL;

    bool is_of_dump = *text == '#' ? strcasestr(text, "Initiated") != NULL
                                   : strchr(text, '"') || strcasestr(text, "id=");
    return is_of_dump ? cause : NULL;
}

static bool read_line(struct reader *reader, char *text)
{
    struct dump_line line;
    const char *lookalike = find_lookalike(cs_text_trim(text));
    const char *fault = parse_line(cs_text_trim(text), &line);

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
    fabric_port_id peer = fabric_peer(fabric, port);

    return peer == FABRIC_NONE || peer == wanted ||
           fail(reader, "port %u of \"%s\" already has a cable, to port %u of \"%s\"",
                fabric_port(fabric, port)->number, fabric_node_of(fabric, port)->description,
                fabric_port(fabric, peer)->number, fabric_node_of(fabric, peer)->description);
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
    if (!fabric_port(fabric, far)->guid && !fabric_on_switch(fabric, far))
        fabric_edit_port(fabric, far)->guid = cable->far_port_guid;
    return true;
}

static void finish(struct reader *reader)
{
    struct fabric *fabric = reader->fabric;
    fabric_port_id first_host = FABRIC_NONE;

    FABRIC_EACH_PORT(id, fabric) {
        const struct fabric_port *port = fabric_port(fabric, id);

        if (fabric_on_switch(fabric, id) || port->peer == FABRIC_NONE)
            continue;
        fabric_set_port_guid(
            fabric, id,
            port->guid ? port->guid : fabric_node(fabric, port->node)->info.guid + port->number);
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
