//! Reads `specimens/*.txt`, which describe a small sound projector of each type.

use anyhow::{Context, Result, bail, ensure};
use ggufix_format::TensorType;
use ggufix_profile::{Medium, stack_prefix};

const FILES: [&str; 7] = [
    include_str!("specimens/shared.txt"),
    include_str!("specimens/vision.txt"),
    include_str!("specimens/audio.txt"),
    include_str!("specimens/speech.txt"),
    include_str!("specimens/chatterbox.txt"),
    include_str!("specimens/kokoro.txt"),
    include_str!("specimens/zonos.txt"),
];
/// The values of a size that no line describes. They are multiples of 32, so that rows can be quantized.
const FREE_SIZE: &str = "96 or 160";

/// How to build projectors of one type.
#[derive(Clone)]
pub struct Recipe {
    pub medium: Medium,
    pub name: String,
    /// Each key with its values, which ` or ` separates.
    pub keys: Vec<(String, String)>,
    pub terms: Vec<Term>,
    pub stacks: Vec<Stack>,
    pub tensors: Vec<TensorRecipe>,
    /// Other sound forms, each a list of `NAME = VALUE` for keys and sizes.
    pub forms: Vec<String>,
    /// Lists of `KEY = VALUE` to try on the finished projector.
    pub tries: Vec<String>,
    /// Conditions that the build may or may not turn out to have.
    pub requirements: Vec<String>,
    /// The formula for the width of the embeddings.
    pub gives: String,
    /// The options of the probe, which `xtask/c/projector.c` lists.
    pub options: String,
    /// A run takes so long that shapes are tried on the graph that loading builds, if that has the tensor.
    pub is_slow: bool,
    /// Another part, without which this one does not run.
    pub companion: Option<Box<Recipe>>,
}

#[derive(Clone)]
pub struct Term {
    pub name: String,
    /// Its values in a specimen, which ` or ` separates.
    pub values: String,
    /// How to find it in any file. `None` means from the first tensor that has it as a whole dimension.
    pub formula: Option<String>,
}

#[derive(Clone)]
pub struct Stack {
    pub prefix: String,
    /// The number of blocks in a specimen.
    pub count: String,
    /// The clauses for the profile.
    pub clauses: String,
}

#[derive(Clone)]
pub struct TensorRecipe {
    pub stem: String,
    pub shape: Vec<String>,
    pub ty: TensorType,
    pub condition: Option<String>,
}

struct Entry {
    /// `part`, or the name of a medium.
    kind: &'static str,
    name: &'static str,
    body: &'static str,
}

/// The recipe of every type, as it applies to this runtime.
pub fn recipes(runtime: &str) -> Result<Vec<Recipe>> {
    let entries = entries()?;
    let types = entries.iter().filter(|entry| entry.kind != "part");
    types.map(|entry| recipe(entry, &entries, runtime)).collect()
}

/// A projector of this type with the usual keys and no blocks.
pub fn bare_recipe(name: &str) -> Result<Recipe> {
    let entry = Entry { kind: "audio", name: "", body: "use sound\nkey .block_count = 0\nweight a.post_ln width" };
    Ok(Recipe { name: name.to_owned(), ..recipe(&entry, &entries()?, "")? })
}

fn entries() -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for text in FILES.iter().flat_map(|file| file.split("\n[").skip(1)) {
        let (title, body) = text.split_once("]\n").context("a title is not closed")?;
        let (kind, names) = title.split_once(' ').context("a title has only one word")?;
        entries.extend(names.split(' ').map(|name| Entry { kind, name, body }));
    }
    Ok(entries)
}

fn recipe(entry: &Entry, entries: &[Entry], runtime: &str) -> Result<Recipe> {
    let medium = Medium::ALL.into_iter().find(|medium| medium.name() == entry.kind);
    let mut recipe = Recipe::new(medium.with_context(|| format!("{} is not a medium", entry.kind))?, entry.name);
    recipe.read(entry.body, entries, runtime).with_context(|| format!("in the specimen of {}", entry.name))?;
    recipe.add_what_is_implied();
    Ok(recipe)
}

