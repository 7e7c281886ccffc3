//! The budget and the memory that all reasoning about one pair of schemas shares.

use foldhash::{HashMap, HashSet};
use serde_json::{Value, json};

use super::case::Cases;
use super::graph::{Graph, Id, Node};
use super::inclusion::{Claim, Gap};
use crate::Schema;

/// Steps for one pass. They are counted and not timed, so that every machine gives one verdict.
pub(super) const STEPS: usize = 3_000_000;

/// Calls within calls, which keeps a debug build well inside a 2 MiB stack.
const MOST_DEPTH: usize = 160;

/// What compiling and running a pattern cost, in steps.
const COMPILE_STEPS: usize = 10_000;
const MATCH_STEPS: usize = 50;
const BACKTRACKING_STEPS: usize = 5_000;

/// The budget ran out.
#[derive(Debug, Clone, Copy)]
pub(super) struct TooComplex;

pub(super) type Bounded<T> = Result<T, TooComplex>;

pub(super) struct Prover<'g> {
    graph: &'g Graph,
    pub steps: usize,
    depth: usize,
    sameness: HashMap<(Id, Id), bool>,
    validators: HashMap<String, Schema>,
    pub cases: HashMap<Vec<Id>, Cases<'g>>,
    /// A claim that is being proven has no gaps yet, which is what ends a recursion.
    pub claims: HashMap<Claim, Vec<Gap<'g>>>,
    /// The claims without gaps, in order, as later ones may rest on earlier ones.
    pub assumed: Vec<Claim>,
}

impl<'g> Prover<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Self {
            graph,
            steps: STEPS,
            depth: 0,
            sameness: HashMap::default(),
            validators: HashMap::default(),
            cases: HashMap::default(),
            claims: HashMap::default(),
            assumed: Vec::new(),
        }
    }

    pub fn node(&self, id: Id) -> &'g Node {
        &self.graph.nodes[id]
    }

    pub fn refuel(&mut self) {
        self.steps = STEPS;
    }

    pub fn spend(&mut self, steps: usize) -> Bounded<()> {
        self.steps = self.steps.saturating_sub(steps + 1);
        (self.steps > 0).then_some(()).ok_or(TooComplex)
    }

    pub fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Bounded<T>) -> Bounded<T> {
        if self.depth >= MOST_DEPTH {
            return Err(TooComplex);
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    /// Whether two lists of schemas differ in nothing but annotations and the names of references.
    pub fn same(&mut self, left: &[Id], right: &[Id]) -> Bounded<bool> {
        let mut same = left.len() == right.len();
        for pair in left.iter().copied().zip(right.iter().copied()) {
            same = same && self.same_node(pair)?;
        }
        Ok(same)
    }

    fn same_node(&mut self, start: (Id, Id)) -> Bounded<bool> {
        self.spend(0)?;
        if let Some(known) = self.sameness.get(&start) {
            return Ok(*known);
        }
        let mut seen: HashSet<_> = [start].into_iter().collect();
        // Each pair has the position of the one that led to it.
        let mut queue = vec![(start, None::<usize>)];
        let mut next = 0;
        while let Some(&(pair, _)) = queue.get(next) {
            let (left, right) = (self.node(pair.0), self.node(pair.1));
            let values = left.facts.values.as_ref().map_or(0, |values| values.len());
            self.spend(4 + left.weight + right.weight + values / 8)?;
            let below = match self.sameness.get(&pair) {
                Some(same) => same.then(Vec::new),
                None => left.pair_with(right),
            };
            let Some(below) = below else {
                let trail = std::iter::successors(Some(next), |at| queue[*at].1);
                self.sameness.extend(trail.map(|at| (queue[at].0, false)));
                return Ok(false);
            };
            let unseen = below.into_iter().filter(|pair| seen.insert(*pair));
            queue.extend(unseen.map(|pair| (pair, Some(next))));
            next += 1;
        }
        (self.sameness).extend(seen.into_iter().map(|pair| (pair, true)));
        Ok(true)
    }

    /// Asks the validator about a keyword whose arithmetic or dialect only it knows.
    pub fn passes(&mut self, keyword: &str, rule: Value, value: &Value) -> Bounded<bool> {
        let schema = json!({ keyword: rule });
        let (key, text) = (schema.to_string(), value.to_string());
        self.spend(MATCH_STEPS + (key.len() + text.len()) / 8)?;
        if may_backtrack(&key) {
            self.spend(BACKTRACKING_STEPS)?;
        }
        if !self.validators.contains_key(&key) {
            self.spend(COMPILE_STEPS)?;
            let validator = Schema::compile(&schema).map_err(|_| TooComplex)?;
            self.validators.insert(key.clone(), validator);
        }
        let validator = self.validators.get(&key).ok_or(TooComplex)?;
        Ok(validator.check_output(&text).is_ok())
    }
}

/// Whether a pattern has a lookaround, a backreference or the like.
fn may_backtrack(pattern: &str) -> bool {
    let after = |mark| pattern.split(mark).skip(1);
    after("(?").any(|rest| !rest.starts_with(':'))
        || after("\\").any(|rest| rest.starts_with(|c: char| c == 'k' || c.is_ascii_digit()))
}
