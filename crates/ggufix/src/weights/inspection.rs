//! All that is known about the weights of a model, and how it is found out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashMap;
use ggufix_format::{TensorType, Text};

use super::causes::{Cause, Explanation, Search, UNRELATED};
use super::distance::Distance;
use super::original::{Counterpart, Obstacle, Original};
use super::pass::{Extent, Reader, Task};
use super::scan::Scanned;
use super::{is_matrix, kind_of};
use crate::{Model, Progress, Result, Tensor};

/// The places at which each tensor is sampled. On a server each costs a request, of which the Hub allows 3,000 in five
/// minutes.
const LOCAL_SAMPLES: usize = 4;
const REMOTE_SAMPLES: usize = 1;
/// A sample may have hit an unusual row. If no more tensors than this seem to differ, they are sampled more widely.
const MAX_RESAMPLED: usize = 32;
const WIDER_SAMPLES: usize = 12;
/// Up to so many tensors may differ as exceptions, or one in [`ONE_IN`] of a large model.
const FEW: usize = 3;
const ONE_IN: usize = 20;

/// How thoroughly weights are read.
#[derive(Clone, Copy)]
pub(crate) struct Depth {
    /// Read all weights, and not only samples.
    pub(crate) deep: bool,
    /// Repairs are going to be written, so whatever they rest on is read whole.
    pub(crate) for_writing: bool,
    pub(crate) is_remote: bool,
}

/// One tensor, and what reading it has shown.
pub(crate) struct Inspected {
    pub(crate) tensor: Tensor,
    /// Present if the whole tensor was read.
    pub(crate) scanned: Option<Scanned>,
    /// How far it is from the original's tensor of the same name.
    pub(crate) distance: Result<Distance, Obstacle>,
    pub(crate) explanation: Option<Explanation>,
}

impl Inspected {
    pub(crate) fn cause(&self) -> Option<&Cause> {
        self.explanation.as_ref().map(|explanation| &explanation.cause)
    }

    pub(crate) fn agrees(&self) -> bool {
        self.distance.is_ok_and(|distance| distance.is_within_tolerance())
    }

    /// Its distance, if that is more than its type explains and no cause is known.
    pub(crate) fn deviation(&self) -> Option<&Distance> {
        if self.explanation.is_some() {
            return None;
        }
        self.distance.as_ref().ok().filter(|distance| !distance.is_within_tolerance())
    }

    /// Whether it has the original's weights, though perhaps in the wrong place or with a number added.
    pub(crate) fn is_shown_right(&self) -> bool {
        match &self.explanation {
            Some(Explanation { cause: Cause::NonFinite | Cause::Zeroed, .. }) => false,
            Some(explanation) => explanation.is_complete,
            None => self.agrees(),
        }
    }

    /// Whether it would differ from the original even with its fault undone.
    pub(crate) fn has_other_weights(&self) -> bool {
        match &self.explanation {
            Some(explanation) => !explanation.is_complete,
            None => self.deviation().is_some() || matches!(self.distance, Err(Obstacle::OtherShape)),
        }
    }
}

/// How the weights as a whole stand to the source's, apart from faults with a known cause.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Likeness {
    Same,
    /// A few tensors differ, which somebody may have meant.
    Nearly,
    /// Another checkpoint, a fine-tune or its base, or nothing that shows otherwise. Nothing may be taken from it.
    #[default]
    Different,
}

#[derive(Default)]
pub(crate) struct Inspection {
    /// `None` without a source. The error tells why the source's weights cannot be compared.
    pub(crate) original: Option<Result<Arc<Original>, String>>,
    /// In the model's order.
    pub(crate) tensors: Vec<Arc<Inspected>>,
    pub(crate) likeness: Likeness,
}

fn is_same(a: &Tensor, b: &Tensor) -> bool {
    a.data.is(&b.data) && a.name == b.name && a.ty == b.ty && a.dims == b.dims
}

