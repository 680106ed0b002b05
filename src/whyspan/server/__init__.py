"""The OTLP receiver and the explorer."""
