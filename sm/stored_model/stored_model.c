#include "sm/stored_model/records.h"

#include "cs/alloc.h"
#include "fabric/changes.h"
#include "fabric/names.h"

#include <stdlib.h>

#define ORIGIN STORE_KEY(0)

enum {
    WORK_OF_A_STEP = 256 << 10,
    WORK_OF_A_LOOK = 512, /* at one node */
    FASTEST_LEVEL = 1,
};

bool sm_stored_model_origin(struct store *store, struct sm_model_origin *origin)
{
    return store_get_numbers(store, STORE_NODE, ORIGIN, origin, sizeof(*origin));
}

/* ---- Writing ---- */

struct sm_model_writer {
    const struct sm_env *env;
    struct sm_frames frames;
    struct sm_stored_lfts lfts;
    struct fabric *stored; /* NULL while the records are not this writer's */
    struct sm_model_origin origin;

    /* While a snapshot is being stored. */
    struct fabric *next;
    struct fabric_changes nodes; /* that are left to look at */
    fabric_node_id next_node;
    uint64_t mark;
};

struct sm_model_writer *sm_model_writer_create(const struct sm_env *env)
{
    struct sm_model_writer *writer = cs_alloc(1, sizeof(*writer));

    writer->env = env;
    writer->frames = (struct sm_frames){env->store, ZSTD_createCCtx(), 0};
    if (!writer->frames.compressor)
        abort();
    ZSTD_CCtx_setParameter(writer->frames.compressor, ZSTD_c_compressionLevel, FASTEST_LEVEL);
    ZSTD_CCtx_setParameter(writer->frames.compressor, ZSTD_c_checksumFlag, true);
    return writer;
}

void sm_model_writer_destroy(struct sm_model_writer *writer)
{
    if (!writer)
        return;
    ZSTD_freeCCtx(writer->frames.compressor);
    sm_stored_lfts_free(&writer->lfts);
    fabric_changes_free(&writer->nodes);
    fabric_release(writer->stored);
    fabric_release(writer->next);
    free(writer);
}

/* False if an id stands for another node than it did. */
static bool find_differences(struct sm_model_writer *writer)
{
    const struct fabric *before = writer->stored, *after = writer->next;

    if (!fabric_follows(before, after))
        return false;
    FABRIC_EACH_DIFFERING_NODE(id, before, after) {
        if (id < before->node_count &&
            (fabric_node(before, id)->info.guid != fabric_node(after, id)->info.guid ||
             fabric_node(before, id)->first_port != fabric_node(after, id)->first_port))
            return false;
        fabric_changes_add(&writer->nodes, id);
    }
    FABRIC_EACH_DIFFERING_PORT(id, before, after)
        fabric_changes_add(&writer->nodes, fabric_port(after, id)->node);
    FABRIC_EACH_DIFFERING_ENDPOINT(id, before, after) {
        fabric_port_id port = fabric_endpoint(after, id)->port;

        if (port != FABRIC_NONE)
            fabric_changes_add(&writer->nodes, fabric_port(after, port)->node);
    }
    return true;
}

static void begin(struct sm_model_writer *writer, struct fabric *snapshot, uint64_t settings)
{
    writer->next = fabric_share(snapshot);
    writer->next_node = 0;
    writer->origin = (struct sm_model_origin){
        .base_version = writer->env->family->base_version,
        .master_lid = fabric_lid_of(snapshot, snapshot->local_port),
        .settings = settings,
        .has_unseen_switches = snapshot->has_unseen_switches,
    };
    if (find_differences(writer))
        return;
    fabric_release(writer->stored);
    writer->stored = NULL;
    writer->mark = store_mark(writer->env->store);
    fabric_changes_add_all(&writer->nodes, snapshot);
    sm_stored_lfts_begin(&writer->lfts, writer->env->store, snapshot);
}

static void store_node(struct sm_model_writer *writer, fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(writer->next, id);
    const struct fabric_node *was = fabric_node_before(writer->stored, writer->next, id);

    writer->frames.work += WORK_OF_A_LOOK;
    if (fabric_is_away(node)) {
        /* It may be back under another id, with other ports. */
        if (fabric_find_node(writer->next, node->info.guid) != FABRIC_NONE)
            return;
        sm_frame_remove(writer->env->store, STORE_NODE, node->info.guid);
        sm_stored_lfts_remove(&writer->lfts, node->info.guid);
        return;
    }
    if (!sm_node_is_unchanged(writer->stored, writer->next, id))
        sm_node_put(&writer->frames, writer->env->family, writer->next, id);
    if (node->lft && (!was || was->lft != node->lft)) {
        sm_stored_lfts_change(&writer->lfts, node, was ? was->lft : NULL);
        writer->frames.work += node->lft->block_count * sizeof(uint64_t);
    }
}