impl Inspection {
    /// Reads the tensors of `model`, except those that `earlier` has read and that no repair has changed since.
    pub(crate) fn new(
        model: &Model,
        original: Option<Result<Arc<Original>, String>>,
        earlier: Option<&Self>,
        depth: Depth,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let earlier = earlier.iter().flat_map(|earlier| &earlier.tensors);
        let by_name: HashMap<&Text, &Arc<Inspected>> = earlier.map(|it| (&it.tensor.name, it)).collect();
        let known =
            |tensor: &Tensor| by_name.get(&tensor.name).filter(|it| is_same(&it.tensor, tensor)).copied().cloned();
        let unread: Vec<&Tensor> = model.tensors().iter().filter(|tensor| known(tensor).is_none()).collect();

        let usable = original.as_ref().and_then(|original| original.as_deref().ok());
        let original_path = usable.map_or(model.path(), |original| &original.path);
        let reader = Reader { model_path: model.path(), original_path, progress };
        let counterparts: Vec<_> = unread.iter().map(|tensor| counterpart(usable, model, tensor)).collect();
        let mut fresh = read(reader, &unread, &counterparts, depth)?;
        if let Some(original) = usable {
            explain(reader, original, model, &mut fresh, &counterparts, depth)?;
        }

        let mut fresh = fresh.into_iter().map(Arc::new);
        let tensors: Vec<_> =
            model.tensors().iter().filter_map(|tensor| known(tensor).or_else(|| fresh.next())).collect();
        Ok(Self { original, likeness: likeness(&tensors), tensors })
    }

    /// Whether it describes `model` as that is now.
    pub(crate) fn is_of(&self, model: &Model) -> bool {
        self.tensors.len() == model.tensors().len()
            && self.tensors.iter().zip(model.tensors()).all(|(inspected, tensor)| is_same(&inspected.tensor, tensor))
    }

