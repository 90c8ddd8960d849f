"""Database downloads, on made-up records in each service's documented form."""

import csv
import gzip
import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

from coenos import DataWarning, InputError
from coenos.io import read
from tests.io.samples import cells, dropped

PBDB = pd.DataFrame(
    [
        [1, "", 10, "Equus ferus", "Equus ferus", "species", "Equidae", "Equus"],
        [2, "", 10, "Equus cf. asinus", "Equus asinus", "species", "Equidae", "Equus"],
        [3, "", 10, "Cervidae indet.", "Cervidae", "family", "Cervidae", ""],
        [
            4,
            "",
            11,
            "Bos ? primigenius",
            "Bos primigenius",
            "species",
            "NO_FAMILY_SPECIFIED",
            "Bos",
        ],
        [5, "", 11, "Asinus sp.", "Equus", "genus", "Equidae", "Equus"],
        [6, "I", 11, "Hippipeda aurelianis", "Hippipeda aurelianis", "species", "", "Hippipeda"],
        [7, "", 12, "Mammalia indet.", "Mammalia", "class", "", ""],
    ],
    columns=[
        "occurrence_no",
        "flags",
        "collection_no",
        "identified_name",
        "accepted_name",
        "accepted_rank",
        "family",
        "genus",
    ],
).assign(max_ma=2.58, min_ma=0.0117, lng=10.5, lat=-3.25, geogcomments='"near the mill')
GENERA = {("10", "Equus"): 1, ("11", "Bos"): 0.9, ("11", "Equus"): 0.7, ("11", "Hippipeda"): 0.9}


def preamble(*rows):
    return "".join(f"{row}\r\n" for row in (*rows, '"Records:"'))


def as_csv(records):
    return records.to_csv(index=False, quoting=csv.QUOTE_ALL, lineterminator="\r\n")


def as_compact_json(records):
    ranks = {"species": 3, "genus": 5, "family": 9, "class": 17}
    rows = []
    for record in records.itertuples():
        row = {"oid": f"occ:{record.occurrence_no}", "cid": f"col:{record.collection_no}"}
        row |= {"tna": record.accepted_name, "rnk": ranks[record.accepted_rank]}
        row |= {"eag": 2.58, "lag": 0.0117, "lng": 10.5, "lat": -3.25}
        if record.identified_name != record.accepted_name:
            row["idn"] = record.identified_name
        rows.append(row)
    return json.dumps({"records": rows})


@pytest.mark.parametrize(
    "save",
    [
        as_csv,
        lambda records: preamble('"Title","PBDB"', '"","show","class"') + as_csv(records),
        lambda records: records.to_csv(
            index=False, sep="\t", quoting=csv.QUOTE_NONE, quotechar="~"
        ),
        lambda records: records.to_csv(index=False, sep="\t"),
        lambda records: (
            records.replace("", "NA").rename(columns=str.upper).to_csv(sep=";", decimal=",")
        ),
        lambda records: as_csv(records.drop(columns=["genus", "family"])),
        lambda records: as_csv(records.assign(**{f"extra{n}": n for n in range(60)})),
        lambda records: json.dumps({"records": records.to_dict("records")}),
        as_compact_json,
    ],
)
def test_pbdb_downloads(load, save):
    fauna = load(save(PBDB))
    assert cells(fauna) == GENERA
    assert fauna.sites.loc["11", ["max_ma", "lat", "lon"]].tolist() == [2.58, -3.25, 10.5]
    assert dropped(fauna) == {"records not identified to genus": 2, "sites left with no genus": 1}
    assert fauna.unidentified[["site", "rank", "group"]].to_numpy().tolist() == [
        ["10", "family", "Cervidae"]
    ]


def test_choices_of_rank_doubt_and_traces(load):
    text = as_csv(PBDB)
    assert load(text).taxa["family"].isna().to_dict() == {
        "Bos": True,
        "Equus": False,
        "Hippipeda": True,
    }
    assert cells(load(text, uncertain="downweight"))["11", "Bos"] == 0.5
    assert list(load(text, uncertain="drop", drop_traces=True).taxa.index) == ["Equus"]
    species = load(text, rank="species", uncertain="drop")
    assert list(species.taxa.index) == ["Equus ferus", "Hippipeda aurelianis"]
    assert list(load(text, rank="family").taxa.index) == ["Cervidae", "Equidae"]
    assert cells(load(text, measure="abundance"))["10", "Equus"] == 2


def test_genera_with_digits_stay_apart(load):
    genera = ["Genus1", "Genus2", "G_3", "G_4", "Taxon A"]
    text = pd.DataFrame({"collection_no": 1, "genus": genera}).to_csv(index=False)
    assert list(load(text).taxa.index) == sorted(genera)


