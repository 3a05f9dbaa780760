"""One HTML file that holds everything it needs, and so opens offline."""

from collections.abc import Iterable
from functools import cache

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template
from plotly.offline import get_plotlyjs

from foretick.report.content import Banner, Section, shown
from foretick.report.figures import figure_of


def render(title: str, banner: Banner | str, sections: Iterable[Section]) -> str:
    """The page's HTML. A plain sentence serves as a banner."""
    return _template().render(
        title=title,
        banner=Banner(banner) if isinstance(banner, str) else banner,
        sections=list(sections),
        plotly=get_plotlyjs(),
    )


def _rows(table: pd.DataFrame) -> list[list[str]]:
    """The header, then the rows."""
    rows = [list(table.columns), *map(list, table.itertuples(index=False, name=None))]
    if table.index.name or not pd.api.types.is_integer_dtype(table.index):
        rows = [
            [label, *row]
            for label, row in zip([table.index.name or "", *table.index], rows, strict=True)
        ]
    return [[shown(cell) for cell in row] for row in rows]


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("foretick.report", "assets"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(shown=shown, rows=_rows, figure=figure_of)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return environment.get_template("page.html")
