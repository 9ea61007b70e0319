// How the ring reads a fragment of AMD's instructions. Each group of 16 lanes takes a run of k. On RDNA 4 that is not
// the order in the manual, which changes no sum, since both operands have it.

template <bool RIGHT, bool ALONG_K, int PITCH, class T> DEVICE Fragment load_fragment(const T *share, int offset) {
    const int row = local_index() % 16, k = local_index() % WAVE / 16 * OPERANDS % MMA_K;
    if constexpr (ALONG_K) {
        // In words, since the compiler would take narrow elements apart and put them together again.
        constexpr int WORDS = sizeof(Fragment) < 16 ? sizeof(Fragment) / 4 : 4;
        const auto *const from = reinterpret_cast<const Dwords<WORDS> *>(share + offset + row * PITCH + k);
        Dwords<WORDS> pieces[sizeof(Fragment) / 4 / WORDS];
        UNROLLED for (int i = 0; i < sizeof pieces / sizeof *pieces; i++) pieces[i] = from[i];
        return bit_cast<Fragment>(pieces);
    } else {
        Pack<T, OPERANDS> fragment;
        UNROLLED for (int e = 0; e < OPERANDS; e++) fragment.at[e] = share[offset + (k + e) * PITCH + row];
        return bit_cast<Fragment>(fragment);
    }
}
