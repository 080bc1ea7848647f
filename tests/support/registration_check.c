#include "tests/support/registration_check.h"

#include <endian.h>
#include <stdio.h>

#define FIRST_MARK UINT64_C(0x5a5a5a5a00000000)

enum {
    QUIET_TRAP = 69, /* no manager raises it, so no Report has to be answered */
};

static bool is_active(struct registration_check *registrations)
{
    struct sa_client *client = &registrations->client;

    return ib_get(sim_port_info(client->rig->sim, client->port), IB_PORT_STATE) == FABRIC_ACTIVE;
}

static uint16_t send_claim(struct sa_client *client, struct claim *claim)
{
    char name[SA_SERVICE_NAME_SIZE];

    if (claim->kind == STORE_MEMBER)
        return join(client, IPV4, claim->mark, FULL);
    if (claim->kind == STORE_SERVICE) {
        snprintf(name, sizeof(name), "%" PRIx64, claim->mark);
        return offer(client, name, claim->mark, 0, UINT32_MAX);
    }
    claim->mark = fabric_port(client->rig->fabric, client->port)->guid;
    return subscribe(client, QUIET_TRAP, true);
}

void registration_check_add(struct registration_check *registrations, struct cs_random *random)
{
    static const enum store_kind kinds[] = {STORE_MEMBER, STORE_SERVICE, STORE_SUBSCRIPTION};
    struct claim claim = {kinds[cs_random_below(random, CS_COUNT(kinds))],
                          FIRST_MARK + ++registrations->marks};

    if (registrations->count < REGISTRATION_CHECK_MOST_CLAIMS && is_active(registrations) &&
        send_claim(&registrations->client, &claim) == 0)
        registrations->claims[registrations->count++] = claim;
}

static bool shows(const void *bytes, size_t size, uint64_t mark)
{
    uint64_t wire = htobe64(mark);

    return size && memmem(bytes, size, &wire, sizeof(wire));
}

struct search {
    uint64_t mark;
    bool found;
};

static void look_at(void *context, struct store_bytes key, struct store_bytes value)
{
    struct search *search = context;

    search->found |=
        shows(key.data, key.size, search->mark) || shows(value.data, value.size, search->mark);
}

void registration_check_keep_stored(struct registration_check *registrations, struct store *store)
{
    size_t kept = 0;

    for (size_t i = 0; store && i < registrations->count; i++) {
        struct search search = {.mark = registrations->claims[i].mark};

        store_each(store, registrations->claims[i].kind, look_at, &search);
        if (search.found)
            registrations->claims[kept++] = registrations->claims[i];
    }
    registrations->count = kept;
}

static bool is_on_record(struct sa_client *client, struct claim claim)
{
    uint16_t attribute = UMAD_SA_ATTR_INFORM_INFO_REC;
    uint64_t components = 0;

    if (claim.kind == STORE_MEMBER) {
        name_group(client, IPV4, claim.mark, FULL);
        attribute = MEMBER;
        components = SA_MEMBER_BY(MGID) | SA_MEMBER_BY(PORT_GID);
    } else if (claim.kind == STORE_SERVICE) {
        attribute = SERVICE;
    }
    return count_records_or_fail(client, attribute, components) &&
           shows(client->records, client->count * client->size, claim.mark);
}

size_t registration_check_assert_all(struct registration_check *registrations)
{
    for (size_t i = 0; i < registrations->count; i++) {
        if (!is_on_record(&registrations->client, registrations->claims[i]))
            fail_msg("the registration %" PRIx64 " of kind %d was lost",
                     registrations->claims[i].mark, registrations->claims[i].kind);
    }
    return registrations->count;
}
