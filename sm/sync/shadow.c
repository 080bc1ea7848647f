/* A standby's copy of what a master of another make knows, by the SA's standard queries. */
#include "sm/election/election_private.h"

#include "cs/alloc.h"
#include "sa/registry/journal.h"

#include <string.h>

#define FIRST_DELAY (500 * CS_MS) /* in which an fm that can mirror will have called */
#define INTERVAL (5 * CS_SECOND)
#define TIME_PER_RECORD (CS_MS / 2) /* so that a large subnet's SA is asked less often */
#define WAIT (3 * CS_SECOND)

enum {
    PKEY_INDEXES = 3,       /* where the SMs that are known keep the management partition */
    TID_SPACE = 0xe0000000, /* apart from that of the SA's Reports */
    MOST_REPLIES = 4,
};

static void copy_member(struct store *store, const uint8_t *record)
{
    uint8_t group[SA_MEMBER_SIZE];
    struct sa_noted_member member = {
        .mgid = record,
        .guid = ib_get(record, SA_MEMBER_GUID),
        .registrar = ib_get(record, SA_MEMBER_GUID),
        .join_state = ib_get(record, SA_MEMBER_JOIN_STATE),
        .proxy = ib_get(record, SA_MEMBER_PROXY),
    };

    if (ib_get(record, SA_MGID_MARK) != SA_MULTICAST_BYTE)
        return;
    memcpy(group, record, sizeof(group));
    ib_put(group, SA_MEMBER_PREFIX, 0);
    ib_put(group, SA_MEMBER_GUID, 0);
    ib_put(group, SA_MEMBER_JOIN_STATE, 0);
    ib_put(group, SA_MEMBER_PROXY, 0);
    sa_journal_group(store, group);
    sa_journal_member(store, &member);
}

static void copy_service(struct store *store, const uint8_t *record)
{
    sa_journal_service(store, record, ib_get(record, SA_SERVICE_GUID));
}

static void copy_subscription(struct store *store, const uint8_t *record)
{
    uint8_t inform[SA_INFORM_SIZE] = {0};

    memcpy(inform, record + SA_SUBSCRIPTION_INFORM_AT, SA_INFORM_USED_SIZE);

    struct sa_noted_subscription subscription = {
        .guid = ib_get(record, SA_GID_GUID),
        /* OpenSM numbers them all alike. */
        .number = (uint16_t)sa_hash(inform, sizeof(inform)),
        .inform = inform,
        .address.qp = ib_get(inform, SA_INFORM_QP),
        .pkey = FABRIC_PKEY_DEFAULT,
    };
    sa_journal_subscription(store, &subscription);
}

static const struct table {
    uint16_t attribute;
    size_t record_size;
    unsigned kinds;
    void (*copy)(struct store *store, const uint8_t *record);
} tables[] = {
    {UMAD_SA_ATTR_MCMEMBER_REC, SA_MEMBER_SIZE, STORE_BIT(STORE_GROUP) | STORE_BIT(STORE_MEMBER),
     copy_member},
    {UMAD_SA_ATTR_SERVICE_REC, SA_SERVICE_SIZE, STORE_BIT(STORE_SERVICE), copy_service},
    {UMAD_SA_ATTR_INFORM_INFO_REC, SA_SUBSCRIPTION_SIZE, STORE_BIT(STORE_SUBSCRIPTION),
     copy_subscription},
};

void sm_shadow_listen(struct sm_election *election)
{
    struct shadow *shadow = &election->shadow;
    struct mai_filter replies = {
        .name = "Shadow.reply",
        .value = {.mgmt_class = UMAD_CLASS_SUBN_ADM, .method = UMAD_SA_METHOD_GET_TABLE_RESP},
        .mask = {.mgmt_class = UINT8_MAX, .method = UINT8_MAX},
        .queue = shadow->inbox = cs_queue_create(MOST_REPLIES, election->wakeup),
    };

    shadow->tables_copied = cs_counters_get(election->env->counters, "shadow.tables");
    mai_create_filter(election->env->mai, &replies);
}

void sm_shadow_finish(struct sm_election *election)
{
    mai_delete_filters_of(election->env->mai, election->shadow.inbox);
    cs_queue_destroy(election->shadow.inbox, ib_mad_release);
}

/* Each family's usual SM has its own public key, which is the same for its SA. */
static uint64_t key_on_the_wire(const struct sm_election *election)
{
    uint8_t data[IB_MAD_SIZE] = {0};

    election->env->family->write_sm(data,
                                    &(struct ib_sm_info){.key = election->config.secrets.sa_key});
    return ib_get(data, IB_SM_KEY);
}

