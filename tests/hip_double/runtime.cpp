// libamdhip64. A stream runs as late as it may, so that memory reused or freed too early shows.

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <deque>
#include <dlfcn.h>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <unistd.h>
#include <utility>

#include "double.h"

namespace {

enum Status {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_IMAGE = 200,
    NO_BINARY_FOR_GPU = 209,
    INVALID_HANDLE = 400,
    NOT_READY = 600,
    ILLEGAL_ADDRESS = 700
};

constexpr int DEVICES = sizeof CARDS / sizeof *CARDS, HOST = -1;
constexpr size_t MEMORY = size_t(1) << 30;

struct Stream {
    int device;
    std::deque<std::function<std::string()>> pending;
    uint64_t done = 0;
    bool is_broken = false;

    // Runs until `count` commands have.
    Status reach(uint64_t count) {
        for (; done < count; done++, pending.pop_front()) {
            if (is_broken) continue;
            const std::string fault = pending.front()();
            if (!fault.empty()) fprintf(stderr, "HIP double: %s\n", fault.c_str()), is_broken = true;
        }
        return is_broken ? ILLEGAL_ADDRESS : SUCCESS;
    }
    uint64_t end() const { return done + pending.size(); }
};

struct Event {
    Stream *stream = nullptr;
    uint64_t position = 0;
};

struct Module {
    int device;
    void (*entry)(const void *);
    size_t parameter_bytes;
    // ROCm keeps the caller's pointer to the code, whose bytes must stay as they were.
    const char *code;
    const std::string *original;
    std::shared_ptr<bool> loaded = std::make_shared<bool>();
};

using Command = std::function<std::string()>;

// Only chains are supported. An executable graph is a copy, and as in ROCm 6.0 it is gone as soon as it is destroyed.
struct Graph {
    int device;
    std::vector<Command> nodes;
    std::shared_ptr<bool> alive = std::make_shared<bool>();
};

// hipKernelNodeParams.
struct KernelNode {
    unsigned block[3];
    void **extra;
    Module *function;
    unsigned grid[3];
    char **arguments;
    unsigned shared_bytes;
};

struct Allocation {
    size_t bytes;
    int device;
};

std::mutex mutex;
std::map<const char *, Allocation> allocations;
// The allocations that kernels touched last.
std::pair<const char *, Allocation> recent[8];
thread_local int selected = 0;
// As in ROCm 7, it stays until it is asked for.
thread_local Status last_error = SUCCESS;
// A load has just run out of memory, so the next allocation does too.
thread_local bool is_full = false;

#define LOCKED const std::lock_guard<std::mutex> lock(mutex)

// Real drivers hold a caller up when a stream has this many commands.
constexpr size_t DEPTH = 1024;

#define FALLIBLE                                                                                                       \
    if (const Fault fault = fault_in(__func__)) return last_error = fault == EXHAUSTED ? OUT_OF_MEMORY : ILLEGAL_ADDRESS

template <class T> Status made(T **handle, T *object) { return note_made(*handle = object, 0), SUCCESS; }
template <class T> Status destroyed(T *object) { return note_freed(object), delete object, SUCCESS; }

Status allocate(void **address, size_t bytes, int device) {
    LOCKED;
    if (std::exchange(is_full, false)) return last_error = OUT_OF_MEMORY;
    // The gap keeps an overrun from landing in the next allocation.
    if (bytes > MEMORY || !has_room(bytes) || posix_memalign(address, 256, bytes + 4096))
        return last_error = OUT_OF_MEMORY;
    memset(*address, 0xfe, bytes);
    allocations[static_cast<char *>(*address)] = {bytes, device};
    note_made(*address, bytes);
    return SUCCESS;
}

// Unlike the real one this does not wait, which the documentation does not promise.
Status release(void *address) {
    LOCKED;
    if (!allocations.erase(static_cast<char *>(address))) return INVALID_VALUE;
    for (auto &entry : recent) entry = {};
    note_freed(address), free(address);
    return SUCCESS;
}

Status enqueue(Stream *stream, std::function<std::string()> command) {
    if (!stream || stream->device != selected) return INVALID_HANDLE;
    stream->pending.push_back(std::move(command));
    if (stream->pending.size() > DEPTH) stream->reach(stream->done + 1);
    return SUCCESS;
}

// A copy with memory that is not pinned happens at once, as in HIP.
Status copy(void *to, const void *from, size_t bytes, const void *on_device, const void *on_host, Stream *stream) {
    LOCKED;
    const bool is_pinned = is_allocated(HOST, on_host, bytes);
    const Status status = enqueue(stream, [=] {
        if (!is_allocated(stream->device, on_device, bytes) || (is_pinned && !is_allocated(HOST, on_host, bytes)))
            return "a copy out of bounds";
        memcpy(to, from, bytes);
        return "";
    });
    return status || is_pinned ? status : stream->reach(stream->end());
}

// Checks a launch, and copies its arguments into a command.
Status command_for(const KernelNode &node, Command &command) {
    const auto &[block, extra, function, grid, arguments, shared_bytes] = node;
    if (!grid[0] || !grid[1] || grid[1] > 65535 || uint64_t(grid[0]) * block[0] >> 32 ||
        grid[2] * block[1] * block[2] != 1 || extra)
        return INVALID_VALUE;
    if (function->device != selected) return INVALID_HANDLE;
    const Launch launch = {
        function->entry, {*arguments, *arguments + function->parameter_bytes}, grid[0], grid[1], block[0], shared_bytes,
        selected};
    command = [launch, loaded = std::weak_ptr<bool>(function->loaded)] {
        return loaded.expired() ? "a module was unloaded before its launch ran" : is_lazy() ? "" : execute(launch);
    };
    return SUCCESS;
}

bool graphs_are(const char *flaw) {
    const char *planted = getenv("HIP_DOUBLE_GRAPHS");
    return planted && !strcmp(planted, flaw);
}

// A copy of this library under ROCm 7's name is that release.
bool is_seven() {
    Dl_info self;
    return dladdr(&mutex, &self) && strstr(self.dli_fname, ".so.7");
}

} // namespace

