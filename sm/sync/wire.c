#include "sm/sync/wire.h"

#include "cs/alloc.h"

#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>

enum {
    ATTRIBUTE = 0xff66,
    MARK = 0x666d6d, /* "fmm" */
    VERSION = 1,

    NONCE_AT = 28,
    TAG_AT = 40,
    TAG_SIZE = 16,
    SEALED_AT = 56,
    SEALED_SIZE = 168, /* ibsim garbles what lies beyond */
};

enum field {
    MAD_MARK = IB_BYTES(24, 3),
    MAD_VERSION = IB_BYTES(27, 1),
    MAD_TOKEN = IB_BYTES(NONCE_AT, 8),

    SENDER = IB_BYTES(0, 8),
    SESSION = IB_BYTES(8, 8),
    REQUEST_SEQUENCE = IB_BYTES(16, 4),
    REQUEST_LENGTH = IB_BYTES(20, 1),
    REPLY_TOKEN = IB_BYTES(16, 8),
    REPLY_VERDICT = IB_BYTES(24, 1),
    REPLY_ABSTAINS = IB_BITS(25, 7, 1),

    REPLY_POLICY = IB_BYTES(122, 8),

    ITEM_TYPE = IB_BYTES(0, 1),
    ITEM_KIND = IB_BYTES(1, 1),
    ITEM_KEY_SIZE = IB_BYTES(2, 1),
    ITEM_VALUE_SIZE = IB_BYTES(3, 2),
};

enum {
    PAYLOAD_AT = 21,
    DIGEST_AT = 26,
};

_Static_assert((int)IB_SYNC_CLASS_VERSION == UMAD_BASE_VERSION, "for ib_mad_start()");
_Static_assert(PAYLOAD_AT + SM_SYNC_PAYLOAD == SEALED_SIZE, "a payload fills its request");
_Static_assert(DIGEST_AT + sizeof(struct sm_config_digest) <= SEALED_SIZE,
               "a reply holds the digests");

static void draw(void *bytes, size_t size)
{
    if (RAND_bytes(bytes, (int)size) != 1)
        abort();
}

/* The method is authenticated too, so that a request cannot be sent back as a reply. */
static EVP_CIPHER_CTX *begin_cipher(const uint8_t *mad, const struct config_secret *key,
                                    bool sealing)
{
    const uint8_t context[] = {(uint8_t)ib_get(mad, IB_MAD_METHOD), VERSION};
    EVP_CIPHER_CTX *cipher = EVP_CIPHER_CTX_new();
    int length;

    if (!cipher ||
        !EVP_CipherInit_ex(cipher, EVP_aes_256_gcm(), NULL, key->bytes, mad + NONCE_AT, sealing) ||
        !EVP_CipherUpdate(cipher, NULL, &length, context, sizeof(context)))
        abort();
    return cipher;
}

static void seal(uint8_t *mad, const struct config_secret *key, const uint8_t *plain)
{
    int length;

    ib_put(mad, MAD_MARK, MARK);
    ib_put(mad, MAD_VERSION, VERSION);
    draw(mad + NONCE_AT, TAG_AT - NONCE_AT);

    EVP_CIPHER_CTX *cipher = begin_cipher(mad, key, true);
    if (!EVP_CipherUpdate(cipher, mad + SEALED_AT, &length, plain, SEALED_SIZE) ||
        !EVP_CipherFinal_ex(cipher, mad + SEALED_AT + SEALED_SIZE, &length) ||
        !EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_GET_TAG, TAG_SIZE, mad + TAG_AT))
        abort();
    EVP_CIPHER_CTX_free(cipher);
}

