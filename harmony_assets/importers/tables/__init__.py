"""Tables of per-item results. `layouts` tells how one is laid out, and `building` makes its logs."""
