"""The four case studies, reproduced on the library's public interface."""

from .reproduction import Outcome, reproduce

__all__ = ["Outcome", "reproduce"]
