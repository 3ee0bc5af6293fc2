"""Scripts that measure the figures in docs/benchmarks.md. Run them from the repository's root."""

from twinloop_io.process import prepare_libraries

prepare_libraries()
