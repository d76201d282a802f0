/* A call's arguments as JSON, by the tables that come from vk.xml. Enums and flags are numbers, and bytes are hex. */
#include "native.h"

#include <math.h>
#include <stdio.h>

enum { DEEPEST = 40, MOST_DOUBTFUL_ITEMS = 1 << 20, LONGEST_TEXT = 1 << 16 };
enum { SAMPLER, STORAGE_IMAGE = 3, STORAGE_TEXEL_BUFFER = 5, STORAGE_BUFFER_DYNAMIC = 9, INPUT_ATTACHMENT };
#define INLINE_UNIFORM_BLOCK UINT32_C(1000138000)

/* Vulkan ignores some pointers in some cases, and a program may then leave anything there. Behind such a pointer all
 * memory is `doubtful`, and is read through a copy that cannot fault. */
struct walk { struct text *text; bool is_doubtful, has_outputs; int depth; uint64_t template; };

struct template_entry { uint32_t binding, element, count, type; size_t offset, stride; };
struct template_info { uint32_t type; const void *next; uint32_t flags, count; const struct template_entry *entries; };
struct template { uint32_t count; struct template_entry entries[]; };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table templates;

static void put_struct(struct walk walk, const struct layout *layout, const char *data, uint64_t selection);

static uint64_t load(const void *data, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, data, size);
    return value;
}

/* Handles are addresses, which two processes may share. The process's id in their unused bits sets them apart. */
void put_handle(struct text *text, uint64_t handle)
{
    static __thread uint64_t process;
    static __thread unsigned uses;
    if (uses++ % 1024 == 0) /* A child of fork has another. */
        process = (uint64_t)getpid();
    put_number(text, handle ? handle ^ process << 48 : 0);
}

static void put_float(struct text *text, double value)
{
    char digits[40];
    if (!isfinite(value)) {
        put(text, isnan(value) ? "\"nan\"" : value > 0 ? "\"inf\"" : "\"-inf\"");
        return;
    }
    if (!signbit(value) && value < 1e15 && value == (double)(uint64_t)value) {
        put_number(text, (uint64_t)value);
        return;
    }
    snprintf(digits, sizeof digits, value ? "%.17g" : "%.1f", value);
    for (char *letter = digits; *letter; letter++)
        if (*letter == ',') /* The program may have set a locale. */
            *letter = '.';
    put(text, digits);
}

/* Bytes that are no UTF-8 are replaced later, as the capture is finished. */
static void put_string(struct walk walk, const char *string, size_t most)
{
    put(walk.text, "\"");
    for (size_t i = 0; i < most; i++) {
        unsigned char letter = 0;
        if (!walk.is_doubtful)
            letter = (unsigned char)string[i];
        else if (!safe_copy(&letter, string + i, 1))
            break;
        if (!letter)
            break;
        if (letter < ' ' || letter == '"' || letter == '\\')
            put_format(walk.text, "\\u%04x", letter);
        else
            put_bytes(walk.text, &letter, 1);
    }
    put(walk.text, "\"");
}

static void put_hex(struct text *text, const unsigned char *bytes, size_t size)
{
    put(text, "\"");
    for (size_t i = 0; i < size; i++)
        put_bytes(text, (char[]){ "0123456789abcdef"[bytes[i] >> 4], "0123456789abcdef"[bytes[i] & 15] }, 2);
    put(text, "\"");
}

static uint64_t number_at(struct walk walk, struct place place, const char *data)
{
    if (place.inner < 0)
        return load(data + place.offset, place.size);
    const char *pointer = (const char *)(uintptr_t)load(data + place.offset, sizeof pointer);
    uint64_t value = 0;
    if (pointer && walk.is_doubtful)
        return safe_copy(&value, pointer + place.inner, place.size) ? value : 0;
    return pointer ? load(pointer + place.inner, place.size) : 0;
}

static bool is_among(const uint32_t *cases, uint64_t value)
{
    for (uint32_t i = 1; cases && i <= cases[0]; i++)
        if (cases[i] == value)
            return true;
    return false;
}

static int compare_type(const void *type, const void *layout)
{
    uint32_t first = *(const uint32_t *)type, second = ((const struct layout *)layout)->type;
    return (first > second) - (first < second);
}

