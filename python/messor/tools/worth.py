"""Whether sending fewer tools saves dollars once the prompt cache is counted."""

EXPECTED_TURNS = 5
# The model asks for a tool that was left out in about one conversation in this many.
CONVERSATIONS_PER_MISS = 6
# A saving smaller than this share is within the error of the estimate.
MARGIN = 0.1


def narrowing_pays(
    all_tools: int, few_tools: int, shared: int, own: int, *, read: float, write: float, warm: bool
) -> bool:
    """Sizes are in any one unit. `shared` stands behind the tools in every conversation, and `own` in this one.

    `warm` says that the full list and `shared` are in the provider's cache. A list of this
    conversation's own would have to be written first, and `shared` again behind it.
    """
    later_turns = (EXPECTED_TURNS - 1) * read
    unchanged = (all_tools + shared) * (read if warm else write) + all_tools * later_turns
    first_turn = (few_tools + shared) * write
    narrowed = (
        first_turn
        + few_tools * later_turns
        + (first_turn + (few_tools + own) * write) / CONVERSATIONS_PER_MISS
    )
    return narrowed < unchanged * (1 - MARGIN)
