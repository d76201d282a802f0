/* The Vulkan layer's place in the loader's chain, and the records of calls other than commands. It only reads. */
#include "native.h"

enum { LOADER_INSTANCE_CREATE_INFO = 47, LOADER_DEVICE_CREATE_INFO = 48, LAYER_LINK_INFO = 0 };
enum { INITIALIZATION_FAILED = -3, QUERY_RESULT_64 = 1, QUERY_RESULT_WAIT = 2, QUERY_RESULT_WITH_AVAILABILITY = 4 };

typedef void *(*get_address)(void *handle, const char *name);
struct link { struct link *next; get_address instance_address, device_address; };
struct loader_info { uint32_t type; struct loader_info *next; uint32_t function; struct link *link; };
/* The functions of the next layer for one instance or device. `key` is the loader's table, which its children share. */
struct dispatch { struct dispatch *earlier, *instance; void *key, *handle; get_address address; void *next[]; };

static struct dispatch *dispatches; /* The newest first. None is ever taken out, so reading needs no lock. */

static struct dispatch *dispatch_of(const void *handle)
{
    struct dispatch *dispatch = __atomic_load_n(&dispatches, __ATOMIC_ACQUIRE);
    while (dispatch && dispatch->key != *(void *const *)handle)
        dispatch = dispatch->earlier;
    return dispatch;
}

