/* A standby's copy of what a master of another make knows, by the SA's standard queries. */
#include "sm/sync/sync_private.h"

#include "cs/alloc.h"
#include "cs/map.h"
#include "sa/registry/journal.h"

#include <string.h>

#define FIRST_DELAY (500 * CS_MS) /* a master that is an fm starts replicating sooner */
#define INTERVAL (5 * CS_SECOND)
#define TIME_PER_RECORD (CS_MS / 2) /* so that a large subnet's SA is asked less often */
#define WAIT (3 * CS_SECOND)

enum {
    PKEY_INDEXES = 3,       /* known SMs put the management P_Key at one of these */
    TID_SPACE = 0xe0000000, /* apart from that of the SA's Reports */
    MOST_REPLIES = 4,
};

static void copy_member(struct store *store, const uint8_t *record)
{
    uint8_t group[SA_MEMBER_SIZE];
    struct sa_stored_member member = {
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
    sa_journal_group(store, group, true);
    sa_journal_member(store, &member);
}

static void copy_service(struct store *store, const uint8_t *record)
{
    sa_journal_service(store, record, ib_get(record, SA_SERVICE_GUID), true);
}

static void copy_subscription(struct store *store, const uint8_t *record)
{
    uint8_t inform[SA_INFORM_SIZE] = {0};

    memcpy(inform, record + SA_SUBSCRIPTION_INFORM_AT, SA_INFORM_USED_SIZE);

    struct sa_stored_subscription subscription = {
        .guid = ib_get(record, SA_GID_GUID),
        /* OpenSM numbers them all alike. */
        .number = (uint16_t)cs_hash(inform, sizeof(inform)),
        .inform = inform,
        .address.qp = ib_get(inform, SA_INFORM_QP),
        .pkey = FABRIC_PKEY_DEFAULT,
    };
    sa_journal_subscription(store, &subscription, true);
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

void sm_foreign_sa_listen(struct sm_sync *sync)
{
    struct foreign_sa *foreign = &sync->foreign_sa;
    struct mai_filter replies = {
        .name = "Shadow.reply",
        .value = {.mgmt_class = UMAD_CLASS_SUBN_ADM, .method = UMAD_SA_METHOD_GET_TABLE_RESP},
        .mask = {.mgmt_class = UINT8_MAX, .method = UINT8_MAX},
        .queue = foreign->inbox = cs_queue_create(MOST_REPLIES, sync->wakeup),
    };

    foreign->tables_copied = cs_counters_get(sync->view->env->counters, "shadow.tables");
    mai_create_filter(sync->view->env->mai, &replies);
}

/* Each family's usual SM has its own public key, which is the same for its SA. */
static uint64_t key_on_the_wire(const struct sm_sync *sync)
{
    uint8_t data[IB_MAD_SIZE] = {0};

    sync->view->env->family->write_sm(
        data, &(struct ib_sm_info){.key = sync->view->config.secrets.sa_key});
    return ib_get(data, IB_SM_KEY);
}

static void ask(struct sm_sync *sync)
{
    struct foreign_sa *foreign = &sync->foreign_sa;
    uint8_t mad[IB_MAD_SIZE] = {UMAD_BASE_VERSION, UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION,
                                UMAD_SA_METHOD_GET_TABLE};
    struct ib_address to = {
        .lid = (uint16_t)sync->view->other.lid, .qp = SA_QP, .pkey_index = foreign->pkey_index};

    foreign->tid = TID_SPACE | (uint16_t)(foreign->tid + 1);
    foreign->is_asking = true;
    foreign->due = sync->view->now + WAIT;
    ib_put(mad, IB_MAD_TID_LOW, foreign->tid);
    ib_put(mad, IB_MAD_ATTRIBUTE, tables[foreign->table].attribute);
    /* Only a trusted caller is told who the members are. */
    ib_put(mad, IB_SA_KEY, key_on_the_wire(sync));
    mai_send(sync->view->env->mai, &to, mad, sizeof(mad), WAIT);
}

static void copy_table(struct sm_sync *sync, const struct ib_mad *mad)
{
    const struct table *table = &tables[sync->foreign_sa.table];
    struct store *store = sync->view->env->store;
    const uint8_t *reply = mad->whole ? mad->whole : mad->data;
    size_t length = mad->whole ? mad->whole_length : mad->length;
    size_t stride = ib_get(reply, IB_SA_ATTRIBUTE_OFFSET) * SA_RECORD_ALIGNMENT;
    uint64_t mark = store_mark(store);

    /* An empty table may give no size. */
    if (stride && stride < table->record_size)
        return;
    for (size_t at = IB_SA_DATA; stride && at + stride <= length; at += stride) {
        table->copy(store, reply + at);
        sync->foreign_sa.records++;
    }
    store_remove_older(store, table->kinds, mark);
    cs_count(sync->foreign_sa.tables_copied);
    sync->has_news |= !sync->foreign_sa.has_copied;
    sync->foreign_sa.has_copied = true;
    /* That master may not live to answer another poll. */
    sm_sync_note_master(sync, &sync->view->other.info, sync->view->other.lid);
}

static void take_reply(struct sm_sync *sync, const struct ib_mad *mad)
{
    struct foreign_sa *foreign = &sync->foreign_sa;

    if (!foreign->is_asking || mad->length < IB_SA_DATA || mad->from.lid != sync->view->other.lid ||
        ib_get(mad->data, IB_MAD_TID_LOW) != foreign->tid ||
        ib_get(mad->data, IB_MAD_ATTRIBUTE) != tables[foreign->table].attribute)
        return;
    if (ib_get(mad->data, IB_MAD_STATUS) == UMAD_STATUS_SUCCESS)
        copy_table(sync, mad);
    foreign->is_asking = false;
    foreign->due = sync->view->now;
    if (++foreign->table < CS_COUNT(tables))
        return;
    foreign->due += CS_MAX(INTERVAL, foreign->records * TIME_PER_RECORD);
    foreign->table = foreign->records = 0;
}

/* The GUID of the master whose SA is to be copied, or 0. */
static uint64_t master_to_copy(const struct sm_sync *sync)
{
    const struct sm_peer *master = &sync->view->other;
    bool is_needed = sync->view->self.state == IB_SM_STANDBY &&
                     master->info.state == IB_SM_MASTER && master->lid &&
                     master->guid != sync->replica.master &&
                     sm_view_rank(sync->view) < SM_WARM_STANDBYS;
    /* A secret SA_Key is not told to an SM that has not shown the SM_Key. */
    bool is_trusted = master->info.key == sync->view->self.key ||
                      sync->view->config.secrets.sa_key == CONFIG_PUBLIC_KEY;

    return is_needed && is_trusted ? master->guid : 0;
}

cs_time sm_sync_run_foreign_sa(struct sm_sync *sync)
{
    struct foreign_sa *foreign = &sync->foreign_sa;
    uint64_t master = master_to_copy(sync);
    struct ib_mad *mad;

    if (master != foreign->master) {
        foreign->master = master;
        foreign->has_copied = foreign->is_asking = false;
        foreign->table = foreign->records = 0;
        foreign->due = sync->view->now + FIRST_DELAY;
        sync->has_news = true;
    }
    while ((mad = cs_queue_pop(foreign->inbox))) {
        take_reply(sync, mad);
        ib_mad_release(mad);
    }
    if (!master)
        return CS_NEVER;
    if (foreign->due > sync->view->now)
        return foreign->due;
    /* A standby does not read its own P_Key table. */
    if (foreign->is_asking)
        foreign->pkey_index = (foreign->pkey_index + 1) % PKEY_INDEXES;
    ask(sync);
    return foreign->due;
}
