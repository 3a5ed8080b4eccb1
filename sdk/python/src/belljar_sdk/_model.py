from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """An answer. It keeps the fields that a later server adds."""

    # Building every validator would slow the import, and a program needs few of them.
    model_config = ConfigDict(defer_build=True, extra="allow")