def test_what_the_preamble_says_is_checked(load):
    warned = preamble(
        '"Warning:","The name \'Equs\' did not match"',
        '"Records Found","9"',
        '"Records Returned","7"',
    )
    with pytest.warns(DataWarning) as caught:
        fauna = load(warned + as_csv(PBDB))
    assert "Equs" in str(caught[0].message)
    assert "7 of the 9" in str(caught[1].message)
    assert "Equs" in fauna.provenance.sources[0].details["Warning"]
    with pytest.raises(InputError, match="announces 7 records and it holds 5"):
        load(warned + as_csv(PBDB[:5]))
    with pytest.raises(InputError, match="found nothing"):
        load(preamble() + as_csv(PBDB[:0]) + '"THIS REQUEST RETURNED NO RECORDS"\r\n')


@pytest.mark.parametrize("cut", [3, 9, 30, 70])
def test_a_download_that_breaks_off_is_refused(load, cut):
    for content in (as_csv(PBDB), as_compact_json(PBDB), gzip.compress(as_csv(PBDB).encode())):
        with pytest.raises(InputError, match="truncated"):
            load(content[:-cut])


def test_overlapping_downloads_count_each_record_once(write):
    fauna = read([write(as_csv(PBDB[:5]), "a.csv"), write(as_csv(PBDB[3:]), "b.csv")])
    assert cells(fauna) == GENERA
    assert dropped(fauna)["records in an earlier file too"] == 2


NOW = pd.DataFrame(
    [
        [20001, "Bos", "primigenius", "", "hyp"],
        [20001, "cf. Cervus", "elaphus", "", "bra"],
        [20001, "Sus", "indet.", "", ""],
        [20001, "Ovis", "ammon", "informal species", "mes"],
        [20001, "Capra", "ibex", "genus attrib of species uncertain", ""],
        [20002, "Bos", "taurus", "", "mes"],
        [20002, "Bos", "sp.", "taxonomic validity uncertain", ""],
        [20002, "Gen.", "sp.", "", ""],
        [20002, "incertae sedis", "minor", "", ""],
        [20002, "Euprox/Heteroprox", "sp.", "", ""],
    ],
    columns=["LIDNUM", "GENUS", "SPECIES", "TAXON_STATUS", "TCRWNHT"],
).assign(
    NAME="Sansan", LAT=43.5, LONG=0.6, MAX_AGE=15.2, MIN_AGE=12.5, FAMILY="Bovidae", GENERAL="n"
)
NEW_NAMES = {
    **{"LIDNUM": "lid", "GENUS": "genus_name", "SPECIES": "species_name", "NAME": "loc_name"},
    **{"TAXON_STATUS": "taxonomic_status", "TCRWNHT": "tht", "LAT": "dec_lat", "LONG": "dec_long"},
    **{"MAX_AGE": "max_age", "MIN_AGE": "min_age", "FAMILY": "family_name"},
}


@pytest.mark.parametrize(
    "text",
    [
        NOW.replace("", "0").to_csv(index=False, sep="|"),
        NOW.replace("", "\\N").to_csv(index=False, sep="\t"),
        "Localities: 2\nSpecies: 9\n"
        + NOW.replace("", "\\N").to_csv(index=False, quoting=csv.QUOTE_ALL),
        NOW.rename(columns=NEW_NAMES).to_csv(index=False, quoting=csv.QUOTE_ALL),
    ],
)
def test_now_exports_get_the_papers_certainties(load, text):
    fauna = load(text)
    first = {"Bos": 0.9, "Capra": 0.5, "Cervus": 0.9, "Ovis": 0.7, "Sus": 0.7}
    assert cells(fauna) == {("20001", genus): value for genus, value in first.items()} | {
        ("20002", "Bos"): 1
    }
    assert np.array_equal(fauna.taxa["hypsodonty"], [2.5, np.nan, 1, 2, np.nan], equal_nan=True)
    assert fauna.sites.loc["20002", ["name", "lat", "min_ma"]].tolist() == ["Sansan", 43.5, 12.5]
    assert fauna.unidentified["group"].tolist() == ["Bovidae"] * 3


def test_two_databases_keep_their_sites_apart(write):
    files = write(as_csv(PBDB), "a.csv"), write(NOW.assign(LIDNUM=10).to_csv(index=False), "b.csv")
    assert list(read(files).sites.index) == ["Paleobiology 10", "Paleobiology 11", "NOW 10"]


def test_gbif_absences_quotes_and_coordinates(load):
    rows = [
        "gbifID\tgenus\tspecies\tlocality\toccurrenceStatus\tdecimalLatitude\tdecimalLongitude",
        '1\tPica\tPica pica\t"the old mill\tPRESENT\t50.10\t4.0',
        "2\tPica\tPica pica\t\tPRESENT\t50.1\t4",
        "3\tParus\tParus major\t\tABSENT\t50.1\t4",
        "4\tParus\t\t\tPRESENT\t50.1\t4",
        "5\tParus\tParus major\t\tPRESENT\t\t",
        "6\tMentha\tMentha \xd7piperita\t\t\t-3\t4",
    ]
    birds = load("\n".join(rows))
    assert cells(birds) == {("50.1, 4", "Pica pica"): 2, ("-3, 4", "Mentha \xd7piperita"): 1}
    assert dropped(birds) == {
        "records of absence": 1,
        "records without coordinates": 1,
        "records not identified to species": 1,
    }


