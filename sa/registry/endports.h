/* sa/registry/endports.h - the end ports that may hold registrations, and their alias GUIDs. A port
 * that restarts gets a new entry. Starts zeroed. Not locked. */
#ifndef FM_SA_REGISTRY_ENDPORTS_H
#define FM_SA_REGISTRY_ENDPORTS_H

#include "sa/exchange.h"
#include "sa/registry/slots.h"
#include "sa/view.h"
#include "sa/wire/notice.h"
#include "store/store.h"

enum {
    SA_GUID_SLOTS = 256
};

/* A member of a multicast group. */
struct sa_joined {
    struct sa_group *group;
    uint64_t guid; /* the port's own, or an alias */
};

struct sa_endport {
    uint64_t guid;
    fabric_port_id last_port; /* in the last view that had it */
    uint32_t slot;
    uint32_t epoch;
    bool in_service;     /* subscribers have been told of it */
    bool gone;           /* its entries are about to be removed */
    bool is_away;        /* not in the snapshot, but maybe up; its entries are kept, hidden */
    bool too_slow;       /* it was refused a broadcast group for its MTU or rate */
    uint8_t switch_port; /* where it was last seen */
    uint64_t switch_guid;
    cs_time seen_at;
    cs_time lacked_mlid_at; /* when it was last refused a group for lack of an MLID, or 0 */
    uint32_t memberships;
    uint32_t services;
    uint32_t subscriptions;
    uint64_t *aliases;           /* SA_GUID_SLOTS of them, or NULL */
    struct sa_notice *held_trap; /* a trap 144 that is ahead of the snapshot, or NULL */
    cs_time held_until;
    struct sa_joined *joined; /* whoever has registered them */
    size_t joined_count;
    bool has_news; /* for the sweep */
    bool is_troubled;
};

struct sa_endports {
    struct sa_slots slots;
    struct cs_map by_guid;       /* aliases too */
    struct sa_numbers with_news; /* the slots whose groups or aliases differ from the last batch */
    struct sa_index troubled;    /* under 0: all that were ever refused a group */
    size_t held_traps;
    struct store *journal; /* gets each change of an alias; may be NULL */

    /* Private. */
    struct sa_index away; /* by the switch where they were last seen */
    cs_time next_expiry;  /* of an absence, at the earliest; meaningless while none is away */
};

/* By its own GUID or an alias. NULL if there is none, or if it is gone. */
struct sa_endport *sa_find_endport(const struct sa_endports *endports, uint64_t guid);
/* The same, as a port of the view that has a LID; FABRIC_NONE if there is none. If 'endports' is
 * NULL, no alias is known. */
fabric_port_id sa_find_guid(const struct sa_endports *endports, const struct sa_view *view,
                            uint64_t guid);
/* The same for its own GUID, but quicker. */
fabric_port_id sa_port_of_endport(const struct sa_endport *endport, const struct sa_view *view);

/* Whom a new view may concern. */
struct sa_concerned {
    struct sa_numbers slots; /* of end ports */
    struct sa_numbers ports; /* of the view, which may have no entry yet */
};

/* Marks the end ports that are gone or away. 'before' is the last view, or NULL. The caller clears
 * the lists. */
struct sa_concerned sa_endports_review(struct sa_endports *endports, const struct sa_view *before,
                                       const struct sa_view *view, cs_time now);

/* For a port that has registered something, and that no view has shown yet. */
void sa_endports_add_away(struct sa_endports *endports, uint64_t guid, cs_time now);

/* Empties the slots that hold 'guid', or all if that is 0. */
void sa_endports_drop_aliases(struct sa_endports *endports, struct sa_endport *endport,
                              uint64_t guid);

/* Frees the ports that are gone, and adds the view's new ones, also to 'concerned'. An alias gives
 * way to a port with its GUID. */
void sa_endports_renew(struct sa_endports *endports, const struct sa_view *view,
                       struct sa_concerned *concerned);
/* Leaves the journal's records as they are. */
void sa_endports_clear(struct sa_endports *endports);

/* Slot 0 is the port's own GUID. */
uint64_t sa_endport_guid(const struct sa_endport *endport, unsigned slot);
/* 'guid' is in use nowhere, or is 0 to empty the slot. */
void sa_endports_set_alias(struct sa_endports *endports, struct sa_endport *endport, unsigned slot,
                           uint64_t guid);
/* As the sweep is given them. */
struct fabric_table *sa_endport_aliases(const struct sa_endport *endport);
/* Returns it. */
struct sa_endport *sa_endports_note_trouble(struct sa_endports *endports,
                                            struct sa_endport *endport);
void sa_endports_note_news(struct sa_endports *endports, struct sa_endport *endport);

#endif
