use ggufix_format::{Escaped, StopReason};

use super::name_of;
use crate::Finding;
use crate::rules::{Context, Found, NOTHING};
use crate::words::{bytes, count};

rule! {
    /// The file is something other than GGUF.
    ///
    /// Its first bytes say what: a git-LFS pointer, a web page or an error saved in place of the download,
    /// safetensors, a zip archive or pickle, a compressed file, the GGML formats that came before GGUF, nothing at
    /// all, or zeros where the header should be.
    ///
    /// Repair: none. The finding names the next step.
    name: "not-gguf",
    family: Container,
    messages: ["invalid magic", "failed to read magic", "GGUF magic invalid", "invalid file magic"],
    check: check,
}

const CONVERT: &str = "convert the original model with llama.cpp's convert_hf_to_gguf.py, or download a GGUF of it";
const UNPACK: &str = "unpack it, and check what is inside";

fn check(cx: &Context) -> Found {
    let lacks_magic =
        |part: &&crate::model::Part| part.parsed.stop.as_ref().is_some_and(|stop| stop.reason == StopReason::NoMagic);
    let Some(part) = cx.model.files.parts.iter().find(lacks_magic) else { return NOTHING };
    let start = cx.read(part.file.read_up_to(0, 1024))?;
    let (what, advice) = identify(&start, part.file.len());

    let shown = &start[..start.len().min(24)];
    let mut finding =
        Finding::error(format!("{} is {what}", name_of(cx.model, part))).advice(advice).hides_everything();
    if !start.is_empty() {
        finding = finding.evidence(format!(
            "its {} begin with \"{}\", not \"GGUF\"",
            count(part.file.len(), "byte"),
            Escaped(shown)
        ));
    }
    Ok(vec![match start.first_chunk::<4>() {
        Some(magic) => {
            let printable: String =
                magic.iter().map(|&byte| if (32..127).contains(&byte) { byte.into() } else { '?' }).collect();
            finding
                .evidence_of(lfs_facts(&start))
                .llama_says(format!("invalid magic characters: '{printable}', expected 'GGUF'"))
        }
        None => finding.llama_says("failed to read magic"),
    }])
}

/// What a file of `len` bytes that begins with `start` is, and what to do about it.
fn identify(start: &[u8], len: u64) -> (&'static str, &'static str) {
    let text = encoding_rs::UTF_8.decode(start).0.trim_start().to_ascii_lowercase();
    let table_len = start.first_chunk().map(|bytes| u64::from_le_bytes(*bytes));
    match start {
        [] => ("empty", "the download or conversion never began; run it again, and see that the disk has room"),
        _ if b"GGUF".starts_with(start) => ("cut short within its first four bytes", "download it again"),
        _ if start.iter().take(24).all(|&byte| byte == 0) => (
            "without a header: it begins with zeros",
            "llama-quantize writes the header last, and download tools reserve space first; let whichever made it finish, or run it again",
        ),
        _ if text.starts_with("version https://git-lfs") => (
            "a git-LFS pointer, not the model",
            "run `git lfs install` and `git lfs pull` in the clone, or download the file itself",
        ),
        _ if start.get(8) == Some(&b'{') && table_len.is_some_and(|table| table < len.max(1 << 27)) => {
            ("a safetensors file", CONVERT)
        }
        _ if text.starts_with('<')
            && ["<!doctype html", "<html", "<head", "<body"].iter().any(|tag| text.contains(tag)) =>
        {
            (
                "a web page (HTML), not the model",
                "download the file itself: on Hugging Face, the address with /resolve/ in place of /blob/, logged in if the model is gated",
            )
        }
        [b'P', b'K', 3 | 5, ..] => (
            "a zip archive, such as a PyTorch checkpoint",
            "if it holds a GGUF file, unpack it; convert a checkpoint with llama.cpp's convert_hf_to_gguf.py",
        ),
        [0x80, 2..=5, ..] => ("a Python pickle, such as an old PyTorch checkpoint", CONVERT),
        _ if [b"lmgg", b"fmgg", b"tjgg", b"algg"].iter().any(|magic| start.starts_with(*magic)) => (
            "in one of the GGML formats that came before GGUF (GGML, GGMF, GGJT or GGLA)",
            "download a GGUF of the model, or try llama.cpp's convert_llama_ggml_to_gguf.py; whisper.cpp still reads its own GGML files",
        ),
        [0x1f, 0x8b, ..]
        | [0x28, 0xb5, 0x2f, 0xfd, ..]
        | [0xfd, b'7', b'z', ..]
        | [b'7', b'z', 0xbc, ..]
        | [b'R', b'a', b'r', b'!', ..] => ("compressed", UNPACK),
        _ if start.get(257..262) == Some(b"ustar") => ("a tar archive", UNPACK),
        _ if !text.contains(|c: char| c == '\u{fffd}' || (c.is_control() && !c.is_whitespace())) => {
            ("text, not a model", "read it: it may be a server's error message, saved in place of the download")
        }
        _ => (
            "not a GGUF file",
            "if it is a piece of a larger file, join the pieces in order; otherwise download it again",
        ),
    }
}

/// What a git-LFS pointer says of the real file.
fn lfs_facts(start: &[u8]) -> Option<String> {
    let text = encoding_rs::UTF_8.decode(start).0;
    let field = |name| text.lines().find_map(|line| line.strip_prefix(name)).map(str::trim);
    let size = bytes(field("size ")?.parse().ok()?);
    Some(format!("the real file has {size} and the SHA-256 {}", Escaped(field("oid sha256:")?.as_bytes())))
}
