"""Times one operator at a time, for `stepline operators`. See docs/operators.md."""
