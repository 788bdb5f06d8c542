import os

# Every compilation in these tests runs the checker before and after every pass.
os.environ["RELAXC_CHECK_PASSES"] = "1"
