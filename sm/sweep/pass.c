#include "sm/sweep/pass.h"

#include "cs/alloc.h"
#include "fabric/walk.h"
#include "ib/vendor_wire.h"
#include "opa/wire.h"
#include "policy/policy.h"
#include "sm/plan/hints.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static struct sm_call call_of(const struct cs_request *request)
{
    return (struct sm_call){.op = request->kind, .port = request->subject, .block = request->index};
}

/* OpenSM does not claim extended speeds in a Set of a base port 0, so firmware may not expect it.
 */
static bool is_set_of_base_port0(const struct fabric *fabric, struct sm_call call)
{
    return call.op->method == UMAD_METHOD_SET && !fabric->ports[call.port].number &&
           !fabric_node_of(fabric, call.port)->switch_info.enhanced_port0;
}

static bool asks_for_extended_speeds(const struct fabric *fabric, struct sm_call call)
{
    if (call.op->attribute != UMAD_SM_ATTR_PORT_INFO)
        return false;
    if (call.port == FABRIC_NONE)
        return fabric->ports[fabric->local_port].info.has_extended_speeds;
    if (call.op->presumes_extended_speeds)
        return true;
    return fabric->ports[fabric_end_port_of(fabric, call.port)].info.has_extended_speeds &&
           !is_set_of_base_port0(fabric, call);
}

static bool aim(void *owner, const struct cs_request *request, struct ib_smp *smp)
{
    const struct sm_pass *pass = owner;
    struct sm_call call = call_of(request);

    smp->method = call.op->method;
    smp->attribute = call.op->attribute;
    smp->block = call.block;
    smp->has_extended_speeds = asks_for_extended_speeds(pass->fabric, call);
    if (call.port == FABRIC_NONE)
        return true;
    if (call.op->beyond)
        return fabric_route_beyond(pass->fabric, call.port, &smp->route);

    /* A host answers for the port by which the request arrives. */
    const struct fabric_port *port = &pass->fabric->ports[call.port];
    smp->port = fabric_on_switch(pass->fabric, call.port) ? port->number : 0;
    return fabric_route_to(pass->fabric, call.port, &smp->route);
}

static void fill(void *owner, const struct cs_request *request, uint8_t *data)
{
    struct sm_call call = call_of(request);

    call.op->fill(owner, call, data);
    if (call.op->attribute == UMAD_SM_ATTR_PORT_INFO)
        sm_m_key_fill(owner, call.port, data);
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

    call.op->failed(owner, call, status);
}

struct sm_requester *sm_pass_create_requester(struct sm_pass *pass, const struct sm_env *env,
                                              struct cs_wakeup *wakeup)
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
        .owner = pass,
        .aim = aim,
        .choose_key = choose_key,
        .key_worked = key_worked,
        .fill = fill,
        .answered = answered,
        .failed = failed,
    };

    return sm_requester_create(env, &setup);
}

void sm_pass_begin(struct sm_pass *pass, struct sm_memory *memory, enum sm_start start)
{
    if (start == SM_AMEND_MODEL)
        memory->fabric = fabric_own(memory->fabric);
    *pass = (struct sm_pass){
        .memory = memory,
        .env = memory->env,
        .previous = memory->fabric,
        .fabric = start == SM_NEW_MODEL ? fabric_create() : fabric_share(memory->fabric),
    };
    if (start == SM_NEW_MODEL) {
        fabric_use_name_map(pass->fabric, pass->env->config.name_map);
        pass->labels.sls = policy_sls_in_use(pass->env->config.policy);
    }
    if (start == SM_AMEND_MODEL) {
        pass->term = memory->term;
        pass->nodes = cs_alloc(pass->fabric->node_count, sizeof(*pass->nodes));
    } else if (start == SM_NEW_MODEL && pass->previous) {
        fabric_reserve(pass->fabric, pass->previous);
        pass->ports =
            cs_grow(NULL, &pass->port_room, pass->previous->port_count, sizeof(*pass->ports));
    }
}

void sm_pass_end(struct sm_pass *pass)
{
    sm_requester_reset(pass->memory->requester);
    route_tables_free(&pass->plan);
    route_port_cdg_free(&pass->transition.waits);
    free(pass->transition.wanted);
    route_overlap_free(&pass->transition.overlap);
    route_multicast_destroy(pass->multicast);
    sa_updates_release(pass->updates);
    fabric_release(pass->fabric);
    fabric_release(pass->scratch);
    sm_hints_free(&pass->hints);
    fabric_levels_free(&pass->rewrites);
    free(pass->suspects);
    free(pass->lids);
    free(pass->nodes);
    free(pass->ports);
    *pass = (struct sm_pass){0};
}

