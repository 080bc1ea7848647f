/* Checks that the items of a draft fit together, and resolves the names among them. */
#include "policy/private.h"

#include "cs/alloc.h"
#include "cs/error.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Suggesting a name is slow, so a draft that is full of wrong ones is not checked to its end. */
enum {
    MOST_ERRORS = 20
};

static const char *const kind_names[POLICY_ITEM_KINDS] = {"Group", "Partition", "Class", "Rule",
                                                          "MulticastGroup"};

struct compiler {
    struct policy *policy;
    policy_reporter *report;
    void *context;
    size_t errors;
    /* How far rank_groups() has come with each. */
    enum {
        UNSEEN,
        OPEN,
        PLACED
    } marks[POLICY_MOST_GROUPS + POLICY_BUILT_IN_GROUPS];
};

__attribute__((format(printf, 3, 4))) static void complain(struct compiler *compiler, long line,
                                                           const char *format, ...)
{
    struct cs_error error;
    va_list args;

    if (compiler->errors++ >= MOST_ERRORS || !compiler->report)
        return;
    va_start(args, format);
    vsnprintf(error.message, sizeof(error.message), format, args);
    va_end(args);
    compiler->report(compiler->context, line, error.message);
}

static void *allocate(const struct compiler *compiler, size_t count, size_t size)
{
    return policy_own(compiler->policy, cs_alloc(count, size));
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct policy_item *)a)->name, ((const struct policy_item *)b)->name);
}

static int by_pkey(const void *a, const void *b)
{
    return CS_COMPARE(((const struct policy_item *)a)->partition.pkey,
                      ((const struct policy_item *)b)->partition.pkey);
}

static int by_sl(const void *a, const void *b)
{
    return CS_COMPARE(((const struct policy_item *)a)->class.sl,
                      ((const struct policy_item *)b)->class.sl);
}

static int by_place(const void *a, const void *b)
{
    return CS_COMPARE(((const struct policy_entry *)a)->place,
                      ((const struct policy_entry *)b)->place);
}

static int by_least(const void *a, const void *b)
{
    return CS_COMPARE(((const struct cs_range *)a)->least, ((const struct cs_range *)b)->least);
}

/* In the order of the words. */
static struct policy_ranges parse_ranges(const struct compiler *compiler,
                                         const struct cs_names *words, bool skips_singles)
{
    struct policy_ranges ranges = {0};

    for (size_t i = 0; i < words->count; i++) {
        if (skips_singles && !strchr(words->items[i], '-'))
            continue;
        if (!ranges.items)
            ranges.items = allocate(compiler, words->count - i, sizeof(*ranges.items));
        cs_parse_range(words->items[i], &ranges.items[ranges.count++]);
    }
    return ranges;
}

/* Sorts them and joins those that overlap, for policy_ranges_hold(). */
static struct policy_ranges join_ranges(struct policy_ranges ranges)
{
    struct cs_range *last = ranges.items;

    if (!ranges.count)
        return ranges;
    qsort(ranges.items, ranges.count, sizeof(*ranges.items), by_least);
    for (size_t i = 1; i < ranges.count; i++) {
        if (ranges.items[i].least > last->most)
            *++last = ranges.items[i];
        else
            last->most = CS_MAX(last->most, ranges.items[i].most);
    }
    ranges.count = (size_t)(last - ranges.items) + 1;
    return ranges;
}

static struct policy_ranges sorted_ranges(const struct compiler *compiler,
                                          const struct cs_names *words)
{
    return join_ranges(parse_ranges(compiler, words, false));
}

static void sort_distinct(struct compiler *compiler, enum policy_item_kind kind,
                          int (*compare)(const void *, const void *), const char *element)
{
    const struct policy_entries *list = &compiler->policy->lists[kind];

    if (list->count)
        qsort(list->items, list->count, sizeof(*list->items), compare);
    for (size_t i = 1; i < list->count; i++) {
        const struct policy_item *a = &list->items[i - 1].item;
        const struct policy_item *b = &list->items[i].item;
        const struct policy_item *early = a->is_built_in || a->line < b->line ? a : b;
        const struct policy_item *late = early == a ? b : a;

        if (compare(a, b) != 0)
            continue;
        if (!early->is_built_in)
            complain(compiler, late->line, "<%s> \"%s\" has the same <%s> as \"%s\" on line %ld",
                     kind_names[kind], late->name, element, early->name, early->line);
        else
            complain(compiler, late->line, "the name \"%s\" is built in for %s", late->name,
                     kind == POLICY_GROUP       ? "a group"
                     : kind == POLICY_PARTITION ? "the partition with P_Key 0x7fff"
                                                : "the class with SL 0");
    }
}

