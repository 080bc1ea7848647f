#include "fabric/format/dump.h"

#include "fabric/levels.h"
#include "fabric/names.h"

/* Graphviz reads escapes and entities even inside quotes. */
static void write_label(const char *text, FILE *out)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            fputc('\\', out);
        if (*text == '&')
            fputs("&amp;", out);
        else
            fputc(*text, out);
    }
}

static void write_node(const struct fabric *fabric, fabric_node_id id, FILE *out)
{
    fprintf(out, "        \"" FABRIC_GUID "\" [label=\"", fabric_node(fabric, id)->info.guid);
    write_label(fabric_node_name(fabric, id).text, out);
    fputs("\"];\n", out);
}

static void write_switches(const struct fabric *fabric, const struct fabric_levels *levels,
                           FILE *out)
{
    for (size_t i = 0; i < levels->switch_count;) {
        uint32_t level = levels->of[levels->upward[i]];

        fprintf(out, "    subgraph level%u {\n        rank=same;\n", level);
        fputs("        node [shape=box, style=filled, fillcolor=\"#dbe7f5\"];\n", out);
        for (; i < levels->switch_count && levels->of[levels->upward[i]] == level; i++)
            write_node(fabric, levels->upward[i], out);
        fputs("    }\n", out);
    }
}

/* dot ranks the first end of an edge before the second. */
static bool is_upper_end(const struct fabric *fabric, const struct fabric_levels *levels,
                         fabric_port_id port)
{
    uint32_t here = levels->of[fabric_port(fabric, port)->node];
    uint32_t there = levels->of[fabric_neighbour(fabric, port)];

    return here == there ? port < fabric_peer(fabric, port) : here > there;
}

static void write_cable(const struct fabric *fabric, fabric_port_id id, FILE *out)
{
    const struct fabric_port *port = fabric_port(fabric, id);

    fprintf(out, "    \"" FABRIC_GUID "\" -- \"" FABRIC_GUID "\" [tooltip=\"ports %u and %u",
            fabric_node_of(fabric, id)->info.guid, fabric_node_of(fabric, port->peer)->info.guid,
            port->number, fabric_port(fabric, port->peer)->number);
    if (port->info.width && port->info.speed)
        fprintf(out, ", %ux%s", port->info.width, fabric_speed_name(port->info.speed));
    fputs("\"];\n", out);
}

void fabric_export_graphviz(const struct fabric *fabric, FILE *out)
{
    struct fabric_levels levels = fabric_levels_find(fabric);

    fputs("graph fabric {\n"
          "    graph [rankdir=LR, ranksep=2, nodesep=0.05, splines=false];\n"
          "    node [fontname=\"sans-serif\", fontsize=10];\n"
          "    edge [color=\"#8794a5\"];\n",
          out);
    write_switches(fabric, &levels, out);
    fputs("    subgraph hosts {\n        node [shape=plaintext, height=0.2];\n", out);
    FABRIC_EACH_NODE(id, fabric) {
        if (!fabric_is_switch(fabric_node(fabric, id)))
            write_node(fabric, id, out);
    }
    fputs("    }\n", out);
    FABRIC_EACH_PORT(port, fabric) {
        if (fabric_peer(fabric, port) != FABRIC_NONE && is_upper_end(fabric, &levels, port))
            write_cable(fabric, port, out);
    }
    fputs("}\n", out);
    fabric_levels_free(&levels);
}
