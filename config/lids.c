/* Subnet/FixedLids: the LIDs that are set aside for certain ports. */

#include "config/settings.h"
#include "cs/alloc.h"
#include "cs/map.h"
#include "cs/text.h"
#include "fabric/names.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct config_lids {
    struct cs_map by_guid;
    uint64_t holders[FABRIC_MAX_UNICAST_LID + 1];
};

static void forget(void *lids)
{
    cs_map_clear(&((struct config_lids *)lids)->by_guid);
    free(lids);
}

bool config_parse_fixed_lid(const char *word, uint64_t *guid, uint64_t *lid, struct cs_error *error)
{
    char digits[CONFIG_LONGEST_NAME + 1];
    size_t length = strcspn(word, "=");

    snprintf(digits, sizeof(digits), "%.*s", (int)length, word);
    if (!word[length] || !cs_parse_number(word + length + 1, lid) || !*lid ||
        *lid > FABRIC_MAX_UNICAST_LID) {
        cs_fail(error,
                "\"%.64s\" is not a port GUID and a LID from 1 to %d, such as "
                "0x0002c90300a1b2c3=17",
                word, FABRIC_MAX_UNICAST_LID);
        return false;
    }
    return cs_read_guid(digits, CS_GUID_FM, guid, error);
}

static bool add_pair(struct config_lids *lids, const char *word, struct cs_error *error)
{
    uint64_t guid;
    uint64_t lid;

    if (!config_parse_fixed_lid(word, &guid, &lid, error))
        return false;
    if (cs_map_get(&lids->by_guid, guid) != CS_MAP_NONE)
        return cs_fail(error, "<FixedLids>: the port " FABRIC_GUID " is listed twice", guid);
    if (lids->holders[lid])
        return cs_fail(error, "<FixedLids>: LID %" PRIu64 " is listed twice", lid);
    cs_map_put(&lids->by_guid, guid, (uint32_t)lid);
    lids->holders[lid] = guid;
    return true;
}

bool config_load_fixed_lids(struct config *config, struct cs_error *error)
{
    if (!config->fixed_lids.count)
        return true;

    struct config_lids *lids = config_keep(config, cs_alloc(1, sizeof(*lids)), forget);
    config->lid_index = lids;
    for (size_t i = 0; i < config->fixed_lids.count; i++) {
        if (!add_pair(lids, config->fixed_lids.items[i], error))
            return false;
    }
    return true;
}

fabric_lid config_fixed_lid(const struct config *config, uint64_t port_guid)
{
    uint32_t lid =
        config->lid_index ? cs_map_get(&config->lid_index->by_guid, port_guid) : CS_MAP_NONE;

    return lid == CS_MAP_NONE ? 0 : lid;
}

uint64_t config_fixed_lid_holder(const struct config *config, fabric_lid lid)
{
    return config->lid_index && lid <= FABRIC_MAX_UNICAST_LID ? config->lid_index->holders[lid] : 0;
}
