"""Support vector machines: five duals, one solver, one predictor."""
