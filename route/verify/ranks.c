/* A graph has no cycle if its channels have ranks that rise along every dependency. After a small
 * change most ranks still do, so only a few have to be raised. */
#include "route/verify/state.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum {
    GAP = 256, /* between fresh ranks, so that raising one seldom raises the next */
    HIGHEST = INT32_MAX,
    MOST_SUCCESSORS = UINT8_MAX + 1,
    POLL_INTERVAL = 1024,
};

/* Channels are numbered port x lanes + lane. Returns how many this one waits for. */
static size_t list_successors(const struct route_checker *checker, const struct route_port_cdg *cdg,
                              uint32_t channel, uint32_t *successors)
{
    fabric_port_id port = channel / cdg->lanes;
    fabric_node_id next = checker->hops[port].next;
    size_t count = 0;

    for (unsigned word = 0; next != FABRIC_NONE && word < cdg->words; word++) {
        fabric_port_id first = checker->nodes[next].first_port + word * 64;
        fabric_port_id last = checker->nodes[next].first_port + checker->nodes[next].port_count;

        for (uint64_t exits = cdg->exits[(size_t)channel * cdg->words + word]; exits;
             exits &= exits - 1) {
            fabric_port_id out = first + (unsigned)__builtin_ctzll(exits);

            if (out <= last)
                successors[count++] = out * cdg->lanes + route_lane_after(checker, port, out);
        }
    }
    return count;
}

struct channels {
    uint32_t *all;
    size_t count, room;
};

/* Returns how many dependencies there are. Those channels that have any are listed. */
static size_t count_predecessors(const struct route_checker *checker,
                                 const struct route_port_cdg *cdg, uint16_t *predecessors,
                                 struct channels *waiting)
{
    uint32_t successors[MOST_SUCCESSORS];
    size_t total = 0;

    ROUTE_EACH_CHECKED_SWITCH(id, checker) {
        if (route_is_cancelled(&checker->job))
            break;
        ROUTE_EACH_HOP_OF(port, &checker->nodes[id]) {
            for (uint32_t channel = port * cdg->lanes; channel < (port + 1) * cdg->lanes;
                 channel++) {
                size_t count = list_successors(checker, cdg, channel, successors);

                for (size_t i = 0; i < count; i++)
                    predecessors[successors[i]]++;
                if (count)
                    *CS_APPEND(waiting->all, waiting->count, waiting->room) = channel;
                total += count;
            }
        }
    }
    return total;
}

/* Kahn's algorithm: a channel gets its rank once all that wait for it have theirs. */
uint32_t *route_ranks_find(const struct route_checker *checker, const struct route_port_cdg *cdg)
{
    size_t channels = (size_t)cdg->fabric->port_count * cdg->lanes;
    uint32_t *ranks = route_check_alloc(&checker->job, channels, sizeof(*ranks));
    uint16_t *predecessors = route_check_alloc(&checker->job, channels, sizeof(*predecessors));
    uint32_t successors[MOST_SUCCESSORS];
    struct channels ready = {0};
    size_t left = count_predecessors(checker, cdg, predecessors, &ready);
    size_t waiting = ready.count;

    ready.count = 0;
    for (size_t i = 0; i < waiting; i++) {
        if (!predecessors[ready.all[i]])
            ready.all[ready.count++] = ready.all[i];
    }
    for (size_t done = 0; ready.count; done++) {
        uint32_t channel = ready.all[--ready.count];
        size_t count = list_successors(checker, cdg, channel, successors);

        if (done % POLL_INTERVAL == 0 && route_is_cancelled(&checker->job))
            break;
        for (size_t i = 0; i < count; i++) {
            ranks[successors[i]] = CS_MAX(ranks[successors[i]], ranks[channel] + GAP);
            if (--predecessors[successors[i]] == 0)
                *CS_APPEND(ready.all, ready.count, ready.room) = successors[i];
        }
        left -= count;
    }
    free(ready.all);
    free(predecessors);
    if (!left && !route_is_cancelled(&checker->job))
        return ranks;
    free(ranks);
    return NULL;
}

/* Raises ranks until all fit. On a cycle that would never end, so it gives up after 'effort' of
 * them, or once starting afresh would have been as quick. It frees the list. */
static bool raise_ranks(const struct route_checker *checker, const struct route_port_cdg *cdg,
                        uint32_t *ranks, struct route_unranked unranked, size_t effort)
{
    size_t limit =
        unranked.count * cdg->lanes + CS_MIN(effort, (size_t)cdg->fabric->port_count * cdg->lanes);
    uint32_t successors[MOST_SUCCESSORS];
    struct channels queue = {0};
    size_t done = 0;

    for (size_t i = 0; i < unranked.count; i++) {
        for (unsigned lane = 0; lane < cdg->lanes; lane++)
            *CS_APPEND(queue.all, queue.count, queue.room) = unranked.ports[i] * cdg->lanes + lane;
    }
    for (; ranks && done < queue.count && queue.count <= limit && ranks[queue.all[done]] < HIGHEST;
         done++) {
        uint32_t rank = ranks[queue.all[done]];
        size_t count = list_successors(checker, cdg, queue.all[done], successors);

        for (size_t i = 0; i < count; i++) {
            if (ranks[successors[i]] > rank)
                continue;
            ranks[successors[i]] = rank + 1;
            *CS_APPEND(queue.all, queue.count, queue.room) = successors[i];
        }
    }
    free(unranked.ports);
    free(queue.all);
    return ranks && done == queue.count;
}

uint32_t *route_ranks_mend(const struct route_checker *checker, const struct route_port_cdg *cdg,
                           uint32_t *ranks, struct route_unranked unranked)
{
    if (raise_ranks(checker, cdg, ranks, unranked, SIZE_MAX))
        return ranks;
    free(ranks);
    return route_ranks_find(checker, cdg);
}

bool route_ranks_fit(const struct route_checker *checker, struct route_port_dep dep)
{
    fabric_port_id out = checker->nodes[checker->hops[dep.port].next].first_port + dep.exit;
    size_t lanes = checker->cdg.lanes;

    return checker->ranks &&
           checker->ranks[dep.port * lanes + dep.lane] <
               checker->ranks[out * lanes + route_lane_after(checker, dep.port, out)];
}

bool route_ranks_admit(const struct route_checker *checker, const struct route_port_cdg *cdg,
                       size_t effort)
{
    size_t words = (size_t)cdg->lanes * cdg->words;
    struct route_unranked unranked = {0};

    if (!checker->ranks)
        return false;
    ROUTE_EACH_CHECKED_SWITCH(id, checker) {
        const struct route_checked_switch *node = &checker->nodes[id];
        size_t first = node->first_port * words;

        if (memcmp(cdg->exits + first, checker->cdg.exits + first,
                   (node->port_count + 1U) * words * sizeof(*cdg->exits)) == 0)
            continue;
        ROUTE_EACH_HOP_OF(port, node) {
            if (memcmp(cdg->exits + port * words, checker->cdg.exits + port * words,
                       words * sizeof(*cdg->exits)) != 0)
                *CS_APPEND(unranked.ports, unranked.count, unranked.room) = port;
        }
    }
    if (!unranked.count)
        return true;

    uint32_t *ranks =
        cs_copy(checker->ranks, (size_t)cdg->fabric->port_count * cdg->lanes, sizeof(*ranks));
    bool is_acyclic;

    if (effort == SIZE_MAX)
        is_acyclic = (ranks = route_ranks_mend(checker, cdg, ranks, unranked)) != NULL;
    else
        is_acyclic = raise_ranks(checker, cdg, ranks, unranked, effort);
    free(ranks);
    return is_acyclic;
}
