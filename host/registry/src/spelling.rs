//! A set of names that finds those which are nearly spelt like another, however many it holds.

use rpds::RedBlackTreeSetSync;
use skillhost_contract::Name;

/// How many names are compared on each side of the one that was asked for, in each order.
const NEIGHBOURS: usize = 16;

/// A slip leaves a name's start or its end intact, so the name that was meant sorts nearby when
/// all are read forwards, or else when they are read backwards. A clone shares its contents.
#[derive(Default, Clone)]
pub struct Spellings([RedBlackTreeSetSync<(String, Name)>; 2]);

fn plain(name: &str) -> String {
    name.to_ascii_lowercase().replace(['.', '-', ':'], "_")
}

fn both_ways(name: &Name) -> [(String, Name); 2] {
    let forwards = plain(name);
    let backwards = forwards.chars().rev().collect();
    [(forwards, name.clone()), (backwards, name.clone())]
}

impl Spellings {
    pub fn insert(&mut self, name: &Name) {
        for (order, entry) in self.0.iter_mut().zip(both_ways(name)) {
            order.insert_mut(entry);
        }
    }

    pub fn remove(&mut self, name: &Name) {
        for (order, entry) in self.0.iter_mut().zip(both_ways(name)) {
            order.remove_mut(&entry);
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &Name> {
        self.0[0].iter().map(|(_, name)| name)
    }

    /// The other names that `asked` may be a slip for, each with its distance. Some come twice.
    pub fn near(&self, asked: &Name) -> Vec<(usize, Name)> {
        let (most, mut near) = ((asked.len() / 4).min(2), Vec::new());
        for (order, own) in self.0.iter().zip(both_ways(asked)) {
            let before = order.range(..own.clone()).rev().take(NEIGHBOURS);
            let after = order.range(own.clone()..).take(NEIGHBOURS);
            for (spelt, name) in before.chain(after) {
                if name == asked || name.len().abs_diff(asked.len()) > 3 {
                    continue;
                }
                let distance = match spelt.strip_prefix(&own.0) {
                    Some(rest) if rest.starts_with("_v") => 1,
                    _ => strsim::osa_distance(spelt, &own.0),
                };
                if distance <= most {
                    near.push((distance, name.clone()));
                }
            }
        }
        near
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_anywhere_in_a_name_is_found_among_thousands() {
        let mut all = Spellings::default();
        for nth in 0..1000 {
            all.insert(&format!("finance.report{nth}").parse().unwrap());
            all.insert(&format!("team{nth}.analyze").parse().unwrap());
        }
        let meant = Name::fixed("finance.analyze");
        all.insert(&meant);
        all.insert(&Name::fixed("sales.forecast.v2"));
        let nearest = |all: &Spellings, asked| all.near(&Name::fixed(asked)).into_iter().min();
        for slip in [
            "finance_analyze",
            "Finance.Analyze",
            "vinance.analyze",
            "fniance.analyze",
            "finance.nalyze",
            "finance.analyse",
        ] {
            assert_eq!(nearest(&all, slip).unwrap().1, meant, "{slip}");
        }
        assert_eq!(
            &*nearest(&all, "sales.forecast").unwrap().1,
            "sales.forecast.v2"
        );
        assert!(all.near(&Name::fixed("finance.report")).len() <= 4 * NEIGHBOURS);
        all.remove(&meant);
        assert_eq!(nearest(&all, "finance_analyze"), None);
    }
}
