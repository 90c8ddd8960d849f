"""What a user can tell the readers, where a file does not speak for itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from coenos.choices import as_list, require_one_of

LAYOUTS = ("wide", "transposed", "long")
COVERS = ("braun-blanquet", "domin", "percent", "presence")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to understand a table. Each is needed only where a message asks for it.

    Attributes
    ----------
    sheet : str
        The sheet of a workbook.
    layout : {"wide", "transposed", "long"}
        A row is a site, a taxon or a record.
    header_row : int
        The row that names the columns, counted from 1.
    decimal : {".", ","}
        The decimal mark.
    site_column : str or list of str
        The column, or the columns together, that label a site.
    taxon_column, value_column : str
        The columns of a long table that hold the taxon and its abundance.
    taxon_block : str
        The first and last taxon of a wide table, as "FIRST:LAST". The rest describe the sites.
    keep_columns : list of str
        Further columns to keep from a database download.
    cover : {"braun-blanquet", "domin", "percent", "presence"}
        The scale of cover classes. "presence" reads any mark as 1.
    na_as_absent : bool
        Read cells that say NA as absences.
    measure : {"certainty", "abundance"}
        What the values are.
    n_jobs : int
        Threads for a large text file. By default, every core up to four.
    """

    sheet: str | None = None
    layout: str | None = None
    header_row: int | None = None
    decimal: str | None = None
    site_column: str | Sequence[str] = ()
    taxon_column: str | None = None
    value_column: str | None = None
    taxon_block: str | None = None
    keep_columns: str | Sequence[str] = ()
    cover: str | None = None
    na_as_absent: bool = False
    measure: Literal["certainty", "abundance"] | None = None
    n_jobs: int | None = None

    def __post_init__(self) -> None:
        require_one_of((None, *LAYOUTS), layout=self.layout)
        require_one_of((None, *COVERS), cover=self.cover)
        require_one_of((None, ".", ","), decimal=self.decimal)
        require_one_of((None, "certainty", "abundance"), measure=self.measure)

    @property
    def site_columns(self) -> list[str]:
        return as_list(self.site_column)

    @property
    def named_columns(self) -> list[str]:
        """Every column that the user asked for."""
        single = [name for name in (self.taxon_column, self.value_column) if name]
        return [*self.site_columns, *single, *as_list(self.keep_columns)]
