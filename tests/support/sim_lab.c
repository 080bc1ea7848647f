#include "tests/support/sim_lab.h"

#include "cs/alloc.h"
#include "fabric/format/dump.h"

#include <stdlib.h>
#include <string.h>

static const char standard_fabric[] = "Ca 1 \"H1\"\n[1] \"S1\"[1]\n"
                                      "Ca 2 \"H2\"\n[1] \"S1\"[2]\n[2] \"S2\"[2]\n"
                                      "Ca 1 \"H3\"\n[1] \"S2\"[1] # 4xDDR\n"
                                      "Switch 8 \"S1\"\n[7] \"S2\"[7]\n[8] \"S2\"[8]\n"
                                      "Switch 8 \"S2\" # \"S2\" enhanced port 0\n"
                                      "[7] \"S1\"[7] # 4xEDR\n";

struct lab *lab_create_of_family(const char *text, bool omni_path)
{
    struct lab *lab = cs_alloc(1, sizeof(*lab));
    struct sim_options options = sim_defaults();
    struct cs_error error;
    struct fabric *fabric = strchr(text, '"') ? fabric_dump_parse(text, strlen(text), "lab", &error)
                                              : sim_generate(text, 1, 0, &error);
    struct sim_registration directed = {UMAD_CLASS_SUBN_DIRECTED_ROUTE, .class_version = 1};
    struct sim_registration lid_routed = {UMAD_CLASS_SUBN_LID_ROUTED, .class_version = 1,
                                          .methods = {1 << UMAD_METHOD_TRAP}};

    if (!fabric)
        abort();
    options.junk = options.armed_turns_active = false;
    options.omni_path = omni_path;
    lab->sim = sim_create(fabric, &options);
    lab->h1 = fabric->local_port;
    lab->client = sim_open(lab->sim, lab->h1);
    lab->directed = sim_register(lab->client, &directed);
    lab->lid_routed = sim_register(lab->client, &lid_routed);
    fabric_release(fabric);
    return lab;
}

struct lab *lab_create(const char *text)
{
    return lab_create_of_family(text, false);
}

void lab_destroy(struct lab *lab)
{
    sim_destroy(lab->sim);
    free(lab);
}

void lab_find_standard_ports(struct lab *lab)
{
    lab->h2a = lab_port(lab, "H2", 1);
    lab->h2b = lab_port(lab, "H2", 2);
    lab->h3 = lab_port(lab, "H3", 1);
    lab->s1 = lab_port(lab, "S1", 0);
    lab->s2 = lab_port(lab, "S2", 0);
}

int lab_setup(void **state)
{
    struct lab *lab = lab_create(standard_fabric);

    lab_find_standard_ports(lab);
    *state = lab;
    return 0;
}

int lab_setup_running(void **state)
{
    lab_setup(state);
    lab_plant_running_fabric(*state);
    return 0;
}

