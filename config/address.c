#include "config/address.h"

#include "cs/text.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

#define LOOPBACK "127.0.0.1"

static bool print_address(int family, const char *host, uint64_t port, char value[CONFIG_TEXT_SIZE])
{
    struct in6_addr address;
    char digits[INET6_ADDRSTRLEN];

    if (inet_pton(family, host, &address) != 1 ||
        !inet_ntop(family, &address, digits, sizeof(digits)))
        return false;
    snprintf(value, CONFIG_TEXT_SIZE, family == AF_INET6 ? "[%s]:%u" : "%s:%u", digits,
             (unsigned)port);
    return true;
}

static bool parse_host(const char *text, int length, uint64_t port, char value[CONFIG_TEXT_SIZE])
{
    bool bracketed = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    char host[CONFIG_TEXT_SIZE];

    snprintf(host, sizeof(host), "%.*s", bracketed ? length - 2 : length, text + bracketed);
    if (bracketed)
        return print_address(AF_INET6, host, port, value);
    if (!length || strcasecmp(host, "localhost") == 0)
        return print_address(AF_INET, LOOPBACK, port, value);
    return print_address(AF_INET, host, port, value);
}

bool config_parse_address(const char *text, char value[CONFIG_TEXT_SIZE], struct cs_error *error)
{
    const char *colon = strrchr(text, ':');
    uint64_t port;

    value[0] = '\0';
    if (strcasecmp(text, "off") == 0)
        return true;
    if (cs_parse_number(colon ? colon + 1 : text, &port) && port <= UINT16_MAX &&
        parse_host(text, colon ? (int)(colon - text) : 0, port, value))
        return true;
    return cs_fail(error,
                   "\"%.64s\" is not a port up to 65535, or an address and port such as "
                   "0.0.0.0:9420 or [::1]:9420",
                   text);
}
