/* From virtual fabrics to partitions, classes and path rules. */
#include "import/opafm/virtual_fabrics.h"

#include "cs/alloc.h"

#include <inttypes.h>
#include <strings.h>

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
    import_add_standing_groups(opafm->draft, multicast, first->pkey, name);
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
    uint64_t left = POLICY_WHOLE_SHARE;
    bool good =
        opafm_read_fabrics(opafm, &fabrics) && opafm_read_multicast(opafm, &fabrics, &multicast);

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
    opafm_fabrics_release(&fabrics);
    return good;
}
