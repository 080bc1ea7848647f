/* Requests made of words: `ctl ...`, `host [NAME]` and `check PAIRS FLAGS`. */
#include "cs/alloc.h"
#include "cs/text.h"
#include "sim/tool/actions.h"
#include "sim/tool/host.h"
#include "sim/tool/report.h"
#include "sim/tool/settings.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_WORDS = 2 + ACTION_MOST_ARGUMENTS + 1,
    LONGEST_COMMAND = 4096,
    MOST_REPEATS = 1000000,
};

struct binding {
    struct action_call call;
    unsigned ports, numbers;
};

/* The port's number comes after the last colon, since a name may hold colons too. */
static bool find_port(const struct action_call *call, const char *text, fabric_port_id *port)
{
    const struct fabric *fabric = sim_fabric(call->sim);
    const char *colon = strrchr(text, ':');
    uint64_t number;

    if (!colon || !cs_parse_number(colon + 1, &number))
        return cs_fail(call->error, "'%s' is not NODE:PORT, such as leaf001:19", text);

    char *name = cs_format("%.*s", (int)(colon - text), text);
    fabric_node_id id = sim_find_node(call->sim, name, false, call->error);
    free(name);
    if (id == FABRIC_NONE)
        return false;

    const struct fabric_node *node = fabric_node(fabric, id);
    if (number > node->info.port_count || (number == 0 && !fabric_is_switch(node)))
        return cs_fail(call->error, "\"%s\" has ports 1 to %u, so no port %s", node->description,
                       node->info.port_count, colon + 1);
    *port = fabric_port_at(fabric, id, (unsigned)number);
    return true;
}

static bool bind_argument(struct binding *binding, const char *kind, const char *text)
{
    struct action_call *call = &binding->call;
    bool is_count = strcmp(kind, "COUNT") == 0;
    uint64_t number;

    if (strcmp(kind, "NODE:PORT") == 0)
        return find_port(call, text, &call->ports[binding->ports++]);
    if (strstr(kind, "TIME"))
        return parse_duration(text, &call->time, call->error);
    if (strcmp(kind, "NODE") == 0) {
        call->node = sim_find_node(call->sim, text, false, call->error);
        return call->node != FABRIC_NONE;
    }
    if (!is_count && !strstr(kind, "NUMBER") && strcmp(kind, "ATTRIBUTE") != 0) {
        call->word = text;
        return true;
    }
    if (!parse_count(text, is_count ? MOST_REPEATS : UINT16_MAX, &number, call->error))
        return false;
    call->numbers[binding->numbers++] = (uint32_t)number;
    return true;
}

static bool run_action(const struct action *action, struct action_call call,
                       const char *const *arguments)
{
    struct binding binding = {.call = call};
    char *form = cs_strdup(action->form);
    char *rest;
    const char *kind = strtok_r(form, " ", &rest);
    bool good = true;

    for (; good && kind && *arguments; kind = strtok_r(NULL, " ", &rest))
        good = bind_argument(&binding, kind, *arguments++);
    if (good && (*arguments || (kind && *kind != '[')))
        good = cs_fail(call.error, "usage: fmsim ctl --dir DIR %s %s", action->name, action->form);
    free(form);
    return good && action->run(&binding.call);
}

static bool run_ctl(struct action_call call, const char *const *words)
{
    struct cs_nearest nearest = {.typed = words[0]};

    for (size_t i = 0; action_at(i); i++) {
        if (strcmp(words[0], action_at(i)->name) == 0)
            return run_action(action_at(i), call, words + 1);
        cs_nearest_offer(&nearest, action_at(i)->name);
    }
    for (size_t i = 0; setting_name(i); i++) {
        cs_nearest_offer(&nearest, setting_name(i));
        if (strcmp(words[0], setting_name(i)) != 0)
            continue;
        if (!words[1] || words[2])
            return cs_fail(call.error, "%s takes one value", words[0]);
        return setting_apply(sim_options(call.sim), i, words[1], call.error);
    }
    return cs_fail(call.error, "unknown command '%s'; did you mean %s?", words[0], nearest.best);
}

static bool prepare_host(struct action_call call, const char *name)
{
    const struct fabric *fabric = sim_fabric(call.sim);
    fabric_node_id node = name ? sim_find_node(call.sim, name, true, call.error)
                               : fabric_port(fabric, fabric->local_port)->node;

    if (node == FABRIC_NONE || !host_prepare(call.server, node, call.error))
        return false;
    fprintf(call.out, "%u", node);
    return true;
}

