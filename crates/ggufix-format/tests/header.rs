//! Reading and writing headers, whole and damaged.
#![allow(clippy::unwrap_used)]

use ggufix_format::*;
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

fn text() -> impl Strategy<Value = Text> {
    vec(any::<u8>(), 0..12).prop_map(Text::from)
}

fn array() -> impl Strategy<Value = Array> {
    let flat = prop_oneof![
        vec(any::<i32>(), 0..5).prop_map(Array::from_iter),
        vec(any::<u32>().prop_map(f32::from_bits), 0..5).prop_map(Array::from_iter),
        vec(any::<u64>().prop_map(Value::U64), 0..5).prop_map(|items| Array::new(ValueType::U64, items).unwrap()),
        vec(text(), 0..5).prop_map(|items| Strings::from_iter(items).into()),
    ];
    flat.prop_recursive(3, 8, 3, |inner| {
        vec(inner.prop_map(Value::Array), 0..3).prop_map(|items| Array::new(ValueType::Array, items).unwrap())
    })
}

fn header() -> impl Strategy<Value = Header> {
    let value = prop_oneof![
        any::<u8>().prop_map(Value::Bool),
        any::<i16>().prop_map(Value::I16),
        any::<u32>().prop_map(Value::U32),
        any::<u64>().prop_map(|bits| Value::F64(f64::from_bits(bits))),
        text().prop_map(Value::String),
        array().prop_map(Value::Array),
    ];
    let key = (text(), value).prop_map(|(name, value)| Key { name, value });
    let tensor = (text(), vec(0..1u64 << 32, 0..7), any::<u32>(), any::<u64>())
        .prop_map(|(name, dims, ty, offset)| TensorInfo::new(name, dims, TensorType(ty), offset));
    let byte_order = prop_oneof![Just(ByteOrder::Little), Just(ByteOrder::Big)];
    (1..=3u32, byte_order, vec(key, 0..6), vec(tensor, 0..4)).prop_map(|(version, byte_order, keys, tensors)| Header {
        version,
        byte_order,
        keys,
        tensors,
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn what_is_written_is_read(header in header()) {
        let bytes = header.to_bytes().unwrap();
        let parsed = read(&bytes).unwrap();
        prop_assert_eq!((parsed.stop, parsed.end), (None, bytes.as_slice().len() as u64));
        prop_assert_eq!(parsed.header, header);
    }

    #[test]
    fn a_cut_header_yields_all_before_the_cut(header in header(), cut in any::<prop::sample::Index>()) {
        let mut bytes = header.to_bytes().unwrap();
        bytes.truncate(cut.index(bytes.as_slice().len()).max(4));
        let parsed = read(&bytes).unwrap();
        prop_assert_eq!(parsed.stop.unwrap().reason, StopReason::EndOfFile);
        prop_assert!(header.keys.starts_with(&parsed.header.keys));
        prop_assert!(header.tensors.starts_with(&parsed.header.tensors));
    }

    #[test]
    fn damage_is_reported_or_kept(header in header(), hits in vec(any::<(prop::sample::Index, u8)>(), 1..4)) {
        let mut bytes = header.to_bytes().unwrap();
        for (place, byte) in hits {
            *place.get_mut(&mut bytes) = byte;
        }
        let parsed = read(&bytes).unwrap();
        prop_assert!(parsed.stop.is_some() || bytes.starts_with(&parsed.header.to_bytes().unwrap()));
    }
}

#[test]
fn the_layout_is_the_specifications() {
    let mut header = Header::default();
    header.keys.push(Key::new("k", 7u16));
    header.tensors.push(TensorInfo::new("t", [5], TensorType::F16, 32));
    let expected = b"GGUF\x03\0\0\0\x01\0\0\0\0\0\0\0\x01\0\0\0\0\0\0\0\
        \x01\0\0\0\0\0\0\0k\x02\0\0\0\x07\0\
        \x01\0\0\0\0\0\0\0t\x01\0\0\0\x05\0\0\0\0\0\0\0\x01\0\0\0\x20\0\0\0\0\0\0\0";
    assert_eq!(header.to_bytes().unwrap(), expected);
}

#[test]
fn values_may_span_many_buffers() {
    let mut header = Header::default();
    header.keys.push(Key::new("tokens", Strings::from_iter((0..100_000).map(|id| format!("token {id}")))));
    header.keys.push(Key::new("scores", Array::from_iter((0..200_000).map(|id| id as f32))));
    assert_eq!(read(&header.to_bytes().unwrap()).unwrap().header, header);
}

#[test]
fn absurd_counts_and_nesting_are_refused() {
    let stop_after_one_key = |value: &[u8]| {
        let bytes = [b"GGUF\x03\0\0\0", &0u64.to_le_bytes()[..], &1u64.to_le_bytes(), b"\x01\0\0\0\0\0\0\0k", value];
        read(&bytes.concat()).unwrap().stop.unwrap()
    };
    let array_of = |tag: u32, count: u64| [&tag.to_le_bytes()[..], &count.to_le_bytes()].concat();
    let array = 9u32.to_le_bytes().to_vec();

    let huge = stop_after_one_key(&[array.clone(), array_of(8, u64::MAX)].concat());
    assert!(matches!(huge.reason, StopReason::OverLimit { found: u64::MAX, .. }));
    assert_eq!((huge.at, huge.entry), (41, Some("k".into())));

    let absent = stop_after_one_key(&[array.clone(), array_of(10, limits::ARRAY_ITEMS)].concat());
    assert_eq!(absent.reason, StopReason::EndOfFile);

    let deep = stop_after_one_key(&[array, array_of(9, 1).repeat(100_000)].concat());
    assert!(matches!(deep.reason, StopReason::OverLimit { limit: limits::NESTING, .. }));
}
