"""Prints `docs/relations.md`, from the comments in the rules."""

from collections.abc import Iterator

from loomlog.backend.analysis import BUNDLED
from loomlog.languages import LANGUAGE_NAMES
from loomlog.questions.library import Library, sentence_of, signature_of
from loomlog.questions.races import RACES, RaceLibrary

_INTRODUCTION = """\
# Relations

These are the public relations, for [questions](questions.md) and for your own rules. Their names, columns and meanings
are kept from one release to the next. The others can be asked about too, but may change: in the shell,
`relations TEXT` finds them.

`Op`, `Block` and `Value` are parts of the input, and compare in the order of its text. A `Source` is an op or a block.
A `Partition` is named by its first root, or by its function if it stands for unknown storage. A `Clock` is a function,
or the value that steers a loop or a branch. A `Loop` is an op, or in a control-flow graph its header;
`loop_op` gives an op for either. `race` and `race_across` are about flat graphs.

`python -m loomlog.questions.reference > docs/relations.md` writes this page from the comments in `rules/`."""


def page() -> Iterator[str]:
    libraries = [Library(language) for language in LANGUAGE_NAMES]
    homes: dict[str, list[Library]] = {}
    for library in libraries:
        for name in sorted({*library.public} - library.lacking - library.tables.keys()):
            homes.setdefault(name, []).append(library)
    homes |= {name: [RaceLibrary(BUNDLED)] for name in RACES}
    yield _INTRODUCTION
    for title, is_input in (("What the rules conclude", False), ("What the input states", True)):
        yield f"\n## {title}\n\n| Relation | Holds if | For |\n|---|---|---|"
        for name, found in sorted(homes.items()):
            if (name in found[0].bundled.named_by("input")) == is_input:
                relation = found[0].bundled.relations[name]
                languages = ", ".join(LANGUAGE_NAMES[each.language] for each in found) if found != libraries else "all"
                sentence = sentence_of(relation).replace("|", "\\|")
                yield f"| `{signature_of(relation)}` | {sentence} | {languages} |"


if __name__ == "__main__":
    print(*page(), sep="\n")
