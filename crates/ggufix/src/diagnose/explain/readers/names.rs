//! A name that the runtime does not know: of an architecture, a pre-tokenizer, a projector or a type.

use ggufix_format::{TensorType, TypeStatus};
use ggufix_profile::{Build, NameKind, Profile, ProjectorProfile};

use super::{Clue, LET_THE_FILE_DECIDE, UPDATE, images};
use crate::diagnose::explain::cause::{Blame, Cause};
use crate::runtime::dialects;

pub(super) fn architecture(clue: &Clue) -> Option<Cause> {
    let name = clue.name.trim_end_matches('.');
    let misplaced = |what: &str, advice: &str| Cause::new(Blame::Usage, format!("The file is {what}."), advice);
    if name == "clip" {
        let advice = "Load its model, and give this file to --mmproj.";
        return Some(misplaced("a projector, not a model", advice).found_by("file-role"));
    }
    if name == "controlvector" {
        return Some(misplaced("a control vector, not a model", "Give it to --control-vector.").found_by("file-role"));
    }
    if Profile::newest().architectures().contains(&name) {
        return Some(too_old(NameKind::Architecture, name, "architecture", clue));
    }
    if images::is_for_images(name) {
        let advice = "Load it with ComfyUI, stable-diffusion.cpp or diffusers.";
        return Some(misplaced("a diffusion model, not a language model", advice).found_by("wrong-loader"));
    }
    if name == "whisper" {
        return Some(misplaced("a speech recognizer, not a language model", "Use the program that its page names."));
    }
    Some(match dialects::for_architecture(name).next() {
        Some(dialect) if dialect.from_ollama && clue.facts.is_from("Ollama") => {
            let needs = release_with(None, name, clue).unwrap_or_else(|| "a newer Ollama".into());
            Cause::new(Blame::Runtime, format!("The architecture {name} needs {needs}."), "")
        }
        Some(dialect) if dialect.is_translated() => {
            misplaced(&dialect.description, "`ggufix fix` translates it for llama.cpp.").found_by("foreign-dialect")
        }
        Some(_) => {
            let advice = "Run it with Ollama, or download a file that was converted for llama.cpp.";
            misplaced("in Ollama's own layout", advice).found_by("untranslated-layout")
        }
        None => not_in_llama_cpp(name, "architecture"),
    })
}

pub(super) fn pre_tokenizer(clue: &Clue) -> Option<Cause> {
    let name = clue.name.to_ascii_lowercase();
    if Profile::newest().pre_tokenizers().contains(&name.as_str()) {
        return Some(too_old(NameKind::PreTokenizer, &name, "pre-tokenizer", clue));
    }
    Some(not_in_llama_cpp(&name, "pre-tokenizer").found_by("unknown-pre-tokenizer"))
}

pub(super) fn projector_type(clue: &Clue) -> Option<Cause> {
    let name = clue.name;
    let Some(oldest) = ProjectorProfile::all().filter(|profile| profile.knows_type(name)).last() else {
        return Some(not_in_llama_cpp(name, "projector type").found_by("unknown-projector-type"));
    };
    let build = Build::all().find(|build| build.runtime() == oldest.runtime())?;
    let summary = format!("The projector type {name} needs a newer llama.cpp, such as {build}{}.", your_build(clue));
    Some(Cause::new(Blame::Runtime, summary, UPDATE).found_by("projector-too-new"))
}

pub(super) fn tensor_type(clue: &Clue) -> Option<Cause> {
    let ty = TensorType(clue.name.parse().ok()?);
    let another = "Download another quantization.";
    let cause = match ty.info().map(|info| info.status) {
        Some(TypeStatus::Current) => return Some(too_old(NameKind::TensorType, &ty.to_string(), "tensor type", clue)),
        Some(TypeStatus::Fork) => {
            let summary = format!("Type {} exists only in a fork of llama.cpp.", ty.0);
            Cause::new(Blame::Runtime, summary, "Use the fork that the model's page names, or another quantization.")
        }
        Some(_) => Cause::new(Blame::File, format!("The type {ty} has been removed from llama.cpp."), another),
        None if ty.0 > MAX_PLAUSIBLE_TYPE => Cause::new(
            Blame::File,
            format!("{} is no tensor type, so the header is damaged.", ty.0),
            "Download it again.",
        ),
        None => {
            let summary = format!("No program that ggufix knows has type {}. It is newer, or from a fork.", ty.0);
            Cause::new(Blame::Runtime, summary, format!("{another} {LET_THE_FILE_DECIDE}"))
        }
    };
    Some(cause.found_by("unknown-type"))
}

/// The same in a program that decodes tensors with its own code.
pub(super) fn type_in_own_reader(clue: &Clue) -> Option<Cause> {
    let ty = TensorType(clue.name.parse().ok()?);
    if !ty.is_current() {
        return tensor_type(clue);
    }
    let summary = format!("This program, or the package that it reads GGUF with, has no code for the type {ty}.");
    Some(Cause::new(Blame::Runtime, summary, "Update it, or take a plainer quantization such as Q4_K_M or Q8_0."))
}

/// Forks number their types in the hundreds.
const MAX_PLAUSIBLE_TYPE: u32 = 2000;

pub(super) fn path_beyond_ascii(_: &Clue) -> Option<Cause> {
    let summary = "The path has letters beyond ASCII, which older builds cannot open on Windows.";
    let advice = "If the file exists, update the program or move the model to a path such as C:\\models.";
    Some(Cause::new(Blame::Runtime, summary, advice))
}

/// Says which builds, or which releases of the program, have a name that the newest build has.
fn too_old(kind: NameKind, name: &str, what: &str, clue: &Clue) -> Cause {
    let first = Build::first_with(kind, name).unwrap_or(Build::NEWEST);
    let architecture = if kind == NameKind::Architecture { name } else { "" };
    if let Some(release) = release_with(Some(first), architecture, clue) {
        return Cause::new(Blame::Runtime, format!("The {what} {name} needs {release}."), "");
    }
    let needs = match first.previous() {
        Some(without) => format!("a llama.cpp newer than {without}, such as {first} of {}", first.month()),
        None => format!("a newer llama.cpp, such as {first} of {}", first.month()),
    };
    if let Some(build) = clue.facts.build.filter(|&build| build >= first.number()) {
        let summary = format!("llama.cpp has had the {what} {name} since {first}, yet your b{build} lacks it.");
        let advice = "The program is a fork, or it loads an older libllama from another folder. Install it afresh.";
        return Cause::new(Blame::Runtime, summary, advice);
    }
    Cause::new(Blame::Runtime, format!("The {what} {name} needs {needs}{}.", your_build(clue)), UPDATE)
}

/// `Ollama 0.6.6 or newer, and yours is 0.5.7`, if the log is from a program whose releases are known.
fn release_with(build: Option<Build>, architecture: &str, clue: &Clue) -> Option<String> {
    let program = clue.facts.program?;
    let release = clue.facts.runtime()?.later_version_with(build, architecture)?;
    let yours = clue.facts.version.map(|version| format!(", and yours is {version}")).unwrap_or_default();
    Some(format!("{} {release} or newer{yours}", program.name))
}

fn your_build(clue: &Clue) -> String {
    clue.facts.build.map(|build| format!(", and yours is b{build}")).unwrap_or_default()
}

fn not_in_llama_cpp(name: &str, what: &str) -> Cause {
    let summary = format!("Your runtime lacks the {what} {name}, and so does the newest llama.cpp that ggufix knows.");
    Cause::new(Blame::Runtime, summary, "Update it, or use the fork or the program that the model's page names.")
}
