"""An answer and an expectation in, a grade out."""

from relevo_graders.types import Answer, Call, Check, CheckError, Grade, Role, Rubric, Task

__all__ = ["Answer", "Call", "Check", "CheckError", "Grade", "Role", "Rubric", "Task"]
