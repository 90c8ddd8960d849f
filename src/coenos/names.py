"""Taxon names in open nomenclature: cf., aff., ?, sp. and indet."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# The endings that the codes of nomenclature prescribe.
RANK_ENDINGS = {
    "tribe": "ini",
    "subfamily": "inae|oideae",
    "family": "idae|aceae",
    "superfamily": "oidea",
    "order": "ales|iformes",
}

_NOVELTY = r"(?i)\b(?:n\. ?(?:sub)?(?:gen|sp)\b\.?|(?:gen|sp)\. ?nov\b\.?|sensu lato|s\. ?l\.)"
_QUALIFIER = r"(?:(?i:cfr?|aff|nr|ex gr)(?:\. ?| )|\? ?)"
_NAME = (
    rf'^(?P<before>{_QUALIFIER})?(?P<quote>["“])?(?P<head>\pL[\pL-]*)["”]?'
    rf"(?P<after> ?\?)?(?: \({_QUALIFIER}?(?P<subgenus>\p{{Lu}}\p{{Ll}}+) ?\??\))?"
    rf'(?: (?P<between>{_QUALIFIER})?(?:\p{{Lu}}\. ?)?(?P<mark>["“])?(?:[x\x{{d7}}] )?'
    r"(?P<epithet>\p{Ll}[\p{Ll}/-]*))?(?P<rest>.*)$"
)
_OPEN = r"sp|spp|spec|indet|undet|undiff|gen|fam|et|incertae|unidentified|type|group"
_NO_TAXON = r"(?i)indet|undet|gen|unknown|unidentified|indeterminate|incertae|na"
_NO_GENUS = r"indet|undet|gen|fam"
_NEVER_A_GENUS = r"(?:idae|aceae|inae|oideae|iformes)$"  # whereas Atrypoidea is one


def parse_names(names: pd.Series) -> pd.DataFrame:
    """Split names into their parts and their qualifiers.

    Returns
    -------
    pandas.DataFrame
        ``head`` is the first word. ``genus``, ``subgenus`` and ``species`` are NaN where the name
        gives none. ``genus_doubt`` and ``species_doubt`` mark cf., aff., ? and quotation marks.

    Examples
    --------
    >>> names = pd.Series(["cf. Equus sp.", "Bos aff. taurus L.", "Cervidae indet."])
    >>> parse_names(names)[["genus", "species", "genus_doubt", "species_doubt"]]
       genus     species  genus_doubt  species_doubt
    0  Equus         NaN         True          False
    1    Bos  Bos taurus        False           True
    2    NaN         NaN        False          False
    """
    text = pa.array(names.astype("str").fillna(""), pa.string())
    for pattern, replacement in (
        (r"^(\p{Lu}\p{Ll}{2,})\.(\p{Ll})", r"\1 \2"),  # R writes Equus.caballus
        (_NOVELTY, " "),
        (r"[_\s]{2,}|_", " "),
    ):
        text = pc.replace_substring_regex(text, pattern, replacement)
    found = pc.extract_regex(pc.utf8_trim_whitespace(text), _NAME)
    part = pa.Table.from_struct_array(found).to_pandas().fillna("").set_axis(names.index)
    head = part["head"].str.capitalize()
    head = head.where((head != "") & ~head.str.fullmatch(_NO_TAXON))
    higher = head.str.contains(_NEVER_A_GENUS)
    named = (part["epithet"] != "") & ~part["epithet"].str.fullmatch(_OPEN)
    genus = head.where(named | ~(higher | part["epithet"].str.fullmatch(_NO_GENUS)))
    return pd.DataFrame(
        {
            "head": head,
            "genus": genus,
            "subgenus": part["subgenus"].where(part["subgenus"] != ""),
            "species": (genus + " " + part["epithet"]).where(named),
            "genus_doubt": (part[["before", "quote", "after"]] != "").any(axis="columns"),
            "species_doubt": (part[["between", "mark"]] != "").any(axis="columns")
            | part["rest"].str.contains("?", regex=False),
        }
    )


def rank_by_ending(names: pd.Series) -> pd.Series:
    """The rank that each name's ending implies, or NaN."""
    ranks = pd.Series(None, names.index, dtype="str")
    for rank, ending in RANK_ENDINGS.items():
        ranks = ranks.mask(names.str.contains(f"(?:{ending})$"), rank)
    return ranks
