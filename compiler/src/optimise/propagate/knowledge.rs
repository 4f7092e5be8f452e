//! A map from small numbers to small numbers that is cheap to copy at a branch and to intersect where paths meet.

use std::rc::Rc;

const BITS: u32 = 4;
const WIDTH: usize = 1 << BITS;

/// The nodes that one intersection may visit. What lies beyond is forgotten, which is always right.
const MAX_VISITS: u32 = 256;

/// Marks a leaf's entry as having no value.
const UNKNOWN: u32 = u32::MAX;

type Link = Option<Rc<Node>>;

#[derive(Clone)]
enum Node {
    Inner([Link; WIDTH]),
    Leaf([u32; WIDTH]),
}

/// A trie whose copies share the nodes that neither has changed.
#[derive(Clone)]
pub struct Knowledge {
    root: Link,
    /// How far a key is shifted to give its place in the root.
    shift: u32,
}

impl Knowledge {
    /// An empty map for the keys below `keys`.
    pub fn new(keys: u32) -> Knowledge {
        Knowledge { root: None, shift: keys.max(1).ilog2() / BITS * BITS }
    }

    pub fn get(&self, key: u32) -> Option<u32> {
        let (mut link, mut shift) = (&self.root, self.shift);
        loop {
            match link.as_deref()? {
                Node::Inner(children) => (link, shift) = (&children[place(key, shift)], shift - BITS),
                Node::Leaf(values) => return Some(values[place(key, 0)]).filter(|value| *value != UNKNOWN),
            }
        }
    }

    pub fn set(&mut self, key: u32, value: u32) {
        debug_assert!(key >> self.shift < WIDTH as u32, "the key is beyond those that the map was made for");
        let (mut link, mut shift) = (&mut self.root, self.shift);
        loop {
            let empty =
                || Rc::new(if shift == 0 { Node::Leaf([UNKNOWN; WIDTH]) } else { Node::Inner(Default::default()) });
            match Rc::make_mut(link.get_or_insert_with(empty)) {
                Node::Inner(children) => (link, shift) = (&mut children[place(key, shift)], shift - BITS),
                Node::Leaf(values) => return values[place(key, 0)] = value,
            }
        }
    }

    pub fn forget(&mut self, key: u32) {
        if self.get(key).is_some() {
            self.set(key, UNKNOWN);
        }
    }

    pub fn forget_all(&mut self) {
        self.root = None;
    }

    /// Keeps only entries that the other has too.
    pub fn intersect(&mut self, other: &Knowledge) {
        self.root = common(&self.root, &other.root, &mut { MAX_VISITS });
    }
}

fn place(key: u32, shift: u32) -> usize {
    (key >> shift) as usize % WIDTH
}

/// Gives one of the two nodes themselves where it can, so that they stay shared and later intersections skip them.
fn common(a: &Link, b: &Link, visits: &mut u32) -> Link {
    let (a, b) = (a.as_ref()?, b.as_ref()?);
    if Rc::ptr_eq(a, b) {
        return Some(Rc::clone(a));
    }
    *visits = visits.checked_sub(1)?;
    let node = match (&**a, &**b) {
        (Node::Inner(a), Node::Inner(b)) => Node::Inner(std::array::from_fn(|at| common(&a[at], &b[at], visits))),
        (Node::Leaf(a), Node::Leaf(b)) => {
            Node::Leaf(std::array::from_fn(|at| if a[at] == b[at] { a[at] } else { UNKNOWN }))
        }
        _ => unreachable!("both maps have one height"),
    };
    let is_empty = match &node {
        Node::Inner(children) => children.iter().all(Option::is_none),
        Node::Leaf(values) => *values == [UNKNOWN; WIDTH],
    };
    (!is_empty).then(|| [a, b].into_iter().find(|old| node.is_same(old)).map_or_else(|| Rc::new(node), Rc::clone))
}

impl Node {
    fn is_same(&self, other: &Node) -> bool {
        let address = |link: &Link| link.as_ref().map(Rc::as_ptr);
        match (self, other) {
            (Node::Inner(a), Node::Inner(b)) => a.iter().map(address).eq(b.iter().map(address)),
            (Node::Leaf(a), Node::Leaf(b)) => a == b,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_intersection_keeps_what_both_copies_agree_on() {
        let mut a = Knowledge::new(5000);
        (0..5000).for_each(|key| a.set(key, key));
        let mut b = a.clone();
        a.set(7, 0);
        a.set(4999, 1);
        b.set(4999, 1);
        b.forget(300);
        a.intersect(&b);
        assert_eq!([7, 8, 300, 4999].map(|key| a.get(key)), [None, Some(8), None, Some(1)]);
        assert_eq!(b.get(7), Some(7));
    }

    #[test]
    fn a_large_intersection_forgets_but_never_invents() {
        let (mut a, mut b) = (Knowledge::new(100_000), Knowledge::new(100_000));
        for key in 0..100_000 {
            a.set(key, 0);
            b.set(key, key % 2);
        }
        a.intersect(&b);
        assert_eq!((a.get(0), a.get(99_998)), (Some(0), None));
        assert!((1..100_000).step_by(2).all(|key| a.get(key).is_none()));
    }
}
