"""The Jinja settings and the base page, which the case studies share."""

import jinja2

from ..settings import asset


def environment(*folders: str) -> jinja2.Environment:
    """Of these folders under templates/, and then the report's."""
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([asset("templates", f) for f in (*folders, "report")]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
