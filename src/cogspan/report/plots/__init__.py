"""The figures, one module per subject. Each is a query and a function that draws its rows on given axes."""
