/* Turns a stage's requests into SMPs, and their replies into the model. */
#include "sm/stage/sweep.h"

#include "cs/alloc.h"
#include "fabric/walk.h"
#include "ib/vendor_wire.h"
#include "opa/wire.h"

#include <string.h>

/* In a request's subject, beside the port. */
#define BY_LID (UINT32_C(1) << 31)

enum {
    SENDS_BY_LID = 2
};

static bool goes_by_lid(const struct cs_request *request)
{
    return request->subject != FABRIC_NONE && request->subject & BY_LID;
}

static struct sm_call call_of(const struct cs_request *request)
{
    return (struct sm_call){.op = request->kind,
                            .port = request->subject & ~(goes_by_lid(request) ? BY_LID : 0),
                            .block = request->index};
}

/* OpenSM does not claim extended speeds in a Set of a base port 0, so firmware may not expect it.
 */
static bool is_set_of_base_port0(const struct fabric *fabric, struct sm_call call)
{
    return call.op->method == UMAD_METHOD_SET && !fabric_port(fabric, call.port)->number &&
           !fabric_node_of(fabric, call.port)->switch_info.enhanced_port0;
}

static bool asks_for_extended_speeds(const struct fabric *fabric, struct sm_call call)
{
    if (call.op->attribute != UMAD_SM_ATTR_PORT_INFO)
        return false;
    if (call.port == FABRIC_NONE)
        return fabric_port(fabric, fabric->local_port)->info.has_extended_speeds;
    if (call.op->presumes_extended_speeds)
        return true;

    const struct fabric_port *end = fabric_port(fabric, fabric_end_port_of(fabric, call.port));
    return end->read && end->info.has_extended_speeds && !is_set_of_base_port0(fabric, call);
}

static bool aim(void *owner, const struct cs_request *request, struct ib_smp *smp)
{
    const struct sm_sweep *sweep = owner;
    struct sm_call call = call_of(request);

    smp->method = call.op->method;
    smp->attribute = call.op->attribute;
    smp->block = call.block;
    smp->has_extended_speeds = asks_for_extended_speeds(sweep->fabric, call);
    if (call.port == FABRIC_NONE)
        return true;
    if (call.op->beyond)
        return fabric_route_beyond(sweep->fabric, call.port, &smp->route);

    /* A host answers for the port by which the request arrives. */
    const struct fabric_port *port = fabric_port(sweep->fabric, call.port);
    smp->port = fabric_on_switch(sweep->fabric, call.port) ? port->number : 0;
    if (goes_by_lid(request))
        smp->lid = fabric_lid_of(sweep->fabric, fabric_end_port_of(sweep->fabric, call.port));
    return smp->lid || fabric_route_to(sweep->fabric, call.port, &smp->route);
}

/* With each PortInfo Set, so that a key costs no request of its own when a port comes up. */
static void fill_m_key(const struct sm_sweep *sweep, fabric_port_id id, uint8_t *data)
{
    const struct fabric_port *port = fabric_port(sweep->fabric, id);
    struct fabric_m_key wanted =
        sm_m_key_wanted(&sweep->env->config, fabric_node_of(sweep->fabric, id),
                        config_m_key_for(&sweep->parts.m_keys->wanted, port->guid));

    if (wanted.value || port->info.m_key.value)
        sweep->env->family->write_m_key(data, &wanted);
}

static void fill(void *owner, const struct cs_request *request, uint8_t *data)
{
    struct sm_sweep *sweep = owner;
    struct sm_call call = call_of(request);

    call.op->fill(sweep, call, data);
    if (call.op->attribute == UMAD_SM_ATTR_PORT_INFO &&
        fabric_is_end_port(sweep->fabric, call.port))
        fill_m_key(sweep, call.port, data);
}

static uint64_t choose_key(void *owner, const struct cs_request *request, unsigned send)
{
    struct sm_call call = call_of(request);

    return sm_m_key_for_send(owner, &call, send);
}

static void key_worked(void *owner, const struct cs_request *request, unsigned send)
{
    struct sm_call call = call_of(request);

    sm_m_key_worked(owner, &call, send);
}

static bool answered(void *owner, const struct cs_request *request, const uint8_t *data)
{
    struct sm_call call = call_of(request);

    return call.op->answered(owner, call, data);
}

static void failed(void *owner, const struct cs_request *request, uint16_t status)
{
    struct sm_call call = call_of(request);

    if (goes_by_lid(request) && status == SM_NO_REPLY)
        sm_ask_again_directly(owner, &call);
    else
        call.op->failed(owner, call, status);
}