static uint16_t unseal(const struct ib_mad *mad, const struct config_secret *key, uint8_t *plain)
{
    uint8_t tag[TAG_SIZE];
    int length;

    if (mad->length < SEALED_AT + SEALED_SIZE || ib_get(mad->data, IB_MAD_ATTRIBUTE) != ATTRIBUTE ||
        ib_get(mad->data, MAD_MARK) != MARK)
        return UMAD_STATUS_ATTR_NOT_SUPPORTED;
    if (ib_get(mad->data, MAD_VERSION) != VERSION)
        return UMAD_STATUS_BAD_VERSION;
    memcpy(tag, mad->data + TAG_AT, sizeof(tag));

    EVP_CIPHER_CTX *cipher = begin_cipher(mad->data, key, false);
    bool is_genuine =
        EVP_CipherUpdate(cipher, plain, &length, mad->data + SEALED_AT, SEALED_SIZE) &&
        EVP_CIPHER_CTX_ctrl(cipher, EVP_CTRL_AEAD_SET_TAG, TAG_SIZE, tag) &&
        EVP_CipherFinal_ex(cipher, plain + SEALED_SIZE, &length) > 0;

    EVP_CIPHER_CTX_free(cipher);
    return is_genuine ? UMAD_STATUS_SUCCESS : UMAD_STATUS_INVALID_ATTR_VALUE;
}

void sm_sync_write_request(uint8_t *mad, const struct config_secret *key, uint32_t tid,
                           const struct sm_sync_request *request)
{
    uint8_t plain[SEALED_SIZE] = {0};

    ib_mad_start(mad, IB_MAD_SIZE, IB_SYNC_CLASS_VERSION, IB_CLASS_SYNC, UMAD_METHOD_SET, ATTRIBUTE,
                 tid);
    ib_put(mad, IB_MAD_MODIFIER, request->is_offer);
    ib_put(plain, SENDER, request->sender);
    ib_put(plain, SESSION, request->session);
    ib_put(plain, REQUEST_SEQUENCE, request->sequence);
    ib_put(plain, REQUEST_LENGTH, request->length);
    memcpy(plain + PAYLOAD_AT, request->payload, request->length);
    seal(mad, key, plain);
}

void sm_sync_write_refusal(uint8_t *mad, uint16_t status)
{
    memset(mad + IB_MAD_HEADER_SIZE, 0, IB_MAD_SIZE - IB_MAD_HEADER_SIZE);
    ib_put(mad, IB_MAD_METHOD, UMAD_METHOD_GET_RESP);
    ib_put(mad, IB_MAD_STATUS, status);
    ib_put(mad, MAD_MARK, MARK);
    ib_put(mad, MAD_VERSION, VERSION);
}

void sm_sync_write_reply(uint8_t *mad, const struct config_secret *key,
                         const struct sm_sync_reply *reply)
{
    uint8_t plain[SEALED_SIZE] = {0};

    sm_sync_write_refusal(mad, UMAD_STATUS_SUCCESS);
    ib_put(plain, SENDER, reply->sender);
    ib_put(plain, SESSION, reply->offered_session);
    ib_put(plain, REPLY_TOKEN, reply->token);
    ib_put(plain, REPLY_VERDICT, reply->verdict);
    ib_put(plain, REPLY_ABSTAINS, reply->abstains);
    ib_put(plain, REPLY_POLICY, reply->policy);
    memcpy(plain + DIGEST_AT, &reply->digest, sizeof(reply->digest));
    seal(mad, key, plain);
}

uint16_t sm_sync_read_request(const struct ib_mad *mad, const struct config_secret *key,
                              struct sm_sync_request *request)
{
    uint8_t plain[SEALED_SIZE];
    uint16_t status = unseal(mad, key, plain);

    if (status != UMAD_STATUS_SUCCESS)
        return status;
    if (ib_get(plain, REQUEST_LENGTH) > SM_SYNC_PAYLOAD)
        return UMAD_STATUS_INVALID_ATTR_VALUE;
    request->sender = ib_get(plain, SENDER);
    request->is_offer = ib_get(mad->data, IB_MAD_MODIFIER);
    request->session = ib_get(plain, SESSION);
    request->sequence = ib_get(plain, REQUEST_SEQUENCE);
    request->length = ib_get(plain, REQUEST_LENGTH);
    memcpy(request->payload, plain + PAYLOAD_AT, SM_SYNC_PAYLOAD);
    return UMAD_STATUS_SUCCESS;
}

