/* Records and submits from several threads, with a secondary, a timeline semaphore and a host event.
 * Usage: threads [THREADS [SUBMITS]]. Thread t fills 4 * (t + 1) bytes with the number of each submit. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

#define INFO(Type, TYPE, ...) (&(Vk##Type){ .sType = VK_STRUCTURE_TYPE_##TYPE, __VA_ARGS__ })

static VkDevice device;
static VkQueue queue;
static VkBuffer buffer;
static VkSemaphore timeline;
static uint64_t signalled;
static int submits = 3;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;

static VkCommandBuffer begun(VkCommandPool pool, VkCommandBufferLevel level)
{
    VkCommandBuffer commands;
    vkAllocateCommandBuffers(device, INFO(CommandBufferAllocateInfo, COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = pool,
                                          .level = level, .commandBufferCount = 1), &commands);
    vkBeginCommandBuffer(commands, INFO(CommandBufferBeginInfo, COMMAND_BUFFER_BEGIN_INFO,
                                        .pInheritanceInfo = INFO(CommandBufferInheritanceInfo, COMMAND_BUFFER_INHERITANCE_INFO)));
    return commands;
}

static void *work(void *number)
{
    VkCommandPool pool;
    vkCreateCommandPool(device, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO), NULL, &pool);
    for (int i = 0; i < submits; i++) {
        VkCommandBuffer secondary = begun(pool, VK_COMMAND_BUFFER_LEVEL_SECONDARY), primary = begun(pool, 0);
        vkCmdFillBuffer(secondary, buffer, 256 * (size_t)number, 4 * ((size_t)number + 1), i);
        vkEndCommandBuffer(secondary);
        vkCmdExecuteCommands(primary, 1, &secondary);
        vkEndCommandBuffer(primary);
        pthread_mutex_lock(&queue_lock);
        uint64_t value = ++signalled;
        vkQueueSubmit(queue, 1, INFO(SubmitInfo, SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &primary,
                                     .signalSemaphoreCount = 1, .pSignalSemaphores = &timeline,
                                     .pNext = INFO(TimelineSemaphoreSubmitInfo, TIMELINE_SEMAPHORE_SUBMIT_INFO,
                                                   .signalSemaphoreValueCount = 1, .pSignalSemaphoreValues = &value)), NULL);
        vkQueueWaitIdle(queue);
        pthread_mutex_unlock(&queue_lock);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    size_t count = argc > 1 ? (size_t)atoi(argv[1]) : 4;
    submits = argc > 2 ? atoi(argv[2]) : submits;
    VkInstance instance;
    VkPhysicalDevice physical;
    uint32_t one = 1;
    VkApplicationInfo *application = INFO(ApplicationInfo, APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_3);
    if (vkCreateInstance(INFO(InstanceCreateInfo, INSTANCE_CREATE_INFO, .pApplicationInfo = application), NULL, &instance))
        return 1;
    vkEnumeratePhysicalDevices(instance, &one, &physical);
    vkCreateDevice(physical, INFO(DeviceCreateInfo, DEVICE_CREATE_INFO, .queueCreateInfoCount = 1,
                                  .pNext = INFO(PhysicalDeviceVulkan12Features, PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
                                                .timelineSemaphore = 1, .bufferDeviceAddress = 1),
                                  .pQueueCreateInfos = INFO(DeviceQueueCreateInfo, DEVICE_QUEUE_CREATE_INFO, .queueCount = 1,
                                                            .pQueuePriorities = &(float){1})), NULL, &device);
    vkGetDeviceQueue(device, 0, 0, &queue);

    VkDeviceMemory memory;
    VkEvent event;
    vkCreateBuffer(device, INFO(BufferCreateInfo, BUFFER_CREATE_INFO, .size = 1 << 16,
                                .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT), NULL, &buffer);
    vkAllocateMemory(device, INFO(MemoryAllocateInfo, MEMORY_ALLOCATE_INFO, .allocationSize = 1 << 17,
                                  .pNext = INFO(MemoryAllocateFlagsInfo, MEMORY_ALLOCATE_FLAGS_INFO,
                                                .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT)), NULL, &memory);
    vkBindBufferMemory(device, buffer, memory, 4096);
    printf("%llu\n", (unsigned long long)vkGetBufferDeviceAddress(device, INFO(BufferDeviceAddressInfo, BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer)));
    vkCreateSemaphore(device, INFO(SemaphoreCreateInfo, SEMAPHORE_CREATE_INFO,
                                   .pNext = INFO(SemaphoreTypeCreateInfo, SEMAPHORE_TYPE_CREATE_INFO,
                                                 .semaphoreType = VK_SEMAPHORE_TYPE_TIMELINE)), NULL, &timeline);
    vkCreateEvent(device, INFO(EventCreateInfo, EVENT_CREATE_INFO), NULL, &event);
    vkSetEvent(device, event);

    pthread_t threads[64];
    for (size_t i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, (void *)i);
    for (size_t i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
