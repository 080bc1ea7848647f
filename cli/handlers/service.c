/* `fmctl service`: a client of the SA's service registry. */
#include "cli/common/sa_client.h"
#include "cli/handlers/handlers.h"
#include "daemon/protocol/records.h"
#include "sa/registry/registry.h"

#include <openssl/sha.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define WHOLE_RECORD ((UINT64_C(1) << 37) - 1)
#define IDENTITY (SA_SERVICE_BY_ID | SA_SERVICE_BY_GID | SA_SERVICE_BY_PKEY)

enum {
    /* The first byte of the ids that a subnet's administrator may give out. */
    LOCAL_SERVICE_ID = 0x02
};

struct job {
    const struct cli_options *options;
    const char *name;
    struct cli_sa sa;
    uint8_t record[SA_SERVICE_SIZE];
};

static json_t *refusal(const struct job *job, const char *reason)
{
    struct cs_error error;

    cs_fail(&error, "service \"%s\": %s", job->name, reason);
    return cli_refusal(error.message);
}

static const char *reason_for(uint16_t status)
{
    switch (status) {
    case SA_STATUS(REQ_DENIED):
        return "it is protected by another key";
    case SA_STATUS(NO_RECORDS):
        return "this port has not registered it, or its lease has run out";
    case SA_STATUS(NO_RESOURCES):
        return "this port has registered as many services as it may";
    case SA_STATUS(REQ_INVALID):
        return "the SA refused it; is this port in that partition?";
    default:
        return "the SA refused the request";
    }
}

static void put_key(struct job *job)
{
    memcpy(job->record + SA_SERVICE_KEY_AT, job->options->key, SA_SERVICE_KEY_SIZE);
}

/* The record that the options describe. The same name gives the same id on every host. */
static void describe(struct job *job)
{
    const struct cli_options *options = job->options;
    uint8_t *record = job->record;
    uint8_t digest[SHA256_DIGEST_LENGTH];

    SHA256((const uint8_t *)job->name, strlen(job->name), digest);
    digest[0] = LOCAL_SERVICE_ID;
    memset(record, 0, SA_SERVICE_SIZE);
    ib_put(record, SA_SERVICE_ID,
           cli_has(options, CLI_ID) ? options->id : ib_get(digest, SA_SERVICE_ID));
    ib_put(record, SA_SERVICE_PREFIX, job->sa.prefix);
    ib_put(record, SA_SERVICE_GUID, job->sa.guid);
    ib_put(record, SA_SERVICE_PKEY, options->pkey);
    ib_put(record, SA_SERVICE_LEASE, options->lease ? options->lease : SA_LEASE_FOREVER);
    memcpy(record + SA_SERVICE_NAME_AT, job->name, strlen(job->name));
    put_key(job);
}

static bool ask(struct job *job, uint8_t method, uint64_t components, struct cli_sa_reply *reply)
{
    struct cli_sa_request request = {method, UMAD_SA_ATTR_SERVICE_REC, components, {0}};

    memcpy(request.record, job->record, SA_SERVICE_SIZE);
    return cli_sa_ask(&job->sa, &request, SA_SERVICE_SIZE, reply);
}

static json_t *change(struct job *job, uint8_t method, uint64_t components)
{
    struct cli_sa_reply reply;

    if (!ask(job, method, components, &reply))
        return NULL;
    free(reply.records);
    if (reply.status && !(reply.was_resent && reply.status == SA_STATUS(NO_RECORDS)))
        return refusal(job, reason_for(reply.status));
    return json_pack("{s[o]}", "services", daemon_describe_service(job->record));
}

enum ownership {
    UNANSWERED,
    OURS,
    TAKEN_OVER, /* another port has it with the same id */
    ABSENT,
};

/* Looks for the instance that the options mean. If this port has it, it becomes the job's record.
 */
static enum ownership look_up(struct job *job)
{
    const struct cli_options *options = job->options;
    uint64_t id = ib_get(job->record, SA_SERVICE_ID);
    enum ownership ownership = ABSENT;
    struct cli_sa_reply reply;

    if (!ask(job, UMAD_SA_METHOD_GET_TABLE,
             SA_SERVICE_BY_NAME | (cli_has(options, CLI_ID) ? SA_SERVICE_BY_ID : 0) |
                 (options->pkey ? SA_SERVICE_BY_PKEY : 0),
             &reply))
        return UNANSWERED;
    for (size_t i = 0; i < reply.count && ownership != OURS; i++) {
        const uint8_t *found = reply.records + i * SA_SERVICE_SIZE;

        if (ib_get(found, SA_SERVICE_GUID) == job->sa.guid) {
            ownership = OURS;
            memcpy(job->record, found, SA_SERVICE_SIZE);
            put_key(job);
        } else if (sa_service_has_key(job->record) && ib_get(found, SA_SERVICE_ID) == id) {
            ownership = TAKEN_OVER;
        }
    }
    free(reply.records);
    return ownership;
}

