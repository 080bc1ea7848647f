/* From the SL2VL and arbitration tables of opensm.conf to classes: one for each VL in use. */
#include "import/opensm/opensm.h"

#include "cs/alloc.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    VLS = 16,
    DROP_VL = 15,
    MOST_NUMBERS = 128, /* 64 pairs */
    USUAL_WEIGHT = 4,
    USUAL_VL_OF_SL_15 = 7,
};

struct table {
    const struct import_option *option; /* NULL if the site has none */
    uint64_t numbers[MOST_NUMBERS];
    size_t count;
};

struct vl_use {
    double high;
    double low;
    unsigned share;
    uint16_t sls; /* a bit for each */
    bool wanted;
};

static bool parse_table(const char *text, struct table *table)
{
    char *copy = cs_strdup(text);
    bool good = true;

    for (char *rest = copy, *word; good && (word = import_cut(&rest, ",: \t"));) {
        if (*word)
            good = table->count < MOST_NUMBERS &&
                   import_parse_number(word, &table->numbers[table->count]) &&
                   table->numbers[table->count++] <= UINT8_MAX;
    }
    free(copy);
    return good;
}

/* fm has one table for all ports, and that of the switches matters most. */
static struct table take_table(struct import_options *options, const char *name)
{
    static const char *const prefixes[] = {"qos_swe_", "qos_", "qos_ca_", "qos_rtr_", "qos_sw0_"};
    struct table table = {0};

    for (size_t i = 0; i < CS_COUNT(prefixes); i++) {
        char whole[CONFIG_TEXT_SIZE];
        struct table other = {0};

        snprintf(whole, sizeof(whole), "%s%s", prefixes[i], name);
        other.option = import_take(options, whole);
        if (!other.option)
            continue;
        if (!parse_table(other.option->value, &other))
            import_note_option(options, IMPORT_DROPPED, other.option,
                               "it is not a list of numbers up to 255");
        else if (!table.option)
            table = other;
        else if (memcmp(table.numbers, other.numbers, sizeof(table.numbers)) != 0)
            import_note_option(options, IMPORT_DROPPED, other.option,
                               "all ports get the same VLs, here by %s", table.option->name);
    }
    return table;
}

/* OpenSM folds the VLs that links lack onto those that they have. */
static unsigned fold(const struct opensm *opensm, uint64_t vl)
{
    uint64_t vls = opensm->draft->settings.max_vls;

    return (unsigned)(vls == DROP_VL ? vl % VLS : vl % vls);
}

static void map_sls(struct opensm *opensm, const struct table *map, struct vl_use *vls)
{
    bool drops = false;

    for (unsigned sl = 0; sl < POLICY_SLS; sl++) {
        uint64_t usual = sl == DROP_VL ? USUAL_VL_OF_SL_15 : sl;
        uint64_t vl = map->option ? map->numbers[sl] % VLS : usual;

        drops |= vl == DROP_VL;
        if (vl != DROP_VL)
            vls[fold(opensm, vl)].sls |= 1U << sl;
    }
    if (drops)
        import_note_option(&opensm->options, IMPORT_CHANGED, map->option,
                           "fm drops no SL: those on VL 15 share the VL of SL 0");
}

static void weigh(const struct opensm *opensm, const struct table *high, const struct table *low,
                  struct vl_use *vls)
{
    for (size_t i = 0; i + 1 < high->count; i += 2)
        vls[fold(opensm, high->numbers[i])].high += (double)high->numbers[i + 1];
    for (size_t i = 0; i + 1 < low->count; i += 2)
        vls[fold(opensm, low->numbers[i])].low += (double)low->numbers[i + 1];
    if (!high->option)
        vls[0].high = USUAL_WEIGHT;
    for (unsigned vl = 1; !low->option && vl < DROP_VL; vl++)
        vls[fold(opensm, vl)].low += USUAL_WEIGHT;
}