/* Complains, and returns NULL, if there is none. */
static struct policy_entry *find_item(struct compiler *compiler, enum policy_item_kind kind,
                                      const char *name, const struct policy_item *user)
{
    const struct policy_entries *list = &compiler->policy->lists[kind];
    struct policy_item wanted = {.name = name};
    struct policy_entry *found =
        bsearch(&wanted, list->items, list->count, sizeof(*found), by_name);
    struct cs_nearest nearest = {.typed = name};

    if (found || compiler->errors >= MOST_ERRORS)
        return found;
    for (size_t i = 0; i < list->count; i++)
        cs_nearest_offer(&nearest, list->items[i].item.name);
    complain(compiler, user->line,
             "\"%s\" names \"%s\", but there is no such <%s>; the nearest is \"%s\"", user->name,
             name, kind_names[kind], nearest.best);
    return NULL;
}

static struct policy_indexes find_groups(struct compiler *compiler, const struct cs_names *names,
                                         const struct policy_item *user)
{
    struct policy_indexes found = {0};

    if (names->count)
        found.items = allocate(compiler, names->count, sizeof(uint32_t));
    for (size_t i = 0; i < names->count; i++) {
        const struct policy_entry *group = find_item(compiler, POLICY_GROUP, names->items[i], user);

        if (group)
            found.items[found.count++] =
                (uint32_t)(group - compiler->policy->lists[POLICY_GROUP].items);
    }
    return found;
}

/* Appends each group to the order, after those that it names. */
static void rank_groups(struct compiler *compiler, const struct policy_indexes *groups)
{
    struct policy_indexes *ranked = &compiler->policy->group_order;

    for (size_t i = 0; i < groups->count; i++) {
        uint32_t index = groups->items[i];
        struct policy_entry *entry = &compiler->policy->lists[POLICY_GROUP].items[index];

        if (compiler->marks[index] == OPEN)
            complain(compiler, entry->item.line, "the group \"%s\" includes itself",
                     entry->item.name);
        if (compiler->marks[index] != UNSEEN)
            continue;
        compiler->marks[index] = OPEN;
        rank_groups(compiler, &entry->group.included);
        rank_groups(compiler, &entry->group.excepted);
        compiler->marks[index] = PLACED;
        ranked->items[ranked->count++] = index;
    }
}

/* Those that the path rules depend on come first, so that a query can leave out the rest. */
static void order_groups(struct compiler *compiler)
{
    struct policy *policy = compiler->policy;
    const struct policy_entries *rules = &policy->lists[POLICY_PATH_RULE];

    policy->group_order.items = allocate(compiler, policy_group_count(policy), sizeof(uint32_t));
    for (size_t i = 0; i < rules->count; i++) {
        rank_groups(compiler, &rules->items[i].rule.from);
        rank_groups(compiler, &rules->items[i].rule.to);
    }
    policy->groups_of_rules = policy->group_order.count;
    for (uint32_t index = 0; index < policy_group_count(policy); index++)
        rank_groups(compiler, &(struct policy_indexes){1, &index});
}

static void link_groups(struct compiler *compiler)
{
    const struct policy_entries *groups = &compiler->policy->lists[POLICY_GROUP];

    for (size_t i = 0; i < groups->count; i++) {
        struct policy_entry *entry = &groups->items[i];
        const struct policy_group *group = &entry->item.group;

        entry->group.included = find_groups(compiler, &group->included, &entry->item);
        entry->group.excepted = find_groups(compiler, &group->excepted, &entry->item);
        entry->group.port_guids = join_ranges(parse_ranges(compiler, &group->port_guids, true));
        entry->group.port_numbers = sorted_ranges(compiler, &group->port_numbers);
    }
}

