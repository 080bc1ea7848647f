#include "fabric/concerns.h"

#include "cs/random.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct fabric_place fabric_place_of(const struct fabric *fabric, fabric_port_id port)
{
    struct fabric_place place = {0};

    if (port == FABRIC_NONE)
        return place;

    const struct fabric_node *node = fabric_node_of(fabric, port);
    place.guid = node->info.guid;
    place.number = fabric_port(fabric, port)->number;
    snprintf(place.description, sizeof(place.description), "%s",
             fabric_node_label(fabric, fabric_port(fabric, port)->node));
    return place;
}

fabric_port_id fabric_find_place(const struct fabric *fabric, const struct fabric_place *place)
{
    if (!place->guid)
        return FABRIC_NONE;
    return fabric_port_at(fabric, fabric_find_node(fabric, place->guid), place->number);
}

bool fabric_same_place(const struct fabric_place *a, const struct fabric_place *b)
{
    return a->guid == b->guid && a->number == b->number;
}

uint64_t fabric_place_hash(const struct fabric_place *place, enum fabric_concern_kind kind)
{
    return cs_mix(place->guid) ^ ((uint64_t)kind << 8 | place->number);
}

struct fabric_name fabric_place_name(const struct fabric *fabric, const struct fabric_place *place)
{
    fabric_port_id port = fabric_find_place(fabric, place);
    struct fabric_name name;
    const char *description = port == FABRIC_NONE
                                  ? place->description
                                  : fabric_node_label(fabric, fabric_port(fabric, port)->node);
    int length = snprintf(name.text, sizeof(name.text), "\"%s\" (" FABRIC_GUID ")", description,
                          place->guid);

    if (place->number)
        snprintf(name.text + length, sizeof(name.text) - (size_t)length, " port %u", place->number);
    return name;
}

static void mark_link(struct fabric *fabric, fabric_port_id port, enum fabric_concern_kind kind)
{
    fabric_port_id peer = fabric_peer(fabric, port);

    fabric_mark_port(fabric, port)->concerns |= 1U << kind;
    if (peer != FABRIC_NONE)
        fabric_mark_port(fabric, peer)->concerns |= 1U << kind;
}

void fabric_mark_concern(struct fabric *fabric, const struct fabric_concern *concern)
{
    fabric_port_id near = fabric_find_place(fabric, &concern->near);

    if (near == FABRIC_NONE)
        return;
    mark_link(fabric, near, concern->kind);
    if (concern->near.number || concern->kind != FABRIC_DRAINED)
        return;
    FABRIC_EACH_PORT_OF(port, fabric_node_of(fabric, near))
        mark_link(fabric, port, concern->kind);
}

void fabric_add_concern(struct fabric *fabric, const struct fabric_concern *concern)
{
    fabric_mark_concern(fabric, concern);
    /* Each sweep lists them anew. While they are the same, its snapshots share one list. */
    fabric_table_put(&fabric->concern_table, (uint32_t)fabric->concern_count++, concern,
                     sizeof(*concern));
    fabric->concerns = fabric_table_get(fabric->concern_table, 0);
}

static bool covers(const struct fabric *fabric, const struct fabric_concern *concern,
                   fabric_port_id port)
{
    bool is_whole = !concern->near.number && concern->kind == FABRIC_DRAINED;

    return port != FABRIC_NONE && fabric_node_of(fabric, port)->info.guid == concern->near.guid &&
           (is_whole || fabric_port(fabric, port)->number == concern->near.number);
}

const struct fabric_concern *fabric_concern_at(const struct fabric *fabric, fabric_port_id port,
                                               enum fabric_concern_kind kind)
{
    if (!fabric_has_concern(fabric_port(fabric, port), kind))
        return NULL;
    for (size_t i = 0; i < fabric->concern_count; i++) {
        const struct fabric_concern *concern = &fabric->concerns[i];

        if (concern->kind == kind &&
            (covers(fabric, concern, port) || covers(fabric, concern, fabric_peer(fabric, port))))
            return concern;
    }
    return NULL;
}

const char *fabric_concern_name(enum fabric_concern_kind kind)
{
    static const char *const names[FABRIC_CONCERN_KINDS] = {
        [FABRIC_DRAINED] = "drained",         [FABRIC_DISABLED] = "disabled",
        [FABRIC_FLAPPING] = "flapping",       [FABRIC_TRAP_STORM] = "trap-storm",
        [FABRIC_QUARANTINED] = "quarantined", [FABRIC_DUPLICATE] = "duplicate",
        [FABRIC_SPOOFED] = "spoofed",         [FABRIC_CABLE_MISSING] = "missing",
        [FABRIC_CABLE_EXTRA] = "extra",       [FABRIC_CABLE_SWAPPED] = "swapped",
    };

    return names[kind];
}

__attribute__((format(printf, 1, 2))) static struct fabric_concern_text say(const char *format, ...)
{
    struct fabric_concern_text said;
    va_list args;

    va_start(args, format);
    vsnprintf(said.text, sizeof(said.text), format, args);
    va_end(args);
    return said;
}

struct fabric_concern_text fabric_concern_subject(const struct fabric *fabric,
                                                  const struct fabric_concern *concern)
{
    struct fabric_name near = fabric_place_name(fabric, &concern->near);

    if (!concern->far.guid)
        return say("%s", near.text);
    return say("the link from %s to %s", near.text, fabric_place_name(fabric, &concern->far).text);
}

static bool is_barred(const struct fabric *fabric, const struct fabric_place *place)
{
    fabric_port_id port = fabric_find_place(fabric, place);

    return port != FABRIC_NONE && fabric_port(fabric, port)->wanted.barred;
}

struct fabric_concern_text fabric_concern_text(const struct fabric *fabric,
                                               const struct fabric_concern *concern)
{
    struct fabric_concern_text subject = fabric_concern_subject(fabric, concern);
    struct fabric_name near = fabric_place_name(fabric, &concern->near);
    struct fabric_name other = fabric_place_name(fabric, &concern->other);
    const struct fabric_place *far = &concern->far;

    switch (concern->kind) {
    case FABRIC_FLAPPING:
        return say("%s is flapping", subject.text);
    case FABRIC_TRAP_STORM:
        return say("%s causes a storm of traps", subject.text);
    case FABRIC_QUARANTINED:
        return say("the node behind %s is quarantined, because it passed itself off as \"%s\" "
                   "(" FABRIC_GUID ")",
                   near.text, far->description, far->guid);
    case FABRIC_DUPLICATE:
        return say("duplicate GUID: the node behind %s is left out, because it claims to be \"%s\" "
                   "(" FABRIC_GUID "), which is at %s",
                   near.text, far->description, far->guid, other.text);
    case FABRIC_SPOOFED:
        return say("the node behind %s, which claims to be " FABRIC_GUID ", is %s: %s", near.text,
                   far->guid, is_barred(fabric, &concern->near) ? "left out" : "suspect",
                   concern->why);
    case FABRIC_CABLE_MISSING:
        return say("%s is in the cabling plan, but missing", subject.text);
    case FABRIC_CABLE_EXTRA:
        return say("%s is extra: the cabling plan does not have it", subject.text);
    case FABRIC_CABLE_SWAPPED:
        return say("%s is swapped: by the cabling plan it leads to %s", subject.text, other.text);
    default:
        return say("%s is %s", subject.text, fabric_concern_name(concern->kind));
    }
}
