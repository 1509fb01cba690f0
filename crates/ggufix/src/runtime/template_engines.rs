//! Which of the measured template engines speak for a runtime.

use ggufix_profile::Build;

use super::Engine;
use crate::Runtime;

impl Runtime {
    /// The engines that run a file's chat template for it. Where there are several, only what they agree on is known.
    ///
    /// There is none if it runs no Jinja, or if its engine is older than all that were measured.
    pub(crate) fn template_engines(self) -> Vec<&'static ggufix_chat::Engine> {
        let Some(build) = self.measured_build() else { return Vec::new() };
        if self == Self::OLLAMA {
            return ggufix_chat::Engine::of_runtime(self.name());
        }
        if self.engine == Engine::LlamaCppPython || self.is_early_ollama() {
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
