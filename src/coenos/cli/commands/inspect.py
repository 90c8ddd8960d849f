"""``coenos inspect``."""

from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from coenos.cli.data import DataOptions

_Flag = Annotated[bool, Parameter(show_default=False)]


def inspect(
    data: list[Path],
    /,
    *,
    json: _Flag = False,
    coverage: _Flag = False,
    save: Path | None = None,
    seed: int = 0,
    options: DataOptions = DataOptions(),
) -> None:
    """Show how a file is understood, and what is dropped from it.

    Parameters
    ----------
    data
        A table, a workbook or a download; several are read as one.
    json
        Print JSON.
    coverage
        Add the sampling coverage of each time bin and each site.
    save
        Write the prepared data to this CSV file, which every command reads.
    seed
        For random time bins and subsampling.
    """
    from coenos import prepare
    from coenos.io.overview import Overview, printable, write_community

    community = options.load(data, seed=seed)
    tables = prepare.coverage_tables(community) if coverage else []
    if save is not None:
        write_community(community, save)
    overview = Overview(community)
    if json:
        facts = overview.to_json()
        for table in tables:
            rows = table.astype(object).where(table.notna(), None).to_dict("index")
            facts.setdefault("coverage", {})[table.index.name] = rows
        print(dumps(facts, indent=2))
        return
    print(overview)
    for table in tables:
        print("\n" + printable(table.to_string(float_format="{:.3f}".format)))
