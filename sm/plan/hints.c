#include "sm/plan/hints.h"

#include "cs/alloc.h"
#include "cs/text.h"
#include "fabric/names.h"

#include <stdlib.h>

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
