"""An explanation as a document to attach to a bug report."""
