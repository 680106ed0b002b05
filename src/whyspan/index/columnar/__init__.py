"""The structure of many traces at once, a column at a time. The rows are those that `graph.rows` gives."""
