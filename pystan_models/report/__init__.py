"""A whole analysis as one HTML page, for a reader who does not write Python."""

from .page import report_html

__all__ = ["report_html"]
