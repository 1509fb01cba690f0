//! Text as one word of a command, for the shells of the system that ggufix runs on.

use std::path::Path;

use ggufix_format::Escaped;

/// Text as one word of a shell command, safe to print.
pub fn quote(text: impl AsRef<[u8]>) -> String {
    let escaped = Escaped(text.as_ref()).to_string();
    if cfg!(windows) { for_windows(&escaped) } else { for_unix(&escaped) }
}

/// A path as one word of a shell command, safe to print, that no program takes for a flag. An address loses its
/// secrets.
pub fn quote_path(path: &Path) -> String {
    let path = ggufix_hub::without_secrets(path);
    let bytes = path.as_os_str().as_encoded_bytes();
    if bytes.starts_with(b"-") { quote([b"./", bytes].concat()) } else { quote(bytes) }
}

fn for_unix(text: &str) -> String {
    shlex::try_quote(text).map(String::from).unwrap_or_default()
}

/// Only double quotes work in both cmd and PowerShell, and the two share no way to escape what they still act on there.
/// So such a character is spelt out, as a control character is. The word is then harmless, but has to be corrected.
fn for_windows(text: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "+-./:=@\\_".contains(c);
    if !text.is_empty() && !text.starts_with('@') && text.chars().all(is_plain) {
        return text.into();
    }
    let mut word = String::from('"');
    for (position, c) in text.char_indices() {
        if is_active_in_quotes(c, &text[position + c.len_utf8()..]) {
            word.extend(c.escape_unicode());
        } else {
            word.push(c);
        }
    }
    // Backslashes before a quote are halved, and an odd one would escape it.
    word += &text[text.trim_end_matches('\\').len()..];
    word + "\""
}

fn is_active_in_quotes(c: char, rest: &str) -> bool {
    match c {
        // PowerShell takes the typographic quotes for quotes too.
        '"' | '“' | '”' | '„' | '`' => true,
        // PowerShell's variables. The name of a share may end with the sign, as `\\wsl$\` does.
        '$' => !rest.starts_with('\\'),
        // cmd's variables, which stand between two of them. An address has escapes such as `%20`.
        '%' => rest.contains('%') && !rest.bytes().take(2).all(|byte| byte.is_ascii_hexdigit()),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_no_flag_and_moves_no_cursor() {
        assert_eq!(["a/b.gguf", "-o"].map(|path| quote_path(Path::new(path))), ["a/b.gguf", "./-o"]);
        assert!(!quote("\x1b[2J").contains('\x1b'));
    }

    #[test]
    fn text_stays_one_harmless_word_on_unix() {
        assert_eq!(["my model.gguf", "$(x).gguf"].map(for_unix), ["'my model.gguf'", "'$(x).gguf'"]);
    }

    #[test]
    fn text_stays_one_harmless_word_on_windows() {
        for (text, word) in [
            (r"C:\models\模型.gguf", r"C:\models\模型.gguf"),
            (r"C:\Tom's models\a&b (1).gguf", r#""C:\Tom's models\a&b (1).gguf""#),
            (r"D:\my models\", r#""D:\my models\\""#),
            (r"\\wsl$\m.gguf", r#""\\wsl$\m.gguf""#),
            ("https://host/a%20b%20c.gguf", r#""https://host/a%20b%20c.gguf""#),
            ("100%.gguf", r#""100%.gguf""#),
            ("", r#""""#),
            ("@a", r#""@a""#),
            ("$(calc)`n", r#""\u{24}(calc)\u{60}n""#),
            ("a\"&calc&”", r#""a\u{22}&calc&\u{201d}""#),
            ("%PATH%", r#""\u{25}PATH%""#),
        ] {
            assert_eq!(for_windows(text), word);
        }
    }
}
