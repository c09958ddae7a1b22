isolation: run
