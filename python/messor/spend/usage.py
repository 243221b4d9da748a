"""Token counts in one shape, whichever API reported them."""

from msgspec import Struct


class Usage(Struct, array_like=True, gc=False):
    """The first five classes do not overlap. The order of fields is the stored format."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    cache_write_long: int = 0
    output: int = 0
    reasoning: int = 0
    """Part of `output`."""
    audio_input: int = 0
    """Part of `input`."""
    audio_output: int = 0
    """Part of `output`."""
    image_output: int = 0
    """Part of `output`."""
    searches: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write + self.cache_write_long
