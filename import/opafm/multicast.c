/* The <MulticastGroup>s of opafm.xml. Of the groups that IP uses, only the broadcast group must be
 * there from the start, so one without MGIDs stands for that. */
#include "import/opafm/virtual_fabrics.h"

#include <string.h>

enum {
    USUAL_MTU = 2048,
    USUAL_GBPS = 25,
    MBPS_IN_GBPS = 1000,
    MOST_FLOW_LABEL = 0xfffff,
    MULTICAST_BYTE = 0xff,
};

struct creator {
    struct opafm *opafm;
    const struct opafm_fabrics *fabrics;
    struct import_multicast *multicast;
    const xmlNode *node;
    struct import_qualities qualities; /* with P_Key 0 for any */
};

static bool takes(const struct creator *creator, const struct opafm_fabric *fabric,
                  const struct import_mgid *mgid)
{
    const xmlNode *named = opafm_child(creator->node, "VirtualFabric");

    if ((creator->qualities.pkey && creator->qualities.pkey != fabric->pkey) ||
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
        struct import_qualities qualities = creator->qualities;
        bool is_anothers =
            import_is_ip_mgid(mgid) && memcmp(mgid->bytes + IMPORT_MGID_PKEY_AT,
                                              broadcast.bytes + IMPORT_MGID_PKEY_AT, 2) != 0;

        if (is_anothers || !takes(creator, fabric, mgid))
            continue;
        qualities.pkey = fabric->pkey;
        qualities.sl = fabric->multicast_sl;
        import_add_multicast(creator->multicast, mgid, &qualities);
        created = true;
    }
    return created;
}

static bool read_qualities(struct creator *creator)
{
    const struct opafm *opafm = creator->opafm;
    const xmlNode *node = creator->node;
    struct import_qualities *qualities = &creator->qualities;
    struct import_item trial = {.kind = POLICY_MULTICAST_GROUP};
    uint64_t gbps = USUAL_GBPS;

    *qualities = (struct import_qualities){.mtu = USUAL_MTU};
    if (!opafm_read_number(opafm, node, "PKey", UINT16_MAX, &qualities->pkey) ||
        !opafm_read_number(opafm, node, "MTU", UINT16_MAX, &qualities->mtu) ||
        !opafm_read_number(opafm, node, "Rate", UINT16_MAX, &gbps) ||
        !opafm_read_number(opafm, node, "QKey", UINT32_MAX, &qualities->qkey) ||
        !opafm_read_number(opafm, node, "TClass", UINT8_MAX, &qualities->traffic_class) ||
        !opafm_read_number(opafm, node, "FlowLabel", MOST_FLOW_LABEL, &qualities->flow_label))
        return false;
    if (!import_put(&trial, "Rate", "%u", (unsigned)gbps)) {
        opafm_note(opafm, IMPORT_CHANGED, opafm_child(node, "Rate"),
                   "fm has no such rate, and takes 25g");
        gbps = USUAL_GBPS;
    }
    qualities->pkey &= FABRIC_PKEY_BASE;
    qualities->rate = gbps * MBPS_IN_GBPS;

    bool good = import_put(&trial, "Mtu", "%u", (unsigned)qualities->mtu) ||
                opafm_refuse(opafm, opafm_child(node, "MTU"), "an MTU");
    import_item_release(&trial);
    return good;
}

static bool read_group(struct creator *creator)
{
    if (!read_qualities(creator))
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

bool opafm_read_multicast(struct opafm *opafm, const struct opafm_fabrics *fabrics,
                          struct import_multicast *multicast)
{
    struct creator creator = {.opafm = opafm, .fabrics = fabrics, .multicast = multicast};

    return read_groups(&creator, true) && read_groups(&creator, false);
}
