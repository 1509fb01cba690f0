//! The shipped profiles of projectors.

use ggufix_format::{Key, TensorInfo, TensorType};
use ggufix_profile::{Medium, PROJECTOR_TYPE_KEY, Profile, ProjectorProfile};

#[test]
fn every_build_has_a_profile_that_can_be_read() {
    for runtime in Profile::names() {
        assert_eq!(ProjectorProfile::named(runtime).unwrap().validate(), Ok(()), "{runtime}");
    }
}

#[test]
fn no_type_runs_without_tensors_and_wild_sizes_do_no_harm() {
    let tensors = [TensorInfo::new("v.blk.0.ffn_up.weight", [u64::MAX, 0], TensorType::F32, 0)];
    for profile in ProjectorProfile::all() {
        for medium in Medium::ALL {
            for name in profile.types(medium) {
                let mut keys = vec![Key::new(medium.switch_key(), true), Key::new(PROJECTOR_TYPE_KEY, name)];
                let sizes = [".block_count", ".embedding_length", ".patch_size"];
                keys.extend(sizes.map(|key| Key::new(medium.key(key), u32::MAX)));
                let judgement = profile.judge(&keys, &tensors).remove(0).judgement;
                assert!(!judgement.faults.is_empty() || !judgement.doubts.is_empty(), "{name}");
            }
        }
    }
}
