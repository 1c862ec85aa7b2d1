"""A student's kept work, joined into a project that needs only NumPy. docs/project.md has more."""
