/* What a command buffer is given between its begin and its end, and where in the driver's stream each call ended.
 *
 * RADV's stream is found by its shape and not by offsets: the dwords used, the room, and a pointer to the IB, one or two
 * pointers away from the command buffer. Each chunk of the stream is written down with a checksum. pm4 holds those to
 * the IBs that were submitted, and so proves that the right struct was found.
 */
#include "native.h"

enum { MAIN, GANG, STREAMS };
enum { SEARCHED_BYTES = 1 << 15, SHAPE_BYTES = 64, FIRST_BUFFER_AT = 16, CHAIN_DWORDS = 4, PAGE = 4096 };

/* How the way to a stream goes: the pointer in the command buffer, perhaps one more, and the struct there. */
struct route { size_t offset; bool is_indirect, is_wide; size_t buffer_at; };
struct position { const uint32_t *buffer; uint64_t used, room; };
/* `ends` lists, for each call that ended in a chunk, the dwords used by then. */
struct chunk { const uint32_t *buffer; uint64_t used; struct text ends; };
struct stream { struct chunk *chunks; size_t count, first_call; };
struct recording { struct text names, arguments; struct stream streams[STREAMS]; size_t calls; bool has_sought_gang; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table recordings; /* By handle. They are never freed, since drivers use their handles again. */
static struct route routes[STREAMS];
static bool is_found[STREAMS];
static unsigned searches;

static struct recording *recording_of(uint64_t handle)
{
    static __thread uint64_t last_handle;
    static __thread struct recording *last;
    if (handle != last_handle) {
        pthread_mutex_lock(&lock);
        uint64_t *entry = entry_for(&recordings, handle);
        if (!*entry)
            *entry = (uintptr_t)memset(grown(NULL, sizeof *last), 0, sizeof *last);
        last_handle = handle;
        last = (struct recording *)(uintptr_t)*entry;
        pthread_mutex_unlock(&lock);
    }
    return last;
}

static struct position position_in(const char *shape, struct route route)
{
    struct position position = {0};
    size_t width = route.is_wide ? 8 : 4;
    memcpy(&position.used, shape, width);
    memcpy(&position.room, shape + width, width);
    memcpy(&position.buffer, shape + route.buffer_at, sizeof position.buffer);
    return position;
}

static bool is_stream(const void *pointer, struct route *route)
{
    char shape[SHAPE_BYTES];
    uint32_t word;
    if ((uintptr_t)pointer < PAGE || (uintptr_t)pointer % 8 || !safe_copy(shape, pointer, sizeof shape))
        return false;
    for (int is_wide = 0; is_wide < 2; is_wide++)
        for (size_t at = FIRST_BUFFER_AT; at < SHAPE_BYTES; at += 8) {
            route->is_wide = is_wide;
            route->buffer_at = at;
            struct position found = position_in(shape, *route);
            if (found.room > 1000 && found.room < 1 << 22 && (found.room + CHAIN_DWORDS) % 64 == 0 && found.used < found.room
                && found.buffer && (uintptr_t)found.buffer % PAGE == 0 && safe_copy(&word, found.buffer, sizeof word))
                return true;
        }
    return false;
}

/* The gang's stream, for a task shader's compute work, lies further on than the main one and has the same shape. */
static void find_route(const char *command_buffer, int which)
{
    struct route route = { .offset = which == GANG ? routes[MAIN].offset : 0 };
    const void *pointer, *inner;
    while ((route.offset += 8) < SEARCHED_BYTES && safe_copy(&pointer, command_buffer + route.offset, sizeof pointer)) {
        if (which == GANG && route.offset > routes[MAIN].offset + SEARCHED_BYTES / 4)
            return;
        route.is_indirect = !is_stream(pointer, &route);
        if (route.is_indirect && !((uintptr_t)pointer >= PAGE && safe_copy(&inner, pointer, sizeof inner) && is_stream(inner, &route)))
            continue;
        routes[which] = route;
        __atomic_store_n(&is_found[which], true, __ATOMIC_RELEASE);
        return;
    }
}

static bool has_route(int which) { return __atomic_load_n(&is_found[which], __ATOMIC_ACQUIRE); }

/* Another driver has no such stream, and is given up on after a few tries. */
static void seek_route(const char *command_buffer, int which)
{
    pthread_mutex_lock(&lock);
    if (!is_found[which] && (which == GANG || searches++ < 8))
        find_route(command_buffer, which);
    pthread_mutex_unlock(&lock);
}

static const char *shape_of(const char *command_buffer, int which)
{
    const char *pointer = *(const char *const *)(command_buffer + routes[which].offset);
    return pointer && routes[which].is_indirect ? *(const char *const *)pointer : pointer;
}

/* A process may also use another driver, whose command buffers must not be read by RADV's route. */
static bool follows_route(const char *command_buffer, int which)
{
    struct route route;
    const void *pointer;
    return has_route(which) && safe_copy(&pointer, command_buffer + routes[which].offset, sizeof pointer)
        && (!routes[which].is_indirect || safe_copy(&pointer, pointer, sizeof pointer))
        && (is_stream(pointer, &route) || which == MAIN) && safe_copy((char[SHAPE_BYTES]){0}, pointer, SHAPE_BYTES);
}

static void note_end(struct stream *stream, struct position now)
{
    if (!stream->count || stream->chunks[stream->count - 1].buffer != now.buffer) {
        stream->chunks = grown(stream->chunks, ++stream->count * sizeof *stream->chunks);
        stream->chunks[stream->count - 1] = (struct chunk){ .buffer = now.buffer };
    }
    struct chunk *chunk = &stream->chunks[stream->count - 1];
    if (chunk->ends.size)
        put(&chunk->ends, ",");
    put_number(&chunk->ends, now.used);
    chunk->used = now.used;
}

/* As zlib computes it. */
static uint32_t crc32_of(const unsigned char *bytes, size_t size)
{
    static __thread uint32_t table[256];
    for (uint32_t byte = table[255] ? 256 : 0; byte < 256; byte++) {
        table[byte] = byte;
        for (int bit = 0; bit < 8; bit++)
            table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
    }
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++)
        crc = table[(crc ^ bytes[i]) & 0xff] ^ crc >> 8;
    return ~crc;
}

