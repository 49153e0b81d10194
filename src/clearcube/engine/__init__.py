"""Runs a method over a scene of any size: a memory budget, tiles with halos, threads, and one writer."""
