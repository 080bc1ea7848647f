/* sm/stored_m_keys.h - the record of the M_Key generations that masters have given out, the latest
 * first. Its kind is STORE_KEYS or STORE_SEALED_KEYS. Safe from any thread. */
#ifndef FM_SM_STORED_M_KEYS_H
#define FM_SM_STORED_M_KEYS_H

#include "config/config.h"
#include "ib/wire.h"
#include "store/store.h"

#include <string.h>

#define SM_M_KEYS_RECORD STORE_BYTES("m_key")

enum {
    SM_STORED_M_KEYS = 6,
    SM_M_KEY_GENERATION_SIZE = 8 + CONFIG_SECRET_SIZE,
};

/* Returns how many there are. */
static inline size_t sm_stored_m_keys_get(struct store *store, enum store_kind kind,
                                          struct config_m_keys keys[SM_STORED_M_KEYS])
{
    uint8_t record[SM_STORED_M_KEYS][SM_M_KEY_GENERATION_SIZE];
    size_t count = 0;

    if (!store_get(store, kind, SM_M_KEYS_RECORD, record, sizeof(record)))
        return 0;
    for (size_t i = 0; i < SM_STORED_M_KEYS; i++) {
        keys[count].shared = ib_get(record[i], IB_BYTES(0, 8));
        memcpy(keys[count].secret.bytes, record[i] + sizeof(keys->shared), CONFIG_SECRET_SIZE);
        count += config_m_keys_are_set(&keys[count]);
    }
    return count;
}

#endif
