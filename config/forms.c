/* The elements of <Group>, <Partition> and <Class>. etc/fm.xsd mirrors these tables. */
#include "config/rules.h"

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
};

bool config_parse_id_range(const char *text, struct config_id_range *range)
{
    char first[CONFIG_TEXT_SIZE];
    size_t length = strcspn(text, "-");

    snprintf(first, sizeof(first), "%.*s", (int)length, text);
    return cs_parse_number(first, &range->first) &&
           cs_parse_number(text[length] ? text + length + 1 : first, &range->last) &&
           range->first <= range->last;
}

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

static bool to_lower_case(char *word, size_t size, struct cs_error *error)
{
    (void)size, (void)error;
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

static bool to_pattern(char *word, size_t size, struct cs_error *error)
{
    for (const char *at = word; *at; at++) {
        if (is_number_range(at))
            return cs_fail(error,
                           "in \"%s\", brackets match one character and not a range of numbers; "
                           "for 01 to 16, give one pattern with 0[1-9] and one with 1[0-6]",
                           word);
    }
    return to_lower_case(word, size, error);
}

static bool to_guid(char *word, size_t size, struct cs_error *error)
{
    uint64_t guid;

    if ((!cs_parse_guid(word, &guid) && !cs_parse_number(word, &guid)) || !guid)
        return cs_fail(error, "\"%s\" is not a GUID, such as 0x0002c90300a1b2c3", word);
    snprintf(word, size, FABRIC_GUID, guid);
    return true;
}

static bool to_node_type(char *word, size_t size, struct cs_error *error)
{
    if (strcasecmp(word, "ca") == 0 || strcasecmp(word, "hca") == 0)
        snprintf(word, size, "%s", fabric_type_name(FABRIC_HOST));
    for (enum fabric_node_type type = FABRIC_HOST; type <= FABRIC_ROUTER; type++) {
        if (strcasecmp(word, fabric_type_name(type)) == 0)
            return to_lower_case(word, size, error);
    }
    return cs_fail(error, "\"%s\" is not host, switch or router", word);
}

static bool to_id_range(char *word, size_t size, struct cs_error *error)
{
    struct config_id_range range;

    if (!config_parse_id_range(word, &range))
        return cs_fail(error, "\"%s\" is not a service id or a range, such as 0x1000-0x10ff", word);
    if (range.first == range.last)
        snprintf(word, size, "0x%" PRIx64, range.first);
    else
        snprintf(word, size, "0x%" PRIx64 "-0x%" PRIx64, range.first, range.last);
    return true;
}

static bool to_mgid_prefix(char *word, size_t size, struct cs_error *error)
{
    struct config_mgid_prefix prefix;
    char address[INET6_ADDRSTRLEN];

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
#define LIST(name, field, rewrite, whole)                            \
    {                                                                \
        {"", name, CONFIG_NAMES, AT(field), "", {0}}, rewrite, whole \
    }
#define NAME VALUE("Name", CONFIG_LABEL, name, NULL, 0, 0)

static const struct config_field group_fields[] = {
    NAME,
    LIST("Guid", group.guids, to_guid, false),
    LIST("Description", group.descriptions, to_pattern, true),
    LIST("NodeType", group.types, to_node_type, false),
    LIST("Include", group.included, to_lower_case, false),
};

static const struct config_field partition_fields[] = {
    NAME,
    VALUE("PKey", CONFIG_PKEY, partition.pkey, NULL, 0, 0),
    LIST("Full", partition.full, to_lower_case, false),
    LIST("Limited", partition.limited, to_lower_case, false),
    LIST("IndexZero", partition.index_zero, to_lower_case, false),
    VALUE("Enforce", CONFIG_FLAG, partition.enforce, "true", 0, 0),
    VALUE("IPoIB", CONFIG_FLAG, partition.ipoib, "true", 0, 0),
    VALUE("Mtu", CONFIG_MTU, partition.mtu, "2048", 0, 0),
    VALUE("Rate", CONFIG_RATE, partition.rate, "10Gb/s", 0, 0),
    VALUE("QKey", CONFIG_HEX, partition.qkey, "0xb1b", 0, UINT32_MAX),
};

static const struct config_field class_fields[] = {
    NAME,
    VALUE("SL", CONFIG_NUMBER, class.sl, NULL, 0, CONFIG_SLS - 1),
    VALUE("Share", CONFIG_SHARE, class.share, "rest", 0, 0),
    LIST("Partition", class.partitions, to_lower_case, false),
    LIST("ServiceId", class.service_ids, to_id_range, false),
    LIST("Mgid", class.mgids, to_mgid_prefix, false),
};

const struct config_item_form config_item_forms[] = {
    [CONFIG_GROUP] = {"Groups", "Group", group_fields, CS_COUNT(group_fields), CONFIG_MOST_GROUPS},
    [CONFIG_PARTITION] = {"Partitions", "Partition", partition_fields, CS_COUNT(partition_fields),
                          CONFIG_MOST_PARTITIONS},
    [CONFIG_CLASS] = {"QoS", "Class", class_fields, CS_COUNT(class_fields), CONFIG_SLS},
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
