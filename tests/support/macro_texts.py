"""Random texts that use the C preprocessor."""

from random import Random

OBJECTS = ["A", "B", "LONG_NAME"]
FUNCTIONS = {"F": 1, "G": 2, "STR": 1, "CAT": 2, "REST": 3}
PRELUDE = """\
#define STR(x) #x
#define CAT(x, y) x ## y
#define REST(x, ...) x, \\
    __VA_ARGS__
#define F(x) [x]
#define G(x, y) y - x
#define LATER F
"""
PLAIN = ["p", "q1", "AB", "_A", "12", "0x1A", ",", ":-", "!", ";", "(a, b)", "(\n)", '"A F("', r'"\" // B"', '"/*"']
GAPS = [" ", " ", " ", "\t", "\n", "\n", "  \n\n", " \\\n ", " /* A ( */ ", " /* it's\n#error\n*/ ", ' // F( " \n']


def words(random: Random, count: int, depth: int = 0) -> str:
    return "".join(word(random, depth) + random.choice(GAPS) for _ in range(count))


def word(random: Random, depth: int) -> str:
    if random.random() < 0.75 or depth > 2:
        return random.choice([each for each in PLAIN if each != "," or not depth])
    name = random.choice([*OBJECTS, *FUNCTIONS, "LATER"])
    if name in OBJECTS:
        return name
    if name in ("CAT", "STR"):
        arguments = random.choices(["p", "A", "LONG_", "NAME"], k=FUNCTIONS[name])
    else:
        arguments = [words(random, random.randint(1, 2), depth + 1) for _ in range(FUNCTIONS.get(name, 1))]
    return f"{name}{random.choice(['', '', *GAPS])}({','.join(arguments)})"


def lines(random: Random, depth: int = 0) -> str:
    name, start = random.choice(OBJECTS), random.choice(["#", "#", "  # ", "/* c\n */ #"])
    match random.randrange(8):
        case 0:
            body = " ".join(random.choices([*OBJECTS, "p", "(1)", "F(2)", "\\\n", "/* c */"], k=random.randrange(4)))
            return f"{start}undef {name}\n#define {name} {body} \n"
        case 1:
            return f"{start}undef {name}\n"
        case 2 if depth < 2:
            test = random.choice([f"ifdef {name}", f"ifndef {name}", f"if defined({name}) || 0", "if 0"])
            return f"{start}{test}\n{lines(random, depth + 1)}#else // c\n{lines(random, depth + 1)}#endif\n"
        case 3:
            return "at(__LINE__)\n"
    return words(random, random.randint(1, 12)) + ".\n"


def macro_text(seed: int) -> str:
    random = Random(seed)
    return PRELUDE + "".join(lines(random) for _ in range(12))
