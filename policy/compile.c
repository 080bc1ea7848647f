/* Checks that groups, partitions and classes fit together, and resolves the names among them. */
#include "policy/rules.h"

#include "config/names.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "policy/multicast.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_NAME "default"
#define WORDS(...)                                                                         \
    {                                                                                      \
        sizeof((const char *const[]){__VA_ARGS__}) / sizeof(char *), (const char *const[]) \
        {                                                                                  \
            __VA_ARGS__                                                                    \
        }                                                                                  \
    }

static const struct config_group built_in_groups[CONFIG_BUILT_IN_GROUPS] = {
    {"all", .types = WORDS("host", "router", "switch")},
    {"hosts", .types = WORDS("host")},
    {"routers", .types = WORDS("router")},
    {"switches", .types = WORDS("switch")},
    {.name = CONFIG_SM_GROUP},
};
static const struct config_names everybody = WORDS("all");

struct compiler {
    struct config *config;
    struct config_policy *policy;
    const struct config_critic *critic;
};

static int order(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct config_item *)a)->name, ((const struct config_item *)b)->name);
}

static int by_pkey(const void *a, const void *b)
{
    return order(((const struct config_item *)a)->partition.pkey,
                 ((const struct config_item *)b)->partition.pkey);
}

static int by_sl(const void *a, const void *b)
{
    return order(((const struct config_item *)a)->class.sl,
                 ((const struct config_item *)b)->class.sl);
}

static int by_place(const void *a, const void *b)
{
    return order(((const struct config_item *)a)->place, ((const struct config_item *)b)->place);
}

static void add_built_in(struct config_items *list, enum config_item_kind kind, bool has_partitions)
{
    struct config_item item = config_blank_item(kind);

    if (kind == CONFIG_GROUP) {
        for (size_t i = 0; i < CS_COUNT(built_in_groups); i++)
            list->items[list->count++].group = built_in_groups[i];
        return;
    }
    if (kind != CONFIG_PARTITION && kind != CONFIG_CLASS)
        return;
    item.name = DEFAULT_NAME;
    if (kind == CONFIG_PARTITION) {
        item.partition.pkey = FABRIC_PKEY_DEFAULT;
        /* Full members of it could all reach each other, whatever other partitions there are. */
        *(has_partitions ? &item.partition.limited : &item.partition.full) = everybody;
    }
    for (size_t i = 0; i < list->count; i++) {
        if ((kind == CONFIG_PARTITION ? by_pkey : by_sl)(&list->items[i], &item) == 0)
            return;
    }
    list->items[list->count++] = item;
}

static void sort_distinct(const struct compiler *compiler, enum config_item_kind kind,
                          int (*compare)(const void *, const void *), const char *element)
{
    const struct config_items *list = &compiler->policy->lists[kind];

    qsort(list->items, list->count, sizeof(*list->items), compare);
    for (size_t i = 1; i < list->count; i++) {
        const struct config_item *a = &list->items[i - 1];
        const struct config_item *b = &list->items[i];
        const struct config_item *early = a->line < b->line ? a : b;
        const struct config_item *late = early == a ? b : a;

        if (compare(a, b) != 0)
            continue;
        if (early->line)
            config_complain(
                compiler->critic, late->line, "<%s> \"%s\" has the same <%s> as \"%s\" on line %ld",
                config_item_forms[kind].element, late->name, element, early->name, early->line);
        else
            config_complain(compiler->critic, late->line, "the name \"%s\" is built in for %s",
                            late->name,
                            kind == CONFIG_GROUP       ? "a group"
                            : kind == CONFIG_PARTITION ? "the partition with P_Key 0x7fff"
                                                       : "the class with SL 0");
    }
}

