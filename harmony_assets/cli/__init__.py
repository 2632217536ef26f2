"""The `harmony` command: arguments in, tables out. Commands import their work late, so --help is quick."""
