/* From partitions.conf to fm's groups and partitions. */
#include "import/opensm/opensm.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/names.h"
#include "ib/codes.h"

#include <arpa/inet.h>
#include <byteswap.h>
#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- From lists of ports in which the last mention of a port counts, to groups in which the
 * lowest value does ---- */

static const char *const keywords[] = {
    [IMPORT_ALL] = "all",         [IMPORT_HOSTS] = "hosts",      [IMPORT_SWITCHES] = "switches",
    [IMPORT_ROUTERS] = "routers", [IMPORT_SM] = POLICY_SM_GROUP,
};

/* A mention that no later one makes void. Each keyword has an era of its own, and so have the GUIDs
 * between two keywords. */
struct survivor {
    struct import_mention mention;
    size_t age; /* 0 for the last mention */
    unsigned era;
    const char *group; /* in the first of those that form a group */
};

struct grouper {
    /* A group is named after its partition and its value, as in "storage-Full". */
    const char *partition;
    const char *const *value_names;
    struct import_words *groups; /* gets the names of the groups, for each value that is wanted */
    uint32_t last_wanted;        /* the ports with a higher value are only left out of the others */
    bool reuses;                 /* groups that were made for another purpose */
    bool implies_full_sm;        /* so that needs no mention */
};

static void add_mention(struct import_mentions *mentions, struct import_mention mention)
{
    *CS_APPEND(mentions->items, mentions->count, mentions->capacity) = mention;
}

/* Latest first. */
static size_t find_survivors(const struct import_mentions *mentions, struct survivor *survivors)
{
    struct cs_map guids = {0};
    bool said[IMPORT_ONE_PORT] = {false};
    size_t count = 0;
    unsigned era = 0;

    for (size_t age = 0; age < mentions->count && !said[IMPORT_ALL]; age++) {
        const struct import_mention *mention = &mentions->items[mentions->count - 1 - age];

        if (mention->who != IMPORT_ONE_PORT && !said[mention->who]) {
            said[mention->who] = true;
            survivors[count++] = (struct survivor){*mention, age, era + 1, NULL};
            era += 2;
        } else if (mention->who == IMPORT_ONE_PORT &&
                   cs_map_get(&guids, mention->guid) == CS_MAP_NONE) {
            cs_map_put(&guids, mention->guid, 0);
            survivors[count++] = (struct survivor){*mention, age, era, NULL};
        }
    }
    cs_map_clear(&guids);
    /* What follows ALL with the same value adds nothing. */
    while (said[IMPORT_ALL] && count > 1 &&
           survivors[count - 2].mention.value == survivors[count - 1].mention.value) {
        survivors[count - 2] = survivors[count - 1];
        count--;
    }
    return count;
}

static int by_era_and_value(const void *left, const void *right)
{
    const struct survivor *a = left;
    const struct survivor *b = right;

    if (a->era != b->era)
        return a->era < b->era ? -1 : 1;
    if (a->mention.value != b->mention.value)
        return a->mention.value < b->mention.value ? -1 : 1;
    return (a->age < b->age) - (a->age > b->age);
}

static bool may_overlap(enum import_who a, enum import_who b)
{
    bool a_is_type = a >= IMPORT_HOSTS && a <= IMPORT_ROUTERS;
    bool b_is_type = b >= IMPORT_HOSTS && b <= IMPORT_ROUTERS;

    return a != b && !(a_is_type && b_is_type);
}

static bool overrides(const struct survivor *later, const struct survivor *earlier)
{
    return later->mention.value > earlier->mention.value &&
           may_overlap(later->mention.who, earlier->mention.who);
}

/* How many survivors from 'first' on form one group. */
static size_t count_alike(const struct survivor *first, const struct survivor *end)
{
    const struct survivor *next = first;

    while (next < end && next->era == first->era && next->mention.value == first->mention.value)
        next++;
    return (size_t)(next - first);
}

static bool is_needed(const struct grouper *grouper, const struct survivor *first,
                      const struct survivor *end)
{
    for (const struct survivor *earlier = first; earlier < end; earlier++) {
        if (earlier->mention.value <= grouper->last_wanted &&
            (earlier == first || overrides(first, earlier)))
            return true;
    }
    return false;
}

