#include "tests/support/sim_opa_lab.h"

#include "cs/alloc.h"
#include "sim/opa/opa.h"

#include <stdlib.h>
#include <string.h>

static const char standard_fabric[] = "Ca 1 \"H1\"\n[1] \"S1\"[1]\n"
                                      "Ca 2 \"H2\"\n[1] \"S1\"[2]\n[2] \"S2\"[2]\n"
                                      "Ca 1 \"H3\"\n[1] \"S2\"[1]\n"
                                      "Switch 48 \"S1\"\n[7] \"S2\"[7]\n[8] \"S2\"[8]\n"
                                      "Switch 48 \"S2\" # \"S2\" enhanced port 0\n";

static void keep_two_vls(struct sim *sim, fabric_port_id port)
{
    for (unsigned vl = 2; vl < SIM_OPA_DATA_VLS; vl++)
        sim_opa_put(sim, port, OPA_PORT_MTU(vl), 0);
}

/* HFIs come from the factory with other MTUs and maps than the switches. */
static void match_hfis_to_switches(struct sim *sim)
{
    FABRIC_EACH_PORT(port, sim_fabric(sim)) {
        if (!fabric_on_switch(sim_fabric(sim), port))
            sim_opa_reset_link_settings(sim, port);
    }
}

struct opa_lab *opa_lab_create(const char *text)
{
    struct opa_lab *opa = cs_alloc(1, sizeof(*opa));
    struct sim_registration directed = {UMAD_CLASS_SUBN_DIRECTED_ROUTE,
                                        .class_version = OPA_CLASS_VERSION};
    struct sim_registration lid_routed = {UMAD_CLASS_SUBN_LID_ROUTED,
                                          .class_version = OPA_CLASS_VERSION,
                                          .methods = {1 << UMAD_METHOD_TRAP}};

    opa->lab = lab_create_of_family(text, true);
    opa->sim = opa->lab->sim;
    opa->directed = sim_register(opa->lab->client, &directed);
    opa->lid_routed = sim_register(opa->lab->client, &lid_routed);
    opa->pkey_index = OPA_FULL_INDEX;
    match_hfis_to_switches(opa->sim);
    return opa;
}

void opa_lab_destroy(struct opa_lab *opa)
{
    lab_destroy(opa->lab);
    free(opa);
}

int opa_lab_setup(void **state)
{
    struct opa_lab *opa = opa_lab_create(standard_fabric);

    lab_find_standard_ports(opa->lab);
    *state = opa;
    return 0;
}

int opa_lab_setup_running(void **state)
{
    opa_lab_setup(state);
    opa_lab_bring_up(*state);
    return 0;
}

int opa_lab_teardown(void **state)
{
    opa_lab_destroy(*state);
    return 0;
}

static bool has_state(const struct opa_lab *opa, fabric_port_id port)
{
    const struct fabric *fabric = sim_fabric(opa->sim);

    return fabric_peer(fabric, port) != FABRIC_NONE || fabric_is_end_port(fabric, port);
}

void opa_lab_bring_up(struct opa_lab *opa)
{
    const struct fabric *fabric = sim_fabric(opa->sim);

    lab_plant_lids_and_routes(opa->lab);
    FABRIC_EACH_PORT(port, fabric) {
        fabric_port_id host = fabric_host_on(fabric, port);

        if (!has_state(opa, port))
            continue;
        if (fabric_on_switch(fabric, port) && host != FABRIC_NONE)
            assert_int_equal(opa_set_port(opa, port, OPA_PORT_LID, lab_lid(opa->lab, host)), 0);
        assert_int_equal(opa_set_port(opa, port, OPA_PORT_OPERATIONAL_VLS, 2), 0);
        assert_int_equal(opa_arm(opa, port), 0);
    }
    lab_wait(opa->lab, CS_MS);
    FABRIC_EACH_PORT(port, fabric) {
        if (has_state(opa, port))
            assert_int_equal(opa_set_states(opa, port, FABRIC_ACTIVE, 0), 0);
    }
}

size_t opa_build(struct opa_lab *opa, uint8_t *mad, uint8_t method, fabric_port_id to,
                 uint16_t attribute, uint32_t modifier)
{
    size_t room = OPA_MAD_SIZE - OPA_DIRECTED_DATA;
    size_t usual = method == UMAD_METHOD_GET ? 0 : room;
    uint8_t narrow[IB_MAD_SIZE];

    lab_build(opa->lab, narrow, method, to, attribute, modifier);
    memset(mad, 0, OPA_DIRECTED_DATA);
    memcpy(mad, narrow, OPA_LID_ROUTED_DATA);
    memcpy(mad + OPA_SMP_INITIAL_PATH, narrow + IB_SMP_INITIAL_PATH, FABRIC_MAX_HOPS + 1);
    memcpy(mad + OPA_DIRECTED_DATA, opa->data, room);
    ib_put(mad, IB_MAD_BASE_VERSION, OPA_BASE_VERSION);
    ib_put(mad, IB_MAD_CLASS_VERSION, OPA_CLASS_VERSION);
    ib_put(mad, OPA_SMP_DR_SLID, OPA_PERMISSIVE_LID);
    ib_put(mad, OPA_SMP_DR_DLID, OPA_PERMISSIVE_LID);
    return OPA_DIRECTED_DATA + (opa->sent ? opa->sent : usual);
}

