// One input's way into shared memory, where it lies as it is stored, beside a table of its blocks. `fetch` starts the
// loads of a tile, and `land` waits for them. A `Form` says how the multiplying code wants each part.
// src/backend/hip/target/coded.rs counts the bytes.

// Without direct copies, lines wait in registers for the one stage.
constexpr bool COPIES_DIRECTLY = STAGES > 1;
static_assert(HAS_DIRECT_COPIES || !COPIES_DIRECTLY, "only direct copies fill a ring");

// The scale and the zero point of each of SIDE rows, for each SPAN steps of a tile.
template <class Input, int SPAN, int SIDE> struct BlockTable {
    static constexpr u32 EACH = SPAN < TILE_K ? SPAN : TILE_K, BLOCKS = TILE_K / EACH;
    // Neighbouring threads take neighbouring blocks, and the padding keeps them off each other's banks.
    static constexpr u32 PITCH = SIDE + 2, LEN = BLOCKS * PITCH, BYTES = 4 * LEN * (Input::HAS_ZEROS ? 2 : 1);
    static constexpr u32 SWEEP = THREADS / BLOCKS, SWEEPS = (SIDE + SWEEP - 1) / SWEEP;

    const Blocks<Input, SWEEPS> blocks;
    typename Blocks<Input, SWEEPS>::Column next;

    static DEVICE u32 block() { return local_index() % BLOCKS; }
    static DEVICE u32 row() { return local_index() / BLOCKS; }

    DEVICE BlockTable(const Input &input, u64 entry, u64 origin, u64 rows)
        : blocks(input, entry, spaced<SWEEPS, SWEEP>(origin + row(), rows).at) {}

    // The last block stands in for those past the end.
    DEVICE void fetch(u32 k, u32 left) {
        next = blocks.fetch(blocks.input.block_col(k + least(block() * EACH, left - 1)));
    }

    template <class Form> DEVICE void land(u32 *table) const {
        if (SWEEP > SIDE && row() >= SIDE) return;
        const auto terms = blocks.open(next);
        u32 *const own = table + block() * PITCH + row();
        UNROLLED for (u32 i = 0; i < SWEEPS; i++) {
            own[i * SWEEP] = Form::scale(terms.at[i].scale);
            if constexpr (Input::HAS_ZEROS) own[i * SWEEP + LEN] = Form::zero(terms.at[i].value);
        }
    }
};

template <class Input, int SIDE> struct BlockTable<Input, 0, SIDE> {
    static constexpr u32 EACH = TILE_K, PITCH = 0, BYTES = 0;
    DEVICE BlockTable(const Input &, u64, u64, u64) {}
    DEVICE void fetch(u32, u32) {}
    template <class Form> DEVICE void land(u32 *) const {}
};

template <class Input, int SPAN, int SIDE, class Form> struct Stager {
    typedef BlockTable<Input, SPAN, SIDE> Table;
    static constexpr u32 LINE = TILE_K * Input::BITS / 8, PITCH = LINE + Form::PADDING;
    static constexpr u32 PIECES = LINE / 16, SWEEP = THREADS / PIECES, SWEEPS = (SIDE + SWEEP - 1) / SWEEP;
    static constexpr u32 BYTES = (SIDE * PITCH + Table::BYTES + 15) / 16 * 16;

    const int rows_left;
    const i64 row_bytes;
    const u8 *at;
    Dwords<4> next[SWEEPS] = {};
    Table table;

    static DEVICE u32 line() { return local_index() / PIECES; }
    static DEVICE u32 along() { return local_index() % PIECES * 16; }
    static DEVICE bool has_lines() { return SWEEP <= SIDE || line() < SIDE; }
    static DEVICE Dwords<4> *slot(u8 *lines, u32 i) {
        return reinterpret_cast<Dwords<4> *>(lines + (line() + i * SWEEP) * PITCH + along());
    }

    DEVICE Stager(const Input &input, u64 entry, u64 origin, u64 rows, u64 first)
        : rows_left(int(least<u64>(rows - origin, SIDE)) - int(line())), row_bytes(input.row_bytes()),
          at(input.bytes(entry, origin + line(), first) + along()), table(input, entry, origin, rows) {}

    // Starts the next tile's lines on their way. Only `left` of its steps lie within the stretch, and the rest land as
    // zeros. Rows past the edge are not read.
    DEVICE void fetch(u8 *lines, u32 left) {
        if (along() * 8 / Input::BITS < left) {
            UNROLLED for (u32 i = 0; i < SWEEPS; i++) {
                const auto *const from = reinterpret_cast<const Dwords<4> *>(at + i * SWEEP * row_bytes);
                const bool is_within = int(i * SWEEP) < rows_left;
                if constexpr (COPIES_DIRECTLY) {
                    begin_copy(slot(lines, i), from, is_within);
                } else if (is_within) {
                    next[i] = *from;
                }
            }
        } else if (has_lines()) {
            UNROLLED for (u32 i = 0; i < SWEEPS; i++)(COPIES_DIRECTLY ? *slot(lines, i) : next[i]) = Dwords<4>{};
        }
        at += LINE;
    }

    DEVICE void land(u8 *lines) const {
        if (!COPIES_DIRECTLY && has_lines()) {
            UNROLLED for (u32 i = 0; i < SWEEPS; i++) * slot(lines, i) = next[i];
        }
        table.template land<Form>(reinterpret_cast<u32 *>(lines + SIDE * PITCH));
    }

    // A lane's place in the staged tile. What it reads is at distances from there that the compiler knows.
    struct Place {
        const u8 *codes;
        const u32 *block;

        // WORDS words of a row, from step `k`.
        template <int WORDS> DEVICE Pack<u32, WORDS> words(u32 row, u32 k) const {
            const u8 *const first = codes + row * PITCH + k / 8 * Input::BITS;
            return bit_cast<Pack<u32, WORDS>>(Dwords<WORDS>(*reinterpret_cast<const Dwords<WORDS> *>(first)));
        }

        // What the table holds for the block there.
        DEVICE u32 scale(u32 row, u32 k) const { return block[k / Table::EACH * Table::PITCH + row]; }
        DEVICE u32 zero(u32 row, u32 k) const { return scale(row + Table::LEN, k); }
    };

    static DEVICE Place place(const u8 *lines, u32 row, u32 k) {
        const u32 *const blocks = reinterpret_cast<const u32 *>(lines + SIDE * PITCH);
        return {lines + row * PITCH + k / 8 * Input::BITS, blocks + k / Table::EACH * Table::PITCH + row};
    }
};

template <class Input, int SPAN> struct Form;
typedef Stager<InputA, A_SPAN, TILE_M, Form<InputA, A_SPAN>> Left;
typedef Stager<InputB, B_SPAN, TILE_N, Form<InputB, B_SPAN>> Right;
