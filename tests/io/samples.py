"""Views of a community that the readers' tests compare."""


def cells(community):
    """The occurrences as {(site, taxon): value}."""
    stacked = community.to_frame().stack()
    return stacked[stacked > 0].to_dict()


def dropped(community):
    return {f"{entry.unit} {entry.reason}": entry.count for entry in community.provenance.dropped}
