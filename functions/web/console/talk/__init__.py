"""The pages that talk to models: chat and the arena."""