def archive(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as zipped:
        for name, text in files.items():
            zipped.writestr(name, text)
    return packed.getvalue()


def part(tag, kind, terms, extra=""):
    fields = "".join(
        f'<field index="{at}" term="http://rs.tdwg.org/dwc/terms/{term}"/>'
        for at, term in enumerate(terms, 1)
    )
    link = "id" if tag == "core" else "coreid"
    return (
        f'<{tag} rowType="http://rs.tdwg.org/dwc/terms/{kind}"><files><location>{kind}.txt'
        f'</location></files><{link} index="0"/>{fields}{extra}</{tag}>'
    )


def meta(*parts):
    return f'<archive xmlns="http://rs.tdwg.org/dwc/text/">{"".join(parts)}</archive>'


def test_an_archive_with_an_occurrence_core_defaults_and_no_header(load):
    fixed = '<field term="http://rs.tdwg.org/dwc/terms/decimalLongitude" default="4.5"/>'
    core = part(
        "core", "Occurrence", ["scientificName", "decimalLatitude", "individualCount"], fixed
    )
    files = {
        "a/meta.xml": meta(core),
        "a/Occurrence.txt": '1,"Pica pica (L., 1758)",50,3\n2,Parus,51,2\n',
    }
    assert cells(load(archive(files))) == {
        ("50, 4.5", "Pica pica (L., 1758)"): 3,
        ("51, 4.5", "Parus"): 2,
    }
    with pytest.raises(InputError, match=r"Occurrence\.txt, which is missing"):
        load(archive({"meta.xml": meta(core)}))
    with pytest.raises(InputError, match="damaged"):
        load(archive({"meta.xml": meta(core)[:-9]}))


def test_events_inherit_through_any_depth_and_survive_a_circle(load):
    files = {
        "meta.xml": meta(
            part("core", "Event", ["parentEventID", "decimalLatitude", "decimalLongitude"]),
            part("extension", "Occurrence", ["scientificName"]),
            part("extension", "MeasurementOrFact", ["measurementType", "measurementValue"]),
        ),
        "Event.txt": "top,,55,3\na,top,,\nb,a,,\nc,b,,\nd,c,,\nx,y,1,2\ny,x,,\n",
        "Occurrence.txt": "d,Abra alba\ny,Abra alba\n",
        "MeasurementOrFact.txt": "a,salinity,34\n",
    }
    sites = load(archive(files)).sites
    assert sites[["lat", "lon"]].to_numpy().tolist() == [[55, 3], [1, 2]]
    assert sites.loc["d", "event salinity"] == 34


def test_neotoma_keeps_one_unit_and_age_ranges(load):
    core = load(
        "name,group,element,units,context,S1,S2\nDepth,,,,,1,15\n"
        "Bacon,Calibrated radiocarbon years BP,,,,120/100/80,--/900/--\n"
        "Pinus,TRSH,pollen,NISP,,10,\nPinus,TRSH,stomate,NISP,,1,2\nAbies,TRSH,pollen,NISP,,,4\n"
        "Picea,TRSH,needle,present/absent,,1,\nLycopodium spike,LABO,counted,number,,90,80\n"
    )
    assert cells(core) == {("S1", "Pinus"): 11, ("S2", "Pinus"): 2, ("S2", "Abies"): 4}
    assert np.allclose(core.sites[["max_ma", "min_ma"]] * 1e6, [[120, 80], [900, 900]])
    assert dropped(core) == {
        "rows of laboratory measurements": 1,
        "rows in units other than NISP": 1,
    }


CORNELL = {("Plot A", "Poa ann"): 1.5, ("Plot A", "Bel per"): 2, ("Plot B", "Car nig"): 3}
NAMES = "Poa ann Car nig Bel per\nPlot A  Plot B\n"


@pytest.mark.parametrize(
    "text",
    [
        "Meadows\n(I2,2(I3,F4.1))\n2\n 1  1  15  3 2.0\n 2  2  30\n 0\n",
        f"Meadows\n{'(I2,1X,2(I2,F4.0))':<68} 2\n 1  1 1.5 3  2.\n 2  2   3\n00\n",
        "Meadows\n(I2,2F4.1/(2X,2F4.1))\n3\n 1 1.5 0.0\n   2.0\n 2 0.0 3.0\n   0.0\n 0   0\n   0\n",
        "Meadows\nFREE\n3 2\n1.5 0 2\n0\n3 0\n",
    ],
)
def test_cornell_formats(load, text):
    assert cells(load(text + NAMES)) == CORNELL
    with pytest.raises(InputError, match="truncated"):
        load("".join(text.splitlines(keepends=True)[:4]))
