/* The tap wraps ioctl. At each submission to amdgpu it reads the IBs, all that they call, and the driver's memory that
 * they point at. The structs are the kernel's ABI.
 */
#include "native.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <linux/ioctl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

enum { DRM = 'd', DRM_MAJOR = 226, VERSION = 0x00, GEM_CLOSE = 0x09, CS = 0x44, INFO = 0x45, GEM_VA = 0x48 };
enum { VA_MAP = 1, VA_REPLACE = 4, CHUNK_IB = 1, QUERY_ENGINE = 0x02, QUERY_DEVICE = 0x16, IP_COMPUTE = 1, IP_SDMA = 2 };
enum { SET_BASE = 0x11, DISPATCH_INDIRECT = 0x16, WRITE_DATA = 0x37, INDIRECT_BUFFER = 0x3f, CHAIN = 1 << 20 };
enum { DMA_DATA = 0x50, SET_CONTEXT_REG = 0x69, SET_SH_REG = 0x76, SET_SH_REG_INDEX = 0x9b };
enum { SET_SH_REG_PAIRS = 0xba, SET_SH_REG_PAIRS_PACKED = 0xbb, SET_SH_REG_PAIRS_PACKED_N = 0xbd };
enum { QUERY_FIRMWARE = 0x0e, FIRMWARE_MEC = 0x08 };
enum { DEEPEST_CALL = 8, DEVICE_INFO_BYTES = 448 };

struct version { int numbers[3]; size_t name_size; char *name; size_t date_size; char *date; size_t text_size; char *text; };
struct gem_va { uint32_t handle, pad, operation, flags; uint64_t address, offset, size; };
struct submission { uint32_t context, buffers, chunk_count, flags; uint64_t chunks; };
struct chunk { uint32_t kind, dwords; uint64_t data; };
struct ib_chunk { uint32_t pad, flags; uint64_t address; uint32_t bytes, engine, instance, ring; };
struct query { uint64_t result; uint32_t size, kind, engine; };
struct firmware_query { uint64_t result; uint32_t size, kind, firmware, instance, index, pad; };
struct engine { uint32_t major, minor; uint64_t flags; uint32_t start_alignment, size_alignment, rings, discovered; };
struct device { uint32_t id, chip_revision, revision, pci_revision, family; };

struct ib { uint64_t address; uint32_t dwords; };
/* One submission as it is read. `seen` has the length of each IB that is recorded, by its address. */
struct reading { struct text ibs, memory; struct table seen; int fd; uint32_t engine; uint64_t number, base; };

__thread struct text *mapped_by_call;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static int (*next_ioctl)(int, unsigned long, ...);
static uint64_t submissions;

static void take_lock(void) { pthread_mutex_lock(&lock); }
static void drop_lock(void) { pthread_mutex_unlock(&lock); }

static void start(void)
{
    next_ioctl = (int (*)(int, unsigned long, ...))dlsym(RTLD_NEXT, "ioctl");
    pthread_atfork(take_lock, drop_lock, drop_lock);
}

int amdgpu_ioctl(int fd, unsigned long request, void *argument) { return next_ioctl(fd, request, argument); }

/* Other DRM drivers use the same request numbers for other things. */
static bool is_amdgpu(int fd)
{
    char name[16] = "";
    struct version version = { .name_size = sizeof name - 1, .name = name };
    return next_ioctl(fd, _IOWR(DRM, VERSION, struct version), &version) == 0 && strcmp(name, "amdgpu") == 0;
}

/* Whether the drm-shim that PM4_TAP_SHIM names gets the tap's calls. A replay asks before it makes a device. */
EXPORT bool pm4_is_on_shim(void)
{
    const char *wanted = getenv("PM4_TAP_SHIM");
    Dl_info found;
    pthread_once(&once, start);
    return wanted && dladdr((void *)next_ioctl, &found) && strcmp(found.dli_fname, wanted) == 0;
}

/* Under the drm-shim nothing may reach a GPU. The shim answers fstat too, so the kernel is asked directly. */
static bool may_submit(int fd)
{
    struct stat file;
    if (!getenv("PM4_TAP_SHIM"))
        return true;
    return pm4_is_on_shim() && syscall(SYS_fstat, fd, &file) == 0
        && !(S_ISCHR(file.st_mode) && major(file.st_rdev) == DRM_MAJOR);
}