/* Complains, and returns NULL, if there is none. */
static struct config_item *find_item(const struct compiler *compiler, enum config_item_kind kind,
                                     const char *name, const struct config_item *user)
{
    const struct config_items *list = &compiler->policy->lists[kind];
    struct config_item wanted = {.name = name};
    struct config_item *found = bsearch(&wanted, list->items, list->count, sizeof(wanted), by_name);
    struct cs_nearest nearest = {.typed = name};

    if (found || compiler->critic->errors->count == CONFIG_MOST_ERRORS)
        return found;
    for (size_t i = 0; i < list->count; i++)
        cs_nearest_offer(&nearest, list->items[i].name);
    config_complain(compiler->critic, user->line,
                    "\"%s\" names \"%s\", but there is no such <%s>; the nearest is \"%s\"",
                    user->name, name, config_item_forms[kind].element, nearest.best);
    return NULL;
}

static struct config_indexes find_groups(const struct compiler *compiler,
                                         const struct config_names *names,
                                         const struct config_item *user)
{
    struct config_indexes found = {0};

    if (names->count)
        found.items = config_alloc(compiler->config, names->count, sizeof(uint32_t));
    for (size_t i = 0; i < names->count; i++) {
        const struct config_item *group = find_item(compiler, CONFIG_GROUP, names->items[i], user);

        if (group)
            found.items[found.count++] =
                (uint32_t)(group - compiler->policy->lists[CONFIG_GROUP].items);
    }
    return found;
}

struct ordering {
    enum {
        UNSEEN,
        OPEN,
        PLACED
    } * marks;
    struct config_indexes placed;
};

static struct ordering start_ordering(const struct compiler *compiler)
{
    size_t count = compiler->policy->lists[CONFIG_GROUP].count;
    struct ordering ordering = {.marks = cs_alloc(count, sizeof(*ordering.marks))};

    ordering.placed.items = config_alloc(compiler->config, count, sizeof(uint32_t));
    return ordering;
}

static void place_groups(const struct compiler *compiler, struct ordering *ordering,
                         const struct config_indexes *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        uint32_t index = groups->items[i];
        const struct config_item *group = &compiler->policy->lists[CONFIG_GROUP].items[index];

        if (ordering->marks[index] == OPEN)
            config_complain(compiler->critic, group->line, "the group \"%s\" includes itself",
                            group->name);
        if (ordering->marks[index] != UNSEEN)
            continue;
        ordering->marks[index] = OPEN;
        place_groups(compiler, ordering, &group->included);
        place_groups(compiler, ordering, &group->excepted);
        ordering->marks[index] = PLACED;
        ordering->placed.items[ordering->placed.count++] = index;
    }
}

static void link_groups(const struct compiler *compiler)
{
    const struct config_items *groups = &compiler->policy->lists[CONFIG_GROUP];
    const struct config_items *partitions = &compiler->policy->lists[CONFIG_PARTITION];
    struct ordering ordering = start_ordering(compiler);

    for (struct config_item *item = groups->items; item < groups->items + groups->count; item++) {
        item->included = find_groups(compiler, &item->group.included, item);
        item->excepted = find_groups(compiler, &item->group.excepted, item);
        item->port_guids = config_index_ranges(compiler->config, &item->group.port_guids);
        item->port_numbers = config_index_ranges(compiler->config, &item->group.port_numbers);
    }
    for (uint32_t index = 0; index < groups->count; index++)
        place_groups(compiler, &ordering, &(struct config_indexes){1, &index});
    compiler->policy->group_order = ordering.placed;
    free(ordering.marks);

    for (size_t i = 0; i < partitions->count; i++) {
        struct config_item *item = &partitions->items[i];

        item->full = find_groups(compiler, &item->partition.full, item);
        item->limited = find_groups(compiler, &item->partition.limited, item);
        item->both = find_groups(compiler, &item->partition.both, item);
        item->index_zero = find_groups(compiler, &item->partition.index_zero, item);
    }
}

static uint64_t value_of(const struct config_names *option, enum config_kind kind)
{
    uint64_t value = CONFIG_UNSET;
    struct cs_error error;

    if (option->count)
        config_parse_value(kind, (struct config_range){0, UINT64_MAX}, option->items[0], &value,
                           &error);
    return value;
}

