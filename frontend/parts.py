"""Machine code a few kernels at a time, so that a library does not use up the limits of the analysis of lanes."""

from dataclasses import replace

from loomlog.frontend.assembly.listing import Function, Listing
from loomlog.frontend.launch import Launched
from loomlog.frontend.subject import Subject

_PART_SIZE, _KERNEL_SIZE = 8000, 400  # in instructions; even a short kernel has values for every work-item


def in_parts(subject: Subject) -> list[Subject]:
    """Each but the first starts with a kernel, whose descriptor tells the wave size of the functions after it."""
    if isinstance(subject, Launched):
        return [subject._replace(subject=part) for part in in_parts(subject.subject)]
    if not isinstance(subject, Listing):
        return [subject]
    groups, size = [list[Function]()], 0
    for function in subject.functions:
        if size >= _PART_SIZE and function.has_descriptor:
            groups.append([])
            size = 0
        groups[-1].append(function)
        size += _KERNEL_SIZE + sum(len(block.instructions) for block in function.blocks)
    return [replace(subject, functions=group) for group in groups] if groups[1:] else [subject]
