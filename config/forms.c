/* The elements of <Group>, <Partition> and their like. etc/fm.xsd mirrors these tables. */
#include "policy/rules.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/names.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MGID_BITS = 128,
    MULTICAST_BYTE = 0xff,
    GUID_DIGITS = 16,
    PKEY_DIGITS = 4,
    MOST_QOS_CLASS = 0xfff,
    MOST_FLOW_LABEL = 0xfffff,
    LONGEST_PACKET_LIFE = 31,
};

static uint8_t prefix_mask(const struct config_mgid_prefix *prefix, unsigned byte)
{
    unsigned bits = prefix->length - CS_MIN(prefix->length, byte * CHAR_BIT);

    return (uint8_t)(0xff00U >> CS_MIN(bits, CHAR_BIT));
}

bool config_parse_mgid_prefix(const char *text, struct config_mgid_prefix *prefix)
{
    char address[CONFIG_TEXT_SIZE];
    size_t length = strcspn(text, "/");
    uint64_t bits = MGID_BITS;

    snprintf(address, sizeof(address), "%.*s", (int)length, text);
    if (inet_pton(AF_INET6, address, prefix->bytes) != 1 || prefix->bytes[0] != MULTICAST_BYTE ||
        (text[length] && !cs_parse_number(text + length + 1, &bits)) || bits < CHAR_BIT ||
        bits > MGID_BITS)
        return false;
    prefix->length = (unsigned)bits;
    for (unsigned byte = 0; byte < sizeof(prefix->bytes); byte++)
        prefix->bytes[byte] &= prefix_mask(prefix, byte);
    return true;
}

bool config_prefix_covers(const struct config_mgid_prefix *prefix, const uint8_t mgid[16])
{
    for (unsigned byte = 0; byte < sizeof(prefix->bytes); byte++) {
        if ((mgid[byte] & prefix_mask(prefix, byte)) != prefix->bytes[byte])
            return false;
    }
    return true;
}

static bool to_lower_case(const struct config_field *field, char *word, size_t size,
                          struct cs_error *error)
{
    (void)field, (void)size, (void)error;
    for (; *word; word++)
        *word = (char)tolower((unsigned char)*word);
    return true;
}

/* Whether the text starts like "[01-16]" or "[1-16,20]", as lists of hosts are often written. */
static bool is_number_range(const char *text)
{
    const char *digits = "0123456789";
    const char *first = text + 1;
    const char *dash = first + strspn(first, digits);

    if (*text != '[' || dash == first || *dash != '-')
        return false;

    const char *end = dash + 1 + strspn(dash + 1, digits);
    return *end == ',' || (*end == ']' && end - first > (ptrdiff_t)strlen("0-9"));
}

/* The same for "[01,02]" or "[7,10-12]". "[1,3]" happens to mean what it seems to. */
static bool is_number_list(const char *text)
{
    const char *end = text + 1 + strspn(text + 1, "0123456789,-");

    if (*text != '[' || *end != ']' || !memchr(text, ',', (size_t)(end - text)))
        return false;
    for (; text < end; text++) {
        if (isdigit((unsigned char)text[0]) && isdigit((unsigned char)text[1]))
            return true;
    }
    return false;
}

static bool to_pattern(const struct config_field *field, char *word, size_t size,
                       struct cs_error *error)
{
    const char *bare = cs_text_unquote(word);

    memmove(word, bare, strlen(bare) + 1);
    if (!*word)
        return cs_fail(error, "the pattern is empty");
    for (const char *at = word; *at; at++) {
        if (is_number_range(at) || is_number_list(at))
            return cs_fail(error,
                           "in \"%s\", brackets match one character and not a range of numbers; "
                           "for 01 to 16, give one pattern with 0[1-9] and one with 1[0-6]",
                           word);
    }
    return to_lower_case(field, word, size, error);
}

static bool to_guid(const struct config_field *field, char *word, size_t size,
                    struct cs_error *error)
{
    uint64_t guid;

    (void)field;
    if (!config_parse_guid(word, &guid, error))
        return false;
    snprintf(word, size, FABRIC_GUID, guid);
    return true;
}

