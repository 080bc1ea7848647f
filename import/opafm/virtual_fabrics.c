/* From the virtual fabrics of opafm.xml that are enabled to partitions, classes and path rules. */
#include "cs/alloc.h"
#include "cs/text.h"
#include "import/opafm/opafm.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Each number is POLICY_UNSET while it is not known. */
struct opafm_fabric {
    const xmlNode *node;
    const char *name;
    uint64_t pkey;
    struct import_words full; /* names of groups */
    struct import_words limited;
    struct opafm_traffic traffic;
    struct import_item limits; /* as a rule has them */

    const xmlNode *qos; /* what holds its QoS settings, which others may share; NULL for none */
    uint64_t sl;
    uint64_t multicast_sl;
    uint64_t share;
};

struct opafm_fabrics {
    struct opafm_fabric *items;
    size_t count;
};

#define OPAFM_EACH_FABRIC(fabric, fabrics)                  \
    for (struct opafm_fabric * (fabric) = (fabrics)->items; \
         (fabric) < (fabrics)->items + (fabrics)->count; (fabric)++)

#define QOS_SETTINGS                                                                     \
    " BaseSL MulticastSL Bandwidth HighPriority FlowControlDisable PreemptRank HoqLife " \
    "PktLifeTimeMult RespSL "
#define FABRIC_SETTINGS " Name Enable Standby PKey Security QOS QOSGroup "

/* Leaves 'number' as it is if the child is not there. A unit after the number is ignored. */
static bool read_number(const struct opafm *opafm, const xmlNode *parent, const char *name,
                        uint64_t most, uint64_t *number)
{
    const xmlNode *node = opafm_child(parent, name);
    struct opafm_text text = opafm_text(node);

    text.text[strcspn(text.text, "%gG")] = '\0';
    if (!node || (import_parse_number(cs_text_trim(text.text), number) && *number <= most))
        return true;
    return opafm_refuse(opafm, node, "a value that it can have");
}

static bool read_qos(struct opafm *opafm, struct opafm_fabric *fabric)
{
    const xmlNode *reference = opafm_child(fabric->node, "QOSGroup");
    const struct opafm_item *group =
        reference ? opafm_find(opafm, OPAFM_QOS_GROUP, reference) : NULL;

    if (reference && !group)
        return false;
    fabric->qos = opafm_is_on(fabric->node, "QOS", false) ? fabric->node : NULL;
    if (group)
        fabric->qos = group->node;
    OPAFM_EACH_CHILD(child, fabric->qos) {
        const char *usual = opafm_is(child, "PktLifeTimeMult") ? "1" : "0";

        if (strcmp(opafm_text(child).text, usual) == 0)
            continue;
        if (opafm_is(child, "HighPriority"))
            opafm_note(opafm, IMPORT_CHANGED, child,
                       "fm has no priorities, so its class gets a part of the share that is left");
        else if (opafm_is_among(" FlowControlDisable PreemptRank HoqLife PktLifeTimeMult RespSL ",
                                (const char *)child->name))
            opafm_note(opafm, IMPORT_DROPPED, child, "a class has only an SL and a share");
    }
    return read_number(opafm, fabric->qos, "BaseSL", POLICY_SLS - 1, &fabric->sl) &&
           read_number(opafm, fabric->qos, "MulticastSL", POLICY_SLS - 1, &fabric->multicast_sl) &&
           (opafm_is_on(fabric->qos, "HighPriority", false) ||
            read_number(opafm, fabric->qos, "Bandwidth", POLICY_WHOLE_SHARE, &fabric->share));
}

/* The rule for the management key is fm's own, and is that of the file as it is shipped. */
static void note_management(const struct opafm *opafm, const xmlNode *node)
{
    struct opafm_text name = opafm_text(node);

    if ((opafm_is(node, "Application") && !opafm_is_among(" SA PA PM ", name.text)) ||
        (opafm_is(node, "Member") &&
         !opafm_is_among(" HFIDirectConnect AllMgmtAllowed AllSWE0s Self ", name.text)))
        opafm_note(opafm, IMPORT_DROPPED, node,
                   "the P_Key 0x7fff serves management alone, and its full members are the "
                   "switches and the ports that they allow to manage");
}