static void put_ports(struct import_item *group, const struct survivor *survivors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (survivors[i].mention.who == IMPORT_ONE_PORT)
            import_put(group, "PortGuid", FABRIC_GUID, survivors[i].mention.guid);
        else
            import_put(group, "Include", "%s", keywords[survivors[i].mention.who]);
    }
}

/* Hands over groups such that, of those which a port is in, the lowest value is that of its last
 * mention. */
static void group_mentions(struct import_draft *draft, const struct import_mentions *mentions,
                           const struct grouper *grouper)
{
    struct survivor *survivors = cs_alloc(mentions->count + 1, sizeof(*survivors));
    size_t count = find_survivors(mentions, survivors);
    size_t groups = 0;

    qsort(survivors, count, sizeof(*survivors), by_era_and_value);
    for (size_t at = 0, alike; at < count; at += alike) {
        struct survivor first = survivors[at];
        uint32_t value = first.mention.value;
        struct import_item group = {.kind = POLICY_GROUP};

        alike = count_alike(survivors + at, survivors + count);
        if (!is_needed(grouper, survivors + at, survivors + count))
            continue;
        put_ports(&group, survivors + at, alike);
        for (size_t later = 0; later < groups; later++) {
            if (overrides(&survivors[later], &first))
                import_put(&group, "Except", "%s", survivors[later].group);
        }

        char *name = cs_format("%s-%s", grouper->partition, grouper->value_names[value]);
        first.group = (grouper->reuses ? import_reuse_group : import_add)(draft, &group, name);
        free(name);
        bool is_implied = grouper->implies_full_sm && value == OPENSM_FULL &&
                          strcmp(first.group, POLICY_SM_GROUP) == 0;
        if (value <= grouper->last_wanted && !is_implied)
            import_add_word(&grouper->groups[value], first.group);
        survivors[groups++] = first;
    }
    free(survivors);
}

/* ---- Index 0, and the partitions ---- */

/* From the flag indx0 of partitions.conf to IndexZero. In OpenSM a port's first key is that of its
 * last mention with the flag, unless that partition mentions it again without. */

enum {
    FIRST,
    NOT_FIRST,
};

/* Is told of each member, in the file's order. */
static void track_index_zero(struct opensm *opensm, struct opensm_partition *partition,
                             struct import_mention mention, bool has_flag)
{
    if (!has_flag && !partition->claims_index_zero)
        return;
    partition->claims_index_zero = true;
    partition->gives_up_index_zero |= !has_flag;
    mention.value = 2 * (uint32_t)(partition - opensm->partitions) + (has_flag ? FIRST : NOT_FIRST);
    add_mention(&opensm->index_zero, mention);
}

/* Of several partitions that claim a port's first key, fm takes the one with the least P_Key. */
static bool wins_anyway(const struct opensm_partition *rival,
                        const struct opensm_partition *partition)
{
    return rival->pkey < partition->pkey && !rival->gives_up_index_zero;
}

/* Those that say whether this partition's key comes first, from its first claim on. */
static struct import_mentions select_mentions(const struct opensm *opensm,
                                              const struct opensm_partition *partition)
{
    struct import_mentions selected = {0};
    struct cs_map claimed = {0};
    bool claims_by_keyword = false;

    for (size_t i = 0; i < opensm->index_zero.count; i++) {
        struct import_mention mention = opensm->index_zero.items[i];
        const struct opensm_partition *owner = &opensm->partitions[mention.value / 2];
        bool has_flag = mention.value % 2 == FIRST;
        bool is_keyword = mention.who != IMPORT_ONE_PORT;

        if (owner != partition && (!selected.count || !has_flag || wins_anyway(owner, partition)))
            continue;
        mention.value = owner == partition && has_flag ? FIRST : NOT_FIRST;
        if (mention.value == FIRST && is_keyword)
            claims_by_keyword = true;
        else if (mention.value == FIRST)
            cs_map_put(&claimed, mention.guid, 0);
        if (is_keyword || claims_by_keyword || cs_map_get(&claimed, mention.guid) != CS_MAP_NONE)
            add_mention(&selected, mention);
    }
    cs_map_clear(&claimed);
    return selected;
}