static bool to_node_type(const struct config_field *field, char *word, size_t size,
                         struct cs_error *error)
{
    if (strcasecmp(word, "ca") == 0 || strcasecmp(word, "hca") == 0)
        snprintf(word, size, "%s", fabric_type_name(FABRIC_HOST));
    for (enum fabric_node_type type = FABRIC_HOST; type <= FABRIC_ROUTER; type++) {
        if (strcasecmp(word, fabric_type_name(type)) == 0)
            return to_lower_case(field, word, size, error);
    }
    return cs_fail(error, "\"%s\" is not host, switch or router", word);
}

static void print_range(struct config_range range, int digits, char *word, size_t size)
{
    if (range.least == range.most)
        snprintf(word, size, "0x%0*" PRIx64, digits, range.least);
    else
        snprintf(word, size, "0x%0*" PRIx64 "-0x%0*" PRIx64, digits, range.least, digits,
                 range.most);
}

static bool to_id_range(const struct config_field *field, char *word, size_t size,
                        struct cs_error *error)
{
    struct config_range range;

    (void)field;
    if (!config_parse_range(word, &range))
        return cs_fail(error, "\"%s\" is not a service id or a range, such as 0x1000-0x10ff", word);
    print_range(range, 1, word, size);
    return true;
}

static bool to_guid_range(const struct config_field *field, char *word, size_t size,
                          struct cs_error *error)
{
    char first[CONFIG_TEXT_SIZE];
    const char *dash = strchr(word, '-');
    struct config_range range;

    if (!dash)
        return to_guid(field, word, size, error);
    snprintf(first, sizeof(first), "%.*s", (int)(dash - word), word);

    bool has_two_ends = *first && dash[1] && !strchr(dash + 1, '-');
    bool starts_at_0 = cs_parse_number(first, &range.least) && !range.least;
    if (has_two_ends && ((!starts_at_0 && !config_parse_guid(first, &range.least, error)) ||
                         !config_parse_guid(dash + 1, &range.most, error)))
        return false;
    if (!has_two_ends || range.least > range.most)
        return cs_fail(error, "\"%s\" is not a range of GUIDs, such as 0x1000-0x10ff", word);
    print_range(range, GUID_DIGITS, word, size);
    return true;
}

static bool to_pkey_range(const struct config_field *field, char *word, size_t size,
                          struct cs_error *error)
{
    struct config_range range;

    (void)field;
    if (!config_parse_range(word, &range) || range.most > UINT16_MAX ||
        (range.least ^ range.most) & FABRIC_PKEY_FULL)
        return cs_fail(error, "\"%s\" is not a P_Key or a range, such as 0x0010-0x001f", word);
    range.least &= FABRIC_PKEY_BASE;
    range.most &= FABRIC_PKEY_BASE;
    print_range(range, PKEY_DIGITS, word, size);
    return true;
}

static bool to_number_range(const struct config_field *field, char *word, size_t size,
                            struct cs_error *error)
{
    struct config_range range;

    if (!config_parse_range(word, &range) || range.most > field->setting.range.most)
        return cs_fail(error, "\"%s\" is not a number from 0 to %" PRIu64 ", or a range of them",
                       word, field->setting.range.most);
    if (range.least == range.most)
        snprintf(word, size, "%" PRIu64, range.least);
    else
        snprintf(word, size, "%" PRIu64 "-%" PRIu64, range.least, range.most);
    return true;
}

static bool to_option(const struct config_field *field, char *word, size_t size,
                      struct cs_error *error)
{
    uint64_t value;

    (void)size;
    if (!config_parse_value(field->option_kind, field->setting.range, word, &value, error))
        return false;
    config_print_value(field->option_kind, &value, word);
    return true;
}

static bool to_mgid(const struct config_field *field, char *word, size_t size,
                    struct cs_error *error)
{
    struct config_mgid_prefix prefix;

