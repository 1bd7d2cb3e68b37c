"""Short ways to ask questions."""

import shlex

from click.testing import CliRunner

from loomlog.backend.analysis import BUNDLED
from loomlog.cli import commands
from loomlog.inputs import Input, Settings
from loomlog.questions.library import shared_library
from loomlog.questions.session import Session

VIEWS = """\
func.func @f(%a: memref<8xf32>, %b: memref<8xf32>, %apart: memref<8xf32> {llvm.noalias}, %i: index) {
  %view = memref.subview %a[2] [4] [1] : memref<8xf32> to memref<4xf32, strided<[1], offset: 2>>
  %x = memref.load %view[%i] : memref<4xf32, strided<[1], offset: 2>>
  memref.store %x, %b[%i] : memref<8xf32>
  memref.store %x, %apart[%i] : memref<8xf32>
  %y = memref.load %a[%i] : memref<8xf32>
  return
}
func.func @g(%a: memref<8xf32>) {
  affine.for %i = 0 to 4 {
    %v = affine.load %a[2 * %i + 1] : memref<8xf32>
  }
  affine.for %i = 0 to 4 {
    %v = affine.load %a[%i] : memref<8xf32>
  }
  return
}
"""


def session_of(subject):
    return Session(subject, shared_library(subject.language, BUNDLED, ()))


def session(text=VIEWS, name="test.mlir", level=None, **settings):
    return session_of(Input(name, Settings(**settings), text.encode()).subject(level))


def answers(opened, goal):
    """Spaces between the cells, and `|` between the rows."""
    return "|".join(" ".join(map(str, row)) for row in opened.query(goal).rows)


def loomlog(line, status=0, given=None):
    result = CliRunner().invoke(commands, shlex.split(line), input=given, env={"COLUMNS": "80"}, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result
