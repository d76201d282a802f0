/* The GPU's address space as the program builds it, and the driver's memory that a submission's packets point at.
 * The tap's lock is held throughout.
 */
#include "native.h"

#include <inttypes.h>
#include <limits.h>
#include <linux/ioctl.h>
#include <stdio.h>
#include <sys/mman.h>

/* Memory is kept in chunks. A pointer does not say how much lies behind it, so each kind has a reach. */
enum { CHUNK = 256, DATA_REACH = 1 << 16, CODE_REACH = 1 << 20, CODE_STEP = 1 << 12, MOST_OF_A_BUFFER = 64 << 20 };
/* Past so many contents, their numbers are given out again. A reader then never holds more than these. */
enum { MOST_CONTENTS = 1 << 15 };
enum { GEM_MMAP = 0x41 };
#define END_OF_CODE UINT32_C(0xbf9f0000)

struct span { uint64_t start, end; };
struct mapping { int fd; uint32_t handle; uint64_t address, offset, size; struct span data, code, aligned; };

static struct mapping *mappings;
static size_t mapping_count, mapping_room;
/* The mappings that the present submission may point into, and the low dwords of the addresses that they span. */
static struct mapping **reachable;
static size_t reachable_count;
static struct span window;
/* What the file already holds: a number for each content by its hash, and the hash that each chunk had last. */
static struct table contents, chunks;
static char stored_in[PATH_MAX];
static pid_t stored_by;

/* A size of 0 means that the buffer at this address is gone. */
static void note_mapping(uint64_t address, uint64_t size, uint64_t submission)
{
    struct text line = {0};
    begin_record(&line, "map");
    put_format(&line, ", \"submission\": %" PRIu64 ", \"address\": \"0x%" PRIx64 "\", \"bytes\": %" PRIu64 "}\n",
               submission, address, size);
    append_and_free(&line);
}

void remember_mapping(int fd, uint32_t handle, uint64_t address, uint64_t offset, uint64_t size, uint64_t submission)
{
    if (mapping_count == mapping_room) {
        mapping_room = 2 * mapping_room + 64;
        mappings = grown(mappings, mapping_room * sizeof *mappings);
    }
    mappings[mapping_count++] = (struct mapping){ .fd = fd, .handle = handle, .address = address, .offset = offset, .size = size };
    note_mapping(address, size, submission);
}

/* What is left of a mapping on either side of the range stays. */
void forget_range(int fd, uint64_t address, uint64_t size, uint64_t submission)
{
    for (size_t i = mapping_count; i-- > 0;) {
        struct mapping old = mappings[i];
        uint64_t end = address + size, old_end = old.address + old.size;
        if (old.fd != fd || old.address >= end || old_end <= address)
            continue;
        mappings[i] = mappings[--mapping_count];
        note_mapping(old.address, 0, submission);
        if (old.address < address)
            remember_mapping(fd, old.handle, old.address, old.offset, address - old.address, submission);
        if (old_end > end)
            remember_mapping(fd, old.handle, end, old.offset + end - old.address, old_end - end, submission);
    }
}

void forget_buffer(int fd, uint32_t handle, uint64_t submission)
{
    for (size_t i = mapping_count; i-- > 0;)
        if (mappings[i].fd == fd && mappings[i].handle == handle) {
            note_mapping(mappings[i].address, 0, submission);
            mappings[i] = mappings[--mapping_count];
        }
}

/* A copy of some bytes of a mapping, for the caller to free, or NULL if the CPU cannot read them. */
static uint32_t *read_mapping(const struct mapping *mapping, uint64_t start, size_t bytes)
{
    union { uint32_t handle; uint64_t file_offset; } request = { .file_offset = 0 };
    request.handle = mapping->handle;
    if (amdgpu_ioctl(mapping->fd, _IOWR('d', GEM_MMAP, uint64_t), &request) != 0)
        return NULL;
    size_t skip = mapping->offset + start;
    /* One byte of the last page maps all of it, and the drm-shim refuses more than a buffer's exact size. */
    size_t length = ((skip + bytes - 1) & ~(size_t)4095) + 1;
    char *view = mmap(NULL, length, PROT_READ, MAP_SHARED, mapping->fd, (off_t)request.file_offset);
    if (view == MAP_FAILED)
        return NULL;
    uint32_t *copy = grown(NULL, bytes);
    if (!safe_copy(copy, view + skip, bytes)) {
        free(copy);
        copy = NULL;
    }
    munmap(view, length);
    return copy;
}

uint32_t *read_gpu_memory(int fd, uint64_t address, size_t bytes)
{
    for (const struct mapping *each = mappings; each < mappings + mapping_count; each++)
        if (each->fd == fd && address >= each->address && address + bytes <= each->address + each->size)
            return read_mapping(each, address - each->address, bytes);
    return NULL;
}

/* Drivers keep their code, descriptors and uploads in the 4 GiB that one dword can point into. A program's own
 * buffers and images lie above, and so stay out of the capture. */
void begin_pointers(int fd)
{
    const char *path = getenv("PM4_TAP_FILE");
    if (path && (stored_by != getpid() || strncmp(path, stored_in, sizeof stored_in - 1))) {
        clear_table(&contents);
        clear_table(&chunks);
        stored_by = getpid();
        snprintf(stored_in, sizeof stored_in, "%s", path);
    }
    reachable = grown(reachable, mapping_count * sizeof *reachable);
    reachable_count = 0;
    window = (struct span){ UINT32_MAX, 0 };
    for (struct mapping *each = mappings; each < mappings + mapping_count; each++) {
        if (each->fd != fd || each->address >> 32 & 0x7fff)
            continue;
        uint64_t start = (uint32_t)each->address, end = start + each->size;
        each->data = each->code = each->aligned = (struct span){ each->size, 0 };
        reachable[reachable_count++] = each;
        window.start = start < window.start ? start : window.start;
        window.end = end > window.end ? end : window.end;
    }
}

