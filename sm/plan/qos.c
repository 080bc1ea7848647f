#include "sm/plan/qos.h"

#include "cs/alloc.h"
#include "policy/policy.h"

#include <math.h>
#include <string.h>

enum {
    MOST_VLS = 15,
    MOST_ENTRIES = 2 * FABRIC_VL_ARB_BLOCK,
};

bool sm_qos_is_used(const struct config *config)
{
    return config->lanes > 1 || policy_sls_in_use(config->policy) != 1;
}

unsigned sm_qos_usable_vls(const struct fabric_port_info *port, unsigned vls)
{
    unsigned entries = port->low_vl_arb_capacity;

    return CS_MAX(entries ? CS_MIN(vls, entries) : vls, 1);
}

static bool goes_by_sl(struct sm_qos qos)
{
    return qos.has_scs && (qos.lanes == 1 || !qos.is_trunk);
}

static unsigned lanes_for_each_class(struct sm_qos qos)
{
    bool fit = qos.vls >= policy_class_count(qos.config->policy) * qos.lanes;

    return fit && !goes_by_sl(qos) ? qos.lanes : 1;
}

static unsigned sc_of_class(struct sm_qos qos, size_t class)
{
    return qos.scs->of_sl[policy_class_at(qos.config->policy, class)->sl];
}

unsigned sm_qos_vl(struct sm_qos qos, size_t class, unsigned lane)
{
    unsigned lanes = lanes_for_each_class(qos);
    size_t vl = class * lanes + lane % lanes;

    if (goes_by_sl(qos))
        return sc_of_class(qos, class) % qos.vls;
    /* Classes that do not fit join the default one, and leave the others their shares. */
    return vl < qos.vls ? (unsigned)vl : 0;
}

uint32_t sm_qos_scs(struct sm_qos qos)
{
    size_t lanes = qos.lanes > 1 ? policy_class_count(qos.config->policy) * qos.lanes : 1;
    uint32_t scs = sm_scs_of_config(qos.scs);

    if (qos.is_trunk)
        scs |= qos.scs->on_hosts | ((1U << CS_MIN(lanes, qos.vls)) - 1);
    return scs;
}

static uint16_t vls_of_scs(struct sm_qos qos, uint32_t scs)
{
    unsigned vls = 0;

    for (; scs; scs &= scs - 1)
        vls |= 1U << (unsigned)__builtin_ctz(scs) % qos.vls;
    return (uint16_t)vls;
}

uint16_t sm_qos_open_vls(struct sm_qos qos)
{
    size_t needed = policy_class_count(qos.config->policy) * lanes_for_each_class(qos);

    if (qos.has_scs)
        return vls_of_scs(qos, sm_qos_scs(qos));
    return (uint16_t)((1U << CS_MIN(needed, qos.vls)) - 1);
}

static unsigned next_sc(struct sm_qos qos, unsigned sc, unsigned lane, bool from_trunk)
{
    if (qos.lanes == 1 || (!from_trunk && !qos.is_trunk))
        return sc;

    size_t class = from_trunk ? sc / qos.lanes
                              : policy_class_of_sl(qos.config->policy, sm_scs_sl(qos.scs, sc));
    if (class >= policy_class_count(qos.config->policy))
        class = 0;
    return qos.is_trunk ? sm_qos_vl(qos, class, lane) : sc_of_class(qos, class);
}

struct fabric_sl2vl sm_qos_sl2vl(struct sm_qos qos, unsigned lane, bool from_trunk)
{
    struct fabric_sl2vl map;

    for (unsigned sl = 0; sl < FABRIC_SLS; sl++)
        map.vls[sl] =
            (uint8_t)(qos.has_scs
                          ? next_sc(qos, sl, lane, from_trunk)
                          : sm_qos_vl(qos, policy_class_of_sl(qos.config->policy, sl), lane));
    return map;
}

struct demand {
    double share;
    unsigned vl;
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
    double least = POLICY_WHOLE_SHARE;

