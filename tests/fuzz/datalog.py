"""Fuzzes the Datalog parser, checker and planner, or else goals and `why`, with atheris.

    PYTHONPATH=tests python tests/fuzz/datalog.py programs|goals -max_total_time=300 SCRATCH SEED_FOLDER...

Any text must be answered, or refused with a diagnostic that can be shown.
"""

import sys
from functools import cache

import atheris

with atheris.instrument_imports(include=["loomlog.datalog.language", "loomlog.datalog.planning", "loomlog.questions"]):
    from loomlog.datalog.outline import outline_of
    from loomlog.datalog.parser import parse
    from loomlog.datalog.preparation import prepared
    from loomlog.diagnostics import LoomlogError, Source
    from loomlog.questions.display import answers_as_json
    from loomlog.questions.explanation import explain
    from loomlog.questions.explanation_display import explanation_as_text
    from loomlog.render import render
    from support.asking import session

opened = cache(session)


def programs(text):
    if "include" not in text:  # it would read whatever file the text names
        program = parse(Source("fuzz.dl", text))
        prepared(program, outline_of(program), list(program.relations), ())


def goals(text):
    if "range" not in text:  # it may take for ever
        answers_as_json(opened().query(text))
        explanation_as_text(explain(opened(), text))


def attempt(data):
    try:
        job(data.decode(errors="replace"))
    except LoomlogError as error:
        render(error.diagnostic)


if __name__ == "__main__":
    job = {"programs": programs, "goals": goals}[sys.argv.pop(1)]
    atheris.Setup(sys.argv, attempt)
    atheris.Fuzz()
