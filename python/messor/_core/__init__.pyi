"""Stubs for the Rust core, one for each file of the binding.

Money is in nanos, and times are seconds since the epoch.
"""

from messor._core.audit import *
from messor._core.code import *
from messor._core.events import *
from messor._core.hooks import *
from messor._core.http import *
from messor._core.plans import *
from messor._core.prompt_cache import *
from messor._core.request import *
from messor._core.routing import *
from messor._core.spend import *
from messor._core.store import *
from messor._core.tools import *
from messor._core.trails import *

VERSION: str
IS_DEBUG_BUILD: bool