struct sm_requester *sm_create_requester(struct sm_sweep *sweep, struct cs_wakeup *wakeup)
{
    /* The most frequent first: filters are tried in order. */
    static const uint16_t attributes[] = {
        UMAD_SM_ATTR_LINEAR_FT,      UMAD_SM_ATTR_PORT_INFO, UMAD_SM_ATTR_NODE_INFO,
        UMAD_SM_ATTR_PKEY_TABLE,     UMAD_SM_ATTR_NODE_DESC, UMAD_SM_ATTR_SWITCH_INFO,
        UMAD_SM_ATTR_MCAST_FT,       UMAD_SM_ATTR_GUID_INFO, UMAD_SM_ATTR_SLVL_TABLE,
        UMAD_SM_ATTR_VL_ARB_TABLE,   OPA_ATTR_AGGREGATE,     OPA_ATTR_PORT_STATE_INFO,
        OPA_ATTR_BUFFER_CONTROL,     OPA_ATTR_SC_TO_VLT,     OPA_ATTR_SC_TO_VLNT,
        OPA_ATTR_SC_TO_SC,           OPA_ATTR_SC_TO_SL,      IB_ATTR_GENERAL_INFO,
        IB_ATTR_VIRTUALIZATION_INFO, IB_ATTR_AR_INFO,        IB_ATTR_PRIVATE_LFT_INFO,
        IB_ATTR_VPORT_STATE,         IB_ATTR_EXT_NODE_INFO,  UMAD_SM_ATTR_MLNX_EXT_PORT_INFO,
    };
    struct sm_requester_setup setup = {
        .name = "sweep",
        .tid_space = SM_TIDS_OF_SWEEP,
        .attributes = attributes,
        .attribute_count = CS_COUNT(attributes),
        .wakeup = wakeup,
        .owner = sweep,
        .aim = aim,
        .choose_key = choose_key,
        .key_worked = key_worked,
        .fill = fill,
        .answered = answered,
        .failed = failed,
    };

    return sm_requester_create(sweep->env, &setup);
}

bool sm_offer(struct sm_sweep *sweep, const struct sm_op *op, fabric_port_id port, uint32_t block,
              bool may_wait)
{
    enum sm_way way = sm_choose_way(sweep, &(struct sm_call){op, port, block}, may_wait);
    struct cs_request request = {
        .kind = op,
        .target = port != FABRIC_NONE && !op->beyond ? fabric_port(sweep->fabric, port)->node
                                                     : CS_NO_TARGET,
        .subject = way == SM_BY_LID ? port | BY_LID : port,
        .index = block,
        .least_wait_ms = op->least_wait_ms,
        .most_sends = way == SM_BY_LID ? SENDS_BY_LID : op->most_sends,
    };

    if (way == SM_BY_DIRECTED_ROUTE || way == SM_BY_LID)
        sm_requester_submit(sweep->parts.requester, &request);
    return way != SM_NOT_YET;
}

void sm_ask(struct sm_sweep *sweep, const struct sm_op *op, fabric_port_id port, uint32_t block)
{
    sm_offer(sweep, op, port, block, false);
}

#define KEY_ADVICE                                                                                \
    "If the node has an earlier key, add that to the key file as old_m_key or old_m_key_secret, " \
    "and run `fmctl reload`. Otherwise wait for its lease to end, or reset it."

static const char *hint_at_keys(const struct sm_sweep *sweep, struct sm_call call)
{
    const struct config *config = &sweep->env->config;

    if (call.op->method == UMAD_METHOD_SET &&
        sm_may_hide_m_key(fabric_port(sweep->fabric, fabric_end_port_of(sweep->fabric, call.port))))
        return ": it is locked with an M_Key that fm does not have";
    if (call.op->attribute == UMAD_SM_ATTR_NODE_INFO && config->m_key != CONFIG_M_KEY_OFF &&
        config->m_key_protection >= SM_M_KEY_GUARDS_GETS)
        return "; it may hold another M_Key than fm expects there";
    return "";
}

static void report(struct sm_sweep *sweep, struct sm_call call, uint16_t status,
                   enum fabric_finding_code if_silent)
{
    const char *method = call.op->method == UMAD_METHOD_SET ? "Set" : "Get";
    const char *attribute = ib_attribute_name(call.op->attribute);
    const char *whose = call.op->beyond ? "the node behind " : "";
    const char *hint = hint_at_keys(sweep, call);
    struct fabric_name name = {"the local port"};

