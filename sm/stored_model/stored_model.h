/* sm/stored_model/stored_model.h - the master's model as records of the store, which carries them
 * to the disk and the standbys. The next master's SA answers from them until that master has read
 * the fabric. They may lack the last moment, so no table is planned from them. They hold no M_Key.
 * docs/internals/state.md has the format. */
#ifndef FM_SM_STORED_MODEL_STORED_MODEL_H
#define FM_SM_STORED_MODEL_STORED_MODEL_H

#include "sm/env.h"

/* Who stored the model. The order of the fields is part of the format. */
struct sm_model_origin {
    uint64_t base_version; /* of the family's MADs */
    uint64_t master_lid;
    uint64_t settings; /* a hash of those that all SMs ought to agree on */
    uint64_t has_unseen_switches;
};

/* False if no model is stored. */
bool sm_stored_model_origin(struct store *store, struct sm_model_origin *origin);
/* The model as it is seen from the port with that GUID. Every live port counts as 'inherited'.
 * NULL if a record is damaged, or that port is not in it. */
struct fabric *sm_stored_model_read(const struct sm_env *env, uint64_t own_guid);

struct sm_model_writer;

struct sm_model_writer *sm_model_writer_create(const struct sm_env *env);
/* Accepts NULL. */
void sm_model_writer_destroy(struct sm_model_writer *writer);
/* Stores about a millisecond's worth of what has changed, and returns whether more is left. Nobody
 * else may change the records while the writer exists. */
bool sm_model_writer_step(struct sm_model_writer *writer, struct fabric *snapshot,
                          uint64_t settings);

#endif
