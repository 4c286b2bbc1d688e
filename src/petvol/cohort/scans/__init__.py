"""Processing one scan of a cohort into its folder."""
