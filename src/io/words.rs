//! Numbers as programs print them.

/// Keeps a damaged line from flooding a message.
pub(super) fn excerpt(text: &str) -> String {
    text.chars().take(40).flat_map(char::escape_debug).collect()
}

/// A size or an index. A program that holds all its numbers as floats writes `1.0e+00`.
pub(super) fn whole(word: &str) -> Option<u64> {
    let is_whole = |value: &f64| (0.0..=2f64.powi(53)).contains(value) && value.fract() == 0.0;
    word.parse().ok().or_else(|| real(word).ok().filter(is_whole).map(|value| value as u64))
}

/// A number within the range of f64, or else what is wrong with it.
pub fn real(word: &str) -> Result<f64, String> {
    let fault = |what| Err(format!("`{}` is {what}", excerpt(word)));
    let Some(value) = word.parse::<f64>().ok().or_else(|| fortran(word)) else { return fault("not a number") };
    let significand = word.bytes().skip_while(|byte| b"+-".contains(byte));
    let is_nonzero = || significand.take_while(|byte| b".0123456789".contains(byte)).any(|digit| digit > b'0');
    match value {
        0.0 if is_nonzero() => fault("too small for f64"),
        _ if value.is_infinite() && word.contains(|c: char| c.is_ascii_digit()) => fault("too large for f64"),
        _ => Ok(value),
    }
}

/// Fortran writes a double's exponent with D, and one of three digits with no letter at all.
fn fortran(word: &str) -> Option<f64> {
    match word.split_at_checked(word.len().saturating_sub(4)) {
        Some((significand, exponent))
            if exponent.starts_with(['+', '-']) && significand.contains('.') && !word.contains(['d', 'D']) =>
        {
            format!("{significand}e{exponent}").parse().ok()
        }
        _ => word.replace(['d', 'D'], "e").parse().ok(),
    }
}