static void group_index_zero(const struct opensm *opensm, struct opensm_partition *partition)
{
    static const char *const names[] = {[FIRST] = "first", [NOT_FIRST] = "not-first"};
    const struct grouper grouper = {partition->name, names, &partition->index_zero,
                                    .last_wanted = FIRST, .reuses = true};

    if (!partition->claims_index_zero)
        return;

    struct import_mentions mentions = select_mentions(opensm, partition);
    group_mentions(opensm->draft, &mentions, &grouper);
    free(mentions.items);
}

static const char *const fields[] = {
    [OPENSM_BOTH] = "Both", [OPENSM_FULL] = "Full", [OPENSM_LIMITED] = "Limited"};

struct opensm_partition *opensm_find_partition(const struct opensm *opensm, uint64_t pkey)
{
    uint32_t index = cs_map_get(&opensm->partitions_by_pkey, pkey);

    return index == CS_MAP_NONE ? NULL : &opensm->partitions[index];
}

static struct opensm_partition *find_named_partition(const struct opensm *opensm, const char *name)
{
    for (size_t i = 0; i < opensm->partition_count; i++) {
        if (strcmp(opensm->partitions[i].name, name) == 0)
            return &opensm->partitions[i];
    }
    return NULL;
}

static bool limits_the_sm(const struct import_mentions *members)
{
    for (size_t i = members->count; i-- > 0;) {
        if (members->items[i].who == IMPORT_ALL || members->items[i].who == IMPORT_SM)
            return members->items[i].value == OPENSM_LIMITED;
    }
    return false;
}

/* Whether it has just what fm gives the default partition when the file leaves that out. */
static bool is_built_in(const struct import_item *item, bool has_others)
{
    if (has_others)
        return import_item_has_only(item, NULL);
    return import_item_has_only(item, "Full") &&
           strcmp(import_item_words(item, "Full"), "all\n") == 0;
}

static void carry_partition(struct opensm *opensm, struct opensm_partition *partition,
                            bool has_others)
{
    struct import_item item = {.kind = POLICY_PARTITION};
    bool is_default = partition->pkey == FABRIC_PKEY_DEFAULT;

    for (size_t i = 0; i < OPENSM_MEMBERSHIPS; i++)
        import_put_all(&item, fields[i], &partition->groups[i]);
    import_put_all(&item, "IndexZero", &partition->index_zero);
    import_put(&item, "SL", "%" PRIu64, partition->sl);
    import_put_broadcast(&opensm->multicast, &item, partition->pkey, partition->sl);
    import_add_static_groups(opensm->draft, &opensm->multicast, partition->pkey, partition->name);
    opensm->used_sls |= 1U << partition->sl;
    if (is_default && is_built_in(&item, has_others) && (opensm->enforces || !has_others)) {
        import_item_release(&item);
        return;
    }
    import_put(&item, "PKey", "%" PRIu64, partition->pkey);
    if (!is_default) {
        import_add(opensm->draft, &item, partition->name);
        return;
    }
    /* Every port is in this one. */
    import_put(&item, "Enforce", "%d", opensm->enforces);
    import_add_default(opensm->draft, &item);
}

void opensm_carry_partitions(struct opensm *opensm)
{
    bool has_others = false;

    for (size_t i = 0; i < opensm->partition_count; i++) {
        struct opensm_partition *partition = &opensm->partitions[i];
        /* Every port is a limited member of the default partition unasked. */
        const struct grouper grouper = {partition->name, fields, partition->groups,
                                        .last_wanted = i == 0 ? OPENSM_FULL : OPENSM_LIMITED,
                                        .implies_full_sm = partition->pkey == FABRIC_PKEY_DEFAULT};

        group_mentions(opensm->draft, &partition->members, &grouper);
        has_others |= i > 0 && partition->members.count > 0;
    }
    for (size_t i = 0; i < opensm->partition_count; i++) {
        struct opensm_partition *partition = &opensm->partitions[i];

        group_index_zero(opensm, partition);
        if (i == 0 && limits_the_sm(&partition->members))
            import_note(opensm->draft, IMPORT_CHANGED, partition->place, partition->name,
                        "the SM's port is a full member, so that hosts can reach the SA");
        if (i == 0 || partition->members.count)
            carry_partition(opensm, partition, has_others);
        else
            import_note(opensm->draft, IMPORT_DROPPED, partition->place, partition->name,
                        "it has no members, so OpenSM drops it too");
    }
}

