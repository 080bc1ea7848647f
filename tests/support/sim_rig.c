#include "tests/support/sim_rig.h"

#include "cs/alloc.h"
#include "fabric/dump.h"

#include <stdlib.h>
#include <string.h>

static const char standard_fabric[] = "Ca 1 \"H1\"\n[1] \"S1\"[1]\n"
                                      "Ca 2 \"H2\"\n[1] \"S1\"[2]\n[2] \"S2\"[2]\n"
                                      "Ca 1 \"H3\"\n[1] \"S2\"[1] # 4xDDR\n"
                                      "Switch 8 \"S1\"\n[7] \"S2\"[7]\n[8] \"S2\"[8]\n"
                                      "Switch 8 \"S2\" # \"S2\" enhanced port 0\n"
                                      "[7] \"S1\"[7] # 4xEDR\n";

struct rig *rig_create(const char *text)
{
    struct rig *rig = cs_alloc(1, sizeof(*rig));
    struct sim_options options = sim_defaults();
    struct cs_error error;
    struct fabric *fabric = strchr(text, '"') ? fabric_dump_parse(text, strlen(text), "rig", &error)
                                              : sim_generate(text, 1, 0, &error);
    struct sim_registration directed = {UMAD_CLASS_SUBN_DIRECTED_ROUTE, .class_version = 1};
    struct sim_registration lid_routed = {UMAD_CLASS_SUBN_LID_ROUTED, .class_version = 1,
                                          .methods = {1 << UMAD_METHOD_TRAP}};

    if (!fabric)
        abort();
    options.junk = options.armed_turns_active = false;
    rig->sim = sim_create(fabric, &options);
    rig->h1 = fabric->local_port;
    rig->client = sim_open(rig->sim, rig->h1);
    rig->directed = sim_register(rig->client, &directed);
    rig->lid_routed = sim_register(rig->client, &lid_routed);
    fabric_release(fabric);
    return rig;
}

void rig_destroy(struct rig *rig)
{
    sim_destroy(rig->sim);
    free(rig);
}

int rig_setup(void **state)
{
    struct rig *rig = rig_create(standard_fabric);

    rig->h2a = rig_port(rig, "H2", 1);
    rig->h2b = rig_port(rig, "H2", 2);
    rig->h3 = rig_port(rig, "H3", 1);
    rig->s1 = rig_port(rig, "S1", 0);
    rig->s2 = rig_port(rig, "S2", 0);
    *state = rig;
    return 0;
}

int rig_setup_running(void **state)
{
    rig_setup(state);
    rig_plant_running_fabric(*state);
    return 0;
}

int rig_teardown(void **state)
{
    rig_destroy(*state);
    return 0;
}

/* For each end port, its node's port that leads towards 'target' by a shortest route. */
static fabric_port_id *ways_towards(const struct fabric *fabric, fabric_port_id target)
{
    fabric_port_id *ways = cs_alloc(fabric->port_count, sizeof(*ways));
    fabric_port_id *queue = cs_alloc(fabric->port_count, sizeof(*queue));
    size_t count = 0;

    memset(ways, 0xff, fabric->port_count * sizeof(*ways));
    ways[target] = queue[count++] = target;
    for (size_t i = 0; i < count; i++) {
        FABRIC_EACH_PORT_OF(port, fabric_node_of(fabric, queue[i])) {
            fabric_port_id peer = fabric->ports[port].peer;

            if (fabric_end_port_of(fabric, port) != queue[i] || peer == FABRIC_NONE ||
                ways[fabric_end_port_of(fabric, peer)] != FABRIC_NONE)
                continue;
            queue[count++] = fabric_end_port_of(fabric, peer);
            ways[fabric_end_port_of(fabric, peer)] = peer;
        }
    }
    free(queue);
    return ways;
}

static void plant_routes(const struct rig *rig, fabric_port_id target)
{
    const struct fabric *fabric = sim_fabric(rig->sim);
    fabric_port_id *ways = ways_towards(fabric, target);
    uint16_t lid = rig_lid(rig, target);

    FABRIC_EACH_NODE(node, fabric) {
        fabric_port_id way = ways[fabric->nodes[node].first_port];

        if (way != FABRIC_NONE) {
            sim_lft(rig->sim, node)[lid] = fabric->ports[way].number;
            ib_put(sim_switch_info(rig->sim, node), IB_SWITCH_LFT_TOP, lid);
        }
    }
    free(ways);
}

