"""Readers turn one format into a `Table`: a matrix and named columns. They decide nothing that the file leaves open."""
