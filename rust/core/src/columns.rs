//! Arrays of plain data in a file, each with its length and checksum, so that loading is one copy.
//!
//! Mapping the file would save that copy, but kills the process if anything truncates the file.

use std::io::{self, Read, Write};

use bytemuck::Pod;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Result};

/// Appends one array.
pub fn write<T: Pod>(output: &mut impl Write, values: &[T]) -> Result<()> {
    let bytes: &[u8] = bytemuck::cast_slice(values);
    let count = values.len() as u64;
    output.write_all(bytemuck::bytes_of(&[count, seal::<T>(count), xxh3_64(bytes)]))?;
    Ok(output.write_all(bytes)?)
}

/// Reads the next array. Damage of any kind is [`Error::Corrupt`].
pub fn read<T: Pod>(input: &mut impl Read) -> Result<Vec<T>> {
    let mut header = [0u64; 3];
    fill(input, bytemuck::bytes_of_mut(&mut header))?;
    let [count, sealed_count, checksum] = header;
    if sealed_count != seal::<T>(count) {
        return Err(Error::Corrupt("an array's header is damaged".into()));
    }
    let mut values = vec![T::zeroed(); count as usize];
    let bytes = bytemuck::cast_slice_mut(&mut values);
    fill(input, bytes)?;
    if xxh3_64(bytes) != checksum {
        return Err(Error::Corrupt("an array fails its checksum".into()));
    }
    Ok(values)
}

/// The count has a checksum of its own, because it sizes an allocation before the data is checked.
fn seal<T>(count: u64) -> u64 {
    xxh3_64(bytemuck::bytes_of(&[count, size_of::<T>() as u64]))
}

fn fill(input: &mut impl Read, buffer: &mut [u8]) -> Result<()> {
    input.read_exact(buffer).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => Error::Corrupt("the file is cut short".into()),
        _ => error.into(),
    })
}
