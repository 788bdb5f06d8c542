import os

from relaxc.relax.ir.instrument import WellFormedInstrument
from relaxc.transform import PassContext

# Every pass in these tests, those of each compilation included, runs between two checks.
PassContext.current().override_instruments([WellFormedInstrument()])

# No test, nor any process that one starts, touches the user's cache of compiled models.
os.environ["RELAXC_CACHE_MB"] = "0"
