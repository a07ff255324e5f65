"""Keeps the man page and the completions in step with the option table, which --help prints."""

import re
import subprocess
from typing import NamedTuple

import pytest

from harness import PROGRAM, ROOT, need

MAN_PAGE = ROOT / "man/fftconv.1"


class Option(NamedTuple):
    names: tuple[str, ...]  # the long one is last
    value: str  # "none", "optional" or "required"
    keywords: set[str]  # as a shell completes them: "constant:", and no "X,Y"


@pytest.fixture(scope="module")
def help_text():
    return subprocess.check_output([PROGRAM, "--help"], text=True)


@pytest.fixture(scope="module")
def options(help_text):
    found = []
    for letter, name, mark in re.findall(r"^  (?:(-\w), |    )(--[a-z-]+)(\[=| [A-Z])?", help_text, re.M):
        refusal = subprocess.run([PROGRAM, f"{name}=?"], capture_output=True, text=True, check=False).stderr
        listed = re.search(r"expected ((?:\S+, )*[a-z]\S+ or \S+)$", refusal)
        words = re.split(", | or ", listed[1]) if listed else []
        keywords = {word.removesuffix("V") for word in words if word[0].islower()}
        value = {"": "none", "[=": "optional"}.get(mark, "required")
        found.append(Option((letter, name) if letter else (name,), value, keywords))
    assert Option(("-m", "--mode"), "required", {"same", "full", "valid"}) in found
    return found


@pytest.fixture(scope="module")
def generators(help_text):
    """As a shell completes them: "box:", "sharpen"."""
    return set(re.findall(r"^  ([a-z-]+:?)", help_text.partition("Generators")[2], re.M))


def man_section(start, end):
    return MAN_PAGE.read_text().partition(f"\n{start}\n")[2].partition(f"\n{end} ")[0]


def test_only_the_command_line_code_names_options(options):
    """The layers below state a cause and a Remedy, which src/cli words."""
    name = re.compile("|".join(option.names[-1] + r"\b" for option in options))
    sources = [path for folder in ("src", "cuda") for path in (ROOT / folder).rglob("*.[ch]*")]
    assert len(sources) > 100
    texts = {path: re.findall(r'".*"', path.read_text()) for path in sources if path.parent.name != "cli"}
    assert [path for path in texts if any(map(name.search, texts[path]))] == []


def test_the_man_page_is_clean():
    need("mandoc")
    done = subprocess.run(["mandoc", "-T", "lint", MAN_PAGE], capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout) == (0, "")


def test_the_man_page_has_every_option(options):
    entries = man_section(".Sh OPTIONS", ".Sh").split("\n.It Fl ")[1:]
    assert len(entries) == len(options)
    for entry, option in zip(entries, options):
        head = "Fl " + entry.partition("\n")[0]
        assert tuple("-" + name for name in re.findall(r"Fl (\S+)", head)) == option.names
        assert ("optional" if "Op =" in head else "required" if " Ar " in head else "none") == option.value
        assert {word.rstrip(":") for word in option.keywords} <= set(entry.split()), option.names


def test_the_man_page_has_every_generator(generators):
    heads = re.findall(r"^\.It Cm (.*)", man_section(".Ss Generators", ".Ss"), re.M)
    assert set(re.findall(r"(?<!\w)[a-z][a-z-]+:?", " ".join(heads).replace(" :", ":"))) == generators


def complete_in_bash(folder, *words):
    script = 'compopt() { :; }; . "$0"; COMP_WORDS=(fftconv "$@"); COMP_CWORD=$#; _fftconv; echo "${COMPREPLY[@]}"'
    command = ["bash", "-c", script, ROOT / "completions/fftconv.bash", *words]
    return set(subprocess.check_output(command, cwd=folder, text=True).split())


def test_bash_completion(options, generators, tmp_path):
    assert complete_in_bash(tmp_path, "--") == {option.names[-1] for option in options}
    for option in options:
        words = generators if "-k" in option.names else option.keywords
        assert complete_in_bash(tmp_path, option.names[-1], "=") == words, option.names
        for name in option.names:
            assert complete_in_bash(tmp_path, name, "") == (words if option.value == "required" else set()), name
    (tmp_path / "disk.png").touch()
    assert complete_in_bash(tmp_path, "--kernel", "=", "di") == {"disk:", "disk.png"}


def test_zsh_completion(options, generators):
    need("zsh")
    script = '_arguments() { print -rl -- "$@" }; . "$0"'
    specs = subprocess.check_output(["zsh", "-fc", script, ROOT / "completions/_fftconv"], text=True)
    offered = {}
    for name, mark, action in re.findall(r"^(?:\(.*?\)|\*)?(--?[a-z-]+)(=-|=|\+)?\[.*?\](.*)", specs, re.M):
        listed = re.search(r":\((.*)\)", action)
        value = {"": "none", "=-": "optional"}.get(mark, "required")
        offered[name] = (value, set(listed[1].replace("\\", "").split()) if listed else set())
    wanted = {name: (option.value, option.keywords) for option in options for name in option.names}
    assert offered == wanted | {"-n": ("none", set())}

    source = (ROOT / "completions/_fftconv").read_text()
    with_arguments, plain = re.findall(r"(?:-S : |kernel:\()([a-z -]+)", source)
    assert {f"{name}:" for name in with_arguments.split()} | set(plain.split()) == generators
