"""Prepares assembly for `llvm-mc`, with a mark before each statement that tells where its expansion comes from.

`llvm-mc -g` would not do: it numbers no line inside a `.rept`, and misnumbers those of an included file.
"""

import re
from dataclasses import dataclass, field

from loomlog.diagnostics import Source, Span
from loomlog.frontend.assembly.includes import Files, included_name
from loomlog.frontend.assembly.statements import TARGET_DIRECTIVES, every_statement, named_processor, span_of

MARK = re.compile(r'\s*\.ident\s+"@(?:(?P<place>[0-9]{1,9})|(?P<directive>\.\w+))"')
NOT_FOUND = "the file to include is not there"

# LLVM no longer takes the directives of code object version 2, and insists on its own spelling of a target.
_PRELUDE = r"""
.irp name, amdgcn_target, amd_amdgpu_isa, hsa_code_object_version, hsa_code_object_isa
.macro .\name ignored:vararg
.endm
.endr
.irp name, amd_kernel_code_t, end_amd_kernel_code_t
.macro .\name
.ident "@.\name"
.endm
.endr
.macro .amdgpu_hsa_kernel name
.type \name,@function
.endm
"""
_NESTING = {".macro": 1, ".endm": -1, ".endmacro": -1, ".amdhsa_kernel": 1, ".end_amdhsa_kernel": -1}
_SILENT = (".set", ".if", ".else", ".endif")
_TARGET = re.compile(rf"^[ \t]*(?:{'|'.join(map(re.escape, TARGET_DIRECTIVES))}|amdhsa\.target:)(.*)", re.MULTILINE)


@dataclass
class MarkedFile:
    source: Source
    text: str = ""
    offsets: list[int] = field(default_factory=list)  # where each line of `text` starts in `source`


class Marked:
    """`files` has each under the name that `llvm-mc` knows it by, which is none of the user's."""

    def __init__(self, files: Files) -> None:
        self.places: list[Span] = []
        self.processors: list[str] = []  # those that the text names, perhaps under a condition
        self._files, self._names = files, dict[Source, str]()
        self.files = {self._name(source): self._marked(source) for source in files}
        self.main = f'{_PRELUDE}.include "{self._name(files.sources[0])}"\n'

    def _name(self, source: Source) -> str:
        return self._names.setdefault(source, f"marked-{len(self._names)}")

    def _marked(self, source: Source) -> MarkedFile:
        marked, pieces, done, depth = MarkedFile(source, offsets=[0]), list[str](), 0, 0

        def copy(end: int) -> None:
            pieces.append(source.text[done:end])
            marked.offsets += (done + each.end() for each in re.finditer("\n", pieces[-1]))

        def insert(line: str, start: int) -> None:
            pieces.append(f"{line}\n")
            marked.offsets.append(start)

        for found in every_statement(source):
            word = (found["word"] or "").lower()
            group = "label" if found["label"] else "code" if found["code"] else "metadata"
            if found[group] is None:
                continue
            # Nothing else may stand in a descriptor, and the body of a macro belongs to the line that invokes it.
            is_marked = depth == 0 and not word.startswith(_SILENT)
            depth = max(depth + _NESTING.get(word, 0), 0)
            name = included_name(found)
            is_message = word == ".print" and found["operands"].lstrip().startswith('"')
            if not (is_marked or is_message) and name is None:
                continue
            place = span_of(found, source, group)
            if group == "metadata":
                start = source.text.rindex(".amdgpu_metadata", 0, place.start)
                place = Span(source, start, start + len(".amdgpu_metadata"))
            copy(place.start)
            done, mark = place.start, f'.ident "@{len(self.places)}"'
            self.places.append(place)
            if is_message:  # it would be printed among the instructions
                done = place.end
                continue
            insert(mark, done)
            if name is not None:
                included = self._files.included(name, source)
                insert(f'.include "{self._name(included)}"' if included else f'.error "{NOT_FOUND}"', done)
                insert(mark, done := place.end)
        copy(len(source.text))
        self.processors += filter(None, map(named_processor, _TARGET.findall(source.text)))
        marked.text = "".join(pieces) + "\n"
        return marked
