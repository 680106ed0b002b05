"""Agent runtimes, and engines beyond one machine."""
