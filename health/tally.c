#include "health/db.h"

#include "cs/alloc.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define HALF_HOUR (1800 * CS_SECOND)
#define CONGESTED_SHARE 0.25F
#define CONGESTED_SHARE_WHEN_FULL 0.05F /* a short counter fills within seconds */

enum {
    CONGESTED_READINGS = 2,
    POOR_QUALITY = 2,
    FORGIVEN_DROPS = 2, /* to reseat a cable, and then to replace it */
    TICK_BITS = 64,     /* a flit on Omni-Path; InfiniBand leaves it to the device */
    BITS_PER_MBIT = 1000000,
};

/* 120 symbol errors an hour are a bit error rate of 10^-12 on a 4x QDR link. */
static const struct {
    uint32_t limit;
    const char *words; /* for those that tell of the cable */
} judged[FABRIC_COUNTERS] = {
    [FABRIC_DISCARDS] = {100, NULL},
    [FABRIC_LINK_DOWNS] = {6, NULL},
    [FABRIC_PKEY_ERRORS] = {100, NULL},
    [FABRIC_SYMBOL_ERRORS] = {120, "symbol errors"},
    [FABRIC_RECEIVE_ERRORS] = {10, "damaged packets"},
    [FABRIC_LINK_RECOVERIES] = {3, "link recoveries"},
    [FABRIC_INTEGRITY_ERRORS] = {2, "link integrity errors"},
    [FABRIC_BUFFER_OVERRUNS] = {2, "buffer overruns"},
};

static uint32_t add_capped(uint32_t sum, uint64_t more)
{
    return more >= UINT32_MAX - sum ? UINT32_MAX : sum + (uint32_t)more;
}

void health_tally_forget_recent(struct health_tally *tally)
{
    memset(tally->counts.recent, 0, sizeof(tally->counts.recent));
    memset(tally->newer, 0, sizeof(tally->newer));
    tally->counts.congested_readings = 0;
}

static void add_recent(struct health_tally *tally, const uint64_t *grown, cs_time now)
{
    if (now - tally->half_began >= 2 * HALF_HOUR) {
        health_tally_forget_recent(tally);
        tally->half_began = now;
    } else if (now - tally->half_began >= HALF_HOUR) {
        memcpy(tally->counts.recent, tally->newer, sizeof(tally->newer));
        memset(tally->newer, 0, sizeof(tally->newer));
        tally->half_began += HALF_HOUR;
    }
    for (enum fabric_counter counter = 0; counter < FABRIC_COUNTERS; counter++) {
        tally->newer[counter] = add_capped(tally->newer[counter], grown[counter]);
        tally->counts.recent[counter] = add_capped(tally->counts.recent[counter], grown[counter]);
    }
}

/* A link counts errors as it goes down and trains, so those of this reading are left out. It may
 * have come back with another cable, but one that keeps dropping is not forgiven for it. */
static void add_drop(struct health_tally *tally, bool is_counted, cs_time now)
{
    const uint64_t drop[FABRIC_COUNTERS] = {[FABRIC_LINK_DOWNS] = is_counted};

    add_recent(tally, drop, now);

    uint32_t drops = tally->counts.recent[FABRIC_LINK_DOWNS];
    uint32_t newer_drops = tally->newer[FABRIC_LINK_DOWNS];
    if (drops > FORGIVEN_DROPS)
        return;
    health_tally_forget_recent(tally);
    tally->counts.recent[FABRIC_LINK_DOWNS] = drops;
    tally->newer[FABRIC_LINK_DOWNS] = newer_drops;
}

static void measure(struct health_counts *counts, const uint64_t *grown, unsigned full,
                    uint32_t link_mbps, cs_time elapsed)
{
    float seconds = (float)elapsed / (float)CS_SECOND;
    bool waits_are_full = full & FABRIC_COUNTER_BIT(FABRIC_SEND_WAITS);

    counts->has_rates = true;
    counts->sent_bytes_per_second = (float)grown[FABRIC_SENT_BYTES] / seconds;
    counts->received_bytes_per_second = (float)grown[FABRIC_RECEIVED_BYTES] / seconds;

    float waited_mbps = (float)grown[FABRIC_SEND_WAITS] / seconds * TICK_BITS / BITS_PER_MBIT;
    counts->waiting = link_mbps ? CS_MIN(waited_mbps / (float)link_mbps, 1) : 0;
    if (counts->waiting < (waits_are_full ? CONGESTED_SHARE_WHEN_FULL : CONGESTED_SHARE))
        counts->congested_readings = 0;
    else if (counts->congested_readings < UINT8_MAX)
        counts->congested_readings++;
}

/* Fills in 'grown', and returns whether a counter went back. */
static bool add_to_totals(struct health_tally *tally, const struct fabric_reading *reading,
                          uint64_t *grown)
{
    /* A counter that now comes from another field has nothing to be compared with. */
    unsigned comparable = tally->counts.offered & ~(tally->wide ^ reading->wide);
    bool went_back = false;

    for (enum fabric_counter counter = 0; counter < FABRIC_COUNTERS; counter++) {
        unsigned bit = FABRIC_COUNTER_BIT(counter);
        uint64_t value = reading->values[counter];

        if (!tally->has_reading) {
            tally->counts.totals[counter] = value;
        } else if (reading->offered & comparable & bit) {
            went_back |= value < tally->last[counter];
            grown[counter] = value < tally->last[counter] ? value : value - tally->last[counter];
            tally->counts.totals[counter] += grown[counter];
        }
        tally->last[counter] = value;
    }
    return went_back;
}

