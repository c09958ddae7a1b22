# No Dag is deployed until it has passed all three levels of tests.
# The deploy runs once the project has the CI/CD variables DEXAFLOW_TARGET (the server's URL) and
# DEXAFLOW_TOKEN (from `dexaflow auth create-token`; protect and mask it).
stages: [lint, integrity-and-unit, integration, deploy]

variables:
  # What pip installs Dexaflow from: a git URL, or a wheel's URL or path. It is not on PyPI.
  DEXAFLOW_SOURCE: "@SOURCE@"
  WORKSPACE_FOLDER: "@FOLDER@"

default:
  image: "python:@PYTHON@"
  before_script:
    - cd "$WORKSPACE_FOLDER"
    - pip install "${DEXAFLOW_SOURCE:?Set it to where Dexaflow is installed from}"

lint:
  stage: lint
  script:
    - pip install ruff
    - ruff check
    - dexaflow validate

integrity-and-unit:
  stage: integrity-and-unit
  script:
    - dexaflow test --level integrity --level unit --junit-xml "$CI_PROJECT_DIR/report.xml"
  artifacts:
    when: always
    reports:
      junit: report.xml

integration:
  stage: integration
  script:
    - dexaflow test --level integration --junit-xml "$CI_PROJECT_DIR/report.xml"
  artifacts:
    when: always
    reports:
      junit: report.xml

deploy:
  stage: deploy
  resource_group: dexaflow-deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $DEXAFLOW_TARGET
  script:
    - dexaflow deploy --all -y
