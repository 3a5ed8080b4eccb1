from collections.abc import Iterator
from contextlib import contextmanager

from pydantic import ValidationError

from . import models


class BelljarError(Exception):
    """Every failure of Belljar's. A command that fails is a result, not an error."""

    def __init__(self, details: models.Error) -> None:
        super().__init__(details)
        self.details = details
        """All of its fields, such as the `output` of a set-up that failed."""
        self.code = details.code
        self.hint = details.hint

    def __str__(self) -> str:
        return f"{self.details.message} ({self.hint})" if self.hint else self.details.message


def error(code: models.ErrorCode, message: str, hint: str | None = None) -> BelljarError:
    details = models.Error(code=code, message=message, hint=hint, provider=None, capability=None)
    return BelljarError(details)


def invalid(message: str) -> BelljarError:
    return error("INVALID_ARGUMENT", message)


def unavailable(message: str, hint: str | None = None) -> BelljarError:
    return error("PROVIDER_UNAVAILABLE", message, hint)


def refusal(body: bytes, otherwise: str) -> BelljarError:
    """The error in an answer, which may be a proxy's page and not one of Belljar's."""
    try:
        return BelljarError(models.Failure.model_validate_json(body).error)
    except ValidationError:
        return unavailable(otherwise)


@contextmanager
def ignoring(*codes: models.ErrorCode) -> Iterator[None]:
    try:
        yield
    except BelljarError as failure:
        if failure.code not in codes:
            raise