static void begin_at(struct text *out, const char *kind, const struct reading *reading, uint64_t address)
{
    begin_record(out, kind);
    put_format(out, ", \"submission\": %" PRIu64 ", \"address\": \"0x%" PRIx64 "\"", reading->number, address);
}

/* Of the program's own memory only the first record of indirect arguments is kept. */
static void keep_arguments(struct reading *reading, uint64_t address, size_t count)
{
    uint32_t *words = read_gpu_memory(reading->fd, address, 4 * count);
    begin_at(&reading->memory, words ? "arguments" : "unreadable", reading, address);
    if (words) {
        put(&reading->memory, ", \"words\": ");
        put_dwords(&reading->memory, words, count);
    } else {
        put_format(&reading->memory, ", \"bytes\": %zu", 4 * count);
    }
    put(&reading->memory, "}\n");
    free(words);
}

static void follow_register(uint32_t index, uint32_t value)
{
    /* The registers that point at code on one generation or another, by their index among those of shaders. */
    static const uint16_t code_registers[] = { 0x008, 0x048, 0x084, 0x088, 0x089, 0x0c8, 0x104, 0x108, 0x109, 0x148, 0x20c };
    for (size_t i = 0; i < COUNT(code_registers); i++)
        if (index == code_registers[i])
            point_at(value << 8, true);
    point_at(value, false);
}

/* Any value for a shader's register may be a pointer, and so may any dword of a packet that sets no register. */
static void follow_pointers(const uint32_t *packet, uint32_t body)
{
    switch (packet[0] >> 8 & 0xff) {
    case SET_SH_REG:
    case SET_SH_REG_INDEX:
        for (uint32_t i = 2; i <= body; i++)
            follow_register((packet[1] & 0xffff) + i - 2, packet[i]);
        return;
    case SET_SH_REG_PAIRS:
        for (uint32_t i = 1; i < body; i += 2)
            follow_register(packet[i] & 0xffff, packet[i + 1]);
        return;
    case SET_SH_REG_PAIRS_PACKED:
    case SET_SH_REG_PAIRS_PACKED_N:
        for (uint32_t i = 2; i + 2 <= body; i += 3) {
            follow_register(packet[i] & 0xffff, packet[i + 1]);
            follow_register(packet[i] >> 16, packet[i + 2]);
        }
        return;
    case SET_CONTEXT_REG:
        return;
    case DMA_DATA:
        if (body == 6 && packet[2] == packet[4]) /* A prefetch. */
            return;
    }
    for (uint32_t i = 1; i <= body; i++)
        point_at(packet[i], false);
}

static void follow_packet(struct reading *reading, const uint32_t *packet, uint32_t body)
{
    static const char indirect_launches[] = "\x16\x24\x25\x2c\x38";
    uint32_t opcode = packet[0] >> 8 & 0xff;
    follow_pointers(packet, body);
    if (opcode == SET_BASE && body == 3 && (packet[1] & 0xf) == 1)
        reading->base = (uint64_t)packet[3] << 32 | packet[2];
    if (body >= 2 && memchr(indirect_launches, (int)opcode, sizeof indirect_launches - 1)) {
        bool has_address = opcode == DISPATCH_INDIRECT && body == 3;
        uint64_t address = has_address ? (uint64_t)packet[2] << 32 | packet[1] : reading->base + packet[1];
        keep_arguments(reading, ADDRESS(address), opcode == DISPATCH_INDIRECT ? 3 : opcode == 0x24 || opcode == 0x2c ? 4 : 5);
    }
}

static bool is_new(struct reading *reading, struct ib ib)
{
    uint64_t *recorded = entry_for(&reading->seen, ib.address + 1);
    if (*recorded >= ib.dwords)
        return false;
    *recorded = ib.dwords;
    return true;
}

static void put_ib(struct reading *reading, struct ib ib, int depth, const uint32_t *words)
{
    static const char *const engines[] = { "graphics", "compute", "sdma" };
    begin_at(&reading->ibs, words ? "ib" : "lost", reading, ib.address);
    put_format(&reading->ibs, ", \"queue\": \"%s\", \"depth\": %d, \"dwords\": ",
               reading->engine < COUNT(engines) ? engines[reading->engine] : "video", depth);
    put_dwords(&reading->ibs, words, words ? ib.dwords : 0);
    put(&reading->ibs, "}\n");
}

