"""Turn a user's table into items, whatever its columns are called and however its answers are written.

`reading` runs the steps: `tables` and `nesting` pick and flatten the tables, `layout` finds each column's
role, `leftovers` looks at the other columns, `raw_items` reads the rows, and `keys` works out which choice
each answer means.
"""
