"""From a study to stored trials."""
