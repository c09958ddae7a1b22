"""What commands exit with, besides 0 for success and 1 for bad input."""

RUN_FAILED = 2
TIMED_OUT = 3
INTERRUPTED = 130
