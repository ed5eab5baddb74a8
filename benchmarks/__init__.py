"""nextclose beside its peers. `make bench` runs every job; docs/speed.md gives the method."""
