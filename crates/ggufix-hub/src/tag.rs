//! The shorthand `owner/repo:Q4_K_M`, with which llama.cpp and Ollama name one model of a repository.

/// What both take if no tag is given, the first choice first.
const DEFAULT_TAGS: [&str; 2] = ["Q4_K_M", "Q8_0"];
/// llama.cpp does not take a file for the model if its name has one of these.
const COMPANION_WORDS: [&str; 6] = ["mmproj", "imatrix", "mtp-", "dflash-", "eagle3-", "dspark-"];
const MAX_FILES_SUGGESTED: usize = 6;

/// The one of a repository's `files` that `tag` names, or else a message that lists its models.
///
/// A tag matches where it stands in a path as a whole word, in any case, so `F16` does not match `BF16`. If several
/// files match, the first counts, as in llama.cpp. Ollama also takes a file's name, and `latest` for the default.
pub(crate) fn choose<'a>(files: &'a [String], tag: &str) -> Result<&'a str, String> {
    let models: Vec<&str> = files.iter().map(String::as_str).filter(|file| is_model(file)).collect();
    let with_tag = |tag: &str| {
        let after = |separators| models.iter().copied().find(|file| has_word(file, tag, separators));
        // llama.cpp stops after the first search. The second finds names such as `model_q4_k_m.gguf`.
        after("-./").or_else(|| after("_"))
    };
    let chosen = if tag.is_empty() || tag.eq_ignore_ascii_case("latest") {
        DEFAULT_TAGS.into_iter().find_map(with_tag).or(models.first().copied())
    } else {
        let named = files.iter().map(String::as_str).find(|file| name_of(file).eq_ignore_ascii_case(tag));
        named.or_else(|| with_tag(tag))
    };
    chosen.ok_or_else(|| no_match(&models, tag))
}

fn name_of(file: &str) -> &str {
    file.rsplit('/').next().unwrap_or(file)
}

/// Whether `file` is a whole model, or the first shard of one.
fn is_model(file: &str) -> bool {
    let name = name_of(file);
    let Some(stem) = name.strip_suffix(".gguf") else { return false };
    !COMPANION_WORDS.iter().any(|word| name.contains(word)) && shard_number(stem).is_none_or(|number| number == "00001")
}

/// `00002` for `model-00002-of-00003`.
fn shard_number(stem: &str) -> Option<&str> {
    let (rest, count) = stem.rsplit_once("-of-")?;
    let (_, number) = rest.rsplit_once('-')?;
    let is_number = |text: &str| text.len() == 5 && text.bytes().all(|byte| byte.is_ascii_digit());
    if is_number(number) && is_number(count) { Some(number) } else { None }
}

/// Whether `word` stands in `file` at its start or after one of the `separators`, and before a dot or a hyphen.
fn has_word(file: &str, word: &str, separators: &str) -> bool {
    let file = file.to_ascii_lowercase();
    let word = word.to_ascii_lowercase();
    let mut starts = [0].into_iter().chain(file.match_indices(|c| separators.contains(c)).map(|(at, _)| at + 1));
    starts.any(|start| file[start..].strip_prefix(&word).is_some_and(|rest| rest.starts_with(['.', '-'])))
}

fn no_match(models: &[&str], tag: &str) -> String {
    if models.is_empty() {
        return "the repository has no GGUF model".into();
    }
    let names: Vec<String> =
        models.iter().take(MAX_FILES_SUGGESTED).map(|file| name_of(file).escape_debug().to_string()).collect();
    let mut message = format!("no model has the tag {tag}; the repository has {}", names.join(", "));
    if models.len() > names.len() {
        message += &format!(" and {} more, which `ggufix show` lists", models.len() - names.len());
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(files: &[&str], tag: &str) -> Result<String, String> {
        choose(&files.iter().map(ToString::to_string).collect::<Vec<_>>(), tag).map(String::from)
    }

    #[test]
    fn a_tag_names_the_file_that_the_runtimes_would_take() {
        let files = [
            "README-Q8_0.md",
            "Q6_K/m-Q6_K-00002-of-00002.gguf",
            "Q6_K/m-Q6_K-00001-of-00002.gguf",
            "m-BF16.gguf",
            "mmproj-F16.gguf",
            "m.f16.gguf",
            "m-Q2_K_L.gguf",
            "m-Q2_K.gguf",
            "mtp-m-Q4_K_M.gguf",
            "m-Q4_K_M.gguf",
            "m-UD-Q4_K_XL.gguf",
            "m_q5_0.gguf",
        ];
        for (tag, file) in [
            ("q4_k_m", "m-Q4_K_M.gguf"),
            ("latest", "m-Q4_K_M.gguf"),
            ("F16", "m.f16.gguf"),
            ("Q2_K", "m-Q2_K.gguf"),
            ("Q6_K", "Q6_K/m-Q6_K-00001-of-00002.gguf"),
            ("UD-Q4_K_XL", "m-UD-Q4_K_XL.gguf"),
            ("Q4_K_XL", "m-UD-Q4_K_XL.gguf"),
            ("Q5_0", "m_q5_0.gguf"),
            ("mmproj-f16.gguf", "mmproj-F16.gguf"),
        ] {
            assert_eq!(chosen(&files, tag).as_deref(), Ok(file), "{tag}");
        }
        for tag in ["Q8_0", "Q4_K", "Q4"] {
            assert!(chosen(&files, tag).unwrap_err().contains("m-BF16.gguf"), "{tag}");
        }
    }

    #[test]
    fn the_default_is_q4_k_m_then_q8_0_then_the_first() {
        assert_eq!(chosen(&["a-F16.gguf", "a-Q8_0.gguf"], "").as_deref(), Ok("a-Q8_0.gguf"));
        assert_eq!(chosen(&["imatrix.gguf", "b.gguf", "c.gguf"], "").as_deref(), Ok("b.gguf"));
        assert!(chosen(&["model.safetensors"], "").unwrap_err().contains("no GGUF model"));
    }
}