int lab_teardown(void **state)
{
    lab_destroy(*state);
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
            fabric_port_id peer = fabric_peer(fabric, port);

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

static void plant_routes(const struct lab *lab, fabric_port_id target)
{
    const struct fabric *fabric = sim_fabric(lab->sim);
    fabric_port_id *ways = ways_towards(fabric, target);
    uint16_t lid = lab_lid(lab, target);

    FABRIC_EACH_NODE(node, fabric) {
        fabric_port_id way = ways[fabric_node(fabric, node)->first_port];

        if (way != FABRIC_NONE) {
            sim_lft(lab->sim, node)[lid] = fabric_port(fabric, way)->number;
            ib_put(sim_switch_info(lab->sim, node), IB_SWITCH_LFT_TOP, lid);
        }
    }
    free(ways);
}

void lab_plant_lids_and_routes(struct lab *lab)
{
    const struct fabric *fabric = sim_fabric(lab->sim);
    uint16_t lid = 0;

    /* LIDs are even, which leaves room for an LMC of 1. */
    FABRIC_EACH_PORT(port, fabric) {
        if (fabric_is_end_port(fabric, port)) {
            lid += 2;
            lab_plant(lab, port, IB_PORT_LID, lid);
            lab_plant(lab, port, IB_PORT_SM_LID, lab_lid(lab, lab->h1));
            plant_routes(lab, port);
        }
    }
}

void lab_plant_running_fabric(struct lab *lab)
{
    const struct fabric *fabric = sim_fabric(lab->sim);

    lab_plant_lids_and_routes(lab);
    FABRIC_EACH_PORT(port, fabric) {
        fabric_port_id peer = fabric_peer(fabric, port);

        if (peer != FABRIC_NONE || fabric_is_end_port(fabric, port))
            lab_plant(lab, port, IB_PORT_STATE, FABRIC_ACTIVE);
        if (peer != FABRIC_NONE)
            lab_plant(lab, port, IB_PORT_NEIGHBOR_MTU,
                      CS_MIN(lab_field(lab, port, IB_PORT_MTU_CAP),
                             lab_field(lab, peer, IB_PORT_MTU_CAP)));
    }
}

fabric_port_id lab_port(const struct lab *lab, const char *node, unsigned number)
{
    struct cs_error error;

    return fabric_port_at(sim_fabric(lab->sim), sim_find_node(lab->sim, node, true, &error),
                          number);
}

fabric_node_id lab_node(const struct lab *lab, fabric_port_id port)
{
    return fabric_port(sim_fabric(lab->sim), port)->node;
}

uint64_t lab_field(const struct lab *lab, fabric_port_id port, ib_field field)
{
    return ib_get(sim_port_info(lab->sim, port), field);
}

void lab_plant(const struct lab *lab, fabric_port_id port, ib_field field, uint64_t value)
{
    ib_put(sim_port_info(lab->sim, port), field, value);
}

uint16_t lab_lid(const struct lab *lab, fabric_port_id port)
{
    return (uint16_t)lab_field(lab, port, IB_PORT_LID);
}

void lab_wait(const struct lab *lab, cs_time time)
{
    sim_run(lab->sim, sim_now(lab->sim) + time);
}

void lab_header(struct lab *lab, uint8_t *mad, uint8_t mgmt_class, uint8_t method,
                uint16_t attribute)
{
    memset(mad, 0, IB_MAD_SIZE);
    ib_put(mad, IB_MAD_BASE_VERSION, 1);
    ib_put(mad, IB_MAD_CLASS, mgmt_class);
    ib_put(mad, IB_MAD_CLASS_VERSION, mgmt_class == UMAD_CLASS_SUBN_ADM ? 2 : 1);
    ib_put(mad, IB_MAD_METHOD, method);
    ib_put(mad, IB_MAD_TID, ++lab->tid);
    ib_put(mad, IB_MAD_ATTRIBUTE, attribute);
}

void lab_build(struct lab *lab, uint8_t *mad, uint8_t method, fabric_port_id to, uint16_t attribute,
               uint32_t modifier)
{
    const struct fabric *fabric = sim_fabric(lab->sim);
    fabric_port_id target = fabric_end_port_of(fabric, to);
    fabric_port_id *ways = ways_towards(fabric, target);
    unsigned hops = 0;

    lab_header(lab, mad, UMAD_CLASS_SUBN_DIRECTED_ROUTE, method, attribute);
    for (fabric_port_id at = lab->h1; at != target;
         at = fabric_end_port_of(fabric, fabric_peer(fabric, ways[at])))
        mad[IB_SMP_INITIAL_PATH + ++hops] = fabric_port(fabric, ways[at])->number;
    free(ways);
    ib_put(mad, IB_SMP_HOP_COUNT, hops);
    ib_put(mad, IB_MAD_MODIFIER, modifier);
    ib_put(mad, IB_SMP_M_KEY, lab->m_key);
    ib_put(mad, IB_SMP_DR_SLID, IB_PERMISSIVE_LID);
    ib_put(mad, IB_SMP_DR_DLID, IB_PERMISSIVE_LID);
    memcpy(mad + IB_SMP_DATA, lab->data, sizeof(lab->data));
}

int lab_post(const struct lab *lab, const uint8_t *mad)
{
    return sim_send(lab->client, lab->directed, &(struct sim_address){.lid = IB_PERMISSIVE_LID},
                    mad, IB_MAD_SIZE, LAB_TIMEOUT_MS, 0);
}

struct sim_message *lab_await(const struct lab *lab, struct sim_client *client)
{
    cs_time deadline = sim_now(lab->sim) + 10 * CS_SECOND;
    struct sim_message *message = sim_receive(client);

    while (!message && sim_next_due(lab->sim) <= deadline) {
        sim_run(lab->sim, sim_next_due(lab->sim));
        message = sim_receive(client);
    }
    return message;
}

struct sim_message *lab_await_response(const struct lab *lab)
{
    struct sim_message *message = lab_await(lab, lab->client);

    while (message && ib_get(message->mad, IB_MAD_METHOD) == UMAD_METHOD_TRAP) {
        free(message);
        message = lab_await(lab, lab->client);
    }
    return message;
}

static int await_status(struct lab *lab)
{
    struct sim_message *message = lab_await_response(lab);
    int status = LAB_NO_ANSWER;

    if (message && !message->status) {
        status = (int)ib_get(message->mad, IB_SMP_STATUS);
        memcpy(lab->data, message->mad + IB_SMP_DATA, sizeof(lab->data));
    }
    free(message);
    return status;
}

int lab_exchange(struct lab *lab, const uint8_t *mad)
{
    assert_int_equal(lab_post(lab, mad), 0);
    return await_status(lab);
}

int lab_get(struct lab *lab, fabric_port_id to, uint16_t attribute, uint32_t modifier)
{
    uint8_t mad[IB_MAD_SIZE];

    lab_build(lab, mad, UMAD_METHOD_GET, to, attribute, modifier);
    return lab_exchange(lab, mad);
}

int lab_set(struct lab *lab, fabric_port_id to, uint16_t attribute, uint32_t modifier)
{
    uint8_t mad[IB_MAD_SIZE];

    lab_build(lab, mad, UMAD_METHOD_SET, to, attribute, modifier);
    return lab_exchange(lab, mad);
}

int lab_get_by_lid(struct lab *lab, uint16_t lid, uint16_t attribute)
{
    uint8_t mad[IB_MAD_SIZE];

    lab_header(lab, mad, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_GET, attribute);
    assert_int_equal(sim_send(lab->client, lab->lid_routed, &(struct sim_address){.lid = lid}, mad,
                              sizeof(mad), LAB_TIMEOUT_MS, 0),
                     0);
    return await_status(lab);
}

void lab_edit_port(struct lab *lab, fabric_port_id port)
{
    unsigned number = fabric_port(sim_fabric(lab->sim), port)->number;

    assert_int_equal(lab_get(lab, port, UMAD_SM_ATTR_PORT_INFO, number), 0);
    ib_put(lab->data, IB_PORT_STATE, 0);
    ib_put(lab->data, IB_PORT_PHYS_STATE, 0);
    if (!ib_get(lab->data, IB_PORT_LID)) {
        ib_put(lab->data, IB_PORT_LID, 100 + 2 * port);
        ib_put(lab->data, IB_PORT_SM_LID, 1);
    }
}

int lab_write_port(struct lab *lab, fabric_port_id port)
{
    return lab_set(lab, port, UMAD_SM_ATTR_PORT_INFO,
                   fabric_port(sim_fabric(lab->sim), port)->number);
}

int lab_set_port(struct lab *lab, fabric_port_id port, ib_field field, uint64_t value)
{
    lab_edit_port(lab, port);
    ib_put(lab->data, field, value);
    return lab_write_port(lab, port);
}

void lab_expect_rule(const struct lab *lab, enum sim_rule rule)
{
    struct sim_verdict verdict;

    sim_judge(lab->sim, 0, &verdict);
    for (enum sim_rule each = 0; each < SIM_RULE_COUNT; each++) {
        /* Packets that go round in a circle are a credit loop too. */
        if (each == SIM_RULE_CREDIT_LOOPED &&
            (rule == SIM_RULE_ROUTE_LOOPED || rule == SIM_RULE_MULTICAST_LOOPED))
            continue;
        if ((verdict.rules[each].count != 0) != (each == rule))
            fail_msg("%s is %s %s", sim_rule_name(each),
                     each == rule ? "not broken" : "broken:", verdict.rules[each].first);
    }
    assert_int_equal(verdict.clean, rule == SIM_RULE_COUNT);
    sim_forgive(lab->sim);
}

void lab_expect_no_rule(const struct lab *lab)
{
    lab_expect_rule(lab, SIM_RULE_COUNT);
}

void lab_expect_drop(const struct lab *lab, enum sim_drop reason)
{
    const struct sim_dropped *latest = sim_dropped(lab->sim, 0);

    assert_string_equal(latest ? sim_drop_name(latest->reason) : "no drop", sim_drop_name(reason));
}

int lab_sa_agent(struct sim_client *client, bool serves, bool rmpp)
{
    uint64_t methods = 1 << UMAD_METHOD_GET | 1 << UMAD_METHOD_SET | 1 << UMAD_SA_METHOD_GET_TABLE;

    return sim_register(client, &(struct sim_registration){UMAD_CLASS_SUBN_ADM,
                                                           UMAD_SA_CLASS_VERSION, .rmpp = rmpp,
                                                           .methods = {serves ? methods : 0}});
}
