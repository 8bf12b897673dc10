"""Draws docs/images/lateness.svg from the curves that `benchmarks.herd` last kept.

Run: python -m benchmarks.plot
"""

import json
from pathlib import Path

import matplotlib.pyplot as plt

from benchmarks.rig.arrivals import CURVES

_LINES = {
    "herd-50-workers": ("Tickwell, 50 workers", "#1f6feb", "-"),
    "herd-4-workers": ("Tickwell, 4 workers", "#8250df", "-"),
    "herd-webhooks": ("Tickwell, signed webhooks", "#1a7f37", "-"),
    "herd-pgqueuer": ("PgQueuer, in-process no-op handlers", "#6e7781", "--"),
}


def main():
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "tickwell"})
    figure, axes = plt.subplots(figsize=(7.5, 3.6), layout="constrained")
    for name, (label, colour, style) in _LINES.items():
        curve = json.loads((CURVES / f"{name}.json").read_text())[::5]
        percents = [n / 2 for n in range(len(curve))]
        axes.plot([ms / 1000 for ms in curve], percents, style, color=colour, label=label)
    axes.set(xlabel="seconds after the due time", ylabel="% of 50,000 runs handed over")
    axes.set(xlim=(0, None), ylim=(0, 101))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(Path(__file__).parents[1] / "docs/images/lateness.svg", metadata={"Date": None})


if __name__ == "__main__":
    main()
