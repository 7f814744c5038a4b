"""A page as one HTML file that needs nothing else."""

import base64

from .packing import describe_all, describe_page, describe_picture, pack
from .page import Page

# Keeps a report small enough to email. A larger image is halved; review shows all its pixels.
IMAGE_SAMPLES = 26_000_000


def render_html(page: Page) -> bytes:
    """The report of a page, in UTF-8, with its image, data, style and scripts inside."""
    outline = describe_page(page)
    outline["figures"] = describe_all(page.figures())
    outline["image"] = page.image and describe_picture(page.image, IMAGE_SAMPLES)
    return (
        b"<!doctype html><script type=text/plain>" + base64.b64encode(pack(outline)) + b"</script>"
    )
