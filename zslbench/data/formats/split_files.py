from zslbench.data.formats.literals import is_split_file as is_split_file
from zslbench.data.formats.literals import read_test_part as read_test_part
