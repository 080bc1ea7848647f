#include "sm/plan/labels.h"

#include <string.h>

enum {
    ALL_LABELS = (1 << FABRIC_SLS) - 1
};

struct pair {
    unsigned sl, label;
    uint32_t hosts;
};

static struct pair commonest(const struct sm_label_counts *counts, unsigned sls, unsigned labels)
{
    struct pair best = {0};

    for (unsigned sl = 0; sl < FABRIC_SLS; sl++) {
        for (unsigned label = 0; sls >> sl & 1 && label < FABRIC_SLS; label++) {
            if (labels >> label & 1 && counts->hosts[sl][label] > best.hosts)
                best = (struct pair){sl, label, counts->hosts[sl][label]};
        }
    }
    return best;
}

unsigned sm_labels_choose(struct sm_labels *labels, const struct sm_label_counts *counts)
{
    unsigned untaken = ALL_LABELS;
    unsigned strays = 0;

    memset(labels->of_sl, 0, sizeof(labels->of_sl));
    for (unsigned sls = labels->sls; sls;) {
        struct pair next = commonest(counts, sls, untaken);
        unsigned unused = untaken & ~labels->on_hosts;

        if (!next.hosts) {
            next.sl = (unsigned)__builtin_ctz(sls);
            next.label = (unsigned)__builtin_ctz(unused ? unused : untaken);
        }
        for (unsigned label = 0; label < FABRIC_SLS; label++)
            strays += label == next.label ? 0 : counts->hosts[next.sl][label];
        labels->of_sl[next.sl] = (uint8_t)next.label;
        untaken &= ~(1U << next.label);
        sls &= ~(1U << next.sl);
    }
    return strays;
}

uint32_t sm_labels_of_config(const struct sm_labels *labels)
{
    uint32_t all = 0;

    for (unsigned sl = 0; sl < FABRIC_SLS; sl++)
        all |= (uint32_t)(labels->sls >> sl & 1) << labels->of_sl[sl];
    return all;
}

unsigned sm_labels_sl(const struct sm_labels *labels, unsigned label)
{
    for (unsigned sl = 0; sl < FABRIC_SLS; sl++) {
        if (labels->sls >> sl & 1 && labels->of_sl[sl] == label)
            return sl;
    }
    return 0;
}