    (void)field;
    if (!config_parse_mgid_prefix(word, &prefix) || prefix.length != MGID_BITS)
        return cs_fail(error, "\"%s\" is not an MGID, such as ff12:401b:ffff::1", word);
    inet_ntop(AF_INET6, prefix.bytes, word, (socklen_t)size);
    return true;
}

static bool to_mgid_prefix(const struct config_field *field, char *word, size_t size,
                           struct cs_error *error)
{
    struct config_mgid_prefix prefix;
    char address[INET6_ADDRSTRLEN];

    (void)field;
    if (!config_parse_mgid_prefix(word, &prefix))
        return cs_fail(error, "\"%s\" is not an MGID or a prefix, such as ff12:601b::/32", word);
    snprintf(word, size, "%s/%u", inet_ntop(AF_INET6, prefix.bytes, address, sizeof(address)),
             prefix.length);
    return true;
}

#define AT(field) offsetof(struct config_item, field)
#define VALUE(name, kind, field, initial, least, most)                   \
    {                                                                    \
        .setting = { "", name, kind, AT(field), initial, {least, most} } \
    }
#define WORDS(name, field, most)               \
    {                                          \
        "", name, CONFIG_NAMES, AT(field), "", \
        {                                      \
            0, most                            \
        }                                      \
    }
#define LIST(name, field, rewrite, how)                                          \
    {                                                                            \
        .setting = WORDS(name, field, 0), .normalise = (rewrite), .shape = (how) \
    }
#define RANGES(name, field, rewrite, how)                                         \
    {                                                                             \
        .setting = WORDS(name, field, 0), .normalise = (rewrite), .shape = (how), \
        .has_ranges = true                                                        \
    }
#define PKEYS(name, field, how)                                                       \
    {                                                                                 \
        .setting = WORDS(name, field, 0), .normalise = to_pkey_range, .shape = (how), \
        .has_ranges = true, .has_pkeys = true                                         \
    }
#define NUMBERS(name, field, most)                                                            \
    {                                                                                         \
        .setting = WORDS(name, field, most), .normalise = to_number_range, .has_ranges = true \
    }
#define OPTION(name, kind, field, most)                                                      \
    {                                                                                        \
        .setting = WORDS(name, field, most), .normalise = to_option, .shape = CONFIG_OPTION, \
        .option_kind = (kind)                                                                \
    }
#define NAME VALUE("Name", CONFIG_LABEL, name, NULL, 0, 0)

static const struct config_field group_fields[] = {
    NAME,
    LIST("Guid", group.guids, to_guid, CONFIG_SET),
    LIST("Description", group.descriptions, to_pattern, CONFIG_LINES),
    LIST("NodeType", group.types, to_node_type, CONFIG_SET),
    LIST("Include", group.included, to_lower_case, CONFIG_SET),
    RANGES("PortGuid", group.port_guids, to_guid_range, CONFIG_SET),
    LIST("SystemGuid", group.system_guids, to_guid, CONFIG_SET),
    NUMBERS("PortNumber", group.port_numbers, UINT8_MAX),
    LIST("Except", group.excepted, to_lower_case, CONFIG_SET),
};

static const struct config_field partition_fields[] = {
    NAME,
    VALUE("PKey", CONFIG_PKEY, partition.pkey, NULL, 0, 0),
    LIST("Full", partition.full, to_lower_case, CONFIG_SET),
    LIST("Limited", partition.limited, to_lower_case, CONFIG_SET),
    LIST("IndexZero", partition.index_zero, to_lower_case, CONFIG_SET),
    VALUE("Enforce", CONFIG_FLAG, partition.enforce, "true", 0, 0),
    VALUE("IPoIB", CONFIG_FLAG, partition.ipoib, "true", 0, 0),
    VALUE("Mtu", CONFIG_MTU, partition.mtu, "2048", 0, 0),
    VALUE("Rate", CONFIG_RATE, partition.rate, "10Gb/s", 0, 0),
    VALUE("QKey", CONFIG_HEX, partition.qkey, "0xb1b", 0, UINT32_MAX),
    LIST("Both", partition.both, to_lower_case, CONFIG_SET),
    VALUE("SL", CONFIG_NUMBER, partition.sl, "0", 0, CONFIG_SLS - 1),
};

