//! What one model needs in memory, and a table for several.

use std::io::{self, Write};

use ggufix::Kind;
use ggufix::memory::{self, Estimate, Fit, Needs, cache_type_name, format_bytes};
use ggufix::words::{count, list, number, quote_path};

use super::style::{GOOD, HEADING, LABEL, NOTE, WARNING, paint};
use super::table::{Align, Cell, Table};

const SIZES: [&str; 4] = ["weights", "context", "compute", "total"];

pub fn print(out: &mut dyn Write, estimates: &[Estimate]) -> io::Result<()> {
    match estimates {
        [] => return Ok(()),
        [only] => print_one(out, only)?,
        _ => print_table(out, estimates)?,
    }
    writeln!(out)?;
    print_notes(out, estimates)
}

fn sizes(needs: Needs) -> [String; 4] {
    [needs.weights, needs.context, needs.compute, needs.total()].map(format_bytes)
}

fn print_one(out: &mut dyn Write, estimate: &Estimate) -> io::Result<()> {
    let path = paint(HEADING, quote_path(&estimate.path));
    let tokens = count(estimate.context_length, "token");
    writeln!(out, "{path} with a context of {tokens} in {}", cache_type_name(estimate.cache_type))?;
    let row = |out: &mut dyn Write, label: &str, size: &str, remark: &str| {
        let line = format!("  {} {size:>11}  {remark}", paint(LABEL, format!("{label:9}")));
        writeln!(out, "{}", line.trim_end())
    };
    let [weights, context, compute, _] = sizes(estimate.parts[0].needs);
    row(out, "weights", &weights, "")?;
    row(out, "context", &context, &estimate.context_layout)?;
    row(out, "compute", &compute, "")?;
    for part in &estimate.parts[1..] {
        let label = match part.kind {
            Kind::Projector => "projector",
            Kind::Adapter | Kind::ControlVector => "adapter",
            _ => "draft",
        };
        row(out, label, &format_bytes(part.needs.total()), &quote_path(&part.path))?;
    }
    row(out, "total", &format_bytes(estimate.needs.total()), "")?;
    match &estimate.fit {
        Some(fit) => print_fit(out, fit),
        None => Ok(()),
    }
}

fn print_fit(out: &mut dyn Write, fit: &Fit) -> io::Result<()> {
    let verdict = if fit.fits { paint(GOOD, "fits") } else { paint(WARNING, "does not fit wholly") };
    writeln!(out, "\n{verdict} on {}", gpu(fit))?;
    let mut row = |label: &str, text: String| writeln!(out, "  {} {text}", paint(LABEL, format!("{label:15}")));
    let largest = fit.largest_context.map(|tokens| format!("{} with every layer on the GPU", count(tokens, "token")));
    row("largest context", largest.unwrap_or("none with every layer on the GPU".into()))?;
    row("on the GPU", format!("{}: {}", format_bytes(fit.on_gpu), placement(fit)))?;
    row("in main memory", format_bytes(fit.on_host))?;
    row("flags", fit.flags.clone())
}

fn gpu(fit: &Fit) -> String {
    format!("a GPU with {}, of which {} stay free", format_bytes(fit.gpu), format_bytes(fit.margin))
}

fn placement(fit: &Fit) -> String {
    let layers = format!("{} of {}", fit.gpu_layers, count(fit.layers, "layer"));
    match fit.cpu_expert_layers {
        0 => layers,
        blocks => format!("{layers}, without the experts of {}", count(blocks, "block")),
    }
}

fn print_table(out: &mut dyn Write, estimates: &[Estimate]) -> io::Result<()> {
    let first = &estimates[0];
    let mut columns = vec![("model", Align::Left), ("tokens", Align::Right)];
    columns.extend(SIZES.map(|heading| (heading, Align::Right)));
    if first.fit.is_some() {
        columns.extend([("fits", Align::Left), ("flags", Align::Left)]);
    }
    let mut table = Table::new(columns);
    let largest = memory::largest_that_fits(estimates);
    let mut rows: Vec<(usize, &Estimate)> = estimates.iter().enumerate().collect();
    rows.sort_by_key(|(_, estimate)| estimate.needs.weights);
    for (position, estimate) in rows {
        let mut row = vec![Cell::from(quote_path(&estimate.path)), number(estimate.context_length).into()];
        row.extend(sizes(estimate.needs).map(Cell::from));
        if let Some(fit) = &estimate.fit {
            row.push(match (fit.fits, fit.gpu_layers) {
                _ if largest == Some(position) => Cell::styled("yes, largest", GOOD),
                (true, _) => "yes".into(),
                (false, 0) => "no".into(),
                (false, _) => "partly".into(),
            });
            row.push(fit.flags.as_str().into());
        }
        table.push(row);
    }
    table.print(out)?;
    if first.parts.len() > 1 {
        writeln!(out, "\nEach row includes {}.", list(first.parts[1..].iter().map(|part| quote_path(&part.path))))?;
    }
    match (&first.fit, largest) {
        (Some(fit), Some(position)) => {
            let path = paint(GOOD, quote_path(&estimates[position].path));
            writeln!(out, "\n{path} is the largest that fits on {}.", gpu(fit))
        }
        (Some(fit), None) => writeln!(out, "\nNone fits wholly on {}.", gpu(fit)),
        (None, _) => Ok(()),
    }
}

/// Each note once. One that does not hold for all models names those that it is about.
fn print_notes(out: &mut dyn Write, estimates: &[Estimate]) -> io::Result<()> {
    let mut printed = std::collections::HashSet::new();
    for note in estimates.iter().flat_map(|estimate| &estimate.notes) {
        if !printed.insert(note) {
            continue;
        }
        let about: Vec<&Estimate> = estimates.iter().filter(|estimate| estimate.notes.contains(note)).collect();
        write!(out, "{} ", paint(NOTE, "note:"))?;
        if about.len() < estimates.len() {
            write!(out, "{}: ", list(about.iter().map(|estimate| quote_path(&estimate.path))))?;
        }
        writeln!(out, "{note}")?;
    }
    Ok(())
}
