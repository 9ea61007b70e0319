//! The flags of one command line. Each is taken once, and any left over is one that was not understood.

use std::collections::BTreeMap;
use std::str::FromStr;

use crate::ElementType;

/// They steer the vendor's choice of kernel or its benchmark, and change nothing that is computed.
const IGNORED: &str = "i j v iters cold_iters verify norm_check unit_check api api_method algo_method solution_index \
    requested_solution device workspace user_allocated_workspace rotating flush flush_batch_count flush_memory_size \
    use_gpu_timer splitk wgm initialization atomics_allowed atomics_not_allowed print_kernel_info \
    use_hipblaslt log_function_name log_datatype";

/// How the names of the flags that describe a call begin.
const STEMS: &str = "trans size ld stride_ inc alpha beta batch a_type b_type c_ d_type compute_ scale bias_ amax \
    activation_ aux_type algo flags math_mode any_stride outofplace gradient use_e swizzle grouped_gemm function precision";

const SYNONYMS: [(&str, &str); 8] = [
    ("batch", "batch_count"),
    ("function", "f"),
    ("precision", "r"),
    ("sizem", "m"),
    ("sizen", "n"),
    ("sizek", "k"),
    ("transposeA", "transA"),
    ("transposeB", "transB"),
];

/// A bare flag has an empty value.
pub(super) struct Flags<'a> {
    first: BTreeMap<&'a str, &'a str>,
    /// Those that are given again, as each group of a grouped call has its own sizes, with their later values.
    again: BTreeMap<&'a str, Vec<&'a str>>,
}

/// As against a negative number.
fn is_flag(word: &str) -> bool {
    word.starts_with("--")
        || (word.len() == 2 && word.starts_with('-') && word.ends_with(|c: char| c.is_ascii_alphabetic()))
}

fn is_ignored(name: &str) -> bool {
    IGNORED.split_whitespace().any(|ignored| ignored == name)
}

/// Whether a line that follows a call is the rest of it, wrapped before a flag or before a flag's value.
pub(super) fn is_rest_of(call: &str, line: &str) -> bool {
    let is_known = |word: &str| match word.strip_prefix("--") {
        Some(name) => STEMS.split_whitespace().any(|stem| name.starts_with(stem)) || is_ignored(name),
        None => matches!(word, "-m" | "-n" | "-k" | "-r" | "-f"),
    };
    let mut words = line.split_whitespace();
    let [Some(first), second] = [words.next(), words.next()] else { return false };
    let is_value = call.split_whitespace().next_back().is_some_and(is_flag) || first.parse::<f64>().is_ok();
    is_known(first) || (is_value && second.is_some_and(is_known))
}

impl<'a> Flags<'a> {
    pub fn new(words: &[&'a str]) -> Result<Self, String> {
        let (mut flags, mut words) =
            (Self { first: BTreeMap::new(), again: BTreeMap::new() }, words.iter().copied().peekable());
        while let Some(word) = words.next() {
            if !is_flag(word) {
                return Err(format!("`{word}` is not a flag"));
            }
            let name = word.trim_start_matches('-');
            let (name, value) =
                name.split_once('=').unwrap_or_else(|| (name, words.next_if(|word| !is_flag(word)).unwrap_or("")));
            let name = SYNONYMS.iter().find(|synonym| synonym.0 == name).map_or(name, |synonym| synonym.1);
            if flags.first.contains_key(name) {
                flags.again.entry(name).or_default().push(value);
            } else if !is_ignored(name) {
                flags.first.insert(name, value);
            }
        }
        Ok(flags)
    }

    pub fn text(&mut self, name: &str) -> Option<&'a str> {
        self.first.remove(name)
    }

    /// Each group's n, if the call is grouped. They may differ in nothing else, apart from strides that they have no use for.
    pub fn groups(&mut self) -> Result<Option<Vec<u64>>, String> {
        if !self.is_set("grouped_gemm")? && !self.again.contains_key("m") {
            return Ok(None);
        }
        let again = std::mem::take(&mut self.again);
        let differs = |(name, values): &(&&str, &Vec<&str>)| {
            **name != "n" && !name.starts_with("stride_") && values.iter().any(|value| *value != self.first[*name])
        };
        if let Some((name, _)) = again.iter().find(differs) {
            return Err(format!("the groups differ in {name}, but a grouped GEMM's may differ only in n"));
        }
        let later = again.get("n").into_iter().flatten();
        let later = later.map(|text| text.parse().map_err(|_| format!("n is `{text}`, which is not a valid number")));
        std::iter::once(self.number("n", 128)).chain(later).collect::<Result<_, _>>().map(Some)
    }

    /// Whether a flag has this value, in which case it is taken.
    pub fn takes(&mut self, name: &str, value: &str) -> bool {
        self.first.get(name) == Some(&value) && self.text(name).is_some()
    }

    pub fn is_set(&mut self, name: &str) -> Result<bool, String> {
        self.choice(name, &[("0", false), ("false", false), ("", true), ("1", true), ("true", true)])
    }

    pub fn number<T: FromStr>(&mut self, name: &str, default: T) -> Result<T, String> {
        self.text(name).map_or(Ok(default), |text| {
            text.parse().map_err(|_| format!("{name} is `{text}`, which is not a valid number"))
        })
    }

    /// One of `known`, which pairs each spelling with its meaning. The first is the default.
    pub fn choice<T: Copy>(&mut self, name: &str, known: &[(&str, T)]) -> Result<T, String> {
        let Some(text) = self.text(name) else { return Ok(known[0].1) };
        let found = known.iter().find(|(spelling, _)| spelling.eq_ignore_ascii_case(text));
        found.map(|&(_, meaning)| meaning).ok_or_else(|| format!("{name} {text} is not offered"))
    }

    pub fn ty(&mut self, name: &str, default: ElementType) -> Result<ElementType, String> {
        use ElementType::*;
        let reals =
            [("f32_r", F32), ("f64_r", F64), ("f16_r", F16), ("bf16_r", Bf16), ("c_f32_r", F32), ("c_f64_r", F64)];
        let fp8 = [("f8_r", E4M3), ("bf8_r", E5M2), ("f8_fnuz_r", E4M3Fnuz), ("bf8_fnuz_r", E5M2Fnuz)];
        let others = [("f32_c", C32), ("f64_c", C64), ("h", F16), ("s", F32), ("d", F64), ("c", C32), ("z", C64)];
        self.choice(name, &[&[("default", default)][..], &reals, &fp8, &others].concat())
    }

    pub fn finish(self) -> Result<(), String> {
        if let Some(name) = self.again.into_keys().next() {
            return Err(format!("the option {name} is given twice"));
        }
        self.first.into_keys().next().map_or(Ok(()), |name| Err(format!("the option {name} is not offered")))
    }
}
