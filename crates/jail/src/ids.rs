//! How the ids of a whole system are laid onto the host's.

use serde::{Deserialize, Serialize};

pub(crate) const ID_COUNT: u32 = 65536;

/// A user and a group.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Owner {
    pub user: u32,
    pub group: u32,
}

impl Owner {
    pub const ROOT: Self = Self { user: 0, group: 0 };
}

/// The lines of an id map. `own` becomes the host's `host`, and root takes the place that it leaves
/// among the other small ids, which follow from `first`: a file whose owner has no mapping at all
/// could not even be removed.
pub(crate) fn ranges(own: u32, host: u32, first: u32) -> Vec<[u32; 3]> {
    let last = ID_COUNT - 1;
    let others = match own {
        0 => vec![[1, 1, last]],
        _ if own <= last => vec![[0, own, 1], [1, 1, own - 1], [own + 1, own + 1, last - own]],
        _ => vec![[0, last, 1], [1, 1, last - 1]],
    };
    let others = others.into_iter().filter(|&[.., count]| count > 0);
    let others = others.map(|[inside, place, count]| [inside, first + (place - 1), count]);
    [[own, host, 1]].into_iter().chain(others).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_owner_becomes_the_workload_and_every_host_id_is_used_once() {
        for owner in [0, 1, 1000, 65535, 65536, 4_000_000] {
            let mut map = ranges(owner, 500, 501);
            map.sort_by_key(|range| range[1]);
            assert_eq!(map[0], [owner, 500, 1]);
            assert!(map.windows(2).all(|pair| pair[0][1] + pair[0][2] == pair[1][1]), "{map:?}");
            assert_eq!(map.iter().map(|range| range[2]).sum::<u32>(), ID_COUNT);
        }
    }
}
