#!/usr/bin/python3
"""Checks the folder rules of docs/architecture.md in the tree at ROOT (the current folder), and
that no two files define a type of the same name."""

import argparse
import re
import sys
from collections.abc import Iterator
from pathlib import Path

MAY_INCLUDE = {
    "format": {"format"},
    "filters": {"filters"},
    "preload": {"preload", "format"},
    "tracer": {"tracer", "format", "filters"},
    "analyzer": {"analyzer", "format"},
    "cli": {"cli", "format", "filters", "tracer", "analyzer"},
}
MACHINE_FOLDER = "x86_64"

INCLUDE = re.compile(r'^\s*#\s*include\s*"([^"]+)"', re.MULTILINE)
LIBRARY_INCLUDE = re.compile(r"#\s*include\s*<(glib|jansson|zstd|libelf|gelf|elfutils|libunwind)")
COMMENT_OR_STRING = re.compile(r'''/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])+\'''',
                               re.DOTALL)
# An empty statement is a compiler barrier, and one that starts with a directive embeds data.
ASSEMBLY = re.compile(r'\b(?:asm|__asm|__asm__)\b[\w\s]*\(\s*"(?!"|\.)')
MACHINE_WORD = re.compile(
    r"\b(?:Zydis\w*|ZYDIS_\w+|user_regs_struct|user_fpregs_struct|REG_R\w{1,2}|UNW_X86_64_\w+"
    r"|__builtin_ia32_\w+|_mm\d*_\w+|__rdtscp?|\w*intrin\.h|orig_rax)\b"
    r"|(?:\.|->)(?:r[abcd]x|r[sd]i|r[sbi]p|r[89]|r1[0-5]|eflags)\b")
# A body under a tag, the name after a body, a function type, or an alias. `typedef struct A A;`
# only declares.
TYPE_DEFINITION = re.compile(
    r"^(?:typedef )?(?:struct|union|enum) (Cua\w+) \{|^(?:typedef .*)?\} (Cua\w+);"
    r"|^typedef [^;{(]*\(\*(Cua\w+)\)|^typedef (?!\w+ (\w+) \4;)[^;{(]*\b(Cua\w+)[;(\[]",
    re.MULTILINE)

Fault = tuple[int, str]  # an offset into the file, and the complaint


def blanked(text: str, keep_strings: bool) -> str:
    """`text` at the same length, without comments, and perhaps without strings."""
    def blank(match: re.Match[str]) -> str:
        is_string = not match[0].startswith("/")
        return match[0] if is_string and keep_strings else " " * len(match[0])
    return COMMENT_OR_STRING.sub(blank, text)


def include_faults(path: Path, code: str) -> Iterator[Fault]:
    folder = path.parts[0]
    for match in INCLUDE.finditer(code):
        if match[1].split("/")[0] not in MAY_INCLUDE[folder] or ".." in match[1]:
            yield match.start(1), f"{folder}/ may not include {match[1]}"


def guest_faults(root: Path, code: str, seen: set[str]) -> Iterator[Fault]:
    """Libraries other than libc, also where a header of format/ would bring them in."""
    for match in LIBRARY_INCLUDE.finditer(code):
        yield match.start(), f"the guest may not use {match[1]}"
    for match in INCLUDE.finditer(code):
        if match[1].startswith("format/") and match[1] not in seen:
            header = (root / match[1]).read_text()
            if any(guest_faults(root, header, seen | {match[1]})):
                yield match.start(1), f"{match[1]} is not a protocol header: it needs a library"


def machine_faults(path: Path, text: str) -> Iterator[Fault]:
    where = f"belongs under an {MACHINE_FOLDER}/ folder"
    if path.suffix == ".S":
        yield 0, f"assembly {where}"
    for match in ASSEMBLY.finditer(blanked(text, keep_strings=True)):
        yield match.start(), f"assembly {where}"
    for match in MACHINE_WORD.finditer(blanked(text, keep_strings=False)):
        yield match.start(), f"{match[0]} {where}"


def type_faults(path: Path, code: str, homes: dict[str, Path]) -> Iterator[Fault]:
    """`homes` has the file of each type that was seen so far."""
    places = {match[match.lastindex or 0]: match.start()
              for match in TYPE_DEFINITION.finditer(code)}
    for name, offset in places.items():
        if homes.setdefault(name, path) != path:
            yield offset, f"{name} is defined in {homes[name]} too"


def complaints_about(root: Path, path: Path, homes: dict[str, Path]) -> Iterator[str]:
    text = (root / path).read_text()
    code = blanked(text, keep_strings=True)
    faults = [*include_faults(path, code), *type_faults(path, code, homes)]
    if path.parts[0] == "preload":
        faults += guest_faults(root, code, set())
    if MACHINE_FOLDER not in path.parts:
        faults += machine_faults(path, text)
    for offset, complaint in sorted(faults):
        line = text.count("\n", 0, offset) + 1
        yield f"{path}:{line}: {complaint}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", metavar="ROOT", nargs="?", type=Path, default=Path())
    root: Path = parser.parse_args().root
    paths = sorted(path.relative_to(root) for folder in MAY_INCLUDE
                   for path in (root / folder).rglob("*")
                   if path.suffix in (".c", ".h", ".S", ".def"))
    homes: dict[str, Path] = {}
    complaints = [line for path in paths for line in complaints_about(root, path, homes)]
    for line in complaints:
        print(line, file=sys.stderr)
    return 1 if complaints else 0


if __name__ == "__main__":
    sys.exit(main())
