//! Draws the cost of a replacement against the number of plugins.

use std::time::Duration;

use indexmap::IndexMap;
use plotters::prelude::*;

use crate::{Result, engine::SIZES, shown};

const COLOURS: [RGBColor; 5] =
    [RGBColor(0, 114, 178), RGBColor(86, 180, 233), RGBColor(213, 94, 0), RGBColor(0, 158, 115), RGBColor(90, 90, 90)];

/// Writes the chart beside the release build, from where it is copied to `docs/`.
pub fn draw(series: &IndexMap<&str, Vec<Duration>>) -> Result {
    let path = crate::built("replacement.svg")?;
    let canvas = SVGBackend::new(&path, (720, 420)).into_drawing_area();
    canvas.fill(&WHITE)?;
    let mut chart = ChartBuilder::on(&canvas)
        .caption("Replacing one plugin among N", ("sans-serif", 22))
        .margin(24)
        .x_label_area_size(40)
        .y_label_area_size(60)
        .build_cartesian_2d((10.0..10_000.0).log_scale(), (1e-7..0.1).log_scale())?;
    let time = |seconds: &f64| shown(Duration::from_secs_f64(*seconds));
    let mut mesh = chart.configure_mesh();
    mesh.max_light_lines(0).label_style(("sans-serif", 15)).x_desc("Plugins");
    mesh.x_label_formatter(&|count| format!("{count:.0}")).y_label_formatter(&time).draw()?;
    for ((name, times), colour) in series.iter().zip(COLOURS) {
        let points = SIZES.iter().zip(times).map(|(size, time)| (*size as f64, time.as_secs_f64()));
        let stroke = colour.stroke_width(2);
        let line = chart.draw_series(LineSeries::new(points, stroke))?;
        line.label(*name).legend(move |(x, y)| PathElement::new([(x, y), (x + 18, y)], stroke));
    }
    let mut legend = chart.configure_series_labels();
    legend.position(SeriesLabelPosition::UpperLeft).label_font(("sans-serif", 15)).background_style(WHITE).draw()?;
    Ok(canvas.present()?)
}
