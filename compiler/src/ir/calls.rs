//! Which functions call which.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::Function;

pub struct CallGraph {
    /// The functions that can reach each other, in groups, callees before their callers.
    pub groups: Vec<Vec<usize>>,
    /// Whether a function can be entered while a call of it is open.
    pub recursive: Vec<bool>,
}

impl CallGraph {
    pub fn new(functions: &[Function]) -> CallGraph {
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: Vec<_> = functions.iter().map(|_| graph.add_node(())).collect();
        let mut recursive = vec![false; functions.len()];
        for (caller, function) in functions.iter().enumerate() {
            for call in function.calls() {
                graph.add_edge(nodes[caller], nodes[call.function as usize], ());
                recursive[caller] |= call.function as usize == caller;
            }
        }
        // Of petgraph's two searches for components, this is the one that does not recurse.
        let groups: Vec<Vec<_>> =
            kosaraju_scc(&graph).into_iter().map(|group| group.into_iter().map(NodeIndex::index).collect()).collect();
        groups.iter().filter(|group| group.len() > 1).flatten().for_each(|function| recursive[*function] = true);
        CallGraph { groups, recursive }
    }
}