/* OpenSM sorts keys by their bytes on the wire, as a little-endian host reads them. */
static int as_opensm_sorts(const void *a, const void *b)
{
    return bswap_16(*(const uint16_t *)a) - bswap_16(*(const uint16_t *)b);
}

/* Where a query names no P_Key, OpenSM takes the least that both ends share, and fm the first in
 * the source's table. That matters if the partition decides the SL. */
void opensm_carry_choice_of_partition(struct opensm *opensm)
{
    struct import_item rule = {.kind = POLICY_PATH_RULE};
    uint16_t *keys = cs_alloc(opensm->partition_count + 1, sizeof(*keys));
    size_t count = 0;
    bool sls_differ = false;

    for (size_t i = 0; i < opensm->partition_count; i++) {
        if (i > 0 && !opensm->partitions[i].members.count)
            continue;
        keys[count++] = (uint16_t)opensm->partitions[i].pkey;
        sls_differ |= opensm->partitions[i].sl != opensm->partitions[0].sl;
    }
    qsort(keys, count, sizeof(*keys), as_opensm_sorts);
    if (sls_differ && !opensm->has_policy) {
        for (size_t i = 0; i < count; i++)
            import_put(&rule, "UsePKey", "%u", keys[i]);
        import_add(opensm->draft, &rule, "order-of-partitions");
    }
    free(keys);
}

/* ---- Reading the file: definitions such as "name=pkey, flag, ... : member, ... ;" ---- */

enum {
    USUAL_MTU = 2048,
    USUAL_MBPS = 10000,
    LINK_LOCAL = 2,
    SCOPES = 16,
    SCOPE_MASK = 0x0f,
    MULTICAST_BYTE = 0xff,
    MOST_GROUPS = 1 << 14,
};

/* In the order in which OpenSM tries them on an abbreviation, like the next two. */
enum flag {
    MTU,
    RATE,
    SCOPE,
    Q_KEY,
    TCLASS,
    SL,
    FLOW_LABEL,
    GROUP_FLAGS,
    IPOIB = GROUP_FLAGS,
    DEFMEMBER,
    INDX0,
    FLAGS
};
static const char *const flag_names[] = {"mtu",       "rate",  "scope",     "Q_Key", "TClass", "sl",
                                         "FlowLabel", "ipoib", "defmember", "indx0", NULL};
static const uint64_t flag_limits[GROUP_FLAGS] = {UINT32_MAX,
                                                  UINT32_MAX,
                                                  SCOPES - 1,
                                                  UINT32_MAX,
                                                  UINT8_MAX,
                                                  POLICY_SLS - 1,
                                                  POLICY_MOST_FLOW_LABEL};

enum {
    NO_PORT = IMPORT_SM + 1,
    VIRTUAL_PORTS
};
static const char *const port_names[] = {"ALL",  "ALL_CAS", "ALL_SWITCHES", "ALL_ROUTERS",
                                         "SELF", "NONE",    "ALL_VCAS",     NULL};

static const char *const membership_names[] = {"both", "full", "limited", NULL};

struct group_flags {
    uint64_t values[GROUP_FLAGS]; /* for SCOPE, a bit for each */
};

struct reader {
    struct opensm *opensm;
    struct import_place place;
    uint64_t last_made_up;

    /* The definition that is open. */
    struct opensm_partition *partition; /* NULL between two */
    struct group_flags flags;
    enum opensm_membership membership;
    bool ipoib;
    bool index_zero;
};

#define NOTE(reader, verdict, ...) \
    import_note((reader)->opensm->draft, verdict, (reader)->place, __VA_ARGS__)

/* The first name that begins with the word, or -1. */
static int find_keyword(struct reader *reader, const char *word, const char *const *names)
{
    for (int i = 0; *word && names[i]; i++) {
        if (strncasecmp(word, names[i], strlen(word)) != 0)
            continue;
        if (strncmp(word, names[i], strlen(word)) != 0)
            NOTE(reader, IMPORT_CHANGED, word, OPENSM_MISSPELT, names[i]);
        return i;
    }
    return -1;
}

static void read_membership(struct reader *reader, const char *word,
                            enum opensm_membership *membership)
{
    /* An empty word begins "full", to OpenSM. */
    int found = *word ? find_keyword(reader, word, membership_names) : OPENSM_FULL;

