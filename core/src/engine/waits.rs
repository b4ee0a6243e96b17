//! Which operations wait for which, so that a cycle is refused instead of hanging.
//!
//! Nodes are operations, not ids: two unrelated adds of one id queue, and are no cycle.

use foldhash::{HashMap, fast::RandomState};
use petgraph::{Directed, Direction::Incoming, algo::astar, graphmap::GraphMap};

use crate::{Error, Key};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Operation(u64);

#[derive(Default)]
pub(super) struct Waits {
    graph: GraphMap<Operation, (), Directed, RandomState>,
    names: HashMap<Operation, (&'static str, Key)>,
    started: u64,
}

impl Waits {
    /// Starts an operation for which `caller` waits.
    pub fn start(&mut self, verb: &'static str, id: &Key, caller: Option<Operation>) -> Operation {
        self.started += 1;
        let operation = self.graph.add_node(Operation(self.started));
        self.names.insert(operation, (verb, id.clone()));
        if let Some(caller) = caller.filter(|caller| self.graph.contains_node(*caller)) {
            self.graph.add_edge(caller, operation, ());
        }
        operation
    }

    /// Records that `waiter` waits for `awaited`, unless that closes a cycle.
    pub fn link(&mut self, waiter: Operation, awaited: Operation) -> Result<(), Error> {
        if !self.graph.contains_node(awaited) {
            return Ok(());
        }
        // Without this test, queueing a batch would search all of its earlier members for each one.
        if self.graph.neighbors_directed(waiter, Incoming).next().is_some()
            && let Some((_, path)) = astar(&self.graph, awaited, |node| node == waiter, |_| 1, |_| 0)
        {
            return Err(Error::Cycle { path: path.iter().chain([&awaited]).map(|node| self.name(*node)).collect() });
        }
        self.graph.add_edge(waiter, awaited, ());
        Ok(())
    }

    pub fn end(&mut self, operation: Operation) {
        self.graph.remove_node(operation);
        self.names.remove(&operation);
    }

    pub fn awaited_by(&self, operation: Operation) -> Vec<String> {
        self.graph.neighbors(operation).map(|node| self.name(node)).collect()
    }

    fn name(&self, operation: Operation) -> String {
        let (verb, id) = &self.names[&operation];
        format!("{verb} {id}")
    }
}
