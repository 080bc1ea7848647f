#include "sm/qos.h"

#include "config/policy.h"
#include "cs/alloc.h"

#include <math.h>
#include <string.h>

enum {
    MOST_VLS = 15,
    MOST_WEIGHT = UINT8_MAX,
    MOST_ENTRIES = 2 * FABRIC_ARBITRATION_BLOCK,
};

bool sm_qos_is_used(const struct config *config)
{
    bool is_used =
        config->lanes > 1 || config_class_count(config) > 1 || config_rules_use_sls(config);

    for (size_t i = 0; i < config_partition_count(config); i++)
        is_used |= config_partition_at(config, i)->sl != 0;
    for (size_t i = 0; i < config_multicast_group_count(config); i++)
        is_used |= config_multicast_group_at(config, i)->sl != 0;
    return is_used;
}

unsigned sm_qos_usable_vls(const struct fabric_port_info *port, unsigned vls)
{
    unsigned entries = port->low_arbitration_capacity;

    return CS_MAX(entries ? CS_MIN(vls, entries) : vls, 1);
}

static bool goes_by_sl(struct sm_qos qos)
{
    return qos.relabels && (qos.lanes == 1 || !qos.is_trunk);
}

static unsigned lanes_for_each_class(struct sm_qos qos)
{
    bool fit = qos.vls >= config_class_count(qos.config) * qos.lanes;

    return fit && !goes_by_sl(qos) ? qos.lanes : 1;
}

unsigned sm_qos_vl(struct sm_qos qos, size_t class, unsigned lane)
{
    unsigned lanes = lanes_for_each_class(qos);
    size_t vl = class * lanes + lane % lanes;

    if (goes_by_sl(qos))
        return (unsigned)config_class_at(qos.config, class)->sl % qos.vls;
    /* Classes that do not fit join the default one, and leave the others their shares. */
    return vl < qos.vls ? (unsigned)vl : 0;
}

static unsigned next_label(struct sm_qos qos, unsigned label, unsigned lane, bool from_trunk)
{
    if (qos.lanes == 1 || (!from_trunk && !qos.is_trunk))
        return label;

    size_t class = from_trunk ? label / qos.lanes : config_class_of_sl(qos.config, label);
    if (class >= config_class_count(qos.config))
        class = 0;
    return qos.is_trunk ? sm_qos_vl(qos, class, lane)
                        : (unsigned)config_class_at(qos.config, class)->sl;
}

struct fabric_lane_map sm_qos_lane_map(struct sm_qos qos, unsigned lane, bool from_trunk)
{
    struct fabric_lane_map map;

    for (unsigned sl = 0; sl < FABRIC_SLS; sl++)
        map.vls[sl] =
            (uint8_t)(qos.relabels ? next_label(qos, sl, lane, from_trunk)
                                   : sm_qos_vl(qos, config_class_of_sl(qos.config, sl), lane));
    return map;
}

struct demand {
    double share;
    unsigned entries;
};

static struct demand *neediest(struct demand *demands, unsigned count)
{
    struct demand *best = demands;

    for (struct demand *demand = demands; demand < demands + count; demand++) {
        if (demand->share / demand->entries > best->share / best->entries)
            best = demand;
    }
    return best;
}

/* A turn always ends with a whole packet, which small weights exceed by far. So large shares get
 * several entries, and weights are as large as they can be. Returns the share of a full entry. */
static double divide_entries(struct demand *demands, unsigned count, unsigned capacity)
{
    double least = CONFIG_WHOLE_SHARE;

    for (unsigned vl = 0; vl < count; vl++) {
        demands[vl].entries = 1;
        if (demands[vl].share > 0)
            least = fmin(least, demands[vl].share);
    }
    for (unsigned used = count;; used++) {
        struct demand *demand = neediest(demands, count);

        if (used >= capacity || demand->share / demand->entries <= least)
            return demand->share / demand->entries;
        demand->entries++;
    }
}

/* A class's share is divided among its lanes or, where VLs go by SL, among the SLs that it names.
 */
static void add_demands(struct sm_qos qos, size_t class, struct demand *demands)
{
    unsigned vls[FABRIC_SLS];
    unsigned count = 0;

    for (unsigned sl = 0; goes_by_sl(qos) && class > 0 && sl < FABRIC_SLS; sl++) {
        if (config_class_of_sl(qos.config, sl) == class)
            vls[count++] = sl % qos.vls;
    }
    if (!count) {
        for (; count < lanes_for_each_class(qos); count++)
            vls[count] = sm_qos_vl(qos, class, count);
    }
    for (unsigned i = 0; i < count; i++)
        demands[vls[i]].share += config_class_share(qos.config, class) / count;
}

void sm_qos_arbitration(struct sm_qos qos, unsigned capacity,
                        struct fabric_arbitration blocks[FABRIC_ARBITRATION_BLOCKS])
{
    struct demand demands[MOST_VLS] = {0};
    unsigned lanes = lanes_for_each_class(qos);
    size_t classes = config_class_count(qos.config);
    /* A label that no class has still has a VL, which must not stall. */
    unsigned count = qos.relabels ? qos.vls : (unsigned)CS_MIN(classes * lanes, qos.vls);
    unsigned next = 0;

    memset(blocks, 0, FABRIC_ARBITRATION_BLOCKS * sizeof(*blocks));
    for (size_t class = 0; class < classes; class ++)
        add_demands(qos, class, demands);

    double full = divide_entries(demands, count, CS_MIN(capacity, MOST_ENTRIES));
    for (unsigned turn = 0; turn < MOST_ENTRIES; turn++) {
        for (unsigned vl = 0; vl < count; vl++) {
            if (turn >= demands[vl].entries)
                continue;

            long weight =
                full > 0 ? lround(MOST_WEIGHT * demands[vl].share / demands[vl].entries / full) : 0;
            struct fabric_arbitration *block = &blocks[next / FABRIC_ARBITRATION_BLOCK];

            block->entries[next % FABRIC_ARBITRATION_BLOCK].vl = (uint8_t)vl;
            block->entries[next++ % FABRIC_ARBITRATION_BLOCK].weight = (uint8_t)CS_MAX(weight, 1);
        }
    }
}
