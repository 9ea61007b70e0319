// Runs a kernel's threads as fibers, and checks every access that they make.
//
// Kernels are compiled with the address sanitizer's call-outs, which land here. A few workgroups are
// resident at once. Launches take the three orders in turn, unless HIP_DOUBLE_ORDER names one.

#undef _FORTIFY_SOURCE // It refuses jumps between stacks.

#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <sys/mman.h>
#include <ucontext.h>

#include "double.h"

EXPORT unsigned char (*double_shared_memory)[];
unsigned char (*double_shared_memory)[];

namespace {

constexpr unsigned RESIDENT = 3, MAX_THREADS = 1024, MAX_SHARED = 160 << 10;
constexpr size_t STACK = 64 << 10, STACKS = RESIDENT * MAX_THREADS * STACK;
// Atomic loads in a row that mean nothing will ever change.
constexpr uint64_t LIVELOCK = 20'000'000;

// In lockstep, a wave stores only when none of its lanes can load: a lane that spins starves its neighbours.
enum class Order { Forwards, Backwards, Lockstep };
enum class State { Ready, Loading, Storing, AtWave, AtBarrier, Done };

struct Group;

struct Thread {
    jmp_buf resume;
    bool has_stack;
    State state;
    unsigned index;
    Group *group;
    bool vote;
    int value;
    uint64_t ballot;
    LaneOperands operands;
};

struct Users {
    int16_t writer, reader;
};

// Who has touched a byte of shared memory since the last barrier. Atomic accesses race only with plain ones.
struct Touch {
    uint32_t epoch;
    Users plain, atomic;
};
constexpr int16_t NOBODY = -1, SEVERAL = -2;

struct Group {
    // The space around it turns a small overrun into a report.
    alignas(16) unsigned char below[MAX_SHARED], shared[2 * MAX_SHARED];
    Touch touches[MAX_SHARED];
    Thread threads[MAX_THREADS];
    uint32_t epoch;
    uint64_t index;
    unsigned live, at_barrier, at_wave[MAX_THREADS / 32];
};

Group groups[RESIDENT];
char *stacks;
jmp_buf scheduler;
const Launch *launch;
Thread *current;
unsigned wave;
uint64_t idle_loads;
std::string fault;

void yield(State state) {
    current->state = state;
    if (!_setjmp(current->resume)) _longjmp(scheduler, 1);
}

[[noreturn]] void fail(const std::string &what) {
    fault = what + " in thread " + std::to_string(current->index) + " of workgroup " +
            std::to_string(current->group->index);
    _longjmp(scheduler, 1);
}

void fiber() {
    for (;;) {
        launch->entry(launch->parameters.data());
        current->group->live--;
        yield(State::Done);
    }
}

void resume(Thread &thread) {
    current = &thread;
    double_shared_memory = reinterpret_cast<unsigned char (*)[]>(thread.group->shared);
    if (_setjmp(scheduler)) return;
    if (thread.has_stack) _longjmp(thread.resume, 1);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stacks + ((thread.group - groups) * MAX_THREADS + thread.index) * STACK, 0, STACK};
    makecontext(&context, fiber, 0);
    thread.has_stack = true;
    setcontext(&context);
}

void start(Group &group, uint64_t index) {
    group.index = index, group.live = launch->threads, group.at_barrier = 0, group.epoch++;
    memset(group.at_wave, 0, sizeof group.at_wave);
    memset(group.shared, 0xff, launch->shared_bytes);
    for (unsigned i = 0; i < launch->threads; i++) {
        group.threads[i].state = State::Ready, group.threads[i].index = i, group.threads[i].group = &group;
    }
}

