mod fp2;
mod locating;
mod matching;

/// A text of up to `max` pieces, drawn at random.
fn shuffle(random: &mut fastrand::Rng, pieces: &[&str], max: usize) -> String {
    (0..random.usize(..=max)).map(|_| pieces[random.usize(..pieces.len())]).collect()
}
