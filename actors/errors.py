"""The ways a run can end early. Each says whose fault it is."""

import warnings


class HushfitError(Exception):
    """An expected failure, shown without a traceback."""

    exit_status = 2


class BadInput(HushfitError, ValueError):
    """This party's own file or options are wrong. It may quote data, so it is never sent."""


class Refusal(HushfitError):
    """A declared output that stops every party alike. It quotes nobody's data."""


class LoneRefusal(Refusal):
    """One that the peers do not meet at the same step. Only ending the run can tell them."""


class PeerError(HushfitError):
    """A peer or the network failed."""

    exit_status = 3


class Deadlock(PeerError):
    """Every party that is still running waits for a message that nobody will send."""


class Mishap(UserWarning):
    """Something beside the result failed, such as its recording. The result itself is intact."""

    exit_status = 2

    @classmethod
    def warn(cls, news: str, cause: BaseException) -> None:
        mishap = cls(news)
        if isinstance(cause, KeyboardInterrupt):
            mishap.exit_status = 130
        warnings.warn(mishap, stacklevel=3)
