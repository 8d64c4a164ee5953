"""Finding coefficients by name, restricting them, and partialling out the others."""
