// A solver's update of its vectors; src/op/family/update.rs has the formula. Every workgroup first works out the
// scalars in the same way, and the first leaves them in the other bank. Workgroups then take the elements in turns.

struct Pair {
    Num first, second;
};

// The first thread gets the result.
DEVICE Pair total_of(Pair own) {
    return join_team(own, GROUP, [](Pair a, Pair b) INLINED { return Pair{a.first + b.first, a.second + b.second}; });
}

DEVICE Num sum_of(const Params &p, u32 first, u32 end) {
    Num sum = {};
    ROLLED for (u32 i = first + local_index(); i < end; i += 4 * GROUP) {
        Words shares[4];
        UNROLLED for (u32 j = 0; j < 4; j++) shares[j] = p.scalars[least(i + j * GROUP, end - 1)];
        UNROLLED for (u32 j = 0; j < 4; j++) sum = sum + (i + j * GROUP < end ? bit_cast<Num>(shares[j]) : Num{});
    }
    return sum;
}

DEVICE void run_prelude(const Params &p, Num *cells) {
    const u32 local = local_index();
    const Words old = p.scalars[p.old_bank + local % BANK];
    const Pair own = {sum_of(p, p.first_0, p.end_0), sum_of(p, p.first_1, p.end_1)};
    if (local < BANK) cells[local] = bit_cast<Num>(old);
    const Pair sums = total_of(own);
    if (local == 0) {
        cells[p.cell_0] = sums.first, cells[p.cell_1] = sums.second;
        ROLLED for (u32 i = 0; i < u32(p.instructions); i++) {
            const u64 low = p.program[i / 4].low, high = p.program[i / 4].high;
            const u32 word = (i & 2 ? high : low) >> i % 2 * 32;
            const auto named = [&](int which) INLINED { return (word >> (4 + which * CELL_BITS)) % (1 << CELL_BITS); };
            const Num a = cells[named(1)];
            if (word % 16 != SKIP) {
                cells[named(0)] = evaluate(word % 16, a, cells[named(2)], cells[named(3)]);
            } else if (is_zero(a)) {
                i += named(0);
            }
        }
    }
    barrier();
}

// `old + 2^exponent factor step`. Unlike the other vectors, x may be anywhere in the range.
DEVICE Num moved(const Params &p, Num old, Num factor, Num step) {
    const int exponent = p.exponent;
    const Num plain = multiply_add(factor * power_of_two(least(most(exponent, -2 * TAME), 2 * TAME)), step, old);
    if (most(exponent, -exponent) < 2 * TAME && is_tame(factor) && is_ordinary(plain)) return plain;
    if (is_zero(step)) return old;
    return bound(product_add(shifted(unbound(factor), exponent), unbound(step), unbound(old)));
}

// One element of each vector. One that is not needed is zero.
struct Elements {
    Num x, y, u, v, w;
};

DEVICE Elements load_elements(const Params &p, u32 i, bool moves_x) {
    const auto of = [&](const Matrix &vector, bool is_needed)
                        INLINED { return is_needed ? vector.at<Exact<Num>>(0, i, 0)->bits : Num{}; };
    return {of(p.x, moves_x), of(p.y, true), of(p.u, p.u.start), of(p.v, p.v.start), of(p.w, p.w.start)};
}

// Where no sum's order depends on it, an update starts from the end, which the last one has left in the cache.
DEVICE u32 element_at(const Params &p, u32 turn) { return p.has_dots ? turn : u32(p.count) - 1 - turn; }

DEVICE Num add_term(Num factor, Num term, Num sum) { return is_zero(factor) ? sum : multiply_add(factor, term, sum); }

KERNEL run(const Params p) {
    follow_last_launch();
    const u32 index = p.grid.group_index(), local = local_index(), count = p.count, stride = p.groups * GROUP;
    if (index >= p.groups) return;
    Num *const cells = shared<Num>() + 2 * GROUP;
    run_prelude(p, cells);
    if (index == 0 && local < BANK && p.leaves_bank) p.scalars[p.new_bank + local] = bit_cast<Words>(cells[local]);
    const Num of_x = cells[p.of_x], of_y = cells[p.of_y], of_u = cells[p.of_u], of_v = cells[p.of_v];
    const bool changes_y = p.of_y != 1 || p.of_u != 0 || p.of_v != 0;
    Pair sums = {};
    ROLLED for (u32 first = index * GROUP + local; first < count; first += UPDATE_DEPTH * stride) {
        Elements loaded[UPDATE_DEPTH] = {};
        UNROLLED for (u32 j = 0; j < UPDATE_DEPTH; j++) {
            const u32 turn = first + j * stride;
            if (turn < count) loaded[j] = load_elements(p, element_at(p, turn), !is_zero(of_x));
        }
        UNROLLED for (u32 j = 0; j < UPDATE_DEPTH; j++) {
            const u32 turn = first + j * stride, i = element_at(p, turn);
            if (turn >= count) continue;
            const Elements old = loaded[j];
            const Num along = p.v.start ? old.v : old.y;
            if (!is_zero(of_x)) p.x.at<Exact<Num>>(0, i, 0)->bits = moved(p, old.x, of_x, along);
            const Num now = add_term(of_v, along, add_term(of_u, old.u, add_term(of_y, old.y, {})));
            if (changes_y) p.y.at<Exact<Num>>(0, i, 0)->bits = now;
            sums = {multiply_add(conjugated(now, true), now, sums.first),
                    multiply_add(conjugated(old.w, true), now, sums.second)};
        }
    }
    if (!p.has_dots) return;
    sums = total_of(sums);
    if (local != 0) return;
    p.scalars[p.squares + index] = bit_cast<Words>(from_real(real_part(sums.first)));
    p.scalars[p.dots + index] = bit_cast<Words>(sums.second);
}
