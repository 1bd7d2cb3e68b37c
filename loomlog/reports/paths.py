"""The places of kernels below the folders that hold them."""

import os
from collections.abc import Sequence
from itertools import product
from pathlib import PurePath

from loomlog.reports.data import Kernel, Report

Parts = tuple[str, ...]


def aligned_paths(old: Report, new: Report) -> tuple[list[Parts], list[Parts]]:
    """Each kernel's path below the folder that was given.

    A report that does not name its folder may be of any that has all its files. The one is taken under which some
    kernel is in the same place on both sides: first the same folder, and then that with the longest paths.
    """

    def below(report: Report, folder: Parts) -> list[Parts]:
        return [PurePath(kernel["file"]).parts[len(folder) :] for kernel in report["kernels"]]

    def places(report: Report) -> dict[Parts, set[tuple[str, Parts]]]:
        names, shared = [kernel["name"] for kernel in report["kernels"]], _shared_folder(report["kernels"])
        folders = [shared[:length] for length in range(len(shared) + 1)]
        if "folder" in report and (given := PurePath(report["folder"]).parts) in folders:
            folders = [given]
        return {folder: {*zip(names, below(report, folder), strict=True)} for folder in folders}

    def fit(folders: tuple[Parts, Parts]) -> tuple[bool, bool, int]:
        first, second = folders
        return not before[first].isdisjoint(after[second]), first == second, -len(first) - len(second)

    before, after = places(old), places(new)
    first, second = max(product(before, after), key=fit)
    return below(old, first), below(new, second)


def _shared_folder(kernels: Sequence[Kernel]) -> Parts:
    return tuple(os.path.commonprefix([PurePath(kernel["file"]).parts[:-1] for kernel in kernels]))  # noqa: RUF071


def relative_paths(kernels: Sequence[Kernel]) -> list[Parts]:
    """The parts of each one's path, below the folder that has them all."""
    shared = len(_shared_folder(kernels))
    return [PurePath(kernel["file"]).parts[shared:] for kernel in kernels]
