"""Figures. Nothing outside this folder imports matplotlib."""
