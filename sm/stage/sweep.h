/* sm/stage/sweep.h - one run of a job: what its stages are given, and how they send SMPs.
 *
 * A job is a list of phases, and a phase a list of stages. A stage has a few steps and a state of
 * its own. It hands nothing on but what it puts into the model or the plan. Only the sweep's thread
 * touches any of this. */
#ifndef FM_SM_STAGE_SWEEP_H
#define FM_SM_STAGE_SWEEP_H

#include "sm/election/election.h"
#include "sm/mkey/m_keys.h"
#include "sm/plan/plan.h"
#include "sm/smp/requester.h"
#include "sm/stage/paths.h"

/* The lasting model. */
struct sm_model {
    struct fabric *fabric;          /* NULL until a sweep has discovered one */
    struct fabric *before;          /* a snapshot of it while a job discovers; otherwise NULL */
    struct fabric *recalled;        /* from the store, for one job */
    uint64_t term;                  /* in which this SM, as master, came to know its tables; or 0 */
    struct fabric_changes changes;  /* where work is left for the next sweep */
    bool is_all_changed;            /* or everywhere */
    struct fabric_changes reloaded; /* the end ports that a reload concerns, until their turn */
    bool is_in_force;               /* the last job that could write LFTs did all its work */
    bool has_blind_spot;            /* some live node did not answer discovery */
    uint32_t most_ports;            /* that it has had at once */
    struct fabric_changes unusual, looked_into; /* see sm_unusual_nodes() */
    struct sm_paths paths;
};

/* What lasts from sweep to sweep. Each part is known only to those who include its header. */
struct sm_parts {
    struct sm_model *model;
    struct sm_requester *requester;
    struct sm_election *election;
    struct sm_policy *policy;
    struct sm_m_keys *m_keys;
    struct sm_admission *admission;
    struct sm_suspects *suspects;
    struct sm_mastership *mastership;
    struct sm_groups *groups;
    struct sm_balance *balance;
    struct sm_repair *repair;
    struct sm_workloads *workloads;
    struct cs_log_limit *membership_limit;
    cs_counter *overlaps, *routes_paused;
};

enum sm_progress {
    SM_BEGUN,
    SM_DISCOVERED,
    SM_READ_BACK, /* the model has all that is known of the tables */
};

enum sm_again {
    SM_NOT_AGAIN,
    SM_SWEEP_AGAIN,
    SM_FABRIC_MOVED, /* likewise, and the model is no longer to be relied on */
};

enum sm_end {
    SM_UNDER_WAY,
    SM_COMPLETED,
    SM_STOPPED, /* by a stage */
    SM_INTERRUPTED,
};

struct sm_cause {
    bool hurried;       /* something broke: nodes that were silent last time get one try only */
    bool thorough;      /* a person asked: everything is read back */
    bool is_reload;     /* new settings are all that it is for */
    bool repairs_only;  /* it has gone ahead of a longer sweep, which sees to all else */
    bool follows_sweep; /* the fabric has only just been read */
    bool gives_way;     /* to a trap, as balancing does */
    struct sm_role role;
};

struct sm_sweep {
    const struct sm_env *env;
    struct sm_plan *plan;
    struct sm_parts parts;
    struct sm_cause cause;

    struct fabric *fabric;
    const struct fabric *previous; /* as the last job left it, with the same ids; may be NULL */
    struct fabric_changes *changes;

    /* Kept up to date for each step. */
    struct sm_role role;
    bool is_alarmed; /* a trap waits for the next sweep */
    cs_time began_at, now;
    uint64_t resends;
    void *state;     /* the stage's; starts zeroed */
    cs_time wake_at; /* set by a step that waits: when to call it at the latest, or 0 */

    bool in_charge;   /* the model is from this term as master */
    bool incremental; /* discovery takes on trust what gave no sign of a change */
    bool is_narrow;   /* and has asked only the switches that are concerned */
    uint64_t term;    /* 0 until the election has let this sweep write */