static void link_path_rules(const struct compiler *compiler)
{
    const struct config_items *rules = &compiler->policy->lists[CONFIG_PATH_RULE];
    struct ordering ordering = start_ordering(compiler);

    qsort(rules->items, rules->count, sizeof(*rules->items), by_place);
    for (struct config_item *item = rules->items; item < rules->items + rules->count; item++) {
        const struct config_path_rule *rule = &item->rule;

        item->from = find_groups(compiler, &rule->from, item);
        item->to = find_groups(compiler, &rule->to, item);
        item->service_ids = config_index_ranges(compiler->config, &rule->service_ids);
        item->pkeys = config_index_ranges(compiler->config, &rule->pkeys);
        item->qos_classes = config_index_ranges(compiler->config, &rule->qos_classes);
        item->terms = (struct config_path_terms){
            .rule = rule->name,
            .sl = value_of(&rule->sl, CONFIG_NUMBER),
            .max_mtu = value_of(&rule->max_mtu, CONFIG_MTU),
            .max_rate = value_of(&rule->max_rate, CONFIG_RATE),
            .lifetime = value_of(&rule->lifetime, CONFIG_TIMER),
            .pkeys = config_list_ranges(compiler->config, &rule->used_pkeys),
        };
        if (compiler->critic->errors->count)
            continue;
        place_groups(compiler, &ordering, &item->from);
        place_groups(compiler, &ordering, &item->to);
    }
    compiler->policy->groups_of_rules = ordering.placed;
    free(ordering.marks);
}

static void complain_of_rivals(const struct compiler *compiler, size_t a, size_t b,
                               const char *what)
{
    const struct config_item *classes = compiler->policy->lists[CONFIG_CLASS].items;

    config_complain(compiler->critic, CS_MAX(classes[a].line, classes[b].line),
                    "the classes \"%s\" and \"%s\" both claim %s", classes[a].name, classes[b].name,
                    what);
}

static void gather_rules(const struct compiler *compiler, size_t index)
{
    struct config_policy *policy = compiler->policy;
    const struct config_item *item = &policy->lists[CONFIG_CLASS].items[index];
    const struct config_class *class = &item->class;

    for (size_t i = 0; i < class->partitions.count; i++) {
        struct config_item *partition =
            find_item(compiler, CONFIG_PARTITION, class->partitions.items[i], item);

        if (!partition)
            continue;
        if (partition->has_class)
            complain_of_rivals(compiler, partition->class_index, index, partition->name);
        if (partition->partition.sl)
            config_complain(compiler->critic, item->line,
                            "the class \"%s\" claims %s, which has an <SL> of its own", item->name,
                            partition->name);
        partition->has_class = true;
        partition->class_index = index;
    }
    for (size_t i = 0; i < class->service_ids.count; i++) {
        config_parse_range(class->service_ids.items[i], &policy->ranges[policy->range_count].ids);
        policy->ranges[policy->range_count++].class_index = index;
    }
    for (size_t i = 0; i < class->mgids.count; i++) {
        config_parse_mgid_prefix(class->mgids.items[i], &policy->prefixes[policy->prefix_count]);
        policy->prefixes[policy->prefix_count++].class_index = index;
    }
}

static int by_first_id(const void *a, const void *b)
{
    return order(((const struct config_id_range *)a)->ids.least,
                 ((const struct config_id_range *)b)->ids.least);
}

static int longest_first(const void *left, const void *right)
{
    const struct config_mgid_prefix *a = left;
    const struct config_mgid_prefix *b = right;

    return a->length != b->length ? order(b->length, a->length)
                                  : memcmp(a->bytes, b->bytes, sizeof(a->bytes));
}

/* Joins the ranges that overlap, so that a binary search finds an id. */
static void merge_ranges(const struct compiler *compiler)
{
    struct config_policy *policy = compiler->policy;
    size_t kept = 0;

    qsort(policy->ranges, policy->range_count, sizeof(*policy->ranges), by_first_id);
    for (size_t i = 0; i < policy->range_count; i++) {
        const struct config_id_range *range = &policy->ranges[i];

        if (!kept || policy->ranges[kept - 1].ids.most < range->ids.least) {
            policy->ranges[kept++] = *range;
            continue;
        }

        struct config_id_range *before = &policy->ranges[kept - 1];
        char *what = cs_format("the service id 0x%" PRIx64, range->ids.least);
        if (before->class_index != range->class_index)
            complain_of_rivals(compiler, before->class_index, range->class_index, what);
        before->ids.most = CS_MAX(before->ids.most, range->ids.most);
        free(what);
    }
    policy->range_count = kept;
}

