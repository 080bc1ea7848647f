#include "tests/support/witness.h"

#include <endian.h>
#include <stdio.h>

#define FIRST_MARK UINT64_C(0x5a5a5a5a00000000)

enum {
    QUIET_TRAP = 69, /* no manager raises it, so no Report has to be answered */
};

static bool is_active(struct witness *witness)
{
    struct caller *caller = &witness->caller;

    return ib_get(sim_port_info(caller->rig->sim, caller->port), IB_PORT_STATE) == FABRIC_ACTIVE;
}

static uint16_t send_claim(struct caller *caller, struct claim *claim)
{
    char name[SA_SERVICE_NAME_SIZE];

    if (claim->kind == STORE_MEMBER)
        return join(caller, IPV4, claim->mark, FULL);
    if (claim->kind == STORE_SERVICE) {
        snprintf(name, sizeof(name), "%" PRIx64, claim->mark);
        return offer(caller, name, claim->mark, 0, UINT32_MAX);
    }
    claim->mark = caller->rig->fabric->ports[caller->port].guid;
    return subscribe(caller, QUIET_TRAP, true);
}

void witness_register(struct witness *witness, struct cs_random *random)
{
    static const enum store_kind kinds[] = {STORE_MEMBER, STORE_SERVICE, STORE_SUBSCRIPTION};
    struct claim claim = {kinds[cs_random_below(random, CS_COUNT(kinds))],
                          FIRST_MARK + ++witness->marks};

    if (witness->count < WITNESS_MOST_CLAIMS && is_active(witness) &&
        send_claim(&witness->caller, &claim) == 0)
        witness->claims[witness->count++] = claim;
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

void witness_trust_only(struct witness *witness, struct store *store)
{
    size_t kept = 0;

    for (size_t i = 0; store && i < witness->count; i++) {
        struct search search = {.mark = witness->claims[i].mark};

        store_each(store, witness->claims[i].kind, look_at, &search);
        if (search.found)
            witness->claims[kept++] = witness->claims[i];
    }
    witness->count = kept;
}

static bool is_on_record(struct caller *caller, struct claim claim)
{
    uint16_t attribute = UMAD_SA_ATTR_INFORM_INFO_REC;
    uint64_t components = 0;

    if (claim.kind == STORE_MEMBER) {
        name_group(caller, IPV4, claim.mark, FULL);
        attribute = MEMBER;
        components = SA_MEMBER_BY(MGID) | SA_MEMBER_BY(PORT_GID);
    } else if (claim.kind == STORE_SERVICE) {
        attribute = SERVICE;
    }
    return count_records(caller, attribute, components) &&
           shows(caller->records, caller->count * caller->size, claim.mark);
}

size_t witness_assert_claims(struct witness *witness)
{
    for (size_t i = 0; i < witness->count; i++) {
        if (!is_on_record(&witness->caller, witness->claims[i]))
            fail_msg("the registration %" PRIx64 " of kind %d was lost", witness->claims[i].mark,
                     witness->claims[i].kind);
    }
    return witness->count;
}
