"""Speed beside Bambi and rstanarm. docs/performance.md gives the method."""