uint16_t sm_sync_read_reply(const struct ib_mad *mad, const struct config_secret *key,
                            struct sm_sync_reply *reply)
{
    uint8_t plain[SEALED_SIZE];
    uint16_t status = ib_get(mad->data, IB_MAD_STATUS);

    if (status != UMAD_STATUS_SUCCESS)
        return ib_get(mad->data, MAD_MARK) == MARK && status != UMAD_STATUS_BUSY
                   ? status
                   : UMAD_STATUS_ATTR_NOT_SUPPORTED;
    status = unseal(mad, key, plain);
    if (status != UMAD_STATUS_SUCCESS)
        return status;
    reply->sender = ib_get(plain, SENDER);
    reply->offered_session = ib_get(plain, SESSION);
    reply->token = ib_get(plain, REPLY_TOKEN);
    reply->verdict = ib_get(plain, REPLY_VERDICT);
    reply->abstains = ib_get(plain, REPLY_ABSTAINS);
    reply->policy = ib_get(plain, REPLY_POLICY);
    memcpy(&reply->digest, plain + DIGEST_AT, sizeof(reply->digest));
    return UMAD_STATUS_SUCCESS;
}

uint64_t sm_sync_token(const uint8_t *request)
{
    return ib_get(request, MAD_TOKEN);
}

uint64_t sm_sync_new_session(void)
{
    uint64_t session = 0;

    while (!session)
        draw(&session, sizeof(session));
    return session;
}

static void add_bytes(struct sm_stream *stream, struct store_bytes bytes)
{
    if (bytes.size)
        memcpy(stream->bytes + stream->length, bytes.data, bytes.size);
    stream->length += bytes.size;
}

static void drop_bytes(struct sm_stream *stream, size_t count)
{
    stream->length -= count;
    memmove(stream->bytes, stream->bytes + count, stream->length);
}

void sm_stream_add_item(struct sm_stream *stream, const struct sm_item *item)
{
    uint8_t header[SM_ITEM_HEADER] = {0};

    ib_put(header, ITEM_TYPE, item->type);
    ib_put(header, ITEM_KIND, item->kind);
    ib_put(header, ITEM_KEY_SIZE, item->key.size);
    ib_put(header, ITEM_VALUE_SIZE, item->value.size);
    add_bytes(stream, STORE_BYTES(header));
    add_bytes(stream, item->key);
    add_bytes(stream, item->value);
}

void sm_stream_add_payload(struct sm_stream *stream, const struct sm_sync_request *request)
{
    add_bytes(stream, (struct store_bytes){request->payload, request->length});
}

void sm_stream_take_payload(struct sm_stream *stream, struct sm_sync_request *request)
{
    request->length = (uint8_t)CS_MIN(stream->length, SM_SYNC_PAYLOAD);
    memcpy(request->payload, stream->bytes, request->length);
    drop_bytes(stream, request->length);
}

static size_t size_of(const struct sm_item *item)
{
    return SM_ITEM_HEADER + item->key.size + item->value.size;
}

enum sm_stream_outcome sm_stream_peek_item(const struct sm_stream *stream, struct sm_item *item)
{
    const uint8_t *bytes = stream->bytes;

    if (stream->length < SM_ITEM_HEADER)
        return SM_STREAM_NEEDS_MORE;
    item->type = ib_get(bytes, ITEM_TYPE);
    item->kind = ib_get(bytes, ITEM_KIND);
    item->key = (struct store_bytes){bytes + SM_ITEM_HEADER, ib_get(bytes, ITEM_KEY_SIZE)};
    item->value = (struct store_bytes){bytes + SM_ITEM_HEADER + item->key.size,
                                       ib_get(bytes, ITEM_VALUE_SIZE)};
    if (item->key.size > STORE_LONGEST_KEY || item->value.size > STORE_LONGEST_VALUE)
        return SM_STREAM_BROKEN;
    return size_of(item) <= stream->length ? SM_STREAM_ITEM : SM_STREAM_NEEDS_MORE;
}

void sm_stream_drop_item(struct sm_stream *stream, const struct sm_item *item)
{
    drop_bytes(stream, size_of(item));
}
