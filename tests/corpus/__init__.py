"""Builds public templates on the local cloud, in this process and on the virtual clock.

make test-corpus                        # The corpus in ../shared
python -m tests.corpus FOLDER...        # Any other templates
"""
