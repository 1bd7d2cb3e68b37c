"""Random stratified programs, in Soufflé's language and in clingo's."""

import re
from random import Random

import clingo

INPUTS, DERIVED, PER_STRATUM = 3, 8, 2


class RandomProgram:
    """Variables are capitalised, which both languages allow."""

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.arities = {f"r{k}": random.choice([1, 2, 2, 3] + [0] * (k >= INPUTS)) for k in range(INPUTS + DERIVED)}
        names = list(self.arities)
        self.facts = {
            name: [
                tuple(random.randrange(-1, 5) for _ in range(self.arities[name])) for _ in range(random.randint(6, 20))
            ]
            for name in names[:INPUTS]
        }
        self.souffle = [
            f".decl {name}({', '.join(f'c{k}: number' for k in range(arity))})" for name, arity in self.arities.items()
        ]
        self.clingo = [f"{name}({', '.join(map(str, row))})." for name, rows in self.facts.items() for row in rows]
        for position in range(INPUTS, len(names)):
            below = position - (position - INPUTS) % PER_STRATUM
            for visible in (below, *[below + PER_STRATUM] * random.randint(1, 2)):
                self.rule(names[position], names[:visible], names[:below])

    def atom(self, names, terms):
        name = self.random.choice(names)
        return f"{name}({', '.join(self.random.choice(terms) for _ in range(self.arities[name]))})"

    def expression(self, bound):
        left, right = self.random.choice(bound), self.random.choice([*bound, "1", "2"])
        return self.random.choice(
            [left, left, f"{left} + {right}", f"{left} - {right}", f"({left} * {right}) % 5", f"{left} / 2"]
        )

    def comparison(self, left, bound):
        return f"{left} {self.random.choice(['<', '<=', '>', '>=', '!=', '='])} {self.expression(bound)}"

    def aggregate(self, finished, bound):
        random, function = self.random, self.random.choice(["count", "sum", "min", "max"])
        body = [self.atom(finished, ["P", "P", "Q", "R", *bound[:2]]) for _ in range(random.randint(1, 2))]
        own = sorted(set(re.findall("[PQR]", " ".join(body))))
        if not own:
            return None
        body += [self.comparison(random.choice(own), bound)] * (random.random() < 0.6)
        body += [f"!{self.atom(finished, [*own, '_'])}"] * (random.random() < 0.2)
        target, listed = random.choice(own), ", ".join(body)
        ours = f"G = {function} {'' if function == 'count' else target} : {{ {listed} }}"
        return ours, f"G = #{function} {{ {target}, {', '.join(own)} : {listed} }}, G != #inf, G != #sup"

    def rule(self, head, visible, finished):
        random = self.random
        body = [
            self.atom(visible[-4:] + visible[:INPUTS], [*"AABBCD_", "1"]) for _ in range(random.choice([1, 1, 2, 2, 3]))
        ]
        bound = sorted(set(re.findall("[A-D]", " ".join(body))))
        pairs = []
        if bound:
            body += [self.comparison(random.choice(bound), bound)] * (random.random() < 0.4)
            body += [f"!{self.atom(finished, [*bound, '_', '0'])}"] * (random.random() < 0.4)
            body += [self.atom(visible, [self.expression(bound), *bound, "_"])] * (random.random() < 0.2)
            if random.random() < 0.5 and (pair := self.aggregate(finished, bound)):
                pairs, bound = [pair], [*bound, "G", "G"]
            if random.random() < 0.4:
                body += [f"E = {self.expression(bound)}", "E < 9", "E > -9"]
                bound = [*bound, "E", "E"]
        literals = [(literal, literal) for literal in body] + pairs
        random.shuffle(literals)
        ours, theirs = (", ".join(side) for side in zip(*literals, strict=True))
        derived = self.atom([head], bound or ["0", "3"])
        limits = ", G < 40, G > -40" * bool(pairs)
        self.souffle.append(f"{derived} :- {ours}{limits}.")
        self.clingo.append(re.sub(r"!(?=r)", "not ", f"{derived} :- {theirs}{limits}.").replace("%", "\\"))

    def solved_by_clingo(self):
        control = clingo.Control(["--warn=none"])
        control.add("\n".join(self.clingo))
        control.ground()
        with control.solve(yield_=True) as models:
            (atoms,) = [model.symbols(atoms=True) for model in models]
        return {
            name: sorted(tuple(a.number for a in atom.arguments) for atom in atoms if atom.name == name)
            for name in self.arities
        }