static const struct config_field class_fields[] = {
    NAME,
    VALUE("SL", CONFIG_NUMBER, class.sl, NULL, 0, CONFIG_SLS - 1),
    VALUE("Share", CONFIG_SHARE, class.share, "rest", 0, 0),
    LIST("Partition", class.partitions, to_lower_case, CONFIG_SET),
    RANGES("ServiceId", class.service_ids, to_id_range, CONFIG_SET),
    LIST("Mgid", class.mgids, to_mgid_prefix, CONFIG_SET),
    NUMBERS("OtherSLs", class.other_sls, CONFIG_SLS - 1),
};

static const struct config_field rule_fields[] = {
    NAME,
    LIST("From", rule.from, to_lower_case, CONFIG_SET),
    LIST("To", rule.to, to_lower_case, CONFIG_SET),
    RANGES("ServiceId", rule.service_ids, to_id_range, CONFIG_SET),
    PKEYS("PKey", rule.pkeys, CONFIG_SET),
    NUMBERS("QosClass", rule.qos_classes, MOST_QOS_CLASS),
    OPTION("SL", CONFIG_NUMBER, rule.sl, CONFIG_SLS - 1),
    PKEYS("UsePKey", rule.used_pkeys, CONFIG_SEQUENCE),
    OPTION("MaxMtu", CONFIG_MTU, rule.max_mtu, 0),
    OPTION("MaxRate", CONFIG_RATE, rule.max_rate, 0),
    OPTION("PacketLife", CONFIG_TIMER, rule.lifetime, LONGEST_PACKET_LIFE),
};

static const struct config_field multicast_fields[] = {
    NAME,
    VALUE("PKey", CONFIG_PKEY, multicast.pkey, "0x7fff", 0, 0),
    LIST("Mgid", multicast.mgids, to_mgid, CONFIG_SET),
    VALUE("Mtu", CONFIG_MTU, multicast.mtu, "2048", 0, 0),
    VALUE("Rate", CONFIG_RATE, multicast.rate, "10Gb/s", 0, 0),
    VALUE("QKey", CONFIG_HEX, multicast.qkey, "0xb1b", 0, UINT32_MAX),
    OPTION("SL", CONFIG_NUMBER, multicast.given_sl, CONFIG_SLS - 1),
    VALUE("TClass", CONFIG_NUMBER, multicast.traffic_class, "0", 0, UINT8_MAX),
    VALUE("FlowLabel", CONFIG_NUMBER, multicast.flow_label, "0", 0, MOST_FLOW_LABEL),
};

const struct config_item_form config_item_forms[] = {
    [CONFIG_GROUP] = {"Groups", "Group", group_fields, CS_COUNT(group_fields), CONFIG_MOST_GROUPS},
    [CONFIG_PARTITION] = {"Partitions", "Partition", partition_fields, CS_COUNT(partition_fields),
                          CONFIG_MOST_PARTITIONS},
    [CONFIG_CLASS] = {"QoS", "Class", class_fields, CS_COUNT(class_fields), CONFIG_SLS},
    [CONFIG_PATH_RULE] = {"PathRules", "Rule", rule_fields, CS_COUNT(rule_fields),
                          CONFIG_MOST_PATH_RULES},
    [CONFIG_MULTICAST_GROUP] = {"MulticastGroups", "MulticastGroup", multicast_fields,
                                CS_COUNT(multicast_fields), CONFIG_MOST_MULTICAST_GROUPS},
};

struct config_item config_blank_item(enum config_item_kind kind)
{
    const struct config_item_form *form = &config_item_forms[kind];
    struct config_item item;
    struct cs_error error;

    memset(&item, 0, sizeof(item));
    for (size_t i = 0; i < form->field_count; i++) {
        const struct config_setting *setting = &form->fields[i].setting;

        if (setting->default_value && setting->kind != CONFIG_NAMES &&
            !config_parse_value(setting->kind, setting->range, setting->default_value,
                                (char *)&item + setting->offset, &error))
            abort();
    }
    return item;
}