    /* The outcome. */
    enum sm_progress progress;
    enum sm_again again; /* see sm_sweep_again() */
    enum sm_end end;
    bool is_misled; /* the model is wrong about a path, so the job ends at once */
    bool port_is_down;
    bool has_asked_election;
    bool gave_way;
    struct {
        uint64_t lft_blocks;
        uint64_t routes_moved;  /* that worked, and that a repair had to move */
        uint64_t routes_paused; /* that worked, and that were withdrawn for a moment */
    } written;
    struct fabric_findings findings;
};

static inline void sm_sweep_again(struct sm_sweep *sweep, enum sm_again why)
{
    sweep->again = why > sweep->again ? why : sweep->again;
}

static inline bool sm_has_moved(const struct sm_sweep *sweep)
{
    return sweep->again == SM_FABRIC_MOVED;
}

static inline bool sm_is_to_give_way(const struct sm_sweep *sweep)
{
    return sweep->cause.gives_way && sweep->is_alarmed;
}

/* Only a master has a term. */
static inline bool sm_may_write(const struct sm_sweep *sweep)
{
    return sweep->term != 0;
}

/* Whether nobody but this master has written since the model was made. */
static inline bool sm_is_same_term(const struct sm_sweep *sweep)
{
    return sweep->term && sweep->term == sweep->parts.model->term;
}

static inline const struct fabric_port *sm_port_before(const struct sm_sweep *sweep,
                                                       fabric_port_id port)
{
    return fabric_port_before(sweep->previous, sweep->fabric, port);
}

/* Has the next sweep read the port's node again. */
static inline void sm_doubt_node(struct sm_sweep *sweep, fabric_port_id port)
{
    fabric_edit_node_of(sweep->fabric, port)->doubtful = true;
    fabric_changes_add(sweep->changes, fabric_port(sweep->fabric, port)->node);
}

/* ---- Stages ---- */

enum sm_step {
    SM_DONE,    /* go on once the requests just made are over */
    SM_AGAIN,   /* call this step again then */
    SM_WAITING, /* call it again when something has happened */
    SM_STOP,    /* end the job */
};

enum {
    SM_MOST_STEPS = 6,
    SM_REASON_SIZE = 128, /* of the text that says why a job runs */
};

struct sm_stage {
    const char *name;
    bool (*applies)(const struct sm_sweep *sweep); /* NULL if always */
    /* Each is called when no request is outstanding. */
    enum sm_step (*steps[SM_MOST_STEPS])(struct sm_sweep *sweep);
    size_t state_size;
    void (*free_state)(void *state); /* what it points at; may be NULL */
};

/* ---- model.c ---- */

enum sm_access {
    SM_READS_MODEL,
    SM_AMENDS_MODEL,
    SM_DISCOVERS, /* its changes are kept only once discovery is over */
    SM_RECALLS,   /* it works on 'recalled', which is dropped afterwards */
};

void sm_model_open(struct sm_sweep *sweep, enum sm_access access);
/* Adds ports that a reload concerns to the changes. A narrow sweep gets only some, so that no
 * repair waits long for one of its steps. */
void sm_take_reloaded_ports(struct sm_sweep *sweep);
static inline bool sm_has_reloaded_ports(const struct sm_model *model)
{
    return fabric_changes_next(&model->reloaded, 0) != FABRIC_NONE;
}

/* For a job that discovers. One that is cut short before it could write leaves the last model. */
static inline bool sm_keeps_model(const struct sm_sweep *sweep)
{
    return sweep->progress >= (sweep->end == SM_INTERRUPTED ? SM_READ_BACK : SM_DISCOVERED);
}

/* Keeps or drops what the job has made of the model. */
void sm_model_close(struct sm_sweep *sweep, enum sm_access access);
/* As the last job left it, or NULL. */
static inline const struct fabric *sm_last_model(const struct sm_model *model)
{
    return model->before ? model->before : model->fabric;
}

void sm_model_free(struct sm_model *model);
/* A set that has every node with an SM, with virtual ports or planes, or that may route by itself
 * or awaits a rewrite of its LFT. It has the changes too. Valid until the next call. */