/* For each full packet from the low table, the high one sends 'limit' of them, and at least one.
 * Returns whether both tables count. */
static bool divide_shares(struct vl_use *vls, uint64_t limit)
{
    double high = 0;
    double low = 0;
    unsigned wanted = 0;

    for (unsigned vl = 0; vl < DROP_VL; vl++) {
        high += vls[vl].wanted ? vls[vl].high : 0;
        low += vls[vl].wanted ? vls[vl].low : 0;
        wanted += vls[vl].wanted;
    }

    double turns = (double)CS_MAX(limit, 1);
    double for_high = low == 0 ? 1 : turns / (turns + 1);
    if (high == 0)
        for_high = 0;

    unsigned given = 0;
    struct vl_use *largest = NULL;
    for (struct vl_use *use = vls; use < vls + DROP_VL; use++) {
        double part = (high > 0 ? for_high * use->high / high : 0) +
                      (low > 0 ? (1 - for_high) * use->low / low : 0);

        if (!use->wanted)
            continue;
        use->share = high + low > 0 ? (unsigned)fmax(round(part * POLICY_WHOLE_SHARE), 1)
                                    : POLICY_WHOLE_SHARE / wanted;
        given += use->share;
        if (!largest || use->share > largest->share)
            largest = use;
    }
    while (given-- > POLICY_WHOLE_SHARE && largest->share > 1)
        largest->share--;
    return high > 0 && low > 0;
}

static void add_class(struct opensm *opensm, const struct vl_use *use)
{
    struct import_item class = {.kind = POLICY_CLASS};
    unsigned used = use->sls & opensm->used_sls;
    unsigned first = (unsigned)__builtin_ctz(used ? used : use->sls);
    char name[CONFIG_TEXT_SIZE];

    import_put(&class, "SL", "%u", first);
    if (use->share)
        import_put(&class, "Share", "%u", use->share);
    for (unsigned sl = 0; sl < POLICY_SLS; sl++) {
        if (sl != first && use->sls >> sl & 1)
            import_put(&class, "OtherSLs", "%u", sl);
    }
    snprintf(name, sizeof(name), "sl%u", first);
    import_add(opensm->draft, &class, name);
}

void opensm_carry_sl2vl(struct opensm *opensm)
{
    if (!opensm->qos)
        return;

    struct import_options *options = &opensm->options;
    struct table map = take_table(options, "sl2vl");
    struct table high = take_table(options, "vlarb_high");
    struct table low = take_table(options, "vlarb_low");
    struct table limit = take_table(options, "high_limit");
    const struct import_option *weights = high.option ? high.option : low.option;
    const struct import_option *qos = import_find_option(options, "qos");
    struct vl_use vls[VLS] = {{0}};
    size_t room = opensm->draft->settings.max_vls - 1;

    if (!weights)
        weights = limit.option;
    map_sls(opensm, &map, vls);
    weigh(opensm, &high, &low, vls);
    for (struct vl_use *use = vls; use < vls + DROP_VL; use++) {
        bool is_weighed = (high.option && use->high > 0) || (low.option && use->low > 0);

        use->wanted =
            use->sls & (opensm->used_sls | 1U) || (use->sls && (map.option || is_weighed));
    }
    if (weights && divide_shares(vls, limit.numbers[0]))
        import_note_option(
            options, IMPORT_CHANGED, weights,
            "fm has no priorities: each class gets the share of a busy link that it has now");
    if (qos && !map.option && !high.option && !low.option && room)
        import_note_option(
            options, IMPORT_CHANGED, qos,
            "an SL that no level, rule or partition gives shares the VL of SL 0; add a "
            "<Class> for each that programs choose by themselves");
    for (struct vl_use *use = vls; use < vls + DROP_VL && room; use++) {
        if (use->wanted && !(use->sls & 1U)) {
            add_class(opensm, use);
            room--;
        }
    }
}
