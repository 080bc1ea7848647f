/* daemon/protocol/records.h - the SA's records as JSON, whether they come from the daemon or by a
 * query. */
#ifndef FM_DAEMON_PROTOCOL_RECORDS_H
#define FM_DAEMON_PROTOCOL_RECORDS_H

#include "fabric/fabric.h"
#include "sa/wire/wire.h"

#include <jansson.h>

/* The flag with which every answer is dumped. */
#define DAEMON_JSON_PRECISION JSON_REAL_PRECISION(9)

/* A string, since JSON's numbers do not hold 64 bits everywhere. */
json_t *daemon_json_guid(uint64_t guid);
json_t *daemon_json_gid(const uint8_t *gid);
json_t *daemon_json_pkey(uint64_t pkey);
/* In bytes, from the code in a record of either family. */
json_t *daemon_json_mtu(uint64_t code);
/* To three decimals. */
json_t *daemon_json_rounded(double value);
/* Null for 0. */
json_t *daemon_json_gbps(uint32_t mbps);
/* The name of the node that has the port, or null. 'fabric' may be NULL. */
json_t *daemon_json_owner(const struct fabric *fabric, uint64_t port_guid);

json_t *daemon_describe_path(const uint8_t *record);
json_t *daemon_describe_service(const uint8_t *record);

/* A GID as IPv6 writes it. */
bool daemon_parse_gid(const char *text, uint8_t gid[SA_GID_SIZE]);

#endif
