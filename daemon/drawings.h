/* daemon/drawings.h - the whole fabric in one answer. Both need the report to have a fabric. */
#ifndef FM_DAEMON_DRAWINGS_H
#define FM_DAEMON_DRAWINGS_H

#include "daemon/control/answers.h"

/* As ibnetdiscover's text; fmctl makes the other exports from it. */
json_t *daemon_answer_dump(const struct daemon_request *request);
/* For the page; web/page/api.js describes it. */
json_t *daemon_answer_map(const struct daemon_request *request);

#endif