    if (call.port != FABRIC_NONE) {
        name = fabric_port_name(sweep->fabric, call.port);
        sm_doubt_node(sweep, call.port);
    }
    if (status != SM_NO_REPLY)
        fabric_findings_add(&sweep->findings, FABRIC_FAULT, FINDING_SMP_REFUSED,
                            "%s%s refused %s(%s) with status 0x%04x", whose, name.text, method,
                            attribute, status);
    else
        fabric_findings_add_advised(
            &sweep->findings, FABRIC_FAULT, if_silent,
            *hint && if_silent == FINDING_SMP_UNANSWERED ? KEY_ADVICE : NULL,
            "%s%s does not answer %s(%s)%s", whose, name.text, method, attribute, hint);
}

void sm_report(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    report(sweep, call, status, FINDING_SMP_UNANSWERED);
}

void sm_report_silence(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    report(sweep, call, status, FINDING_NODE_UNRESPONSIVE);
}

void sm_ignore(struct sm_sweep *sweep, struct sm_call call, uint16_t status)
{
    (void)sweep, (void)call, (void)status;
}

void sm_fill_switch(const struct sm_sweep *sweep, const struct fabric_node *node,
                    const struct fabric_switch_info *wanted, uint8_t *data)
{
    memcpy(data, fabric_switch_image(node), sweep->env->family->switch_image_size);
    sweep->env->family->write_switch(data, wanted);
}

void sm_fill_port(const struct sm_sweep *sweep, fabric_port_id port,
                  const struct ib_port_change *change, uint8_t *data)
{
    memcpy(data, fabric_port_image(sweep->fabric, port), sweep->env->family->image_size);
    sweep->env->family->write_port(data, change);
}

/* An SM only ever raises a port's state, and never from Down. */
static bool link_moved(enum fabric_port_state before, enum fabric_port_state after)
{
    return after < before || (before == FABRIC_DOWN && after != FABRIC_DOWN);
}

bool sm_take_port(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    struct fabric *fabric = sweep->fabric;
    struct fabric_port *port = fabric_edit_port(fabric, call.port);
    fabric_port_id end_port = fabric_end_port_of(fabric, call.port);
    struct fabric_port_info info;

    if (!sweep->env->family->read_port(
            data, end_port == call.port ? NULL : &fabric_port(fabric, end_port)->info, &info))
        return false;
    if (port->read && port->number && link_moved(port->info.state, info.state)) {
        sm_sweep_again(sweep, SM_FABRIC_MOVED);
        sm_doubt_node(sweep, call.port);
    }
    /* It may have been reset, and lost what this sweep takes it to hold. */
    if (port->read && info.state < port->info.state) {
        port->dropped = true;
        sm_hold_port(sweep->plan, call.port);
    }
    /* PortInfo does not tell FDR10 from QDR, and that Set's reply may lack the extended speeds. */
    if ((port->read && info.speed == FABRIC_QDR && port->info.speed == FABRIC_FDR10) ||
        is_set_of_base_port0(fabric, call)) {
        info.speed = port->info.speed;
        info.best_speed = port->info.best_speed;
    }
    port->info = info;
    port->read = true;
    port->stale = false;
    fabric_table_put(&fabric_edit_node_of(fabric, call.port)->tables[FABRIC_PORT_IMAGES],
                     port->number, data, sweep->env->family->image_size);
    return true;
}

bool sm_read_port_state(const struct sm_env *env, const struct fabric *fabric, fabric_port_id port,
                        const uint8_t *data, enum fabric_port_state *state)
{
    fabric_port_id end_port = fabric_end_port_of(fabric, port);
    struct fabric_port_info info;

    if (!env->family->read_port(
            data, end_port == port ? NULL : &fabric_port(fabric, end_port)->info, &info))
        return false;
    *state = info.state;
    return true;
}

const struct sm_op sm_reread_port = {SM_GET(PORT_INFO), .answered = sm_take_port,
                                     .failed = sm_report};

bool sm_take_switch(struct sm_sweep *sweep, struct sm_call call, const uint8_t *data)
{
    const struct ib_family *family = sweep->env->family;
    const uint8_t *known = fabric_switch_image(fabric_node_of(sweep->fabric, call.port));

    if (known && memcmp(known, data, family->switch_image_size) == 0)
        return true;

    struct fabric_node *node = fabric_edit_node_of(sweep->fabric, call.port);
    family->read_switch(data, &node->switch_info);
    fabric_table_put(&node->tables[FABRIC_SWITCH_IMAGE], 0, data, family->switch_image_size);
    return true;
}