    pub(crate) fn usable_original(&self) -> Option<&Original> {
        self.original.as_ref()?.as_deref().ok()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Inspected> + Clone {
        self.tensors.iter().map(Arc::as_ref)
    }

    /// The tensors that were read whole, with what they hold.
    pub(crate) fn scanned(&self) -> impl Iterator<Item = (&Inspected, &Scanned)> + Clone {
        self.iter().filter_map(|inspected| Some((inspected, inspected.scanned.as_ref()?)))
    }
}

fn counterpart(original: Option<&Original>, model: &Model, tensor: &Tensor) -> Result<Counterpart, Obstacle> {
    let (Some(original), Some(name)) = (original, tensor.name.as_str()) else { return Err(Obstacle::NoCounterpart) };
    // A tensor of these types may come with a second one that scales it.
    if [TensorType::NVFP4, TensorType::F8_E4M3].contains(&tensor.ty)
        && original.gguf.is_none()
        && model.tensor(name.replace(".weight", ".scale")).is_some()
    {
        return Err(Obstacle::Undecodable);
    }
    original.counterpart(name, tensor)
}

fn samples(depth: Depth) -> Extent {
    Extent::Samples(if depth.is_remote { REMOTE_SAMPLES } else { LOCAL_SAMPLES })
}

/// Scans and compares `tensors`, and reads more of those about which a sample raises doubt.
fn read(
    reader: Reader,
    tensors: &[&Tensor],
    counterparts: &[Result<Counterpart, Obstacle>],
    depth: Depth,
) -> Result<Vec<Inspected>> {
    let mut inspected: Vec<Inspected> = Vec::new();
    for (&tensor, counterpart) in tensors.iter().zip(counterparts) {
        let distance = counterpart.as_ref().map(|it| Distance::new(it.tolerance, 1)).map_err(|obstacle| *obstacle);
        inspected.push(Inspected { tensor: tensor.clone(), scanned: None, distance, explanation: None });
    }
    let pass = |inspected: &mut [Inspected], chosen: &dyn Fn(&Inspected) -> bool, extent, compare: bool, scan: bool| {
        let chosen: Vec<usize> = (0..inspected.len()).filter(|&at| chosen(&inspected[at])).collect();
        let task = |&at: &usize| {
            let counterpart = if compare { counterparts[at].as_ref().ok() } else { None };
            Task { tensor: tensors[at], counterpart, extent, scan }
        };
        for (&at, learned) in chosen.iter().zip(reader.run(&chosen.iter().map(task).collect::<Vec<_>>())?) {
            if let Some(distance) = learned.distance {
                inspected[at].distance = Ok(distance);
            }
            if scan {
                inspected[at].scanned = learned.scanned;
            }
        }
        Ok::<(), crate::Error>(())
    };
    if depth.deep {
        pass(&mut inspected, &|_| true, Extent::Whole, true, true)?;
        return Ok(inspected);
    }

    pass(&mut inspected, &|it| it.distance.is_ok(), samples(depth), true, false)?;
    let is_damaged = |it: &Inspected| it.distance.is_ok_and(|distance| distance.has_non_finite || distance.is_zeroed());
    let is_doubtful = |it: &Inspected| it.deviation().is_some() && !is_damaged(it);
    if inspected.iter().filter(|it| is_doubtful(it)).count() <= MAX_RESAMPLED {
        pass(&mut inspected, &is_doubtful, Extent::Samples(WIDER_SAMPLES), true, false)?;
    }
    // Where samples have met damage, there is more between them. The model alone shows where, which spares the source.
    if depth.for_writing && inspected.iter().any(is_damaged) {
        pass(&mut inspected, &|_| true, Extent::Whole, false, true)?;
        let has_holes =
            |it: &Inspected| it.scanned.as_ref().is_some_and(|it| it.non_finite.count > 0 || !it.zero_runs.is_empty());
        pass(&mut inspected, &|it| it.distance.is_ok() && has_holes(it), Extent::Whole, true, false)?;
    }
    Ok(inspected)
}

/// Finds the cause for each tensor that does not agree, where there is one.
fn explain(
    reader: Reader,
    original: &Original,
    model: &Model,
    tensors: &mut [Inspected],
    counterparts: &[Result<Counterpart, Obstacle>],
    depth: Depth,
) -> Result<()> {
    let proof = if depth.deep || depth.for_writing { Extent::Whole } else { samples(depth) };
    if tensors.iter().all(Inspected::agrees) {
        return Ok(());
    }
    let mut search = Search::new(reader, original, model, proof);
    let differing: BTreeSet<Text> = tensors.iter().filter(|it| !it.agrees()).map(|it| it.tensor.name.clone()).collect();
    let is_vacant = |name: &&str| model.tensor(name).is_none() || differing.contains(&Text::from(*name));
    let vacant: BTreeSet<&str> = original.converted.tensors.keys().map(String::as_str).filter(is_vacant).collect();

    for (inspected, counterpart) in tensors.iter_mut().zip(counterparts) {
        let tensor = &inspected.tensor;
        inspected.explanation = match (&inspected.distance, counterpart) {
            (Ok(distance), Ok(counterpart)) if !distance.is_within_tolerance() => {
                match search.quick_cause(tensor, counterpart, distance)? {
                    None if may_be_misplaced(tensor, distance) => {
                        search.other_name(tensor, distance.relative(), &vacant)?
                    }
                    found => found,
                }
            }
            (Err(Obstacle::OtherShape | Obstacle::NoCounterpart), _) if !vacant.is_empty() => {
                search.other_name(tensor, f64::INFINITY, &vacant)?
            }
            _ => None,
        };
    }

    // The search for an order reads whole tensors, which is in vain if the source is another checkpoint altogether.
    let unrelated =
        tensors.iter().filter(|it| is_matrix(&it.tensor) && it.deviation().is_some_and(|it| it.relative() > UNRELATED));
    if 4 * unrelated.count() > 3 * model.tensors().iter().filter(|tensor| is_matrix(tensor)).count() {
        return Ok(());
    }
    for (inspected, counterpart) in tensors.iter_mut().zip(counterparts) {
        if let (Some(distance), Ok(counterpart)) = (inspected.deviation(), counterpart)
            && may_be_misplaced(&inspected.tensor, distance)
        {
            inspected.explanation = search.other_order(&inspected.tensor, counterpart, distance)?;
        }
    }
    Ok(())
}

/// Whether weights that are in the wrong place could be this far off. The values of a norm are all much alike, and
/// the rows of a matrix are not.
fn may_be_misplaced(tensor: &Tensor, distance: &Distance) -> bool {
    let worst = distance.worst_run.map_or(0.0, |(_, error)| error).max(distance.relative());
    !is_matrix(tensor) || worst > UNRELATED
}

fn likeness(tensors: &[Arc<Inspected>]) -> Likeness {
    // For each kind of tensor: how many were compared, and how many of those have other weights.
    let mut kinds: BTreeMap<String, (usize, usize)> = BTreeMap::new();
    for inspected in tensors.iter().filter(|it| it.distance.is_ok() || it.has_other_weights()) {
        let (compared, differing) = kinds.entry(kind_of(&inspected.tensor)).or_default();
        *compared += 1;
        *differing += usize::from(inspected.has_other_weights());
    }
    let compared: usize = kinds.values().map(|(compared, _)| compared).sum();
    let differing: usize = kinds.values().map(|(_, differing)| differing).sum();
    // An adapter changes the same tensors in every block, which in a small model are only a few.
    let differs_in_every_block = kinds.values().any(|&(compared, differing)| compared > 1 && differing == compared);
    // Norms alone do not tell a fine-tune from its base, since most leave them alone.
    let has_right_matrix = tensors.iter().any(|it| is_matrix(&it.tensor) && it.is_shown_right());
    let is_many = differing > FEW.max(compared / ONE_IN) || 2 * differing > compared || differs_in_every_block;
    match differing {
        _ if is_many || !has_right_matrix => Likeness::Different,
        0 => Likeness::Same,
        _ => Likeness::Nearly,
    }
}
