//! A release's manifest has one encoding, and no path in it leaves its folder.
#![no_main]

use std::path::{Component, Path};

use belljar_wire::release::Manifest;

libfuzzer_sys::fuzz_target!(|items: &[u8]| {
    let bytes = [&Manifest::default().encode(), items].concat();
    let Some(manifest) = Manifest::decode(&bytes) else { return };
    assert_eq!(manifest.encode(), bytes);
    let mut parts = manifest.items.iter().flat_map(|item| Path::new(&item.path).components());
    assert!(parts.all(|part| matches!(part, Component::Normal(_))));
});