static void add_dispatch(void *handle, get_address address, struct dispatch *instance)
{
    size_t size = sizeof(struct dispatch) + command_count * sizeof(void *);
    struct dispatch *dispatch = memset(grown(NULL, size), 0, size);
    *dispatch = (struct dispatch){ __atomic_load_n(&dispatches, __ATOMIC_RELAXED), instance, *(void **)handle, handle, address };
    while (!__atomic_compare_exchange_n(&dispatches, &dispatch->earlier, dispatch, true, __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {}
}

static int compare_name(const void *name, const void *command)
{
    return strcmp(name, ((const struct command *)command)->name);
}

static const struct command *command_named(const char *name)
{
    return bsearch(name, commands, command_count, sizeof *commands, compare_name);
}

static void write_call(const struct command *command, const uint64_t *slots, bool has_outputs, struct text *mapped)
{
    struct text text = {0};
    begin_record(&text, "call");
    put_format(&text, ",\"name\":\"%s\",\"thread\":%ld,\"args\":", command->name, (long)gettid());
    put_arguments(&text, command, slots, 0, has_outputs);
    if (mapped && mapped->size) {
        put(&text, ",\"mapped\":[");
        put_bytes(&text, mapped->data, mapped->size);
        put(&text, "]");
    }
    put(&text, "}\n");
    append_and_free(&text);
}

/* The drm-shim runs nothing, so a query would never be ready. There each is ready at once, with a result of 0. */
static int32_t results_on_shim(void *device, uint64_t pool, uint32_t first, uint32_t count, size_t bytes, char *data,
                               uint64_t stride, uint32_t flags)
{
    static const char name[] = "vkGetQueryPoolResults";
    typeof(results_on_shim) *next = dispatch_of(device)->address(device, name);
    size_t width = flags & QUERY_RESULT_64 ? 8 : 4;
    if (!(flags & QUERY_RESULT_WITH_AVAILABILITY)) {
        for (uint32_t i = 0; i < count && i * stride + width <= bytes; i++)
            memset(data + i * stride, 0, count == 1 ? bytes : i + 1 < count ? stride : width);
        return 0;
    }
    /* The driver writes only the word for availability, as 0. That shows where it lies. */
    char *marked = memset(grown(NULL, bytes), 1, bytes);
    next(device, pool, first, count, bytes, marked, stride, flags & (QUERY_RESULT_64 | QUERY_RESULT_WITH_AVAILABILITY));
    for (size_t at = 0, start = 0; at + width <= bytes; at += width) {
        start = stride && at % stride == 0 ? at : start;
        if (!marked[at]) {
            memset(data + start, 0, at + width - start);
            data[at] = 1;
        }
    }
    free(marked);
    return 0;
}

/* A call that frees a handle or hands work to a queue is written first, so that what follows from it comes later. */
void *enter(struct call *call, size_t index, uint64_t *slots)
{
    struct dispatch *dispatch = dispatch_of((void *)(uintptr_t)slots[0]);
    void *next = __atomic_load_n(&dispatch->next[index], __ATOMIC_RELAXED);
    *call = (struct call){ .command = &commands[index], .slots = slots, .outer = mapped_by_call };
    if (call->command->role == LOGGED_BEFORE)
        write_call(call->command, slots, false, NULL);
    if (call->command->role == QUERY_RESULTS && getenv("PM4_TAP_SHIM"))
        return results_on_shim;
    mapped_by_call = call->command->role == PLAIN ? &call->mapped : NULL;
    /* A program may ask the instance for a device's function. */
    return next || !dispatch->instance ? next : __atomic_load_n(&dispatch->instance->next[index], __ATOMIC_RELAXED);
}

uint64_t leave(struct call *call)
{
    const struct command *command = call->command;
    uint64_t result = command->has_result ? call->slots[command->parameters.count - 1] : 0;
    int saved = errno;
    mapped_by_call = call->outer;
    if (command->role == CREATE_TEMPLATE && (int32_t)result == 0)
        remember_template(*(uint64_t *)(uintptr_t)call->slots[3], (void *)(uintptr_t)call->slots[1]);
    if (command->role == COMMAND || command->role == COMMAND_WITH_GANG || command->role == BEGIN || command->role == END)
        record_command(command, call->slots);
    else if (command->role != LOGGED_BEFORE)
        write_call(command, call->slots, true, &call->mapped);
    free(call->mapped.data);
    errno = saved;
    return result;
}

/* Takes this layer's link off the chain that the loader put into a create info. */
static struct link *take_link(void *create_info, uint32_t type)
{
    struct loader_info *info = create_info;
    while (info && !(info->type == type && info->function == LAYER_LINK_INFO))
        info = info->next;
    struct link *link = info ? info->link : NULL;
    if (link)
        info->link = link->next;
    return link;
}

static int32_t create_instance(void *info, void *allocator, void **instance)
{
    struct link *link = take_link(info, LOADER_INSTANCE_CREATE_INFO);
    if (!link)
        return INITIALIZATION_FAILED;
    get_address address = link->instance_address;
    int32_t result = ((typeof(create_instance) *)address(NULL, "vkCreateInstance"))(info, allocator, instance);
    if (result == 0) {
        add_dispatch(*instance, address, NULL);
        /* Later on, the loader would answer with the functions of the first layer, and not with those of the next. */
        for (size_t i = 0; i < command_count; i++)
            if (strstr(commands[i].name, "PhysicalDevice"))
                dispatch_of(*instance)->next[i] = address(*instance, commands[i].name);
    }
    uint64_t slots[] = { (uintptr_t)info, (uintptr_t)allocator, (uintptr_t)instance, (uint32_t)result };
    write_call(command_named("vkCreateInstance"), slots, true, NULL);
    return result;
}

static void *next_function(struct dispatch *dispatch, const char *name)
{
    return __atomic_load_n(&dispatch->next[command_named(name) - commands], __ATOMIC_RELAXED);
}

/* A program need not ask what its GPU is, so the layer does, and writes the answers down as calls. */
static void describe(struct dispatch *instance, void *physical)
{
    enum { FAMILIES = 16, ROOM = 256 };
    static const char *const names[] = { "vkGetPhysicalDeviceProperties", "vkGetPhysicalDeviceMemoryProperties" };
    uint64_t output[ROOM];
    for (size_t i = 0; i < COUNT(names); i++) {
        memset(output, 0, sizeof output);
        ((void (*)(void *, void *))next_function(instance, names[i]))(physical, output);
        write_call(command_named(names[i]), (uint64_t[]){ (uintptr_t)physical, (uintptr_t)output }, true, NULL);
    }
    uint32_t count = FAMILIES;
    const char *name = "vkGetPhysicalDeviceQueueFamilyProperties";
    ((void (*)(void *, uint32_t *, void *))next_function(instance, name))(physical, &count, output);
    write_call(command_named(name), (uint64_t[]){ (uintptr_t)physical, (uintptr_t)&count, (uintptr_t)output }, true, NULL);
}

static int32_t create_device(void *physical, void *info, void *allocator, void **device)
{
    struct link *link = take_link(info, LOADER_DEVICE_CREATE_INFO);
    struct dispatch *instance = dispatch_of(physical);
    if (!link || !instance)
        return INITIALIZATION_FAILED;
    get_address address = link->device_address;
    typeof(create_device) *next = link->instance_address(instance->handle, "vkCreateDevice");
    int32_t result = next(physical, info, allocator, device);
    if (result == 0) {
        add_dispatch(*device, address, instance);
        describe(instance, physical);
    }
    uint64_t slots[] = { (uintptr_t)physical, (uintptr_t)info, (uintptr_t)allocator, (uintptr_t)device, (uint32_t)result };
    write_call(command_named("vkCreateDevice"), slots, true, NULL);
    return result;
}

/* A function that the next layer lacks is missing here too. One that is newer than the tables passes unrecorded. */
static void *wrapped(void *handle, const char *name)
{
    struct dispatch *dispatch = handle ? dispatch_of(handle) : NULL;
    void *next = dispatch ? dispatch->address(handle, name) : NULL;
    const struct command *command = next ? command_named(name) : NULL;
    if (!command || !command->wrapper)
        return next;
    if (!next_function(dispatch, name))
        __atomic_store_n(&dispatch->next[command - commands], next, __ATOMIC_RELAXED);
    return command->wrapper;
}

EXPORT void *pm4_get_device_address(void *device, const char *name)
{
    return strcmp(name, "vkGetDeviceProcAddr") == 0 ? pm4_get_device_address : wrapped(device, name);
}

EXPORT void *pm4_get_instance_address(void *instance, const char *name)
{
    static const struct { const char *name; void *function; } own[] = {
        { "vkGetInstanceProcAddr", pm4_get_instance_address },
        { "vkGetDeviceProcAddr", pm4_get_device_address },
        { "vkCreateInstance", create_instance },
        { "vkCreateDevice", create_device },
    };
    for (size_t i = 0; i < COUNT(own); i++)
        if (strcmp(name, own[i].name) == 0)
            return own[i].function;
    return wrapped(instance, name);
}
