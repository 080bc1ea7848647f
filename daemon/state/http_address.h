/* daemon/state/http_address.h - sockets for Http/Listen, which the config gives as ADDRESS:PORT. */
#ifndef FM_DAEMON_STATE_HTTP_ADDRESS_H
#define FM_DAEMON_STATE_HTTP_ADDRESS_H

#include "cs/error.h"

/* A socket that does not block and does not listen yet; or -1, with errno set. */
int daemon_http_bind(const char *address);
/* Whether the listener could go from one address to the other now. Either is empty for none. */
bool daemon_http_can_move(const char *from, const char *to, struct cs_error *error);

#endif
