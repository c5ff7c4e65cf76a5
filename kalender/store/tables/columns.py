"""The kinds of column that the tables share."""

from typing import Any

from sqlalchemy import Column, Dialect, Double, ForeignKey, LargeBinary, MetaData, Text
from sqlalchemy.types import TypeDecorator

from kalender.store.vault import Ciphertext

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)


def identifier(name: str = "id") -> Column[str]:
    """Random rather than counted, so that no id is ever used twice or tells of another row."""
    return Column(name, Text, primary_key=True)


def belongs_to(table: str, name: str, **options: Any) -> Column[str]:
    return Column(
        name, Text, ForeignKey(f"{table}.id", ondelete="CASCADE"), nullable=False, **options
    )


def text(name: str, *, nullable: bool = False, **options: Any) -> Column[str]:
    return Column(name, Text, nullable=nullable, **options)


def moment(name: str, *, nullable: bool = False, **options: Any) -> Column[float]:
    """POSIX seconds."""
    return Column(name, Double, nullable=nullable, **options)


class Sealed(TypeDecorator[bytes]):
    """JSON, encrypted by the vault with the key that holds when the row is written."""

    impl = LargeBinary
    cache_ok = True

    def process_bind_param(self, value: bytes | None, dialect: Dialect) -> bytes | None:
        return value.under_present_key() if isinstance(value, Ciphertext) else value


def sealed(name: str, *, nullable: bool = False) -> Column[bytes]:
    return Column(name, Sealed, nullable=nullable)