bool is_allocated(int device, const void *address, size_t bytes) {
    const char *at = static_cast<const char *>(address);
    const auto holds = [&](const auto &entry) {
        return entry.second.device == device && at >= entry.first && at + bytes <= entry.first + entry.second.bytes;
    };
    for (const auto &entry : recent) {
        if (holds(entry)) return true;
    }
    auto after = allocations.upper_bound(at);
    if (after == allocations.begin() || !holds(*--after)) return false;
    static unsigned next;
    recent[next++ % 8] = *after;
    return true;
}

// For hipblaslt.cpp. Its commands, which alone call the second, run with the lock held.
EXPORT Status double_enqueue(Stream *stream, const std::function<std::string()> &command) {
    LOCKED;
    return enqueue(stream, command);
}
EXPORT bool double_holds(Stream *stream, const void *address, size_t bytes) {
    return is_allocated(stream->device, address, bytes);
}

EXPORT Status hipInit(unsigned) { return is_seven() && getenv("HIP_DOUBLE_SEVEN_FINDS_NO_CARD") ? NO_DEVICE : SUCCESS; }
EXPORT Status hipRuntimeGetVersion(int *version) { return *version = is_seven() ? 70'100'000 : 60'300'000, SUCCESS; }
EXPORT Status hipPeekAtLastError() { return last_error; }
EXPORT Status hipGetLastError() { return std::exchange(last_error, SUCCESS); }
EXPORT Status hipGetDeviceCount(int *count) { return *count = DEVICES, SUCCESS; }
EXPORT Status hipGetDevice(int *device) { return *device = selected, SUCCESS; }
EXPORT Status hipSetDevice(int device) {
    return device < 0 || device >= DEVICES ? last_error = INVALID_DEVICE : (selected = device, SUCCESS);
}
EXPORT Status hipDeviceTotalMem(size_t *bytes, int) { return *bytes = MEMORY, SUCCESS; }
EXPORT Status hipDeviceGetName(char *name, int len, int device) {
    return snprintf(name, len, "Host double of %s", CARDS[device].target), SUCCESS;
}

