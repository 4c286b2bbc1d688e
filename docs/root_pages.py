"""MkDocs hooks that put the repository's top-level pages beside those of docs/.

Links are written for a code host, so those that lead into or out of docs/ are shortened.
"""

from pathlib import Path

from mkdocs.structure.files import File

ROOT = Path(__file__).parents[1]
NAMES = ("README.md", "CHANGELOG.md", "CONTRIBUTING.md", "LICENSE", "CITATION.cff")


def on_files(files, config):
    for name in NAMES:
        files.append(File(name, str(ROOT), config.site_dir, config.use_directory_urls))


def on_page_markdown(markdown, page, **_):
    if page.file.src_uri in NAMES:
        return markdown.replace("](docs/", "](")
    up = "../" * page.file.src_uri.count("/")
    return markdown.replace(f"]({up}../", f"]({up}")