static bool led_to_silence(const struct sm_pass *pass, fabric_port_id port)
{
    const struct fabric_port *before = sm_pass_port_before(pass, port);

    if (fabric_node_of(pass->fabric, port)->silent)
        return true;
    if (!before)
        return false;
    if (before->peer != FABRIC_NONE)
        return fabric_node_of(pass->previous, before->peer)->silent;
    /* A link that was up, with nothing known behind it. */
    return before->info.state > FABRIC_DOWN;
}

/* What stays silent keeps its routes, and the next sweep has more patience with it. */
enum {
    SENDS_AT_A_TAKEOVER = 3
};

static bool is_taking_over(const struct sm_pass *pass)
{
    return !pass->in_charge && !pass->discovered && !pass->env->observe && !pass->thorough &&
           !pass->memory->blind_sweeps && pass->role.state != IB_SM_STANDBY;
}

void sm_pass_ask(struct sm_pass *pass, const struct sm_op *op, fabric_port_id port, uint32_t block)
{
    bool has_port = port != FABRIC_NONE;
    struct cs_request request = {
        .kind = op,
        .target = has_port && !op->beyond ? pass->fabric->ports[port].node : CS_NO_TARGET,
        .subject = port,
        .index = block,
        .least_wait_ms = op->least_wait_ms,
        .most_sends = op->send_once,
    };

    /* A forecast has none. */
    if (!pass->memory->requester)
        return;
    if (pass->hurried && op->beyond && led_to_silence(pass, port))
        request.most_sends = 1;
    else if (op->beyond && is_taking_over(pass) &&
             pass->fabric->ports[port].info.state == FABRIC_ACTIVE)
        request.most_sends = SENDS_AT_A_TAKEOVER;
    sm_requester_submit(pass->memory->requester, &request);
}

#define KEY_ADVICE                                                                                \
    "If the node has an earlier key, add that to the key file as old_m_key or old_m_key_secret, " \
    "and run `fmctl reload`. Otherwise wait for its lease to end, or reset it."

static const char *hint_at_keys(const struct sm_pass *pass, struct sm_call call)
{
    const struct config *config = &pass->env->config;

    if (call.op->method == UMAD_METHOD_SET && sm_m_key_is_foreign(pass, call.port))
        return ": it is locked with an M_Key that fm does not have";
    if (call.op->attribute == UMAD_SM_ATTR_NODE_INFO && config->m_key != CONFIG_M_KEY_OFF &&
        config->m_key_protection >= SM_M_KEY_GUARDS_GETS)
        return "; it may hold another M_Key than fm expects there";
    return "";
}

static bool makes_node_silent(const struct sm_pass *pass, struct sm_call call)
{
    if (pass->discovered || !pass->ports || call.port == FABRIC_NONE)
        return false;
    if (!call.op->beyond)
        return fabric_end_port_of(pass->fabric, call.port) == call.port;

    const struct fabric_port *before = sm_pass_port_before(pass, call.port);
    return before && before->peer != FABRIC_NONE &&
           pass->fabric->ports[call.port].info.state == FABRIC_ACTIVE;
}

void sm_pass_report(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    const char *method = call.op->method == UMAD_METHOD_SET ? "Set" : "Get";
    const char *attribute = ib_attribute_name(call.op->attribute);
    const char *whose = call.op->beyond ? "the node behind " : "";
    struct fabric_name name = {"the local port"};

    if (call.port != FABRIC_NONE) {
        name = fabric_port_name(pass->fabric, call.port);
        fabric_node_of(pass->fabric, call.port)->doubtful = true;
    }
    if (status != SM_NO_REPLY) {
        fabric_findings_add(&pass->problems, FABRIC_FAULT, FINDING_SMP_REFUSED,
                            "%s%s refused %s(%s) with status 0x%04x", whose, name.text, method,
                            attribute, status);
        return;
    }

    char text[FABRIC_FINDING_SIZE];
    const char *hint = hint_at_keys(pass, call);

    snprintf(text, sizeof(text), "%s%s does not answer %s(%s)%s", whose, name.text, method,
             attribute, hint);
    if (makes_node_silent(pass, call))
        fabric_findings_add(&pass->problems, FABRIC_FAULT, FINDING_NODE_UNRESPONSIVE, "%s", text);
    else
        fabric_findings_add_advised(&pass->problems, FABRIC_FAULT, FINDING_SMP_UNANSWERED,
                                    *hint ? KEY_ADVICE : NULL, "%s", text);
}

void sm_pass_ignore(struct sm_pass *pass, struct sm_call call, uint16_t status)
{
    (void)pass, (void)call, (void)status;
}

void sm_pass_serve(struct sm_pass *pass)
{
    struct fabric *copy = fabric_copy(pass->fabric);

    sm_env_serve(pass->env, copy);
    fabric_release(copy);
}

static fabric_node_id find_before(const struct fabric *previous,
                                  const struct fabric_node_info *info)
{
    fabric_node_id id = previous ? fabric_find_node(previous, info->guid) : FABRIC_NONE;

    if (id == FABRIC_NONE || previous->nodes[id].info.type != info->type ||
        previous->nodes[id].info.port_count != info->port_count)
        return FABRIC_NONE;
    return id;
}