// Gives each thread that can run one turn, and says whether any could.
bool sweep(Group &group, Order order) {
    bool ran = false;
    for (unsigned turn = 0; turn < launch->threads && fault.empty(); turn += wave) {
        Thread *lanes = group.threads + (order == Order::Backwards ? launch->threads - wave - turn : turn);
        State latest = State::Storing;
        for (unsigned i = 0; i < wave && order == Order::Lockstep; i++) latest = std::min(latest, lanes[i].state);
        for (unsigned i = 0; i < wave && fault.empty(); i++) {
            Thread &thread = lanes[order == Order::Backwards ? wave - 1 - i : i];
            if (thread.state <= latest) resume(thread), ran = true;
        }
    }
    return ran;
}

Order next_order() {
    static unsigned launches;
    const std::string pinned = getenv("HIP_DOUBLE_ORDER") ? getenv("HIP_DOUBLE_ORDER") : "";
    if (pinned.empty()) return Order(launches++ % 3);
    return pinned == "forwards" ? Order::Forwards : pinned == "backwards" ? Order::Backwards : Order::Lockstep;
}

// The last lane of a wave to arrive does the work for all.
template <class Work> void with_wave(Work work) {
    unsigned &arrived = current->group->at_wave[current->index / wave];
    if (++arrived < wave) return yield(State::AtWave);
    arrived = 0;
    Thread *lanes = current->group->threads + current->index / wave * wave;
    work(lanes);
    for (unsigned i = 0; i < wave; i++) lanes[i].state = State::Ready;
    yield(State::Ready);
}

void touch_shared(size_t offset, size_t bytes, bool writes, bool is_atomic) {
    Group &group = *current->group;
    const int16_t self = current->index;
    const auto is_other = [=](int16_t who) { return who != NOBODY && who != self; };
    const auto clashes = [=](Users users) { return is_other(users.writer) || (writes && is_other(users.reader)); };
    // Every access is to whole, aligned elements, so the first byte of each word stands for the word.
    for (size_t i = offset; i < offset + bytes; i += bytes < 4 ? 1 : 4) {
        Touch &touch = group.touches[i];
        if (touch.epoch != group.epoch) touch = {group.epoch, {NOBODY, NOBODY}, {NOBODY, NOBODY}};
        if (clashes(touch.plain) || (!is_atomic && clashes(touch.atomic)))
            fail("a race, with no barrier between two uses of shared byte " + std::to_string(i) + ",");
        Users &users = is_atomic ? touch.atomic : touch.plain;
        int16_t &who = writes ? users.writer : users.reader;
        who = is_other(who) ? SEVERAL : self;
    }
}

inline void access(const void *address, size_t bytes, bool writes, bool is_atomic = false) {
    const char *at = static_cast<const char *>(address),
               *shared = reinterpret_cast<const char *>(current->group->shared);
    if (size_t(at - stacks) < STACKS || at == reinterpret_cast<const char *>(&double_shared_memory)) return;
    if (size_t(at - shared + MAX_SHARED) < 3 * MAX_SHARED) {
        if (at < shared || at + bytes > shared + launch->shared_bytes) fail("an access out of bounds of shared memory");
        touch_shared(at - shared, bytes, writes, is_atomic);
    } else if (!is_allocated(launch->device, address, bytes)) {
        fail(std::string(writes ? "a write" : "a read") + " out of bounds");
    }
    if (bytes <= 16 && (bytes & (bytes - 1)) == 0 && uintptr_t(address) % bytes) fail("a misaligned access");
}

} // namespace

