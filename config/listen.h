/* config/listen.h - the address that Http/Listen names. */
#ifndef FM_CONFIG_LISTEN_H
#define FM_CONFIG_LISTEN_H

#include "cs/error.h"

#include <netinet/in.h>

union config_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* Takes PORT or localhost:PORT for loopback, ADDRESS:PORT or [ADDRESS]:PORT. Port 0 is any free
 * one. Names are not looked up, since a subnet manager must start before the network does. */
bool config_parse_listen(const char *text, union config_address *address, struct cs_error *error);

#endif
