/* cli/handlers/service.h - `fmctl service`: a client of the SA's service registry. */
#ifndef FM_CLI_HANDLERS_SERVICE_H
#define FM_CLI_HANDLERS_SERVICE_H

#include "cli/commands.h"

cli_action cli_service_register, cli_service_keepalive, cli_service_delete, cli_service_list;

#endif