void rig_plant_running_fabric(struct rig *rig)
{
    const struct fabric *fabric = sim_fabric(rig->sim);
    uint16_t lid = 0;

    /* LIDs are even, which leaves room for an LMC of 1. */
    FABRIC_EACH_PORT(port, fabric) {
        fabric_port_id peer = fabric->ports[port].peer;

        if (peer != FABRIC_NONE || fabric_is_end_port(fabric, port))
            rig_plant(rig, port, IB_PORT_STATE, FABRIC_ACTIVE);
        if (peer != FABRIC_NONE)
            rig_plant(rig, port, IB_PORT_NEIGHBOR_MTU,
                      CS_MIN(rig_field(rig, port, IB_PORT_MTU_CAP),
                             rig_field(rig, peer, IB_PORT_MTU_CAP)));
        if (fabric_is_end_port(fabric, port)) {
            lid += 2;
            rig_plant(rig, port, IB_PORT_LID, lid);
            rig_plant(rig, port, IB_PORT_SM_LID, rig_lid(rig, rig->h1));
            plant_routes(rig, port);
        }
    }
}

fabric_port_id rig_port(const struct rig *rig, const char *node, unsigned number)
{
    struct cs_error error;

    return fabric_port_at(sim_fabric(rig->sim), sim_find_node(rig->sim, node, true, &error),
                          number);
}

fabric_node_id rig_node(const struct rig *rig, fabric_port_id port)
{
    return sim_fabric(rig->sim)->ports[port].node;
}

uint64_t rig_field(const struct rig *rig, fabric_port_id port, ib_field field)
{
    return ib_get(sim_port_info(rig->sim, port), field);
}

void rig_plant(const struct rig *rig, fabric_port_id port, ib_field field, uint64_t value)
{
    ib_put(sim_port_info(rig->sim, port), field, value);
}

uint16_t rig_lid(const struct rig *rig, fabric_port_id port)
{
    return (uint16_t)rig_field(rig, port, IB_PORT_LID);
}

void rig_wait(const struct rig *rig, cs_time time)
{
    sim_run(rig->sim, sim_now(rig->sim) + time);
}

void rig_header(struct rig *rig, uint8_t *mad, uint8_t mgmt_class, uint8_t method,
                uint16_t attribute)
{
    memset(mad, 0, IB_MAD_SIZE);
    ib_put(mad, IB_MAD_BASE_VERSION, 1);
    ib_put(mad, IB_MAD_CLASS, mgmt_class);
    ib_put(mad, IB_MAD_CLASS_VERSION, mgmt_class == UMAD_CLASS_SUBN_ADM ? 2 : 1);
    ib_put(mad, IB_MAD_METHOD, method);
    ib_put(mad, IB_MAD_TID, ++rig->tid);
    ib_put(mad, IB_MAD_ATTRIBUTE, attribute);
}

void rig_build(struct rig *rig, uint8_t *mad, uint8_t method, fabric_port_id to, uint16_t attribute,
               uint32_t modifier)
{
    const struct fabric *fabric = sim_fabric(rig->sim);
    fabric_port_id target = fabric_end_port_of(fabric, to);
    fabric_port_id *ways = ways_towards(fabric, target);
    unsigned hops = 0;

    rig_header(rig, mad, UMAD_CLASS_SUBN_DIRECTED_ROUTE, method, attribute);
    for (fabric_port_id at = rig->h1; at != target;
         at = fabric_end_port_of(fabric, fabric->ports[ways[at]].peer))
        mad[IB_SMP_INITIAL_PATH + ++hops] = fabric->ports[ways[at]].number;
    free(ways);
    ib_put(mad, IB_SMP_HOP_COUNT, hops);
    ib_put(mad, IB_MAD_MODIFIER, modifier);
    ib_put(mad, IB_SMP_M_KEY, rig->m_key);
    ib_put(mad, IB_SMP_DR_SLID, IB_PERMISSIVE_LID);
    ib_put(mad, IB_SMP_DR_DLID, IB_PERMISSIVE_LID);
    memcpy(mad + IB_SMP_DATA, rig->data, sizeof(rig->data));
}

int rig_post(const struct rig *rig, const uint8_t *mad)
{
    return sim_send(rig->client, rig->directed, &(struct sim_address){.lid = IB_PERMISSIVE_LID},
                    mad, IB_MAD_SIZE, RIG_TIMEOUT_MS, 0);
}

struct sim_message *rig_await(const struct rig *rig, struct sim_client *client)
{
    cs_time deadline = sim_now(rig->sim) + 10 * CS_SECOND;
    struct sim_message *message = sim_receive(client);

