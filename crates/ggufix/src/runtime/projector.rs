//! What each build of llama.cpp makes of a projector.

use ggufix_format::{Key, TensorInfo};
use ggufix_profile::{Encoder, ProjectorProfile};

use crate::{Model, Runtime};

/// The header of a projector, held against one build.
#[derive(Clone)]
pub(crate) struct ProjectorAssessment {
    pub(crate) profile: &'static ProjectorProfile<'static>,
    /// Each part that the build would load. The build refuses a file without any.
    pub(crate) encoders: Vec<Encoder>,
    tensors: Vec<TensorInfo>,
}

impl ProjectorAssessment {
    /// `None` if the projectors of the llama.cpp inside `runtime` were not measured.
    pub(crate) fn of(runtime: Runtime, model: &Model) -> Option<Self> {
        let profile = ProjectorProfile::named(runtime.build()?.name())?;
        let describe = |tensor: &crate::Tensor| TensorInfo::new(tensor.name.clone(), tensor.dims.clone(), tensor.ty, 0);
        let tensors: Vec<TensorInfo> = model.tensors().iter().map(describe).collect();
        Some(Self { profile, encoders: profile.judge(model.keys(), &tensors), tensors })
    }

    /// The same tensors with other keys.
    pub(crate) fn with_keys(&self, keys: &[Key]) -> Vec<Encoder> {
        self.profile.judge(keys, &self.tensors)
    }

    /// Whether the build refuses the file or crashes on it.
    pub(crate) fn fails(&self) -> bool {
        let fails = |encoder: &Encoder| !encoder.is_known || !encoder.judgement.faults.is_empty();
        self.encoders.is_empty() || self.encoders.iter().any(fails) || self.different_widths().is_some()
    }

    /// What the profile cannot vouch for.
    pub(crate) fn doubts(&self) -> impl Iterator<Item = &String> {
        self.encoders.iter().flat_map(|encoder| &encoder.judgement.doubts)
    }

    /// The number of values in each embedding that the projector exchanges with its model.
    pub(crate) fn width(&self) -> Option<u64> {
        self.encoders.iter().find_map(|encoder| encoder.width)
    }

    /// Two parts that no model could take both of.
    pub(crate) fn different_widths(&self) -> Option<[&Encoder; 2]> {
        let mut measured = self.encoders.iter().filter(|encoder| encoder.width.is_some());
        let first = measured.next()?;
        Some([first, measured.find(|other| other.width != first.width)?])
    }
}
