// y = alpha A x + beta y, tile by tile, and each tile's share of a dot with y.

// `alpha sum + beta old`, where a term with a zero factor comes as zero.
DEVICE Num blend(Num alpha, Num sum, Num beta, Num old) {
    const Num plain = multiply_add(beta, old, alpha * sum);
    if (is_ordinary(plain) || (is_zero(sum) && is_zero(old))) return plain;
    return bound(product_add(unbound(beta), unbound(old), product(unbound(alpha), unbound(sum))));
}

constexpr u32 EACH = TILE_ENTRIES / GROUP;

// Uneven rows tend to read x all over, which then needs the cache more than the matrix does.
template <class T> DEVICE T load_once(const T *place) {
    if constexpr (sizeof(T) == 4) return bit_cast<T>(load_once(reinterpret_cast<const u32 *>(place)));
    if constexpr (sizeof(T) == 8) return bit_cast<T>(load_once(reinterpret_cast<const u64 *>(place)));
    return *place;
}

// One member's share of some staged values.
DEVICE Num sum_of(u32 first, u32 end, const Piece &piece) {
    Num sum = {};
    ROLLED for (u32 i = first + piece.member; i < end; i += 4 * piece.team) {
        // These loads are under way together.
        Num terms[4];
        UNROLLED for (u32 j = 0; j < 4; j++) terms[j] =
            i + j * piece.team < end ? shared<Num>()[GROUP + i + j * piece.team] : Num{};
        sum = sum + ((terms[0] + terms[1]) + (terms[2] + terms[3]));
    }
    return sum;
}

struct Product {
    const Params &p;
    Num dot_share, own[EACH];

    DEVICE Num nothing() const { return {}; }

    DEVICE Num value(u32 entry) const {
#if PICKS
        entry = p.sources[entry];
#endif
        const Num *const place = &element(p.values, entry).bits;
        return conjugated(UNEVEN && !PICKS ? load_once(place) : *place, p.values.conj);
    }

    DEVICE void stage(u32 first, u32 end, u32 column) {
        if (!STAGED || first == end) return;
        u32 rows[EACH];
        UNROLLED for (int i = 0; i < EACH; i++) {
            const u32 entry = least(first + i * GROUP + local_index(), end - 1);
            rows[i] = UNEVEN ? load_once(p.columns + entry) : p.columns[entry], own[i] = value(entry);
        }
        UNROLLED for (int i = 0; i < EACH; i++) own[i] = own[i] * read_wide(p.x, 0, rows[i], column);
    }

    DEVICE Num staged_share(const Piece &piece, u32 staged_from) const {
        // Half of a tile's products, and then the sums of their blocks.
        Num *const products = shared<Num>() + GROUP, sum = {};
        const u32 local = local_index();
        UNROLLED for (u32 half = 0; half < 2; half++) {
            UNROLLED for (u32 i = 0; i < EACH / 2; i++) products[i * GROUP + local] = own[EACH / 2 * half + i];
            barrier();
            const u32 origin = staged_from + half * HALF;
            u32 first = least(piece.first - least(piece.first, origin), HALF);
            const u32 end = least(piece.end - least(piece.end, origin), HALF);
            if (UNEVEN) {
                if (local < HALF / BLOCK) {
                    Num block = {};
                    // Neighbours start at different places, and so use different banks.
                    UNROLLED for (u32 i = 0; i < BLOCK; i++) block =
                        block + products[local * BLOCK + (local / 2 + i) % BLOCK];
                    products[HALF + local] = block;
                }
                barrier();
                if (end >= first + 2 * BLOCK) {
                    const u32 whole = div_ceil(first, BLOCK);
                    sum = sum + (sum_of(first, whole * BLOCK, piece) + sum_of(HALF + whole, HALF + end / BLOCK, piece));
                    first = end / BLOCK * BLOCK;
                }
            }
            sum = sum + sum_of(first, end, piece);
            barrier();
        }
        return sum;
    }

    // One member's sum.
    DEVICE Num share(const Piece &piece, u32 staged_from) const {
        if (STAGED) return staged_share(piece, staged_from);
        Num sum = {};
        for (u32 entry = piece.first + piece.member; entry < piece.end; entry += piece.team) {
            const Num term = read_wide(p.x, 0, p.columns[entry], piece.column);
            sum = p.values.start ? multiply_add(value(entry), term, sum) : sum + term;
        }
        return sum;
    }

    static DEVICE Num join(Num a, Num b) { return a + b; }

    DEVICE void finish(u32 row, u32 column, Num sum) {
        const Num alpha = read_factor(p.alpha, 0), beta = read_factor(p.beta, 0);
        Num *const y = p.y.at<Num>(0, row, column);
        if (!STAGED && !p.values.start && p.offsets[row + 1] - p.offsets[row] == 1)
            return void(*y = read_wide(p.x, 0, p.columns[p.offsets[row]], column));
        const Num result = blend(alpha, is_zero(alpha) ? Num{} : sum, beta, is_zero(beta) ? Num{} : *y);
        if (p.dotted.start)
            dot_share = multiply_add(conjugated(read_wide(p.dotted, 0, row, 0), true), result, dot_share);
        *y = result;
    }
};

KERNEL run(const Params p) {
    follow_last_launch();
    Product product = {p, {}, {}};
    fold(p, product, STAGED ? 1 : p.panel);
    if (!p.dotted.start || p.grid.group_index() >= p.tiles) return;
    barrier();
    const Num total = join_team(product.dot_share, GROUP, [](Num a, Num b) INLINED { return a + b; });
    if (local_index() == 0) static_cast<Num *>(p.carries)[p.first_dot + p.grid.group_index()] = total;
}
