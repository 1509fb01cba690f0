//! Tensors that have more bytes than their type and shape call for.

use foldhash::HashMap;
use ggufix_format::{TensorInfo, TensorType};
use ggufix_profile::Fault;

use super::examined_gaps;
use crate::model::{GapReader, Label, Layout};
use crate::rules::Context;
use crate::words::{number, shape};
use crate::{Result, Runtime};

/// A tensor whose bytes are those of another type or shape.
pub(super) struct Mislabelled<'a> {
    pub(super) entry: &'a TensorInfo,
    /// The bytes from its start to whatever follows it.
    room: u64,
    pub(super) truth: Truth,
}

/// What a mislabelled tensor really is.
pub(super) enum Truth {
    /// It has one of these types.
    Type(Vec<TensorType>),
    /// It has one of these shapes.
    Shape(Vec<Vec<u64>>),
    /// It has this shape, which the keys call for too.
    ExpectedShape(Vec<u64>),
}

impl Mislabelled<'_> {
    /// The line of evidence, where `truth` names the type or shape.
    pub(super) fn evidence(&self, truth: &str) -> String {
        let TensorInfo { name, ty, dims, .. } = self.entry;
        format!("{name} is labelled {ty} {}, but its {} bytes are those of {truth}", shape(dims), number(self.room))
    }
}

pub(super) fn find<'a>(cx: &Context<'a>) -> Result<Vec<Mislabelled<'a>>> {
    let layout = Layout::of(cx.model);
    let reader = GapReader::new(&layout, cx.max_readable_bytes());
    let mut found = Vec::new();
    for gap in examined_gaps(cx, layout.gaps.iter()) {
        let Some(tensor) = gap.previous.filter(|tensor| tensor.is_used) else { continue };
        let labels = cx.read(reader.labels_that_explain(gap))?;
        if !labels.is_empty() {
            found.push((tensor.entry, tensor.len + gap.len(), labels));
        }
    }
    if found.is_empty() {
        return Ok(Vec::new());
    }
    let expected = expected_shapes(cx);
    let judged = found.into_iter().map(|(entry, room, labels)| {
        let expected = entry.name.as_str().and_then(|name| expected.get(name).copied());
        Mislabelled { entry, room, truth: choose(entry, labels, expected) }
    });
    Ok(judged.collect())
}

/// The shapes that the keys give to the tensors which have another.
fn expected_shapes<'a>(cx: &Context<'a>) -> HashMap<&'a str, &'a [u64]> {
    let mut shapes = HashMap::default();
    if let Some(assessment) = cx.assessments.get(Runtime::LLAMA_CPP, cx.model) {
        for fault in &assessment.faults {
            if let Fault::Shape { tensor, expected, .. } = fault {
                shapes.insert(tensor.as_str(), expected.as_slice());
            }
        }
    }
    shapes
}

/// The keys decide if they can. Otherwise a wrong type is the likelier fault, since quantizers cause it.
fn choose(entry: &TensorInfo, labels: Vec<Label>, expected: Option<&[u64]>) -> Truth {
    let (types, shapes): (Vec<Label>, Vec<Label>) = labels.into_iter().partition(|label| label.dims == entry.dims);
    if let Some(label) = shapes.iter().find(|label| Some(&label.dims[..]) == expected) {
        Truth::ExpectedShape(label.dims.clone())
    } else if types.is_empty() {
        Truth::Shape(shapes.into_iter().map(|label| label.dims).collect())
    } else {
        Truth::Type(types.into_iter().map(|label| label.ty).collect())
    }
}