static void link_members(struct compiler *compiler, size_t partition, enum policy_relation relation,
                         const struct cs_names *names)
{
    struct policy *policy = compiler->policy;
    struct policy_indexes groups =
        find_groups(compiler, names, policy_item_at(policy, POLICY_PARTITION, partition));

    for (size_t i = 0; i < groups.count; i++)
        policy_link(&policy->index, relation, groups.items[i], partition);
}

static void link_partitions(struct compiler *compiler)
{
    for (size_t i = 0; i < policy_partition_count(compiler->policy); i++) {
        const struct policy_partition *partition = policy_partition_at(compiler->policy, i);

        link_members(compiler, i, POLICY_FULL_IN, &partition->full);
        link_members(compiler, i, POLICY_LIMITED_IN, &partition->limited);
        link_members(compiler, i, POLICY_BOTH_IN, &partition->both);
        link_members(compiler, i, POLICY_INDEX_ZERO_IN, &partition->index_zero);
    }
}

static void link_path_rules(struct compiler *compiler)
{
    const struct policy_entries *rules = &compiler->policy->lists[POLICY_PATH_RULE];

    if (rules->count)
        qsort(rules->items, rules->count, sizeof(*rules->items), by_place);
    for (size_t i = 0; i < rules->count; i++) {
        struct policy_entry *entry = &rules->items[i];
        struct policy_path_rule *rule = &entry->item.rule;

        entry->rule.from = find_groups(compiler, &rule->from, &entry->item);
        entry->rule.to = find_groups(compiler, &rule->to, &entry->item);
        entry->rule.service_ids = sorted_ranges(compiler, &rule->service_ids);
        entry->rule.pkeys = sorted_ranges(compiler, &rule->pkeys);
        entry->rule.qos_classes = sorted_ranges(compiler, &rule->qos_classes);
        rule->terms.rule = rule->name;
        rule->terms.pkeys = parse_ranges(compiler, &rule->used_pkeys, false);
    }
}

static void complain_of_rivals(struct compiler *compiler, size_t a, size_t b, const char *what)
{
    const struct policy_item *one = policy_item_at(compiler->policy, POLICY_CLASS, a);
    const struct policy_item *other = policy_item_at(compiler->policy, POLICY_CLASS, b);

    complain(compiler, CS_MAX(one->line, other->line),
             "the classes \"%s\" and \"%s\" both claim %s", one->name, other->name, what);
}

static void gather_claims(struct compiler *compiler, size_t index)
{
    struct policy *policy = compiler->policy;
    const struct policy_item *item = policy_item_at(policy, POLICY_CLASS, index);
    const struct policy_class *class = &item->class;

    for (size_t i = 0; i < class->partitions.count; i++) {
        struct policy_entry *entry =
            find_item(compiler, POLICY_PARTITION, class->partitions.items[i], item);

        if (!entry)
            continue;
        if (entry->partition.has_class)
            complain_of_rivals(compiler, entry->partition.class_index, index, entry->item.name);
        if (entry->item.partition.sl)
            complain(compiler, item->line,
                     "the class \"%s\" claims %s, which has an <SL> of its own", item->name,
                     entry->item.name);
        entry->partition.has_class = true;
        entry->partition.class_index = index;
    }
    for (size_t i = 0; i < class->service_ids.count; i++) {
        cs_parse_range(class->service_ids.items[i], &policy->ranges[policy->range_count].ids);
        policy->ranges[policy->range_count++].class_index = index;
    }
    for (size_t i = 0; i < class->mgids.count; i++) {
        policy_parse_mgid_prefix(class->mgids.items[i],
                                 &policy->prefixes[policy->prefix_count].mgid);
        policy->prefixes[policy->prefix_count++].class_index = index;
    }
}

