#include "tests/support/build.h"

#include "sim/sim.h"
#include "tests/support/testing.h"

#define FIRST_GUID UINT64_C(0x0002c90300001000)

static fabric_node_id add(struct fabric *fabric, const char *name, struct fabric_node_info info)
{
    fabric_node_id id = fabric_add_node(fabric, &info);
    struct fabric_node *node = fabric_edit_node(fabric, id);

    fabric_describe(node, name, strlen(name));
    if (fabric_is_switch(node)) {
        fabric_set_port_guid(fabric, node->first_port, info.guid);
        return id;
    }
    FABRIC_EACH_PORT_OF(port, node)
        fabric_set_port_guid(fabric, port, info.guid + fabric_port(fabric, port)->number);
    return id;
}

static struct fabric_node_info fresh(const struct fabric *fabric, enum fabric_node_type type,
                                     unsigned ports)
{
    uint64_t guid = FIRST_GUID + 16 * (uint64_t)fabric->node_count;

    return (struct fabric_node_info){
        .guid = guid, .system_guid = guid, .type = type, .port_count = (uint8_t)ports};
}

fabric_node_id add_switch(struct fabric *fabric, const char *name, unsigned ports)
{
    return add(fabric, name, fresh(fabric, FABRIC_SWITCH, ports));
}

fabric_node_id add_host(struct fabric *fabric, const char *name, unsigned ports)
{
    return add(fabric, name, fresh(fabric, FABRIC_HOST, ports));
}

fabric_node_id add_twin(struct fabric *fabric, const char *name, fabric_node_id original)
{
    return add(fabric, name, fabric_node(fabric, original)->info);
}

fabric_node_id node_named(const struct fabric *fabric, const char *name)
{
    size_t length = strlen(name);

    FABRIC_EACH_NODE(id, fabric) {
        const char *description = fabric_node(fabric, id)->description;

        if (strncmp(description, name, length) == 0 && strchr(" ", description[length]))
            return id;
    }
    fail_msg("no node is called %s", name);
    abort();
}

fabric_port_id port_named(const struct fabric *fabric, const char *name, unsigned number)
{
    fabric_port_id port = fabric_port_at(fabric, node_named(fabric, name), number);

    assert_int_not_equal(port, FABRIC_NONE);
    return port;
}

void cable(struct fabric *fabric, const char *a, unsigned a_port, const char *b, unsigned b_port)
{
    fabric_link(fabric, port_named(fabric, a, a_port), port_named(fabric, b, b_port));
}

struct fabric *generate(const char *shape, uint64_t seed, double cut_percent)
{
    struct cs_error error;
    struct fabric *fabric = sim_generate(shape, seed, cut_percent, &error);

    if (!fabric) {
        fail_msg("%s", error.message);
        abort();
    }
    return fabric;
}

struct fabric *two_switches(void)
{
    static const char *const hosts[] = {"a", "b", "c", "d"};
    struct fabric *fabric = fabric_create();

    add_switch(fabric, "left", 8);
    add_switch(fabric, "right", 8);
    cable(fabric, "left", 7, "right", 7);
    cable(fabric, "left", 8, "right", 8);
    for (unsigned i = 0; i < CS_COUNT(hosts); i++) {
        add_host(fabric, hosts[i], 1);
        cable(fabric, hosts[i], 1, i < 2 ? "left" : "right", 1 + i % 2);
    }
    fabric->local_port = port_named(fabric, "a", 1);
    return fabric;
}
