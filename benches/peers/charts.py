"""Bar charts as SVG."""

from dataclasses import dataclass
from html import escape

WIDTH = 640
LABELS = 150
FIGURES = 80
ROW = 22
OURS = "#1f6feb"
THEIRS = "#8c959f"


@dataclass
class Chart:
    title: str
    #: A format for each value, such as "{:.1f} s".
    figure: str
    bars: dict[str, float]

    def text(self) -> str:
        rows = (f"  {name:36}{self.figure.format(value):>12}" for name, value in self.bars.items())
        return "\n".join([self.title, *rows])

    def svg(self) -> str:
        height = ROW * len(self.bars) + 46
        scale = (WIDTH - LABELS - FIGURES) / max(self.bars.values())
        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
            'font-family="sans-serif" font-size="13" fill="#24292f">',
            '<rect width="100%" height="100%" fill="white"/>',
            f'<text x="10" y="22" font-weight="bold">{escape(self.title)}</text>',
        ]
        for index, (name, value) in enumerate(self.bars.items()):
            top = 36 + ROW * index
            length = max(value * scale, 1)
            colour = THEIRS if name.startswith(("libNVVM", "LLVM")) else OURS
            parts.append(
                f'<text x="{LABELS - 8}" y="{top + 13}" text-anchor="end">{escape(name)}</text>'
                f'<rect x="{LABELS}" y="{top}" width="{length:.1f}" height="17" fill="{colour}"/>'
                f'<text x="{LABELS + length + 6:.1f}" y="{top + 13}">{escape(self.figure.format(value))}</text>'
            )
        return "\n".join([*parts, "</svg>\n"])
