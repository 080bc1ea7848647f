/* fabric/format/dump_line.h - what one line of an ibnetdiscover file says. Private to the reader.
 */
#ifndef FM_FABRIC_FORMAT_DUMP_LINE_H
#define FM_FABRIC_FORMAT_DUMP_LINE_H

#include "fabric/attributes.h"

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

/* Takes the trimmed line apart, in place. Returns what is wrong with it, or NULL. */
const char *dump_line_parse(char *text, struct dump_line *line);
/* The GUID in an id such as "S-0002c90300001230", or 0 if the id is a plain name. */
uint64_t dump_id_guid(const char *id);

#endif
