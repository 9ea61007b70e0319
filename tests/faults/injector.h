// Makes a driver's calls fail on demand, and counts what it has handed out. injector.rs is the other side.
#pragma once

#include <cstddef>

#define EXPORT extern "C" __attribute__((visibility("default")))

enum Fault { NO_FAULT, EXHAUSTED, BROKEN, KILLED };

// What this call of a function is to do. Once one has failed, its later calls fail too until the fault is lifted.
// Only that one call is KILLED.
Fault fault_in(const char *function);

// Whether work is to be seen as done only when it is waited for. A simulator may then also skip its kernels.
bool is_lazy();

// Whether a software adapter is to pass for a GPU.
bool is_disguised();

// Whether a Vulkan driver is to say that it can keep subnormals.
bool claims_subnormals();

// Whether this many more bytes stay within the memory that the test allows.
bool has_room(size_t bytes);

void note_made(const void *object, size_t bytes);
void note_kernel(const void *object);
void note_freed(const void *object);
