"""Many sites, with a Gamma prior that is learned from all of them."""
