"""Reading and checking a user's table."""
