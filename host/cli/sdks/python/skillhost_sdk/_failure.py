"""Why a call gave no result. The router decides what to do next from the class."""


class Failure(Exception):
    """The base of the three ways to fail."""


class InvalidInput(Failure):
    """The caller is at fault: no other provider is tried."""


class Unavailable(Failure):
    """Something that the skill depends on is down: another provider may succeed."""


class Failed(Failure):
    """The skill is at fault, as with any other exception: another provider may succeed."""
