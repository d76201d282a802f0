/* Preloaded into a program, this records what it submits to amdgpu.
 *
 * It wraps ioctl. It notes which buffer is mapped at which GPU address, and at each submission it reads the
 * IBs, all that they call, and the driver's memory that they point at. One write() a submission appends the IBs
 * to the file that PM4_TAP_FILE names, so the file is whole whenever the program dies. The structs are the kernel's ABI, declared here so that
 * building needs no headers of libdrm.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <linux/ioctl.h>
#include <unistd.h>

enum { DRM = 'd', VERSION = 0x00, GEM_CLOSE = 0x09, GEM_MMAP = 0x41, CS = 0x44, INFO = 0x45, GEM_VA = 0x48 };
enum { VA_MAP = 1, VA_REPLACE = 4, CHUNK_IB = 1, QUERY_ENGINE = 0x02, QUERY_DEVICE = 0x16, IP_COMPUTE = 1, IP_SDMA = 2 };
enum { SET_BASE = 0x11, DISPATCH_INDIRECT = 0x16, INDIRECT_BUFFER = 0x3f };
enum { DEEPEST_CALL = 8, MOST_IBS = 65536 };
/* Memory is kept in chunks. A pointer does not say how much lies behind it, so each kind has a reach. */
enum { CHUNK = 256, DATA_REACH = 1 << 16, CODE_REACH = 1 << 20, MOST_OF_A_BUFFER = 16 << 20, MOST_STORED = 64 << 20 };
#define ADDRESS(value) ((value) & ((UINT64_C(1) << 48) - 1))

struct version { int numbers[3]; size_t name_size; char *name; size_t date_size; char *date; size_t text_size; char *text; };
struct gem_va { uint32_t handle, pad, operation, flags; uint64_t address, offset, size; };
struct submission { uint32_t context, buffers, chunk_count, flags; uint64_t chunks; };
struct chunk { uint32_t kind, dwords; uint64_t data; };
struct ib_chunk { uint32_t pad, flags; uint64_t address; uint32_t bytes, engine, instance, ring; };
struct query { uint64_t result; uint32_t size, kind, engine; };
struct engine { uint32_t major, minor; uint64_t flags; uint32_t start_alignment, size_alignment, rings, discovered; };
struct device { uint32_t id, chip_revision, revision, pci_revision, family; };

