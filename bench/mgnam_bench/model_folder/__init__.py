"""One model: fitting it on all rows, scoring new ones, and auditing it."""