    if (found < 0) {
        NOTE(reader, IMPORT_DROPPED, word,
             "it is not full, limited or both; OpenSM ignores it too");
    } else if (found == OPENSM_BOTH && !reader->opensm->allows_both_keys) {
        NOTE(reader, IMPORT_CHANGED, word,
             "it means full, as it does to OpenSM without allow_both_pkeys");
        *membership = OPENSM_FULL;
    } else {
        *membership = (enum opensm_membership)found;
    }
}

static void read_group_flag(struct reader *reader, enum flag flag, char *value,
                            struct group_flags *flags)
{
    const char *digits = value ? import_cut(&value, IMPORT_SPACES) : "";
    uint64_t number;

    if (value)
        NOTE(reader, IMPORT_DROPPED, cs_text_trim(value),
             "no comma comes before it; OpenSM ignores it too");
    if (!import_parse_number(digits, &number) || number > flag_limits[flag] ||
        (flag == SCOPE && !number))
        NOTE(reader, IMPORT_DROPPED, flag_names[flag], "\"%s\" is not a value that it can have",
             digits);
    else if (flag == SCOPE)
        flags->values[SCOPE] |= 1U << number;
    else
        flags->values[flag] = number;
}

static void read_flags(struct reader *reader, char *list, struct group_flags *flags, int known)
{
    for (char *value; (value = import_cut(&list, ","));) {
        const char *name = import_cut(&value, "=");
        int flag = find_keyword(reader, name, flag_names);

        value = value ? cs_text_trim(value) : NULL;
        if (flag < 0 || flag >= known) {
            if (*name)
                NOTE(reader, IMPORT_DROPPED, name, "it is no flag of OpenSM's, or lacks a comma");
        } else if (flag < GROUP_FLAGS) {
            read_group_flag(reader, (enum flag)flag, value, flags);
        } else if (flag == DEFMEMBER) {
            read_membership(reader, value ? value : name, &reader->membership);
        } else {
            *(flag == IPOIB ? &reader->ipoib : &reader->index_zero) = true;
        }
    }
}

static void add_group(struct reader *reader, const char *name, struct import_mgid mgid,
                      const struct group_flags *flags)
{
    const uint64_t *values = flags->values;
    struct import_multicast *multicast = &reader->opensm->multicast;
    struct import_group_params params = {
        .pkey = reader->partition->pkey,
        .mtu = values[MTU] >= IB_MTU_256 && values[MTU] <= IB_MTU_4096
                   ? ib_mtu_bytes((unsigned)values[MTU])
                   : 0,
        .rate = ib_rate_mbps((unsigned)values[RATE]),
        .qkey =
            values[Q_KEY] || !policy_is_ipoib_mgid(mgid.bytes) ? values[Q_KEY] : IMPORT_IPOIB_QKEY,
        .sl = values[SL],
        .traffic_class = values[TCLASS],
        .flow_label = values[FLOW_LABEL],
    };

    if (!params.mtu || !params.rate)
        NOTE(reader, IMPORT_DROPPED, name,
             "mtu and rate must be codes, such as mtu=5 for 4096; OpenSM makes no such group "
             "either");
    else if (multicast->count == MOST_GROUPS)
        NOTE(reader, IMPORT_DROPPED, name, "there are more than %d groups", MOST_GROUPS);
    else if (!import_add_multicast(multicast, &mgid, &params))
        NOTE(reader, IMPORT_DROPPED, name,
             "an earlier line gives this group other values, and counts");
    else
        reader->opensm->used_sls |= 1U << params.sl;
}

/* Fills in the P_Key. Returns why OpenSM makes no such group, or NULL. */
static const char *complete_ip_group(const struct reader *reader, struct import_mgid *mgid,
                                     const struct group_flags *flags)
{
    struct import_mgid broadcast = import_broadcast_mgid(reader->partition->pkey);
    struct import_mgid of_default = import_broadcast_mgid(FABRIC_PKEY_DEFAULT);
    uint8_t *pkey = mgid->bytes + IMPORT_MGID_PKEY_AT;

    if ((pkey[0] || pkey[1]) && memcmp(pkey, broadcast.bytes + IMPORT_MGID_PKEY_AT, 2) != 0 &&
        memcmp(mgid, &of_default, sizeof(*mgid)) != 0)
        return "it has another P_Key in it than the partition's full one";
    memcpy(pkey, broadcast.bytes + IMPORT_MGID_PKEY_AT, 2);
    if (flags->values[MTU] != reader->flags.values[MTU] ||
        flags->values[RATE] != reader->flags.values[RATE])
        return "its mtu or rate is not the partition's";
    broadcast.bytes[IMPORT_MGID_SCOPE_AT] = mgid->bytes[IMPORT_MGID_SCOPE_AT];
    if (memcmp(mgid, &broadcast, sizeof(*mgid)) != 0 &&
        !import_find_multicast(&reader->opensm->multicast, &broadcast))
        return "no broadcast group of its scope comes before it";
    return NULL;
}