static bool is_call(const uint32_t *packet) { return (packet[0] & 0xffffff00) == (0xc0020000 | INDIRECT_BUFFER << 8); }

static struct ib target_of(const uint32_t *call)
{
    return (struct ib){ ADDRESS((uint64_t)call[2] << 32 | (call[1] & ~3u)), call[3] & (CHAIN - 1) };
}

static void record_ib(struct reading *reading, struct ib ib, int depth);

/* Returns the IB that this one chains to. */
static struct ib follow_ib(struct reading *reading, const uint32_t *words, uint32_t size, int depth)
{
    /* Before a chain into commands that the GPU will generate, RADV writes the chain back to the end of those. */
    const uint32_t *way_back = NULL;
    for (uint32_t at = 0; at < size;) {
        uint32_t header = words[at], count = header >> 16 & 0x3fff;
        if (header >> 30 != 3 || count == 0x3fff) {
            at += header >> 30 == 2 || count == 0x3fff ? 1 : count + 2;
            continue;
        }
        if (at + count + 2 > size)
            break;
        follow_packet(reading, words + at, count + 1);
        if ((header >> 8 & 0xff) == WRITE_DATA && count == 6 && is_call(words + at + 4) && words[at + 7] & CHAIN)
            way_back = words + at + 4;
        if (is_call(words + at) && words[at + 3] & CHAIN)
            return target_of(way_back ? way_back : words + at);
        if (is_call(words + at))
            record_ib(reading, target_of(words + at), depth + 1);
        at += count + 2;
    }
    return (struct ib){0};
}

/* Chains can be any length, so they loop where calls recurse. What is called twice is recorded once. */
static void record_ib(struct reading *reading, struct ib ib, int depth)
{
    for (bool is_submitted = depth == 0; depth <= DEEPEST_CALL && (is_new(reading, ib) || is_submitted); is_submitted = false) {
        uint32_t *words = ib.dwords ? read_gpu_memory(reading->fd, ib.address, 4 * (size_t)ib.dwords) : NULL;
        put_ib(reading, ib, depth, words);
        for (uint32_t i = 0; words && reading->engine == IP_SDMA && i < ib.dwords; i++)
            point_at(words[i], false); /* A copy may read what the driver has uploaded. */
        ib = words && reading->engine <= IP_COMPUTE ? follow_ib(reading, words, ib.dwords, depth) : (struct ib){0};
        free(words);
    }
}

/* The IBs are read first: the kernel overwrites the request, and the program may reuse them once it returns. */
static int submit(int fd, unsigned long request, struct submission *submission)
{
    if (!may_submit(fd)) {
        report_failure("shim", ENODEV);
        errno = ENODEV;
        return -1;
    }
    take_lock();
    struct reading reading = { .fd = fd, .number = submissions++ };
    begin_pointers(fd);
    for (uint32_t i = 0; i < submission->chunk_count; i++) {
        const struct chunk *chunk = (const void *)(uintptr_t)((const uint64_t *)(uintptr_t)submission->chunks)[i];
        if (chunk->kind == CHUNK_IB) {
            const struct ib_chunk *ib = (const void *)(uintptr_t)chunk->data;
            reading.engine = ib->engine;
            record_ib(&reading, (struct ib){ ADDRESS(ib->address), ib->bytes / 4 }, 0);
        }
    }
    /* Later records build on these, so they are written even if the call is tried again. */
    keep_pointees(&reading.memory, reading.number);
    append_and_free(&reading.memory);
    drop_lock();

    int result = next_ioctl(fd, request, submission), error = result ? errno : 0;
    struct text record = {0};
    if (error != EINTR && error != EAGAIN && error != ENOMEM) {
        begin_record(&record, "submission");
        put_format(&record, ", \"submission\": %" PRIu64 ", \"fd\": %d, \"error\": %d}\n", reading.number, fd, error);
        put_bytes(&record, reading.ibs.data, reading.ibs.size);
    }
    append_and_free(&record);
    free(reading.ibs.data);
    clear_table(&reading.seen);
    if (result)
        errno = error;
    return result;
}

