#include "native.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>

void *grown(void *memory, size_t bytes)
{
    memory = realloc(memory, bytes ? bytes : 1);
    if (!memory) {
        report_failure("memory", ENOMEM);
        abort();
    }
    return memory;
}

void put_bytes(struct text *text, const void *bytes, size_t size)
{
    if (!text->data || text->size + size > text->room) {
        text->room = 2 * (text->size + size) + 256;
        text->data = grown(text->data, text->room);
    }
    if (size)
        memcpy(text->data + text->size, bytes, size);
    text->size += size;
}

void put(struct text *text, const char *string) { put_bytes(text, string, strlen(string)); }

void put_number(struct text *text, uint64_t number)
{
    char digits[20], *first = digits + sizeof digits;
    do
        *--first = (char)('0' + number % 10);
    while (number /= 10);
    put_bytes(text, first, (size_t)(digits + sizeof digits - first));
}

void put_format(struct text *text, const char *format, ...)
{
    char line[512];
    va_list rest;
    va_start(rest, format);
    vsnprintf(line, sizeof line, format, rest);
    va_end(rest);
    put(text, line);
}

/* As a JSON string, in hex. */
void put_dwords(struct text *text, const uint32_t *words, size_t count)
{
    put(text, "\"");
    for (size_t i = 0; i < count; i++) {
        char digits[9] = " ";
        for (int digit = 0; digit < 8; digit++)
            digits[8 - digit] = "0123456789abcdef"[words[i] >> 4 * digit & 15];
        put_bytes(text, digits + !i, sizeof digits - !i);
    }
    put(text, "\"");
}

void begin_record(struct text *text, const char *kind)
{
    put_format(text, "{\"kind\": \"%s\", \"process\": %ld", kind, (long)getpid());
}

/* The status file already has its blocks, so it can be written on a full disk. */
void report_failure(const char *what, int error)
{
    const char *path = getenv("PM4_TAP_STATUS");
    int fd = path ? open(path, O_WRONLY | O_CLOEXEC) : -1;
    char line[64] = "";
    snprintf(line, sizeof line, "%s %d\n", what, error);
    if (fd >= 0) {
        ssize_t written = pwrite(fd, line, sizeof line, 0);
        (void)written;
        close(fd);
    }
}

/* One write() keeps the records of threads and processes apart, and the file whole whenever the program dies. */
void append_and_free(struct text *text)
{
    int saved = errno;
    const char *path = text->size ? getenv("PM4_TAP_FILE") : NULL;
    if (path && *path) {
        int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
        size_t done = 0;
        while (fd >= 0 && done < text->size) {
            ssize_t written = write(fd, text->data + done, text->size - done);
            if (written < 0 && errno != EINTR)
                break;
            done += written > 0 ? (size_t)written : 0;
        }
        if (done < text->size)
            report_failure("write", errno);
        if (fd >= 0)
            close(fd);
    }
    free(text->data);
    *text = (struct text){0};
    errno = saved;
}

/* The value for a key, which starts as 0. Keys are not 0. */
uint64_t *entry_for(struct table *table, uint64_t key)
{
    if (2 * table->count >= table->room) {
        struct table larger = { .room = 2 * table->room + 1024 };
        larger.entries = memset(grown(NULL, larger.room * sizeof(struct entry)), 0, larger.room * sizeof(struct entry));
        for (size_t i = 0; i < table->room; i++)
            if (table->entries[i].key)
                *entry_for(&larger, table->entries[i].key) = table->entries[i].value;
        free(table->entries);
        *table = larger;
    }
    size_t i = (key * UINT64_C(0x9e3779b97f4a7c15) >> 20) % table->room;
    while (table->entries[i].key && table->entries[i].key != key)
        i = (i + 1) % table->room;
    table->count += !table->entries[i].key;
    table->entries[i].key = key;
    return &table->entries[i].value;
}

void clear_table(struct table *table)
{
    free(table->entries);
    *table = (struct table){0};
}

/* The kernel does the reading, so memory that is not there gives an error and no signal. process_vm_readv would not
 * do, since it refuses the mappings of a real GPU. The raw call keeps a sanitizer from judging the address. */
bool safe_copy(void *to, const void *from, size_t size)
{
    int saved = errno, fd = memfd_create("pm4", MFD_CLOEXEC);
    bool is_copied = fd >= 0 && syscall(SYS_pwrite64, fd, from, size, 0L) == (long)size
        && pread(fd, to, size, 0) == (ssize_t)size;
    if (fd >= 0)
        close(fd);
    errno = saved;
    return is_copied;
}
