"""From a user's table or a built-in name to a checked dataset."""