/* A link of a type that the tables lack, such as the loader's own, is written with only its type. */
static void put_chain(struct walk walk, const void *pointer)
{
    struct { uint32_t type; const void *next; } link;
    if (!pointer || walk.depth++ > DEEPEST || (walk.is_doubtful && !safe_copy(&link, pointer, sizeof link))) {
        put(walk.text, "null");
        return;
    }
    if (!walk.is_doubtful)
        memcpy(&link, pointer, sizeof link);
    const struct layout *layout = link.type ? bsearch(&link.type, layouts, layout_count, sizeof *layouts, compare_type) : NULL;
    char *copy = layout && walk.is_doubtful ? grown(NULL, layout->size) : NULL;
    if (layout && (!copy || safe_copy(copy, pointer, layout->size))) {
        put_struct(walk, layout, copy ? copy : pointer, 0);
    } else {
        put_format(walk.text, "{\"sType\":%u,\"pNext\":", link.type);
        put_chain(walk, link.next);
        put(walk.text, "}");
    }
    free(copy);
}

static void put_item(struct walk walk, const struct member *member, const char *item, uint64_t selection)
{
    uint64_t value = member->kind == STRUCT ? 0 : load(item, member->size), sign = UINT64_C(1) << (8 * member->size - 1) % 64;
    union { uint64_t bits; float single; double wide; } number = { value };
    if (member->bits)
        value = value >> member->shift & ((UINT64_C(1) << member->bits) - 1);
    if (member->kind == STRUCT) {
        put_struct(walk, &layouts[member->layout], item, selection);
    } else if (member->kind == NEXT) {
        put_chain(walk, (const void *)(uintptr_t)value);
    } else if (member->kind == HANDLE) {
        put_handle(walk.text, value);
    } else if (member->kind == FLOAT) {
        put_float(walk.text, member->size == sizeof(float) ? number.single : number.wide);
    } else if (member->kind == SIGNED && value & sign) {
        put(walk.text, "-");
        put_number(walk.text, 2 * sign - value);
    } else {
        put_number(walk.text, value);
    }
}

static void put_pointee(struct walk walk, const struct member *member, const char *pointer, int pointers, uint64_t count,
                        uint64_t stride, bool is_list);

static void put_items(struct walk walk, const struct member *member, const char *items, int pointers, uint64_t count,
                      uint64_t stride)
{
    if (!pointers && member->kind == CHARACTER) {
        put_string((struct walk){ .text = walk.text }, items, count);
        return;
    }
    if (!pointers && member->kind == BYTE) {
        put_hex(walk.text, (const unsigned char *)items, count);
        return;
    }
    put(walk.text, "[");
    for (uint64_t i = 0; i < count; i++) {
        if (i)
            put(walk.text, ",");
        if (pointers)
            put_pointee(walk, member, (const char *)(uintptr_t)load(items + i * stride, 8), pointers, 1, 0, false);
        else
            put_item(walk, member, items + i * stride, 0);
    }
    put(walk.text, "]");
}

/* What `pointer` leads to through so many levels of pointers: one item, or with `is_list` so many. */
static void put_pointee(struct walk walk, const struct member *member, const char *pointer, int pointers, uint64_t count,
                        uint64_t stride, bool is_list)
{
    size_t size = pointers > 1 ? sizeof pointer : member->size;
    char *copy = NULL;
    stride = stride ? stride : size;
    if (pointer && pointers == 1 && member->kind == CHARACTER) {
        put_string(walk, pointer, LONGEST_TEXT);
        return;
    }
    if (pointer && walk.is_doubtful && count) {
        size_t bytes = count > MOST_DOUBTFUL_ITEMS * (member->kind == BYTE ? 64u : 1u) ? 0 : (count - 1) * stride + size;
        copy = grown(NULL, bytes);
        pointer = bytes && safe_copy(copy, pointer, bytes) ? copy : NULL;
    }
    if (!pointer || walk.depth++ > DEEPEST)
        put(walk.text, "null");
    else if (is_list || pointers > 1)
        put_items(walk, member, pointer, pointers - 1, count, stride);
    else
        put_item(walk, member, pointer, 0);
    free(copy);
}

void remember_template(uint64_t handle, const void *create_info)
{
    const struct template_info *info = create_info;
    size_t bytes = info->count * sizeof *info->entries;
    struct template *template = grown(NULL, sizeof *template + bytes);
    template->count = info->count;
    memcpy(template->entries, info->entries, bytes);
    pthread_mutex_lock(&lock);
    uint64_t *entry = entry_for(&templates, handle);
    free((void *)(uintptr_t)*entry);
    *entry = (uintptr_t)template;
    pthread_mutex_unlock(&lock);
}

