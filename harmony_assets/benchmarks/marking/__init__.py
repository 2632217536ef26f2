"""Finding the answer in a reply, and comparing it with the key: as words, a number, maths or a letter."""
