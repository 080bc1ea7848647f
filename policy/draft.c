/* A policy's items and memory: what is built in, what a draft adds, and the references to it. */
#include "policy/private.h"

#include "cs/alloc.h"

#include <pthread.h>
#include <stdlib.h>

static const struct policy_group built_in_groups[POLICY_BUILT_IN_GROUPS] = {
    {"all", .types = {3, (const char *const[]){"host", "router", "switch"}}},
    {"hosts", .types = {1, (const char *const[]){"host"}}},
    {"routers", .types = {1, (const char *const[]){"router"}}},
    {"switches", .types = {1, (const char *const[]){"switch"}}},
    {.name = POLICY_SM_GROUP},
};
static const struct cs_names everybody = {1, (const char *const[]){"all"}};

/* IPoIB's values for a multicast group. */
enum {
    DEFAULT_MTU = 2048,
    DEFAULT_RATE = 10000,
    DEFAULT_QKEY = 0xb1b,
};

struct policy_draft {
    struct policy policy;
};

struct policy_item policy_blank_item(enum policy_item_kind kind)
{
    static const struct policy_item blanks[POLICY_ITEM_KINDS] = {
        [POLICY_PARTITION].partition = {.enforce = true,
                                        .ipoib = true,
                                        .mtu = DEFAULT_MTU,
                                        .rate = DEFAULT_RATE,
                                        .qkey = DEFAULT_QKEY},
        [POLICY_MULTICAST_GROUP].multicast = {.pkey = FABRIC_PKEY_DEFAULT,
                                              .mtu = DEFAULT_MTU,
                                              .rate = DEFAULT_RATE,
                                              .qkey = DEFAULT_QKEY,
                                              .given_sl = POLICY_UNSET},
    };
    struct policy_item item = blanks[kind];

    if (kind == POLICY_PATH_RULE)
        item.rule.terms = POLICY_NO_TERMS;
    return item;
}

void *policy_own(struct policy *policy, void *block)
{
    *CS_APPEND(policy->blocks, policy->block_count, policy->block_capacity) = block;
    return block;
}

struct cs_names policy_draft_keep(struct policy_draft *draft, struct cs_names words)
{
    if (!words.count)
        return (struct cs_names){0};
    words = cs_names_copy(words);
    policy_own(&draft->policy, (void *)words.items);
    return words;
}

void policy_draft_add(struct policy_draft *draft, enum policy_item_kind kind,
                      struct policy_item item)
{
    struct policy_entries *list = &draft->policy.lists[kind];

    item.name = policy_own(&draft->policy, cs_strdup(item.name));
    struct policy_entry *entry = CS_APPEND(list->items, list->count, list->capacity);
    entry->item = item;
    entry->place = list->count - 1;
}

struct policy_draft *policy_draft_start(const struct policy *base)
{
    struct policy_draft *draft = cs_alloc(1, sizeof(*draft));

    atomic_init(&draft->policy.references, 1);
    draft->policy.base = policy_share(base);
    for (enum policy_item_kind kind = 0; kind < POLICY_ITEM_KINDS; kind++) {
        for (size_t i = 0; i < policy_item_count(base, kind); i++) {
            if (!policy_item_at(base, kind, i)->is_built_in)
                policy_draft_add(draft, kind, *policy_item_at(base, kind, i));
        }
    }
    return draft;
}

void policy_draft_discard(struct policy_draft *draft)
{
    policy_release(&draft->policy);
}

static void add_built_in(struct policy_draft *draft)
{
    struct policy *policy = &draft->policy;
    struct policy_item partition = policy_blank_item(POLICY_PARTITION);
    bool has_default_partition = false;
    bool has_sl_0 = false;

    for (size_t i = 0; i < policy_partition_count(policy); i++)
        has_default_partition |= policy_partition_at(policy, i)->pkey == FABRIC_PKEY_DEFAULT;
    for (size_t i = 0; i < policy_class_count(policy); i++)
        has_sl_0 |= policy_class_at(policy, i)->sl == 0;
    policy->has_partitions = policy_partition_count(policy) > 0;

    partition.name = POLICY_DEFAULT_NAME;
    partition.is_built_in = true;
    partition.partition.pkey = FABRIC_PKEY_DEFAULT;
    /* Full members of it could all reach each other, whatever other partitions there are. */
    *(policy->has_partitions ? &partition.partition.limited : &partition.partition.full) =
        everybody;
    if (!has_default_partition)
        policy_draft_add(draft, POLICY_PARTITION, partition);
    if (!has_sl_0)
        policy_draft_add(
            draft, POLICY_CLASS,
            (struct policy_item){.class.name = POLICY_DEFAULT_NAME, .is_built_in = true});
    for (size_t i = 0; i < CS_COUNT(built_in_groups); i++)
        policy_draft_add(draft, POLICY_GROUP,
                         (struct policy_item){.group = built_in_groups[i], .is_built_in = true});
}

const struct policy *policy_draft_finish(struct policy_draft *draft, policy_reporter *report,
                                         void *context)
{
    add_built_in(draft);
    if (policy_compile(&draft->policy, report, context))
        return &draft->policy;
    policy_draft_discard(draft);
    return NULL;
}

/* Made once, and constant from then on. */
static struct policy_draft built_in;

static void compile_built_in(void)
{
    add_built_in(&built_in);
    policy_compile(&built_in.policy, NULL, NULL);
}

const struct policy *policy_built_in(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, compile_built_in);
    return &built_in.policy;
}

const struct policy *policy_share(const struct policy *policy)
{
    if (policy->base)
        ((struct policy *)policy)->references++;
    return policy;
}

void policy_release(const struct policy *policy)
{
    struct policy *last = (struct policy *)policy;

    if (!policy->base || --last->references)
        return;
    policy_release(policy->base);
    for (size_t i = 0; i < policy->block_count; i++)
        free(policy->blocks[i]);
    for (size_t kind = 0; kind < POLICY_ITEM_KINDS; kind++)
        free(policy->lists[kind].items);
    policy_index_free(&last->index);
    free((void *)policy->blocks);
    free(last);
}
