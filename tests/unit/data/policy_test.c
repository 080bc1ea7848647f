/* Policies that are built without XML, their index, and the text in which they are stored. */
#include "config/config.h"
#include "cs/alloc.h"
#include "cs/random.h"
#include "fabric/format/dump.h"
#include "policy/draft.h"
#include "policy/policy.h"
#include "tests/support/registrant.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LIST(...) \
    ((struct cs_names){CS_COUNT(((const char *[]){__VA_ARGS__})), (const char *[]){__VA_ARGS__}})

enum {
    GROUPS = 200
};

static struct fabric *three_hosts(void)
{
    static const char text[] = "Switch 3 \"S-0000000000000010\" # \"Leaf 1\"\n"
                               "[1] \"H-0000000000000020\"[1](21)\n"
                               "[2] \"H-0000000000000030\"[1](31)\n"
                               "[3] \"H-0000000000000040\"[1](41)\n"
                               "Ca 1 \"H-0000000000000020\" # \"head mlx5_0\"\n"
                               "Ca 1 \"H-0000000000000030\" # \"GPU1 mlx5_0\"\n"
                               "Ca 1 \"H-0000000000000040\" # \"gpu2 mlx5_1\"\n";
    struct cs_error error;
    struct fabric *fabric = fabric_dump_parse(text, strlen(text), "net", &error);

    assert_non_null(fabric);
    return fabric;
}

static void add_tenant(struct policy_draft *draft, const char *name, uint16_t pkey,
                       const char *guid)
{
    struct policy_item group = policy_blank_item(POLICY_GROUP);
    struct policy_item partition = policy_blank_item(POLICY_PARTITION);

    group.name = partition.name = name;
    group.group.guids = policy_draft_keep(draft, LIST(guid));
    partition.partition.pkey = pkey;
    partition.partition.full = policy_draft_keep(draft, LIST(name));
    policy_draft_add(draft, POLICY_GROUP, group);
    policy_draft_add(draft, POLICY_PARTITION, partition);
}

static void expect_keys(const struct policy *policy, const struct fabric *fabric, uint64_t guid,
                        const char *wanted)
{
    struct policy_port_keys keys;
    char text[64] = "";

    policy_port_keys(policy, fabric, fabric_find_port(fabric, guid), &keys);
    for (size_t i = 0; i < keys.count; i++)
        snprintf(text + strlen(text), sizeof(text) - strlen(text), "%s%04x", i ? " " : "",
                 keys.keys[i]);
    assert_string_equal(text, wanted);
}

static void a_draft_adds_to_a_policy_and_leaves_that_as_it_was(void **state)
{
    struct fabric *fabric = three_hosts();
    struct policy_draft *draft = policy_draft_start(policy_built_in());

    (void)state;
    add_tenant(draft, "red", 0x10, "0x31");

    const struct policy *first = policy_draft_finish(draft, NULL, NULL);
    draft = policy_draft_start(first);
    add_tenant(draft, "blue", 0x08, "0x30");

    const struct policy *second = policy_draft_finish(draft, NULL, NULL);
    expect_keys(policy_built_in(), fabric, 0x31, "ffff");
    expect_keys(first, fabric, 0x31, "7fff 8010");
    policy_release(first);
    expect_keys(second, fabric, 0x31, "7fff 8008 8010");
    expect_keys(second, fabric, 0x41, "7fff");
    expect_keys(second, fabric, 0x21, "ffff");
    policy_release(second);
    fabric_release(fabric);
}

static void keep_message(void *error, long line, const char *message)
{
    (void)line;
    cs_fail(error, "%s", message);
}

static void a_draft_whose_items_clash_gives_no_policy(void **state)
{
    struct policy_draft *draft = policy_draft_start(policy_built_in());
    struct cs_error error;

    (void)state;
    add_tenant(draft, "red", 0x10, "0x31");
    add_tenant(draft, "blue", 0x10, "0x41");
    assert_null(policy_draft_finish(draft, keep_message, &error));
    assert_non_null(strstr(error.message, "has the same <PKey>"));
}

/* The manual's definition, with no index. Each list has one word or none. */
static bool is_member(const struct policy_group *groups, size_t index, const struct fabric *fabric,
                      fabric_port_id port)
{
    const struct policy_group *group = &groups[index];
    const struct fabric_node *node = fabric_node_of(fabric, port);
    uint64_t guid = fabric_port(fabric, port)->guid;
    char first_word[FABRIC_DESCRIPTION_SIZE + 1] = "";
    struct cs_range range;
    bool inside = false;

    memcpy(first_word, node->description, strcspn(node->description, " "));
    if (group->guids.count && cs_parse_range(group->guids.items[0], &range))
        inside |= range.least == guid || range.least == node->info.guid;
    if (group->port_guids.count && cs_parse_range(group->port_guids.items[0], &range))
        inside |= range.least <= guid && guid <= range.most;
    if (group->descriptions.count)
        inside |= !fnmatch(group->descriptions.items[0], first_word, FNM_CASEFOLD) ||
                  !fnmatch(group->descriptions.items[0], node->description, FNM_CASEFOLD);
    if (group->included.count)
        inside |= is_member(groups, strtoul(group->included.items[0], NULL, 10), fabric, port);
    return inside &&
           !(group->excepted.count &&
             is_member(groups, strtoul(group->excepted.items[0], NULL, 10), fabric, port));
}

