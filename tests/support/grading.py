import asyncio

from relevo_graders import Answer, Services, Task, grade, parse_check


def graded(item, answer, services=None, **task):
    """The grade that one item of `expect:` gives an answer, or None where it does not apply."""
    answer = Answer(answer) if isinstance(answer, str) else answer
    grades = asyncio.run(grade([parse_check(item)], Task(**task), answer, services or Services()))
    return grades[0] if grades else None
