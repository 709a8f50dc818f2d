"""What to do about a study's results: which method to deploy, and whether a change hurt."""
