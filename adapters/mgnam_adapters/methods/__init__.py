"""The built-in methods: a file, or a folder, for each family. No family imports another."""
