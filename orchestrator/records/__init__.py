"""Plain data: the question, its chains, and what came of them."""
