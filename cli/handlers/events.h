/* cli/handlers/events.h - `fmctl events`. */
#ifndef FM_CLI_HANDLERS_EVENTS_H
#define FM_CLI_HANDLERS_EVENTS_H

#include "cli/commands.h"

#include <time.h>

/* With --follow it prints the events itself, and returns only if the first question fails. */
cli_action cli_events;
void cli_show_events(json_t *answer);

/* A time ago ("90s", "2h", "3d"), a time of day, or a date with or without one. It is local unless
 * it ends in Z or an offset. The result is in milliseconds since 1970. */
bool cli_parse_since(const char *text, time_t now, uint64_t *since_ms, struct cs_error *error);

#endif
