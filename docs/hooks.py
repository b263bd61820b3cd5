"""MkDocs hooks: add the README and the changelog, and check that the reference is whole."""

import inspect
import logging
from functools import cached_property
from pathlib import Path

from mkdocs.structure.files import File

import gbssl

ROOT = Path(__file__).parents[1]
log = logging.getLogger("mkdocs.hooks")


def on_files(files, config):
    for page, source in {"index.md": "README.md", "changelog.md": "CHANGELOG.md"}.items():
        text = (ROOT / source).read_text(encoding="utf-8")
        text = text.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md")
        files.append(File.generated(config, page, content=text))


def on_post_build(config):
    """Only what has a docstring gets an entry, and in a strict build each warning is an error."""
    entries = config.plugins["mkdocstrings"].handlers.inventory
    public = [gbssl.Encoder, gbssl.encode]
    for module in gbssl, gbssl.estimators, gbssl.plot:
        public += [getattr(module, name) for name in module.__all__]
    for item in public:
        path = f"{item.__module__}.{item.__qualname__}"
        if path not in entries or not item.__doc__:
            log.warning("%s needs a docstring, and a line in docs/reference.md.", path)
        for name, member in vars(item).items():
            if is_public(name, member) and not inspect.getdoc(getattr(item, name)):
                log.warning("%s.%s needs a docstring.", path, name)


def is_public(name, member):
    is_code = inspect.isfunction(member) or isinstance(
        member, property | cached_property | classmethod
    )
    return is_code and not name.startswith("_")
