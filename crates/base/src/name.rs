use belljar_wire::{Error, Result};

const LONGEST: usize = 63;

/// Checks a name or an id, which may become part of a path. `what` says which it is.
pub fn check(what: &str, name: &str) -> Result<()> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
    if name.len() <= LONGEST
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(is_allowed)
    {
        return Ok(());
    }
    let shown: String = name.chars().take(2 * LONGEST).collect();
    Err(Error::invalid(format!("{shown:?} cannot be {what}")).with_hint(
        "use 1 to 63 letters, digits, '.', '_' and '-', starting with a letter or digit",
    ))
}

/// `prefix`, a dash and twelve random hexadecimal digits.
pub fn random(prefix: &str) -> Result<String> {
    let mut bytes = [0; 8];
    rustix::rand::getrandom(&mut bytes[..6], rustix::rand::GetRandomFlags::empty())
        .map_err(|cause| Error::os("make up a name", cause))?;
    Ok(format!("{prefix}-{:012x}", u64::from_le_bytes(bytes)))
}