    for (struct demand *demand = demands; demand < demands + count; demand++) {
        demand->entries = 1;
        if (demand->share > 0)
            least = fmin(least, demand->share);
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
static void add_class(struct sm_qos qos, size_t class, double *shares)
{
    unsigned vls[FABRIC_SLS];
    unsigned count = 0;

    for (unsigned sl = 0; goes_by_sl(qos) && sl < (class ? FABRIC_SLS : 1); sl++) {
        if (policy_class_of_sl(qos.config->policy, sl) == class)
            vls[count++] = qos.scs->of_sl[sl] % qos.vls;
    }
    if (!count) {
        for (; count < lanes_for_each_class(qos); count++)
            vls[count] = sm_qos_vl(qos, class, count);
    }
    for (unsigned i = 0; i < count; i++)
        shares[vls[i]] += policy_class_share(qos.config->policy, class) / count;
}

void sm_qos_vl_arb(struct sm_qos qos, unsigned capacity, unsigned greatest_weight,
                   struct fabric_vl_arb blocks[FABRIC_VL_ARB_BLOCKS])
{
    struct demand demands[MOST_VLS] = {0};
    double shares[MOST_VLS] = {0};
    unsigned count = 0;
    unsigned next = 0;

    memset(blocks, 0, FABRIC_VL_ARB_BLOCKS * sizeof(*blocks));
    for (size_t class = 0; class < policy_class_count(qos.config->policy); class ++)
        add_class(qos, class, shares);
    /* Hosts may still send on a VL that no class has, so it must not stall. */
    for (unsigned vls = sm_qos_open_vls(qos) | (qos.open_vls & ((1U << qos.vls) - 1)); vls;
         vls &= vls - 1) {
        unsigned vl = (unsigned)__builtin_ctz(vls);

        demands[count++] = (struct demand){.vl = vl, .share = shares[vl]};
    }

    double full = divide_entries(demands, count, CS_MIN(capacity, MOST_ENTRIES));
    for (unsigned turn = 0; turn < MOST_ENTRIES; turn++) {
        for (const struct demand *demand = demands; demand < demands + count; demand++) {
            if (turn >= demand->entries)
                continue;

            long weight =
                full > 0 ? lround(greatest_weight * demand->share / demand->entries / full) : 0;
            struct fabric_vl_arb *block = &blocks[next / FABRIC_VL_ARB_BLOCK];

            block->entries[next % FABRIC_VL_ARB_BLOCK].vl = (uint8_t)demand->vl;
            block->entries[next++ % FABRIC_VL_ARB_BLOCK].weight = (uint8_t)CS_MAX(weight, 1);
        }
    }
}

/* ---- SCs ---- */

enum {
    ALL_SCS = (1 << FABRIC_SLS) - 1
};

struct pair {
    unsigned sl, sc;
    uint32_t hosts;
};

static struct pair commonest(const struct sm_sc_counts *counts, unsigned sls, unsigned scs)
{
    struct pair best = {0};

    for (unsigned sl = 0; sl < FABRIC_SLS; sl++) {
        for (unsigned sc = 0; sls >> sl & 1 && sc < FABRIC_SLS; sc++) {
            if (scs >> sc & 1 && counts->hosts[sl][sc] > best.hosts)
                best = (struct pair){sl, sc, counts->hosts[sl][sc]};
        }
    }
    return best;
}

unsigned sm_scs_choose(struct sm_scs *scs, const struct sm_sc_counts *counts)
{
    unsigned untaken = ALL_SCS;
    unsigned strays = 0;

    memset(scs->of_sl, 0, sizeof(scs->of_sl));
    for (unsigned sls = scs->sls; sls;) {
        struct pair next = commonest(counts, sls, untaken);
        unsigned unused = untaken & ~scs->on_hosts;

        if (!next.hosts) {
            next.sl = (unsigned)__builtin_ctz(sls);
            next.sc = (unsigned)__builtin_ctz(unused ? unused : untaken);
        }
        for (unsigned sc = 0; sc < FABRIC_SLS; sc++)
            strays += sc == next.sc ? 0 : counts->hosts[next.sl][sc];
        scs->of_sl[next.sl] = (uint8_t)next.sc;
        untaken &= ~(1U << next.sc);
        sls &= ~(1U << next.sl);
    }
    return strays;
}

uint32_t sm_scs_of_config(const struct sm_scs *scs)
{
    uint32_t all = 0;

    for (unsigned sl = 0; sl < FABRIC_SLS; sl++)
        all |= (uint32_t)(scs->sls >> sl & 1) << scs->of_sl[sl];
    return all;
}

unsigned sm_scs_sl(const struct sm_scs *scs, unsigned sc)
{
    for (unsigned sl = 0; sl < FABRIC_SLS; sl++) {
        if (scs->sls >> sl & 1 && scs->of_sl[sl] == sc)
            return sl;
    }
    return 0;
}
