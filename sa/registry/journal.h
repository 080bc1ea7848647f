/* sa/registry/journal.h - the registries as records of the store, from which a restarted SM or a
 * standby carries on. docs/internals/state.md has the layouts. Each call accepts a NULL store. */
#ifndef FM_SA_REGISTRY_JOURNAL_H
#define FM_SA_REGISTRY_JOURNAL_H

#include "sa/registry/registry.h"

#define SA_JOURNAL_KINDS                                                           \
    (STORE_BIT(STORE_GROUP) | STORE_BIT(STORE_MEMBER) | STORE_BIT(STORE_SERVICE) | \
     STORE_BIT(STORE_SUBSCRIPTION) | STORE_BIT(STORE_ALIAS))

/* These hold no pointers, so that they can also describe what another SM's SA has. */
struct sa_stored_member {
    const uint8_t *mgid;
    uint64_t guid, registrar;
    uint8_t join_state;
    bool proxy;
};

struct sa_stored_subscription {
    uint64_t guid;
    uint16_t number;
    const uint8_t *inform;
    struct ib_address address; /* but not its LID and P_Key index, which are looked up afresh */
    uint16_t pkey;
    bool trusted;
};

/* Each writes the record, or removes it unless it 'exists'. */
void sa_journal_group(struct store *store, const uint8_t *record, bool exists);
/* A join state of 0 drops it. */
void sa_journal_member(struct store *store, const struct sa_stored_member *member);
void sa_journal_service(struct store *store, const uint8_t *record, uint64_t registrar,
                        bool exists);
void sa_journal_subscription(struct store *store, const struct sa_stored_subscription *subscription,
                             bool exists);
/* An alias of 0 drops it. */
void sa_journal_alias(struct store *store, uint64_t port_guid, unsigned slot, uint64_t alias);

/* Fills an empty registry, which has its view and end ports, with what is in its store and still
 * fits the fabric and the config. The rest is removed from the store. */
void sa_journal_restore(struct sa_registry *registry, cs_time now);

/* Merges another master's registrations, for the ports that have a LID lease in its 'offer'. */
void sa_journal_merge(struct sa_registry *registry, struct store *offer, cs_time now);

/* Removes from the store what some ports have registered. */
typedef bool sa_port_test(const void *context, uint64_t guid);
void sa_journal_forget(struct store *store, sa_port_test *is_one, const void *context);

/* Where the local port holds the partition, as a full member if it can; 0 if it does not. */
uint16_t sa_own_pkey_index(const struct fabric *fabric, uint16_t pkey);
/* The other way round; 0 for an index that it does not have. */
uint16_t sa_own_pkey_at(const struct fabric *fabric, uint16_t index);

#endif
