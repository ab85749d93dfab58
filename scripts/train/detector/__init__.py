"""Training of the injection detector, in three stages: `prepare`, `fit` and `export`. See docs/model-card.md."""
