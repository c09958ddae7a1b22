# No Dag is deployed until it has passed all three levels of tests.
# The deploy runs once the repository has the variable DEXAFLOW_TARGET (the server's URL) and the
# secret DEXAFLOW_TOKEN (from `dexaflow auth create-token`).
name: Dags

on:
  push:
  pull_request:

permissions:
  contents: read

env:
  # What pip installs Dexaflow from: a git URL, or a wheel's URL or path. It is not on PyPI.
  DEXAFLOW_SOURCE: "@SOURCE@"

defaults:
  run:
    working-directory: "@FOLDER@"

jobs:
  lint:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "@PYTHON@"
      - run: pip install ruff "${DEXAFLOW_SOURCE:?Set it to where Dexaflow is installed from}"
      - run: ruff check
      - run: dexaflow validate

  integrity-and-unit:
    needs: lint
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "@PYTHON@"
      - run: pip install "$DEXAFLOW_SOURCE"
      - run: dexaflow test --level integrity --level unit --junit-xml report.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: integrity-and-unit
          path: "**/report.xml"

  integration:
    needs: integrity-and-unit
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "@PYTHON@"
      - run: pip install "$DEXAFLOW_SOURCE"
      - run: dexaflow test --level integration --junit-xml report.xml
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: integration
          path: "**/report.xml"

  deploy:
    needs: integration
    if: >-
      github.event_name == 'push'
      && github.ref == format('refs/heads/{0}', github.event.repository.default_branch)
      && vars.DEXAFLOW_TARGET != ''
    runs-on: ubuntu-latest
    concurrency: dexaflow-deploy
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "@PYTHON@"
      - run: pip install "$DEXAFLOW_SOURCE"
      - run: dexaflow deploy --all -y
        env:
          DEXAFLOW_TARGET: ${{ vars.DEXAFLOW_TARGET }}
          DEXAFLOW_TOKEN: ${{ secrets.DEXAFLOW_TOKEN }}
