#include "fabric/format/dump.h"

#include "fabric/names.h"

static const struct {
    const char *keyword;
    const char *guid_name;
    char id_letter;
} spellings[] = {
    [FABRIC_HOST] = {"Ca", "caguid", 'H'},
    [FABRIC_SWITCH] = {"Switch", "switchguid", 'S'},
    [FABRIC_ROUTER] = {"Rt", "rtguid", 'R'},
};

static void write_id(const struct fabric_node *node, FILE *out)
{
    fprintf(out, "\"%c-%016" PRIx64 "\"", spellings[node->info.type].id_letter, node->info.guid);
}

static void write_port(const struct fabric *fabric, fabric_port_id port, FILE *out)
{
    fprintf(out, "[%u]", fabric_port(fabric, port)->number);
    if (!fabric_on_switch(fabric, port))
        fprintf(out, "(%" PRIx64 ") ", fabric_port(fabric, port)->guid);
}

static void write_cable(const struct fabric *fabric, fabric_port_id id, FILE *out)
{
    const struct fabric_port *port = fabric_port(fabric, id);
    const struct fabric_node *far = fabric_node_of(fabric, port->peer);

    write_port(fabric, id, out);
    fputc('\t', out);
    write_id(far, out);
    write_port(fabric, port->peer, out);
    fputs("\t\t#", out);
    if (!fabric_on_switch(fabric, id))
        fprintf(out, " lid %u lmc %u", port->info.settings.lid, port->info.settings.lmc);
    fprintf(out, " \"%s\" lid %u", fabric_node_label(fabric, fabric_port(fabric, port->peer)->node),
            fabric_lid_of(fabric, fabric_end_port_of(fabric, port->peer)));
    if (port->info.width && port->info.speed)
        fprintf(out, " %ux%s", port->info.width, fabric_speed_name(port->info.speed));
    fputc('\n', out);
}

static void write_node(const struct fabric *fabric, const struct fabric_node *node, FILE *out)
{
    const struct fabric_node_info *info = &node->info;
    const struct fabric_port *port0 = fabric_port(fabric, node->first_port);

    fprintf(out, "\nvendid=0x%x\ndevid=0x%x\n", info->vendor_id, info->device_id);
    if (info->system_guid)
        fprintf(out, "sysimgguid=0x%" PRIx64 "\n", info->system_guid);
    fprintf(out, "%s=0x%" PRIx64, spellings[info->type].guid_name, info->guid);
    if (fabric_is_switch(node))
        fprintf(out, "(%" PRIx64 ")", port0->guid);
    fprintf(out, "\n%s\t%u ", spellings[info->type].keyword, info->port_count);
    write_id(node, out);
    fprintf(out, "\t\t# \"%s\"", fabric_node_label(fabric, port0->node));
    if (fabric_is_switch(node))
        fprintf(out, " %s port 0 lid %u lmc %u",
                node->switch_info.enhanced_port0 ? "enhanced" : "base", port0->info.settings.lid,
                port0->info.settings.lmc);
    fputc('\n', out);
    FABRIC_EACH_PORT_OF(port, node) {
        if (fabric_peer(fabric, port) != FABRIC_NONE)
            write_cable(fabric, port, out);
    }
}

void fabric_dump_write(const struct fabric *fabric, FILE *out)
{
    fputs("#\n# Topology file\n#\n", out);
    if (fabric->local_port != FABRIC_NONE)
        fprintf(out, "# Initiated from node %016" PRIx64 " port %016" PRIx64 "\n",
                fabric_node_of(fabric, fabric->local_port)->info.guid,
                fabric_port(fabric, fabric->local_port)->guid);
    FABRIC_EACH_NODE(node, fabric)
        write_node(fabric, fabric_node(fabric, node), out);
}
