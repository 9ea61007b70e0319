// A staged tile of LINES lines of LEN elements, each PADDED elements after the last.
template <bool ALONG_K, int LINES, int LEN, int PADDED> struct Staging {
    static constexpr int PITCH = PADDED, SIZE = LINES * PITCH;

    static DEVICE int at(int line, int along) { return line * PITCH + along; }

    // The fragment `row` rows and `k` steps into the share that starts at row `first`.
    template <bool RIGHT> static DEVICE Fragment fragment(const A_STAGED *tile, int first, int row, int k) {
        const A_STAGED *const share = tile + (ALONG_K ? at(first, 0) : first);
        return load_fragment<RIGHT, ALONG_K, PITCH>(share, ALONG_K ? at(row, k) : at(k, row));
    }
};
