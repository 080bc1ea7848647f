/* sa/registry/clients.h - the end ports that may hold entries in the registries, and their alias
 * GUIDs. A port that restarts is a new client. Starts zeroed. Not locked. */
#ifndef FM_SA_REGISTRY_CLIENTS_H
#define FM_SA_REGISTRY_CLIENTS_H

#include "sa/exchange.h"
#include "sa/registry/slots.h"
#include "sa/view.h"
#include "sa/wire/notice.h"

enum {
    SA_GUID_SLOTS = 256
};

struct sa_client {
    uint64_t guid;
    uint32_t epoch;
    bool in_service;     /* subscribers have been told of it */
    bool gone;           /* its entries are about to be removed */
    bool is_away;        /* out of sight, though its link may be up; its entries are kept, unseen */
    bool too_slow;       /* it was refused a broadcast group for its MTU or rate */
    uint8_t gate_number; /* the switch port that it was last seen on */
    uint64_t gate_guid;
    cs_time seen_at;
    cs_time lacked_mlid_at; /* when it was last refused a group for that, or 0 */
    uint32_t memberships;
    uint32_t services;
    uint32_t subscriptions;
    uint64_t *aliases;           /* SA_GUID_SLOTS of them, or NULL */
    struct sa_notice *held_trap; /* a trap 144 that is ahead of the snapshot, or NULL */
    cs_time held_until;

    /* Where it stands in the audience that is being made. */
    uint64_t audience_number;
    size_t audience_index;
};

struct sa_clients {
    struct sa_store store;
    struct cs_map by_guid; /* aliases too */
    uint64_t alias_version;
};

/* By its own GUID or an alias. NULL if there is none, or if it is gone. */
struct sa_client *sa_find_client(const struct sa_clients *clients, uint64_t guid);
/* The same, as a port of the view that has a LID; FABRIC_NONE if there is none. 'clients' may be
 * NULL, and then no alias is known. */
fabric_port_id sa_find_guid(const struct sa_clients *clients, const struct sa_view *view,
                            uint64_t guid);

/* Marks the clients that are gone or away. Returns whether there are any. */
bool sa_clients_review(struct sa_clients *clients, const struct sa_view *view, cs_time now);

/* For a port that has registered something, and that no view has shown yet. */
struct sa_client *sa_clients_add_away(struct sa_clients *clients, uint64_t guid, cs_time now);

/* Empties the slots that hold 'guid', or all if that is 0. */
void sa_clients_drop_aliases(struct sa_clients *clients, struct sa_client *client, uint64_t guid);

/* Frees those, and adds the view's new ports. An alias gives way to a port with its GUID. */
void sa_clients_renew(struct sa_clients *clients, const struct sa_view *view);
void sa_clients_clear(struct sa_clients *clients);

/* Slot 0 is the port's own GUID. */
uint64_t sa_client_guid(const struct sa_client *client, unsigned slot);
/* 'guid' is in use nowhere, or is 0 to empty the slot. */
void sa_clients_set_alias(struct sa_clients *clients, struct sa_client *client, unsigned slot,
                          uint64_t guid);
void sa_clients_list_aliases(const struct sa_clients *clients, struct sa_updates *wishes);

#endif
