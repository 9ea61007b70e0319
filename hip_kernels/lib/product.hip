// What the product kernels share. B arrives transposed, so both inputs have k along their columns.

// D has `p.results` entries: one for each part of each of the inputs' `p.count` entries.
// These are the entries of A and B, and the stretch of k, that one entry of D sums over.
struct Stretch {
    u64 a, b, first;
    int len;
};

DEVICE Stretch stretch_of(const Params &p, u64 result) {
#if BY_INNER
    const u32 first = group_edge(p, result, p.k), end = group_edge(p, result + 1, p.k);
    // No kernel takes an empty stretch. The epilogue drops the sum of the step that stands in for one.
    return {0, 0, first < end ? first : 0, first < end ? int(end - first) : 1};
#else
    // Most products are not split, and a tiny one would notice the division.
    const u64 part = result < p.count ? 0 : result / p.count, entry = result - part * p.count, first = part * p.depth;
    return {listed(p.input_table, entry, 1), listed(p.input_table, entry, 2), first, int(least(p.depth, p.k - first))};
#endif
}

// The threads of a workgroup are SLICES teams. Each has the whole tile, for its own SLICE_K steps of the tile's depth.
// Some kernels have HELPERS after those.
#ifndef HELPERS
#define HELPERS 0
#endif
constexpr int TEAM = (THREADS - HELPERS) / SLICES, SLICE_K = TILE_K / SLICES;
DEVICE int slice() { return SLICES == 1 ? 0 : local_index() / TEAM; }
DEVICE int member() { return SLICES == 1 ? local_index() : local_index() % TEAM; }

// The sum, in order, of what the teams have left `apart` from each other.
DEVICE Quad sum_of_slices(const Quad *first, int apart) {
    Quad sum = *first;
    UNROLLED for (int i = 1; i < SLICES; i++) {
        const Quad term = first[i * apart];
        UNROLLED for (int j = 0; j < 4; j++) sum.at[j] = sum.at[j] + term.at[j];
    }
    return sum;
}

struct Tile {
    u64 result, row, col;
};

// Tiles are taken in bands this many high, so that workgroups running together share inputs in cache.
constexpr u32 BAND = 8;

// A grid has fewer than 2^32 workgroups.
DEVICE Tile tile_at(const Params &p, u32 index) {
    u32 down = BY_ROWS ? p.m / TILE_M + p.results : div_ceil<u64>(p.m, TILE_M), across = div_ceil<u64>(p.n, TILE_N);
#ifdef DIES
    // Workgroups go to the dies in turn, and each die has a cache of its own, so each gets a run of adjacent tiles.
    // This depends on the whole launch and not on the slice, so every tile is still taken once.
    const u32 each = (BY_ROWS ? 1 : u32(p.results)) * down * across / DIES;
    if (index < each * DIES) index = index % DIES * each + index / DIES;
#endif
    u32 in_entry = index % (down * across);
    u32 top = in_entry / across / BAND * BAND;
    u32 in_band = in_entry - top * across;
    u32 band = least(BAND, down - top);
#if BY_ROWS
    // A group's tiles start at the place `start / TILE_M + its number`, which leaves room for all of the group before.
    const u32 place = top + in_band % band, entry = group_at(p, place, TILE_M, 1), start = group_edge(p, entry, p.m);
    const u64 row = start + u64(place - entry - start / TILE_M) * TILE_M;
    const bool is_used =
        index < down * across && entry + start / TILE_M <= place && row < group_edge(p, entry + 1, p.m);
    return {is_used ? entry : p.results, row, u64(in_band / band) * TILE_N};
#else
    return {index / (down * across), u64(top + in_band % band) * TILE_M, u64(in_band / band) * TILE_N};
#endif
}

DEVICE Tile tile_of(const Params &p) { return tile_at(p, p.grid.group_index()); }

// A thread's place in one input. Rows past the edge are not read, or only as the padding of a vector.
// Whatever stands in for them reaches only sums that are never stored.
template <class Input, bool ALONG_K, bool WIDE> struct Cursor {
    const Input *at;
    i64 row, col;
    int rows_left;

    // At row `i` of the tile that starts at row `origin` of `rows`, and at step `l` of k.
    DEVICE Cursor(const Matrix &matrix, u64 entry, u64 origin, u64 rows, int i, u64 l)
        : at(matrix.at<Input>(entry, origin + i, l)), row(WIDE && !ALONG_K ? 1 : matrix.row),
          col(WIDE && ALONG_K ? 1 : matrix.col), rows_left(int(least<u64>(rows - origin, 1024)) - i) {}

    DEVICE const Input *address(int i, int l) const { return at + i * row + l * col; }

    // N elements from `i` rows and `l` steps further on, along k or down the rows. If RAGGED, those
    // from `end` steps further on are zero and not read.
    template <bool RAGGED, int N> DEVICE void read(Pack<Input, N> &values, int i, int l, int end) const {
        if (RAGGED) values = {};
        if (WIDE && i < rows_left && !(RAGGED && l >= end)) values = load<Input, N>(address(i, l));
        UNROLLED for (int j = 0; j < N; j++) {
            const int down = ALONG_K ? i : i + j, along = ALONG_K ? l + j : l;
            if (RAGGED && along >= end) {
                values.at[j] = {};
            } else if (!WIDE && down < rows_left) {
                values.at[j] = *address(down, along);
            }
        }
    }

    DEVICE void advance() { at += TILE_K * col; }
};
