/* What the device groups and applications of opafm.xml select. */
#include "import/opafm/opafm.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/names.h"

#include <endian.h>
#include <string.h>

/* The selections that a built-in group stands for. */
static const struct selector {
    const char *element;
    const char *value;
    const char *group;
    const char *remark; /* NULL if it is just the same */
} selectors[] = {
    {"NodeType", "FI", "hosts", NULL},
    {"NodeType", "SW", "switches", NULL},
    {"Select", "All", "all", NULL},
    {"Select", "Self", POLICY_SM_GROUP, NULL},
    {"Select", "SWE0", "switches", "it takes every switch, with an enhanced port 0 or not"},
};

static bool put_selector(const struct opafm *opafm, const xmlNode *node, struct import_item *group)
{
    for (const struct selector *selector = selectors; selector < selectors + CS_COUNT(selectors);
         selector++) {
        if (!opafm_is(node, selector->element) ||
            strcasecmp(opafm_text(node).text, selector->value) != 0)
            continue;
        if (selector->remark)
            opafm_note(opafm, IMPORT_CHANGED, node, selector->remark);
        return import_put(group, "Include", "%s", selector->group);
    }
    return false;
}

/* The text may end with a range of ports, as in "node1:[1-2]". */
static void put_description(const struct opafm *opafm, const xmlNode *node,
                            struct import_item *group, const char *name)
{
    struct opafm_text text = opafm_text(node);
    char *ports = strstr(text.text, ":[");
    struct import_item some = {.kind = POLICY_GROUP};

    if (ports) {
        *ports = '\0';
        ports += strlen(":[");
        ports[strcspn(ports, "]")] = '\0';
    }
    if ((ports && !import_put(&some, "PortNumber", "%s", ports)) ||
        !import_put_wildcards(ports ? &some : group, text.text))
        opafm_note(opafm, IMPORT_DROPPED, node,
                   "it is too long, or has ranges that fm cannot follow");
    else if (ports)
        import_put(group, "Include", "%s", import_add(opafm->draft, &some, name));
    import_item_release(&some);
}

/* NULL if the element holds no GUID. */
static const char *field_for_guid(const xmlNode *node)
{
    if (opafm_is(node, "PortGUID"))
        return "PortGuid";
    if (opafm_is(node, "NodeGUID"))
        return "Guid";
    return opafm_is(node, "SystemImageGUID") ? "SystemGuid" : NULL;
}

static bool put_devices(struct opafm *opafm, const xmlNode *node, struct import_item *group,
                        const char *name)
{
    const char *field = field_for_guid(node);
    uint64_t guid;

    if (field)
        return (import_parse_guid(opafm_text(node).text, &guid) &&
                import_put(group, field, FABRIC_GUID, guid)) ||
               opafm_refuse(opafm, node, "a GUID");
    if (opafm_is(node, "IncludeGroup")) {
        const char *included = opafm_carry_group(opafm, node);

        return included && import_put(group, "Include", "%s", included);
    }
    if (opafm_is(node, "NodeDesc"))
        put_description(opafm, node, group, name);
    else if (!opafm_is(node, "Name") && !put_selector(opafm, node, group))
        opafm_note(opafm, IMPORT_TO_DO, node,
                   "fm cannot select ports so; name them by GUID or description");
    return true;
}

const char *opafm_carry_group(struct opafm *opafm, const xmlNode *reference)
{
    struct opafm_item *item = opafm_find(opafm, OPAFM_DEVICE_GROUP, reference);
    struct import_item group = {.kind = POLICY_GROUP};
    bool good = true;

    if (!item || item->group)
        return item ? item->group : NULL;
    if (item->open) {
        opafm_refuse(opafm, reference, "possible here, since the group would include itself");
        return NULL;
    }
    item->open = true;
    OPAFM_EACH_CHILD(child, item->node)
        good = good && put_devices(opafm, child, &group, item->name.text);
    if (good)
        item->group = import_add(opafm->draft, &group, item->name.text);
    import_item_release(&group);
    return item->group;
}

static bool parse_two(char *text, const char *separator, uint64_t numbers[2])
{
    return import_parse_number(import_cut(&text, separator), &numbers[0]) && text &&
           import_parse_number(cs_text_trim(text), &numbers[1]);
}

