// A Vulkan driver that passes everything on to the one that REAL_VULKAN_DRIVER names, apart from the injected faults.
// Handles and pointers are all one word, so it needs none of Vulkan's headers.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <map>
#include <mutex>

#include "injector.h"

namespace {

typedef void *Word;
typedef int Function(Word, Word, Word, Word, Word, Word);
typedef Word Lookup(Word, const char *);

constexpr int OUT_OF_DEVICE_MEMORY = -2, DEVICE_LOST = -4, UNKNOWN = -13;

struct BufferInfo {
    Word header[3];
    uint64_t size;
};

struct WaitInfo {
    Word header[3];
    const Word *semaphores;
    const uint64_t *values;
};

struct SubmitInfo {
    Word header[5];
    uint32_t command_buffers;
    Word rest[3];
};

struct ModuleInfo {
    Word header[3];
    size_t bytes;
    const uint32_t *code;
};

// Only the first two fields are there in every link of a chain.
struct FloatControls {
    uint32_t type;
    FloatControls *next;
    uint32_t others[5], keeps_subnormals[3];
};

template <class F> F *from_driver(const char *name) {
    static void *const driver = dlopen(getenv("REAL_VULKAN_DRIVER"), RTLD_NOW);
    return reinterpret_cast<F *>(dlsym(driver, name));
}

Lookup *real_lookup;
std::mutex mutex;
// The device that was made last, which stays lost once it is.
Word device;
bool is_lost;
std::map<Word, uint64_t> awaited;

int call(const char *name, Word a, Word b = 0, Word c = 0, Word d = 0, Word e = 0, Word f = 0) {
    return reinterpret_cast<Function *>(real_lookup(device, name))(a, b, c, d, e, f);
}

int failure(const char *name) {
    const Fault fault = fault_in(name);
    // A lost device runs nothing more, so its memory may be freed at once.
    if (fault == BROKEN && !is_lost) call("vkDeviceWaitIdle", device), is_lost = true;
    return is_lost ? DEVICE_LOST : fault ? OUT_OF_DEVICE_MEMORY : 0;
}

#define FALLIBLE(name, afterwards)                                                                                     \
    int name(Word a, Word b, Word c, Word d, Word e, Word f) {                                                         \
        if (const int status = failure(#name)) return status;                                                          \
        const int status = call(#name, a, b, c, d, e, f);                                                              \
        if (status == 0) afterwards;                                                                                   \
        return status;                                                                                                 \
    }

void note_awaited(const WaitInfo *info) {
    const std::lock_guard<std::mutex> lock(mutex);
    awaited[*info->semaphores] = std::max(awaited[*info->semaphores], *info->values);
}

void hold_back(Word semaphore, uint64_t *value) {
    const std::lock_guard<std::mutex> lock(mutex);
    *value = is_lazy() ? awaited[semaphore] : awaited[semaphore] = *value;
}

FALLIBLE(vkAllocateMemory, note_made(*static_cast<Word *>(d), 0))
FALLIBLE(vkCreateBuffer, note_made(*static_cast<Word *>(d), static_cast<BufferInfo *>(b)->size))
FALLIBLE(vkCreateComputePipelines, (note_made(*static_cast<Word *>(f), 0), note_kernel(*static_cast<Word *>(f))))
FALLIBLE(vkQueueSubmit, (void)0)
FALLIBLE(vkWaitSemaphores, note_awaited(static_cast<WaitInfo *>(b)))
FALLIBLE(vkGetSemaphoreCounterValue, hold_back(b, static_cast<uint64_t *>(c)))

int create_buffer(Word a, Word b, Word c, Word d, Word e, Word f) {
    return has_room(static_cast<BufferInfo *>(b)->size) ? vkCreateBuffer(a, b, c, d, e, f) : OUT_OF_DEVICE_MEMORY;
}

// A killed submission still signals its semaphores, as on Metal.
int submit(Word queue, Word count, Word infos, Word fence, Word e, Word f) {
    SubmitInfo info = *static_cast<SubmitInfo *>(infos);
    if (info.command_buffers && fault_in("submission")) info.command_buffers = 0;
    if (info.command_buffers && fault_in("second-half")) info.command_buffers /= 2;
    return vkQueueSubmit(queue, count, &info, fence, e, f);
}

// Nothing more of this command buffer runs, while the others of its submission do.
Word killed;

#define KILLABLE(name)                                                                                                 \
    void name(Word a, Word b, Word c, Word d, Word e, Word f) {                                                        \
        if (fault_in(#name)) killed = a;                                                                               \
        if (a != killed) call(#name, a, b, c, d, e, f);                                                                \
    }

KILLABLE(vkCmdDispatch)
KILLABLE(vkCmdCopyBuffer)
KILLABLE(vkCmdFillBuffer)

int vkEndCommandBuffer(Word commands) {
    if (commands == killed) killed = nullptr;
    return call(__func__, commands);
}

#define FREEING(name)                                                                                                  \
    void name(Word a, Word b, Word c) { note_freed(b), call(#name, a, b, c); }

FREEING(vkFreeMemory)
FREEING(vkDestroyBuffer)
FREEING(vkDestroyPipeline)

// A module's capabilities, of two words each, follow its header.
int vkCreateShaderModule(Word a, ModuleInfo *info, Word c, Word d) {
    constexpr uint32_t CAPABILITY = 2 << 16 | 17, DENORM_PRESERVE = 4464;
    for (const uint32_t *word = info->code + 5; *word == CAPABILITY; word += 2)
        if (word[1] == DENORM_PRESERVE && fault_in("preserving-module") == BROKEN) return UNKNOWN;
    return call(__func__, a, info, c, d);
}

Function *real_create, *real_properties, *real_properties2;

void vkGetPhysicalDeviceProperties(Word adapter, uint32_t *properties) {
    constexpr int TYPE = 4, INTEGRATED_GPU = 1;
    real_properties(adapter, properties, 0, 0, 0, 0);
    if (is_disguised()) properties[TYPE] = INTEGRATED_GPU;
}

void vkGetPhysicalDeviceProperties2(Word adapter, FloatControls *chain) {
    constexpr uint32_t FLOAT_CONTROLS = 1000197000;
    real_properties2(adapter, chain, 0, 0, 0, 0);
    for (; chain; chain = chain->next)
        if (chain->type == FLOAT_CONTROLS && claims_subnormals()) std::fill_n(chain->keeps_subnormals, 3, 1);
}

int vkCreateDevice(Word a, Word b, Word c, Word *made) {
    const int status = real_create(a, b, c, made, 0, 0);
    device = *made, is_lost = false, awaited.clear();
    return status;
}

#define OWN(function)                                                                                                  \
    if (!strcmp(name, #function)) return reinterpret_cast<Word>(function)

Word vkGetDeviceProcAddr(Word handle, const char *name) {
    OWN(vkAllocateMemory);
    if (!strcmp(name, "vkCreateBuffer")) return reinterpret_cast<Word>(create_buffer);
    OWN(vkCreateShaderModule);
    OWN(vkCreateComputePipelines);
    if (!strcmp(name, "vkQueueSubmit")) return reinterpret_cast<Word>(submit);
    OWN(vkCmdDispatch);
    OWN(vkCmdCopyBuffer);
    OWN(vkCmdFillBuffer);
    OWN(vkEndCommandBuffer);
    OWN(vkWaitSemaphores);
    OWN(vkGetSemaphoreCounterValue);
    OWN(vkFreeMemory);
    OWN(vkDestroyBuffer);
    OWN(vkDestroyPipeline);
    return real_lookup(handle, name);
}

} // namespace

EXPORT int vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t *version) {
    return from_driver<int(uint32_t *)>(__func__)(version);
}

EXPORT Word vk_icdGetPhysicalDeviceProcAddr(Word instance, const char *name) {
    return from_driver<Lookup>(__func__)(instance, name);
}

EXPORT Word vk_icdGetInstanceProcAddr(Word instance, const char *name) {
    const Word real = from_driver<Lookup>(__func__)(instance, name);
    if (real && !strcmp(name, "vkGetDeviceProcAddr")) real_lookup = reinterpret_cast<Lookup *>(real);
    if (real && !strcmp(name, "vkCreateDevice")) real_create = reinterpret_cast<Function *>(real);
    if (real && !strcmp(name, "vkGetPhysicalDeviceProperties")) real_properties = reinterpret_cast<Function *>(real);
    if (real && !strcmp(name, "vkGetPhysicalDeviceProperties2")) real_properties2 = reinterpret_cast<Function *>(real);
    if (!real) return real;
    OWN(vkGetPhysicalDeviceProperties2);
    OWN(vkGetPhysicalDeviceProperties);
    OWN(vkGetDeviceProcAddr);
    OWN(vkCreateDevice);
    return real;
}
