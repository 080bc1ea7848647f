/* sa/registry/groups.h - the registry of multicast groups: their members and MLIDs. Who may join is
 * decided elsewhere. Starts zeroed. Not locked. */
#ifndef FM_SA_REGISTRY_GROUPS_H
#define FM_SA_REGISTRY_GROUPS_H

#include "sa/registry/endports.h"
#include "sa/wire/wire.h"

struct store;

struct sa_member {
    uint64_t guid; /* may be an alias */
    struct sa_endport *endport;
    struct sa_endport *registrar; /* against whose limit it counts; another port for a proxy join */
    uint8_t join_state;
    bool proxy;
};

struct sa_group {
    uint8_t record[SA_MEMBER_SIZE]; /* with no member's fields */
    bool permanent;
    uint32_t slot;
    size_t member_count;
    struct sa_member *members;

    /* Private. */
    size_t capacity;
    size_t full_members;
    struct cs_map by_guid;
};

struct sa_groups {
    struct sa_slots slots;
    bool changed; /* since sa_groups_list_members() */

    /* Told of each group that is created or ends; may be NULL. */
    void (*announce)(void *listener, uint16_t trap, const struct sa_group *group);
    void *listener;
    struct store *journal; /* gets each change; may be NULL */

    /* Private. */
    struct sa_index by_mgid;
    struct sa_index by_mlid;
    struct cs_map shared_mlids;
    struct sa_mlid *mlids;
    size_t mlid_capacity;
    size_t first_free;
    uint64_t lists_made;
};

struct sa_group *sa_find_group(const struct sa_groups *groups, const uint8_t *mgid);
/* One of the groups that have this MLID, or NULL. */
struct sa_group *sa_find_group_at(const struct sa_groups *groups, uint16_t mlid);
/* Half of the MLIDs are set aside for the partitions, in equal parts. The rest go to whoever asks
 * first, until the requester has four times as many as are left. Returns whether it may take
 * another, and adds the work done to 'cost'. */
bool sa_may_take_mlid(const struct sa_groups *groups, const struct sa_view *view, uint16_t pkey,
                      const struct sa_endport *requester, uint64_t *cost);
/* Gives the record one of the first 'mlid_count' MLIDs. NULL if none is left. */
struct sa_group *sa_groups_add(struct sa_groups *groups, const uint8_t *record, size_t mlid_count);
/* The same, with the record's own MLID. NULL if that is not one of them. */
struct sa_group *sa_groups_restore(struct sa_groups *groups, const uint8_t *record,
                                   size_t mlid_count);
/* Adds one that is not a member yet. The group stays, even without a full member. */
void sa_groups_restore_member(struct sa_groups *groups, struct sa_group *group,
                              struct sa_member member);
struct sa_member *sa_find_member(const struct sa_group *group, uint64_t guid);
/* Whether the port may be told of a group whose MGID it has not named. */
bool sa_can_see_group(const struct sa_view *view, fabric_port_id port,
                      const struct sa_group *group);
/* Adds or replaces the member, or removes it if its join state is 0. That may end the group. */
void sa_groups_put_member(struct sa_groups *groups, struct sa_group *group,
                          struct sa_member member);

/* Removes the members whose GUID no longer belongs to their end port, whose registrar is gone, or
 * whose port lacks the group's P_Key. */
void sa_groups_purge(struct sa_groups *groups, const struct sa_endports *endports,
                     const struct sa_view *view);
void sa_groups_list_members(struct sa_groups *groups, struct sa_updates *updates);
/* Sends no trap, and leaves the journal's records as they are. */
void sa_groups_clear(struct sa_groups *groups);

#endif
