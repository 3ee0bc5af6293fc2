"""The shipped tasks, a folder each, and in `common` what several of them use."""
