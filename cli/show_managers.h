/* cli/show_managers.h - the answers about the subnet's SMs, as a person reads them. */
#ifndef FM_CLI_SHOW_MANAGERS_H
#define FM_CLI_SHOW_MANAGERS_H

#include <jansson.h>

void cli_show_sms(json_t *answer);
void cli_show_handover(json_t *answer);

#endif
