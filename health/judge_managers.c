/* Findings about other subnet managers. */
#include "health/judge.h"

static struct fabric_finding about(const struct fabric *fabric, const struct sm_peer *peer,
                                   enum fabric_severity severity, enum fabric_finding_code code,
                                   const char *advice)
{
    fabric_port_id port = fabric ? fabric_find_port(fabric, peer->guid) : FABRIC_NONE;
    struct fabric_finding finding = {
        .severity = severity, .code = code, .advice = advice, .weight = peer->info.priority};

    if (port != FABRIC_NONE)
        finding.ends[0] = fabric_place_of(fabric, port);
    return finding;
}

static const struct sm_listed *find_listed(const struct sm_list *sms, uint64_t guid)
{
    for (size_t i = 0; i < sms->count; i++) {
        if (sms->items[i].peer.guid == guid)
            return &sms->items[i];
    }
    return NULL;
}

static void judge_master(const struct sm_role *role, const struct fabric *fabric,
                         struct fabric_findings *findings)
{
    const struct sm_peer *other = &role->other;
    bool is_rival = role->state == IB_SM_MASTER;
    struct fabric_finding finding =
        about(fabric, other, is_rival ? FABRIC_FAULT : FABRIC_WARNING, FINDING_OTHER_MASTER,
              "If this fm is to manage the fabric, stop that SM, or give this one a higher "
              "<Priority>. A managed switch may have an SM of its own switched on.");

    fabric_findings_append(findings, &finding, "the SM at %s is master, with priority %u, so %s",
                           other->name.text, other->info.priority,
                           is_rival ? "there are two" : "this one's settings are not in force");
}

/* An fm with the same SM_Key is meant to be there, though it may not have sent its state yet. */
static void judge_followed(const struct sm_role *role, const struct sm_list *sms,
                           const struct fabric *fabric, struct fabric_findings *findings)
{
    const struct sm_peer *master = &role->other;
    const struct sm_listed *listed = find_listed(sms, master->guid);

    if (listed && listed->knows_settings)
        return;
    if (!sm_is_fm(&master->info)) {
        judge_master(role, fabric, findings);
    } else if (listed && listed->key_differs) {
        struct fabric_finding finding =
            about(fabric, master, FABRIC_WARNING, FINDING_MASTER_KEY_DIFFERS,
                  "If the two are to stand in for each other, give them the same key file.");

        fabric_findings_append(findings, &finding,
                               "the fm at %s is master, but does not show this one's SM_Key",
                               master->name.text);
    } else {
        struct fabric_finding finding =
            about(fabric, master, FABRIC_NOTICE, FINDING_MASTER_SENT_NOTHING,
                  "That is usual for some seconds after a start. If it lasts, look at `fmctl "
                  "events` and <AllowedManagers> there.");

        fabric_findings_append(findings, &finding,
                               "the fm at %s is master, and has sent this one nothing yet",
                               master->name.text);
    }
}

static void judge_foreign(const struct sm_listed *listed, const struct fabric *fabric,
                          struct fabric_findings *findings)
{
    const struct sm_peer *peer = &listed->peer;

    if (peer->ignored)
        return;
    if (peer->barred && peer->info.state != IB_SM_NOT_ACTIVE) {
        struct fabric_finding finding = about(
            fabric, peer, FABRIC_WARNING, FINDING_FOREIGN_SM_BARRED,
            "It is not handed the subnet, but takes it if no fm is running. Stop it, or name it "
            "in <AllowedManagers> if it has the same partitions.");

        fabric_findings_append(findings, &finding,
                               "the SM at %s is not fm, and would undo the partitions",
                               peer->name.text);
    } else if (listed->copy == SM_COPY_FOREIGN && peer->info.state == IB_SM_STANDBY) {
        struct fabric_finding finding =
            about(fabric, peer, FABRIC_NOTICE, FINDING_FOREIGN_STANDBY,
                  "It would take over with its own settings and routes. Stop it, unless that is "
                  "meant.");

        fabric_findings_append(findings, &finding,
                               "the SM at %s stands by with priority %u, and is not fm",
                               peer->name.text, peer->info.priority);
    }
}

void health_judge_managers(const struct sm_role *role, const struct sm_list *sms,
                           const struct fabric *fabric, bool had_standby,
                           struct fabric_findings *findings)
{
    bool is_master = role->state == IB_SM_MASTER;

    if (role->has_other && is_master)
        judge_master(role, fabric, findings);
    else if (role->has_other)
        judge_followed(role, sms, fabric, findings);
    if (is_master && had_standby && !sm_list_has_ready(sms)) {
        struct fabric_finding finding = {
            .severity = FABRIC_WARNING,
            .code = FINDING_NO_STANDBY_READY,
            .advice =
                "Look at `fmctl sms`, and start fm on the standby's host. If one SM is meant to be "
                "enough, run `fmctl health --clear`."};

        fabric_findings_append(findings, &finding,
                               "no standby is ready to take over, though one was");
    }
    for (size_t i = 0; is_master && i < sms->count; i++)
        judge_foreign(&sms->items[i], fabric, findings);
}
