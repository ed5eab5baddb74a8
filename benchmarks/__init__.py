"""nextclose beside its peers. `make bench` runs the jobs; docs/speed.md gives the method."""