fn find<'a>(entries: &'a [Entry], name: &str) -> Result<&'a Entry> {
    entries.iter().find(|entry| entry.name == name).with_context(|| format!("there is no part {name}"))
}

/// `a.{b,c}` is `a.b` and `a.c`.
fn expand_braces(line: &str) -> Vec<String> {
    let Some((before, rest)) = line.split_once('{') else { return vec![line.to_owned()] };
    let (choices, after) = rest.split_once('}').unwrap_or((rest, ""));
    choices.split(',').flat_map(|choice| expand_braces(&format!("{before}{choice}{after}"))).collect()
}

/// Replaces the item with the same name, or adds the item at the end.
fn put<T>(items: &mut Vec<T>, item: T, name: fn(&T) -> &String) {
    match items.iter_mut().find(|old| name(old) == name(&item)) {
        Some(old) => *old = item,
        None => items.push(item),
    }
}

impl Recipe {
    fn new(medium: Medium, name: &str) -> Self {
        Self {
            medium,
            name: name.to_owned(),
            keys: Vec::new(),
            terms: Vec::new(),
            stacks: Vec::new(),
            tensors: Vec::new(),
            forms: Vec::new(),
            tries: Vec::new(),
            requirements: Vec::new(),
            gives: "Out".to_owned(),
            options: String::new(),
            is_slow: false,
            companion: None,
        }
    }

    /// The title of its section in a profile.
    pub fn title(&self) -> String {
        format!("{}/{}", self.medium.name(), self.name)
    }

    /// The statements of a profile that come straight from the recipe: its terms and stacks.
    pub fn definitions(&self) -> Vec<String> {
        let terms = self.terms.iter().map(|term| format!("let {}; is {}", term.name, self.formula_of(term)));
        terms.chain(self.stacks.iter().map(|stack| format!("stack {}; {}", stack.prefix, stack.clauses))).collect()
    }

    fn formula_of(&self, term: &Term) -> String {
        let dimension = self.tensors.iter().find_map(|tensor| {
            let axis = tensor.shape.iter().position(|size| *size == term.name)?;
            Some(format!("dim({}, {axis})", tensor.stem))
        });
        term.formula.clone().or(dimension).unwrap_or_else(|| "0".to_owned())
    }

    fn read(&mut self, body: &str, entries: &[Entry], runtime: &str) -> Result<()> {
        let body = body.replace('$', self.medium.tensor_prefix());
        let lines = body.lines().filter(|line| !line.is_empty() && !line.starts_with("# "));
        for line in lines.flat_map(expand_braces) {
            let mut line = line.as_str();
            if let Some((only_on, rest)) = line.strip_prefix("on ").and_then(|rest| rest.split_once(": ")) {
                if only_on != runtime {
                    continue;
                }
                line = rest;
            }
            if let Some(name) = line.strip_prefix("beside ") {
                self.companion = Some(Box::new(recipe(find(entries, name)?, entries, runtime)?));
                continue;
            }
            let Some(used) = line.strip_prefix("use ") else {
                self.read_line(line).with_context(|| format!("in `{line}`"))?;
                continue;
            };
            let mut words = used.split(' ');
            let name = words.next().unwrap_or_default();
            let mut text = find(entries, name)?.body.to_owned();
            for (index, argument) in words.enumerate() {
                text = text.replace(&format!("#{}", index + 1), argument);
            }
            self.read(&text, entries, runtime)?;
        }
        Ok(())
    }

