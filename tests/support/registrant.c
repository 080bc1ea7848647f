#include "tests/support/registrant.h"

struct config config_of(const char *xml)
{
    char *whole = cs_format("<Config>%s</Config>", xml);
    struct config_errors errors;
    struct config config;

    if (!config_parse(whole, strlen(whole), "test", &config, &errors))
        fail_msg("%s", errors.items[0].message);
    free(whole);
    return config;
}

struct rig *bring_up(const char *xml)
{
    struct rig *rig = rig_create(two_switches(), 1);

    rig_configure(rig, xml);
    rig_bring_up(rig, "a");
    return rig;
}

struct rig *bring_up_omni_path(const char *xml)
{
    struct rig *rig = rig_create_in(&opa_omni_path, two_switches(), 1);

    for (const char *const *host = (const char *const[]){"b", "c", "d", NULL}; *host; host++)
        sim_forbid_sm(rig->sim, rig_port(rig, *host, 1));
    rig_run(rig, 5 * CS_SECOND);
    rig_configure(rig, xml);
    rig_bring_up(rig, "a");
    return rig;
}

void name_group(struct sa_client *client, uint64_t high, uint64_t low, unsigned join_state)
{
    memset(client->wanted, 0, sizeof(client->wanted));
    ib_put(client->wanted, SA_GID_PREFIX, high);
    ib_put(client->wanted, SA_GID_GUID, low);
    ib_put(client->wanted, SA_MEMBER_PREFIX, FABRIC_DEFAULT_PREFIX);
    ib_put(client->wanted, SA_MEMBER_GUID, fabric_port(client->rig->fabric, client->port)->guid);
    ib_put(client->wanted, SA_MEMBER_PKEY, high ? ib_get(client->wanted, SA_MGID_PKEY) : ANY);
    ib_put(client->wanted, SA_MEMBER_JOIN_STATE, join_state);
    client->wanted[38] = 0x84; /* 2048 bytes, 10 Gb/s and 1 s, each exactly */
    client->wanted[42] = 0x83;
    client->wanted[43] = 0x92;
}

uint16_t join(struct sa_client *client, uint64_t high, uint64_t low, unsigned join_state)
{
    name_group(client, high, low, join_state);
    return call(client, SET, MEMBER, low == BROADCAST ? AS_BROADCAST_JOIN : AS_IPOIB_JOIN);
}

uint16_t leave(struct sa_client *client, uint64_t high, uint64_t low, unsigned join_state)
{
    name_group(client, high, low, join_state);
    return call(client, DELETE, MEMBER, AS_LEAVE);
}

uint16_t offer(struct sa_client *client, const char *name, uint64_t id, uint8_t key, uint32_t lease)
{
    memset(client->wanted, 0, sizeof(client->wanted));
    ib_put(client->wanted, SA_SERVICE_ID, id);
    ib_put(client->wanted, SA_SERVICE_PREFIX, FABRIC_DEFAULT_PREFIX);
    ib_put(client->wanted, SA_SERVICE_GUID, fabric_port(client->rig->fabric, client->port)->guid);
    ib_put(client->wanted, SA_SERVICE_LEASE, lease);
    client->wanted[SA_SERVICE_KEY_AT] = key;
    memcpy(client->wanted + SA_SERVICE_NAME_AT, name, strlen(name) + 1);
    return call(client, SET, SERVICE, WHOLE_SERVICE);
}

uint16_t subscribe(struct sa_client *client, uint16_t trap, bool wanted)
{
    memset(client->wanted, 0, sizeof(client->wanted));
    ib_put(client->wanted, SA_INFORM_FIRST_LID, ANY);
    ib_put(client->wanted, SA_INFORM_GENERIC, true);
    ib_put(client->wanted, SA_INFORM_SUBSCRIBE, wanted);
    ib_put(client->wanted, SA_INFORM_TYPE, ANY);
    ib_put(client->wanted, SA_INFORM_TRAP, trap);
    ib_put(client->wanted, SA_INFORM_PRODUCER, UINT32_MAX);
    return call(client, SET, UMAD_ATTR_INFORM_INFO, 0);
}
