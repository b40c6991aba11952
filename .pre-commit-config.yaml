# These use the tools of `pip install -e ".[dev]"`, so they agree with CI.
repos:
  - repo: local
    hooks:
      - {id: ruff, name: ruff check, entry: ruff check --fix, language: system, types: [python]}
      - {id: format, name: ruff format, entry: ruff format, language: system, types: [python]}
      - {id: mypy, name: mypy, entry: mypy, language: system, types: [python], pass_filenames: false}
      - {id: layers, name: import-linter, entry: lint-imports, language: system, types: [python], pass_filenames: false}
