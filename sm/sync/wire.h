/* sm/sync/wire.h - the messages between two fm; see docs/internals/sync.md. Each is
 * one MAD, encrypted and authenticated; their payloads form a stream of items. No I/O. */
#ifndef FM_SM_SYNC_WIRE_H
#define FM_SM_SYNC_WIRE_H

#include "config/config.h"
#include "ib/mad.h"
#include "store/store.h"

/* ---- Digests of the settings that all SMs of a subnet ought to agree on ---- */

enum {
    SM_SECTIONS = 12,
    SM_DIGEST_SIZE = 8,
    SM_POLICY_SECTIONS = 0x1f0, /* a bit for each, from Groups to MulticastGroups */
    SM_ROUTING_SECTIONS = 0x47, /* Subnet, Links, Routing and QoS */
};

/* It crosses the fabric as it is. */
struct sm_config_digest {
    uint8_t digests[SM_SECTIONS][SM_DIGEST_SIZE];
};

struct sm_section_names {
    char text[160];
};

struct sm_config_digest sm_config_digest_of(const struct config *config);
/* A bit for each section that differs. */
unsigned sm_config_digest_compare(const struct sm_config_digest *a,
                                  const struct sm_config_digest *b);
const char *sm_section_name(unsigned section);
/* Such as "Subnet, QoS". */
struct sm_section_names sm_section_names(unsigned differing);

/* One digest of the sections that make up the policy. */
uint64_t sm_config_digest_policy(const struct sm_config_digest *digest);

/* ---- Messages ---- */

enum {
    SM_SYNC_PAYLOAD = 147,
    SM_SYNC_WINDOW = 32, /* requests in flight */
    SM_ITEM_HEADER = 5,
    SM_LONGEST_ITEM = SM_ITEM_HEADER + STORE_LONGEST_KEY + STORE_LONGEST_VALUE,
};

/* From the master. Session 0 only asks for one. */
struct sm_sync_request {
    uint64_t sender;
    uint64_t session;
    uint32_t sequence;
    bool is_offer;
    uint8_t length;
    uint8_t payload[SM_SYNC_PAYLOAD];
};

enum sm_sync_verdict {
    SM_SYNC_TAKEN = 0,
    SM_SYNC_START_AGAIN = 1, /* in the session that is offered */
    SM_SYNC_NOT_FOLLOWING = 2,
};

struct sm_sync_reply {
    uint64_t sender;
    uint64_t offered_session;
    uint64_t token; /* of the request */
    uint8_t verdict;
    bool abstains; /* it will not take over */
    struct sm_config_digest digest;
    uint64_t policy; /* the stamp of its stored one */
};

/* 'mad' holds IB_MAD_SIZE bytes. A reply is written over its request. */
void sm_sync_write_request(uint8_t *mad, const struct config_secret *key, uint32_t tid,
                           const struct sm_sync_request *request);
void sm_sync_write_reply(uint8_t *mad, const struct config_secret *key,
                         const struct sm_sync_reply *reply);
/* 'status' is what a read returned. */
void sm_sync_write_refusal(uint8_t *mad, uint16_t status);

/* These return a MAD status: UMAD_STATUS_BAD_VERSION, UMAD_STATUS_INVALID_ATTR_VALUE for another
 * key or a forgery, and any other for what is not fm's. */
uint16_t sm_sync_read_request(const struct ib_mad *mad, const struct config_secret *key,
                              struct sm_sync_request *request);
uint16_t sm_sync_read_reply(const struct ib_mad *mad, const struct config_secret *key,
                            struct sm_sync_reply *reply);
/* Differs for each request that is written, so that an old reply cannot pass for a new one. */
uint64_t sm_sync_token(const uint8_t *request);
/* Never 0, and not to be guessed. */
uint64_t sm_sync_new_session(void);

enum sm_item_type {
    SM_ITEM_SETTINGS = 1, /* its value is a struct sm_config_digest */
    SM_ITEM_BEGIN = 2,    /* all records follow */
    SM_ITEM_PUT = 3,
    SM_ITEM_REMOVE = 4,
    SM_ITEM_COMPLETE = 5, /* a record that has not come since the beginning is gone */
};

struct sm_item {
    uint8_t type;
    uint8_t kind;
    struct store_bytes key, value;
};

/* Starts zeroed. */
struct sm_stream {
    size_t length;
    uint8_t bytes[SM_LONGEST_ITEM + SM_SYNC_PAYLOAD];
};

enum sm_stream_outcome {
    SM_STREAM_ITEM,
    SM_STREAM_NEEDS_MORE,
    SM_STREAM_BROKEN,
};

/* The stream must hold less than one payload. */
void sm_stream_add_item(struct sm_stream *stream, const struct sm_item *item);
/* The stream must hold no whole item. */
void sm_stream_add_payload(struct sm_stream *stream, const struct sm_sync_request *request);
void sm_stream_take_payload(struct sm_stream *stream, struct sm_sync_request *request);
/* The item points into the stream, until it is dropped. */
enum sm_stream_outcome sm_stream_peek_item(const struct sm_stream *stream, struct sm_item *item);
void sm_stream_drop_item(struct sm_stream *stream, const struct sm_item *item);

#endif
