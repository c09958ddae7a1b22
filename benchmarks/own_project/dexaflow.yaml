dependencies:
  - humanize==4.17.0
