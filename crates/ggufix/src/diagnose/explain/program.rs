//! The programs whose logs can be told apart.

use std::sync::LazyLock;

use regex::RegexSet;

use super::facts::last_capture;
use crate::Runtime;

/// A program that loads GGUF files, other than llama.cpp itself.
pub(super) struct Program {
    pub(super) name: &'static str,
    /// A pattern that only its logs match.
    sign: &'static str,
    /// A pattern whose first group is its version, or nothing.
    version: &'static str,
    /// What `--for` calls it, or nothing.
    runtime: &'static str,
    pub(super) how_to_update: &'static str,
    /// Where the reason is, when the program itself shows only that something failed.
    pub(super) where_the_log_is: &'static str,
}

/// The first whose sign is in the log is the one. A path is no sure sign, since programs load each other's files.
const PROGRAMS: &[Program] = &[
    Program {
        name: "koboldcpp",
        sign: r"koboldcpp|KoboldC[pP]",
        version: "",
        runtime: "",
        how_to_update: "Download the latest koboldcpp. It prints only its own version; the release notes say what it supports.",
        where_the_log_is: "Start koboldcpp from a terminal, so that its output stays on the screen.",
    },
    Program {
        name: "llama-cpp-python",
        sign: r"llama_cpp[/\\.]|llama[-_]cpp[-_]python|Failed to load model from file",
        version: r"llama[-_]cpp[-_]python(?:-|==| +| version:? *(?:is )?)v?([0-9]+\.[0-9]+\.[0-9]+)",
        runtime: "llama-cpp-python",
        how_to_update: "`pip install --upgrade llama-cpp-python` brings a newer llama.cpp.",
        where_the_log_is: "llama-cpp-python prints the reason with verbose=True, to the terminal and not into a notebook.",
    },
    Program {
        name: "LM Studio",
        sign: r"LM Studio|LM STUDIO|\.lmstudio|lmstudio-llama|LLMProcess|🥲",
        version: "",
        runtime: "",
        how_to_update: "In LM Studio, update the llama.cpp runtime on the Runtimes page; its release notes name the build.",
        where_the_log_is: "LM Studio shows it under Developer Logs, with verbose logging on.",
    },
    Program {
        name: "Jan",
        sign: r"[/\\]Jan[/\\]|\[llamacpp",
        version: "",
        runtime: "",
        how_to_update: "In Jan, the llama.cpp provider in the settings shows the build, and updates it.",
        where_the_log_is: "",
    },
    Program {
        name: "text-generation-webui",
        sign: r"text-generation-webui|Error loading the model with llama\.cpp",
        version: "",
        runtime: "",
        how_to_update: "In text-generation-webui, the update wizard brings its llama.cpp too.",
        where_the_log_is: "",
    },
    Program {
        name: "Ollama",
        sign: r"ollama(?:\[| run | create | serve| version|-[0-9]| +\|)|Ollama|llama runner|source=\w+\.go|OLLAMA_|Server Error: ",
        version: r"(?:[oO]llama version:?(?: is)?\s+|Listening on \S+ \(version )v?([0-9]+\.[0-9]+\.[0-9]+)",
        runtime: "ollama",
        how_to_update: "Install the latest Ollama; `ollama --version` tells which you have.",
        where_the_log_is: "Ollama's is `journalctl -u ollama` on Linux, and server.log in ~/.ollama/logs or %LOCALAPPDATA%\\Ollama.",
    },
    Program {
        name: "ComfyUI",
        sign: r"ComfyUI|LoaderGGUF|architecture type in GGUF file",
        version: "",
        runtime: "comfyui",
        how_to_update: "",
        where_the_log_is: "",
    },
    Program {
        name: "stable-diffusion.cpp",
        sign: r"stable-diffusion\.cpp|new_sd_ctx_t",
        version: "",
        runtime: "sd.cpp",
        how_to_update: "",
        where_the_log_is: "",
    },
    Program {
        name: "diffusers",
        sign: r"[/\\]diffusers[/\\]",
        version: "",
        runtime: "diffusers",
        how_to_update: "",
        where_the_log_is: "",
    },
    Program {
        name: "transformers",
        sign: r"modeling_gguf_pytorch_utils|transformers[/\\]integrations|GGUF model with architecture",
        version: "",
        runtime: "transformers",
        how_to_update: "",
        where_the_log_is: "",
    },
];

impl Program {
    /// The program that wrote `log`.
    #[allow(clippy::expect_used, reason = "the patterns are built in, and the tests use them")]
    pub(super) fn of(log: &str) -> Option<&'static Self> {
        static SIGNS: LazyLock<RegexSet> =
            LazyLock::new(|| RegexSet::new(PROGRAMS.iter().map(|it| it.sign)).expect("the signs are well formed"));
        SIGNS.matches(log).iter().next().map(|at| &PROGRAMS[at])
    }

    pub(super) fn version_in<'a>(&self, log: &'a str) -> Option<&'a str> {
        if self.version.is_empty() {
            return None;
        }
        last_capture(self.version, log)
    }

    /// Its newest version as a runtime, if `--for` takes it.
    pub(super) fn runtime(&self) -> Option<Runtime> {
        self.runtime.parse().ok()
    }
}