static bool read_child(struct opafm *opafm, struct opafm_fabric *fabric, const xmlNode *node)
{
    bool is_limited = opafm_is(node, "LimitedMember");
    const char *name = (const char *)node->name;

    if (opafm_is(node, "Member") || is_limited) {
        const char *group = opafm_carry_group(opafm, node);

        if (group)
            import_add_word(is_limited && opafm_is_on(fabric->node, "Security", false)
                                ? &fabric->limited
                                : &fabric->full,
                            group);
        return group != NULL;
    }
    if (opafm_is(node, "Application"))
        return opafm_add_traffic(opafm, node, &fabric->traffic);
    if (opafm_is(node, "MaxMTU") || opafm_is(node, "MaxRate")) {
        const char *field = opafm_is(node, "MaxMTU") ? "MaxMtu" : "MaxRate";

        if (strcasecmp(opafm_text(node).text, "Unlimited") != 0 &&
            (*import_item_words(&fabric->limits, field) ||
             !import_put(&fabric->limits, field, "%s", opafm_text(node).text)))
            opafm_note(opafm, IMPORT_DROPPED, node, "fm has no such limit");
    } else if (!opafm_is_among(FABRIC_SETTINGS, name) && !opafm_is_among(QOS_SETTINGS, name)) {
        opafm_note(opafm, IMPORT_DROPPED, node, "fm has no such setting");
    }
    return true;
}

static bool read_fabric(struct opafm *opafm, const struct opafm_item *item,
                        struct opafm_fabric *fabric)
{
    *fabric = (struct opafm_fabric){.node = item->node,
                                    .name = item->name.text,
                                    .pkey = 0,
                                    .traffic.rule.kind = POLICY_PATH_RULE,
                                    .limits.kind = POLICY_PATH_RULE,
                                    .sl = POLICY_UNSET,
                                    .multicast_sl = POLICY_UNSET,
                                    .share = POLICY_UNSET};
    if (!read_number(opafm, item->node, "PKey", UINT16_MAX, &fabric->pkey) ||
        !read_qos(opafm, fabric))
        return false;
    fabric->pkey = fabric->pkey & FABRIC_PKEY_BASE ? fabric->pkey & FABRIC_PKEY_BASE : POLICY_UNSET;
    OPAFM_EACH_CHILD(child, item->node) {
        if (fabric->pkey == FABRIC_PKEY_DEFAULT)
            note_management(opafm, child);
        else if (!read_child(opafm, fabric, child))
            return false;
    }
    return true;
}

static bool is_pkey_taken(const struct opafm_fabrics *fabrics, uint64_t pkey)
{
    OPAFM_EACH_FABRIC(fabric, fabrics) {
        if (fabric->pkey == pkey)
            return true;
    }
    return false;
}

static void note_choice(const struct opafm *opafm, const struct opafm_fabric *fabric,
                        const char *what, uint64_t value)
{
    import_note(
        opafm->draft, IMPORT_CHANGED, opafm_place(opafm, fabric->node), fabric->name,
        "the file leaves its %s open, and it gets %u; compare that with opasaquery -o vfinfo", what,
        (unsigned)value);
}

/* As opa-fm does: in the file's order, each gets the lowest that is free. */
static void choose_pkeys(const struct opafm *opafm, const struct opafm_fabrics *fabrics)
{
    uint64_t next = 1;

    OPAFM_EACH_FABRIC(fabric, fabrics) {
        if (fabric->pkey != POLICY_UNSET)
            continue;
        while (is_pkey_taken(fabrics, next))
            next++;
        fabric->pkey = next;
        note_choice(opafm, fabric, "P_Key", next);
    }
}

/* Likewise. All without QoS share one SL. */
static bool choose_sls(const struct opafm *opafm, const struct opafm_fabrics *fabrics)
{
    unsigned taken = 0;

    OPAFM_EACH_FABRIC(fabric, fabrics) {
        taken |= fabric->sl == POLICY_UNSET ? 0 : 1U << fabric->sl;
        taken |= fabric->multicast_sl == POLICY_UNSET ? 0 : 1U << fabric->multicast_sl;
    }
    OPAFM_EACH_FABRIC(fabric, fabrics) {
        for (const struct opafm_fabric *other = fabrics->items; other < fabric; other++) {
            if (other->qos == fabric->qos)
                fabric->sl = other->sl;
        }
        if (fabric->sl == POLICY_UNSET) {
            fabric->sl = (uint64_t)__builtin_ctz(~taken);
            taken |= 1U << fabric->sl;
            if (fabric->qos)
                note_choice(opafm, fabric, "SL", fabric->sl);
        }
        if (fabric->sl >= POLICY_SLS)
            return import_refuse(opafm->error, opafm_place(opafm, fabric->node),
                                 "no SL is left for this virtual fabric");
        if (fabric->multicast_sl == POLICY_UNSET)
            fabric->multicast_sl = fabric->sl;
    }
    return true;
}

