"""Decides whether an answer is worth showing to a model that did not ask for it."""

# Chosen on the tuning half of `evals/hydration.py`. Half this lead let small talk through, and wrong files.
MIN_LEAD = 3.0
MIN_SHARED_TERMS = 3
MIN_SHARE_OF_TERMS = 0.6


def is_confident(*, is_named: bool, lead: float, terms: int, shared_terms: int) -> bool:
    """Small talk also has a leading file, so a lead counts only if that file has the query's words."""
    is_on_topic = shared_terms >= max(MIN_SHARED_TERMS, MIN_SHARE_OF_TERMS * terms)
    return is_named or (is_on_topic and lead >= MIN_LEAD)
