"""JSON files that carry a format version, so that a release never misreads what a newer one stored."""

import json
from pathlib import Path
from typing import Self

from pydantic import BaseModel

from alsobought.core.errors import Refusal
from alsobought.core.files import replace_text


class Document(BaseModel):
    format: int = 1
    """A subclass raises this default when its layout changes, and must still read the earlier layouts."""

    @classmethod
    def read(cls, file: Path) -> Self:
        """Raise ValueError if the file is damaged."""
        stored = json.loads(file.read_bytes())
        check_format(
            Document.model_validate(stored).format, known=cls.model_fields["format"].default, what=file
        )
        return cls.model_validate(stored)

    @classmethod
    def read_or_new(cls, file: Path) -> Self:
        try:
            return cls.read(file)
        except FileNotFoundError:
            return cls()

    def write(self, file: Path) -> None:
        replace_text(file, self.model_dump_json(indent=1))


def check_format(found: int, *, known: int, what: object) -> None:
    if found > known:
        raise Refusal(
            f"{what} has format {found}, from a newer alsobought; this one reads {known}. Upgrade it."
        )