/* The data of an update by template, sorted by kind. Anything that is no image, buffer or block is a handle. */
static void put_template_data(struct walk walk, const char *data)
{
    static const char *const keys[] = { "{\"imageInfos\":[", "],\"bufferInfos\":[", "],\"bufferViews\":[", "],\"blocks\":[", "],\"handles\":[" };
    pthread_mutex_lock(&lock);
    const struct template *template = walk.template ? (const void *)(uintptr_t)*entry_for(&templates, walk.template) : NULL;
    pthread_mutex_unlock(&lock);
    for (size_t kind = 0; kind < COUNT(keys); kind++) {
        const char *comma = "";
        put(walk.text, keys[kind]);
        for (uint32_t i = 0; template && data && i < template->count; i++) {
            const struct template_entry *entry = &template->entries[i];
            size_t own = entry->type <= STORAGE_IMAGE || entry->type == INPUT_ATTACHMENT ? 0
                : entry->type <= STORAGE_TEXEL_BUFFER ? 2 : entry->type <= STORAGE_BUFFER_DYNAMIC ? 1
                : entry->type == INLINE_UNIFORM_BLOCK ? 3 : 4;
            for (uint32_t element = 0; own == kind && element < (own == 3 ? 1 : entry->count); element++, comma = ",") {
                const char *item = data + entry->offset + element * entry->stride;
                put(walk.text, comma);
                if (own < 2)
                    put_struct(walk, &layouts[own ? buffer_info_layout : image_info_layout], item, 0);
                else if (own == 3)
                    put_hex(walk.text, (const unsigned char *)item, entry->count);
                else
                    put_handle(walk.text, load(item, 8));
            }
        }
    }
    put(walk.text, "]}");
}

static void put_member(struct walk walk, const struct member *member, const char *data)
{
    const char *at = data + member->offset;
    uint64_t selection = member->selector.size ? number_at(walk, member->selector, data) : 0;
    put(walk.text, member->key);
    if (member->flags & IS_TEMPLATE_DATA) {
        put_template_data(walk, (const char *)(uintptr_t)load(at, 8));
    } else if (member->array) {
        put_items(walk, member, at, member->pointers, member->array, member->pointers ? 8 : member->size);
    } else if (!member->pointers) {
        put_item(walk, member, at, selection);
    } else if (member->flags & IS_BULK || (member->flags & IS_OUTPUT && !walk.has_outputs)
               || (member->selector.size && !is_among(member->cases, selection))) {
        put(walk.text, "null");
    } else {
        bool is_list = member->length.size || member->length_added;
        uint64_t count = member->length.size ? number_at(walk, member->length, data) : 0;
        walk.is_doubtful |= member->flags & MAY_DANGLE;
        put_pointee(walk, member, (const char *)(uintptr_t)load(at, 8), member->pointers,
                    is_list ? (count + member->length_added) / member->length_divisor : 1,
                    member->stride.size ? number_at(walk, member->stride, data) : 0, is_list);
    }
}

static void put_members(struct walk walk, const struct member *first, const struct member *end, const char *data)
{
    put(walk.text, "{");
    for (const struct member *member = first; member < end; member++) {
        if (member > first)
            put(walk.text, ",");
        if (member->kind == HANDLE && strcmp(member->key, "\"descriptorUpdateTemplate\":") == 0)
            walk.template = load(data + member->offset, 8);
        put_member(walk, member, data);
    }
    put(walk.text, "}");
}

/* Of a union it writes the member that is selected. With none, the first stands for all, and is not trusted. */
static void put_struct(struct walk walk, const struct layout *layout, const char *data, uint64_t selection)
{
    const struct member *first = layout->members, *end = first + layout->count;
    if (layout->is_union) {
        const struct member *chosen = first;
        while (chosen < end && !is_among(chosen->cases, selection))
            chosen++;
        walk.is_doubtful |= chosen == end;
        first = chosen < end ? chosen : first;
        end = first + 1;
    }
    put_members(walk, first, end, data);
}

/* Leaves out the arguments before the `first`. Without `has_outputs`, it also leaves out the result. */
void put_arguments(struct text *text, const struct command *command, const uint64_t *slots, size_t first, bool has_outputs)
{
    const struct member *members = command->parameters.members, *end = members + command->parameters.count;
    bool has_failed = command->has_result && end[-1].kind == SIGNED && (int32_t)slots[end - members - 1] < 0;
    struct walk walk = { .text = text, .has_outputs = has_outputs && !has_failed };
    put_members(walk, members + first, end - (command->has_result && !has_outputs), (const char *)slots);
}
