// A stand-in for libhipblaslt, as plain loops on the double's streams. It is a library of its own, so that it can be
// absent.
//
// HIP_DOUBLE_VENDOR names one flaw for it to have. The constants and structs are those of AMD's hipblaslt.h.

#include <atomic>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <dlfcn.h>
#include <functional>
#include <string>

#define EXPORT extern "C" __attribute__((visibility("default")))

namespace {

enum Status { SUCCESS = 0, INVALID_VALUE = 3, EXECUTION_FAILED = 5, NOT_SUPPORTED = 7 };
enum Type { F32 = 0, F64 = 1, F16 = 2, BF16 = 14, E4M3 = 28, E5M2 = 29, E4M3_FNUZ = 1000, E5M2_FNUZ = 1001 };
constexpr int OP_N = 111, OP_T = 112, COMPUTE_32F = 2, COMPUTE_64F = 7;

struct Layout {
    Type type;
    uint64_t rows, cols;
    int64_t pitch;
    int32_t count = 1;
    int64_t stride = 0;

    size_t size() const { return type == F64 ? 8 : type == F32 ? 4 : type == F16 || type == BF16 ? 2 : 1; }
    size_t at(int entry, uint64_t row, uint64_t col) const { return (entry * stride + row + col * pitch) * size(); }
    size_t bytes() const { return at(count - 1, rows, cols - 1); }
};

struct Operation {
    int compute;
    int32_t of[2] = {OP_N, OP_N};
};

struct Algorithm {
    uint8_t data[16];
    size_t max_workspace_bytes;
};

struct Heuristic {
    Algorithm algorithm;
    size_t workspace;
    Status state;
    float waves;
    int reserved[4];
};

std::atomic<int> launches;

bool has_flaw(const char *name) { return getenv("HIP_DOUBLE_VENDOR") && !strcmp(getenv("HIP_DOUBLE_VENDOR"), name); }

template <class F> F *from_runtime(const char *name) {
    static void *runtime = dlopen((std::string(getenv("ROCM_PATH")) + "/lib/libamdhip64.so.6").c_str(), RTLD_NOW);
    return reinterpret_cast<F *>(dlsym(runtime, name));
}

template <class T> T get(const void *from) {
    T value;
    return memcpy(&value, from, sizeof value), value;
}

template <class T> Status set(T &field, const void *from, size_t bytes) {
    return bytes == sizeof field ? (field = get<T>(from), SUCCESS) : INVALID_VALUE;
}

double load(Type type, const char *from) {
    if (type == F64) return get<double>(from);
    if (type == F32) return get<float>(from);
    if (type == F16) return get<_Float16>(from);
    if (type == BF16) {
        const uint32_t bits = uint32_t(get<uint16_t>(from)) << 16;
        return get<float>(&bits);
    }
    const int code = get<uint8_t>(from), is_fnuz = type >= E4M3_FNUZ,
              digits = type == E4M3 || type == E4M3_FNUZ ? 3 : 2;
    const int exponent = (code & 127) >> digits, fraction = code % (1 << digits), sign = code & 128 ? -1 : 1;
    if (is_fnuz ? code == 128 : (code & 127) == 127) return NAN;
    if (type == E5M2 && exponent == 31) return fraction ? NAN : sign * INFINITY;
    const int bias = (digits == 3 ? 7 : 15) + is_fnuz;
    return sign * ldexp(fraction + (exponent ? 1 << digits : 0), std::max(exponent, 1) - bias - digits);
}

void store(Type type, char *to, double value) {
    const auto put = [=](auto narrowed) { memcpy(to, &narrowed, sizeof narrowed); };
    const float single = value;
    const uint32_t bits = get<uint32_t>(&single);
    if (type == F64) put(value);
    if (type == F32) put(single);
    if (type == F16) put(_Float16(single));
    if (type == BF16) put(uint16_t(std::isnan(single) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16));
}

// The product's depth, or 0 if the real library would refuse these descriptors.
uint64_t depth(const Operation &operation, const Layout &a, const Layout &b, const Layout &c, const Layout &d) {
    const bool turned[] = {operation.of[0] == OP_T, operation.of[1] == OP_T};
    const uint64_t k = turned[0] ? a.rows : a.cols;
    bool is_valid = (turned[0] ? a.cols : a.rows) == d.rows && (turned[1] ? b.rows : b.cols) == d.cols &&
                    (turned[1] ? b.cols : b.rows) == k && c.rows == d.rows && c.cols == d.cols && c.type == d.type &&
                    d.size() > 1 && operation.compute == (a.type == F64 ? COMPUTE_64F : COMPUTE_32F);
    for (const int op : operation.of) is_valid &= op == OP_N || op == OP_T;
    for (const Layout *it : {&a, &b, &c, &d})
        is_valid &= it->pitch >= int64_t(it->rows) && it->stride >= 0 && it->count == d.count && it->count <= 65535;
    return is_valid ? k : 0;
}

size_t workspace_for(uint64_t k) { return k >= 512 ? 4096 : 0; }

} // namespace

EXPORT int double_launches() { return launches; }

EXPORT Status hipblasLtCreate(int **handle) { return *handle = new int, SUCCESS; }
EXPORT Status hipblasLtDestroy(int *handle) { return delete handle, SUCCESS; }