/* Every fabric then has a P_Key and SLs. Release them also on failure. */
static bool read_fabrics(struct opafm *opafm, struct opafm_fabrics *fabrics)
{
    const struct opafm_items *list = &opafm->lists[OPAFM_VIRTUAL_FABRIC];

    *fabrics = (struct opafm_fabrics){cs_alloc(list->count + 1, sizeof(*fabrics->items)), 0};
    for (size_t i = 0; i < list->count; i++) {
        struct opafm_item *item = &list->items[i];

        if (!opafm_is_on(item->node, "Enable", false))
            continue;
        item->used = true;
        if (opafm_is_on(item->node, "Standby", false))
            opafm_note(opafm, IMPORT_DROPPED, item->node,
                       "it is on standby; add its partition and reload when it is wanted");
        else if (!read_fabric(opafm, item, &fabrics->items[fabrics->count++]))
            return false;
    }
    choose_pkeys(opafm, fabrics);
    return choose_sls(opafm, fabrics);
}

static void fabrics_release(struct opafm_fabrics *fabrics)
{
    OPAFM_EACH_FABRIC(fabric, fabrics) {
        free(fabric->full.text);
        free(fabric->limited.text);
        free((void *)fabric->traffic.mgids);
        import_item_release(&fabric->traffic.rule);
        import_item_release(&fabric->limits);
    }
    free(fabrics->items);
}

/* The <MulticastGroup>s of opafm.xml. Of the groups that IP uses, only the broadcast group must be
 * there from the start, so one without MGIDs stands for that. */

enum {
    USUAL_MTU = 2048,
    USUAL_GBPS = 25,
    MBPS_IN_GBPS = 1000,
    MULTICAST_BYTE = 0xff,
};

struct creator {
    struct opafm *opafm;
    const struct opafm_fabrics *fabrics;
    struct import_multicast *multicast;
    const xmlNode *node;
    struct import_group_params params; /* with P_Key 0 for any */
};

static bool takes(const struct creator *creator, const struct opafm_fabric *fabric,
                  const struct import_mgid *mgid)
{
    const xmlNode *named = opafm_child(creator->node, "VirtualFabric");

    if ((creator->params.pkey && creator->params.pkey != fabric->pkey) ||
        fabric->pkey == FABRIC_PKEY_DEFAULT ||
        (named && strcasecmp(opafm_text(named).text, fabric->name) != 0))
        return false;
    if (opafm_names_mgid(&fabric->traffic, mgid))
        return true;
    if (!fabric->traffic.other_groups)
        return false;
    OPAFM_EACH_FABRIC(other, creator->fabrics) {
        if (opafm_names_mgid(&other->traffic, mgid))
            return false;
    }
    return true;
}

/* NULL stands for each fabric's broadcast group. Returns whether any fabric takes it. */
static bool create(const struct creator *creator, const struct import_mgid *listed)
{
    bool created = false;

    OPAFM_EACH_FABRIC(fabric, creator->fabrics) {
        struct import_mgid broadcast = import_broadcast_mgid(fabric->pkey);
        const struct import_mgid *mgid = listed ? listed : &broadcast;
        struct import_group_params params = creator->params;
        bool is_anothers = policy_is_ipoib_mgid(mgid->bytes) &&
                           memcmp(mgid->bytes + IMPORT_MGID_PKEY_AT,
                                  broadcast.bytes + IMPORT_MGID_PKEY_AT, 2) != 0;

        if (is_anothers || !takes(creator, fabric, mgid))
            continue;
        params.pkey = fabric->pkey;
        params.sl = fabric->multicast_sl;
        import_add_multicast(creator->multicast, mgid, &params);
        created = true;
    }
    return created;
}

