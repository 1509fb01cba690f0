//! Setting a key as people type it.

use crate::model::keys::ARCHITECTURE;
use crate::words::quote;
use crate::{Edit, EditSequence, Error, Literal, Result, intended_key};

impl EditSequence<'_> {
    /// Gives `value` to `target`, which is `KEY`, `KEY:TYPE` or `KEY[INDEX]`.
    ///
    /// A new key that looks like a mistyped one is refused, unless its type is stated.
    pub fn assign(&mut self, target: &str, value: Literal) -> Result<()> {
        let exists = self.get(target).is_some();
        if !exists && let Some((name, ty)) = target.rsplit_once(':') {
            return self.apply(&Edit::Set([(name.into(), value.with_type(ty)?)].into()));
        }
        if let Some((name, index)) = target.strip_suffix(']').and_then(|target| target.rsplit_once('[')) {
            let index = index.parse().map_err(|_| Error::Usage(format!("{} is not an index", quote(index))))?;
            return self.apply(&Edit::SetItem { name: name.into(), index, value });
        }
        let architecture = self.get(ARCHITECTURE).and_then(|value| value.as_str());
        if !exists && let Some(intended) = intended_key(target, architecture) {
            return Err(Error::Usage(format!(
                "no runtime reads the key {}; did you mean {}? To add it anyway, state its type, as in {}",
                quote(target),
                quote(intended),
                quote(format!("{target}:TYPE=VALUE"))
            )));
        }
        self.apply(&Edit::Set([(target.into(), value)].into()))
    }
}
