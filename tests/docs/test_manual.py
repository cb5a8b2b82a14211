"""What the manual says can be typed or applied. `tests/submit` runs the quick start, `tests/cli` the examples."""

import re
import shlex
from pathlib import Path

import click
import pytest

from pykueue.api.config.loading import configuration_of
from pykueue.api.manifests import parse_manifests
from pykueue.cli import main
from pykueue.simulator.setup import object_of

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, *languages):
    return [text for language, text in FENCE.findall(page.read_text()) if language in languages]


def prose(page):
    return FENCE.sub("", page.read_text())


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@each_page
def test_links_lead_somewhere(page):
    def is_broken(path, anchor):
        target = page.parent / path if path else page
        return not target.exists() or (anchor and anchor not in anchors(target))

    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    assert [link for link in links if is_broken(*link)] == []


def test_the_readme_lists_every_page():
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in prose(ROOT / "README.md")
    ] == []


def unknown_words(line):
    command, unknown = main, []
    for word in shlex.split(line, comments=True):
        if word in ("--", "|", "&&", ">"):
            break
        if re.fullmatch(r"--?[a-z][-\w]*(=.*)?", word):
            names = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
            unknown += [] if word.partition("=")[0] in {*names, "--help"} else [word]
        elif isinstance(command, click.Group) and re.fullmatch("[a-z][-a-z]*", word):
            command = command.get_command(click.Context(command), word)
            if command is None:
                return [word]
    return unknown


@each_page
def test_commands_and_their_flags_exist(page):
    shell = "\n".join(blocks(page, "sh", "console")).replace("\\\n", " ")
    lines = re.findall(r"(?:^ *|\$ |\| )pykueue (.*)", shell, re.MULTILINE) + re.findall(
        "`pykueue ([^`]*)`", prose(page)
    )
    assert {line: unknown for line in lines if (unknown := unknown_words(line))} == {}


def test_a_wrong_command_or_flag_would_be_noticed():
    assert (unknown_words("cluster joyn x"), unknown_words("list cq --actif -o json")) == (["joyn"], ["--actif"])


def test_manifests_would_be_accepted():
    documents = [text for page in PAGES for text in blocks(page, "yaml") if re.match(r" *apiVersion:", text)]
    manifests = [manifest for text in documents for manifest in parse_manifests(text.encode(), "the manual")]
    accepted = [
        configuration_of(each.body, each.source) if each.kind == "Configuration" else object_of(each, "default")
        for each in manifests
    ]
    assert len(list(filter(None, accepted))) > 5