    while (!message && sim_next_due(rig->sim) <= deadline) {
        sim_run(rig->sim, sim_next_due(rig->sim));
        message = sim_receive(client);
    }
    return message;
}

static int await_status(struct rig *rig)
{
    struct sim_message *message = rig_await(rig, rig->client);
    int status = RIG_NO_ANSWER;

    while (ib_get(message->mad, IB_MAD_METHOD) == UMAD_METHOD_TRAP) {
        free(message);
        message = rig_await(rig, rig->client);
    }
    if (!message->status) {
        status = (int)ib_get(message->mad, IB_SMP_STATUS);
        memcpy(rig->data, message->mad + IB_SMP_DATA, sizeof(rig->data));
    }
    free(message);
    return status;
}

int rig_exchange(struct rig *rig, const uint8_t *mad)
{
    assert_int_equal(rig_post(rig, mad), 0);
    return await_status(rig);
}

int rig_get(struct rig *rig, fabric_port_id to, uint16_t attribute, uint32_t modifier)
{
    uint8_t mad[IB_MAD_SIZE];

    rig_build(rig, mad, UMAD_METHOD_GET, to, attribute, modifier);
    return rig_exchange(rig, mad);
}

int rig_set(struct rig *rig, fabric_port_id to, uint16_t attribute, uint32_t modifier)
{
    uint8_t mad[IB_MAD_SIZE];

    rig_build(rig, mad, UMAD_METHOD_SET, to, attribute, modifier);
    return rig_exchange(rig, mad);
}

int rig_get_by_lid(struct rig *rig, uint16_t lid, uint16_t attribute)
{
    uint8_t mad[IB_MAD_SIZE];

    rig_header(rig, mad, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_GET, attribute);
    assert_int_equal(sim_send(rig->client, rig->lid_routed, &(struct sim_address){.lid = lid}, mad,
                              sizeof(mad), RIG_TIMEOUT_MS, 0),
                     0);
    return await_status(rig);
}

void rig_edit_port(struct rig *rig, fabric_port_id port)
{
    unsigned number = sim_fabric(rig->sim)->ports[port].number;

    assert_int_equal(rig_get(rig, port, UMAD_SM_ATTR_PORT_INFO, number), 0);
    ib_put(rig->data, IB_PORT_STATE, 0);
    ib_put(rig->data, IB_PORT_PHYS_STATE, 0);
    if (!ib_get(rig->data, IB_PORT_LID)) {
        ib_put(rig->data, IB_PORT_LID, 100 + 2 * port);
        ib_put(rig->data, IB_PORT_SM_LID, 1);
    }
}

int rig_write_port(struct rig *rig, fabric_port_id port)
{
    return rig_set(rig, port, UMAD_SM_ATTR_PORT_INFO, sim_fabric(rig->sim)->ports[port].number);
}

int rig_set_port(struct rig *rig, fabric_port_id port, ib_field field, uint64_t value)
{
    rig_edit_port(rig, port);
    ib_put(rig->data, field, value);
    return rig_write_port(rig, port);
}

void rig_expect_rule(const struct rig *rig, enum sim_rule rule)
{
    struct sim_verdict verdict;

    sim_judge(rig->sim, 0, &verdict);
    for (enum sim_rule each = 0; each < SIM_RULE_COUNT; each++) {
        if ((verdict.rules[each].count != 0) != (each == rule))
            fail_msg("%s is %s %s", sim_rule_name(each),
                     each == rule ? "not broken" : "broken:", verdict.rules[each].first);
    }
    assert_int_equal(verdict.clean, rule == SIM_RULE_COUNT);
    sim_forgive(rig->sim);
}

void rig_expect_no_rule(const struct rig *rig)
{
    rig_expect_rule(rig, SIM_RULE_COUNT);
}

void rig_expect_drop(const struct rig *rig, enum sim_drop reason)
{
    const struct sim_dropped *latest = sim_dropped(rig->sim, 0);

    assert_string_equal(latest ? sim_drop_name(latest->reason) : "no drop", sim_drop_name(reason));
}

int rig_sa_agent(struct sim_client *client, bool serves, bool rmpp)
{
    uint64_t methods = 1 << UMAD_METHOD_GET | 1 << UMAD_METHOD_SET | 1 << UMAD_SA_METHOD_GET_TABLE;

    return sim_register(client, &(struct sim_registration){UMAD_CLASS_SUBN_ADM,
                                                           UMAD_SA_CLASS_VERSION, .rmpp = rmpp,
                                                           .methods = {serves ? methods : 0}});
}
