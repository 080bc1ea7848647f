#include "policy/multicast.h"

#include "cs/alloc.h"
#include "cs/text.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Of an MGID's eight parts, as RFC 4391 lays them out. */
enum {
    SIGNATURE_PART = 1,
    PKEY_PART = 2,
    IPV4_SIGNATURE = 0x401b,
    IPV6_SIGNATURE = 0x601b,
};

struct listing {
    const char *mgid;
    const struct config_item *item;
};

static struct in6_addr address_of(const char *mgid)
{
    struct in6_addr address = IN6ADDR_ANY_INIT;

    inet_pton(AF_INET6, mgid, &address);
    return address;
}

uint16_t config_ipoib_pkey(const char *mgid)
{
    struct in6_addr address = address_of(mgid);
    uint16_t signature = ntohs(address.s6_addr16[SIGNATURE_PART]);

    if (signature != IPV4_SIGNATURE && signature != IPV6_SIGNATURE)
        return 0;
    return ntohs(address.s6_addr16[PKEY_PART]) & FABRIC_PKEY_BASE;
}

static void refuse_broadcast(const struct config *config, const struct config_critic *critic,
                             const struct config_item *item, const char *mgid)
{
    uint16_t pkey = config_ipoib_pkey(mgid);
    const struct config_partition *partition = config_find_partition(config, pkey);
    char broadcast[INET6_ADDRSTRLEN];

    snprintf(broadcast, sizeof(broadcast), "ff12:401b:%04x::ffff:ffff", pkey | FABRIC_PKEY_FULL);
    if (partition && partition->ipoib && strcmp(mgid, broadcast) == 0)
        config_complain(critic, item->line,
                        "%s is the broadcast group of \"%s\"; give its values in that <Partition>, "
                        "or turn its <IPoIB> off",
                        mgid, partition->name);
}

static void settle_sl(const struct config *config, const struct config_critic *critic,
                      struct config_item *item)
{
    struct config_multicast_group *group = &item->multicast;

    if (group->given_sl.count) {
        cs_parse_number(group->given_sl.items[0], &group->sl);
        return;
    }
    for (size_t i = 0; i < group->mgids.count; i++) {
        struct in6_addr address = address_of(group->mgids.items[i]);
        uint8_t sl = config_class_of_group(config, (uint16_t)group->pkey, address.s6_addr).sl;

        if (i && sl != group->sl) {
            config_complain(critic, item->line,
                            "%s and %s are in different classes; list them apart, or give an <SL>",
                            group->mgids.items[0], group->mgids.items[i]);
            return;
        }
        group->sl = sl;
    }
}

static int by_mgid(const void *left, const void *right)
{
    const struct listing *a = left;
    const struct listing *b = right;
    int order = strcmp(a->mgid, b->mgid);

    return order ? order : (a->item->place > b->item->place) - (a->item->place < b->item->place);
}

static void refuse_repeats(const struct config_critic *critic, struct listing *listings,
                           size_t count)
{
    if (count)
        qsort(listings, count, sizeof(*listings), by_mgid);
    for (size_t i = 1; i < count; i++) {
        if (strcmp(listings[i - 1].mgid, listings[i].mgid) == 0)
            config_complain(critic, listings[i].item->line, "%s is also in \"%s\", on line %ld",
                            listings[i].mgid, listings[i - 1].item->name,
                            listings[i - 1].item->line);
    }
}

void config_link_multicast_groups(const struct config *config, const struct config_critic *critic)
{
    const struct config_items *groups = &config->policy->lists[CONFIG_MULTICAST_GROUP];
    struct listing *listings = NULL;
    size_t count = 0;
    size_t capacity = 0;

    for (struct config_item *item = groups->items; item < groups->items + groups->count; item++) {
        const struct config_names *mgids = &item->multicast.mgids;

        if (!mgids->count)
            config_complain(critic, item->line, "this <MulticastGroup> needs an <Mgid>");
        if (!config_find_partition(config, (uint16_t)item->multicast.pkey))
            config_complain(critic, item->line,
                            "\"%s\" has the P_Key 0x%04" PRIx64 ", but no <Partition> does",
                            item->name, item->multicast.pkey);
        settle_sl(config, critic, item);
        for (size_t i = 0; i < mgids->count; i++) {
            refuse_broadcast(config, critic, item, mgids->items[i]);
            listings = cs_grow(listings, &capacity, count + 1, sizeof(*listings));
            listings[count++] = (struct listing){mgids->items[i], item};
        }
    }
    refuse_repeats(critic, listings, count);
    free(listings);
}
