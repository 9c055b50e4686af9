from zslbench.data.formats.class_files import read_class_values as read_class_values
