use std::collections::BTreeSet;

use ggufix_format::ByteOrder;

use crate::rules::{Context, Found, NOTHING};
use crate::words::list;
use crate::{Edit, Finding};

rule! {
    /// The file is big-endian, made for IBM Z or AIX.
    ///
    /// A runtime reads only the byte order of its own machine, and ggufix judges for x86 and Arm. Converters that
    /// write big-endian files leave quantized and BF16 tensors unswapped; ggufix samples each type to tell.
    ///
    /// Repair, exact: the header, and every multi-byte field of every block, is turned little-endian.
    name: "big-endian",
    family: Container,
    messages: ["mismatch between the host and model endianness"],
    check: check,
}

fn check(cx: &Context) -> Found {
    if cx.model.files.parts.iter().all(|part| part.parsed.header.byte_order == ByteOrder::Little) {
        return NOTHING;
    }
    let unswapped = cx.model.tensors().iter().filter(|tensor| tensor.byte_order == ByteOrder::Little);
    let unswapped: BTreeSet<_> = unswapped.map(|tensor| tensor.ty).collect();
    let finding = Finding::error("the file is big-endian")
        .evidence_of(
            (!unswapped.is_empty())
                .then(|| format!("going by their values, its {} tensors are little-endian already", list(unswapped))),
        )
        .llama_says("is there a mismatch between the host and model endianness?");
    Ok(vec![finding.exact("turn the header and the blocks little-endian", [Edit::SetByteOrder(ByteOrder::Little)])])
}