    fn read_line(&mut self, line: &str) -> Result<()> {
        let (kind, rest) = line.split_once(' ').context("the line has only one word")?;
        let (head, clauses) = rest.split_once("; ").unwrap_or((rest, ""));
        let clause = |words: &str| clauses.split("; ").find_map(|clause| clause.strip_prefix(words)).map(String::from);
        let assignment = || head.split_once(" = ").map(|(a, b)| (a.to_owned(), b.to_owned())).context("no ` = `");
        match kind {
            "key" => put(&mut self.keys, assignment()?, |(name, _)| name),
            "let" | "size" => {
                let (name, values) = assignment()?;
                let formula = if kind == "let" { Some(values.clone()) } else { clause("is ") };
                put(&mut self.terms, Term { name, values, formula }, |term| &term.name);
            }
            "stack" => {
                let (prefix, count) = assignment()?;
                let mut clauses = format!("while {}", clause("while ").unwrap_or(format!("i < {count}")));
                clauses.extend(clause("unused if ").map(|unused| format!("; unused if {unused}")));
                put(&mut self.stacks, Stack { prefix, count, clauses }, |stack| &stack.prefix);
            }
            "no" => {
                self.tensors.retain(|tensor| !tensor.stem.starts_with(rest));
                self.keys.retain(|(name, _)| name != rest);
                self.forms.retain(|form| !form.starts_with(rest));
            }
            "form" => self.forms.push(rest.to_owned()),
            "try" => self.tries.push(rest.to_owned()),
            "require" => self.requirements.push(rest.to_owned()),
            "gives" => self.gives = rest.to_owned(),
            "probe" => self.options = rest.to_owned(),
            "runs" if rest == "slowly" => self.is_slow = true,
            _ => self.read_tensors(kind, head, clause("if "), clause("as "))?,
        }
        Ok(())
    }

    fn read_tensors(&mut self, kind: &str, head: &str, condition: Option<String>, ty: Option<String>) -> Result<()> {
        let (name, shape) = head.split_once(' ').context("the tensor has no shape")?;
        let shape: Vec<String> = shape.split(' ').map(String::from).collect();
        ensure!(shape.len() <= 4, "the tensor has too many dimensions");
        let (ending, usual_type, has_bias) = match kind {
            "tensor" => ("", TensorType::F32, false),
            "weight" => (".weight", TensorType::F32, false),
            "layer" => (".weight", TensorType::F32, true),
            "kernel" => (".weight", TensorType::F16, false),
            "conv" => (".weight", TensorType::F16, true),
            _ => bail!("{kind} is not a known statement"),
        };
        let ty = ty.map_or(Some(usual_type), |name| TensorType::from_name(&name)).context("an unknown type")?;
        let bias = TensorRecipe {
            stem: format!("{name}.bias"),
            shape: shape[shape.len() - 1..].to_vec(),
            ty: TensorType::F32,
            condition: condition.clone(),
        };
        let weight = TensorRecipe { stem: format!("{name}{ending}"), shape, ty, condition };
        put(&mut self.tensors, weight, |tensor| &tensor.stem);
        if has_bias {
            put(&mut self.tensors, bias, |tensor| &tensor.stem);
        }
        Ok(())
    }

    /// A name with a capital letter is a free size, and a stack has `.block_count` blocks, unless a line says otherwise.
    fn add_what_is_implied(&mut self) {
        for tensor in &self.tensors {
            let words = tensor.shape.iter().flat_map(|size| size.split(|c: char| !c.is_alphanumeric() && c != '_'));
            for name in words.filter(|word| word.starts_with(char::is_uppercase)) {
                if self.terms.iter().all(|term| term.name != name) {
                    self.terms.push(Term { name: name.to_owned(), values: FREE_SIZE.to_owned(), formula: None });
                }
            }
        }
        let own_blocks = format!("{}.blk", self.medium.tensor_prefix());
        let prefixes = self.tensors.iter().filter_map(|tensor| stack_prefix(&tensor.stem));
        for prefix in prefixes.chain([own_blocks.as_str(), "v.deepstack"]) {
            if self.stacks.iter().all(|stack| stack.prefix != prefix) {
                let clauses = "while i < .block_count".to_owned();
                self.stacks.push(Stack { prefix: prefix.to_owned(), count: ".block_count".to_owned(), clauses });
            }
        }
    }
}
