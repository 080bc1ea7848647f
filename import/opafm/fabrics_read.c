#include "import/opafm/virtual_fabrics.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <stdlib.h>
#include <string.h>

#define QOS_SETTINGS                                                                     \
    " BaseSL MulticastSL Bandwidth HighPriority FlowControlDisable PreemptRank HoqLife " \
    "PktLifeTimeMult RespSL "
#define FABRIC_SETTINGS " Name Enable Standby PKey Security QOS QOSGroup "

bool opafm_read_number(const struct opafm *opafm, const xmlNode *parent, const char *name,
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
    return opafm_read_number(opafm, fabric->qos, "BaseSL", POLICY_SLS - 1, &fabric->sl) &&
           opafm_read_number(opafm, fabric->qos, "MulticastSL", POLICY_SLS - 1,
                             &fabric->multicast_sl) &&
           (opafm_is_on(fabric->qos, "HighPriority", false) ||
            opafm_read_number(opafm, fabric->qos, "Bandwidth", POLICY_WHOLE_SHARE, &fabric->share));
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
    if (!opafm_read_number(opafm, item->node, "PKey", UINT16_MAX, &fabric->pkey) ||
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

bool opafm_read_fabrics(struct opafm *opafm, struct opafm_fabrics *fabrics)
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

void opafm_fabrics_release(struct opafm_fabrics *fabrics)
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