static uint64_t most_pairs_wanted(const struct server *server)
{
    const struct connection *connection;
    uint64_t pairs = 0;

    for (connection = first_connection(server); connection;
         connection = next_connection(connection)) {
        if (connection->role == CONNECTION_AWAITS_VERDICT)
            pairs = CS_MAX(pairs, connection->pairs);
    }
    return pairs;
}

static bool begin_check(struct connection *connection, const char *const *words,
                        struct cs_error *error)
{
    struct server *server = connection->server;
    uint64_t pairs;
    uint64_t flags;

    if (!parse_count(words[0], UINT64_MAX, &pairs, error) ||
        !parse_count(words[1], UINT16_MAX, &flags, error))
        return false;
    connection->role = CONNECTION_AWAITS_VERDICT;
    connection->judge_flags = (unsigned)flags;
    connection->pairs = pairs;

    /* A survey that is under way may be too small, or older than the caller's last fault. */
    sim_survey(server->sim, most_pairs_wanted(server));
    server->surveying = true;
    return true;
}

static bool run(struct connection *connection, const char *const *words, size_t count, FILE *out,
                struct cs_error *error)
{
    struct server *server = connection->server;
    struct action_call call = {.server = server, .sim = server->sim, .out = out, .error = error};

    if (count >= 2 && strcmp(words[0], "ctl") == 0)
        return run_ctl(call, words + 1);
    if (count >= 1 && strcmp(words[0], "host") == 0)
        return prepare_host(call, words[1]);
    if (count == 3 && strcmp(words[0], "check") == 0)
        return begin_check(connection, words + 1, error);
    return cs_fail(error, "the server does not understand the request, or it is too long");
}

struct text {
    char *bytes;
    size_t size;
    FILE *file;
};

static FILE *text_open(struct text *text)
{
    text->file = open_memstream(&text->bytes, &text->size);
    if (!text->file)
        abort();
    return text->file;
}

void command_serve(struct connection *connection, const char *words, size_t length)
{
    const char *list[MOST_WORDS + 1] = {0};
    size_t count = 0;
    struct cs_error error;
    struct text text;

    if (length && length <= LONGEST_COMMAND && words[length - 1] == '\0') {
        for (const char *at = words; at < words + length && count < MOST_WORDS;
             at += strlen(at) + 1)
            list[count++] = at;
    }

    bool good = run(connection, list, count, text_open(&text), &error);
    fclose(text.file);
    if (connection->role != CONNECTION_AWAITS_VERDICT)
        connection_reply(connection, good ? 0 : -EINVAL, good ? text.bytes : error.message);
    free(text.bytes);
}

static enum sim_outcome outcome_of(const struct sim_verdict *verdict)
{
    if (!verdict->sound)
        return SIM_UNSOUND;
    return verdict->clean ? SIM_PASSED : SIM_SOUND_BUT_RULE_BROKEN;
}

static void send_verdict(struct connection *connection)
{
    struct server *server = connection->server;
    cs_time began = cs_now();
    struct sim_verdict verdict;
    struct text text;

    sim_judge(server->sim, connection->judge_flags, &verdict);
    report_verdict(server->sim, &verdict, text_open(&text));
    fclose(text.file);
    connection->role = CONNECTION_ANSWERED;
    connection_reply(connection, outcome_of(&verdict), text.bytes);
    free(text.bytes);

    /* The fabric stood still meanwhile, so that judging times nothing out. */
    server->epoch += cs_now() - began;
}

void command_finish_checks(struct server *server)
{
    struct connection *connection;

    if (!server->surveying || !sim_survey_done(server->sim))
        return;
    server->surveying = false;
    for (connection = first_connection(server); connection;
         connection = next_connection(connection)) {
        if (connection->role == CONNECTION_AWAITS_VERDICT)
            send_verdict(connection);
    }
}

void command_print_help(FILE *out)
{
    for (size_t i = 0; action_at(i); i++) {
        char *form = cs_format("%s %s", action_at(i)->name, action_at(i)->form);

        fprintf(out, "  %-38s %s\n", form, action_at(i)->help);
        free(form);
    }
}
