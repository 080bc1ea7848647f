/* `fmctl job`. */
#include "cs/alloc.h"
#include "daemon/control/answers.h"
#include "fabric/servers.h"

#include <stdlib.h>
#include <string.h>

static bool begin_order(const struct daemon_request *request, struct sm_workload_order *order)
{
    if (!sm_workload_check_id(request->arguments[0], request->error))
        return false;
    snprintf(order->workload.id, sizeof(order->workload.id), "%s", request->arguments[0]);
    return request->report->role.state == IB_SM_MASTER ||
           cs_fail(request->error, DAEMON_NOT_MASTER);
}

static uint64_t place_order(const struct daemon_request *request, struct sm_workload_order *order)
{
    uint64_t ticket = sm_order_workload(request->state->sm, order);

    if (!ticket) {
        sm_workload_free(&order->workload);
        cs_fail(request->error, "%d jobs are waiting already", SM_MOST_WORKLOAD_ORDERS);
    }
    return ticket;
}

/* In place: each run of separators becomes one comma. */
static char *put_on_one_line(char *list)
{
    char *end = list;

    for (const char *at = list; *(at += strspn(at, CS_HOSTLIST_SEPARATORS));) {
        size_t length = strcspn(at, CS_HOSTLIST_SEPARATORS);

        if (end > list && end[-1] != '[' && *at != ']')
            *end++ = ',';
        end = (char *)memmove(end, at, length) + length;
        at += length;
    }
    *end = '\0';
    return cs_text_clean_copy(list, SM_LONGEST_HOSTLIST);
}

/* Notes the counts, and the names that were left out, for the answer. */
static bool find_servers(const struct daemon_request *request, const char *list,
                         struct sm_workload_order *order)
{
    struct sm_workload *workload = &order->workload;
    size_t count;
    struct cs_host_name *names = cs_hostlist_read(list, &count, request->error);

    if (!names)
        return false;

    struct fabric_servers servers = fabric_servers_find(request->report->fabric, names, count);
    json_t *unknown = json_array();
    for (uint32_t i = 0; i < servers.unknown_count; i++)
        json_array_append_new(unknown, json_string(names[servers.unknown[i]].text));
    json_object_update_new(request->notes, json_pack("{si si so}", "servers", servers.count,
                                                     "rails", servers.rails, "left_out", unknown));
    order->left_out = servers.unknown_count;
    if (order->left_out)
        order->first_left_out = names[servers.unknown[0]];
    workload->servers = servers.count;
    workload->rails = servers.rails;
    if (servers.count)
        workload->guids = cs_copy(servers.guids, sm_workload_size(workload), sizeof(uint64_t));
    else
        cs_fail(request->error,
                "no server is called \"%s\"%s; a server's name is the first word of its adapters' "
                "names in fmctl nodes",
                names->text, count > 1 ? ", or by any other name in the list" : "");
    fabric_servers_free(&servers);
    free(names);
    return workload->servers > 0;
}

uint64_t daemon_start_job_add(const struct daemon_request *request)
{
    struct sm_workload_order order = {0};

    if (!begin_order(request, &order))
        return 0;

    char *list = cs_format("%.*s", (int)request->file_size, request->file);
    bool is_valid = (strlen(list) == request->file_size ||
                     cs_fail(request->error, "the list of hosts has a NUL character")) &&
                    find_servers(request, list, &order);
    if (is_valid)
        order.workload.hosts = put_on_one_line(list);
    free(list);
    return is_valid ? place_order(request, &order) : 0;
}

uint64_t daemon_start_job_remove(const struct daemon_request *request)
{
    struct sm_workload_order order = {.removes = true};

    return begin_order(request, &order) ? place_order(request, &order) : 0;
}

bool daemon_has_routed_job(const struct daemon_request *request)
{
    struct sm_workload_order order;

    return sm_workload_outcome(request->state->sm, request->ticket, &order);
}

static json_t *list_words(char *text)
{
    json_t *words = json_array();

    for (char *rest, *word = strtok_r(text, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        json_array_append_new(words, json_string(word));
    return words;
}

static json_t *count_or_null(uint32_t count)
{
    return count ? json_integer(count) : json_null();
}

json_t *daemon_answer_job(const struct daemon_request *request)
{
    struct sm_workload_order order;

    if (!sm_workload_outcome(request->state->sm, request->ticket, &order))
        return daemon_refuse(request, "the order is still waiting");
    if (order.refusal)
        return daemon_refuse(request, "%s", order.refusal);

    json_t *answer = json_pack("{ss sb sb ss? sI sI so so}", "id", order.workload.id, "changed",
                               order.is_news, "routed", !order.obstacle, "obstacle", order.obstacle,
                               "routes_moved", (json_int_t)order.routes_moved, "blocks_written",
                               (json_int_t)order.blocks_written, "total_ms",
                               daemon_json_rounded((double)request->waited / CS_MS), "write_ms",
                               daemon_json_rounded((double)order.write_time / CS_MS));
    if (order.removes)
        return answer;
    json_object_update(answer, request->notes);
    json_object_update_new(answer,
                           json_pack("{so so so}", "replaced", list_words(order.replaced),
                                     "ring_sharing_before", count_or_null(order.most_flows_before),
                                     "ring_sharing", count_or_null(order.most_flows)));
    return answer;
}

json_t *daemon_answer_jobs(const struct daemon_request *request)
{
    size_t count;
    struct sm_workload *all = sm_workloads_read(request->state->store, false, &count);
    uint64_t now = (uint64_t)time(NULL);
    json_t *rows = json_array();

    for (size_t i = 0; i < count; i++) {
        uint64_t added = CS_MIN(all[i].added / CS_SECOND, now);

        if (all[i].state != SM_WORKLOAD_ENDED)
            json_array_append_new(rows, json_pack("{ss ss si si sb sI}", "id", all[i].id, "hosts",
                                                  all[i].hosts, "servers", all[i].servers, "rails",
                                                  all[i].rails, "routed",
                                                  all[i].state == SM_WORKLOAD_PLACED, "seconds_ago",
                                                  (json_int_t)(now - added)));
        sm_workload_free(&all[i]);
    }
    free(all);
    return json_pack("{so}", "jobs", rows);
}
