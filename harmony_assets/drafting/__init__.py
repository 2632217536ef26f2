"""Harder items: a model drafts them for a weak spot, the scored model tries them, and a person decides.

drafts: asking for items, and trying them.   sheet: the review sheet, and the items accepted from it.
"""
