// Goes after a pipeline's whole text, so that the compiler evaluates the kernel's own `reading` and `landing`. Each
// table has the bytes at which a wave's lanes start, for one access after another.

template <int ACCESSES> struct Places {
    int count, at[ACCESSES * WAVE];

    template <class Place> constexpr void add(Place of_lane) {
        for (int lane = 0; lane < WAVE; lane++) at[count++] = of_lane(lane);
    }
};

constexpr auto all_reads() {
    Places<(TILE_M + TILE_N) / 16 * STRIPS * READS> places = {};
    for (int row = 0; row < TILE_M + TILE_N; row += 16) {
        const int first = row < TILE_M ? row / SHARE_M * SHARE_M : (row - TILE_M) / SHARE_N * SHARE_N;
        for (int i = 0; i < STRIPS * READS; i++)
            places.add([=](int lane) { return reading(lane, first, row - first, i); });
    }
    return places;
}

template <class Feed, class Table> constexpr void add_writes(Table &places) {
    for (int first = 0; first < THREADS; first += WAVE) {
        for (int i = 0; i < Feed::WRITES; i++) {
            places.add([=](int lane) { return Feed::landing(Feed::place_of(first + lane), i); });
        }
    }
}

constexpr auto all_writes() {
    Places<(LeftFeed::WRITES + RightFeed::WRITES) * THREADS / WAVE> places = {};
    add_writes<LeftFeed>(places), add_writes<RightFeed>(places);
    return places;
}

extern "C" {
__device__ auto reads = all_reads();
__device__ auto writes = all_writes();
}
