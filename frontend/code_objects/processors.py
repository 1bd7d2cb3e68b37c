"""The processor that the low byte of a code object's ELF flags stands for."""

_NUMBERS = """
    20 gfx600   21 gfx601   22 gfx700   23 gfx701   24 gfx702   25 gfx703   26 gfx704   28 gfx801   29 gfx802
    2a gfx803   2b gfx810   2c gfx900   2d gfx902   2e gfx904   2f gfx906   30 gfx908   31 gfx909   32 gfx90c
    33 gfx1010  34 gfx1011  35 gfx1012  36 gfx1030  37 gfx1031  38 gfx1032  39 gfx1033  3a gfx602   3b gfx705
    3c gfx805   3d gfx1035  3e gfx1034  3f gfx90a   40 gfx940   41 gfx1100  42 gfx1013  43 gfx1150  44 gfx1103
    45 gfx1036  46 gfx1101  47 gfx1102  48 gfx1200  49 gfx1250  4a gfx1151  4b gfx941   4c gfx942   4e gfx1201
    4f gfx950   55 gfx1152  58 gfx1153  5a gfx1251
    51 gfx9-generic   52 gfx10-1-generic   53 gfx10-3-generic   54 gfx11-generic   59 gfx12-generic
    5f gfx9-4-generic
""".split()  # noqa: SIM905

PROCESSORS = {int(number, 16): name for number, name in zip(_NUMBERS[::2], _NUMBERS[1::2], strict=True)}
DECODED_AS = {"gfx940": "gfx942", "gfx941": "gfx942"}  # LLVM has dropped these two, which have the same instructions
