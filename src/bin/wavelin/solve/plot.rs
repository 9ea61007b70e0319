//! The residual against the steps as an SVG chart, with a curve for each attempt.

use std::path::Path;

use plotters::prelude::*;
use wavelin::__private::files;

use super::watch::Curve;
use crate::files::{check_output, is_same_place};
use crate::{Outcome, args};

/// They can be told apart with the common kinds of colour blindness.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];

/// A residual is drawn no further than these powers of ten, and the title has so many characters of the file's name.
const POWERS: [f64; 2] = [-18.0, 12.0];
const LONGEST_NAME: usize = 48;

/// Refuses a bad name before any work is done.
pub fn check(path: &Path, system: &args::System) -> Outcome {
    check_output(path, &system.inputs())?;
    let shown = path.display();
    if is_same_place(path, &system.output) {
        return Err(format!("the plot {shown} is the same file as the output; choose another name").into());
    }
    if path == "-" || path.extension().is_some_and(|extension| !extension.eq_ignore_ascii_case("svg")) {
        return Err(format!("{shown}: a plot is written as SVG, so give it a name that ends in .svg").into());
    }
    Ok(())
}

pub fn save(path: &Path, args: &args::Solve, curves: &[(String, Curve)], is_solved: bool) -> Outcome {
    let title = format!("{}: {}", name_of(&args.system.a), if is_solved { "solved" } else { "not solved" });
    let svg = draw(&title, curves, args.rtol)?;
    Ok(files::save(path, |file| file.write_all(svg.as_bytes()))?)
}

/// plotters escapes markup, but not the characters that XML cannot hold at all.
fn name_of(path: &Path) -> String {
    let name =
        if path == "-" { "standard input".into() } else { path.file_name().unwrap_or_default().to_string_lossy() };
    let held = |it: char| if it.is_control() || matches!(it, '\u{fffe}' | '\u{ffff}') { '\u{fffd}' } else { it };
    name.chars().take(LONGEST_NAME).map(held).chain(name.chars().nth(LONGEST_NAME).map(|_| '…')).collect()
}

fn power(residual: f64) -> f64 {
    residual.log10().clamp(POWERS[0], POWERS[1])
}

fn placed(curve: &Curve) -> impl Iterator<Item = (f64, f64)> {
    curve.points().filter(|point| !point.1.is_nan()).map(|(step, residual)| (step as f64, power(residual)))
}

fn draw(title: &str, curves: &[(String, Curve)], rtol: f64) -> Outcome<String> {
    let (tolerance, mut svg) = ((rtol > 0.0).then(|| power(rtol)), String::new());
    let powers = curves.iter().flat_map(|(_, curve)| placed(curve)).map(|point| point.1).chain(tolerance);
    let (low, high) = powers.fold((-1.0, 0.0), |(low, high), power| (power.min(low), power.max(high)));
    let (low, high) = (low.floor() - 0.5, high.ceil() + 0.5);
    let steps = curves.iter().map(|(_, curve)| curve.steps()).fold(1, u64::max) as f64;
    {
        let page = SVGBackend::with_string(&mut svg, (800, 460 + 22 * (curves.len() as u32 + 1))).into_drawing_area();
        page.fill(&WHITE)?;
        let (above, below) = page.split_vertically(450);
        let mut chart = ChartBuilder::on(&above)
            .caption(title, ("sans-serif", 22))
            .margin(14)
            .margin_right(30)
            .x_label_area_size(46)
            .y_label_area_size(70)
            .build_cartesian_2d(0.0..steps, low..high)?;
        chart
            .configure_mesh()
            .max_light_lines(0)
            .bold_line_style(BLACK.mix(0.15))
            // No more marks than whole numbers, so that each is one.
            .x_labels((steps as usize + 1).min(11))
            .y_labels(((high - low) as usize).min(12))
            .x_label_formatter(&|step| format!("{step:.0}"))
            .y_label_formatter(&|power| format!("1e{}", power.round() as i32))
            .x_desc("Steps")
            .y_desc("Relative residual")
            .label_style(("sans-serif", 16))
            .draw()?;
        let limit = tolerance
            .map(|power| (format!("rtol {rtol:e}"), vec![(0.0, power), (steps, power)], BLACK.stroke_width(1)));
        let coloured = curves.iter().zip(COLOURS.into_iter().cycle());
        let lines =
            coloured.map(|((label, curve), colour)| (label.clone(), placed(curve).collect(), colour.stroke_width(2)));
        // The key is below the chart, where it hides no curve.
        for ((label, points, style), y) in lines.chain(limit).zip((10..).step_by(22)) {
            chart.draw_series([PathElement::new(points, style)])?;
            below.draw(&PathElement::new([(84, y), (110, y)], style))?;
            below.draw(&Text::new(label, (118, y - 6), ("sans-serif", 16)))?;
        }
        page.present()?;
    }
    Ok(svg)
}