fabric_node_id sm_pass_add_node(struct sm_pass *pass, const struct fabric_node_info *info)
{
    struct fabric *fabric = pass->fabric;
    fabric_node_id id = fabric_add_node(fabric, info);

    pass->ports = cs_grow(pass->ports, &pass->port_room, fabric->port_count, sizeof(*pass->ports));
    pass->nodes = cs_grow(pass->nodes, &pass->node_room, fabric->node_count, sizeof(*pass->nodes));
    for (fabric_port_id port = fabric->nodes[id].first_port; port < fabric->port_count; port++)
        pass->ports[port].claim = FABRIC_NONE;
    pass->nodes[id].before = find_before(pass->previous, info);

    const struct fabric_node *before = sm_pass_node_before(pass, id);
    if (!before)
        return id;
    fabric->nodes[id].vendor = before->vendor;
    fabric->nodes[id].read_after = before->read_after;
    for (size_t kind = FABRIC_PORT_IMAGES; kind <= FABRIC_SWITCH_IMAGE; kind++)
        fabric->nodes[id].tables[kind] = fabric_table_share(before->tables[kind]);
    return id;
}

/* We only ever raise a port's state, and never from Down. */
static bool link_moved(enum fabric_port_state before, enum fabric_port_state after)
{
    return after < before || (before == FABRIC_DOWN && after != FABRIC_DOWN);
}

void sm_pass_fill_switch(const struct sm_pass *pass, const struct fabric_node *node,
                         const struct fabric_switch_info *wanted, uint8_t *data)
{
    memcpy(data, fabric_switch_image(node), pass->env->family->switch_image_size);
    pass->env->family->write_switch(data, wanted);
}

void sm_pass_fill_port(const struct sm_pass *pass, fabric_port_id port,
                       const struct ib_port_change *change, uint8_t *data)
{
    memcpy(data, fabric_port_image(pass->fabric, port), pass->env->family->image_size);
    pass->env->family->write_port(data, change);
}

bool sm_pass_take_port(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    struct fabric_port *port = &pass->fabric->ports[call.port];
    struct sm_port_work *work = &pass->ports[call.port];
    fabric_port_id end_port = fabric_end_port_of(pass->fabric, call.port);
    const struct fabric_port_info *port0 =
        end_port == call.port ? NULL : &pass->fabric->ports[end_port].info;
    struct fabric_port_info info;

    if (!pass->env->family->read_port(data, port0, &info))
        return false;
    if (work->read && port->number && link_moved(port->info.state, info.state))
        pass->fabric_moved = fabric_node_of(pass->fabric, call.port)->doubtful = true;
    work->dropped |= work->read && info.state < port->info.state;
    /* It may have been reset, and lost what this sweep takes it to hold. */
    work->held |= work->dropped;
    /* PortInfo does not tell FDR10 from QDR, and that Set's reply may lack the extended speeds. */
    if ((info.speed == FABRIC_QDR && port->info.speed == FABRIC_FDR10) ||
        is_set_of_base_port0(pass->fabric, call)) {
        info.speed = port->info.speed;
        info.best_speed = port->info.best_speed;
    }
    port->info = info;
    work->read = true;
    work->stale = false;
    fabric_table_put(&fabric_node_of(pass->fabric, call.port)->tables[FABRIC_PORT_IMAGES],
                     port->number, data, pass->env->family->image_size);
    return true;
}

const struct sm_op sm_reread_port = {
    .method = UMAD_METHOD_GET,
    .attribute = UMAD_SM_ATTR_PORT_INFO,
    .answered = sm_pass_take_port,
    .failed = sm_pass_report,
};

bool sm_pass_take_switch(struct sm_pass *pass, struct sm_call call, const uint8_t *data)
{
    fabric_node_id node = pass->fabric->ports[call.port].node;

    pass->env->family->read_switch(data, &pass->fabric->nodes[node].switch_info);
    pass->nodes[node].read = true;
    fabric_table_put(&pass->fabric->nodes[node].tables[FABRIC_SWITCH_IMAGE], 0, data,
                     pass->env->family->switch_image_size);
    return true;
}

const struct fabric_port *sm_pass_port_before(const struct sm_pass *pass, fabric_port_id port)
{
    const struct fabric_port *now = &pass->fabric->ports[port];
    const struct fabric_node *before = sm_pass_node_before(pass, now->node);

    return before ? &pass->previous->ports[before->first_port + now->number] : NULL;
}

const struct fabric_node *sm_pass_node_before(const struct sm_pass *pass, fabric_node_id node)
{
    fabric_node_id before = pass->nodes[node].before;

    return before == FABRIC_NONE ? NULL : &pass->previous->nodes[before];
}
