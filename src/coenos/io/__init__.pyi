from .files import read_text as read_text
from .frames import read_table as read_table
from .options import ReadOptions as ReadOptions
from .overview import Overview as Overview
from .overview import write_community as write_community
from .reading import read as read
from .reading import read_synonyms as read_synonyms
from .trees import read_tree as read_tree