static struct cs_names maybe(struct policy_draft *draft, struct cs_random *random,
                             struct cs_names words)
{
    size_t at = cs_random_below(random, 3 * words.count);

    return policy_draft_keep(draft,
                             (struct cs_names){at < words.count, words.items + at % words.count});
}

static void the_index_finds_the_groups_that_the_lists_define(void **state)
{
    struct fabric *fabric = three_hosts();
    struct policy_draft *draft = policy_draft_start(policy_built_in());
    struct cs_random random = {1};
    struct policy_group groups[GROUPS] = {{0}};
    char names[GROUPS][24];
    const char *later[GROUPS];
    bool inside[2 * GROUPS];

    (void)state;
    /* Their names sort as their numbers do, and each names only later ones. */
    for (size_t i = GROUPS; i--;) {
        struct policy_group *group = &groups[i];

        snprintf(names[i], sizeof(names[i]), "%03zu", i);
        group->name = later[i] = names[i];
        group->guids = maybe(draft, &random, LIST("0x10", "0x21", "0x30", "0x99"));
        group->port_guids = maybe(draft, &random, LIST("0x20", "0x41", "0x21-0x31"));
        group->descriptions = maybe(draft, &random, LIST("gpu1", "gpu", "leaf 1", "gpu*", "*_0"));
        if (i + 1 < GROUPS) {
            group->included =
                maybe(draft, &random, (struct cs_names){GROUPS - i - 1, later + i + 1});
            group->excepted =
                maybe(draft, &random, (struct cs_names){GROUPS - i - 1, later + i + 1});
        }
        policy_draft_add(draft, POLICY_GROUP, (struct policy_item){.group = *group});
    }

    const struct policy *policy = policy_draft_finish(draft, NULL, NULL);
    FABRIC_EACH_PORT(port, fabric) {
        uint32_t found[CS_COUNT(inside)];

        memset(inside, false, sizeof(inside));
        for (size_t i = policy_port_groups(policy, fabric, port, found); i > 0; i--)
            inside[found[i - 1]] = true;
        for (size_t i = 0; i < GROUPS; i++)
            assert_int_equal(inside[i], is_member(groups, i, fabric, port));
    }
    policy_release(policy);
    fabric_release(fabric);
}

/* Its digest is in stores, and managers compare it. */
static void the_stored_text_stays_the_same_to_the_byte(void **state)
{
#define SECTIONS                                                                              \
    "<Groups><Group><Name>g</Name><Description>\" "                                           \
    "a&amp;&lt;&gt;'\u00fc\"</Description></Group></Groups>"                                  \
    "<Partitions><Partition><Name>p</Name><PKey>0x0010</PKey><Full>g</Full><Mtu>4096</Mtu></" \
    "Partition></Partitions><QoS/>"                                                           \
    "<PathRules><Rule><Name>r</Name><SL>0</SL><UsePKey>0x0010 "                               \
    "0x0002</UsePKey></Rule></PathRules><MulticastGroups/>"
    struct config config = config_of(SECTIONS);
    char *text = config_write_policy(config.policy);

    (void)state;
    assert_string_equal(text, "<Config>" SECTIONS "</Config>");
    free(text);
    config_release(&config);
}

static void versions_tell_descent_from_divergence(void **state)
{
    const struct policy_version none = {{0}};
    struct policy_version first = none;

    (void)state;
    policy_version_advance(&first, 1);

    struct policy_version ours = first;
    struct policy_version theirs = first;
    policy_version_advance(&ours, 2);
    policy_version_advance(&theirs, 3);
    assert_true(policy_version_includes(&ours, &first) && policy_version_includes(&ours, &none));
    assert_false(policy_version_includes(&first, &ours) || policy_version_includes(&ours, &theirs));
    assert_true(policy_version_once_had(&ours, 1));
    assert_false(policy_version_once_had(&ours, 2));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_draft_adds_to_a_policy_and_leaves_that_as_it_was),
        cmocka_unit_test(a_draft_whose_items_clash_gives_no_policy),
        cmocka_unit_test(the_index_finds_the_groups_that_the_lists_define),
        cmocka_unit_test(the_stored_text_stays_the_same_to_the_byte),
        cmocka_unit_test(versions_tell_descent_from_divergence),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
