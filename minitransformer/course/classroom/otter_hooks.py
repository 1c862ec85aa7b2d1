"""The plugin that each Otter master names. Otter itself would wait for an endless loop for ever."""

from typing import Any

from nbformat.v4 import new_code_cell, new_notebook
from otter.plugins import AbstractOtterPlugin

from minitransformer.course.classroom.hidden import opening_cell
from minitransformer.course.classroom.problems import made_for
from minitransformer.course.classroom.trial import SECONDS
from minitransformer.course.publishing.notebooks import METADATA


class RunHiddenTests(AbstractOtterPlugin):
    """Give the kernel the submission's cells as text. Otter then runs the tests, and no cell."""

    ticket: tuple[str, str] | None = None

    def before_execution(self, submission: Any) -> Any:
        self.ticket = made_for([cell.source for cell in submission.cells])
        seconds = self.plugin_config.get("seconds", SECONDS)
        opening = opening_cell(submission, sent_by=self._sent_by(), seconds=seconds)
        return new_notebook(cells=[new_code_cell(opening)], metadata=METADATA)

    def after_grading(self, results: Any) -> None:
        if self.ticket:
            results.set_output(f"This notebook was made for {self.ticket[0]}.")

    def _sent_by(self) -> list[str]:
        """Gradescope says who handed it in. `otter run` does not."""
        ids = []
        for user in self.submission_metadata.get("users", []):
            email = user.get("email") or ""
            ids += [str(user.get("sid") or ""), email, email.partition("@")[0]]
        return list(filter(None, ids))