/* The last dwords of a command buffer are left out, since a submit writes the jump to the next one there. */
static void put_chunk(struct text *text, const struct chunk *chunk, bool is_last)
{
    size_t proved = !is_last ? chunk->used : chunk->used > CHAIN_DWORDS ? chunk->used - CHAIN_DWORDS : 0;
    unsigned char *copy = proved < 1 << 24 ? grown(NULL, 4 * proved) : NULL;
    bool is_read = copy && safe_copy(copy, chunk->buffer, 4 * proved);
    put_format(text, "{\"dwords\":%zu,\"crc\":%lld,\"ends\":[", proved, is_read ? (long long)crc32_of(copy, 4 * proved) : -1LL);
    put_bytes(text, chunk->ends.data, chunk->ends.size);
    put(text, "]}");
    free(copy);
}

static void forget(struct recording *recording)
{
    for (struct stream *stream = recording->streams; stream < recording->streams + STREAMS; stream++) {
        for (size_t i = 0; i < stream->count; i++)
            free(stream->chunks[i].ends.data);
        free(stream->chunks);
    }
    free(recording->names.data);
    free(recording->arguments.data);
    *recording = (struct recording){0};
}

static void write_recording(struct recording *recording, uint64_t handle)
{
    struct text text = {0};
    begin_record(&text, "commands");
    put(&text, ",\"commandBuffer\":");
    put_handle(&text, handle);
    put(&text, ",\"streams\":[");
    for (struct stream *stream = recording->streams; stream < recording->streams + STREAMS && stream->count; stream++) {
        put_format(&text, "%s{\"first\":%zu,\"chunks\":[", stream > recording->streams ? "," : "", stream->first_call);
        for (size_t i = 0; i < stream->count; i++) {
            put(&text, i ? "," : "");
            put_chunk(&text, &stream->chunks[i], i + 1 == stream->count);
        }
        put(&text, "]}");
    }
    put(&text, "],\"names\":[");
    put_bytes(&text, recording->names.data, recording->names.size);
    put(&text, "],\"args\":[");
    put_bytes(&text, recording->arguments.data, recording->arguments.size);
    put(&text, "]}\n");
    append_and_free(&text);
    forget(recording);
}

/* Vulkan lets only one thread record to a command buffer at a time, so a recording needs no lock. */
void record_command(const struct command *command, const uint64_t *slots)
{
    const char *command_buffer = (const char *)(uintptr_t)slots[0];
    struct recording *recording = recording_of(slots[0]);
    struct stream *streams = recording->streams;
    bool begins[STREAMS] = {0};
    if (command->role == BEGIN) {
        forget(recording);
        if (!has_route(MAIN))
            seek_route(command_buffer, MAIN);
        begins[MAIN] = follows_route(command_buffer, MAIN);
    } else if (command->role == COMMAND_WITH_GANG && streams[MAIN].count && !streams[GANG].count) {
        if (!has_route(GANG) && !recording->has_sought_gang)
            seek_route(command_buffer, GANG);
        recording->has_sought_gang = true;
        begins[GANG] = has_route(GANG) && shape_of(command_buffer, GANG) && follows_route(command_buffer, GANG);
        streams[GANG].first_call = recording->calls;
    } else if (recording->has_sought_gang && strstr(command->name, "vkCmdBind")) {
        recording->has_sought_gang = false; /* The next pipeline may have a task shader. */
    }
    for (int which = 0; which < STREAMS; which++)
        if (begins[which] || streams[which].count)
            note_end(&streams[which], position_in(shape_of(command_buffer, which), routes[which]));

    put(&recording->names, recording->calls ? ",\"" : "\"");
    put(&recording->names, command->name);
    put(&recording->names, "\"");
    put(&recording->arguments, recording->calls++ ? "," : "");
    put_arguments(&recording->arguments, command, slots, 1, true);
    if (command->role == END)
        write_recording(recording, slots[0]);
}
