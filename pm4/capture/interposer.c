/* Preloaded into a program, this records what it submits to amdgpu.
 *
 * It wraps ioctl. It notes which buffer is mapped at which GPU address, and at each submission it reads the
 * IBs and all that they call. One write() a submission appends them to the file that PM4_TAP_FILE names, so
 * the file is whole whenever the program dies. The structs are the kernel's ABI, declared here so that
 * building needs no headers of libdrm.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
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
enum { VA_MAP = 1, VA_REPLACE = 4, CHUNK_IB = 1, QUERY_DEVICE = 0x16, IP_COMPUTE = 1 };
enum { DEEPEST_CALL = 8, MOST_IBS = 65536 };
#define ADDRESS(value) ((value) & ((UINT64_C(1) << 48) - 1))

struct version { int numbers[3]; size_t name_size; char *name; size_t date_size; char *date; size_t text_size; char *text; };
struct gem_va { uint32_t handle, pad, operation, flags; uint64_t address, offset, size; };
struct submission { uint32_t context, buffers, chunk_count, flags; uint64_t chunks; };
struct chunk { uint32_t kind, dwords; uint64_t data; };
struct ib_chunk { uint32_t pad, flags; uint64_t address; uint32_t bytes, engine, instance, ring; };
struct query { uint64_t result; uint32_t size, kind; };
struct device { uint32_t id, chip_revision, revision, pci_revision, family; };

struct mapping { int fd; uint32_t handle; uint64_t address, offset, size; };
struct ib { uint64_t address; uint32_t dwords; };
struct record { FILE *out; int fd; uint32_t engine; size_t seen_count; struct ib seen[MOST_IBS]; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static int (*real_ioctl)(int, unsigned long, ...);
static struct mapping *mappings;
static size_t mapping_count, mapping_room;
static unsigned long submissions;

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
        if (old.address < address)
            remember((struct mapping){ fd, old.handle, old.address, old.offset, address - old.address });
        if (old_end > end)
            remember((struct mapping){ fd, old.handle, end, old.offset + end - old.address, old_end - end });
    }
}

static void forget_buffer(int fd, uint32_t handle)
{
    for (size_t i = mapping_count; i-- > 0;)
        if (mappings[i].fd == fd && mappings[i].handle == handle)
            mappings[i] = mappings[--mapping_count];
}

/* A copy of an IB's dwords, for the caller to free, or NULL. */
static uint32_t *read_ib(int fd, struct ib ib)
{
    size_t bytes = 4 * (size_t)ib.dwords;
    for (size_t i = 0; i < mapping_count; i++) {
        const struct mapping *mapping = &mappings[i];
        if (mapping->fd != fd || ib.address < mapping->address || ib.address + bytes > mapping->address + mapping->size)
            continue;
        union { uint32_t handle; uint64_t file_offset; } request = { .file_offset = 0 };
        request.handle = mapping->handle;
        if (real_ioctl(fd, _IOWR(DRM, GEM_MMAP, uint64_t), &request) != 0)
            return NULL;
        size_t skip = mapping->offset + ib.address - mapping->address;
        char *view = mmap(NULL, skip + bytes, PROT_READ, MAP_SHARED, fd, (off_t)request.file_offset);
        if (view == MAP_FAILED)
            return NULL;
        uint32_t *copy = malloc(bytes);
        if (copy)
            memcpy(copy, view + skip, bytes);
        munmap(view, skip + bytes);
        return copy;
    }
    return NULL;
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
    for (uint32_t i = 0; words && i < ib.dwords; i++)
        fprintf(record->out, i ? " %08" PRIx32 : "%08" PRIx32, words[i]);
    fputs("\"}\n", record->out);
}

/* Chains can be any length, so they loop where calls recurse. What is called twice is recorded once. */
static void record_ib(struct record *record, struct ib ib, int depth)
{
    for (bool is_submitted = depth == 0; depth <= DEEPEST_CALL && (is_new(record, ib) || is_submitted); is_submitted = false) {
        uint32_t *words = read_ib(record->fd, ib);
        struct ib chained = { 0, 0 };
        print_ib(record, ib, depth, words);
        for (uint32_t at = 0; words && record->engine <= IP_COMPUTE && at + 4 <= ib.dwords;) {
            uint32_t header = words[at], count = header >> 16 & 0x3fff, opcode = header >> 8 & 0xff;
            if (header >> 30 == 3 && opcode == 0x3f && count == 2) {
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
    char *text = NULL;
    size_t size = 0;
    take_lock();
    record.out = open_memstream(&text, &size);
    record.fd = fd;
    record.seen_count = 0;
    for (uint32_t i = 0; record.out && i < submission->chunk_count; i++) {
        const struct chunk *chunk = (const void *)(uintptr_t)((const uint64_t *)(uintptr_t)submission->chunks)[i];
        if (chunk->kind == CHUNK_IB) {
            const struct ib_chunk *ib = (const void *)(uintptr_t)chunk->data;
            record.engine = ib->engine;
            record_ib(&record, (struct ib){ ADDRESS(ib->address), ib->bytes / 4 }, 0);
        }
    }
    if (record.out)
        fclose(record.out);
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
        int result = real_ioctl(fd, request, argument);
        if (result == 0 && query->kind == QUERY_DEVICE && query->size >= sizeof(struct device))
            note_device((const void *)(uintptr_t)query->result);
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
            remember((struct mapping){ fd, change->handle, ADDRESS(change->address), change->offset, change->size });
    }
    drop_lock();
    errno = error;
    return result;
}