static void finish(struct sm_model_writer *writer)
{
    struct store *store = writer->env->store;

    store_put_numbers(store, STORE_NODE, ORIGIN, &writer->origin, sizeof(writer->origin));
    if (!writer->stored)
        store_remove_older(store, STORE_MODEL, writer->mark);
    fabric_changes_free(&writer->nodes);
    fabric_release(writer->stored);
    writer->stored = writer->next;
    writer->next = NULL;
}

bool sm_model_writer_step(struct sm_model_writer *writer, struct fabric *snapshot,
                          uint64_t settings)
{
    if (!writer->next && snapshot == writer->stored)
        return false;
    if (!writer->next)
        begin(writer, snapshot, settings);
    writer->frames.work = 0;
    while (writer->frames.work < WORK_OF_A_STEP) {
        fabric_node_id id = fabric_changes_next(&writer->nodes, writer->next_node);

        if (id == FABRIC_NONE) {
            if (!sm_stored_lfts_put(&writer->lfts, &writer->frames, writer->next, WORK_OF_A_STEP))
                finish(writer);
            break;
        }
        store_node(writer, id);
        writer->next_node = id + 1;
    }
    return writer->next || snapshot != writer->stored;
}

/* ---- Reading ---- */

struct search {
    struct fabric *fabric;
    fabric_node_id *queue; /* of switches, in the order in which they were reached */
    size_t count;
    bool *is_reached;
};

static void reach_beyond(struct search *search, fabric_port_id port)
{
    fabric_port_id far = fabric_peer(search->fabric, port);
    fabric_node_id id = far == FABRIC_NONE ? FABRIC_NONE : fabric_port(search->fabric, far)->node;

    if (id == FABRIC_NONE || search->is_reached[id] ||
        fabric_link_state(search->fabric, port) != FABRIC_ACTIVE)
        return;
    search->is_reached[id] = true;
    fabric_edit_node(search->fabric, id)->via = port;
    if (fabric_on_switch(search->fabric, far))
        search->queue[search->count++] = id;
}

/* Gives each node that live links lead to a directed route, through a silent switch only where
 * there is no other. The rest is removed. */
static void find_directed_routes(struct fabric *fabric)
{
    struct search search = {fabric, cs_alloc(fabric->node_count, sizeof(fabric_node_id)), 0,
                            cs_alloc(fabric->node_count, sizeof(bool))};
    fabric_node_id own = fabric_port(fabric, fabric->local_port)->node;

    search.is_reached[own] = true;
    if (fabric_on_switch(fabric, fabric->local_port))
        search.queue[search.count++] = own;
    else
        reach_beyond(&search, fabric->local_port);
    for (int through_silent = 0; through_silent <= 1; through_silent++) {
        for (size_t i = 0; i < search.count; i++) {
            const struct fabric_node *node = fabric_node(fabric, search.queue[i]);

            if (node->silent && !through_silent)
                continue;
            FABRIC_EACH_PORT_OF(port, node)
                reach_beyond(&search, port);
        }
    }
    FABRIC_EACH_NODE(id, fabric) {
        if (!search.is_reached[id])
            fabric_remove_node(fabric, id);
    }
    free(search.queue);
    free(search.is_reached);
}

static void note_live_ports(struct fabric *fabric)
{
    FABRIC_EACH_NODE(id, fabric)
        fabric_note_live_ports(fabric, id);
    FABRIC_EACH_PORT(id, fabric) {
        struct fabric_port *port = fabric_edit_port(fabric, id);

        port->inherited = port->found_active;
        if (port->endpoint != FABRIC_NONE && !fabric_is_end_port(fabric, id))
            fabric_clear_port(fabric, id);
    }
}

struct fabric *sm_stored_model_read(const struct sm_env *env, uint64_t own_guid)
{
    struct fabric *fabric = sm_nodes_read(env->store, env->family);
    struct sm_model_origin origin;

    if (!fabric || !sm_stored_model_origin(env->store, &origin) ||
        fabric_find_port(fabric, own_guid) == FABRIC_NONE ||
        !sm_stored_lfts_read(env->store, fabric)) {
        fabric_release(fabric);
        return NULL;
    }
    fabric->local_port = fabric_find_port(fabric, own_guid);
    fabric->has_unseen_switches = origin.has_unseen_switches;
    find_directed_routes(fabric);
    note_live_ports(fabric);
    fabric_index_lids(fabric);
    fabric_use_name_map(fabric, env->config.name_map);
    return fabric;
}