static void read_group(struct reader *reader, const char *address, char *list)
{
    struct group_flags flags = reader->flags;
    struct import_mgid written;

    if (inet_pton(AF_INET6, address, written.bytes) != 1 || written.bytes[0] != MULTICAST_BYTE) {
        NOTE(reader, IMPORT_DROPPED, address, "it is not an MGID; OpenSM ignores it too");
        return;
    }
    flags.values[TCLASS] = 0;
    read_flags(reader, list, &flags, GROUP_FLAGS);

    uint64_t scopes = flags.values[SCOPE] ? flags.values[SCOPE] : 1U << LINK_LOCAL;
    if (!(scopes >> (written.bytes[IMPORT_MGID_SCOPE_AT] & SCOPE_MASK) & 1))
        NOTE(reader, IMPORT_CHANGED, address,
             "the flag scope, by default 2, overwrites its scope, as in OpenSM");
    for (unsigned scope = 1; scope < SCOPES; scope++) {
        struct import_mgid mgid = written;
        uint8_t *scope_byte = &mgid.bytes[IMPORT_MGID_SCOPE_AT];

        if (!(scopes >> scope & 1))
            continue;
        *scope_byte = (uint8_t)((*scope_byte & ~SCOPE_MASK) | scope);

        const char *flaw =
            policy_is_ipoib_mgid(mgid.bytes) ? complete_ip_group(reader, &mgid, &flags) : NULL;
        if (flaw)
            NOTE(reader, IMPORT_DROPPED, address, "%s, so OpenSM makes no such group either", flaw);
        else
            add_group(reader, address, mgid, &flags);
    }
}

static bool read_member(struct reader *reader, const char *name, const char *flag)
{
    struct import_mention mention = {.who = IMPORT_ONE_PORT};
    enum opensm_membership membership = flag ? OPENSM_LIMITED : reader->membership;
    int keyword = find_keyword(reader, name, port_names);

    if (keyword == VIRTUAL_PORTS)
        NOTE(reader, IMPORT_DROPPED, name, "fm cannot program vPorts");
    if (!*name || keyword >= NO_PORT)
        return true;
    if (keyword >= 0)
        mention.who = (enum import_who)keyword;
    else if (!import_parse_guid(name, &mention.guid))
        return import_refuse(
            reader->opensm->error, reader->place,
            "\"%.60s\" is not a port GUID, ALL, ALL_CAS, ALL_SWITCHES, ALL_ROUTERS "
            "or SELF; is a comma or a semicolon missing before it?",
            name);
    if (flag)
        read_membership(reader, flag, &membership);
    mention.value = membership;
    add_mention(&reader->partition->members, mention);
    track_index_zero(reader->opensm, reader->partition, mention, reader->index_zero);
    return true;
}

static bool read_members(struct reader *reader, char *list)
{
    for (char *flag; (flag = import_cut(&list, ","));) {
        const char *name = import_cut(&flag, "=");

        flag = flag ? cs_text_trim(flag) : NULL;
        if (strcasecmp(name, "mgid") == 0) {
            read_group(reader, flag ? flag : "", list);
            return true;
        }
        if (!read_member(reader, name, flag))
            return false;
    }
    return true;
}

static struct opensm_partition *add_partition(struct reader *reader, const char *name,
                                              uint64_t pkey)
{
    struct opensm *opensm = reader->opensm;

    cs_map_put(&opensm->partitions_by_pkey, pkey, (uint32_t)opensm->partition_count);

    struct opensm_partition *partition =
        CS_APPEND(opensm->partitions, opensm->partition_count, opensm->partition_capacity);
    partition->name = *name ? cs_strdup(name) : cs_format("%04x", (unsigned)pkey);
    partition->pkey = pkey;
    partition->place = reader->place;
    return partition;
}

