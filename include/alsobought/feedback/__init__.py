"""What comes back from the storefront: collected events, recorded lists, and the results that they add up to."""
