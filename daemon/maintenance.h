/* daemon/maintenance.h - the commands of docs/operate/maintenance.md. */
#ifndef FM_DAEMON_MAINTENANCE_H
#define FM_DAEMON_MAINTENANCE_H

#include "daemon/answers.h"

/* For drain, undrain, port and release. */
daemon_start daemon_start_order;
daemon_is_ready daemon_has_obeyed;
json_t *daemon_answer_order(const struct daemon_question *question);

/* These need the report to have a fabric. */
json_t *daemon_answer_holds(const struct daemon_question *question);
json_t *daemon_answer_cabling(const struct daemon_question *question);

#endif
