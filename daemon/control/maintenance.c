/* `fmctl drain`, `undrain`, `port`, `release`, `adaptive-routing`, `holds` and `cabling`. */
#include "cs/text.h"
#include "daemon/control/answers.h"
#include "fabric/concerns.h"
#include "fabric/format/dump.h"
#include "fabric/walk.h"
#include "sm/admission/holds.h"

#include <limits.h>
#include <string.h>

uint64_t daemon_start_order(const struct daemon_request *request)
{
    if (request->report->role.state != IB_SM_MASTER)
        return cs_fail(request->error, DAEMON_NOT_MASTER);

    const char *name = request->arguments[0];
    uint64_t ticket = sm_orders_place(sm_orders_of(request->state->sm), request->command->order,
                                      name ? name : "");
    if (!ticket)
        cs_fail(request->error, "%d orders are waiting already", SM_MOST_ORDERS / 2);
    return ticket;
}

bool daemon_has_obeyed(const struct daemon_request *request)
{
    struct sm_order outcome;

    return sm_orders_outcome(sm_orders_of(request->state->sm), request->ticket, &outcome);
}

/* Adds KEY, KEY_guid and KEY_port, as `links` has them. 'fabric' may be NULL. */
static void add_place(json_t *row, const char *key, const struct fabric *fabric,
                      const struct fabric_place *place)
{
    fabric_node_id node = fabric ? fabric_find_node(fabric, place->guid) : FABRIC_NONE;
    json_t *name = json_null();
    char longer[32];

    if (node != FABRIC_NONE)
        name = json_string(fabric_node_name(fabric, node).text);
    else if (place->guid)
        name =
            *place->description ? json_string(place->description) : daemon_json_guid(place->guid);
    json_object_set_new(row, key, name);
    snprintf(longer, sizeof(longer), "%s_guid", key);
    json_object_set_new(row, longer, place->guid ? daemon_json_guid(place->guid) : json_null());
    snprintf(longer, sizeof(longer), "%s_port", key);
    json_object_set_new(row, longer, place->number ? json_integer(place->number) : json_null());
}

json_t *daemon_answer_order(const struct daemon_request *request)
{
    struct sm_order outcome;

    if (!sm_orders_outcome(sm_orders_of(request->state->sm), request->ticket, &outcome))
        return daemon_refuse(request, "the order is still waiting");
    if (outcome.state == SM_ORDER_FAILED)
        return daemon_refuse(request, "%s", outcome.said.message);

    json_t *answer = json_pack("{sb ss}", "changed", outcome.changed, "text", outcome.said.message);
    add_place(answer, "from", request->report->fabric, &outcome.near);
    add_place(answer, "to", request->report->fabric, &outcome.far);
    return answer;
}

static const char *effect_of(const struct fabric *fabric, const struct fabric_concern *concern)
{
    fabric_port_id id = fabric_find_place(fabric, &concern->near);

    if (id == FABRIC_NONE)
        return "absent";

    const struct fabric_port *port = fabric_port(fabric, id);
    if (!port->number && concern->kind == FABRIC_TRAP_STORM)
        return "damped";
    if (port->number && port->info.disabled)
        return "disabled";
    if (port->number && port->info.state <= FABRIC_DOWN)
        return "down";
    if (port->number &&
        (port->peer == FABRIC_NONE || fabric_link_state(fabric, id) < FABRIC_ACTIVE))
        return "inactive";
    return fabric_carries_hosts(fabric, id) ? "in-use" : "unrouted";
}

static json_t *describe(const struct fabric *fabric, const struct fabric_concern *concern)
{
    json_t *row = json_pack("{ss}", "reason", fabric_concern_name(concern->kind));

    add_place(row, "from", fabric, &concern->near);
    add_place(row, "to", fabric, &concern->far);
    json_object_set_new(row, "effect", json_string(effect_of(fabric, concern)));
    json_object_set_new(row, "text", json_string(fabric_concern_text(fabric, concern).text));
    return row;
}

static bool is_held(const struct fabric *fabric, const struct fabric_concern *concern)
{
    if (concern->kind == FABRIC_CABLE_MISSING)
        return false;
    if (concern->kind != FABRIC_CABLE_EXTRA && concern->kind != FABRIC_CABLE_SWAPPED)
        return true;
    return fabric_port(fabric, fabric_find_place(fabric, &concern->near))->wanted.avoided;
}

struct listing {
    const struct fabric *fabric;
    json_t *rows;
    json_int_t counts[FABRIC_CONCERN_KINDS];
};

/* A standby has the master's holds, but only an old view of the fabric. */
static void add_mirrored(void *context, const struct fabric_concern *concern)
{
    const struct listing *listing = context;
    json_t *row = describe(listing->fabric, concern);

    json_object_set_new(row, "effect", json_null());
    json_array_append_new(listing->rows, row);
}

json_t *daemon_answer_holds(const struct daemon_request *request)
{
    const struct fabric *fabric = request->report->fabric;
    json_t *rows = json_array();
    bool stands_by = request->report->role.state == IB_SM_STANDBY;

    if (stands_by)
        sm_each_stored_hold(request->state->store, add_mirrored,
                            &(struct listing){.fabric = fabric, .rows = rows});
    for (size_t i = 0; !stands_by && i < fabric->concern_count; i++) {
        if (is_held(fabric, &fabric->concerns[i]))
            json_array_append_new(rows, describe(fabric, &fabric->concerns[i]));
    }
    return json_pack("{so}", "holds", rows);
}

static void add_difference(void *context, const struct fabric_concern *concern)
{
    struct listing *differences = context;
    json_t *row = describe(differences->fabric, concern);

    add_place(row, "planned", differences->fabric, &concern->other);
    json_array_append_new(differences->rows, row);
    differences->counts[concern->kind]++;
}

static json_t *compare(const struct fabric *fabric, const struct fabric *plan, const char *name,
                       bool is_enforced)
{
    struct listing found = {.fabric = fabric, .rows = json_array()};
    json_int_t right = fabric_compare_with_plan(fabric, plan, add_difference, &found);
    char clean[PATH_MAX];

    cs_text_clean(clean, sizeof(clean), name, strlen(name));
    return json_pack("{ss sb sb sI sI sI sI so}", "plan", clean, "enforced", is_enforced, "matches",
                     json_array_size(found.rows) == 0, "as_planned", right, "missing",
                     found.counts[FABRIC_CABLE_MISSING], "extra", found.counts[FABRIC_CABLE_EXTRA],
                     "swapped", found.counts[FABRIC_CABLE_SWAPPED], "differences", found.rows);
}

json_t *daemon_answer_cabling(const struct daemon_request *request)
{
    const struct config *config = request->state->config;
    const struct fabric *fabric = request->report->fabric;

    if (!request->file && config->cabling_plan)
        return compare(fabric, config->cabling_plan, config->cabling_file, config->enforce_cabling);
    if (!request->file)
        return daemon_refuse(request,
                             "there is no plan: give a file, or set Cabling/Plan. "
                             "fmctl export ibnetdiscover saves the present cabling as one");

    const char *name = request->arguments[0];
    struct fabric *plan =
        fabric_dump_parse(request->file, request->file_size, name, request->error);
    json_t *answer = plan ? compare(fabric, plan, name, false) : NULL;

    fabric_release(plan);
    return answer;
}