bool opafm_parse_mgid(char *text, struct import_mgid *mgid)
{
    uint64_t halves[2];

    if (!parse_two(text, ":", halves))
        return false;
    halves[0] = htobe64(halves[0]);
    halves[1] = htobe64(halves[1]);
    memcpy(mgid->bytes, halves, sizeof(halves));
    return true;
}

/* An MGID alone counts as a range. */
static bool parse_mgids(const xmlNode *node, struct import_mgid two[2])
{
    struct opafm_text text = opafm_text(node);
    char *second = text.text;

    if (!opafm_parse_mgid(import_cut(&second, "-*"), &two[0]))
        return false;
    two[1] = two[0];
    return opafm_is(node, "MGID") ? !second : second && opafm_parse_mgid(second, &two[1]);
}

static bool selects(const xmlNode *node, const struct import_mgid *mgid)
{
    struct import_mgid two[2];

    if (!parse_mgids(node, two))
        return false;
    if (!opafm_is(node, "MGIDMasked"))
        return memcmp(&two[0], mgid, sizeof(*mgid)) <= 0 &&
               memcmp(mgid, &two[1], sizeof(*mgid)) <= 0;
    for (size_t i = 0; i < IMPORT_MGID_SIZE; i++) {
        if ((mgid->bytes[i] ^ two[0].bytes[i]) & two[1].bytes[i])
            return false;
    }
    return true;
}

bool opafm_names_mgid(const struct opafm_traffic *traffic, const struct import_mgid *mgid)
{
    for (size_t i = 0; i < traffic->mgid_count; i++) {
        if (selects(traffic->mgids[i], mgid))
            return true;
    }
    return false;
}

static bool put_services(const struct opafm *opafm, const xmlNode *node, struct import_item *rule)
{
    struct opafm_text text = opafm_text(node);
    bool is_one = opafm_is(node, "ServiceID");
    uint64_t ids[2];

    if (is_one ? !import_parse_number(text.text, &ids[0]) : !parse_two(text.text, "-*", ids))
        return opafm_refuse(opafm, node, "a service id, a range, or a value and a mask");
    if (is_one)
        ids[1] = ids[0];
    if (opafm_is(node, "ServiceIDMasked")) {
        uint64_t free_bits = ~ids[1];

        if (free_bits & (free_bits + 1)) {
            opafm_note(opafm, IMPORT_DROPPED, node, "fm has ranges of ids, and this mask is none");
            return true;
        }
        ids[0] &= ~free_bits;
        ids[1] = ids[0] | free_bits;
    }
    return import_put(rule, "ServiceId", "%" PRIu64 "-%" PRIu64, ids[0], ids[1]) ||
           opafm_refuse(opafm, node, "a rising range");
}

static bool put_traffic(struct opafm *opafm, const xmlNode *node, struct opafm_traffic *traffic)
{
    struct import_mgid two[2];

    if (opafm_is(node, "IncludeApplication"))
        return opafm_add_traffic(opafm, node, traffic);
    if (opafm_is(node, "ServiceID") || opafm_is(node, "ServiceIDRange") ||
        opafm_is(node, "ServiceIDMasked"))
        return put_services(opafm, node, &traffic->rule);
    if (opafm_is(node, "MGID") || opafm_is(node, "MGIDRange") || opafm_is(node, "MGIDMasked")) {
        *CS_APPEND(traffic->mgids, traffic->mgid_count, traffic->mgid_capacity) = node;
        return parse_mgids(node, two) ||
               opafm_refuse(opafm, node, "written as 0xff12401b80010000:0x1 is");
    }
    if (opafm_is(node, "Select")) {
        traffic->other_services |= strcasecmp(opafm_text(node).text, "UnmatchedServiceID") == 0;
        traffic->other_groups |= strcasecmp(opafm_text(node).text, "UnmatchedMGID") == 0;
    } else if (!opafm_is(node, "Name")) {
        opafm_note(opafm, IMPORT_DROPPED, node, "it does not belong there");
    }
    return true;
}

bool opafm_add_traffic(struct opafm *opafm, const xmlNode *reference, struct opafm_traffic *traffic)
{
    const struct opafm_item *item = opafm_find(opafm, OPAFM_APPLICATION, reference);

    if (!item)
        return false;

    bool *followed = &traffic->followed[item - opafm->lists[OPAFM_APPLICATION].items];
    if (*followed)
        return true;
    *followed = true;
    OPAFM_EACH_CHILD(child, item->node) {
        if (!put_traffic(opafm, child, traffic))
            return false;
    }
    return true;
}
