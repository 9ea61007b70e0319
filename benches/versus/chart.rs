//! The ratios of one run as an SVG bar chart, on a logarithmic axis through 1.

use std::fmt::Write;

use wavelin::BackendKind;

const LEFT: f64 = 150.0;
const WIDTH: f64 = 560.0;
const TOP: f64 = 64.0;
const ROW: f64 = 26.0;
/// The ends of the axis, as powers of two.
const AXIS: [i32; 2] = [-5, 4];

fn x_of(ratio: f64) -> f64 {
    let [low, high] = AXIS.map(f64::from);
    LEFT + WIDTH * (ratio.log2().clamp(low, high) - low) / (high - low)
}

fn colour(backend: BackendKind) -> &'static str {
    if backend == BackendKind::Hip { "#0072b2" } else { "#e69f00" }
}

/// `bars` has a case's backends next to each other.
pub fn draw(card: &str, bars: &[(&str, BackendKind, f64)]) -> Result<String, std::fmt::Error> {
    let cases: Vec<_> = bars.chunk_by(|x, y| x.0 == y.0).collect();
    let (width, bottom, mut svg) = (LEFT + WIDTH + 40.0, TOP + ROW * cases.len() as f64, String::new());
    let size = format!(r#"width="{width}" height="{}""#, bottom + 28.0);
    writeln!(svg, r#"<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12">"#)?;
    writeln!(svg, r#"<rect {size} fill="white"/>"#)?;
    let title = "The vendor's time over wavelin's, on an";
    writeln!(svg, r#"<text x="12" y="22" font-size="14">{title} {card}. Right of 1 is faster.</text>"#)?;
    for (x, backend) in [(LEFT, BackendKind::Hip), (LEFT + 70.0, BackendKind::Wgpu)] {
        writeln!(svg, r#"<rect x="{x}" y="38" width="12" height="10" fill="{}"/>"#, colour(backend))?;
        writeln!(svg, r#"<text x="{}" y="47">{backend}</text>"#, x + 16.0)?;
    }
    for power in AXIS[0]..=AXIS[1] {
        let (x, stroke) = (x_of(2f64.powi(power)), if power == 0 { "black" } else { "#ddd" });
        let label = format!("{}{}", if power < 0 { "1/" } else { "" }, 1 << power.abs());
        writeln!(svg, r#"<path d="M{x:.1} {} V{bottom}" stroke="{stroke}"/>"#, TOP - 4.0)?;
        writeln!(svg, r#"<text x="{x:.1}" y="{}" text-anchor="middle">{label}</text>"#, bottom + 16.0)?;
    }
    for (row, case) in cases.iter().enumerate() {
        let top = TOP + ROW * row as f64;
        writeln!(svg, r#"<text x="{}" y="{}" text-anchor="end">{}</text>"#, LEFT - 12.0, top + 14.0, case[0].0)?;
        for (i, &(_, backend, ratio)) in case.iter().enumerate() {
            let (y, from, to) = (top + 11.0 * i as f64, x_of(1.0), x_of(ratio));
            let (x, length, fill) = (from.min(to), (to - from).abs(), colour(backend));
            writeln!(svg, r#"<rect x="{x:.1}" y="{y}" width="{length:.1}" height="10" fill="{fill}"/>"#)?;
            let (x, anchor) = if ratio < 1.0 { (to - 4.0, "end") } else { (to + 4.0, "start") };
            writeln!(
                svg,
                r#"<text x="{x:.1}" y="{}" font-size="10" text-anchor="{anchor}">{ratio:.2}</text>"#,
                y + 9.0
            )?;
        }
    }
    Ok(svg + "</svg>\n")
}