static void widen(struct span *span, uint64_t start, uint64_t reach, uint64_t limit)
{
    uint64_t end = start + reach < limit ? start + reach : limit;
    span->start = start < span->start ? start : span->start;
    span->end = end > span->end ? end : span->end;
}

void point_at(uint32_t pointer, bool is_code)
{
    for (size_t i = 0; pointer >= window.start && pointer < window.end && i < reachable_count; i++) {
        struct mapping *mapping = reachable[i];
        uint64_t offset = (uint32_t)(pointer - mapping->address), start = offset / CHUNK * CHUNK;
        if (start >= mapping->size)
            continue;
        widen(is_code ? &mapping->code : &mapping->data, start, is_code ? CHUNK : DATA_REACH, mapping->size);
        if (offset == start)
            widen(&mapping->aligned, start, CHUNK, mapping->size);
        return;
    }
}

/* A compiler ends its code with a marker, so the last shader is read only that far. Video memory is slow to read. */
static void find_end_of_code(struct mapping *mapping)
{
    uint64_t at = mapping->code.end - CHUNK, limit = at + CODE_REACH < mapping->size ? at + CODE_REACH : mapping->size;
    for (bool is_ended = false; !is_ended && at < limit;) {
        size_t bytes = limit - at < CODE_STEP ? limit - at : CODE_STEP;
        uint32_t *words = read_mapping(mapping, at, bytes);
        for (size_t i = 0; words && i < bytes / 4; i++)
            is_ended |= words[i] == END_OF_CODE;
        is_ended |= !words;
        free(words);
        at += bytes;
    }
    mapping->code.end = at + CODE_STEP < mapping->size ? at + CODE_STEP : mapping->size;
}

/* It is 0 only for zeros. */
static uint64_t hash_of(const uint32_t *words, size_t count)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        hash = (hash + words[i] + 1) * UINT64_C(0xff51afd7ed558ccd);
        hash ^= hash >> 32;
    }
    return count ? hash | 1 : 0;
}

static void put_memory(struct text *out, uint64_t submission, uint64_t address, uint64_t bytes, struct text *changes)
{
    begin_record(out, "memory");
    put_format(out, ", \"submission\": %" PRIu64 ", \"address\": \"0x%" PRIx64 "\", \"bytes\": %" PRIu64 ", \"changes\": [",
               submission, address, bytes);
    put_bytes(out, changes->data, changes->size);
    put(out, "]}\n");
    changes->size = 0;
}

/* Only the chunks that have changed since they were last kept are listed. Content 0 is all zeros. */
static void keep_words(struct text *out, uint64_t submission, uint64_t address, const uint32_t *words, uint64_t bytes)
{
    struct text changes = {0};
    for (uint64_t at = 0; at + CHUNK <= bytes; at += CHUNK) {
        size_t count = CHUNK / 4;
        while (count && !words[at / 4 + count - 1])
            count--;
        uint64_t hash = hash_of(words + at / 4, count), *last = entry_for(&chunks, address + at + 1), number = 0;
        if (*last == hash)
            continue;
        *last = hash;
        if (contents.count >= MOST_CONTENTS) {
            put_memory(out, submission, address, at, &changes);
            clear_table(&contents);
        }
        if (hash && !(number = *entry_for(&contents, hash))) {
            number = *entry_for(&contents, hash) = contents.count;
            begin_record(out, "content");
            put_format(out, ", \"number\": %" PRIu64 ", \"words\": ", number);
            put_dwords(out, words + at / 4, count);
            put(out, "}\n");
        }
        put_format(&changes, "%s[%" PRIu64 ", %" PRIu64 "]", changes.size ? ", " : "", at, number);
    }
    put_memory(out, submission, address, bytes, &changes);
    free(changes.data);
}

/* Reads a span of a mapping and keeps it. With `follows`, it is only searched for pointers. */
static void visit(struct text *out, uint64_t submission, struct mapping *mapping, struct span span, bool follows)
{
    uint64_t bytes = span.end - span.start < MOST_OF_A_BUFFER ? span.end - span.start : MOST_OF_A_BUFFER;
    uint32_t *words = read_mapping(mapping, span.start, bytes);
    if (words && follows) {
        for (size_t i = 0; i < bytes / 4; i++)
            if (words[i] && words[i] % 16 == 0)
                point_at(words[i], false);
    } else if (words) {
        keep_words(out, submission, mapping->address + span.start, words, bytes);
    } else if (!follows) {
        begin_record(out, "unreadable");
        put_format(out, ", \"submission\": %" PRIu64 ", \"address\": \"0x%" PRIx64 "\", \"bytes\": %" PRIu64 "}\n",
                   submission, mapping->address + span.start, bytes);
    }
    free(words);
}

void keep_pointees(struct text *out, uint64_t submission)
{
    /* An upload may be a table of pointers to descriptor sets. */
    for (size_t i = 0; i < reachable_count; i++)
        if (reachable[i]->data.end && !reachable[i]->code.end)
            visit(out, submission, reachable[i], reachable[i]->data, true);
    for (size_t i = 0; i < reachable_count; i++) {
        struct mapping *mapping = reachable[i];
        if (mapping->code.end) {
            /* In a buffer of code, user data can only point at more code, such as an epilog. */
            mapping->code = mapping->aligned;
            find_end_of_code(mapping);
            visit(out, submission, mapping, mapping->code, false);
        } else if (mapping->data.end) {
            visit(out, submission, mapping, mapping->data, false);
        }
    }
}
