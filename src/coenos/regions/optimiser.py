"""One trial of the search: which moves are tried, and in what order."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from coenos.arrays import Array
from coenos.regions.graph import RATE, Graph, Tree, contract, restrict
from coenos.regions.hierarchy import better_of, flat, flatten, graft, insert, peel, renumber
from coenos.regions.moves import move_nodes, prune

Step = Callable[["Optimiser", Graph, Tree], Tree]


@dataclass(frozen=True)
class Optimiser:
    rng: np.random.Generator
    tolerance: float = 1e-3
    leaves: bool = True
    fixed: int = 1

    def trial(self, graph: Graph, two_level: bool) -> Tree:
        tree = self.split(graph, flat(graph))
        if len(tree.parent) == 1:
            return one_module(graph)
        if two_level:
            for _ in range(3):
                tree = self.tune(graph, tree)
            return tree
        for _ in range(2):
            tree = self.cycle(graph, tree)
        return tree

    def improve(self, graph: Graph, tree: Tree, two_level: bool) -> Tree:
        return self.tune(graph, tree) if two_level else self.cycle(graph, tree)

    def cycle(self, graph: Graph, tree: Tree) -> Tree:
        if len(tree.parent) == self.fixed:
            tree = self.split(graph, tree)
        tree = self.above(graph, tree, Optimiser.cycle)
        return self.tune(graph, self.split(graph, tree))

    def above(self, graph: Graph, tree: Tree, step: Step) -> Tree:
        if len(tree.parent) == self.fixed:
            return tree
        level = peel(graph, tree, self.fixed)
        upper = step(replace(self, leaves=False), level.graph, level.upper)
        return self.prune(graft(level, upper))

    def prune(self, tree: Tree) -> Tree:
        return prune(tree, self.fixed, self.leaves, True)

    def rebuild(self, graph: Graph, tree: Tree, kept: Array, step: Step) -> Tree:
        tree, base = flatten(graph, tree, kept)
        fixed = len(base.parent)
        found = step(replace(self, fixed=fixed), restrict(graph, base.home), base)
        return self.prune(better_of(tree, found, fixed))

    def move(self, graph: Graph, tree: Tree, confined: bool) -> Tree:
        order = self.rng.permutation(graph.size).astype(np.uint32)
        lift = not (self.leaves or confined)
        return move_nodes(graph, tree, order, self.fixed, confined, lift, self.tolerance)

    def merge(self, graph: Graph, tree: Tree, confined: bool) -> Tree:
        """Move nodes, then the groups that they form, and so on until nothing merges."""
        tree = prune(self.move(graph, tree, confined), self.fixed, True, False)
        label, homes = renumber(tree.home, len(tree.parent))
        if len(homes) == graph.size:
            return tree
        coarse = contract(graph, label, len(homes))
        tree = self.merge(coarse, tree._replace(home=homes), confined)
        return tree._replace(home=tree.home.take(label))

    def split(self, graph: Graph, tree: Tree) -> Tree:
        """Divide each module's nodes into new modules, where that pays."""
        alone = insert(tree, np.arange(graph.size, dtype=np.uint32), graph.nodes)
        found = self.merge(restrict(graph, tree.home), alone, True)
        return self.prune(better_of(tree, found, len(tree.parent)))

    def tune(self, graph: Graph, tree: Tree) -> Tree:
        """Move nodes, and then small groups of them, anywhere in the tree."""
        tree = self.move(graph, tree, False)
        alone = insert(tree, np.arange(graph.size, dtype=np.uint32), graph.nodes)
        parts = self.move(restrict(graph, tree.home), alone, True)
        label, old = renumber(parts.home, len(parts.parent))
        coarse = contract(graph, label, len(old))
        tree = self.merge(coarse, tree._replace(home=parts.parent[old]), False)
        return self.prune(tree._replace(home=tree.home.take(label)))


def one_module(graph: Graph) -> Tree:
    label = np.zeros(graph.size, np.uint32)
    rows = np.zeros((2, 4))
    rows[1, RATE:] = contract(graph, label, 1).nodes[0, RATE:]
    return Tree(label + np.uint32(1), np.zeros(2, np.uint32), rows)
