//! The WGSL text that is made from Rust: the element types, and a kernel's constants, parameters and bindings.

use std::collections::BTreeMap;

use crate::base::element::{ElementClass, ElementType};
use crate::op::{Access, Description, GROUP, Item, Parameter, Record, Usage, Value};

/// The storage bindings that WebGPU guarantees.
pub(super) const GUARANTEED_BINDINGS: usize = 8;

/// Each more would lengthen the choice that every read of a lesser input makes.
const MAX_SIDE_BINDINGS: usize = 4;

/// The bindings that a kernel's lesser inputs share: what its other operands leave, and at least one.
pub(super) fn side_bindings(parameters: &[Parameter]) -> usize {
    let own = parameters.iter().filter_map(Parameter::usage).count();
    let sides = parameters.iter().filter(|it| matches!(it.value, Value::Side(_) | Value::Factor(_))).count();
    sides.min(GUARANTEED_BINDINGS.saturating_sub(own).clamp(1, MAX_SIDE_BINDINGS))
}

/// Whether `kind` is among the types that have this property.
fn among(has: impl Fn(ElementType) -> bool) -> String {
    let mask: u32 = ElementType::STORABLE.iter().filter(|&&ty| has(ty)).map(|&ty| 1 << ty as u32).sum();
    format!("((1u << kind) & {mask:#x}u) != 0u")
}

/// The figure for `kind`, among the types that have one. An array would be indexed in memory, and would not fold.
fn look_up(figure: impl Fn(ElementType) -> Option<u32>) -> String {
    let by_figure = ElementType::STORABLE.iter().filter_map(|&ty| figure(ty));
    let tests: BTreeMap<_, _> = by_figure.map(|value| (value, among(|ty| figure(ty) == Some(value)))).collect();
    let choose = |rest: Option<String>, (value, test)| {
        Some(rest.map_or(format!("{value}u"), |rest| format!("select({rest}, {value}u, {test})")))
    };
    tests.into_iter().fold(None, choose).unwrap_or_default()
}

/// A narrow type's mantissa, its bias, and the code of its largest finite value.
fn encoding(ty: ElementType) -> Option<[u32; 3]> {
    match ty.class() {
        ElementClass::Half { mantissa, bias } => Some([mantissa, bias, ((2 * bias + 1) << mantissa) - 1]),
        ElementClass::Fp8(it) => Some([it.mantissa as u32, it.bias as u32, it.top.into()]),
        _ => None,
    }
}

fn types() -> String {
    let kinds =
        ElementType::STORABLE.iter().map(|&ty| format!("const {} = {}u;\n", ty.name().to_uppercase(), ty as u32));
    let functions = [
        ("size_of", "u32", look_up(|ty| Some(ty.size() as u32))),
        ("mantissa_of", "u32", look_up(|ty| Some(encoding(ty)?[0]))),
        ("bias_of", "u32", look_up(|ty| Some(encoding(ty)?[1]))),
        ("top_of", "u32", look_up(|ty| Some(encoding(ty)?[2]))),
        ("is_fp8", "bool", among(ElementType::is_fp8)),
        ("is_fnuz", "bool", among(|ty| matches!(ty.class(), ElementClass::Fp8(it) if it.is_fnuz()))),
        ("has_infinity", "bool", among(|ty| !matches!(ty.class(), ElementClass::Fp8(it) if !it.has_infinity))),
    ];
    kinds
        .chain(functions.map(|(name, ty, body)| format!("\nfn {name}(kind: u32) -> {ty} {{\n    return {body};\n}}\n")))
        .collect()
}

fn record(record: &Record) -> String {
    let field = |&(name, words): &(&str, usize)| match words {
        1 => format!("    {name}: u32,\n"),
        _ => format!("    {name}: array<u32, {words}>,\n"),
    };
    format!("\nstruct {} {{\n{}}}\n", record.name, String::from_iter(record.fields.iter().map(field)))
}

fn binding(index: usize, name: &str, Usage { item, access }: Usage, number: ElementType) -> String {
    let item = match item {
        Item::Number => "Words",
        Item::AtomicNumber if number.real() == ElementType::F64 => "atomic<u64>",
        Item::AtomicNumber | Item::AtomicWord => "atomic<u32>",
        Item::Word => "u32",
        Item::Vector => "vec4u",
        Item::Record(record) => record.name,
        Item::Own => &format!("Item_{name}"),
    };
    let access = if access == Access::Read { "read" } else { "read_write" };
    format!("@group(0) @binding({index}) var<storage, {access}> {name}: array<{item}>;\n")
}

/// The fields and bindings are those that `Bound` makes.
pub(super) fn kernel(description: &Description, parameters: &[Parameter]) -> String {
    let mut text = types() + &format!("\nconst GROUP = {GROUP}u;\n");
    text.extend(description.constants.iter().map(|(name, value)| format!("const {name} = {value:#x}u;\n")));
    let mut fields = String::new();
    for (parameter, count) in Parameter::fields(parameters) {
        if let Some(Usage { item: Item::Record(it), .. }) = parameter.usage() {
            text += &record(it);
        }
        let (align, ty) = match parameter.value {
            Value::Matrix { .. } | Value::Side(_) => ("@align(16) ", "Matrix"),
            Value::Factor(_) => ("", "Factor"),
            Value::Pattern(_) => ("", "vec4u"),
            Value::Size(_) => ("", "u32"),
            Value::Exponent(_) => ("", "i32"),
            Value::Array { .. } => continue,
        };
        let ty = if count > 1 { &format!("array<{ty}, {count}>") } else { ty };
        fields += &format!("    {align}{}: {ty},\n", parameter.name);
    }
    text +=
        &format!("\nstruct Params {{\n    grid: Grid,\n{fields}}}\n\n@group(0) @binding(0) var<uniform> p: Params;\n");
    let own = parameters.iter().filter_map(|parameter| Some((parameter.name.to_owned(), parameter.usage()?)));
    let sides =
        (0..side_bindings(parameters)).map(|i| (format!("side{i}"), Usage { item: Item::Word, access: Access::Read }));
    text.extend(
        (1..).zip(own.chain(sides)).map(|(index, (name, usage))| binding(index, &name, usage, description.number)),
    );
    text
}
