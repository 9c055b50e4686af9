"""`zslbench leaderboard`: submitted runs are checked, and join the tables of the project's own."""