// The offsets are those of sharedMemPerBlock, warpSize, multiProcessorCount and gcnArchName in AMD's header.
EXPORT Status hipGetDevicePropertiesR0600(char *properties, int device) {
    const auto put = [=](size_t offset, auto value) { memcpy(properties + offset, &value, sizeof value); };
    memset(properties, 0, 1472);
    put(296, CARDS[device].shared_bytes), put(308, CARDS[device].wave), put(388, 4);
    strcpy(properties + 1160, CARDS[device].target);
    return SUCCESS;
}

EXPORT Status hipMalloc(void **address, size_t bytes) {
    FALLIBLE;
    return allocate(address, bytes, selected);
}
EXPORT Status hipHostMalloc(void **address, size_t bytes, unsigned) {
    FALLIBLE;
    return allocate(address, bytes, HOST);
}
EXPORT Status hipFree(void *address) { return release(address); }
EXPORT Status hipHostFree(void *address) { return release(address); }
EXPORT Status hipMemcpyHtoDAsync(void *to, void *from, size_t bytes, Stream *stream) {
    FALLIBLE;
    return copy(to, from, bytes, to, from, stream);
}
EXPORT Status hipMemcpyDtoHAsync(void *to, void *from, size_t bytes, Stream *stream) {
    FALLIBLE;
    return copy(to, from, bytes, from, to, stream);
}

EXPORT Status hipMemsetD8Async(void *to, unsigned char value, size_t bytes, Stream *stream) {
    FALLIBLE;
    LOCKED;
    return enqueue(stream, [=] {
        return is_allocated(stream->device, to, bytes) ? (memset(to, value, bytes), "") : "a fill out of bounds";
    });
}

EXPORT Status hipStreamCreateWithFlags(Stream **stream, unsigned) {
    FALLIBLE;
    return made(stream, new Stream{selected, {}});
}
EXPORT Status hipStreamDestroy(Stream *stream) { return destroyed(stream); }

EXPORT Status hipStreamSynchronize(Stream *stream) {
    LOCKED;
    // Nothing here uses the default stream.
    return stream ? stream->reach(stream->end()) : SUCCESS;
}

EXPORT Status hipEventCreateWithFlags(Event **event, unsigned) {
    FALLIBLE;
    return made(event, new Event);
}
EXPORT Status hipEventDestroy(Event *event) { return destroyed(event); }

EXPORT Status hipEventRecord(Event *event, Stream *stream) {
    FALLIBLE;
    LOCKED;
    return *event = {stream, stream->end()}, stream->device == selected ? SUCCESS : INVALID_HANDLE;
}

EXPORT Status hipEventSynchronize(Event *event) {
    FALLIBLE;
    LOCKED;
    return event->stream->reach(event->position);
}

// Each question moves the stream on by one command, so that polling ends.
EXPORT Status hipEventQuery(Event *event) {
    LOCKED;
    Stream &stream = *event->stream;
    return stream.done < event->position ? (stream.reach(stream.done + 1), NOT_READY) : stream.reach(0);
}

