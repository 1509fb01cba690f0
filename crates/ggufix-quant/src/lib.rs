//! Block decoders and encoders.
