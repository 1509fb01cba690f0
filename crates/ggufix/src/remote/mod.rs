//! Files on web servers and on the Hugging Face Hub, read by range requests.

mod spelling;

pub(crate) use spelling::local_name;
pub use spelling::{is_address, without_secrets};
