/* daemon/http_names.h - the names by which the listener may be called.
 * A web site can point its own name at this host, and so have a visitor's browser read the
 * listener for it (DNS rebinding). The request then carries that site's name. */
#ifndef FM_DAEMON_HTTP_NAMES_H
#define FM_DAEMON_HTTP_NAMES_H

#include "config/config.h"

/* 'host' is a Host header, or NULL. True for an IP address, localhost, this host's name and
 * 'further' ones, with any port. */
bool daemon_is_own_name(const char *host, const struct cs_names *further);

#endif
