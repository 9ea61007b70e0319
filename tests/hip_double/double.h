// A test double of libamdhip64, hipRTC and comgr, in one library. These are its parts' interfaces.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "device.h"
#include "injector.h"

struct Card {
    const char *target;
    int wave;
    size_t shared_bytes = 64 << 10;
};

// gfx9999 is a target that the double's compiler does not know.
inline constexpr Card CARDS[] = {
    {"gfx942:sramecc+:xnack-", 64}, {"gfx1100", 32}, {"gfx1201", 32},           {"gfx1030", 32},
    {"gfx942:sramecc+:xnack-", 64}, {"gfx9999", 64}, {"gfx950", 64, 160 << 10},
};

struct Launch {
    void (*entry)(const void *parameters);
    std::vector<char> parameters;
    unsigned across, down, threads, shared_bytes;
    int device;
};

// Runs a launch to its end, and returns what went wrong, if anything did.
std::string execute(const Launch &launch);

// Whether the bytes lie within one live allocation of the device.
bool is_allocated(int device, const void *address, size_t bytes);

struct LaneOperands {
    const void *a, *b;
    void *sums;
    int scales[2];
};

// One matrix instruction on the registers of a whole wave. Returns what went wrong, if anything did.
std::string multiply(DoubleInstruction instruction, const std::vector<LaneOperands> &lanes);
