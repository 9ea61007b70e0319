//! The ratios of one run as an SVG bar chart, on a logarithmic axis through 1.

use std::error::Error;

use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};
use wavelin::BackendKind;

/// The ends of the axis, as powers of two.
const AXIS: [i32; 2] = [-5, 4];
/// Pixels for each case.
const ROW: u32 = 28;
const COLOURS: [(BackendKind, RGBColor); 2] =
    [(BackendKind::Hip, RGBColor(0, 114, 178)), (BackendKind::Wgpu, RGBColor(230, 159, 0))];

fn text(size: u32, side: HPos) -> TextStyle<'static> {
    TextStyle::from(("sans-serif", size)).pos(Pos::new(side, VPos::Center))
}

/// `bars` has a case's backends next to each other.
pub fn draw(card: &str, bars: &[(&str, BackendKind, f64)]) -> Result<String, Box<dyn Error>> {
    let cases: Vec<_> = bars.chunk_by(|x, y| x.0 == y.0).collect();
    let ([low, high], rows, mut svg) = (AXIS.map(f64::from), cases.len().max(1), String::new());
    {
        let page = SVGBackend::with_string(&mut svg, (750, 80 + ROW * rows as u32)).into_drawing_area();
        page.fill(&WHITE)?;
        // x is the ratio's power of two, and y counts rows down from the top.
        let mut chart = ChartBuilder::on(&page)
            .caption(
                format!("The vendor's time over wavelin's, on an {card}. Right of 1 is faster."),
                ("sans-serif", 18),
            )
            .margin(12)
            .margin_left(170)
            .margin_right(40)
            .x_label_area_size(24)
            .build_cartesian_2d(low..high, -(rows as f64)..0.0)?;
        chart
            .configure_mesh()
            .disable_y_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.15))
            .x_labels(AXIS[0].abs_diff(AXIS[1]) as usize + 1)
            .x_label_formatter(&|power| format!("{}{}", if *power < 0.0 { "1/" } else { "" }, power.abs().exp2()))
            .label_style(("sans-serif", 15))
            .draw()?;
        chart.draw_series(cases.iter().zip(0..).map(|(case, row)| {
            EmptyElement::at((low, -f64::from(row) - 0.5))
                + Text::new(case[0].0.to_owned(), (-12, 0), text(15, HPos::Right))
        }))?;
        for ((backend, colour), top) in COLOURS.into_iter().zip([0.1, 0.5]) {
            let placed: Vec<_> = (cases.iter().zip(0..))
                .filter_map(|(case, row)| Some((case.iter().find(|bar| bar.1 == backend)?.2, -f64::from(row) - top)))
                .map(|(ratio, y)| (ratio, ratio.log2().clamp(low, high), y))
                .collect();
            chart
                .draw_series(
                    placed.iter().map(|&(_, x, y)| Rectangle::new([(0.0, y), (x, y - 0.37)], colour.filled())),
                )?
                .label(backend.to_string())
                .legend(move |(x, y)| Rectangle::new([(x, y - 5), (x + 14, y + 5)], colour.filled()));
            chart.draw_series(placed.iter().map(|&(ratio, x, y)| {
                let (gap, side) = if ratio < 1.0 { (-4, HPos::Right) } else { (4, HPos::Left) };
                EmptyElement::at((x, y - 0.2)) + Text::new(format!("{ratio:.2}"), (gap, 0), text(13, side))
            }))?;
        }
        chart.draw_series([PathElement::new([(0.0, 0.0), (0.0, -(rows as f64))], BLACK)])?;
        let mut legend = chart.configure_series_labels();
        legend
            .position(SeriesLabelPosition::UpperRight)
            .background_style(WHITE)
            .label_font(("sans-serif", 15))
            .draw()?;
        page.present()?;
    }
    Ok(svg)
}
