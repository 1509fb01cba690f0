//! Which of the measured template engines speak for a runtime.

use ggufix_profile::Build;

use super::Engine;
use super::versions::Version;
use crate::Runtime;

/// The last release of llama-cpp-python with each of its older set-ups of Jinja2, the oldest first.
const OLDER_PYTHON_ENGINES: [&str; 2] = ["llama-cpp-python@0.3.14", "llama-cpp-python@0.3.23"];

impl Runtime {
    pub(crate) fn is_llama_cpp_python(self) -> bool {
        self.engine == Engine::LlamaCppPython
    }

    fn python_engine(self) -> &'static str {
        let last_release = |name: &str| Version::parse(name.split_once('@')?.1);
        let is_late_enough = |name: &&str| self.version().is_some() && self.version() <= last_release(name);
        OLDER_PYTHON_ENGINES.into_iter().find(is_late_enough).unwrap_or(Self::LLAMA_CPP_PYTHON.name())
    }

    /// The engines that run a file's chat template for it. Where there are several, only what they agree on is known.
    ///
    /// There is none if it runs no Jinja, or if its engine is older than all that were measured.
    pub(crate) fn template_engines(self) -> Vec<&'static ggufix_chat::Engine> {
        let Some(build) = self.measured_build() else { return Vec::new() };
        if self == Self::OLLAMA {
            return ggufix_chat::Engine::of_runtime(self.name());
        }
        if self.is_llama_cpp_python() {
            return ggufix_chat::Engine::of_runtime(self.python_engine());
        }
        if self.is_early_ollama() {
            return Vec::new();
        }
        let has_engine = |other: &Build| !ggufix_chat::Engine::of_runtime(other.runtime()).is_empty();
        let mut nearest = Vec::new();
        if let Some(older) = Build::all().filter(|&other| other <= build).rfind(has_engine) {
            nearest.extend(Build::all().filter(|&other| older < build && other > build).find(has_engine));
            nearest.push(older);
        }
        nearest.iter().flat_map(|build| ggufix_chat::Engine::of_runtime(build.runtime())).collect()
    }
}
