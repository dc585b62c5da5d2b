//! Objects, and filesets that live among them.
//!
//! The ignored tests need `tools/stores run`.

mod cache;
mod fetching;
mod objects;
mod secrets;
mod served;
mod sources;
mod web;
mod writers;

/// Bytes in which no stretch repeats.
fn noise(bytes: usize) -> Vec<u8> {
    let words = (0..bytes.div_ceil(8) as u64).map(|at| at.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mut noise = words.map(u64::to_le_bytes).collect::<Vec<_>>().into_flattened();
    noise.truncate(bytes);
    noise
}

fn read_all(mut download: fileset_remote::Download) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut download, &mut bytes).map(|_| bytes)
}
