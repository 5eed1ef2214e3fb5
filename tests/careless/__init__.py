"""A careless operator, on real servers. Start reading at sequence.py."""
