#include "sm/plan/hints.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/names.h"

#include <stdlib.h>
#include <string.h>

struct resolver {
    const struct fabric *fabric;
    struct fabric_directory *directory;
    struct fabric_findings *problems;
};

/* Returns the end ports that the names stand for, each once. */
static fabric_port_id *resolve(const struct resolver *resolver, const char *setting,
                               struct cs_names names, bool switches, size_t *count)
{
    fabric_port_id *ports = cs_alloc(names.count, sizeof(*ports));
    bool *listed = cs_alloc(resolver->fabric->port_count, sizeof(bool));
    struct cs_error first = {0};
    unsigned ignored = 0;

    for (size_t i = 0; i < names.count; i++) {
        struct fabric_match match;
        struct cs_error error;
        bool found = fabric_directory_find(resolver->directory, names.items[i], &match, &error);

        if (found && fabric_on_switch(resolver->fabric, match.port) != switches)
            found = cs_fail(&error, "\"%s\" is %s switch", names.items[i], switches ? "no" : "a");
        if (!found && ignored++ == 0)
            first = error;
        if (found && !listed[match.port]) {
            listed[match.port] = true;
            ports[(*count)++] = match.port;
        }
    }
    if (ignored)
        fabric_findings_add(resolver->problems, FABRIC_NOTICE, FINDING_HINT_UNUSED,
                            "%s has %u name%s with no effect: %s", setting, ignored,
                            cs_plural(ignored), first.message);
    free(listed);
    return ports;
}

struct route_hints sm_hints_resolve(const struct config *config, const struct fabric *fabric,
                                    struct fabric_findings *problems)
{
    struct route_hints hints = {0};

    if (!config->roots.count && !config->host_order.count)
        return hints;

    struct resolver resolver = {fabric, fabric_directory_create(fabric), problems};
    uint32_t *roots = resolve(&resolver, "Routing/Roots", config->roots, true, &hints.root_count);

    for (size_t i = 0; i < hints.root_count; i++)
        roots[i] = fabric_port(fabric, roots[i])->node;
    hints.roots = roots;
    hints.host_order =
        resolve(&resolver, "Routing/HostOrder", config->host_order, false, &hints.host_count);
    fabric_directory_destroy(resolver.directory);
    return hints;
}

void sm_hints_free(struct route_hints *hints)
{
    free((void *)hints->roots);
    free((void *)hints->host_order);
    *hints = (struct route_hints){0};
}

static bool is_named(const struct route_hints *hints, const struct fabric *fabric,
                     fabric_node_id id)
{
    const struct fabric_node *node = fabric_node(fabric, id);

    for (size_t i = 0; i < hints->root_count; i++) {
        if (hints->roots[i] == id)
            return true;
    }
    for (size_t i = 0; i < hints->host_count; i++) {
        if (hints->host_order[i] - node->first_port <= node->info.port_count)
            return true;
    }
    return false;
}

/* Ids are stable, so a node that reboots keeps its place. Only a new name, or a newcomer while some
 * name fits nothing, calls for a look at all of them. */
static bool may_have_changed(const struct sm_plan *plan)
{
    const struct sm_routing *routing = &plan->routing;
    const struct fabric *fabric = plan->fabric;
    bool any_unused = routing->unused_hints[0].message[0] || routing->unused_hints[1].message[0];

    if (!plan->is_narrow || !plan->previous || routing->hints_are_stale)
        return true;
    FABRIC_EACH_CHANGED_NODE(id, plan->changes) {
        const struct fabric_node *node = fabric_node(fabric, id);
        const struct fabric_node *before = fabric_node_before(plan->previous, fabric, id);

        if (fabric_is_away(node))
            continue;
        if (before ? strcmp(before->description, node->description) != 0
                   : any_unused && !is_named(&routing->hints, fabric, id))
            return true;
    }
    return false;
}

static void resolve_again(struct sm_plan *plan)
{
    struct sm_routing *routing = &plan->routing;
    struct fabric_findings problems = {0};

    sm_hints_free(&routing->hints);
    routing->hints_are_stale = false;
    routing->hints = sm_hints_resolve(&plan->env->config, plan->fabric, &problems);
    for (unsigned i = 0; i < CS_COUNT(routing->unused_hints); i++)
        cs_fail(&routing->unused_hints[i], "%s",
                i < problems.listed ? fabric_finding_at(&problems, i)->text : "");
    fabric_findings_free(&problems);
}

void sm_plan_hints(struct sm_plan *plan)
{
    const struct cs_error *unused = plan->routing.unused_hints;

    if (may_have_changed(plan))
        resolve_again(plan);
    for (size_t i = 0; i < CS_COUNT(plan->routing.unused_hints); i++) {
        if (unused[i].message[0])
            fabric_findings_add(plan->findings, FABRIC_NOTICE, FINDING_HINT_UNUSED, "%s",
                                unused[i].message);
    }
}
