//! The types of a model's tensors on one screen: a line for each kind of tensor, and a character for each block.

use std::collections::BTreeMap;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use ggufix::format::TensorType;
use ggufix::words::{count, shape};
use ggufix::{BlockMap, BlockStack, Tensor, TypeNames};

use super::style::{HEADING, LABEL, paint};
use super::table::Align::Left;
use super::table::Table;

const BLOCKS_PER_LINE: usize = 64;
const MAX_KIND_WIDTH: usize = 48;
const MAX_OTHERS: usize = 16;
const MAX_TYPES_IN_LEGEND: usize = 8;
const ABSENT: char = '-';
/// For a type whose usual symbol another type has taken.
const SPARE_SYMBOLS: &str = "abcdefgijkmnopqrstuvwxyz";
const COLOURS: [AnsiColor; 6] =
    [AnsiColor::Cyan, AnsiColor::Yellow, AnsiColor::Magenta, AnsiColor::Green, AnsiColor::Blue, AnsiColor::Red];

/// A character and a colour for each type.
struct Legend<'a> {
    symbols: BTreeMap<TensorType, (char, Style)>,
    names: &'a TypeNames,
}

impl<'a> Legend<'a> {
    /// The commonest types choose first. A quantized type prefers the digit in its name.
    fn new(map: &BlockMap, names: &'a TypeNames) -> Self {
        let mut counts: BTreeMap<TensorType, usize> = BTreeMap::new();
        for (_, tensor) in map.stacks.iter().flat_map(|stack| &stack.rows).flat_map(|row| &row.tensors) {
            *counts.entry(tensor.ty()).or_default() += 1;
        }
        let mut types = Vec::from_iter(counts);
        types.sort_by_key(|(_, tensors)| std::cmp::Reverse(*tensors));

        let mut symbols = BTreeMap::new();
        let mut taken = String::new();
        for (index, (ty, _)) in types.into_iter().enumerate() {
            let usual = match ty {
                TensorType::F32 => Some('.'),
                TensorType::F16 => Some('h'),
                TensorType::BF16 => Some('B'),
                _ => names.of(ty).chars().find(char::is_ascii_digit),
            };
            let symbol = usual.into_iter().chain(SPARE_SYMBOLS.chars()).find(|symbol| !taken.contains(*symbol));
            taken.extend(symbol);
            let style = if ty == TensorType::F32 { LABEL } else { COLOURS[index % COLOURS.len()].on_default() };
            symbols.insert(ty, (symbol.unwrap_or('?'), style));
        }
        Self { symbols, names }
    }

    fn symbol(&self, ty: TensorType) -> String {
        self.symbols.get(&ty).map(|(symbol, style)| paint(*style, symbol)).unwrap_or_default()
    }

    /// `Q4_K` for one type, and `4=Q4_K 6=Q6_K` for several.
    fn explain(&self, tensors: &[(u32, &Tensor)]) -> String {
        let mut types: Vec<TensorType> = tensors.iter().map(|(_, tensor)| tensor.ty()).collect();
        types.sort_unstable();
        types.dedup();
        if let [only] = types[..] {
            return self.names.of(only);
        }
        let pair = |ty: &TensorType| format!("{}={}", self.symbol(*ty), self.names.of(*ty));
        types.iter().take(MAX_TYPES_IN_LEGEND).map(pair).collect::<Vec<_>>().join(" ")
    }
}

pub fn print(out: &mut dyn Write, map: &BlockMap, names: &TypeNames) -> io::Result<()> {
    let legend = Legend::new(map, names);
    for stack in &map.stacks {
        print_stack(out, stack, &legend)?;
    }
    if map.others.is_empty() {
        return Ok(());
    }
    let mut table = Table::new([("outside the blocks", Left), ("shape", Left), ("type", Left)]);
    for tensor in map.others.iter().take(MAX_OTHERS) {
        table.push([tensor.name().to_string(), shape(tensor.dims()), names.of(tensor.ty())]);
    }
    table.print(out)?;
    if map.others.len() > MAX_OTHERS {
        writeln!(out, "and {}, which --tensors lists", count(map.others.len() - MAX_OTHERS, "more tensor"))?;
    }
    Ok(())
}

/// A stack with more blocks than fit on a line is printed in several bands.
fn print_stack(out: &mut dyn Write, stack: &BlockStack, legend: &Legend) -> io::Result<()> {
    let title = format!("{}, {}", stack.name, count(stack.blocks.len(), "block"));
    let widest_kind = stack.rows.iter().map(|row| row.kind.len()).max().unwrap_or(0);
    let width = widest_kind.max(title.len()).min(MAX_KIND_WIDTH);
    let bands: Vec<&[u32]> = stack.blocks.chunks(BLOCKS_PER_LINE).collect();
    let band_of = |block: u32| stack.blocks.partition_point(|&other| other < block) / BLOCKS_PER_LINE;

    let mut lines = vec![Vec::new(); bands.len()];
    for row in &stack.rows {
        for tensors in row.tensors.chunk_by(|a, b| band_of(a.0) == band_of(b.0)) {
            let band = band_of(tensors[0].0);
            let cell = |block: &u32| match tensors.binary_search_by_key(block, |(block, _)| *block) {
                Ok(position) => legend.symbol(tensors[position].1.ty()),
                Err(_) => paint(LABEL, ABSENT),
            };
            let cells: String = bands[band].iter().map(cell).collect();
            lines[band].push(format!("{:width$}  {cells}  {}", row.kind, legend.explain(tensors)));
        }
    }
    for (blocks, lines) in bands.into_iter().zip(lines) {
        let ruler: String = blocks.iter().step_by(10).map(|block| format!("{block:<10}")).collect();
        writeln!(out, "{}  {}", paint(HEADING, format!("{title:width$}")), paint(LABEL, ruler.trim_end()))?;
        writeln!(out, "{}\n", lines.join("\n"))?;
    }
    Ok(())
}
