/* One library is both the tap, which is preloaded and records what a program submits to amdgpu, and a Vulkan layer,
 * which records its calls. Both append JSON Lines to the file that PM4_TAP_FILE names. It declares the little of
 * Linux's and Vulkan's ABI that it needs, so that building it takes only the C library's headers.
 */
#ifndef PM4_NATIVE_H
#define PM4_NATIVE_H
#define _GNU_SOURCE
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ADDRESS(value) ((value) & ((UINT64_C(1) << 48) - 1))

/* support.c: text that grows, tables, the output file, and reading memory that may not be there. */
struct text { char *data; size_t size, room; };
struct table { struct entry { uint64_t key, value; } *entries; size_t count, room; };

void *grown(void *memory, size_t bytes);
void put_bytes(struct text *text, const void *bytes, size_t size);
void put(struct text *text, const char *string);
void put_number(struct text *text, uint64_t number);
void put_format(struct text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
void put_dwords(struct text *text, const uint32_t *words, size_t count);
void begin_record(struct text *text, const char *kind);
void append_and_free(struct text *text);
void report_failure(const char *what, int error);
uint64_t *entry_for(struct table *table, uint64_t key);
void clear_table(struct table *table);
bool safe_copy(void *to, const void *from, size_t size);

/* memory.c: which buffer is mapped at which GPU address, and keeping the memory that packets point at. */
void remember_mapping(int fd, uint32_t handle, uint64_t address, uint64_t offset, uint64_t size, uint64_t submission);
void forget_range(int fd, uint64_t address, uint64_t size, uint64_t submission);
void forget_buffer(int fd, uint32_t handle, uint64_t submission);
uint32_t *read_gpu_memory(int fd, uint64_t address, size_t bytes);
void begin_pointers(int fd);
void point_at(uint32_t pointer, bool is_code);
void keep_pointees(struct text *out, uint64_t submission);

/* tap.c */
int amdgpu_ioctl(int fd, unsigned long request, void *argument);
/* While a thread sets this, the tap lists there each address that the thread maps. */
extern __thread struct text *mapped_by_call;

/* vulkan_tables.c, which build.py generates from vk.xml. */
enum kind { UNSIGNED, SIGNED, FLOAT, HANDLE, CHARACTER, BYTE, STRUCT, NEXT };
enum { IS_OUTPUT = 1, MAY_DANGLE = 2, IS_BULK = 4, IS_TEMPLATE_DATA = 8 };
/* Where a number lies: in the same struct, or `inner` bytes behind the pointer there. It has no `size` if unused. */
struct place { uint16_t offset; int16_t inner; uint8_t size; };
struct member {
    const char *key; /* Its name in quotes, and a colon. */
    uint8_t kind, pointers, flags, bits, shift;
    uint16_t offset, size, array, layout; /* `size` is that of one item, and `layout` counts for a STRUCT. */
    struct place length, stride, selector; /* A pointer's selector says whether Vulkan uses it: see `cases`. */
    uint8_t length_added, length_divisor;
    const uint32_t *cases; /* A count, and the selector's values with which this member is in use. */
};
struct layout { const struct member *members; uint16_t count, size; uint32_t type; bool is_union; };

enum role {
    PLAIN, LOGGED_BEFORE, COMMAND, COMMAND_WITH_GANG, BEGIN, END, CREATE_TEMPLATE, QUERY_RESULTS
};
struct command { const char *name; struct layout parameters; enum role role; bool has_result; void *wrapper; };

extern const struct layout layouts[]; /* In the order of their sType. */
extern const size_t layout_count;
extern const struct command commands[]; /* In the order of their names. */
extern const size_t command_count;
extern const uint16_t image_info_layout, buffer_info_layout;

/* arguments.c: a call's arguments as JSON. Each lies in 8 bytes of `slots`, and the result follows them. */
void put_arguments(struct text *text, const struct command *command, const uint64_t *slots, size_t first, bool has_outputs);
void put_handle(struct text *text, uint64_t handle);
void remember_template(uint64_t handle, const void *create_info);

/* recordings.c: what a command buffer is given between its begin and its end. */
void record_command(const struct command *command, const uint64_t *slots);

/* layer.c: each generated wrapper calls `enter`, then the function that it returns, then `leave`. */
struct call { const struct command *command; uint64_t *slots; struct text mapped, *outer; };
void *enter(struct call *call, size_t index, uint64_t *slots);
uint64_t leave(struct call *call);

#endif
