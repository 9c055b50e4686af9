"""Commands that bring data in: fetch, import and extract."""
