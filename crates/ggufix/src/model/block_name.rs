//! The names of tensors that belong to a numbered block.

/// A name such as `blk.7.attn_q.weight`, taken apart at its first number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct BlockName<'a> {
    /// What stands before the number, such as `blk` or `v.blk`.
    pub(crate) stack: &'a str,
    pub(crate) number: u32,
    /// What follows the number, such as `attn_q.weight`.
    pub(crate) kind: &'a str,
}

impl<'a> BlockName<'a> {
    pub(crate) fn parse(name: &'a [u8]) -> Option<Self> {
        let name = str::from_utf8(name).ok()?;
        for (dot, _) in name.match_indices('.') {
            let (digits, kind) = name[dot + 1..].split_once('.')?;
            if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
                return Some(Self { stack: &name[..dot], number: digits.parse().ok()?, kind });
            }
        }
        None
    }
}

#[test]
fn a_name_is_taken_apart_at_its_first_number() {
    let parts = |name: &'static str| BlockName::parse(name.as_bytes()).map(|it| (it.stack, it.number, it.kind));
    assert_eq!(parts("blk.7.ffn_up.3.weight"), Some(("blk", 7, "ffn_up.3.weight")));
    assert_eq!(parts("v.blk.12.ln1.bias"), Some(("v.blk", 12, "ln1.bias")));
    for name in ["output.weight", "blk.7", "blk..weight", "blk.+7.weight", "blk.99999999999.weight"] {
        assert_eq!(parts(name), None, "{name}");
    }
}
