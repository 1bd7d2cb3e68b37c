"""The inputs of a program that come from `tables/`. A frontend must state each of the others."""

import os
from pathlib import Path
from typing import get_args

from loomlog.datalog.machine import library
from loomlog.datalog.outline import Outline
from loomlog.datalog.stated import declared
from loomlog.datalog.syntax import Name, Program, Row
from loomlog.datalog.types import Types
from loomlog.diagnostics import LoomlogError, did_you_mean
from loomlog.files import is_present, read_source
from loomlog.frontend.stated import stated_for
from loomlog.frontend.subject import Language


def table_path(folder: Path, name: str) -> Path:
    return folder / "tables" / f"{name}.facts"


def stored_tables(program: Program, outline: Outline, folder: Path) -> dict[str, list[Row]]:
    """As `read_tables`. They are parsed again only when the program or one of them has changed."""
    names = [name for name in outline.inputs if os.path.lexists(f"{folder}/tables/{name}.facts")]
    texts = library.digest_of_texts(read_source(table_path(folder, name)).text for name in names)
    key = "tables", outline.identity, names, texts
    return library.cached(key, lambda: read_tables(program, outline.types, folder))


def read_tables(program: Program, types: Types, folder: Path) -> dict[str, list[Row]]:
    """Refuses an input that nothing can supply, also an optional one: its rules would quietly have no rows."""
    from loomlog.datalog.fact_files import read_rows  # a warm cache has the rows

    tables = {}
    for relation in (each.relation for each in program.directives if each.kind == "input"):
        name = declared(program, relation.text, relation.span).name.text
        if is_present(path := table_path(folder, name)):
            tables[name] = read_rows(read_source(path), types.primitives(name), {})
        elif not any(name in stated_for(language) for language in get_args(Language)):
            raise _without_source(relation, path)
    return tables


def _without_source(relation: Name, table: Path) -> LoomlogError:
    known = {name for language in get_args(Language) for name in stated_for(language)}
    known.update(path.stem for path in table.parent.glob("*.facts"))
    return LoomlogError(
        "rules",
        f"nothing supplies the input `{relation.text}`",
        relation.span,
        notes=[f"no frontend states it, and there is no table {table}"],
        help=did_you_mean(relation.text, known) or "write that table, or remove the `.input`",
    )
