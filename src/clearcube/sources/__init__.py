"""What users pass (paths, patterns, products, arrays, DataArrays and dates), as scenes and series."""
