#include "sm/stored_model/records.h"

#include "cs/alloc.h"

#include <stdlib.h>
#include <string.h>

enum {
    KEY_SIZE = 10,
    KEY_NAME = IB_BYTES(0, 8),
    KEY_PIECE = IB_BYTES(8, 2),

    WORK_OF_A_FRAME = 2048, /* besides its bytes */
};

/* Far above what any fabric needs. They bound what a file or another SM can make us unpack. */
#define LONGEST_VALUE ((size_t)64 << 20)
#define MOST_BYTES_OF_A_KIND ((uint64_t)4 << 30)

struct key {
    uint8_t bytes[KEY_SIZE];
};

static struct key key_of(uint64_t name, unsigned piece)
{
    struct key key = {0};

    ib_put(key.bytes, KEY_NAME, name);
    ib_put(key.bytes, KEY_PIECE, piece);
    return key;
}

static void remove_from(struct store *store, enum store_kind kind, uint64_t name, unsigned piece)
{
    for (struct key key = key_of(name, piece); store_get(store, kind, STORE_BYTES(key), NULL, 0);
         key = key_of(name, ++piece))
        store_remove(store, kind, STORE_BYTES(key));
}

void sm_frame_remove(struct store *store, enum store_kind kind, uint64_t name)
{
    remove_from(store, kind, name, 0);
}

void sm_frame_put(struct sm_frames *frames, enum store_kind kind, uint64_t name,
                  struct store_bytes value)
{
    size_t room = ZSTD_compressBound(value.size);
    uint8_t *frame = cs_alloc(room, 1);
    size_t size = ZSTD_compress2(frames->compressor, frame, room, value.data, value.size);
    unsigned piece = 0;

    /* With so much room, it can only have run out of memory. */
    if (ZSTD_isError(size))
        abort();
    for (size_t at = 0; at < size; at += STORE_LONGEST_VALUE) {
        struct key key = key_of(name, piece++);

        store_put(frames->store, kind, STORE_BYTES(key),
                  (struct store_bytes){frame + at, CS_MIN(size - at, STORE_LONGEST_VALUE)});
    }
    remove_from(frames->store, kind, name, piece);
    frames->work += value.size + WORK_OF_A_FRAME;
    free(frame);
}

struct reading {
    sm_frame_visitor *visit;
    void *context;
    ZSTD_DCtx *decompressor;
    uint64_t name, unpacked;
    uint8_t *frame, *value;
    size_t frame_size, frame_room, value_room;
    bool is_sound;
};

static bool unpack(struct reading *reading)
{
    unsigned long long size = ZSTD_getFrameContentSize(reading->frame, reading->frame_size);

    if (size > LONGEST_VALUE || (reading->unpacked += size) > MOST_BYTES_OF_A_KIND)
        return false;
    reading->value = cs_grow(reading->value, &reading->value_room, size + 1, 1);
    return ZSTD_decompressDCtx(reading->decompressor, reading->value, size, reading->frame,
                               reading->frame_size) == size &&
           reading->visit(reading->context, reading->name,
                          (struct store_bytes){reading->value, size});
}

static void end_frame(struct reading *reading)
{
    reading->is_sound = reading->is_sound && (!reading->frame_size || unpack(reading));
    reading->frame_size = 0;
}

static void take_piece(void *context, struct store_bytes key, struct store_bytes value)
{
    struct reading *reading = context;

    if (key.size != KEY_SIZE || !value.size)
        return;
    if (ib_get(key.data, KEY_NAME) != reading->name)
        end_frame(reading);
    reading->name = ib_get(key.data, KEY_NAME);
    reading->frame =
        cs_grow(reading->frame, &reading->frame_room, reading->frame_size + value.size, 1);
    memcpy(reading->frame + reading->frame_size, value.data, value.size);
    reading->frame_size += value.size;
}

bool sm_frames_each(struct store *store, enum store_kind kind, sm_frame_visitor *visit,
                    void *context)
{
    struct reading reading = {visit, context, ZSTD_createDCtx(), .is_sound = true};

    if (!reading.decompressor)
        abort();
    store_each(store, kind, take_piece, &reading);
    end_frame(&reading);
    ZSTD_freeDCtx(reading.decompressor);
    free(reading.frame);
    free(reading.value);
    return reading.is_sound;
}
