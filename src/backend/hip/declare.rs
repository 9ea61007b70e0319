//! The HIP text that is made from Rust: the element types, and a kernel's constants and parameters.

use crate::base::element::{ElementClass, ElementType};
use crate::op::{Access, Description, GROUP, Item, Parameter, Record, Usage, Value};

/// What `lib/number.hip` builds the element types from.
pub(super) fn types() -> String {
    let (mut text, mut narrow, mut fp8, mut sizes) = <(String, String, String, String)>::default();
    for &ty in ElementType::STORABLE {
        let kind = ty.name().to_uppercase();
        text += &format!("constexpr u32 {kind} = {};\n", ty as u32);
        sizes += &format!(" X({kind}, {})", ty.size());
        if ty.is_narrow() {
            narrow += &format!(" X({kind}, {ty})");
        }
        if let ElementClass::Fp8(it) = ty.class() {
            fp8 += &format!(
                " X({ty}, {}, {}, {:#x}, {}, {})",
                it.mantissa,
                it.bias,
                it.top,
                it.is_fnuz(),
                it.has_infinity
            );
        }
    }
    text + &format!(
        "constexpr u32 GROUP = {GROUP};\n\
         #define EACH_SIZE(X){sizes}\n\
         #define EACH_NARROW_TYPE(X){narrow}\n\
         #define EACH_FP8_TYPE(X){fp8}\n"
    )
}

fn record(record: &Record) -> String {
    let field = |&(name, words): &(&str, usize)| match words {
        1 => format!("    u32 {name};\n"),
        _ => format!("    u32 {name}[{words}];\n"),
    };
    format!("\nstruct {} {{\n{}}};\n", record.name, String::from_iter(record.fields.iter().map(field)))
}

fn pointer(Usage { item, access }: Usage) -> String {
    let item = match item {
        Item::Number | Item::AtomicNumber => "Words",
        Item::Word | Item::AtomicWord => "u32",
        Item::Vector => "Pack<u32, 4>",
        Item::Record(record) => record.name,
        Item::Own => "void",
    };
    format!("{}{item} *", if access == Access::Read { "const " } else { "" })
}

/// The fields are those that `encode` writes.
pub(super) fn kernel(description: &Description, parameters: &[Parameter]) -> String {
    let constants = description.constants.iter().map(|(name, value)| format!("constexpr u32 {name} = {value:#x};\n"));
    let (mut text, mut fields) = (String::from_iter(constants), String::new());
    for (parameter, count) in Parameter::fields(parameters) {
        if let Some(Usage { item: Item::Record(it), .. }) = parameter.usage() {
            text += &record(it);
        }
        let ty = match parameter.value {
            Value::Matrix { .. } | Value::Side(_) => "Matrix ".into(),
            Value::Factor(_) => "Factor ".into(),
            Value::Array { usage, .. } => pointer(usage),
            Value::Pattern(_) => "Pattern ".into(),
            Value::Size(_) => "u64 ".into(),
            Value::Exponent(_) => "i64 ".into(),
        };
        let length = if count > 1 { &format!("[{count}]") } else { "" };
        fields += &format!("    {ty}{}{length};\n", parameter.name);
    }
    text + &format!("\nstruct Params {{\n    Grid grid;\n{fields}}};\n")
}
