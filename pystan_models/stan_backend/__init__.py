"""Rendering, compiling and running Stan programs. Nothing else knows about CmdStan."""
