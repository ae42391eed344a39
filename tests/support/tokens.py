"""Made-up secrets. They are put together here so that no scanner finds a token in the repository."""

RANDOM = "".join(f"{letter}{letter.upper()}{number % 10}" for number, letter in enumerate("qwertyuiopasdfghjklzxcvbnm"))
TOKEN = "gh" + "p_" + RANDOM[:36]
PASSWORD = "tr0ub4dor" + "&3x"