std::string execute(const Launch &given) {
    if (!stacks)
        stacks = static_cast<char *>(
            mmap(nullptr, STACKS, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    launch = &given, wave = CARDS[given.device].wave, idle_loads = 0, fault.clear();
    if (given.threads % wave || given.threads > MAX_THREADS || given.shared_bytes > CARDS[given.device].shared_bytes)
        return "a workgroup of an impossible size";
    const Order order = next_order();
    const uint64_t count = uint64_t(given.across) * given.down;
    uint64_t started = 0;
    for (bool busy = true; busy && fault.empty();) {
        busy = false;
        for (Group &group : groups) {
            if (group.live == 0 && started < count)
                start(group, order == Order::Backwards ? count - ++started : started++);
            if (group.live == 0 || !fault.empty()) continue;
            busy = true;
            if (!sweep(group, order))
                fault =
                    "a deadlock: the threads of workgroup " + std::to_string(group.index) + " wait at different places";
        }
    }
    // Fibers that stopped half way start afresh.
    for (Group &group : groups) {
        for (unsigned i = 0; i < MAX_THREADS && !fault.empty(); i++) group.threads[i].has_stack = false;
        group.live = 0;
    }
    return fault;
}

EXPORT unsigned double_index(int which) {
    const uint64_t group = current->group->index;
    return which == 0 ? current->index : which == 1 ? group % launch->across : group / launch->across;
}

EXPORT void double_barrier() {
    Group &group = *current->group;
    if (++group.at_barrier < launch->threads) return yield(State::AtBarrier);
    group.at_barrier = 0, group.epoch++;
    for (unsigned i = 0; i < launch->threads; i++) group.threads[i].state = State::Ready;
    yield(State::Ready);
}

EXPORT unsigned long long double_ballot(bool vote, int width) {
    if (unsigned(width) != wave) fail("a ballot for another wave width");
    current->vote = vote;
    with_wave([](Thread *lanes) {
        uint64_t ballot = 0;
        for (unsigned i = 0; i < wave; i++) ballot |= uint64_t(lanes[i].vote) << i;
        for (unsigned i = 0; i < wave; i++) lanes[i].ballot = ballot;
    });
    return current->ballot;
}

EXPORT int double_first_lane(int value) {
    current->value = value;
    with_wave([=](Thread *lanes) {
        for (unsigned i = 0; i < wave; i++) {
            if (lanes[i].value != value) fail("a value taken for uniform that differs between lanes,");
        }
    });
    return value;
}

// A raw buffer: the address is the base plus both unsigned offsets. Past the count of records, a card returns zeros or
// not, depending on its generation and on which offset got there, so no kernel may rely on either.
EXPORT void double_buffer_load(DoubleBuffer buffer, unsigned own, unsigned common, void *to, unsigned bytes) {
    if (buffer.stride || buffer.format != (wave == 64 ? 0x00020000 : 0x31004000)) fail("a buffer of another format");
    if (uint64_t(own) + common + bytes > buffer.records) fail("a load past the end of its buffer");
    const char *const from = static_cast<const char *>(buffer.base) + own + common;
    access(from, bytes, false);
    memcpy(to, from, bytes);
}

EXPORT void double_atomic(const void *address, unsigned bytes, bool writes) {
    access(address, bytes, writes, true);
    yield(writes ? State::Storing : State::Loading);
    idle_loads = writes ? 0 : idle_loads + 1;
    if (idle_loads > LIVELOCK) fail("a deadlock: polling for a value that nobody can store,");
}

EXPORT void double_multiply(DoubleInstruction instruction, const void *a, const void *b, void *sums) {
    current->operands = {a, b, sums, {instruction.scales[0], instruction.scales[1]}};
    with_wave([=](Thread *lanes) {
        std::vector<LaneOperands> operands;
        for (unsigned i = 0; i < wave; i++) operands.push_back(lanes[i].operands);
        if (const std::string wrong = multiply(instruction, operands); !wrong.empty()) fail(wrong);
    });
}

#define CALL_OUTS(bytes)                                                                                               \
    EXPORT void __asan_load##bytes##_noabort(const void *address) { access(address, bytes, false); }                   \
    EXPORT void __asan_store##bytes##_noabort(const void *address) { access(address, bytes, true); }
CALL_OUTS(1)
CALL_OUTS(2)
CALL_OUTS(4) CALL_OUTS(8) CALL_OUTS(16) EXPORT void __asan_loadN_noabort(const void *address, size_t bytes) {
    access(address, bytes, false);
}
EXPORT void __asan_storeN_noabort(const void *address, size_t bytes) { access(address, bytes, true); }
EXPORT void __asan_handle_no_return() {}
