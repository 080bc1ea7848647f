#include "health/pma_session.h"

#include "cs/alloc.h"
#include "fabric/names.h"

enum {
    LONGEST_BACKOFF = 6, /* as a power of two, in rounds */
};

static bool is_live(const struct fabric *fabric, fabric_port_id port)
{
    return fabric_peer(fabric, port) != FABRIC_NONE &&
           fabric_link_state(fabric, port) == FABRIC_ACTIVE;
}

/* The first live port with a number above 'after' that the agent speaks for. */
static fabric_port_id next_port(const struct fabric *fabric, fabric_port_id end, unsigned after)
{
    const struct fabric_node *node = fabric_node_of(fabric, end);

    if (!fabric_is_switch(node))
        return after == 0 && is_live(fabric, end) ? end : FABRIC_NONE;
    for (unsigned number = after + 1; number <= node->info.port_count; number++) {
        if (is_live(fabric, end + number))
            return end + number;
    }
    return FABRIC_NONE;
}

/* The agent's end port, if packets can get there. */
static fabric_port_id locate(const struct fabric *fabric, uint64_t guid)
{
    fabric_port_id end = fabric_find_port(fabric, guid);

    if (end == FABRIC_NONE || fabric_node_of(fabric, end)->silent ||
        fabric_find_lid(fabric, fabric_lid_of(fabric, end)) != end)
        return FABRIC_NONE;
    return next_port(fabric, end, 0) == FABRIC_NONE ? FABRIC_NONE : end;
}

static void log_silence(struct health_round *round, fabric_port_id end, bool silent)
{
    cs_log_limited(round->log, &round->log_limit, round->now, silent ? CS_LOG_WARNING : CS_LOG_INFO,
                   "%s %s for its port counters",
                   fabric_node_title(round->fabric, fabric_port(round->fabric, end)->node).text,
                   silent ? "no longer answers when asked" : "answers again when asked");
}

static void finish(struct health_pma_session *session, struct health_round *round,
                   fabric_port_id end)
{
    struct health_agent *agent = &session->agent;
    bool was_silent = health_has_fallen_silent(round->db, round->fabric, end);

    agent->has_answered |= session->answered_any;
    agent->misses = session->answered_any ? 0 : CS_MIN(agent->misses + 1, LONGEST_BACKOFF);
    if (!agent->has_answered)
        agent->rounds_to_skip = (uint8_t)((1U << agent->misses) - 1);
    health_put_agent(round->db, round->fabric, end, agent);
    if (was_silent != health_has_fallen_silent(round->db, round->fabric, end))
        log_silence(round, end, !was_silent);
    session->guid = 0;
}

static void turn_to_next_port(struct health_pma_session *session, struct health_round *round,
                              fabric_port_id end)
{
    fabric_port_id port = next_port(round->fabric, end, session->query.port);
    unsigned abilities = session->agent.abilities;

    if (port == FABRIC_NONE || !abilities) {
        finish(session, round, end);
        return;
    }
    session->reading = (struct fabric_reading){0};
    session->query = (struct ib_pma_query){
        .question = abilities & IB_PMA_NARROW ? IB_PMA_READ_NARROW : IB_PMA_READ_WIDE,
        .port = fabric_port(round->fabric, port)->number,
        .abilities = abilities,
    };
}

void health_pma_session_begin(struct health_pma_session *session, struct health_round *round,
                              uint64_t guid)
{
    fabric_port_id end = locate(round->fabric, guid);

    *session = (struct health_pma_session){.query.question = IB_PMA_CLASS_PORT_INFO};
    if (end == FABRIC_NONE)
        return;
    session->agent = health_get_agent(round->db, round->fabric, end);
    /* It may have restarted with other firmware. */
    if (!health_same_epoch(fabric_port(round->fabric, end), session->agent.epoch))
        session->agent = (struct health_agent){.epoch = fabric_port(round->fabric, end)->epoch};
    if (session->agent.rounds_to_skip) {
        session->agent.rounds_to_skip--;
        health_put_agent(round->db, round->fabric, end, &session->agent);
        return;
    }
    session->guid = guid;
    if (session->agent.abilities)
        turn_to_next_port(session, round, end);
}

