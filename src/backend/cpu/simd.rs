//! Compiles a loop for each width of vector instructions, and chooses among them when it runs.
//!
//! The compiler never reorders or fuses arithmetic on floats, so every width gives the same bits.

/// Evaluates the expression with the widest instructions that the processor has. Only what is inlined into it gains.
macro_rules! vectorised {
    ($work:expr) => {
        $crate::backend::cpu::simd::widest(
            #[inline(always)]
            || $work,
        )
    };
}
pub(super) use vectorised;

#[inline]
pub(super) fn widest<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }

        #[target_feature(enable = "avx2")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }

        use std::is_x86_feature_detected as has;
        if has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") {
            // SAFETY: the four features were just detected.
            return unsafe { with_avx512(work) };
        }
        if has!("avx2") {
            // SAFETY: the feature was just detected.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}
