// The matrix instruction: sums[16][16] += left[16][K] * right[16][K]^T, by one wave.
//
// A target supplies `Fragment`, `load_fragment` from a staged tile, `multiply`, and the row and column
// of each of a lane's SUMS. A staged tile has k along its lines if ALONG_K, and across them otherwise.

constexpr int MMA_K = 16;
constexpr int SUMS = 16 * 16 / WAVE;

#ifdef MMA_SYNC

typedef Pack<u32, 4> Fragment;
typedef Pack<float, SUMS> Sums;

// Four 8x8 blocks, in the order that puts each instruction's operands in adjacent registers: rows first
// on the left, k first on the right. Each lane names one line of one block.
template <bool RIGHT, bool ALONG_K, int PITCH> DEVICE Fragment load_fragment(const Input *share, int offset) {
    const int lane = local_index() % WAVE, first = lane & 8, second = (lane & 16) / 2, line = lane & 7;
    const int row = RIGHT ? second : first, k = RIGHT ? first : second;
    const u32 address = shared_address(share + (ALONG_K ? (row + line) * PITCH + k : (k + line) * PITCH + row)) + offset * 2;
    Fragment f;
    if (ALONG_K) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(f.at[0]), "=r"(f.at[1]), "=r"(f.at[2]), "=r"(f.at[3])
                     : "r"(address));
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                     : "=r"(f.at[0]), "=r"(f.at[1]), "=r"(f.at[2]), "=r"(f.at[3])
                     : "r"(address));
    }
    return f;
}

DEVICE void multiply(const Fragment &a, const Fragment &b, Sums &sums) {
    UNROLLED for (int half = 0; half < 2; half++) {
        float *c = sums.at + 4 * half;
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
            : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
            : "r"(a.at[0]), "r"(a.at[1]), "r"(a.at[2]), "r"(a.at[3]), "r"(b.at[2 * half]), "r"(b.at[2 * half + 1]));
    }
}

DEVICE int sum_row(int lane, int r) { return lane / 4 + (r & 2) * 4; }
DEVICE int sum_col(int lane, int r) { return lane % 4 * 2 + (r & 1) + (r & 4) * 2; }

#else

// On AMD a lane holds one row of each operand and one column of the sums. `g` numbers its group of 16.
#if defined(MFMA)
constexpr int OPERANDS = 4;
DEVICE int operand_k(int g, int e) { return 4 * g + e; }
DEVICE int sum_row(int lane, int r) { return 4 * (lane / 16) + r; }
#define INSTRUCTION(a, b, c) __builtin_amdgcn_mfma_f32_16x16x16f16(a, b, c, 0, 0, 0)
#elif defined(WMMA_GFX11)
constexpr int OPERANDS = 16;
DEVICE int operand_k(int, int e) { return e; }
DEVICE int sum_row(int lane, int r) { return 2 * r + lane / 16; }
#define INSTRUCTION __builtin_amdgcn_wmma_f32_16x16x16_f16_w32
#elif defined(WMMA_GFX12)
constexpr int OPERANDS = 8;
DEVICE int operand_k(int g, int e) { return 8 * (e / 4) + 4 * g + e % 4; }
DEVICE int sum_row(int lane, int r) { return 8 * (lane / 16) + r; }
#define INSTRUCTION __builtin_amdgcn_wmma_f32_16x16x16_f16_w32_gfx12
#endif

DEVICE int sum_col(int lane, int) { return lane % 16; }

typedef Pack<Input, OPERANDS> Fragment;
typedef Pack<float, SUMS> Sums;

// Every layout holds k in runs of four.
template <bool RIGHT, bool ALONG_K, int PITCH> DEVICE Fragment load_fragment(const Input *share, int offset) {
    const Input *corner = share + offset;
    const int lane = local_index() % WAVE;
    Fragment fragment;
    UNROLLED for (int e = 0; e < OPERANDS; e += 4) {
        int row = lane % 16, k = operand_k(lane / 16, e);
        Pack<Input, 4> run;
        if (ALONG_K) run = load<Input, 4>(corner + row * PITCH + k);
        UNROLLED for (int j = 0; j < 4; j++) fragment.at[e + j] = ALONG_K ? run.at[j] : corner[(k + j) * PITCH + row];
    }
    return fragment;
}

DEVICE void multiply(const Fragment &a, const Fragment &b, Sums &sums) {
    typedef _Float16 Operand __attribute__((vector_size(sizeof(Fragment))));
    typedef float Result __attribute__((vector_size(sizeof(Sums))));
    sums = bit_cast<Sums>(INSTRUCTION(bit_cast<Operand>(a), bit_cast<Operand>(b), bit_cast<Result>(sums)));
}

#endif
