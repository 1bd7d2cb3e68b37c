"""Each code that `check` can give, with what it means and what to do about it."""

FAULTS = {
    "race": (
        "Two accesses may touch the same byte, one writes, and nothing orders them.",
        "Add a barrier or use an atomic. In a token graph, lead the `done` of one into the control of the other.",
    ),
    "lds-race": (
        "Two waves touch the same bytes of LDS, one writes, and no barrier or wait orders them.",
        "Add the barrier or the wait that the finding names.",
    ),
    "unwaited-barrier": (
        "An access to LDS may be in flight at the only barrier that orders it.",
        "Add a wait before the barrier, or fences around it.",
    ),
    "race-unchecked": (
        "Some accesses could not be checked for races.",
        "Give the launch with `--block` and `--arg`, or run the kernel on the simulator, which finds races too.",
    ),
    "rate-clash": (
        "An op takes a value more or less often than it comes.",
        "Steer the value through each branch and loop that it crosses.",
    ),
    "not-finalized": (
        "A flat graph may complete before its work is done, or holds an op that it may not.",
        "Let `loomlog lower` make the events.",
    ),
    "noalias": (
        "One storage is bound to a `noalias` port and to another port.",
        "Drop the mark, or pass distinct storage.",
    ),
    "out-of-range": ("An access is outside its storage.", "Correct the offset, or the descriptor's extent."),
    "repeated-store": (
        "A store is overwritten, but an access in between may overlap it.",
        "Mark the two pointers `noalias`, if they are.",
    ),
    "volatile-without-memory": ("A call has a volatile flag, but accesses no memory.", "Remove the flag."),
    "missing-wait": (
        "An instruction reads or overwrites a register that may still be loading.",
        "Add the wait that the finding names.",
    ),
    "wait-unchecked": (
        "A missing wait could go unseen here.",
        "Follow the finding's help, or check the waits by hand.",
    ),
    "unknown-instruction": (
        "The tables do not say what an instruction does, so a missing wait could go unseen.",
        "Add the instruction to a copy of the tables, and give that with `--rules-dir`.",
    ),
    "spill": ("A function keeps registers in memory.", "Keep fewer values live, or use a smaller workgroup."),
}
ON_REQUEST = {
    "needless-wait": ("A wait could go, be weaker or come later.", "Change it as the finding says."),
    "barrier-wait": (
        "Only a barrier keeps a wait from being weaker.",
        "Weaken it if no other wave needs those accesses to be complete at the barrier.",
    ),
    "bank-conflict": (
        "Lanes of one LDS access want different words of one bank.",
        "Pad or swizzle the rows. The finding names a padding, if one was found.",
    ),
    "uncoalesced": (
        "A global access uses little of each cache line that it touches, or narrow ones move neighbouring bytes.",
        "Give neighbouring lanes neighbouring addresses, or state the alignment that wider accesses need.",
    ),
    "offloaded": ("`--offload` makes this many kernels and temporaries of a function.", "Nothing."),
    "loop-placed": (
        "`--offload` puts each loop of this nest on the grid, on the host, or in order on a work-item.",
        "The notes say what keeps a loop off the grid. Follow the help, if there is one.",
    ),
}
ABOUT_READING = {
    "compiled-here": (
        "The machine code that was checked is loomlog's, and not that of your compiler.",
        "Give your compiler's assembly or code object.",
    ),
    "rules-skipped": ("None of your rules is for the language of any input.", "See their `language` pragmas."),
    "host-code": ("Host code was skipped.", "Nothing, if the kernels are all that should be checked."),
    "left-out": ("A function of C or LLVM IR has no graph.", "Mend that function, or choose another with `--graph`."),
    "renamed": ("A kernel got another name, because two had the same.", "Give each kernel a name of its own."),
    "not-compiled": (
        "LLVM IR does not compile for the target, so only the IR was checked.",
        "Choose another `--target`, or give your compiler's assembly.",
    ),
    "ir-unread": (
        "LLVM 22 cannot read the IR of a Triton cache entry, so only its machine code was checked.",
        "Give `--level machine` to leave the IR out.",
    ),
    "not-expanded": (
        "The symbols in the operands of assembly were left as they are.",
        "See the finding's note. Working them out takes `llvm-mc`.",
    ),
}
MISTAKES = {
    "datalog-singleton": ("A variable occurs only once in a rule.", "Correct its spelling, or write `_`."),
    "datalog-symbol": ("A rule names a symbol that its column never holds.", "Correct its spelling."),
    "datalog-label": ("A label or a help belongs to no diagnostic, and is never shown.", "Correct its code."),
    "datalog-ignored": ("A part of your rules has no effect.", "Remove it, or follow the finding's help."),
    "datalog-empty": ("A relation can have no rows.", "Give it a fact, or a rule that can hold."),
}

