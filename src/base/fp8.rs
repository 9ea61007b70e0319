//! The 8-bit floating-point encodings.

use std::fmt;

#[derive(Clone, Copy)]
pub(crate) struct Encoding {
    pub mantissa: i32,
    pub bias: i32,
    /// The code of the largest finite value.
    pub top: u8,
    /// The NaN that conversion gives. Where it is the code of -0, there is no -0 and no other NaN.
    nan: u8,
    pub has_infinity: bool,
}

const SIGN: u8 = 0x80;

impl Encoding {
    /// Whether the code of -0 is the NaN.
    #[cfg(any(feature = "hip", feature = "wgpu"))]
    pub fn is_fnuz(&self) -> bool {
        self.nan == SIGN
    }

    fn decode(&self, code: u8) -> f32 {
        let magnitude = code & !SIGN;
        let (exponent, fraction) = (i32::from(magnitude) >> self.mantissa, i32::from(magnitude) % (1 << self.mantissa));
        let value = if self.has_infinity && magnitude == self.top + 1 {
            f32::INFINITY
        } else if magnitude > self.top || code == self.nan {
            return f32::NAN;
        } else {
            let significand = fraction + if exponent > 0 { 1 << self.mantissa } else { 0 };
            significand as f32 * power_of_two(exponent.max(1) - self.bias - self.mantissa)
        };
        if code & SIGN == 0 { value } else { -value }
    }

    fn encode(&self, value: f32) -> u8 {
        if value.is_nan() {
            return self.nan;
        }
        // Every type's range ends below this, and the arithmetic then stays finite.
        let magnitude = value.abs().min(65536.0);
        let exponent = ((magnitude.to_bits() >> 23) as i32 - 127).max(1 - self.bias);
        let significand = (magnitude * power_of_two(self.mantissa - exponent)).round_ties_even() as i32;
        let code = (((exponent + self.bias - 1) << self.mantissa) + significand).min(self.top.into()) as u8;
        if value.is_sign_negative() && code | SIGN != self.nan { code | SIGN } else { code }
    }
}

fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits(((exponent + 127) as u32) << 23)
}

macro_rules! encodings {
    ($($(#[$doc:meta])+ $name:ident = $encoding:expr;)+) => {$(
        $(#[$doc])+
        #[derive(Clone, Copy, Default, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(transparent)]
        pub struct $name(u8);

        impl $name {
            pub(crate) const ENCODING: Encoding = $encoding;

            /// The largest finite value.
            pub const MAX: Self = Self(Self::ENCODING.top);

            /// The value with this code.
            pub const fn from_bits(bits: u8) -> Self {
                Self(bits)
            }

            /// This value's code.
            pub const fn to_bits(self) -> u8 {
                self.0
            }

            /// Rounds to nearest even, keeps subnormals and NaN, and saturates overflow and infinity
            /// to the largest finite value. Every backend gives the same code.
            pub fn from_f32(value: f32) -> Self {
                Self(Self::ENCODING.encode(value))
            }

            /// The same value, exactly.
            pub fn to_f32(self) -> f32 {
                Self::ENCODING.decode(self.0)
            }
        }

        impl From<$name> for f32 {
            fn from(value: $name) -> f32 {
                value.to_f32()
            }
        }

        /// Compares values, as `f32` does.
        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.to_f32().fmt(f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }
    )+};
}

encodings! {
    /// OCP's E4M3: up to 448, with -0 and no infinity. Native on gfx950 and gfx12.
    F8E4M3 = Encoding { mantissa: 3, bias: 7, top: 0x7e, nan: 0x7f, has_infinity: false };
    /// OCP's E5M2: up to 57344, with -0 and infinity. Native on gfx950 and gfx12.
    F8E5M2 = Encoding { mantissa: 2, bias: 15, top: 0x7b, nan: 0x7f, has_infinity: true };
    /// E4M3 FNUZ: up to 240, with one NaN and neither -0 nor infinity. Native on gfx942.
    F8E4M3Fnuz = Encoding { mantissa: 3, bias: 8, top: 0x7f, nan: SIGN, has_infinity: false };
    /// E5M2 FNUZ: up to 57344, with one NaN and neither -0 nor infinity. Native on gfx942.
    F8E5M2Fnuz = Encoding { mantissa: 2, bias: 16, top: 0x7f, nan: SIGN, has_infinity: false };
}

#[cfg(test)]
mod tests {
    use super::*;

    const ENCODINGS: [Encoding; 4] = [F8E4M3::ENCODING, F8E5M2::ENCODING, F8E4M3Fnuz::ENCODING, F8E5M2Fnuz::ENCODING];

    #[test]
    fn codes_have_their_published_values() {
        let row = |encoding: &Encoding| {
            format!("{:?}", [0x01, 0x38, 0x40, encoding.top, 0x7c, 0x7f, 0x80].map(|code| encoding.decode(code)))
        };
        assert_eq!(row(&ENCODINGS[0]), "[0.001953125, 1.0, 2.0, 448.0, 384.0, NaN, -0.0]");
        assert_eq!(row(&ENCODINGS[1]), "[1.5258789e-5, 0.5, 2.0, 57344.0, inf, NaN, -0.0]");
        assert_eq!(row(&ENCODINGS[2]), "[0.0009765625, 0.5, 1.0, 240.0, 192.0, 240.0, NaN]");
        assert_eq!(row(&ENCODINGS[3]), "[7.6293945e-6, 0.25, 1.0, 57344.0, 32768.0, 57344.0, NaN]");
    }

    #[test]
    fn rounding_is_to_nearest_with_ties_to_even() {
        for encoding in ENCODINGS {
            for code in 0..encoding.top {
                let (low, high) = (encoding.decode(code), encoding.decode(code + 1));
                let tie = (low + high) / 2.0;
                assert_eq!(
                    [low, tie.next_down(), tie, tie.next_up()].map(|x| encoding.encode(x)),
                    [code, code, code + code % 2, code + 1]
                );
                assert_eq!(encoding.encode(-high), (code + 1) | SIGN);
            }
            assert_eq!(
                [f32::MAX, f32::INFINITY, f32::NEG_INFINITY].map(|x| encoding.encode(x)),
                [encoding.top, encoding.top, encoding.top | SIGN]
            );
            assert!(
                encoding.decode(encoding.encode(-f32::NAN)).is_nan() && encoding.decode(encoding.encode(-1e-30)) == 0.0
            );
        }
        assert_eq!(
            [448.0, 464.0, 465.0, 1000.0, -1000.0].map(|x| F8E4M3::from_f32(x).to_f32()),
            [448.0, 448.0, 448.0, 448.0, -448.0]
        );
    }
}