static bool read_params(struct creator *creator)
{
    const struct opafm *opafm = creator->opafm;
    const xmlNode *node = creator->node;
    struct import_group_params *params = &creator->params;
    struct import_item trial = {.kind = POLICY_MULTICAST_GROUP};
    uint64_t gbps = USUAL_GBPS;

    *params = (struct import_group_params){.mtu = USUAL_MTU};
    if (!read_number(opafm, node, "PKey", UINT16_MAX, &params->pkey) ||
        !read_number(opafm, node, "MTU", UINT16_MAX, &params->mtu) ||
        !read_number(opafm, node, "Rate", UINT16_MAX, &gbps) ||
        !read_number(opafm, node, "QKey", UINT32_MAX, &params->qkey) ||
        !read_number(opafm, node, "TClass", UINT8_MAX, &params->traffic_class) ||
        !read_number(opafm, node, "FlowLabel", POLICY_MOST_FLOW_LABEL, &params->flow_label))
        return false;
    if (!import_put(&trial, "Rate", "%u", (unsigned)gbps)) {
        opafm_note(opafm, IMPORT_CHANGED, opafm_child(node, "Rate"),
                   "fm has no such rate, and takes 25g");
        gbps = USUAL_GBPS;
    }
    params->pkey &= FABRIC_PKEY_BASE;
    params->rate = gbps * MBPS_IN_GBPS;

    bool good = import_put(&trial, "Mtu", "%u", (unsigned)params->mtu) ||
                opafm_refuse(opafm, opafm_child(node, "MTU"), "an MTU");
    import_item_release(&trial);
    return good;
}

static bool read_group(struct creator *creator)
{
    if (!read_params(creator))
        return false;
    if (!opafm_child(creator->node, "MGID") && !create(creator, NULL))
        opafm_note(creator->opafm, IMPORT_DROPPED, creator->node,
                   "no virtual fabric carries IP for it");
    OPAFM_EACH_CHILD(child, creator->node) {
        struct opafm_text text = opafm_text(child);
        struct import_mgid mgid;

        if (opafm_is(child, "MGIDRange") || opafm_is(child, "MGIDMasked"))
            opafm_note(creator->opafm, IMPORT_DROPPED, child,
                       "fm creates only the groups that are listed one by one");
        if (!opafm_is(child, "MGID"))
            continue;
        if (!opafm_parse_mgid(text.text, &mgid) || mgid.bytes[0] != MULTICAST_BYTE)
            return opafm_refuse(creator->opafm, child, "an MGID, such as 0xff12401b80010000:0x1");
        if (!create(creator, &mgid))
            opafm_note(creator->opafm, IMPORT_DROPPED, child, "no virtual fabric takes this group");
    }
    return true;
}

/* One that names its fabric, key or MGIDs counts for more than one for all. */
static bool is_specific(const xmlNode *node)
{
    return opafm_child(node, "MGID") || opafm_child(node, "PKey") ||
           opafm_child(node, "VirtualFabric");
}

static bool read_groups(struct creator *creator, bool specific)
{
    const struct opafm_items *list = &creator->opafm->lists[OPAFM_MULTICAST_GROUP];

    for (size_t i = 0; i < list->count; i++) {
        creator->node = list->items[i].node;
        if (is_specific(creator->node) == specific && opafm_is_on(creator->node, "Create", true) &&
            !read_group(creator))
            return false;
    }
    return true;
}

/* Of those with the fabric's P_Key, the one that takes paths which name no service. */
static const struct opafm_fabric *main_fabric(const struct opafm_fabrics *fabrics, uint64_t pkey)
{
    const struct opafm_fabric *best = NULL;

    OPAFM_EACH_FABRIC(fabric, fabrics) {
        if (fabric->pkey == pkey &&
            (!best || (fabric->traffic.other_services && !best->traffic.other_services)))
            best = fabric;
    }
    return best;
}

static bool is_main(const struct opafm_fabrics *fabrics, const struct opafm_fabric *fabric)
{
    return fabric->pkey != FABRIC_PKEY_DEFAULT && main_fabric(fabrics, fabric->pkey) == fabric;
}

static void add_partition(struct opafm *opafm, const struct opafm_fabrics *fabrics,
                          const struct opafm_fabric *first, struct import_multicast *multicast)
{
    struct import_item partition = {.kind = POLICY_PARTITION};
    /* fm keeps the name "default" for the partition of 0x7fff. */
    const char *name = strcasecmp(first->name, "default") == 0 ? "main" : first->name;

    import_put(&partition, "PKey", "%" PRIu64, first->pkey);
    OPAFM_EACH_FABRIC(fabric, fabrics) {
        if (fabric->pkey != first->pkey)
            continue;
        import_put_all(&partition, "Full", &fabric->full);
        import_put_all(&partition, "Limited", &fabric->limited);
    }
    import_put(&partition, "SL", "%" PRIu64, first->sl);
    import_put_broadcast(multicast, &partition, first->pkey, first->sl);
    import_add_static_groups(opafm->draft, multicast, first->pkey, name);
    import_add(opafm->draft, &partition, name);
}