_MEND_INPUT = "The input was not checked. Correct it at the place that the finding names."
_MEND_RULES = "These rules did not run. Correct them at the place that the finding names."
_SEE_CAUSE = "The input was not checked in full. The finding gives the cause."
_RUN_AGAIN = "The input was not checked. Run again, with fewer `--jobs` if memory ran out."

REFUSALS = {
    "file": ("A file cannot be read, is damaged, or is not text.", _SEE_CAUSE),
    "language": ("The input is in another language than is needed.", "`--lang` overrides the suffix."),
    "mlir-syntax": ("MLIR does not parse.", _MEND_INPUT),
    "mlir-invalid": ("MLIR does not verify.", _MEND_INPUT),
    "older-syntax": ("MLIR is written for a release before 22.", _MEND_INPUT),
    "syntax": ("LLVM IR or assembly does not parse.", _MEND_INPUT),
    "invalid": ("LLVM IR does not verify.", _MEND_INPUT),
    "clang": ("clang refused a file of C or C++.", "Mend the file, or give clang its flags with `--cflags`."),
    "assembler": ("`llvm-mc` refused a file that it had to expand.", _MEND_INPUT),
    "code-object": ("A code object or a bundle is damaged, or cannot be disassembled.", _SEE_CAUSE),
    "tool": ("One of LLVM's tools was not found.", "Install LLVM or ROCm, and set `PATH` or `ROCM_PATH`."),
    "unsupported": ("The input is valid, but uses something that loomlog lacks.", _SEE_CAUSE),
    "index-width": ("The width of `index` is malformed or contradictory.", _MEND_INPUT),
    "no-graph": ("There is no such function, or there are several.", "Choose one with `--graph`."),
    "cannot-lower": ("A construct has no token graph.", _SEE_CAUSE),
    "not-sequential": ("A graph has no form as ordinary loops and branches.", _SEE_CAUSE),
    "cannot-offload": ("`--offload` cannot make kernels and a host program of this.", _SEE_CAUSE),
    "device-libs": ("ROCm's device libraries cannot be found or read.", _SEE_CAUSE),
    "cannot-build": ("There is no code for this on the target.", _SEE_CAUSE),
    "link": ("The code cannot be linked.", _SEE_CAUSE),
    "llvm": ("LLVM gave up.", _SEE_CAUSE),
    "target": ("The target is unknown, assumed, overridden, or does not fit the file.", "Choose one with `--target`."),
    "limit": ("The input is past a stated limit, or memory ran out.", _SEE_CAUSE),
    "system": ("The process that runs LLVM was killed, or the operating system refused something.", _RUN_AGAIN),
    "worker": ("The process that had this file died.", _RUN_AGAIN),
    "internal": ("A bug in loomlog.", "The input was not checked. Please report this, with the input."),
    "question": ("A rule names a relation, value or op that the input lacks.", _MEND_RULES),
    "rules": ("A folder of rules does not fit this release, or a rule gives an unknown severity.", _MEND_RULES),
    "facts": ("A row of a `.facts` file is malformed.", _MEND_RULES),
    "souffle": ("Soufflé was not found, or failed.", "Put `souffle` in `PATH`, or leave out `--engine`."),
    "datalog-syntax": ("Datalog does not parse.", _MEND_RULES),
    "datalog-preprocessor": ("The macros of Datalog do not expand.", _MEND_RULES),
    "datalog-name": ("A name is not declared, or is declared twice.", _MEND_RULES),
    "datalog-type": ("A term does not fit its place, or an atom has the wrong number of columns.", _MEND_RULES),
    "datalog-grounding": ("Nothing gives a variable a value.", _MEND_RULES),
    "datalog-stratification": (
        "A relation depends on itself through a negation, an aggregate or `autoinc`.",
        _MEND_RULES,
    ),
    "datalog-inline": ("A relation is `inline`, and cannot be inlined.", _MEND_RULES),
    "datalog-plan": ("A `.plan` does not fit its rule.", _MEND_RULES),
    "datalog-unsupported": ("Soufflé has this feature, and loomlog's engine does not.", _MEND_RULES),
    "datalog-fault": ("A rule divides by zero, or a conversion or functor fails.", _MEND_RULES),
}
DESCRIPTIONS = FAULTS | ON_REQUEST | ABOUT_READING | MISTAKES | REFUSALS


def described(code: str) -> tuple[str, str]:
    own = f"`{code}` is a check of this project's own.", f'See the rule that gives "{code}", in the files of `--rules`.'
    return DESCRIPTIONS.get(code, own)
