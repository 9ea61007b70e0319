//! A vendor's library of matrix products, as the routines see it.

use crate::base::element::ElementType;
use crate::base::error::{Result, error};
use crate::base::shape::{Axis, Shape};
use crate::op::{Product, VECTOR};

/// The libraries keep sizes, and some of their kernels positions within an entry, in 32 bits.
const MAX_SPAN: u64 = i32::MAX as u64;

/// A backend that has one also runs each [`Product`] whose variant has no program, if the library takes it. Such a
/// product's epilogue is a host alpha, a host beta and C, and nothing else.
pub(crate) trait VendorLibrary {
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    fn name(&self) -> &'static str;

    /// The bytes of workspace that the library's kernel for this product needs.
    ///
    /// # Errors
    /// `Unsupported`, with the reason, if it has no kernel that keeps the contract.
    fn workspace(&self, matmul: &Matmul) -> Result<u64>;
}

/// A batch of matrices as BLAS describes them: contiguous lines at a fixed distance.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Lines {
    pub ty: ElementType,
    /// Whether the lines are the columns, and not the rows.
    pub are_columns: bool,
    pub len: u64,
    pub count: u64,
    /// Elements from each line to the next, and from each entry to the next.
    pub pitch: u64,
    pub stride: u64,
    /// Bytes, up to a [`VECTOR`], of which the start of every line is a multiple.
    pub alignment: u64,
}

impl Lines {
    /// In the first of the `ways` that fits, each of which is a value of `are_columns`.
    fn new(name: &str, (ty, shape): (ElementType, Shape), ways: &[bool]) -> Result<Self> {
        let lying = |&are_columns: &bool| {
            let (along, across): (Axis, Axis) =
                if are_columns { (shape.rows, shape.cols) } else { (shape.cols, shape.rows) };
            let pitch = if across.len == 1 { along.len } else { u64::try_from(across.stride).ok()? };
            let stride = u64::try_from(shape.batch.stride).ok()?;
            let alignment = (ty.size() << (shape.start | pitch | stride | VECTOR).trailing_zeros()).min(VECTOR);
            let lines = Self { ty, are_columns, len: along.len, count: across.len, pitch, stride, alignment };
            (along.is_contiguous() && pitch >= along.len).then_some(lines)
        };
        match ways.iter().find_map(lying) {
            None => Err(error!(Unsupported, "{name} is not made of contiguous lines that follow each other forwards")),
            Some(lines) if lines.pitch.saturating_mul(lines.count) > MAX_SPAN => {
                Err(error!(Unsupported, "an entry of {name} spans more than {MAX_SPAN} elements"))
            }
            Some(lines) => Ok(lines),
        }
    }
}

/// Everything from which a library chooses its kernel for `D = alpha A B + beta C`. It holds no address, so the
/// choice repeats from run to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Matmul {
    pub entries: u64,
    pub a: Lines,
    pub b: Lines,
    /// The lines of these two are rows.
    pub c: Lines,
    pub d: Lines,
}

impl Matmul {
    /// # Errors
    /// `Unsupported` if BLAS cannot describe one of these, none of which is empty.
    pub fn new([a, b, c, d]: [(ElementType, Shape); 4]) -> Result<Self> {
        // An input of one line lies both ways. The libraries have the most kernels for inputs along k.
        Ok(Self {
            entries: d.1.count(),
            a: Lines::new("an input", a, &[false, true])?,
            b: Lines::new("an input", b, &[true, false])?,
            d: Lines::new("d", d, &[false])?,
            c: Lines::new("c", c, &[false])?,
        })
    }

    pub fn of(Product { a, b, epilogue, .. }: &Product) -> Result<Self> {
        Self::new([a, b, epilogue.c.as_ref().unwrap_or(&epilogue.d), &epilogue.d].map(|it| (it.ty, it.shape)))
    }
}

#[test]
fn lines_say_their_direction_and_alignment_or_why_blas_lacks_them() {
    let lines = |shape| Lines::new("a", (ElementType::F16, shape), &[false, true]).map_err(|e| e.to_string());
    let told = |shape| lines(shape).map(|it| (it.are_columns, it.pitch, it.alignment));
    let wide = Shape::packed(2, 3, 24);
    assert_eq!(told(wide), Ok((false, 24, 16)));
    assert_eq!(told(wide.transposed()), Ok((true, 24, 16)));
    assert_eq!(told(wide.block(0..3, 2..9)), Ok((false, 24, 4)));
    assert_eq!(told(wide.repeated(2, 73)), Ok((false, 24, 2)));
    let rows = |stride| Shape { rows: Axis { len: 3, stride }, ..wide };
    for shape in [wide.reversed(), rows(0), rows(23), Shape { start: 72, ..wide }.repeated(2, -72)] {
        assert!(lines(shape).unwrap_err().contains("contiguous lines"), "{shape:?}");
    }
    assert!(lines(rows(1 << 30)).unwrap_err().contains("spans more"));
}
