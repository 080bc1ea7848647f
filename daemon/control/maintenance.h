/* daemon/control/maintenance.h - the commands of docs/maintenance.md. */
#ifndef FM_DAEMON_CONTROL_MAINTENANCE_H
#define FM_DAEMON_CONTROL_MAINTENANCE_H

#include "daemon/control/answers.h"

/* For drain, undrain, port and release. */
daemon_start daemon_start_order;
daemon_is_ready daemon_has_obeyed;
json_t *daemon_answer_order(const struct daemon_request *request);

/* These need the report to have a fabric. */
json_t *daemon_answer_holds(const struct daemon_request *request);
json_t *daemon_answer_cabling(const struct daemon_request *request);

#endif
