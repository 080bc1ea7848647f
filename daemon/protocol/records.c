#include "daemon/protocol/records.h"

#include "cs/text.h"
#include "fabric/names.h"
#include "opa/family.h"

#include <arpa/inet.h>
#include <math.h>

json_t *daemon_json_guid(uint64_t guid)
{
    return json_sprintf(FABRIC_GUID, guid);
}

json_t *daemon_json_gid(const uint8_t *gid)
{
    char text[INET6_ADDRSTRLEN];

    return json_string(inet_ntop(AF_INET6, gid, text, sizeof(text)));
}

bool daemon_parse_gid(const char *text, uint8_t gid[SA_GID_SIZE])
{
    return inet_pton(AF_INET6, text, gid) == 1;
}

json_t *daemon_json_pkey(uint64_t pkey)
{
    return json_sprintf("0x%04x", (unsigned)pkey);
}

json_t *daemon_json_mtu(uint64_t code)
{
    return json_integer(opa_mtu_bytes((unsigned)code));
}

json_t *daemon_json_rounded(double value)
{
    return json_real(round(value * 1000) / 1000);
}

json_t *daemon_json_gbps(uint32_t mbps)
{
    return mbps ? json_real(mbps / 1000.0) : json_null();
}

json_t *daemon_json_owner(const struct fabric *fabric, uint64_t port_guid)
{
    fabric_port_id port = fabric ? fabric_find_port(fabric, port_guid) : FABRIC_NONE;

    if (port == FABRIC_NONE)
        return json_null();
    return json_string(fabric_node_name(fabric, fabric_port(fabric, port)->node).text);
}

json_t *daemon_describe_path(const uint8_t *record)
{
    return json_pack("{si si si so so so si}", "slid", (int)ib_get(record, IB_PATH_SLID), "dlid",
                     (int)ib_get(record, IB_PATH_DLID), "sl", (int)ib_get(record, IB_PATH_SL),
                     "pkey", daemon_json_pkey(ib_get(record, IB_PATH_PKEY)), "mtu",
                     daemon_json_mtu(ib_get(record, IB_PATH_MTU)), "gbps",
                     daemon_json_gbps(ib_rate_mbps(ib_get(record, IB_PATH_RATE))), "lifetime_code",
                     (int)ib_get(record, IB_PATH_LIFETIME));
}

json_t *daemon_describe_service(const uint8_t *record)
{
    uint64_t lease = ib_get(record, SA_SERVICE_LEASE);
    uint64_t pkey = ib_get(record, SA_SERVICE_PKEY);
    char name[SA_SERVICE_NAME_SIZE + 1];

    cs_text_clean(name, sizeof(name), (const char *)record + SA_SERVICE_NAME_AT,
                  SA_SERVICE_NAME_SIZE);
    return json_pack("{ss so so so so}", "name", name, "id",
                     json_sprintf(FABRIC_GUID, ib_get(record, SA_SERVICE_ID)), "gid",
                     daemon_json_gid(record + SA_SERVICE_GID_AT), "pkey",
                     pkey & FABRIC_PKEY_BASE ? daemon_json_pkey(pkey) : json_null(),
                     "lease_seconds",
                     lease == SA_LEASE_FOREVER ? json_null() : json_integer((json_int_t)lease));
}