static json_t *register_service(struct job *job)
{
    return change(job, UMAD_METHOD_SET, WHOLE_RECORD);
}

static json_t *renew(struct job *job)
{
    enum ownership ownership = look_up(job);

    if (ownership == UNANSWERED)
        return NULL;
    if (ownership == TAKEN_OVER)
        return refusal(job, "an instance on another port has taken it over");
    if (ownership == ABSENT && !job->options->every)
        return refusal(job, reason_for(SA_STATUS(NO_RECORDS)));
    if (job->options->lease)
        ib_put(job->record, SA_SERVICE_LEASE, job->options->lease);
    return register_service(job);
}

/* Goes on through the SA's absences, and registers again what a new SA does not know. */
static json_t *keep_alive(struct job *job)
{
    cs_time every = job->options->every;
    struct timespec pause = {(time_t)(every / CS_SECOND), (long)(every % CS_SECOND) * 1000};

    for (;;) {
        json_t *answer = renew(job);
        if (!every || json_object_get(answer, "error"))
            return answer;
        if (!answer)
            fprintf(stderr, "fmctl: %s; still trying\n", job->sa.call->error->message);
        json_decref(answer);
        nanosleep(&pause, NULL);
    }
}

static json_t *delete_service(struct job *job)
{
    enum ownership ownership = look_up(job);

    if (ownership == UNANSWERED)
        return NULL;
    /* An instance that was replaced must not take its successor with it. */
    if (ownership != OURS)
        return refusal(job, reason_for(SA_STATUS(NO_RECORDS)));
    return change(job, UMAD_SA_METHOD_DELETE, IDENTITY | SA_SERVICE_BY_NAME | SA_SERVICE_BY_KEY);
}

static json_t *run(const struct cli_call *call, json_t *(*body)(struct job *job))
{
    struct job job = {call->options, call->arguments[0], cli_sa_create(call), {0}};
    json_t *answer = NULL;

    if (!*job.name || strlen(job.name) > SA_SERVICE_NAME_SIZE)
        return refusal(&job, "a name has 1 to 64 bytes");
    if (cli_sa_await(&job.sa)) {
        describe(&job);
        answer = body(&job);
    }
    cli_sa_close(&job.sa);
    return answer;
}

json_t *cli_service_register(const struct cli_call *call)
{
    return run(call, register_service);
}

json_t *cli_service_keepalive(const struct cli_call *call)
{
    return run(call, keep_alive);
}

json_t *cli_service_delete(const struct cli_call *call)
{
    return run(call, delete_service);
}

json_t *cli_service_list(const struct cli_call *call)
{
    struct job job = {call->options, "", cli_sa_create(call), {0}};
    struct cli_sa_reply reply;

    if (!cli_has(call->options, CLI_SA))
        return cli_ask(call, (char *[]){"services", NULL});
    if (!ask(&job, UMAD_SA_METHOD_GET_TABLE, 0, &reply))
        return NULL;
    cli_sa_close(&job.sa);
    if (reply.status)
        return cli_refusal("the SA refused to list the services");

    json_t *rows = json_array();
    for (size_t i = 0; i < reply.count; i++)
        json_array_append_new(rows, daemon_describe_service(reply.records + i * SA_SERVICE_SIZE));
    free(reply.records);
    return json_pack("{so}", "services", rows);
}

void cli_show_services(json_t *answer)
{
    struct cli_column columns[] = {
        {"SERVICE", "name", false},
        {"ID", "id", false},
        {"GID", "gid", false},
        {"P_KEY", "pkey", false},
        {"LEASE", "lease_seconds", true},
        {"LEFT", "seconds_left", true},
        {"KEY", "has_key", false},
        {"NODE", "node", false},
        {0},
    };
    const json_t *rows = json_object_get(answer, "services");

    /* Only the daemon knows the last three. */
    for (size_t i = 0; json_array_size(rows) && columns[i].key; i++) {
        if (!json_object_get(json_array_get(rows, 0), columns[i].key))
            columns[i].key = NULL;
    }
    cli_print_table(columns, rows);
}
