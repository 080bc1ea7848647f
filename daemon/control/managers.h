/* daemon/control/managers.h - the subnet's SMs: listing them, handing over, and what status says of
 * them.
 */
#ifndef FM_DAEMON_CONTROL_MANAGERS_H
#define FM_DAEMON_CONTROL_MANAGERS_H

#include "daemon/control/answers.h"

daemon_start daemon_start_sms, daemon_start_handover;
daemon_is_ready daemon_has_sms, daemon_has_handed_over;
json_t *daemon_answer_sms(const struct daemon_request *request);
json_t *daemon_answer_handover(const struct daemon_request *request);

const char *daemon_state_name(enum ib_sm_state state);
void daemon_add_problems_of_managers(const struct daemon_request *request,
                                     struct fabric_findings *problems);

/* Ahead of stopping the machines: returns once a standby has the subnet, or within a second. */
void daemon_retire(struct sm *sm);

#endif
