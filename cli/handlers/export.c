/* `fmctl export`: the fabric for other programs, from the daemon or from a dump. */
#include "cli/handlers/handlers.h"
#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/format/dump.h"
#include "fabric/names.h"

#include <stdlib.h>

/* It may add to 'warnings'. */
typedef void writer(const struct fabric *fabric, FILE *out, json_t *warnings);

static bool rename_nodes(struct fabric *fabric, const char *path, struct cs_error *error)
{
    struct fabric_name_map *map = fabric_name_map_load(path, error);

    fabric_use_name_map(fabric, map);
    fabric_name_map_release(map);
    return map != NULL;
}

static json_t *write_answer(const struct fabric *fabric, writer *write)
{
    json_t *warnings = json_array();
    char *text;
    size_t size;
    FILE *out = cs_stream_open(&text, &size);

    write(fabric, out, warnings);
    cs_stream_close(out);

    json_t *answer = json_pack("{ss% so}", "text", text, size, "warnings", warnings);
    free(text);
    return answer;
}

static void write_ibnetdiscover(const struct fabric *fabric, FILE *out, json_t *warnings)
{
    (void)warnings;
    fabric_dump_write(fabric, out);
}

static json_t *load_and_write(const struct cli_options *options, const char *path, writer *write,
                              struct cs_error *error)
{
    /* A dump is read again as a plan or by fmsim, where groups of ports go by descriptions. */
    char *request[] = {"dump", write == write_ibnetdiscover ? "described" : "named"};
    struct fabric *fabric;

    if (path) {
        fabric = fabric_dump_load(path, error);
    } else {
        json_t *answer =
            cli_ask(options->run_dir, request, CS_COUNT(request), CLI_PATIENCE_SECONDS, error);
        const json_t *dump = json_object_get(answer, "text");

        if (!json_is_string(dump))
            return answer;
        fabric = fabric_dump_parse(json_string_value(dump), json_string_length(dump),
                                   "the daemon's fabric", error);
        json_decref(answer);
    }

    bool good =
        fabric && (!options->node_name_map || rename_nodes(fabric, options->node_name_map, error));
    json_t *answer = good ? write_answer(fabric, write) : cli_refusal(error->message);
    fabric_release(fabric);
    return answer;
}

static void write_graphviz(const struct fabric *fabric, FILE *out, json_t *warnings)
{
    (void)warnings;
    fabric_export_graphviz(fabric, out);
}

static bool has_switch(const struct fabric *fabric)
{
    FABRIC_EACH_NODE(id, fabric) {
        if (fabric_is_switch(fabric_node(fabric, id)))
            return true;
    }
    return false;
}

static void write_slurm(const struct fabric *fabric, FILE *out, json_t *warnings)
{
    size_t unnamed = fabric_export_slurm(fabric, out);

    if (!has_switch(fabric))
        json_array_append_new(warnings, json_string("the fabric has no switch, so the file lists "
                                                    "no host; Slurm needs no topology.conf here"));
    if (unnamed)
        json_array_append_new(
            warnings, json_sprintf("no host name is known for %zu adapter%s, listed as H-GUID; "
                                   "--node-name-map can give names",
                                   unnamed, cs_plural(unnamed)));
}

json_t *cli_export_ibnetdiscover(const struct cli_options *options, char *const *arguments,
                                 struct cs_error *error)
{
    return load_and_write(options, arguments[0], write_ibnetdiscover, error);
}

json_t *cli_export_graphviz(const struct cli_options *options, char *const *arguments,
                            struct cs_error *error)
{
    return load_and_write(options, arguments[0], write_graphviz, error);
}

json_t *cli_export_slurm(const struct cli_options *options, char *const *arguments,
                         struct cs_error *error)
{
    return load_and_write(options, arguments[0], write_slurm, error);
}

void cli_show_export(json_t *answer)
{
    const json_t *warning;
    size_t i;

    fputs(json_string_value(json_object_get(answer, "text")), stdout);
    json_array_foreach(json_object_get(answer, "warnings"), i, warning)
        fprintf(stderr, "fmctl: warning: %s\n", json_string_value(warning));
}
