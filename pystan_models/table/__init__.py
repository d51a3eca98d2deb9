"""From a file or a frame to the checked columns that a model uses."""
