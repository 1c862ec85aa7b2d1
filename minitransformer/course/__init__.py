"""What a lesson's notebook calls. docs/course.md explains it to students."""

from minitransformer.course.student.checks import check
from minitransformer.course.student.drawing import draw_graph
from minitransformer.course.student.hints import hint
from minitransformer.course.student.keeping import keep_work_in
from minitransformer.course.student.parts import your_parts, yours_or_ours
from minitransformer.course.student.progress import progress

__all__ = ["check", "draw_graph", "hint", "keep_work_in", "progress", "your_parts", "yours_or_ours"]