static int longest_first(const void *left, const void *right)
{
    const struct policy_mgid_prefix *a = left;
    const struct policy_mgid_prefix *b = right;

    return a->length != b->length ? CS_COMPARE(b->length, a->length)
                                  : memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

/* Joins the ranges that overlap, so that a binary search finds an id. */
static void merge_ranges(struct compiler *compiler)
{
    struct policy *policy = compiler->policy;
    size_t kept = 0;

    qsort(policy->ranges, policy->range_count, sizeof(*policy->ranges), by_least);
    for (size_t i = 0; i < policy->range_count; i++) {
        const struct policy_id_range *range = &policy->ranges[i];

        if (!kept || policy->ranges[kept - 1].ids.most < range->ids.least) {
            policy->ranges[kept++] = *range;
            continue;
        }

        struct policy_id_range *before = &policy->ranges[kept - 1];
        char *what = cs_format("the service id 0x%" PRIx64, range->ids.least);
        if (before->class_index != range->class_index)
            complain_of_rivals(compiler, before->class_index, range->class_index, what);
        before->ids.most = CS_MAX(before->ids.most, range->ids.most);
        free(what);
    }
    policy->range_count = kept;
}

static void map_sls(struct compiler *compiler)
{
    const struct policy_entries *classes = &compiler->policy->lists[POLICY_CLASS];
    bool claimed[POLICY_SLS] = {false};

    for (size_t i = 0; i < classes->count; i++) {
        const struct policy_class *class = &classes->items[i].item.class;
        struct policy_ranges others = sorted_ranges(compiler, &class->other_sls);

        for (unsigned sl = 0; sl < POLICY_SLS; sl++) {
            size_t rival = compiler->policy->class_of_sl[sl];

            if (sl != class->sl && !policy_ranges_hold(&others, sl))
                continue;
            /* Two with the same <SL> have had their complaint. */
            if (claimed[sl] && classes->items[rival].item.class.sl != class->sl)
                complain_of_rivals(compiler, rival, i, "the same SL");
            claimed[sl] = true;
            compiler->policy->class_of_sl[sl] = (uint8_t)i;
        }
    }
}

static void link_classes(struct compiler *compiler)
{
    struct policy *policy = compiler->policy;
    const struct policy_entries *classes = &policy->lists[POLICY_CLASS];
    size_t ranges = 0;
    size_t prefixes = 0;
    uint64_t shares = 0;

    for (size_t i = 0; i < classes->count; i++) {
        const struct policy_item *item = &classes->items[i].item;

        ranges += item->class.service_ids.count;
        prefixes += item->class.mgids.count;
        shares += item->class.share;
        if (shares > POLICY_WHOLE_SHARE && item->class.share)
            complain(compiler, item->line,
                     "with the class \"%s\", the shares add up to %" PRIu64 "%%", item->name,
                     shares);
    }
    policy->ranges = allocate(compiler, ranges, sizeof(*policy->ranges));
    policy->prefixes = allocate(compiler, prefixes, sizeof(*policy->prefixes));
    for (size_t i = 0; i < classes->count; i++)
        gather_claims(compiler, i);
    merge_ranges(compiler);
    qsort(policy->prefixes, prefixes, sizeof(*policy->prefixes), longest_first);
    for (size_t i = 1; i < prefixes; i++) {
        if (longest_first(&policy->prefixes[i - 1], &policy->prefixes[i]) == 0)
            complain_of_rivals(compiler, policy->prefixes[i - 1].class_index,
                               policy->prefixes[i].class_index, "the same <Mgid>");
    }
}

struct listing {
    const char *mgid;
    const struct policy_entry *entry;
};

static void refuse_broadcast(struct compiler *compiler, const struct policy_item *item,
                             const char *mgid)
{
    uint16_t pkey = policy_ipoib_pkey(mgid);
    const struct policy_partition *partition = policy_find_partition(compiler->policy, pkey);
    char broadcast[INET6_ADDRSTRLEN];

    snprintf(broadcast, sizeof(broadcast), "ff12:401b:%04x::ffff:ffff", pkey | FABRIC_PKEY_FULL);
    if (partition && partition->ipoib && strcmp(mgid, broadcast) == 0)
        complain(compiler, item->line,
                 "%s is the broadcast group of \"%s\"; give its values in that <Partition>, "
                 "or turn its <IPoIB> off",
                 mgid, partition->name);
}

static void settle_sl(struct compiler *compiler, struct policy_item *item)
{
    struct policy_multicast_group *group = &item->multicast;

    group->sl = group->given_sl;
    if (group->sl != POLICY_UNSET)
        return;
    for (size_t i = 0; i < group->mgids.count; i++) {
        struct policy_mgid_prefix mgid;

        policy_parse_mgid_prefix(group->mgids.items[i], &mgid);

        uint8_t sl = policy_class_of_group(compiler->policy, (uint16_t)group->pkey, mgid.bytes).sl;
        if (i && sl != group->sl) {
            complain(compiler, item->line,
                     "%s and %s are in different classes; list them apart, or give an <SL>",
                     group->mgids.items[0], group->mgids.items[i]);
            return;
        }
        group->sl = sl;
    }
}

static int by_mgid(const void *left, const void *right)
{
    const struct listing *a = left;
    const struct listing *b = right;
    int by_text = strcmp(a->mgid, b->mgid);

    return by_text ? by_text : by_place(a->entry, b->entry);
}

static void refuse_repeats(struct compiler *compiler, struct listing *listings, size_t count)
{
    if (count)
        qsort(listings, count, sizeof(*listings), by_mgid);
    for (size_t i = 1; i < count; i++) {
        if (strcmp(listings[i - 1].mgid, listings[i].mgid) == 0)
            complain(compiler, listings[i].entry->item.line, "%s is also in \"%s\", on line %ld",
                     listings[i].mgid, listings[i - 1].entry->item.name,
                     listings[i - 1].entry->item.line);
    }
}

static void link_multicast_groups(struct compiler *compiler)
{
    const struct policy_entries *groups = &compiler->policy->lists[POLICY_MULTICAST_GROUP];
    struct listing *listings = NULL;
    size_t count = 0;
    size_t capacity = 0;

    for (size_t at = 0; at < groups->count; at++) {
        struct policy_item *item = &groups->items[at].item;
        const struct cs_names *mgids = &item->multicast.mgids;

        if (!mgids->count)
            complain(compiler, item->line, "this <MulticastGroup> needs an <Mgid>");
        if (!policy_find_partition(compiler->policy, (uint16_t)item->multicast.pkey))
            complain(compiler, item->line,
                     "\"%s\" has the P_Key 0x%04" PRIx64 ", but no <Partition> does", item->name,
                     item->multicast.pkey);
        settle_sl(compiler, item);
        for (size_t i = 0; i < mgids->count; i++) {
            refuse_broadcast(compiler, item, mgids->items[i]);
            *CS_APPEND(listings, count, capacity) =
                (struct listing){mgids->items[i], &groups->items[at]};
        }
    }
    refuse_repeats(compiler, listings, count);
    free(listings);
}

static unsigned bit_of_sl(uint64_t sl)
{
    return sl < POLICY_SLS ? 1U << sl : 0;
}

static uint16_t find_named_sls(const struct policy *policy)
{
    const struct policy_entries *rules = &policy->lists[POLICY_PATH_RULE];
    unsigned sls = 0;

    for (unsigned sl = 0; sl < POLICY_SLS; sl++)
        sls |= (unsigned)(policy_class_of_sl(policy, sl) != 0) << sl;
    for (size_t i = 0; i < rules->count; i++)
        sls |= bit_of_sl(rules->items[i].item.rule.terms.sl);
    for (size_t i = 0; i < policy_partition_count(policy); i++)
        sls |= bit_of_sl(policy_partition_at(policy, i)->sl);
    for (size_t i = 0; i < policy_multicast_group_count(policy); i++)
        sls |= bit_of_sl(policy_multicast_group_at(policy, i)->sl);
    return (uint16_t)sls;
}

bool policy_compile(struct policy *policy, policy_reporter *report, void *context)
{
    struct compiler compiler = {policy, report, .context = context};

    /* Names are looked up by binary search, so each list stays in their order until all are found.
     */
    for (enum policy_item_kind kind = 0; kind < POLICY_ITEM_KINDS; kind++)
        sort_distinct(&compiler, kind, by_name, "Name");
    link_groups(&compiler);
    link_path_rules(&compiler);
    order_groups(&compiler);
    sort_distinct(&compiler, POLICY_CLASS, by_sl, "SL");
    link_classes(&compiler);
    map_sls(&compiler);
    sort_distinct(&compiler, POLICY_PARTITION, by_pkey, "PKey");
    link_partitions(&compiler);
    link_multicast_groups(&compiler);
    policy_index_groups(policy);
    policy->named_sls = find_named_sls(policy);
    return !compiler.errors;
}
