#include "injector.h"

#include <cstdint>
#include <map>
#include <mutex>
#include <set>
#include <string>

namespace {

std::mutex mutex;
std::string target;
long calls_left;
Fault armed = NO_FAULT;
bool lazy, disguised, claiming;
size_t memory = SIZE_MAX, used;
std::map<const void *, size_t> live;
std::set<const void *> kernels;

#define LOCKED const std::lock_guard<std::mutex> lock(mutex)

} // namespace

Fault fault_in(const char *function) {
    LOCKED;
    if (!armed || target != function || calls_left-- > 0) return NO_FAULT;
    return armed == KILLED && calls_left < -1 ? NO_FAULT : armed;
}

bool is_lazy() {
    LOCKED;
    return lazy;
}

bool is_disguised() {
    LOCKED;
    return disguised;
}

bool claims_subnormals() {
    LOCKED;
    return claiming;
}

bool has_room(size_t bytes) {
    LOCKED;
    return used + bytes <= memory;
}

void note_made(const void *object, size_t bytes) {
    LOCKED;
    used += live[object] = bytes;
}

void note_kernel(const void *object) {
    LOCKED;
    kernels.insert(object);
}

void note_freed(const void *object) {
    LOCKED;
    used -= live[object], live.erase(object), kernels.erase(object);
}

EXPORT void injector_arm(const char *function, long after, Fault fault) {
    LOCKED;
    target = function, calls_left = after, armed = fault;
}

// Returns whether any call failed.
EXPORT bool injector_lift() {
    LOCKED;
    armed = NO_FAULT;
    return calls_left < 0;
}

EXPORT void injector_set_lazy(bool value) {
    LOCKED;
    lazy = value;
}

EXPORT void injector_set_disguised(bool value) {
    LOCKED;
    disguised = value;
}

EXPORT void injector_set_claims_subnormals(bool value) {
    LOCKED;
    claiming = value;
}

EXPORT size_t injector_count_kernels() {
    LOCKED;
    return kernels.size();
}

EXPORT void injector_set_memory(size_t bytes) {
    LOCKED;
    memory = bytes;
}

EXPORT void injector_count(size_t *objects, size_t *bytes) {
    LOCKED;
    *objects = live.size(), *bytes = used;
}

// For gauge.rs, which reads the double as it does a real card.
EXPORT int hipMemGetInfo(size_t *free, size_t *total) {
    LOCKED;
    return *total = SIZE_MAX, *free = *total - used, 0;
}
