/* fabric/concerns.h - the links and nodes that a sweep held out, or found suspect, and why. */
#ifndef FM_FABRIC_CONCERNS_H
#define FM_FABRIC_CONCERNS_H

#include "fabric/changes.h"
#include "fabric/names.h"

/* The numbers are stored. */
enum fabric_concern_kind {
    FABRIC_DRAINED = 0,
    FABRIC_DISABLED = 1,
    FABRIC_FLAPPING = 2,
    FABRIC_TRAP_STORM = 3,
    FABRIC_QUARANTINED = 4,
    FABRIC_DUPLICATE = 5, /* the node behind the port has another's GUID, and is not in the model */
    FABRIC_SPOOFED = 6,   /* it gives another GUID than its link learnt */
    FABRIC_CABLE_MISSING = 7,
    FABRIC_CABLE_EXTRA = 8,
    FABRIC_CABLE_SWAPPED = 9,
    FABRIC_CONCERN_KINDS,
};

/* A port that need not be in the model. Port 0 is the whole node, and GUID 0 is no place. */
struct fabric_place {
    uint64_t guid; /* of the node */
    uint8_t number;
    char description[FABRIC_DESCRIPTION_SIZE + 1];
};

struct fabric_concern {
    enum fabric_concern_kind kind;
    struct fabric_place near;
    struct fabric_place far; /* what is, was, should be or claims to be at the cable's other end */
    /* For a swapped cable, where the plan has 'near' lead; for a GUID, where its owner is cabled.
     */
    struct fabric_place other;
    uint32_t count;  /* of drops or traps */
    const char *why; /* a spoofer is not believed; a constant */
};

typedef void fabric_concern_visitor(void *context, const struct fabric_concern *concern);

struct fabric_place fabric_place_of(const struct fabric *fabric, fabric_port_id port);
/* FABRIC_NONE if the model lacks it. */
fabric_port_id fabric_find_place(const struct fabric *fabric, const struct fabric_place *place);
bool fabric_same_place(const struct fabric_place *a, const struct fabric_place *b);
uint64_t fabric_place_hash(const struct fabric_place *place, enum fabric_concern_kind kind);
/* As fabric_port_name() would call it; from 'fabric', if it is there. */
struct fabric_name fabric_place_name(const struct fabric *fabric, const struct fabric_place *place);

/* Marks the near port and the other end of its cable. A drained switch has all its ports marked. */
void fabric_mark_concern(struct fabric *fabric, const struct fabric_concern *concern);
/* Also adds it to fabric->concerns. */
void fabric_add_concern(struct fabric *fabric, const struct fabric_concern *concern);

static inline bool fabric_has_concern(const struct fabric_port *port, enum fabric_concern_kind kind)
{
    return port->concerns & 1U << kind;
}

/* The listed concern of that kind that marked the port, or NULL. */
const struct fabric_concern *fabric_concern_at(const struct fabric *fabric, fabric_port_id port,
                                               enum fabric_concern_kind kind);

/* One word, such as "drained" or "trap-storm". */
const char *fabric_concern_name(enum fabric_concern_kind kind);

/* A sentence that names the places, with no full stop. */
struct fabric_concern_text {
    char text[400];
};
struct fabric_concern_text fabric_concern_text(const struct fabric *fabric,
                                               const struct fabric_concern *concern);
/* Just the link, port or node. */
struct fabric_concern_text fabric_concern_subject(const struct fabric *fabric,
                                                  const struct fabric_concern *concern);

/* ---- cabling_plan.c: compares a fabric's cables with those of a saved dump ---- */

/* Visits each cable that is swapped or extra, and then those that are missing. A node that the plan
 * does not know by GUID takes the place of an absent one with the same, unique description.
 * Returns how many cables are as planned. */
unsigned fabric_compare_with_plan(const struct fabric *fabric, const struct fabric *plan,
                                  fabric_concern_visitor *visit, void *context);

/* What lasts from one comparison to the next. Starts zeroed. */
struct fabric_cabling {
    struct fabric *plan;
    uint32_t epoch;
    uint32_t pairings; /* how often all nodes had to be looked at */
    fabric_node_id *live_twins, *plan_twins;
    size_t room;
    bool has_strangers; /* live nodes that are none of the plan's */
    struct fabric_changes live_nodes, plan_nodes;
};

/* Visits the same cables. If the last comparison was in the model's last epoch, and 'changes' is
 * not NULL, it looks only at those nodes and at what differed then. */
void fabric_compare_again(struct fabric_cabling *cabling, const struct fabric *fabric,
                          const struct fabric *plan, const struct fabric_changes *changes,
                          fabric_concern_visitor *visit, void *context);
void fabric_cabling_free(struct fabric_cabling *cabling);

#endif
