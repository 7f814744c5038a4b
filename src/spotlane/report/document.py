"""A page as one HTML file that needs nothing else.

The scripts are plain ES modules. An import map names each as "report/<file>" and holds its text as
a data address, so they go into the file unchanged and there is nothing to build.
"""

import base64
import hashlib
import html
import json
from collections.abc import Sequence
from importlib.resources import files
from string import Template

from .packing import describe_all, describe_page, describe_picture, pack
from .page import Page

# Keeps a report small enough to email. A larger image is halved; review shows all its pixels.
IMAGE_SAMPLES = 26_000_000
DATA_OPENS = b'id="data">'


def render_html(page: Page) -> bytes:
    """The report of a page, in UTF-8, with its image, data, style and scripts inside."""
    data = pack(
        {
            **describe_page(page),
            "figures": describe_all(page.figures()),
            "image": page.image and describe_picture(page.image, IMAGE_SAMPLES),
        }
    )
    return assemble(page.title, ["report"], data)


def packed_data(report: bytes) -> bytes:
    """The packed page inside a report. Raises ValueError if it holds none."""
    start = report.index(DATA_OPENS) + len(DATA_OPENS)
    return base64.b64decode(report[start : report.index(b"<", start)], validate=True)


def assemble(title: str, packages: Sequence[str], data: bytes = b"") -> bytes:
    """A document with the static files of some of spotlane's packages, and packed data.

    It starts the last package's `main.js`.
    """
    modules, styles = {}, []
    for package in packages:
        for file in sorted((files("spotlane") / package / "static").iterdir(), key=str):
            if file.name.endswith(".js"):
                address = "data:text/javascript;base64," + _base64(file.read_bytes())
                modules[f"{package}/{file.name}"] = address
            elif file.name.endswith(".css"):
                styles.append(file.read_text(encoding="utf-8"))
    import_map = json.dumps({"imports": modules}, indent=0)
    start = f'import "{packages[-1]}/main.js";'
    template = (files("spotlane.report") / "static" / "page.html").read_text(encoding="utf-8")
    before, _, after = template.partition("$data")  # as bytes, the data is copied less often
    head = Template(before).substitute(
        title=html.escape(title),
        policy=_policy(import_map, start),
        style="\n".join(styles),
        modules=import_map,
        start=start,
    )
    # A file name that is not valid in the system's encoding holds lone surrogates.
    return b"".join([head.encode(errors="replace"), base64.b64encode(data), after.encode()])


def _policy(*scripts: str) -> str:
    """Lets the page run these inline scripts and its modules, and reach no other site."""
    digests = (_base64(hashlib.sha256(script.encode()).digest()) for script in scripts)
    inline = " ".join(f"'sha256-{digest}'" for digest in digests)
    return (
        f"default-src 'none'; script-src data: {inline}; style-src 'unsafe-inline'; "
        "img-src data:; connect-src 'self'; base-uri 'none'; form-action 'none'"
    )


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode("ascii")
