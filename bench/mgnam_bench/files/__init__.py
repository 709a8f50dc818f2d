"""Reading and writing a user's tables."""
