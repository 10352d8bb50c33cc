"""The command `inspect`: a view over the drain's survey, the budgets and the packing plans."""
