"""Draws docs/images/speed.png from the results of `peers.py --json FILE`. Needs matplotlib.

Run: .tools/litellm/bin/python benchmarks/plot.py .tools/peers.json
"""

import json
import sys
from pathlib import Path

from matplotlib import pyplot

COLOURS = {"zenbat, HTTP": "#0b7a75", "vllm-rs": "#8a94a0"}

results = json.loads(Path(sys.argv[1]).read_text())
figure, axes = pyplot.subplots(figsize=(8, 5), layout="constrained")
for offset, (name, colour) in zip((-0.2, 0.2), COLOURS.items(), strict=True):
    times = [rows[name]["cpu_ms"] for rows in results.values()]
    bars = axes.barh([row + offset for row in range(len(times))], times, height=0.38, color=colour, label=name)
    axes.bar_label(bars, fmt="%.2f", padding=3)
axes.set_yticks(range(len(results)), list(results))
axes.invert_yaxis()
axes.margins(x=0.08)
axes.set_xlabel("Server CPU per request, ms (less is better)")
axes.spines[["top", "right"]].set_visible(False)
axes.legend(frameon=False, loc="lower right")
figure.savefig(Path(__file__).parents[1] / "docs/images/speed.png", dpi=110)