static int find_driver(struct dl_phdr_info *library, size_t size, void *found)
{
    static const char *const drivers[] = { "libvulkan_radeon", "libgallium", "radeonsi", "amdvlk", "OpenCL" };
    const char *name = strrchr(library->dlpi_name, '/');
    (void)size;
    for (size_t i = 0; name && i < COUNT(drivers); i++)
        if (strstr(name, drivers[i]) && !strpbrk(name, "\"\\"))
            *(const char **)found = name + 1;
    return 0;
}

/* The version of the compute queues' firmware, or 0. RADV works round the faults of old ones. */
static uint32_t mec_firmware(int fd)
{
    uint32_t answer[2] = {0};
    struct firmware_query query = {
        .result = (uintptr_t)answer, .size = sizeof answer, .kind = QUERY_FIRMWARE, .firmware = FIRMWARE_MEC,
    };
    return next_ioctl(fd, _IOW(DRM, INFO, struct firmware_query), &query) == 0 ? answer[0] : 0;
}

static void note_device(int fd, struct device *device, size_t bytes)
{
    const char *library = "", *revision = getenv("PM4_TAP_REVISION");
    struct text line = {0};
    if (revision)
        device->revision = (uint32_t)atoi(revision);
    dl_iterate_phdr(find_driver, &library);
    begin_record(&line, "device");
    put_format(&line, ", \"fd\": %d, \"id\": %u, \"family\": %u, \"revision\": %u, \"library\": \"%.200s\", \"info\": ",
               fd, device->id, device->family, device->revision, library);
    put_dwords(&line, &device->id, (bytes < DEVICE_INFO_BYTES ? bytes : DEVICE_INFO_BYTES) / 4);
    put_format(&line, ", \"mec_firmware\": %u}\n", mec_firmware(fd));
    append_and_free(&line);
}

/* The drm-shim has no SDMA engine. With PM4_TAP_SDMA the tap reports one of that version. */
static bool invent_sdma(const struct query *query)
{
    const char *version = getenv("PM4_TAP_SDMA");
    struct engine engine = { .start_alignment = 256, .size_alignment = 4, .rings = 1 };
    if (!version || sscanf(version, "%" SCNu32 ".%" SCNu32, &engine.major, &engine.minor) != 2)
        return false;
    memcpy((void *)(uintptr_t)query->result, &engine, query->size < sizeof engine ? query->size : sizeof engine);
    return true;
}

static int query_info(int fd, unsigned long request, struct query *query)
{
    if (query->kind == QUERY_ENGINE && query->engine == IP_SDMA && invent_sdma(query))
        return 0;
    int result = next_ioctl(fd, request, query);
    if (result == 0 && query->kind == QUERY_DEVICE && query->size >= sizeof(struct device))
        note_device(fd, (void *)(uintptr_t)query->result, query->size);
    return result;
}

/* The lock spans the call, or another thread could be given this handle or address before it is forgotten. */
static int change_mappings(int fd, unsigned long request, void *argument)
{
    take_lock();
    int result = next_ioctl(fd, request, argument), error = errno;
    if (result == 0 && _IOC_NR(request) == GEM_CLOSE) {
        forget_buffer(fd, *(const uint32_t *)argument, submissions);
    } else if (result == 0) {
        const struct gem_va *change = argument;
        forget_range(fd, ADDRESS(change->address), change->size, submissions);
        if (change->operation == VA_MAP || change->operation == VA_REPLACE) {
            remember_mapping(fd, change->handle, ADDRESS(change->address), change->offset, change->size, submissions);
            if (mapped_by_call)
                put_format(mapped_by_call, "%s[%" PRIu64 ",%" PRIu64 "]", mapped_by_call->size ? "," : "",
                           change->address, change->size);
        }
    }
    drop_lock();
    errno = error;
    return result;
}

EXPORT int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    pthread_once(&once, start);

    unsigned kind = _IOC_NR(request);
    bool matters = kind == CS || kind == GEM_VA || kind == GEM_CLOSE || kind == INFO;
    if (_IOC_TYPE(request) != DRM || !matters || !argument || !is_amdgpu(fd))
        return next_ioctl(fd, request, argument);
    if (kind == CS)
        return submit(fd, request, argument);
    return kind == INFO ? query_info(fd, request, argument) : change_mappings(fd, request, argument);
}
