"""One module for each case. Each has `run(plan)`, and a line in `run.py`."""
