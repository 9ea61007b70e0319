// D = alpha * sum + beta * D, where a zero factor lets nothing of its term through.
// QUADS is D's type if its rows are made of aligned runs of four.

struct Epilogue {
    Matrix d;
    Factor alpha, beta;
};

struct Output {
    const Matrix &d;
    u64 m, n;
    float alpha, beta;

    DEVICE Output(const Epilogue &e, u64 m, u64 n) : d(e.d), m(m), n(n), alpha(e.alpha.read()), beta(e.beta.read()) {}

    template <class T, int N> DEVICE void blend(T *to, const Pack<float, N> &sums) const {
        Pack<T, N> values = {};
        if (beta != 0) values = load<T, N>(to);
        UNROLLED for (int i = 0; i < N; i++) {
            float y = alpha != 0 ? alpha * sums.at[i] : 0;
            values.at[i] = T::narrow(beta != 0 ? multiply_add(beta, values.at[i].widen(), y) : y);
        }
        if constexpr (N == 1) {
            *to = values.at[0];
        } else {
            store(to, values);
        }
    }

    DEVICE void store_one(u64 entry, u64 row, u64 col, float sum) const {
        if (d.size == 4) {
            blend<f32, 1>(d.at<f32>(entry, row, col), {{sum}});
        } else {
            blend<f16, 1>(d.at<f16>(entry, row, col), {{sum}});
        }
    }

    // Four sums of one row, from a column that is a multiple of four.
    DEVICE void store_quad(u64 entry, u64 row, u64 col, const Pack<float, 4> &sums) const {
        if (row >= m || col >= n) return;
#ifdef QUADS
        blend(d.at<QUADS>(entry, row, col), sums);
#else
        UNROLLED for (int i = 0; i < 4; i++) {
            if (col + i < n) store_one(entry, row, col + i, sums.at[i]);
        }
#endif
    }
};
