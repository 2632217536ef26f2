"""Planning, ids, and the stages as plain functions. A stage whose id is in the store does nothing."""
