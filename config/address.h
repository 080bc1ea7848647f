/* config/address.h - where a listener listens. No name is looked up. */
#ifndef FM_CONFIG_ADDRESS_H
#define FM_CONFIG_ADDRESS_H

#include "config/config.h"

/* Gives ADDRESS:PORT or [ADDRESS]:PORT, or "" for "off". A port alone means loopback. */
bool config_parse_address(const char *text, char value[CONFIG_TEXT_SIZE], struct cs_error *error);

#endif