const struct fabric_changes *sm_unusual_nodes(const struct sm_sweep *sweep);

/* Gives the SA a snapshot of the model as it is now. */
void sm_serve(struct sm_sweep *sweep);

/* ---- request.c ---- */

/* One request. 'port' is FABRIC_NONE for the local port, before or without a model. */
struct sm_call {
    const struct sm_op *op;
    fabric_port_id port;
    uint32_t block;
};

struct sm_op {
    uint8_t method;
    uint16_t attribute;
    bool beyond;                   /* goes to whatever is at the other end of the port's cable */
    uint8_t most_sends;            /* 0 for the usual retries */
    bool presumes_extended_speeds; /* of a port that is yet to be read */
    bool may_go_astray;            /* so it bears an M_Key only where a Get needs one */
    bool tries_key;                /* its block says which generation of M_Keys to send */
    uint16_t least_wait_ms;
    void (*fill)(struct sm_sweep *sweep, struct sm_call call, uint8_t *data);
    /* False if the data make no sense. */
    bool (*answered)(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data);
    void (*failed)(struct sm_sweep *sweep, struct sm_call call, uint16_t status);
};

#define SM_GET(name) .method = UMAD_METHOD_GET, .attribute = UMAD_SM_ATTR_##name
#define SM_SET(name) .method = UMAD_METHOD_SET, .attribute = UMAD_SM_ATTR_##name

/* The requester through which every job in 'sweep' will talk. */
struct sm_requester *sm_create_requester(struct sm_sweep *sweep, struct cs_wakeup *wakeup);

void sm_ask(struct sm_sweep *sweep, const struct sm_op *op, fabric_port_id port, uint32_t block);
/* The same, but false if it may wait and had better: see SM_NOT_YET. It must then be offered again.
 */
bool sm_offer(struct sm_sweep *sweep, const struct sm_op *op, fabric_port_id port, uint32_t block,
              bool may_wait);

/* As 'failed': records a fault that names the port, the attribute and the status, and doubts the
 * node. */
void sm_report(struct sm_sweep *sweep, struct sm_call call, uint16_t status);
/* The same where no reply will show in the model, as a silent node. */
void sm_report_silence(struct sm_sweep *sweep, struct sm_call call, uint16_t status);
/* For a request that the sweep can do without. */
void sm_ignore(struct sm_sweep *sweep, struct sm_call call, uint16_t status);

/* As 'answered': put a reply into the model, and keep its image. */
bool sm_take_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data);
bool sm_take_switch(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data);
extern const struct sm_op sm_reread_port;
/* Leaves the model as it is. False if the data make no sense. */
bool sm_read_port_state(const struct sm_env *env, const struct fabric *fabric, fabric_port_id port,
                        const uint8_t *data, enum fabric_port_state *state);

/* These write the data of a Set: the last reply's image, with that change. */
void sm_fill_port(const struct sm_sweep *sweep, fabric_port_id port,
                  const struct ib_port_change *change, uint8_t *data);
void sm_fill_switch(const struct sm_sweep *sweep, const struct fabric_node *node,
                    const struct fabric_switch_info *wanted, uint8_t *data);

/* ---- m_key_choice.c ---- */

/* The key for a request's first send (0), second and so on. */
uint64_t sm_m_key_for_send(const struct sm_sweep *sweep, const struct sm_call *call, unsigned send);
/* That send was answered. */
void sm_m_key_worked(struct sm_sweep *sweep, const struct sm_call *call, unsigned send);

/* ---- blocks.c. A block that is being written is unknown until the reply confirms it. ---- */

/* Whether its node may still be asked: it answers, and no request for that table has failed. */
bool sm_block_is_reachable(const struct sm_sweep *sweep, struct fabric_block_id block);
/* These return whether they sent anything: not if it is known, or already right, or unreachable.
 * An SL2VL table may be written to IB_ALL_INPUTS. */
bool sm_block_read(struct sm_sweep *sweep, struct fabric_block_id block);
bool sm_block_write(struct sm_sweep *sweep, struct fabric_block_id block, const void *wanted);

#endif
