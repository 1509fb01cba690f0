//! What the type ids of one model mean. Forks of ggml have given some ids to different types.

use std::collections::BTreeMap;

use ggufix_format::{TensorType, TypeInfo};

use super::{Model, Tensor};

/// The names of a model's tensor types.
///
/// The id 142 is `IQ2_TN` in one fork and `PQ2_0` in another. The header does not say which, but the two take different
/// numbers of bytes. So an id gets the name whose size agrees with the distances between the tensors.
#[derive(Clone, Debug, Default)]
pub struct TypeNames(BTreeMap<TensorType, String>);

impl TypeNames {
    /// Such as `Q4_K`. It is `A or B` if two meanings fit equally well, and `type 142` if none fits.
    pub fn of(&self, ty: TensorType) -> String {
        self.0.get(&ty).cloned().unwrap_or_else(|| ty.to_string())
    }
}

impl Model {
    /// The names of its tensor types, going by the bytes that its tensors take.
    pub fn type_names(&self) -> TypeNames {
        let mut by_type: BTreeMap<TensorType, Vec<&Tensor>> = BTreeMap::new();
        for tensor in self.tensors() {
            by_type.entry(tensor.ty).or_default().push(tensor);
        }
        TypeNames(by_type.into_iter().map(|(ty, tensors)| (ty, self.name_of_type(ty, &tensors))).collect())
    }

    fn name_of_type(&self, ty: TensorType, tensors: &[&Tensor]) -> String {
        let fitting = |meaning| tensors.iter().filter(|tensor| self.has_size_of(tensor, meaning)).count();
        let best_fit = ty.meanings().map(fitting).max().unwrap_or(0);
        let mut names: Vec<&str> = Vec::new();
        for meaning in ty.meanings() {
            let is_possible = if best_fit > 0 { fitting(meaning) == best_fit } else { meaning.block.is_none() };
            if is_possible {
                names.push(meaning.name);
            }
        }
        // An id of today's ggml keeps its name, unless only another meaning fits.
        let usual_name = ty.to_string();
        if ty.is_current() && (names.is_empty() || names.contains(&usual_name.as_str())) {
            usual_name
        } else if names.is_empty() {
            format!("type {}", ty.0)
        } else {
            names.join(" or ")
        }
    }

    fn has_size_of(&self, tensor: &Tensor, meaning: &TypeInfo) -> bool {
        let Some(size) = meaning.size_of(&tensor.dims) else { return false };
        match tensor.place {
            Some(place) => place.is_filled_by(self, size),
            None => size == tensor.size,
        }
    }
}