struct span { uint64_t start, end; };
struct mapping { int fd; uint32_t handle; uint64_t address, offset, size; struct span data, code; };
struct table { struct entry { uint64_t key, value; } *entries; size_t count, room; };
struct ib { uint64_t address; uint32_t dwords; };
struct record { FILE *out, *memory; int fd; uint64_t base; struct span window; size_t own_count; struct mapping **own;
                uint32_t engine; size_t seen_count; struct ib seen[MOST_IBS]; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static int (*real_ioctl)(int, unsigned long, ...);
static struct mapping *mappings;
static size_t mapping_count, mapping_room;
static unsigned long submissions;
/* What the file already holds: a number for each content by its hash, and the number that each chunk had last. */
static struct table contents, chunks;
static char stored_in[PATH_MAX];
static pid_t stored_by;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

static void start(void)
{
    real_ioctl = (int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl");
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

/* Other DRM drivers use the same request numbers for other things. */
static bool is_amdgpu(int fd)
{
    char name[16] = "";
    struct version version = { .name_size = sizeof name - 1, .name = name };
    return real_ioctl(fd, _IOWR(DRM, VERSION, struct version), &version) == 0 && strcmp(name, "amdgpu") == 0;
}

static void append(const char *text, size_t size)
{
    const char *path = getenv("PM4_TAP_FILE");
    int fd = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
    for (ssize_t done = 0; fd >= 0 && size > 0; text += done, size -= (size_t)done) {
        while ((done = write(fd, text, size)) < 0 && errno == EINTR) {}
        if (done <= 0)
            break;
    }
    if (fd >= 0)
        close(fd);
}

/* The map of buffers. A size of 0 means that the buffer at this address is gone. */
static void note_mapping(uint64_t address, uint64_t size)
{
    char line[160];
    append(line, (size_t)snprintf(line, sizeof line, "{\"kind\": \"map\", \"process\": %ld, \"submission\": %lu,"
                                  " \"address\": \"0x%" PRIx64 "\", \"bytes\": %" PRIu64 "}\n", (long)getpid(), submissions, address, size));
}

static void remember(struct mapping mapping)
{
    if (mapping_count == mapping_room) {
        struct mapping *grown = realloc(mappings, (2 * mapping_room + 64) * sizeof *grown);
        if (!grown)
            return;
        mappings = grown;
        mapping_room = 2 * mapping_room + 64;
    }
    mappings[mapping_count++] = mapping;
    note_mapping(mapping.address, mapping.size);
}

/* What is left of a mapping on either side of the range stays. */
static void forget_range(int fd, uint64_t address, uint64_t size)
{
    for (size_t i = mapping_count; i-- > 0;) {
        struct mapping old = mappings[i];
        uint64_t end = address + size, old_end = old.address + old.size;
        if (old.fd != fd || old.address >= end || old_end <= address)
            continue;
        mappings[i] = mappings[--mapping_count];
        note_mapping(old.address, 0);
        if (old.address < address)
            remember((struct mapping){ fd, old.handle, old.address, old.offset, address - old.address, {0}, {0} });
        if (old_end > end)
            remember((struct mapping){ fd, old.handle, end, old.offset + end - old.address, old_end - end, {0}, {0} });
    }
}

static void forget_buffer(int fd, uint32_t handle)
{
    for (size_t i = mapping_count; i-- > 0;)
        if (mappings[i].fd == fd && mappings[i].handle == handle) {
            note_mapping(mappings[i].address, 0);
            mappings[i] = mappings[--mapping_count];
        }
}

/* A copy of some of the GPU's memory, for the caller to free, or NULL. */
static uint32_t *read_memory(int fd, uint64_t address, size_t bytes)
{
    for (size_t i = 0; i < mapping_count; i++) {
        const struct mapping *mapping = &mappings[i];
        if (mapping->fd != fd || address < mapping->address || address + bytes > mapping->address + mapping->size)
            continue;
        union { uint32_t handle; uint64_t file_offset; } request = { .file_offset = 0 };
        request.handle = mapping->handle;
        if (real_ioctl(fd, _IOWR(DRM, GEM_MMAP, uint64_t), &request) != 0)
            return NULL;
        size_t skip = mapping->offset + address - mapping->address;
        /* One byte of the last page maps all of it, and the drm-shim refuses more than a buffer's exact size. */
        size_t length = ((skip + bytes - 1) & ~(size_t)4095) + 1;
        char *view = mmap(NULL, length, PROT_READ, MAP_SHARED, fd, (off_t)request.file_offset);
        if (view == MAP_FAILED)
            return NULL;
        uint32_t *copy = malloc(bytes);
        if (copy)
            memcpy(copy, view + skip, bytes);
        munmap(view, length);
        return copy;
    }
    return NULL;
}

static void print_dwords(FILE *out, const uint32_t *words, size_t count)
{
    for (size_t i = 0; words && i < count; i++)
        fprintf(out, i ? " %08" PRIx32 : "%08" PRIx32, words[i]);
    fputs("\"}\n", out);
}

/* The value for a key, which starts as 0. Keys are not 0. */
static uint64_t *entry_for(struct table *table, uint64_t key)
{
    if (2 * table->count >= table->room) {
        struct table grown = { calloc(2 * table->room + 1024, sizeof(struct entry)), 0, 2 * table->room + 1024 };
        if (!grown.entries)
            abort();
        for (size_t i = 0; i < table->room; i++)
            if (table->entries[i].key)
                *entry_for(&grown, table->entries[i].key) = table->entries[i].value;
        free(table->entries);
        *table = grown;
    }
    size_t i = (key * UINT64_C(0x9e3779b97f4a7c15) >> 20) % table->room;
    while (table->entries[i].key && table->entries[i].key != key)
        i = (i + 1) % table->room;
    table->count += !table->entries[i].key;
    table->entries[i].key = key;
    return &table->entries[i].value;
}

/* Drivers keep their code, descriptors and uploads in the 4 GiB that one dword can point into. A program's own
 * buffers and images lie above, and so stay out of the capture. */
static void find_own_memory(struct record *record)
{
    const char *path = getenv("PM4_TAP_FILE");
    if (path && (stored_by != getpid() || strncmp(path, stored_in, sizeof stored_in - 1))) {
        free(contents.entries);
        free(chunks.entries);
        contents = chunks = (struct table){0};
        stored_by = getpid();
        snprintf(stored_in, sizeof stored_in, "%s", path);
    }
    record->own = realloc(record->own, (mapping_count + 1) * sizeof *record->own);
    record->own_count = 0;
    record->window = (struct span){ UINT32_MAX, 0 };
    for (struct mapping *each = mappings; record->own && each < mappings + mapping_count; each++) {
        if (each->fd != record->fd || each->address >> 32 & 0x7fff)
            continue;
        uint64_t start = (uint32_t)each->address, end = start + each->size;
        each->data = each->code = (struct span){ each->size, 0 };
        record->own[record->own_count++] = each;
        record->window.start = start < record->window.start ? start : record->window.start;
        record->window.end = end > record->window.end ? end : record->window.end;
    }
}

static void point_at(struct record *record, uint32_t pointer, bool is_code)
{
    for (size_t i = 0; pointer >= record->window.start && pointer < record->window.end && i < record->own_count; i++) {
        struct mapping *own = record->own[i];
        struct span *span = is_code ? &own->code : &own->data;
        uint64_t start = (uint32_t)(pointer - own->address) / CHUNK * CHUNK, end = start + (is_code ? CODE_REACH : DATA_REACH);
        if (start >= own->size)
            continue;
        end = end < own->size ? end : own->size;
        span->start = start < span->start ? start : span->start;
        span->end = end > span->end ? end : span->end;
    }
}

/* A content's number: 0 for zeros, or -1 if the file is full. New contents are written to the file. */
static long content_number(struct record *record, const uint32_t *words)
{
    size_t count = CHUNK / 4;
    uint64_t hash = 0;
    while (count && !words[count - 1])
        count--;
    if (!count)
        return 0;
    for (size_t i = 0; i < count; i++) {
        hash = (hash + words[i] + 1) * UINT64_C(0xff51afd7ed558ccd);
        hash ^= hash >> 32;
    }
    if (contents.count >= MOST_STORED / CHUNK)
        return -1;
    uint64_t *number = entry_for(&contents, hash | 1);
    if (!*number) {
        *number = contents.count;
        fprintf(record->memory, "{\"kind\": \"content\", \"process\": %ld, \"number\": %zu, \"words\": \"", (long)stored_by, contents.count);
        print_dwords(record->memory, words, count);
    }
    return (long)*number;
}

static uint32_t *read_span(struct record *record, struct mapping *own, struct span *span)
{
    if (span->end > span->start + MOST_OF_A_BUFFER)
        span->end = span->start + MOST_OF_A_BUFFER;
    return span->start < span->end ? read_memory(record->fd, own->address + span->start, span->end - span->start) : NULL;
}

/* Only the chunks that have changed since they were last kept are listed. */
static void keep_span(struct record *record, struct mapping *own, struct span span)
{
    uint32_t *words = read_span(record, own, &span);
    char *changes = NULL;
    size_t size = 0, kept = 0;
    FILE *list = words ? open_memstream(&changes, &size) : NULL;
    for (long number; list && kept < span.end - span.start && (number = content_number(record, words + kept / 4)) >= 0; kept += CHUNK) {
        uint64_t *last = entry_for(&chunks, own->address + span.start + kept + 1);
        if (*last != (uint64_t)number)
            fprintf(list, "%s[%zu, %ld]", ftell(list) ? ", " : "", kept, number);
        *last = (uint64_t)number;
    }
    if (list && fclose(list) == 0)
        fprintf(record->memory,
                "{\"kind\": \"memory\", \"process\": %ld, \"submission\": %lu, \"address\": \"0x%" PRIx64 "\","
                " \"bytes\": %zu, \"changes\": [%s]}\n",
                (long)stored_by, submissions, own->address + span.start, kept, changes);
    free(changes);
    free(words);
}

static void keep_own_memory(struct record *record)
{
    /* An upload may be a table of pointers to descriptor sets. */
    for (size_t i = 0; i < record->own_count; i++) {
        struct span span = record->own[i]->data;
        uint32_t *words = read_span(record, record->own[i], &span);
        for (size_t at = 0; words && at < (span.end - span.start) / 4; at++)
            if (words[at] && words[at] % 16 == 0)
                point_at(record, words[at], false);
        free(words);
    }
    for (size_t i = 0; i < record->own_count; i++) {
        struct span data = record->own[i]->data, code = record->own[i]->code;
        keep_span(record, record->own[i], (struct span){ data.start < code.start ? data.start : code.start,
                                                         data.end > code.end ? data.end : code.end });
    }
}

/* Any dword of a packet may be a pointer, or the address of code without its lowest byte. Of the program's own
 * memory only the first record of indirect arguments is kept. */
static void follow_packet(struct record *record, const uint32_t *packet, uint32_t body)
{
    uint32_t opcode = packet[0] >> 8 & 0xff, count = opcode == DISPATCH_INDIRECT ? 3 : 5;
    for (uint32_t i = 1; i <= body; i++) {
        point_at(record, packet[i], false);
        point_at(record, packet[i] << 8, true);
    }
    if (opcode == SET_BASE && body == 3 && (packet[1] & 0xf) == 1)
        record->base = (uint64_t)packet[3] << 32 | packet[2];
    if (body < 2 || !memchr("\x16\x24\x25\x2c\x38", (int)opcode, 5)) /* The indirect dispatch and draws. */
        return;
    uint64_t address = ADDRESS(opcode == DISPATCH_INDIRECT && body == 3 ? (uint64_t)packet[2] << 32 | packet[1] : record->base + packet[1]);
    uint32_t *words = read_memory(record->fd, address, 4 * count);
    if (words) {
        fprintf(record->memory, "{\"kind\": \"arguments\", \"process\": %ld, \"submission\": %lu, \"address\": \"0x%" PRIx64 "\", \"words\": \"",
                (long)getpid(), submissions, address);
        print_dwords(record->memory, words, count);
    }
    free(words);
}

static bool is_new(struct record *record, struct ib ib)
{
    for (size_t i = 0; i < record->seen_count; i++)
        if (record->seen[i].address == ib.address && record->seen[i].dwords >= ib.dwords)
            return false;
    if (ib.dwords == 0 || record->seen_count == MOST_IBS)
        return false;
    record->seen[record->seen_count++] = ib;
    return true;
}

static void print_ib(struct record *record, struct ib ib, int depth, const uint32_t *words)
{
    static const char *const engines[] = { "graphics", "compute", "sdma" };
    fprintf(record->out,
            "{\"kind\": \"%s\", \"process\": %ld, \"submission\": %lu, \"queue\": \"%s\", \"depth\": %d,"
            " \"address\": \"0x%" PRIx64 "\", \"dwords\": \"",
            words ? "ib" : "lost", (long)getpid(), submissions, record->engine < 3 ? engines[record->engine] : "video",
            depth, ib.address);
    print_dwords(record->out, words, ib.dwords);
}

/* Chains can be any length, so they loop where calls recurse. What is called twice is recorded once. */
static void record_ib(struct record *record, struct ib ib, int depth)
{
    for (bool is_submitted = depth == 0; depth <= DEEPEST_CALL && (is_new(record, ib) || is_submitted); is_submitted = false) {
        uint32_t *words = read_memory(record->fd, ib.address, 4 * (size_t)ib.dwords);
        struct ib chained = { 0, 0 };
        print_ib(record, ib, depth, words);
        for (uint32_t at = 0; words && record->engine <= IP_COMPUTE && at < ib.dwords;) {
            uint32_t header = words[at], count = header >> 16 & 0x3fff, opcode = header >> 8 & 0xff;
            bool is_whole = header >> 30 == 3 && count != 0x3fff && at + count + 2 <= ib.dwords;
            if (is_whole)
                follow_packet(record, words + at, count + 1);
            if (is_whole && opcode == INDIRECT_BUFFER && count == 2) {
                struct ib target = { ADDRESS((uint64_t)words[at + 2] << 32 | (words[at + 1] & ~3u)), words[at + 3] & 0xfffff };
                if (words[at + 3] >> 20 & 1) {
                    chained = target;
                    break;
                }
                record_ib(record, target, depth + 1);
            }
            at += header >> 30 == 2 || count == 0x3fff ? 1 : count + 2;
        }
        free(words);
        ib = chained;
    }
}

/* The IBs are read first: the kernel overwrites the request, and the program may reuse them once it returns. */
static int submit(int fd, unsigned long request, struct submission *submission)
{
    static struct record record;
    char *text = NULL, *memory = NULL;
    size_t size = 0, memory_size = 0;
    take_lock();
    record.out = open_memstream(&text, &size);
    record.memory = open_memstream(&memory, &memory_size);
    record.fd = fd;
    find_own_memory(&record);
    record.seen_count = 0;
    for (uint32_t i = 0; record.out && record.memory && i < submission->chunk_count; i++) {
        const struct chunk *chunk = (const void *)(uintptr_t)((const uint64_t *)(uintptr_t)submission->chunks)[i];
        if (chunk->kind == CHUNK_IB) {
            const struct ib_chunk *ib = (const void *)(uintptr_t)chunk->data;
            record.engine = ib->engine;
            record_ib(&record, (struct ib){ ADDRESS(ib->address), ib->bytes / 4 }, 0);
        }
    }
    if (record.out)
        fclose(record.out);
    if (record.memory) { /* Later records build on these, so they are written even if the call is tried again. */
        keep_own_memory(&record);
        fclose(record.memory);
        append(memory, memory_size);
        free(memory);
    }
    submissions++;
    drop_lock();
    int result = real_ioctl(fd, request, submission), error = errno;
    bool will_retry = result != 0 && (error == EINTR || error == EAGAIN || error == ENOMEM);
    if (!will_retry) {
        take_lock();
        append(text, size);
        drop_lock();
    }
    free(text);
    errno = error;
    return result;
}

static int find_driver(struct dl_phdr_info *library, size_t size, void *found)
{
    static const char *const drivers[] = { "libvulkan_radeon", "libgallium", "radeonsi_dri", "amdvlk" };
    const char *name = strrchr(library->dlpi_name, '/');
    (void)size;
    for (size_t i = 0; name && i < sizeof drivers / sizeof *drivers; i++)
        if (strstr(name, drivers[i]) && !strpbrk(name, "\"\\"))
            *(const char **)found = name + 1;
    return 0;
}

static void note_device(const struct device *device)
{
    const char *library = "";
    char line[512];
    dl_iterate_phdr(find_driver, &library);
    int size = snprintf(line, sizeof line,
                        "{\"kind\": \"device\", \"id\": %u, \"family\": %u, \"revision\": %u, \"library\": \"%.200s\"}\n",
                        device->id, device->family, device->revision, library);
    append(line, (size_t)size);
}

static bool invent_sdma(const struct query *query)
{
    const char *version = getenv("PM4_TAP_SDMA");
    struct engine engine = { .start_alignment = 256, .size_alignment = 4, .rings = 1 };
    if (!version || sscanf(version, "%" SCNu32 ".%" SCNu32, &engine.major, &engine.minor) != 2)
        return false;
    memcpy((void *)(uintptr_t)query->result, &engine, query->size < sizeof engine ? query->size : sizeof engine);
    return true;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    pthread_once(&once, start);

    unsigned kind = _IOC_NR(request);
    bool matters = kind == CS || kind == GEM_VA || kind == GEM_CLOSE || kind == INFO;
    if (_IOC_TYPE(request) != DRM || !matters || !argument || !is_amdgpu(fd))
        return real_ioctl(fd, request, argument);
    if (kind == CS)
        return submit(fd, request, argument);
    if (kind == INFO) {
        const struct query *query = argument;
        if (query->kind == QUERY_ENGINE && query->engine == IP_SDMA && invent_sdma(query))
            return 0;
        int result = real_ioctl(fd, request, argument);
        if (result == 0 && query->kind == QUERY_DEVICE && query->size >= sizeof(struct device)) {
            struct device *device = (void *)(uintptr_t)query->result;
            const char *revision = getenv("PM4_TAP_REVISION");
            device->revision = revision ? (uint32_t)atoi(revision) : device->revision;
            note_device(device);
        }
        return result;
    }

    /* The lock spans the call, or another thread could be given this handle or address before we forget it. */
    take_lock();
    int result = real_ioctl(fd, request, argument), error = errno;
    if (result == 0 && kind == GEM_CLOSE) {
        forget_buffer(fd, *(const uint32_t *)argument);
    } else if (result == 0) {
        const struct gem_va *change = argument;
        forget_range(fd, ADDRESS(change->address), change->size);
        if (change->operation == VA_MAP || change->operation == VA_REPLACE)
            remember((struct mapping){ fd, change->handle, ADDRESS(change->address), change->offset, change->size, {0}, {0} });
    }
    drop_lock();
    errno = error;
    return result;
}