bool health_tally_take(struct health_tally *tally, const struct fabric_reading *reading,
                       const struct fabric_port *port, cs_time now)
{
    struct health_counts *counts = &tally->counts;
    uint64_t grown[FABRIC_COUNTERS] = {0};
    bool went_back = add_to_totals(tally, reading, grown);

    if (!tally->has_reading)
        tally->half_began = now;
    else if (grown[FABRIC_LINK_DOWNS] || !health_same_epoch(port, counts->epoch))
        add_drop(tally, grown[FABRIC_LINK_DOWNS] > 0, now);
    else
        add_recent(tally, grown, now);
    if (tally->has_reading && now > counts->read_at)
        measure(counts, grown, reading->full, fabric_link_rate(&port->info), now - counts->read_at);
    counts->read_at = now;
    counts->epoch = port->epoch ? port->epoch : counts->epoch;
    counts->offered = reading->offered;
    counts->saturated = reading->full;
    counts->link_quality = reading->link_quality;
    tally->wide = reading->wide;
    tally->has_reading = true;
    return went_back;
}

void health_tally_cleared(struct health_tally *tally, unsigned counters)
{
    for (enum fabric_counter counter = 0; counter < FABRIC_COUNTERS; counter++) {
        if (counters & FABRIC_COUNTER_BIT(counter))
            tally->last[counter] = 0;
    }
}

bool health_tally_to_history(const struct health_tally *tally, cs_time calendar,
                             struct health_history *history)
{
    const struct health_counts *counts = &tally->counts;
    bool has_any = health_has_errors(counts);

    *history = (struct health_history){.read_at = calendar + counts->read_at,
                                       .half_began = calendar + tally->half_began,
                                       .offered = counts->offered,
                                       .wide = tally->wide,
                                       .link_quality = counts->link_quality};
    for (enum fabric_counter counter = 0; counter < FABRIC_COUNTERS; counter++) {
        history->counters[counter].total = counts->totals[counter];
        history->counters[counter].last = tally->last[counter];
        history->counters[counter].recent = counts->recent[counter];
        history->counters[counter].newer = tally->newer[counter];
        has_any |= judged[counter].limit && counts->recent[counter];
    }
    return has_any;
}

bool health_tally_from_history(const struct health_history *history, const struct fabric_port *port,
                               cs_time calendar, cs_time now, struct health_tally *tally)
{
    uint64_t read_at = CS_MIN(history->read_at, calendar + now);

    *tally = (struct health_tally){
        .counts = {.read_at = read_at - calendar,
                   .epoch = port->inherited ? port->epoch : 0,
                   .offered = (unsigned)history->offered,
                   .link_quality = (uint8_t)history->link_quality},
        .half_began = CS_MIN(history->half_began, read_at) - calendar,
        .wide = (unsigned)history->wide,
        .has_reading = true,
    };
    for (enum fabric_counter counter = 0; counter < FABRIC_COUNTERS; counter++) {
        tally->counts.totals[counter] = history->counters[counter].total;
        tally->last[counter] = history->counters[counter].last;
        tally->counts.recent[counter] = add_capped(0, history->counters[counter].recent);
        tally->newer[counter] = add_capped(0, history->counters[counter].newer);
    }
    return calendar + now - read_at < 2 * HALF_HOUR;
}

static bool is_fresh(const struct health_counts *counts, cs_time now)
{
    return now < counts->read_at + 2 * HALF_HOUR;
}

bool health_is_current(const struct health_counts *counts, const struct fabric_port *port,
                       cs_time now)
{
    return is_fresh(counts, now) && (health_same_epoch(port, counts->epoch) ||
                                     counts->recent[FABRIC_LINK_DOWNS] >= FORGIVEN_DROPS);
}

bool health_is_excessive(const struct health_counts *counts, enum fabric_counter counter)
{
    return judged[counter].limit && counts->recent[counter] >= judged[counter].limit;
}

static bool has_poor_quality(const struct health_counts *counts)
{
    return counts->link_quality && counts->link_quality <= POOR_QUALITY;
}

bool health_has_errors(const struct health_counts *counts)
{
    for (enum fabric_counter counter = 0; counter < FABRIC_COUNTERS; counter++) {
        if (judged[counter].words && health_is_excessive(counts, counter))
            return true;
    }
    return has_poor_quality(counts);
}

bool health_keeps_dropping(const struct health_counts *counts, cs_time now)
{
    return is_fresh(counts, now) && health_is_excessive(counts, FABRIC_LINK_DOWNS);
}

bool health_is_congested(const struct health_counts *counts)
{
    return counts->congested_readings >= CONGESTED_READINGS;
}

bool health_is_remarkable(const struct health_counts *counts)
{
    for (enum fabric_counter counter = FABRIC_DISCARDS; counter < FABRIC_COUNTERS; counter++) {
        if (counts->recent[counter])
            return true;
    }
    return has_poor_quality(counts) || health_is_congested(counts);
}

struct health_words health_describe_errors(const struct health_counts *counts)
{
    struct health_words words = {""};

    if (has_poor_quality(counts))
        snprintf(words.text, sizeof(words.text), "a link quality of %u out of 5",
                 counts->link_quality);
    for (enum fabric_counter counter = 0; counter < FABRIC_COUNTERS; counter++) {
        size_t used = strlen(words.text);

        if (judged[counter].words && health_is_excessive(counts, counter))
            snprintf(words.text + used, sizeof(words.text) - used, "%s%" PRIu32 " %s",
                     used ? ", " : "", counts->recent[counter], judged[counter].words);
    }
    return words;
}