static void ask(struct sm_election *election)
{
    struct shadow *shadow = &election->shadow;
    uint8_t mad[IB_MAD_SIZE] = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                                UMAD_SA_METHOD_GET_TABLE};
    struct ib_address to = {
        .lid = (uint16_t)election->role.other.lid, .qp = SA_QP, .pkey_index = shadow->pkey_index};

    shadow->tid = TID_SPACE | (uint16_t)(shadow->tid + 1);
    shadow->is_asking = true;
    shadow->due = election->now + WAIT;
    ib_put(mad, IB_MAD_TID_LOW, shadow->tid);
    ib_put(mad, IB_MAD_ATTRIBUTE, tables[shadow->table].attribute);
    /* Only a trusted caller is told who the members are. */
    ib_put(mad, IB_SA_KEY, key_on_the_wire(election));
    mai_send(election->env->mai, &to, mad, sizeof(mad), WAIT);
}

static void copy_table(struct sm_election *election, const struct ib_mad *mad)
{
    const struct table *table = &tables[election->shadow.table];
    struct store *store = election->env->store;
    const uint8_t *reply = mad->whole ? mad->whole : mad->data;
    size_t length = mad->whole ? mad->whole_length : mad->length;
    size_t stride = ib_get(reply, IB_SA_ATTRIBUTE_OFFSET) * SA_RECORD_ALIGNMENT;
    uint64_t mark = store_mark(store);

    /* An empty table may give no size. */
    if (stride && stride < table->record_size)
        return;
    for (size_t at = IB_SA_DATA; stride && at + stride <= length; at += stride) {
        table->copy(store, reply + at);
        election->shadow.records++;
    }
    store_remove_unput(store, table->kinds, mark);
    cs_count(election->shadow.tables_copied);
    election->roster_is_stale |= !election->shadow.has_copied;
    election->shadow.has_copied = true;
    /* That master may not live to answer another poll. */
    sm_freshness_note_master(election, &election->role.other.info, election->role.other.lid);
}

static void take_reply(struct sm_election *election, const struct ib_mad *mad)
{
    struct shadow *shadow = &election->shadow;

    if (!shadow->is_asking || mad->length < IB_SA_DATA ||
        mad->from.lid != election->role.other.lid ||
        ib_get(mad->data, IB_MAD_TID_LOW) != shadow->tid ||
        ib_get(mad->data, IB_MAD_ATTRIBUTE) != tables[shadow->table].attribute)
        return;
    if (ib_get(mad->data, IB_MAD_STATUS) == UMAD_STATUS_SUCCESS)
        copy_table(election, mad);
    shadow->is_asking = false;
    shadow->due = election->now;
    if (++shadow->table < CS_COUNT(tables))
        return;
    shadow->due += CS_MAX(INTERVAL, shadow->records * TIME_PER_RECORD);
    shadow->table = shadow->records = 0;
}

/* The GUID of the master to be shadowed, or 0. */
static uint64_t subject_of(const struct sm_election *election)
{
    const struct sm_peer *master = &election->role.other;
    bool is_needed = election->self.state == IB_SM_STANDBY && master->info.state == IB_SM_MASTER &&
                     master->lid && master->guid != election->mirror.replica.master &&
                     sm_list_rank(election) < WARM_STANDBYS;
    /* A secret SA_Key is not told to an SM that has not shown the SM_Key. */
    bool is_trusted = master->info.key == election->self.key ||
                      election->config.secrets.sa_key == CONFIG_PUBLIC_KEY;

    return is_needed && is_trusted ? master->guid : 0;
}

cs_time sm_shadow_run(struct sm_election *election)
{
    struct shadow *shadow = &election->shadow;
    uint64_t master = subject_of(election);
    struct ib_mad *mad;

    if (master != shadow->master) {
        shadow->master = master;
        shadow->has_copied = shadow->is_asking = false;
        shadow->table = shadow->records = 0;
        shadow->due = election->now + FIRST_DELAY;
        election->roster_is_stale = true;
    }
    while ((mad = cs_queue_pop(shadow->inbox))) {
        take_reply(election, mad);
        ib_mad_release(mad);
    }
    if (!master)
        return CS_NEVER;
    if (shadow->due > election->now)
        return shadow->due;
    /* A standby does not read its own P_Key table. */
    if (shadow->is_asking)
        shadow->pkey_index = (shadow->pkey_index + 1) % PKEY_INDEXES;
    ask(election);
    return shadow->due;
}
