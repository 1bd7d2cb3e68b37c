"""The kernels of the corpus that have a trace from an emulator."""

import gzip
import json

from support.needs import SHARED, shared

TRACED = sorted(path.parent.name for path in SHARED.glob("corpus/traced/*/*.trace.json.gz")) or ["absent"]


def assembly_path(name):
    (path,) = [each for each in shared(f"corpus/traced/{name}").iterdir() if each.suffix in (".amdgcn", ".s")]
    return path


def trace_of(name):
    (path,) = shared(f"corpus/traced/{name}").glob("*.trace.json.gz")
    return json.loads(gzip.decompress(path.read_bytes()))
