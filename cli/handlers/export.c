/* `fmctl export`: the fabric for other programs, from the daemon or from a dump. */
#include "cli/handlers/handlers.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/fabric.h"
#include "fabric/format/dump.h"
#include "fabric/names.h"

#include <stdlib.h>

enum format {
    IBNETDISCOVER,
    GRAPHVIZ,
    SLURM,
};

static bool rename_nodes(struct fabric *fabric, const char *path, struct cs_error *error)
{
    struct fabric_name_map *map = fabric_name_map_load(path, error);

    fabric_use_name_map(fabric, map);
    fabric_name_map_release(map);
    return map != NULL;
}

static void write_slurm(const struct fabric *fabric, FILE *out, json_t *warnings)
{
    size_t unnamed = fabric_export_slurm(fabric, out);

    if (!fabric_census(fabric).switches)
        json_array_append_new(warnings, json_string("the fabric has no switch, so the file lists "
                                                    "no host; Slurm needs no topology.conf here"));
    if (unnamed)
        json_array_append_new(
            warnings, json_sprintf("no host name is known for %zu adapter%s, listed as H-GUID; "
                                   "--node-name-map can give names",
                                   unnamed, cs_plural(unnamed)));
}

static json_t *write_answer(const struct fabric *fabric, enum format format)
{
    json_t *warnings = json_array();
    char *text;
    size_t size;
    FILE *out = cs_stream_open(&text, &size);

    if (format == SLURM)
        write_slurm(fabric, out, warnings);
    else if (format == GRAPHVIZ)
        fabric_export_graphviz(fabric, out);
    else
        fabric_dump_write(fabric, out);
    cs_stream_close(out);

    json_t *answer = json_pack("{ss% so}", "text", text, size, "warnings", warnings);
    free(text);
    return answer;
}

static json_t *load_and_write(const struct cli_call *call, enum format format)
{
    const char *map = call->options->given[CLI_NODE_NAME_MAP];
    /* A dump is read again as a plan or by fmsim, where groups of ports go by descriptions. */
    char *request[] = {"dump", format == IBNETDISCOVER ? "described" : "named", NULL};
    struct fabric *fabric;

    if (call->arguments[0]) {
        fabric = fabric_dump_load(call->arguments[0], call->error);
    } else {
        json_t *answer = cli_ask(call, request);
        const json_t *dump = json_object_get(answer, "text");

        if (!json_is_string(dump))
            return answer;
        if (format == IBNETDISCOVER && !map) {
            json_object_set_new(answer, "warnings", json_array());
            return answer;
        }
        fabric = fabric_dump_parse(json_string_value(dump), json_string_length(dump),
                                   "the daemon's fabric", call->error);
        json_decref(answer);
    }

    bool good = fabric && (!map || rename_nodes(fabric, map, call->error));
    json_t *answer = good ? write_answer(fabric, format) : cli_refusal(call->error->message);
    fabric_release(fabric);
    return answer;
}

json_t *cli_export_ibnetdiscover(const struct cli_call *call)
{
    return load_and_write(call, IBNETDISCOVER);
}

json_t *cli_export_graphviz(const struct cli_call *call)
{
    return load_and_write(call, GRAPHVIZ);
}

json_t *cli_export_slurm(const struct cli_call *call)
{
    return load_and_write(call, SLURM);
}

void cli_show_warnings(const json_t *answer)
{
    const json_t *warning;
    size_t i;

    json_array_foreach(json_object_get(answer, "warnings"), i, warning)
        fprintf(stderr, "fmctl: warning: %s\n", json_string_value(warning));
}

void cli_show_export(json_t *answer)
{
    fputs(json_string_value(json_object_get(answer, "text")), stdout);
    cli_show_warnings(answer);
}
