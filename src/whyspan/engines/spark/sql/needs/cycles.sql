-- A share judges whole groups of traces that link to each other.
SELECT string(knot) AS owner, 'trace ' || trace AS handle FROM _knots
