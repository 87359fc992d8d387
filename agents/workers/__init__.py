"""Running jobs on threads or on Dask. Other rooms may use `pool` and `running`."""