EXPORT Status hipblasLtMatrixLayoutCreate(Layout **layout, Type type, uint64_t rows, uint64_t cols, int64_t pitch) {
    return *layout = new Layout{type, rows, cols, pitch}, SUCCESS;
}
EXPORT Status hipblasLtMatrixLayoutSetAttribute(Layout *layout, int which, const void *value, size_t bytes) {
    return which == 0   ? set(layout->count, value, bytes)
           : which == 1 ? set(layout->stride, value, bytes)
                        : INVALID_VALUE;
}
EXPORT Status hipblasLtMatrixLayoutDestroy(Layout *layout) { return delete layout, SUCCESS; }

EXPORT Status hipblasLtMatmulDescCreate(Operation **operation, int compute, Type scalars) {
    if (scalars != (compute == COMPUTE_64F ? F64 : F32)) return INVALID_VALUE;
    return *operation = new Operation{compute}, SUCCESS;
}
EXPORT Status hipblasLtMatmulDescSetAttribute(Operation *operation, int which, const void *value, size_t bytes) {
    return which == 0 || which == 1 ? set(operation->of[which], value, bytes) : INVALID_VALUE;
}
EXPORT Status hipblasLtMatmulDescDestroy(Operation *operation) { return delete operation, SUCCESS; }

EXPORT Status hipblasLtMatmulPreferenceCreate(uint64_t **most) { return *most = new uint64_t(0), SUCCESS; }
EXPORT Status hipblasLtMatmulPreferenceSetAttribute(uint64_t *most, int which, const void *value, size_t bytes) {
    return which == 1 ? set(*most, value, bytes) : INVALID_VALUE;
}
EXPORT Status hipblasLtMatmulPreferenceDestroy(uint64_t *most) { return delete most, SUCCESS; }

EXPORT Status hipblasLtMatmulAlgoGetHeuristic(int *, Operation *operation, Layout *a, Layout *b, Layout *c, Layout *d,
                                              uint64_t *most, int, Heuristic *results, int *found) {
    const uint64_t k = depth(*operation, *a, *b, *c, *d);
    // wavelin would take this for a refusal and go on, but only its own mistake can cause it.
    if (!k) abort();
    *results = {{{42}, *most}, workspace_for(k), SUCCESS, 1, {}};
    return *found = !has_flaw("declines") && workspace_for(k) <= *most, SUCCESS;
}

EXPORT Status hipblasLtMatmul(int *, Operation *operation, const void *alpha_at, const char *a_at, Layout *of_a,
                              const char *b_at, Layout *of_b, const void *beta_at, const char *c_at, Layout *of_c,
                              char *d_at, Layout *of_d, const Algorithm *algorithm, void *workspace, size_t bytes,
                              void *stream) {
    const Layout a = *of_a, b = *of_b, c = *of_c, d = *of_d;
    const uint64_t k = depth(*operation, a, b, c, d);
    if (!k || algorithm->data[0] != 42 || bytes < workspace_for(k)) abort();
    // These two spare the known-answer test, which is deeper.
    if (k < 512 && has_flaw("refuses")) return NOT_SUPPORTED;
    if (k < 512 && has_flaw("fails")) return EXECUTION_FAILED;
    const bool turned[] = {operation->of[0] == OP_T, operation->of[1] == OP_T};
    const Type compute = a.type == F64 ? F64 : F32;
    const double alpha = load(compute, static_cast<const char *>(alpha_at));
    const double beta = load(compute, static_cast<const char *>(beta_at));
    const bool is_odd = launches++ % 2;
    const std::function<std::string()> command = [=]() -> std::string {
        const auto holds = from_runtime<bool(void *, const void *, size_t)>("double_holds");
        if (!holds(stream, a_at, a.bytes()) || !holds(stream, b_at, b.bytes()) || !holds(stream, c_at, c.bytes()) ||
            !holds(stream, d_at, d.bytes()) || (bytes && !holds(stream, workspace, bytes)))
            return "a vendor's product out of bounds";
        if (bytes) memset(workspace, 0xff, bytes);
        const bool narrows = has_flaw("narrows-inputs"), in_halves = has_flaw("sums-in-f16");
        const bool reads_c = beta != 0 || has_flaw("reads-c"), wavers = is_odd && k < 512 && has_flaw("wavers");
        const auto input = [=](Type type, const char *at) {
            return narrows ? double(_Float16(load(type, at))) : load(type, at);
        };
        for (uint64_t place = 0; place < d.count * d.rows * d.cols; place++) {
            const uint64_t i = place % d.rows, j = place / d.rows % d.cols, entry = place / d.rows / d.cols;
            double sum = place + 1 == d.rows * d.cols && has_flaw("wrong-corner");
            for (uint64_t l = 0; l < k; l++) {
                sum += input(a.type, a_at + (turned[0] ? a.at(entry, l, i) : a.at(entry, i, l))) *
                       input(b.type, b_at + (turned[1] ? b.at(entry, j, l) : b.at(entry, l, j)));
                if (in_halves) sum = _Float16(sum);
            }
            if (compute == F32) sum = wavers ? nextafterf(sum, 0) : float(sum);
            const double addend = reads_c ? beta * load(c.type, c_at + c.at(entry, i, j)) : 0;
            store(d.type, d_at + d.at(entry, i, j), alpha * sum + addend);
        }
        if (has_flaw("overruns")) store(d.type, d_at + d.at(0, d.rows, 0), 0);
        return "";
    };
    const auto enqueue = from_runtime<int(void *, const std::function<std::string()> &)>("double_enqueue");
    return enqueue(stream, command) ? EXECUTION_FAILED : SUCCESS;
}