static void add_class(struct opafm *opafm, const struct opafm_fabrics *fabrics, unsigned sl,
                      uint64_t *left)
{
    struct import_item class = {.kind = POLICY_CLASS};
    const struct opafm_fabric *first = NULL;
    const xmlNode *counted = NULL;
    uint64_t share = 0;

    OPAFM_EACH_FABRIC(fabric, fabrics) {
        if (fabric->sl != sl && fabric->multicast_sl != sl)
            continue;
        first = first ? first : fabric;
        if (fabric->sl == sl && fabric->share != POLICY_UNSET && fabric->qos != counted) {
            share += fabric->share;
            counted = fabric->qos;
        }
    }
    if (!first || (!sl && !share))
        return;
    if (share > *left)
        opafm_note(opafm, IMPORT_CHANGED, first->node,
                   "its share is cut, since the shares add up to more than 100%");
    share = CS_MIN(share, *left);
    *left -= share;
    import_put(&class, "SL", "%u", sl);
    if (share)
        import_put(&class, "Share", "%" PRIu64, share);
    if (sl)
        import_add(opafm->draft, &class, first->qos ? first->name : "others");
    else
        import_add_default(opafm->draft, &class);
}

static struct import_item start_rule(const struct opafm_fabric *fabric, bool by_service)
{
    struct import_item rule = import_item_copy(&fabric->limits);

    if (by_service) {
        import_copy_field(&rule, &fabric->traffic.rule, "ServiceId");
        import_put(&rule, "SL", "%" PRIu64, fabric->sl);
    }
    return rule;
}

static bool has_services(const struct opafm_fabric *fabric)
{
    return *import_item_words(&fabric->traffic.rule, "ServiceId") &&
           !fabric->traffic.other_services;
}

/* First for queries that name a P_Key, then for those that leave it to the service. A service may
 * be in several fabrics, and a bare rule keeps one's queries from the later rule of another. */
static void add_rules(struct opafm *opafm, const struct opafm_fabrics *fabrics)
{
    OPAFM_EACH_FABRIC(fabric, fabrics) {
        if (!has_services(fabric) || is_main(fabrics, fabric))
            continue;

        struct import_item rule = start_rule(fabric, true);
        import_put(&rule, "PKey", "%" PRIu64, fabric->pkey);
        import_add(opafm->draft, &rule, fabric->name);
    }
    OPAFM_EACH_FABRIC(fabric, fabrics) {
        bool shields = false;

        OPAFM_EACH_FABRIC(other, fabrics)
            shields |= other != fabric && has_services(other) && has_services(fabric);
        if (!is_main(fabrics, fabric) || (!shields && import_item_has_only(&fabric->limits, NULL)))
            continue;

        struct import_item rule = start_rule(fabric, false);
        import_put(&rule, "PKey", "%" PRIu64, fabric->pkey);
        import_add(opafm->draft, &rule, fabric->name);
    }
    OPAFM_EACH_FABRIC(fabric, fabrics) {
        if (!has_services(fabric))
            continue;

        struct import_item rule = start_rule(fabric, true);
        import_put_all(&rule, "From", &fabric->full);
        import_put_all(&rule, "From", &fabric->limited);
        import_put_all(&rule, "To", &fabric->full);
        import_put_all(&rule, "To", &fabric->limited);
        import_put(&rule, "UsePKey", "%" PRIu64, fabric->pkey);
        import_add(opafm->draft, &rule, fabric->name);
    }
}

bool opafm_carry_virtual_fabrics(struct opafm *opafm)
{
    struct opafm_fabrics fabrics;
    struct import_multicast multicast = {0};
    struct creator creator = {.opafm = opafm, .fabrics = &fabrics, .multicast = &multicast};
    uint64_t left = POLICY_WHOLE_SHARE;
    bool good = read_fabrics(opafm, &fabrics) && read_groups(&creator, true) &&
                read_groups(&creator, false);

    if (good) {
        OPAFM_EACH_FABRIC(fabric, &fabrics) {
            if (is_main(&fabrics, fabric))
                add_partition(opafm, &fabrics, fabric, &multicast);
        }
        for (unsigned sl = 0; sl < POLICY_SLS; sl++)
            add_class(opafm, &fabrics, sl, &left);
        add_rules(opafm, &fabrics);
    }
    import_multicast_release(&multicast);
    fabrics_release(&fabrics);
    return good;
}
