"""A figure that a notebook can show without pyplot. Importing this file loads Matplotlib."""

import sys
from io import BytesIO

from matplotlib.figure import Figure


class NotebookFigure(Figure):
    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        """Twice the pixels that it is shown at, so that it is sharp on a dense screen."""
        picture = BytesIO()
        self.savefig(picture, format="png", dpi=2 * self.dpi)
        return picture.getvalue(), {"width": round(self.get_figwidth() * self.dpi)}


# Pyplot's first figure has IPython draw every Figure at half our resolution, whatever its
# _repr_png_ says. Only a formatter that is registered for the subclass comes before that one.
if "IPython" in sys.modules and (shell := sys.modules["IPython"].get_ipython()):
    png = shell.display_formatter.formatters["image/png"]
    png.for_type(NotebookFigure, NotebookFigure._repr_png_)
