from zslbench import Prior


class Uniform(Prior):
    """Every class is equally likely."""

    name = "uniform"
