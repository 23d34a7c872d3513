"""Measures upfix's verdicts and ports on real fixes. See "Measuring accuracy" in docs/architecture.md."""
