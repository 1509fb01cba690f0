//! The library's errors as the exceptions of `ggufix/_errors.py`.

use std::io::ErrorKind;

use ggufix::hide_secrets_in;
use pyo3::{PyErr, import_exception};

import_exception!(ggufix._errors, Error);
import_exception!(ggufix._errors, UsageError);
import_exception!(ggufix._errors, EditError);
import_exception!(ggufix._errors, NoSuchNameError);
import_exception!(ggufix._errors, FileError);
import_exception!(ggufix._errors, MissingFileError);
import_exception!(ggufix._errors, OutputExistsError);
import_exception!(ggufix._errors, AccessError);

/// A failure of the library or of Python. `?` turns both into this, and PyO3 raises it.
pub struct Failure(PyErr);

pub type Result<T> = std::result::Result<T, Failure>;

pub fn usage(message: impl Into<String>) -> Failure {
    ggufix::Error::Usage(message.into()).into()
}

/// A `KeyError` for a key or tensor that is absent.
pub fn no_such_name(message: String) -> Failure {
    Failure(NoSuchNameError::new_err(message))
}

impl From<ggufix::Error> for Failure {
    fn from(error: ggufix::Error) -> Self {
        let message = hide_secrets_in(&error.to_string());
        Self(match error {
            ggufix::Error::Io { cause, .. } => match cause.kind() {
                ErrorKind::NotFound => MissingFileError::new_err(message),
                ErrorKind::PermissionDenied => AccessError::new_err(message),
                _ => FileError::new_err(message),
            },
            ggufix::Error::NoSpace { .. } => FileError::new_err(message),
            ggufix::Error::OutputExists(_) => OutputExistsError::new_err(message),
            ggufix::Error::Usage(_) | ggufix::Error::OutputIsInput(_) => UsageError::new_err(message),
            ggufix::Error::Edit(_) => EditError::new_err(message),
            _ => Error::new_err(message),
        })
    }
}

impl From<PyErr> for Failure {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Failure> for PyErr {
    fn from(failure: Failure) -> Self {
        failure.0
    }
}
