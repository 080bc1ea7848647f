#include "fabric/access.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

/* In order of partition, with no empty entry. */
struct keys {
    size_t count;
    uint16_t *items;
};

struct host {
    fabric_port_id port;
    struct keys before, after;
    struct fabric_loss loss;
};

/* Hosts with the same keys before and after fare alike, so pairs are formed of kinds. */
struct kind {
    struct host *first;
    uint32_t count;
};

enum fabric_membership fabric_membership_in(const uint16_t *keys, size_t count, uint16_t pkey)
{
    enum fabric_membership membership = FABRIC_NO_MEMBER;

    for (size_t i = 0; i < count; i++) {
        if (keys[i] == (pkey | FABRIC_PKEY_FULL))
            return FABRIC_FULL_MEMBER;
        if (keys[i] == (pkey & FABRIC_PKEY_BASE))
            membership = FABRIC_LIMITED_MEMBER;
    }
    return membership;
}

enum fabric_membership fabric_membership(const struct fabric *fabric, fabric_port_id port,
                                         uint16_t pkey)
{
    return fabric_membership_in(fabric_pkeys(fabric, port), fabric_pkey_count(fabric, port), pkey);
}

/* A full membership comes before a limited one in the same partition. */
static int by_partition(const void *left, const void *right)
{
    uint16_t a = *(const uint16_t *)left;
    uint16_t b = *(const uint16_t *)right;
    int order = (a & FABRIC_PKEY_BASE) - (b & FABRIC_PKEY_BASE);

    return order ? order : b - a;
}

static struct keys keys_of(const struct fabric *fabric, fabric_port_id port, uint16_t ignored)
{
    const uint16_t *table = fabric_pkeys(fabric, port);
    size_t size = fabric_pkey_count(fabric, port);
    struct keys keys = {.items = cs_alloc(size, sizeof(uint16_t))};

    for (size_t i = 0; i < size; i++) {
        uint16_t base = table[i] & FABRIC_PKEY_BASE;

        if (base && base != ignored)
            keys.items[keys.count++] = table[i];
    }
    qsort(keys.items, keys.count, sizeof(uint16_t), by_partition);
    return keys;
}

static int compare_keys(struct keys a, struct keys b)
{
    if (a.count != b.count)
        return a.count < b.count ? -1 : 1;
    return memcmp(a.items, b.items, a.count * sizeof(uint16_t));
}

static int by_keys(const void *left, const void *right)
{
    const struct host *a = left;
    const struct host *b = right;
    int order = compare_keys(a->before, b->before);

    return order ? order : compare_keys(a->after, b->after);
}

static bool can_talk(struct keys a, struct keys b)
{
    for (size_t i = 0, j = 0; i < a.count && j < b.count;) {
        int order = (a.items[i] & FABRIC_PKEY_BASE) - (b.items[j] & FABRIC_PKEY_BASE);

        if (order == 0 && ((a.items[i] | b.items[j]) & FABRIC_PKEY_FULL))
            return true;
        i += order <= 0;
        j += order >= 0;
    }
    return false;
}

static void note_loss(struct kind loser, struct kind peers)
{
    bool is_own_kind = loser.first == peers.first;

    for (uint32_t i = 0; i < loser.count && peers.count > is_own_kind; i++) {
        struct fabric_loss *loss = &loser.first[i].loss;

        loss->peers += peers.count - is_own_kind;
        loss->example = peers.first[is_own_kind && i == 0].port;
    }
}

static void compare_kinds(struct kind a, struct kind b, struct fabric_access *access)
{
    bool could = can_talk(a.first->before, b.first->before);
    bool can = can_talk(a.first->after, b.first->after);
    uint64_t pairs =
        a.first == b.first ? (uint64_t)a.count * (a.count - 1) / 2 : (uint64_t)a.count * b.count;

    if (can && !could)
        access->pairs_gained += pairs;
    if (can || !could)
        return;
    access->pairs_lost += pairs;
    note_loss(a, b);
    if (a.first != b.first)
        note_loss(b, a);
}

static bool keeps_keys(struct kind kind)
{
    return compare_keys(kind.first->before, kind.first->after) == 0;
}

static void compare_hosts(struct host *hosts, size_t count, struct fabric_access *access)
{
    struct kind *kinds = cs_alloc(count, sizeof(*kinds));
    size_t kind_count = 0;

    qsort(hosts, count, sizeof(*hosts), by_keys);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || by_keys(&hosts[i - 1], &hosts[i]))
            kinds[kind_count++].first = &hosts[i];
        kinds[kind_count - 1].count++;
    }
    /* Nothing changes between two that keep their keys. */
    for (size_t a = 0; a < kind_count; a++) {
        if (keeps_keys(kinds[a]))
            continue;
        for (size_t b = 0; b < kind_count; b++) {
            if (b >= a || keeps_keys(kinds[b]))
                compare_kinds(kinds[CS_MIN(a, b)], kinds[CS_MAX(a, b)], access);
        }
    }
    free(kinds);
}

struct fabric_access fabric_compare_access(const struct fabric *before, const struct fabric *after,
                                           uint16_t ignored)
{
    struct fabric_access access = {.losses = cs_alloc(before->port_count, sizeof(*access.losses))};
    struct host *hosts = cs_alloc(before->port_count, sizeof(*hosts));
    size_t count = 0;

    FABRIC_EACH_PORT(port, before) {
        if (fabric_pkeys(before, port) && !fabric_on_switch(before, port))
            hosts[count++] = (struct host){.port = port,
                                           .before = keys_of(before, port, ignored),
                                           .after = keys_of(after, port, ignored)};
    }
    compare_hosts(hosts, count, &access);
    for (size_t i = 0; i < count; i++) {
        access.losses[hosts[i].port] = hosts[i].loss;
        free(hosts[i].before.items);
        free(hosts[i].after.items);
    }
    free(hosts);
    return access;
}
