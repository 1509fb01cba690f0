//! The input is a patch: as it stands, and as the index inside a sound envelope.
#![no_main]

use ggufix::{Patch, WriteOptions};
use ggufix_fuzz::{Folder, SOUND, seal, seed, unseal};

fn seeds() -> [Vec<u8>; 2] {
    let (folder, mut changed) = (Folder::default(), SOUND.clone());
    changed[SOUND.windows(5).position(|text| text == b"llama").unwrap()] ^= 1;
    changed[60_000] ^= 1;
    let (base, result) = (folder.model("base.gguf", &SOUND), folder.model("result.gguf", &changed));
    Patch::create(&base, &result, folder.path("patch"), &WriteOptions::default()).unwrap();
    let patch = std::fs::read(folder.path("patch")).unwrap();
    [zstd::decode_all(unseal(&patch).0).unwrap(), patch]
}

libfuzzer_sys::fuzz_target!(init: seed("patch", seeds()), |input: &[u8]| {
    let folder = Folder::default();
    let sealed = [seal(b"GGUFIXP\n", &zstd::encode_all(input, 1).unwrap()), vec![1; 4096]].concat();
    for file in [input, &sealed] {
        if let Ok(patch) = Patch::open(folder.write("patch", file)) {
            folder.carry_out(patch.apply(&folder.model("base.gguf", &SOUND)));
        }
    }
});