int opa_exchange(struct opa_lab *opa, const uint8_t *mad, size_t length, uint16_t lid)
{
    bool directed = ib_get(mad, IB_MAD_CLASS) == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
    size_t header = directed ? OPA_DIRECTED_DATA : OPA_LID_ROUTED_DATA;
    struct sim_address to = {.lid = lid, .pkey_index = opa->pkey_index};
    int status = LAB_NO_ANSWER;

    assert_int_equal(sim_send(opa->lab->client, directed ? opa->directed : opa->lid_routed, &to,
                              mad, length, LAB_TIMEOUT_MS, 0),
                     0);

    struct sim_message *message = lab_await_response(opa->lab);
    if (message && !message->status) {
        status = (int)ib_get(message->mad, IB_SMP_STATUS);
        opa->received = message->length - header;
        memset(opa->data, 0, sizeof(opa->data));
        memcpy(opa->data, message->mad + header, opa->received);
    }
    free(message);
    return status;
}

static int ask(struct opa_lab *opa, uint8_t method, fabric_port_id to, uint16_t attribute,
               uint32_t modifier)
{
    uint8_t mad[OPA_MAD_SIZE];

    return opa_exchange(opa, mad, opa_build(opa, mad, method, to, attribute, modifier),
                        IB_PERMISSIVE_LID);
}

int opa_get(struct opa_lab *opa, fabric_port_id to, uint16_t attribute, uint32_t modifier)
{
    return ask(opa, UMAD_METHOD_GET, to, attribute, modifier);
}

int opa_set(struct opa_lab *opa, fabric_port_id to, uint16_t attribute, uint32_t modifier)
{
    return ask(opa, UMAD_METHOD_SET, to, attribute, modifier);
}

int opa_get_of(struct opa_lab *opa, fabric_port_id port, uint16_t attribute, uint32_t flags)
{
    return opa_get(opa, port, attribute,
                   OPA_ONE | flags | fabric_port(sim_fabric(opa->sim), port)->number);
}

int opa_set_of(struct opa_lab *opa, fabric_port_id port, uint16_t attribute, uint32_t flags)
{
    return opa_set(opa, port, attribute,
                   OPA_ONE | flags | fabric_port(sim_fabric(opa->sim), port)->number);
}

int opa_set_port(struct opa_lab *opa, fabric_port_id port, ib_field field, uint64_t value)
{
    assert_int_equal(opa_get_of(opa, port, UMAD_SM_ATTR_PORT_INFO, 0), 0);
    memset(opa->data + OPA_PORT_STATES, 0, sizeof(uint32_t));
    ib_put(opa->data, OPA_PORT_OPERATIONAL_VLS, 0);
    ib_put(opa->data, field, value);
    return opa_set_of(opa, port, UMAD_SM_ATTR_PORT_INFO, 0);
}

int opa_set_states(struct opa_lab *opa, fabric_port_id port, unsigned logical, unsigned physical)
{
    ib_put(opa->data, OPA_STATE_LOGICAL, logical);
    ib_put(opa->data, OPA_STATE_PHYSICAL, physical);
    return opa_set_of(opa, port, OPA_ATTR_PORT_STATE_INFO, 0);
}

int opa_arm(struct opa_lab *opa, fabric_port_id port)
{
    keep_two_vls(opa->sim, port);
    memset(opa->data, 0, sizeof(opa->data));
    ib_put(opa->data, OPA_BUFFER_DEDICATED(0), 230);
    ib_put(opa->data, OPA_BUFFER_DEDICATED(1), 230);
    assert_int_equal(opa_set_of(opa, port, OPA_ATTR_BUFFER_CONTROL, 0), 0);
    assert_int_equal(
        opa_get_of(opa, port, OPA_ATTR_PORT_STATE_INFO, opa_modifier(OPA_MOD_START_CONFIG, 1)), 0);
    return opa_set_states(opa, port, FABRIC_ARMED, 0);
}

uint64_t opa_port_field(struct opa_lab *opa, fabric_port_id port, ib_field field)
{
    assert_int_equal(opa_get_of(opa, port, UMAD_SM_ATTR_PORT_INFO, 0), 0);
    return ib_get(opa->data, field);
}

uint64_t opa_state_field(struct opa_lab *opa, fabric_port_id port, ib_field field)
{
    assert_int_equal(opa_get_of(opa, port, OPA_ATTR_PORT_STATE_INFO, 0), 0);
    return ib_get(opa->data, field);
}

void opa_expect_refusal(const struct opa_lab *opa, int status, enum sim_rule rule)
{
    assert_int_equal(status, LAB_REFUSED);
    lab_expect_rule(opa->lab, rule);
}
