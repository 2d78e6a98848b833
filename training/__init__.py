"""Train the tagger that ships in the package. docs/model-card.md describes the recipe."""
