from zslbench.runner.planning import identity


def test_the_stored_digest_is_that_of_this_code():
    """Otherwise this copy counts as edited, and repeats every finished run."""
    found = identity.product_digest()
    stored = identity.DIGEST_FILE.read_text().strip()
    assert found == stored, "Run `python tests/results/refresh.py`."