/* NULL on failure. */
static struct opensm_partition *find_partition(struct reader *reader, const char *name,
                                               const char *digits)
{
    struct opensm *opensm = reader->opensm;
    uint64_t pkey = 0;

    if (!digits && isdigit((unsigned char)*name)) {
        digits = name;
        name = "";
    }
    if (digits && (!import_parse_number(digits, &pkey) || pkey > UINT16_MAX)) {
        import_refuse(reader->opensm->error, reader->place,
                      "\"%.60s\" is not a P_Key, such as 0x7fff; is a comma missing?", digits);
        return NULL;
    }
    pkey &= FABRIC_PKEY_BASE;

    struct opensm_partition *known =
        pkey ? opensm_find_partition(opensm, pkey) : find_named_partition(opensm, name);
    if (known)
        return known;
    if (opensm->partition_count == POLICY_MOST_PARTITIONS) {
        import_refuse(reader->opensm->error, reader->place, "there are more than %d partitions",
                      POLICY_MOST_PARTITIONS);
        return NULL;
    }
    while (!pkey || opensm_find_partition(opensm, pkey))
        pkey = ++reader->last_made_up;
    return add_partition(reader, name, pkey);
}

static void settle_sl(struct reader *reader)
{
    struct opensm *opensm = reader->opensm;
    uint64_t *sl = &reader->flags.values[SL];

    if (*sl && !opensm->qos) {
        NOTE(reader, IMPORT_DROPPED, "sl", OPENSM_NEEDS_QOS);
        *sl = 0;
    } else if (*sl && opensm->qos_is_assumed) {
        NOTE(reader, IMPORT_CHANGED, "sl",
             "it is carried over, but OpenSM uses it only with QoS; give opensm.conf too");
    }
    if (reader->partition->sl && reader->partition->sl != *sl)
        NOTE(reader, IMPORT_CHANGED, reader->partition->name,
             "as in OpenSM, its paths get the sl of its last definition, which is %u",
             (unsigned)*sl);
    reader->partition->sl = *sl;
}

static bool read_heading(struct reader *reader, char *heading)
{
    char *digits = import_cut(&heading, ",");
    const char *name = import_cut(&digits, "=");

    reader->flags = (struct group_flags){
        {[MTU] = ib_mtu_code(USUAL_MTU), [RATE] = ib_rate_code(USUAL_MBPS, 0)}};
    reader->membership = OPENSM_LIMITED;
    reader->ipoib = reader->index_zero = false;
    read_flags(reader, heading, &reader->flags, FLAGS);
    reader->partition = find_partition(reader, name, digits ? cs_text_trim(digits) : NULL);
    if (!reader->partition)
        return false;
    settle_sl(reader);
    if (reader->ipoib && reader->flags.values[SCOPE] & ~(1U << LINK_LOCAL))
        NOTE(reader, IMPORT_CHANGED, "scope", "the broadcast group has scope 2, as in OpenSM");
    if (reader->ipoib)
        add_group(reader, "ipoib", import_broadcast_mgid(reader->partition->pkey), &reader->flags);
    return true;
}

static bool read_part(struct reader *reader, char *part)
{
    if (reader->partition || !*part)
        return !reader->partition || read_members(reader, part);

    char *heading = import_cut(&part, ":");
    if (!part)
        return import_refuse(
            reader->opensm->error, reader->place,
            "a colon must follow the partition's name and flags, on the same line");
    return read_heading(reader, heading) && read_members(reader, part);
}

bool opensm_read_partitions(struct opensm *opensm, struct import_lines *lines)
{
    struct reader reader = {.opensm = opensm, .place = lines->place};

    if (!opensm->partition_count)
        add_partition(&reader, "Default", FABRIC_PKEY_DEFAULT);
    for (char *line; (line = import_next_line(lines));) {
        reader.place = lines->place;
        if (!reader.partition && import_is_prose(line)) {
            import_note_stray_line(opensm->draft, reader.place);
            continue;
        }
        for (char *part; (part = import_cut(&line, ";"));) {
            if (!read_part(&reader, part))
                return false;
            if (line)
                reader.partition = NULL;
        }
    }
    return true;
}