static void map_sls(const struct compiler *compiler)
{
    const struct config_items *classes = &compiler->policy->lists[CONFIG_CLASS];
    bool claimed[CONFIG_SLS] = {false};

    for (size_t i = 0; i < classes->count; i++) {
        const struct config_class *class = &classes->items[i].class;
        struct config_ranges others = config_index_ranges(compiler->config, &class->other_sls);

        for (unsigned sl = 0; sl < CONFIG_SLS; sl++) {
            size_t rival = compiler->policy->class_of_sl[sl];

            if (sl != class->sl && !config_ranges_hold(&others, sl))
                continue;
            /* Two with the same <SL> have had their complaint. */
            if (claimed[sl] && classes->items[rival].class.sl != class->sl)
                complain_of_rivals(compiler, rival, i, "the same SL");
            claimed[sl] = true;
            compiler->policy->class_of_sl[sl] = (uint8_t)i;
        }
    }
}

static void link_classes(const struct compiler *compiler)
{
    struct config_policy *policy = compiler->policy;
    const struct config_items *classes = &policy->lists[CONFIG_CLASS];
    size_t ranges = 0;
    size_t prefixes = 0;
    uint64_t shares = 0;

    for (size_t i = 0; i < classes->count; i++) {
        const struct config_item *item = &classes->items[i];

        ranges += item->class.service_ids.count;
        prefixes += item->class.mgids.count;
        shares += item->class.share;
        if (shares > CONFIG_WHOLE_SHARE && item->class.share)
            config_complain(compiler->critic, item->line,
                            "with the class \"%s\", the shares add up to %" PRIu64 "%%", item->name,
                            shares);
    }
    policy->ranges = config_alloc(compiler->config, ranges, sizeof(*policy->ranges));
    policy->prefixes = config_alloc(compiler->config, prefixes, sizeof(*policy->prefixes));
    for (size_t i = 0; i < classes->count; i++)
        gather_rules(compiler, i);
    merge_ranges(compiler);
    qsort(policy->prefixes, prefixes, sizeof(*policy->prefixes), longest_first);
    for (size_t i = 1; i < prefixes; i++) {
        if (longest_first(&policy->prefixes[i - 1], &policy->prefixes[i]) == 0)
            complain_of_rivals(compiler, policy->prefixes[i - 1].class_index,
                               policy->prefixes[i].class_index, "the same <Mgid>");
    }
}

void config_compile(struct config *config, const struct config_items read[CONFIG_ITEM_KINDS],
                    const struct config_critic *critic)
{
    struct config_policy *policy = config_alloc(config, 1, sizeof(*policy));
    const struct compiler compiler = {config, policy, critic};

    policy->has_partitions = read[CONFIG_PARTITION].count > 0;
    for (enum config_item_kind kind = 0; kind < CONFIG_ITEM_KINDS; kind++) {
        struct config_items *list = &policy->lists[kind];

        list->items = config_alloc(config, read[kind].count + CS_COUNT(built_in_groups),
                                   sizeof(*list->items));
        for (; list->count < read[kind].count; list->count++)
            list->items[list->count] = read[kind].items[list->count];
        add_built_in(list, kind, policy->has_partitions);
        sort_distinct(&compiler, kind, by_name, "Name");
    }
    link_groups(&compiler);
    sort_distinct(&compiler, CONFIG_CLASS, by_sl, "SL");
    link_classes(&compiler);
    map_sls(&compiler);
    link_path_rules(&compiler);
    sort_distinct(&compiler, CONFIG_PARTITION, by_pkey, "PKey");
    config->policy = policy;
    config_link_multicast_groups(config, critic);
}
