//! Model names as Ollama spells them: `[[host/]namespace/]model[:tag]`.

use std::path::Path;

const SCHEME: &str = "ollama://";
pub(super) const DEFAULT_HOST: &str = "registry.ollama.ai";
pub(super) const DEFAULT_NAMESPACE: &str = "library";

/// What follows `ollama://` in `path`, if it begins so.
pub(super) fn after_scheme(path: &Path) -> Option<&str> {
    let (scheme, name) = path.to_str()?.split_at_checked(SCHEME.len())?;
    scheme.eq_ignore_ascii_case(SCHEME).then_some(name)
}

/// The host, namespace, model and tag, which are also the path of the manifest. None of them can leave the store.
pub(super) fn parts(name: &str) -> Option<[&str; 4]> {
    let (name, tag) = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((name, "latest"));
    let parts = match name.split('/').collect::<Vec<_>>()[..] {
        [model] => [DEFAULT_HOST, DEFAULT_NAMESPACE, model, tag],
        [namespace, model] => [DEFAULT_HOST, namespace, model, tag],
        [host, namespace, model] => [host, namespace, model, tag],
        _ => return None,
    };
    let is_word = |letter: char| letter.is_ascii_alphanumeric() || letter == '_';
    let is_valid = |part: &str, marks: &str| {
        part.starts_with(is_word) && part.chars().all(|letter| is_word(letter) || marks.contains(letter))
    };
    (is_valid(parts[0], "-.:") && parts[1..].iter().all(|part| is_valid(part, "-."))).then_some(parts)
}

/// The shortest name for these parts.
pub(super) fn shortest([host, namespace, model, tag]: [&str; 4]) -> String {
    match (host, namespace) {
        (DEFAULT_HOST, DEFAULT_NAMESPACE) => format!("{model}:{tag}"),
        (DEFAULT_HOST, _) => format!("{namespace}/{model}:{tag}"),
        _ => format!("{host}/{namespace}/{model}:{tag}"),
    }
}

#[test]
fn names_get_their_defaults_and_stay_inside_the_store() {
    assert_eq!(parts("gemma3"), Some([DEFAULT_HOST, DEFAULT_NAMESPACE, "gemma3", "latest"]));
    assert_eq!(parts("me/qwen3.5:4b"), Some([DEFAULT_HOST, "me", "qwen3.5", "4b"]));
    assert_eq!(parts("localhost:5000/me/model"), Some(["localhost:5000", "me", "model", "latest"]));
    for name in ["", "gemma3:", "../x", "a/../b", "/etc/passwd", "a:b:c", "a/b/c/d", "a\\b", "x:.."] {
        assert_eq!(parts(name), None, "{name}");
    }
}
