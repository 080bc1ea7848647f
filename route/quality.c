#include "route/quality.h"

#include "cs/alloc.h"
#include "cs/random.h"
#include "fabric/names.h"
#include "fabric/walk.h"
#include "route/bound.h"

#include <stdlib.h>
#include <string.h>

enum {
    SAMPLES = 100
};

/* The model's nodes and ports are too large to stay in the cache over a hundred million routes. */
struct stop {
    const struct fabric_lft *lft;
    fabric_port_id first_port;
    uint32_t hosts;
};

struct meter {
    const struct fabric *fabric;
    fabric_port_id *hosts; /* in name order */
    uint32_t host_count;
    struct stop *stops;     /* for each node */
    fabric_node_id *beyond; /* for each port: the switch there, or FABRIC_NONE */
    uint64_t *loads;        /* for each port */
};

struct way {
    unsigned switches;                      /* 0 if there is no way */
    fabric_port_id exits[FABRIC_MAX_TRACE]; /* the last leads to the host */
};

static void find_way(const struct meter *meter, fabric_node_id from, fabric_port_id host,
                     struct way *way)
{
    fabric_lid lid = meter->fabric->ports[host].info.settings.lid;

    for (way->switches = 0; from != FABRIC_NONE;) {
        const struct stop *stop = &meter->stops[from];
        uint8_t exit = fabric_lft_exit(stop->lft, lid);

        if (exit == FABRIC_NO_EXIT || way->switches == FABRIC_MAX_TRACE) {
            way->switches = 0;
            return;
        }
        way->exits[way->switches++] = stop->first_port + exit;
        from = meter->beyond[stop->first_port + exit];
    }
}

static int by_name(const void *left, const void *right, void *fabric)
{
    fabric_port_id a = *(const fabric_port_id *)left;
    fabric_port_id b = *(const fabric_port_id *)right;
    int order = fabric_compare_nodes(fabric_node_of(fabric, a), fabric_node_of(fabric, b));

    return order ? order : (a > b) - (a < b);
}

static void index_fabric(struct meter *meter)
{
    const struct fabric *fabric = meter->fabric;

    FABRIC_EACH_NODE(id, fabric)
        meter->stops[id] = (struct stop){fabric->nodes[id].lft, fabric->nodes[id].first_port, 0};
    FABRIC_EACH_PORT(port, fabric) {
        meter->beyond[port] =
            fabric_is_trunk(fabric, port) ? fabric_neighbour(fabric, port) : FABRIC_NONE;
        if (fabric_on_switch(fabric, port) && fabric_host_on(fabric, port) != FABRIC_NONE) {
            meter->hosts[meter->host_count++] = fabric_host_on(fabric, port);
            meter->stops[fabric->ports[port].node].hosts++;
        }
    }
    qsort_r(meter->hosts, meter->host_count, sizeof(*meter->hosts), by_name, (void *)fabric);
}

static void measure_loads(struct meter *meter, struct route_quality *quality)
{
    const struct fabric *fabric = meter->fabric;
    uint64_t hops = 0;
    struct way way;

    for (uint32_t to = 0; to < meter->host_count; to++) {
        fabric_node_id home = fabric_neighbour(fabric, meter->hosts[to]);

        FABRIC_EACH_NODE(from, fabric) {
            uint32_t senders = meter->stops[from].hosts - (from == home);

            if (!senders)
                continue;
            find_way(meter, from, meter->hosts[to], &way);
            quality->pairs += senders;
            quality->unreachable_pairs += way.switches ? 0 : senders;
            quality->most_hops = CS_MAX(quality->most_hops, way.switches);
            hops += (uint64_t)senders * way.switches;
            for (unsigned hop = 0; hop + 1 < way.switches; hop++)
                meter->loads[way.exits[hop]] += senders;
        }
    }
    if (hops)
        quality->mean_hops = (double)hops / (double)(quality->pairs - quality->unreachable_pairs);
    FABRIC_EACH_PORT(port, fabric) {
        if (meter->loads[port] > quality->max_link_load) {
            quality->max_link_load = meter->loads[port];
            quality->busiest_link = port;
        }
    }
}

/* Host i sends to targets[i]; a flow gets its share of its most crowded link. */
static double bandwidth_of(struct meter *meter, const uint32_t *targets)
{
    const struct fabric *fabric = meter->fabric;
    double shares = 0;
    struct way way;

    memset(meter->loads, 0, fabric->port_count * sizeof(*meter->loads));
    for (uint32_t i = 0; i < meter->host_count; i++) {
        find_way(meter, fabric_neighbour(fabric, meter->hosts[i]), meter->hosts[targets[i]], &way);
        for (unsigned hop = 0; hop < way.switches; hop++)
            meter->loads[way.exits[hop]]++;
    }
    for (uint32_t i = 0; i < meter->host_count; i++) {
        uint64_t crowd = 0;

        find_way(meter, fabric_neighbour(fabric, meter->hosts[i]), meter->hosts[targets[i]], &way);
        for (unsigned hop = 0; hop < way.switches; hop++)
            crowd = CS_MAX(crowd, meter->loads[way.exits[hop]]);
        shares += crowd ? 1 / (double)crowd : 0;
    }
    return shares / meter->host_count;
}

static void measure_bandwidth(struct meter *meter, struct route_quality *quality)
{
    uint32_t count = meter->host_count;
    uint32_t *targets = cs_alloc(count, sizeof(*targets));
    struct cs_random random = {0};

    for (unsigned sample = 0; count > 1 && sample < SAMPLES; sample++) {
        uint64_t shift = 1 + cs_random_below(&random, count - 1);

        for (uint32_t i = 0; i < count; i++)
            targets[i] = (uint32_t)((i + shift) % count);
        quality->shift_bandwidth += bandwidth_of(meter, targets) / SAMPLES;
        for (uint32_t i = count - 1; i > 0; i--) {
            uint64_t other = cs_random_below(&random, i + 1);
            uint32_t kept = targets[i];

            targets[i] = targets[other];
            targets[other] = kept;
        }
        quality->random_bandwidth += bandwidth_of(meter, targets) / SAMPLES;
    }
    free(targets);
}

struct route_quality route_measure(const struct fabric *fabric)
{
    struct route_quality quality = {.busiest_link = FABRIC_NONE,
                                    .load_bound = route_load_bound(fabric)};
    struct meter meter = {
        .fabric = fabric,
        .hosts = cs_alloc(fabric->port_count, sizeof(fabric_port_id)),
        .stops = cs_alloc(fabric->node_count, sizeof(struct stop)),
        .beyond = cs_alloc(fabric->port_count, sizeof(fabric_node_id)),
        .loads = cs_alloc(fabric->port_count, sizeof(uint64_t)),
    };

    index_fabric(&meter);
    measure_loads(&meter, &quality);
    measure_bandwidth(&meter, &quality);
    free(meter.loads);
    free(meter.beyond);
    free(meter.stops);
    free(meter.hosts);
    return quality;
}
