"""The errors that reach people as a message, without a traceback."""


class HarmonyError(Exception):
    """Something a person can put right. The message says what, where and what next."""


class TransientError(HarmonyError):
    """A failure that may pass by itself (no network, no memory, a full disk), so is worth a retry."""
