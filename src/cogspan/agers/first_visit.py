"""Rules that predict the three classes from the first visit alone (Fili et al. 2025, fig. 5G and S9)."""

from dataclasses import asdict, dataclass
from typing import Self

import numpy as np
from sklearn.tree import DecisionTreeClassifier

from cogspan.agers import tables
from cogspan.agers.equation import CLASSES, Array, Equation, Indices
from cogspan.agers.people import People
from cogspan.design import Design
from cogspan.outcome import Outcome
from cogspan.state import State

RULES = ("tree", "cut_points")
_LEAF = -1


@dataclass(frozen=True)
class Tree:
    """A decision tree as arrays with an entry per node, so that it can be stored without pickling."""

    column: Indices
    threshold: Array
    left: Indices
    right: Indices
    missing: Indices
    counts: Array
    """Nodes × classes."""

    @classmethod
    def grow(cls, X: Array, classes: Indices, leaves: int) -> Self:
        """Split by the Gini index, the best split first."""
        model = DecisionTreeClassifier(
            max_depth=4, max_leaf_nodes=leaves, min_samples_leaf=max(5, len(X) // 100), random_state=0
        ).fit(X, classes)
        tree = model.tree_
        counts = np.zeros((tree.node_count, len(CLASSES)))
        counts[:, model.classes_] = np.round(tree.value[:, 0] * tree.n_node_samples[:, None])
        left, right = tree.children_left.copy(), tree.children_right.copy()
        missing = np.where(tree.missing_go_to_left, left, right)
        return cls(tree.feature.copy(), tree.threshold.copy(), left, right, missing, counts)

    def predict(self, X: Array) -> Indices:
        nodes = np.zeros(len(X), dtype=np.intp)
        while len(rows := np.flatnonzero(self.left[nodes] != _LEAF)):
            at = nodes[rows]
            values = X[rows, self.column[at]]
            ways = [np.isnan(values), values <= self.threshold[at]]
            nodes[rows] = np.select(ways, [self.missing[at], self.left[at]], self.right[at])
        return self.counts[nodes].argmax(axis=1)

    @property
    def splits(self) -> Indices:
        return np.flatnonzero(self.left != _LEAF)


@dataclass(frozen=True)
class Rules:
    """`cut_points` sees only the first visit's adjusted score. `tree` also sees its tests and covariates."""

    equation: Equation
    design: Design
    trees: dict[str, Tree]

    @classmethod
    def fit(cls, people: People, rows: Indices, equation: Equation, design: Design) -> Self:
        X, classes = _inputs(people, equation, design)[rows], equation.classes(people.tests[rows])
        return cls(equation, design, {"tree": Tree.grow(X, classes, 8), "cut_points": Tree.grow(X[:, :1], classes, 3)})

    @property
    def names(self) -> list[str]:
        return ["first_score", *self.design.names]

    def confusion(self, rule: str, people: People, rows: Indices) -> Indices:
        """Counts by true class and predicted class."""
        predicted = self.trees[rule].predict(_inputs(people, self.equation, self.design)[rows])
        cells = self.equation.classes(people.tests[rows]) * len(CLASSES) + predicted
        return np.bincount(cells, minlength=len(CLASSES) ** 2).reshape(len(CLASSES), -1)

    def lacking(self, rule: str, people: People) -> list[str]:
        """The columns that a rule splits on and none of these people has."""
        tree, X = self.trees[rule], _inputs(people, self.equation, self.design)
        return [self.names[column] for column in np.unique(tree.column[tree.splits]) if np.isnan(X[:, column]).all()]

    def to_state(self) -> State:
        trees = {rule: asdict(tree) for rule, tree in self.trees.items()}
        return {"equation": self.equation.to_state(), "levels": self.design.levels, "trees": trees}

    @classmethod
    def from_state(cls, state: State) -> Self:
        trees = {rule: Tree(**tree) for rule, tree in state["trees"].items()}
        return cls(Equation.from_state(state["equation"]), Design(state["levels"]), trees)


def _inputs(people: People, equation: Equation, design: Design) -> Array:
    return np.column_stack([equation.adjusted_scores(people.tests)[:, 0], design.matrix(people.first)])


def add_accuracy(outcome: Outcome, rules: Rules, rule: str, confusion: Indices | str) -> None:
    """Record a rule's held-out confusion matrix, or the reason why it has none."""
    row: dict[str, object] = {"rule": rule}
    tree = rules.trees[rule]
    if rule == "cut_points" and len(tree.splits) == 2:
        row["lower_cut"], row["upper_cut"] = np.sort(tree.threshold[tree.splits])
    elif rule == "cut_points":
        row["reason"] = "the first-visit score does not split people into three groups that are large enough"
    if isinstance(confusion, str):
        row["reason"] = confusion
    else:
        people = int(confusion.sum())
        row |= {"n": people, "accuracy": np.trace(confusion) / people}
        row["majority_accuracy"] = confusion.sum(axis=1).max() / people
        outcome.add(
            tables.AGER_CONFUSION,
            [
                {"rule": rule, "class": CLASSES[true], "predicted_class": CLASSES[predicted], "n": int(count)}
                for (true, predicted), count in np.ndenumerate(confusion)
            ],
        )
    outcome.add(tables.AGER_FIRST_VISIT, [row])


def add_nodes(outcome: Outcome, rules: Rules) -> None:
    for rule, tree in rules.trees.items():
        nodes = []
        for node, counts in enumerate(tree.counts):
            row = {"rule": rule, "node": node, "n": int(counts.sum()), "predicted_class": CLASSES[counts.argmax()]}
            if node in tree.splits:
                row |= {
                    "variable": rules.names[tree.column[node]],
                    "threshold": tree.threshold[node] if np.isfinite(tree.threshold[node]) else None,
                    "left_node": int(tree.left[node]),
                    "right_node": int(tree.right[node]),
                    "missing_node": int(tree.missing[node]),
                }
            nodes.append({**row, "purity": counts.max() / counts.sum()})
        outcome.add(tables.AGER_TREE, nodes)