// An image is a length and a shared object, made by compiler.cpp.
EXPORT Status hipModuleLoadData(Module **module, const char *image) {
    // ROCm has one error for code that it refuses and for code that it has no room for.
    if (const Fault fault = fault_in(__func__)) return is_full = fault == EXHAUSTED, last_error = NO_BINARY_FOR_GPU;
    uint64_t bytes;
    memcpy(&bytes, image, sizeof bytes);
    LOCKED;
    // Libraries stay loaded, so each is loaded once.
    static std::map<std::string, void *> loaded;
    auto &[original, library] = *loaded.try_emplace({image + sizeof bytes, bytes}).first;
    if (!library) {
        // The loader takes a path that it has seen before for the same library.
        std::string path = P_tmpdir "/hip-double-" + std::to_string(loaded.size()) + "-XXXXXX";
        const int file = mkstemp(path.data());
        if (write(file, image + sizeof bytes, bytes) == ssize_t(bytes)) library = dlopen(path.c_str(), RTLD_NOW);
        close(file), unlink(path.c_str());
    }
    if (!library) return fprintf(stderr, "HIP double: %s\n", dlerror()), INVALID_IMAGE;
    if (strcmp(static_cast<const char *>(dlsym(library, "double_target")), CARDS[selected].target))
        return INVALID_IMAGE;
    const auto entry = reinterpret_cast<void (*)(const void *)>(dlsym(library, "double_entry"));
    const size_t parameter_bytes = *static_cast<const size_t *>(dlsym(library, "double_parameter_bytes"));
    made(module, new Module{selected, entry, parameter_bytes, image + sizeof bytes, &original});
    return note_kernel(*module), SUCCESS;
}

EXPORT Status hipModuleGetFunction(Module **function, Module *module, const char *name) {
    FALLIBLE;
    return *function = module, strcmp(name, "run") ? INVALID_VALUE : SUCCESS;
}
EXPORT Status hipModuleUnload(Module *module) {
    if (memcmp(module->code, module->original->data(), module->original->size()))
        fprintf(stderr, "HIP double: a module's code was freed before the module\n"), abort();
    return destroyed(module);
}

EXPORT Status hipModuleLaunchKernel(Module *function, unsigned across, unsigned down, unsigned deep, unsigned threads,
                                    unsigned y, unsigned z, unsigned shared_bytes, Stream *stream, char **arguments,
                                    void **extra) {
    FALLIBLE;
    LOCKED;
    Command command;
    const Status status =
        command_for({{threads, y, z}, extra, function, {across, down, deep}, arguments, shared_bytes}, command);
    return status ? status : enqueue(stream, command);
}

EXPORT Status hipGraphCreate(Graph **graph, unsigned) {
    FALLIBLE;
    return made(graph, new Graph{selected, {}});
}
EXPORT Status hipGraphDestroy(Graph *graph) { return destroyed(graph); }
EXPORT Status hipGraphExecDestroy(Graph *executable) {
    LOCKED;
    return destroyed(executable);
}

// A node's handle is its number, from 1.
EXPORT Status hipGraphAddKernelNode(size_t *handle, Graph *graph, const size_t *follows, size_t count,
                                    const KernelNode *node) {
    FALLIBLE;
    const size_t last = graph->nodes.size();
    if (count != (last > 0) || (count && *follows != last)) return INVALID_VALUE;
    Command command;
    if (const Status status = command_for(*node, command)) return status;
    return graph->nodes.push_back(command), *handle = last + 1, SUCCESS;
}

EXPORT Status hipGraphInstantiateWithFlags(Graph **executable, Graph *graph, unsigned long long) {
    FALLIBLE;
    std::vector<Command> nodes = graph->nodes;
    if (graphs_are("reversed")) std::reverse(nodes.begin(), nodes.end());
    if (graphs_are("empty")) nodes.clear();
    return made(executable, new Graph{graph->device, nodes});
}

EXPORT Status hipGraphLaunch(Graph *executable, Stream *stream) {
    FALLIBLE;
    LOCKED;
    if (executable->device != selected || graphs_are("unlaunchable")) return INVALID_VALUE;
    for (const Command &node : executable->nodes) {
        const Status status = enqueue(stream, [node, alive = std::weak_ptr<bool>(executable->alive)] {
            return alive.expired() ? "a graph was destroyed before its launch ran" : node();
        });
        if (status) return status;
    }
    return SUCCESS;
}
