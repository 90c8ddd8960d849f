"""Figures for the ensemble and the cascade."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from coenos.plots.distribution import panels, short
from coenos.plots.style import ACCENT, MUTED, colour, styled

_MOST_ROWS = 30


@styled()
def plot_weights(weights: pd.DataFrame) -> Figure:
    """Each taxon's weights, in the order of the rows."""
    figure, (ax,) = panels(1, 7, 2.8)
    edges, bottom = np.arange(len(weights) + 1), np.zeros(len(weights))
    for number, (name, column) in enumerate(weights.items()):
        top = bottom + column.to_numpy()
        ax.stairs(top, edges, baseline=bottom, fill=True, color=colour(number), label=name)
        bottom = top
    ax.set(xlim=(0, len(weights)), ylim=(0, 1), xlabel="Taxa, from the rarest", ylabel="Weight")
    figure.legend(loc="outside right center", reverse=True)
    return figure


@styled()
def plot_feature_responses(responses: pd.DataFrame, importance: pd.Series) -> Figure:
    """The meta-model's weights along its six most important features."""
    figure, axes = panels(6, 2.5, 2.1)
    for ax, name in zip(axes, importance.index, strict=False):
        rows = responses[responses["feature"] == name]
        for number, member in enumerate(rows.columns[2:]):
            ax.plot(rows["value"], rows[member], color=colour(number), label=member)
        ax.set(
            xlabel=f"{name} ({importance[name]:.0%})", ylabel="Weight" if ax is axes[0] else None
        )
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


@styled()
def plot_gains(gains: pd.DataFrame, label: str) -> Figure:
    """Each row's ``gain`` with its interval; of many rows, an even choice."""
    ordered = gains.sort_values("gain")
    shown = ordered.iloc[np.unique(np.linspace(0, len(ordered) - 1, _MOST_ROWS).astype(int))]
    figure, (ax,) = panels(1, 5.5, 0.9 + 0.22 * len(shown))
    ax.hlines(range(len(shown)), shown["gain_lower"], shown["gain_upper"], color=ACCENT, alpha=0.5)
    ax.plot(shown["gain"], range(len(shown)), "o", color=ACCENT, markersize=4)
    _name_rows(ax, shown.index, label)
    return figure


@styled()
def plot_importance(importance: pd.DataFrame) -> Figure:
    """The rise in held-out log loss when a covariate is shuffled, averaged over the taxa."""
    means = importance.mean().nlargest(20).iloc[::-1]
    figure, (ax,) = panels(1, 5.5, 0.9 + 0.22 * len(means))
    ax.barh(range(len(means)), means, color=ACCENT, height=0.6)
    _name_rows(ax, means.index, "Rise in log loss when shuffled")
    return figure


@styled()
def plot_lek_profiles(profiles: pd.DataFrame) -> Figure:
    """One target's profiles, for the six inputs that move it the most."""
    curves = profiles.groupby(["input", "quantile"])["probability"]
    names = (curves.max() - curves.min()).groupby("input").mean().nlargest(6).index
    figure, axes = panels(len(names), 2.5, 2.1)
    for ax, name in zip(axes, names, strict=True):
        for quantile, rows in profiles[profiles["input"] == name].groupby("quantile"):
            style = {"color": ACCENT, "alpha": 0.25 + 0.75 * quantile, "label": f"{quantile:.0%}"}
            ax.plot(rows["value"], rows["probability"], **style)
        ax.set(xlabel=short(name), ylim=(0, 1), ylabel="Probability" if ax is axes[0] else None)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    return figure


def _name_rows(ax: Axes, names: pd.Index, label: str) -> None:
    ax.axvline(0, color=MUTED, linewidth=0.8)
    ax.set_yticks(range(len(names)), [short(name) for name in names])
    ax.set(xlabel=label, ylim=(-0.7, len(names) - 0.3))
