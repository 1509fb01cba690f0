//! Knowledge that is kept as TOML in `data/`, and built into the library.

/// The file `data/PATH` as a `&'static TYPE`. It is parsed when it is first needed.
macro_rules! embedded {
    ($path:literal, $ty:ty) => {{
        static PARSED: std::sync::LazyLock<$ty> = std::sync::LazyLock::new(|| {
            $crate::embedded::parse($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/data/", $path)))
        });
        &*PARSED
    }};
}

/// Parses the text of the embedded file `name`.
#[allow(clippy::panic, reason = "no input decides this, and the tests read every embedded file")]
pub(crate) fn parse<T: serde::de::DeserializeOwned>(name: &str, text: &str) -> T {
    toml::from_str(text).unwrap_or_else(|error| panic!("the embedded file {name} is broken: {error}"))
}
