"""Runs the manual's own code blocks."""

import re
import shlex
import sys

from harness import BINARY, PACKAGE, REPOSITORY, eventually, output_of


def section(title):
    manual = (REPOSITORY / "docs/python.md").read_text(encoding="utf-8")
    return re.search(rf"^#+ {title}\n(.*?)^##", manual, re.MULTILINE | re.DOTALL)[1]


def blocks(language, text):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def test_the_three_terminal_walk_through_shares_the_work(host):
    text = section("Three terminals")
    for name, source in zip(
        re.findall("Save this as `(.+)`", text), blocks("python", text), strict=True
    ):
        (host.folder / name).write_text(source, encoding="utf-8")
    (host.folder / "tests").symlink_to(REPOSITORY / "tests")
    programs = {"skillhost": BINARY, "python": sys.executable}

    def terminal(line):
        program, *arguments = shlex.split(line)
        return host.spawn([programs[program], *arguments])

    register, first, second, publish = blocks("sh", text)
    output_of(terminal(register))
    workers = {"worker-1": terminal(first), "worker-2": terminal(second)}
    eventually("both workers are there", lambda: len(host.nodes()) == 2)
    printed = [line.split(": ") for line in output_of(terminal(publish)).splitlines()]

    shown = [line.split(": ") for line in blocks("text", text)[0].splitlines()]
    assert [greeting for _, greeting in printed] == [greeting for _, greeting in shown]
    assert {node for node, _ in printed} == set(workers)
    for node_id, worker in workers.items():
        worker.terminate()
        greeted = [f"Hello, {line.split()[1]}!" for line in output_of(worker).splitlines()]
        assert sorted(greeted) == sorted(greeting for node, greeting in printed if node == node_id)
    assert host.nodes() == []


def test_the_node_example_keeps_every_digit(host):
    assert output_of(host.python(*blocks("python", section("A node")))) == "23.9880\n"


def test_the_package_readme_example_runs(host):
    host.register_hello()
    example = blocks("python", (PACKAGE / "README.md").read_text(encoding="utf-8"))
    assert output_of(host.python(*example)) == "{'message': 'Hello, Ada!'}\n"
