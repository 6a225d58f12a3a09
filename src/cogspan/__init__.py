"""Brain age, cognitive age, reserve and ageing classes for cohort studies."""
