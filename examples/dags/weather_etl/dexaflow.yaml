schema_version: "1.0"
description: TaskFlow tasks that pass data to each other.
owner: examples
tags: [taskflow]
dependencies: []
defaults:
  retries: 1
  retry_delay_seconds: 5