fabric_lid health_pma_session_lid(struct health_pma_session *session, struct health_round *round)
{
    fabric_port_id end = locate(round->fabric, session->guid);

    if (end != FABRIC_NONE)
        return fabric_lid_of(round->fabric, end);
    session->guid = 0;
    return 0;
}

static void record(const struct health_pma_session *session, struct health_round *round,
                   fabric_port_id port)
{
    const struct fabric *fabric = round->fabric;
    struct health_tally tally = health_get_tally(round->db, fabric, port);
    bool had_errors = health_has_errors(&tally.counts);

    if (health_tally_take(&tally, &session->reading, fabric_port(fabric, port), round->now))
        cs_count(round->outside_resets);
    health_put_tally(round->db, fabric, port, &tally);
    round->ports_read++;
    if (!had_errors && health_has_errors(&tally.counts))
        cs_log_limited(round->log, &round->log_limit, round->now, CS_LOG_WARNING,
                       "link has errors: %s reports %s, from %s",
                       fabric_port_name(fabric, port).text,
                       health_describe_errors(&tally.counts).text,
                       fabric_port_name(fabric, fabric_peer(fabric, port)).text);
}

static void note_clearing(const struct health_pma_session *session, struct health_round *round,
                          fabric_port_id port)
{
    struct health_tally tally = health_get_tally(round->db, round->fabric, port);

    health_tally_cleared(&tally, session->query.counters);
    health_put_tally(round->db, round->fabric, port, &tally);
    cs_count(round->cleared);
}

/* Returns whether there is more to ask about the same port. */
static bool take_answer(struct health_pma_session *session, struct health_round *round,
                        fabric_port_id port, const struct ib_mad *reply)
{
    struct ib_pma_query *query = &session->query;

    if (query->question == IB_PMA_CLEAR_NARROW) {
        note_clearing(session, round, port);
        return false;
    }
    if (!round->pma->read_counters(reply, query, &session->reading))
        return false;
    if (query->question == IB_PMA_READ_NARROW && (query->abilities & IB_PMA_WIDE)) {
        query->question = IB_PMA_READ_WIDE;
        return true;
    }
    record(session, round, port);
    query->question = IB_PMA_CLEAR_NARROW;
    query->counters = round->may_clear ? session->reading.nearly_full : 0;
    return query->counters != 0;
}

/* An agent may refuse what it has advertised. */
static void take_refusal(struct health_pma_session *session, uint64_t status)
{
    unsigned *abilities = &session->agent.abilities;

    if (session->query.question == IB_PMA_READ_WIDE &&
        (status & UMAD_STATUS_INVALID_FIELD_MASK) == UMAD_STATUS_ATTR_NOT_SUPPORTED)
        *abilities = *abilities & IB_PMA_NARROW ? *abilities & ~(unsigned)IB_PMA_WIDE : 0;
}

void health_pma_session_go_on(struct health_pma_session *session, struct health_round *round,
                              const struct ib_mad *reply)
{
    const struct fabric *fabric = round->fabric;
    fabric_port_id end = locate(fabric, session->guid);

    if (end == FABRIC_NONE) {
        session->guid = 0;
        return;
    }
    if (!reply && !session->answered_last) {
        finish(session, round, end);
        return;
    }
    session->answered_last = reply != NULL;

    fabric_port_id port =
        fabric_port_at(fabric, fabric_port(fabric, end)->node, session->query.port);
    uint64_t status = reply ? ib_get(reply->data, IB_MAD_STATUS) : 0;
    session->answered_any |=
        reply && (!status || session->query.question != IB_PMA_CLASS_PORT_INFO);
    if (status)
        take_refusal(session, status);
    else if (reply && session->query.question == IB_PMA_CLASS_PORT_INFO)
        session->agent.abilities = round->pma->read_capabilities(reply);
    else if (reply && port != FABRIC_NONE && is_live(fabric, port) &&
             take_answer(session, round, port, reply))
        return;
    turn_to_next_port(session, round, end);
}
